"""From a declared model to its edges, by Gibbs sampling and by MAP."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from tcascade.arrays import Array, sum_by
from tcascade.hazard.features.baseline import BaselineFeatures, build_channels, filter_channels
from tcascade.hazard.features.filter import build_timeline
from tcascade.hazard.model.parameters import initialize_shared_parameters
from tcascade.hazard.model.spec import ModelSpec, Variant
from tcascade.hazard.optimization.optimum import solve_shard
from tcascade.hazard.optimization.scales import Conditions
from tcascade.hazard.result import Effects, InferenceResult, PointEstimate
from tcascade.progress import track
from tcascade.registry.lookup import find
from tcascade.registry.model import Settings
from tcascade.runtime.pool import Pool
from tcascade.runtime.threads import thread_count

PILOT_DRAWS = 50  # for each chain, where another method needs only the sampler's edges and estimates


def fit_gibbs(spec: ModelSpec, variants: list[Variant], settings: Settings, pool: Pool) -> InferenceResult:
    return _run_sampler(spec, variants, settings, pool)[0]


def _run_sampler(
    spec: ModelSpec, variants: list[Variant], settings: Settings, pool: Pool
) -> tuple[InferenceResult, BaselineFeatures]:
    from tcascade.hazard.mcmc.config import build_sampler_config
    from tcascade.hazard.mcmc.pilot import run_pilot
    from tcascade.hazard.mcmc.precompile import start_precompilation
    from tcascade.hazard.mcmc.sampler import sample_posterior
    from tcascade.hazard.mcmc.summary import merge_chains
    from tcascade.hazard.mcmc.warm_start import build_warm_start
    from tcascade.inference.diagnostics import preload_arviz

    config = build_sampler_config(settings, time.monotonic())
    warm_start = None if settings.earlier is None else build_warm_start(spec, settings.earlier)
    if thread_count(settings.jobs) > 1:
        start_precompilation()
    preload_arviz()
    # Shards and chains have the threads, and BLAS's own would only spin beside them.
    with threadpool_limits(1, "blas"):
        pilot = run_pilot(spec, variants, config, warm_start)
        result = merge_chains(sample_posterior(pilot, config, pool))
    if pilot.model_reason:
        result.info["model_reason"] = pilot.model_reason
    return result, pilot.data.features


@dataclass(frozen=True, eq=False, kw_only=True)
class FixedEstimates:
    """What MAP, NUTS and SVI take from the sampler."""

    point: PointEstimate
    features: BaselineFeatures
    info: dict[str, Any]
    edges: Array  # (edge_count, 2) the sources and targets that are more likely than not
    baseline_share: float = 0.0  # of the adoptions
    effects: Effects | None = None


def estimate_fixed_parts(
    spec: ModelSpec, variants: list[Variant], settings: Settings, pool: Pool
) -> FixedEstimates:
    """Run the sampler briefly, unless the model has nothing that the method cannot estimate by itself."""
    learned = [kind for kind, component in spec.components.items() if component.learned]
    selects_edges = settings.method == "map" and settings.penalty is None
    # MAP finds the rates of terms that have one channel each, if there are no multipliers.
    terms_are_free = settings.method == "map" and len(spec.channel_owners) == len(spec.terms) == len(
        set(spec.channel_owners)
    )
    if not ((spec.terms and not terms_are_free) or learned or selects_edges or len(variants) > 1):
        return _build_prior_estimates(spec)
    # Kernels that leave different adoptions unexplained cannot be compared, so one is learned beside a background.
    borrows_background = bool(learned) and not spec.channel_owners
    pilot_spec = (
        replace(spec, terms=(*spec.terms, find("term", "background"))) if borrows_background else spec
    )
    # The sampler's draws are all that is known of the covariates' effects, so with covariates it runs in full.
    draws = None if spec.cascades.covariates else PILOT_DRAWS
    result, features = _run_sampler(pilot_spec, variants, replace(settings, chains=2, draws=draws), pool)
    point = result.point
    if borrows_background:
        none = np.empty(0, np.int64)
        point = PointEstimate(
            spec=replace(spec, variant=point.spec.variant),
            shared=point.shared,
            baseline=point.baseline.select_channels(none),
            channel_rates=point.channel_rates[:, none],
        )
        features = BaselineFeatures(*(values[:, :0] for values in features))
    held = point.list_held_baseline() + learned + ["source_effect"] * (point.shared.source_effect is not None)
    edges = np.column_stack([result.edges["source"], result.edges["target"]])[result.edges["chosen"]]
    return FixedEstimates(
        point=point,
        features=features,
        info={"held_fixed": held}
        | {name: result.info[name] for name in result.info.keys() & {"model_reason"}},
        edges=edges.astype(np.int32),
        baseline_share=1 - result.nodes["received"].sum() / len(spec.adoption_rows),
        effects=result.effects,
    )


def _build_prior_estimates(spec: ModelSpec) -> FixedEstimates:
    channels, baseline = build_channels(spec)
    rates = np.tile(baseline.rate_mean, (spec.risk.n_nodes, 1))
    adoption_count = len(spec.adoption_rows)
    if len(baseline.channel_indices):
        features = filter_channels(
            spec, build_timeline(spec.risk), channels, baseline, rates, np.zeros(adoption_count)
        )
    else:
        by_cascade = np.empty((len(spec.cascades), 0))
        features = BaselineFeatures(np.empty((adoption_count, 0), np.float32), rates, by_cascade, by_cascade)
    point = PointEstimate(
        spec=spec, shared=initialize_shared_parameters(spec), baseline=baseline, channel_rates=rates
    )
    return FixedEstimates(
        point=point, features=features, info={"held_fixed": []}, edges=np.empty((0, 2), np.int32)
    )


def fit_map(spec: ModelSpec, variants: list[Variant], settings: Settings, pool: Pool) -> InferenceResult:
    """With no penalty, the sampler selects the edges, and the solver fits their rates."""
    penalty = settings.penalty
    fixed = estimate_fixed_parts(spec, variants, settings, pool)
    risk = spec.risk
    if penalty is None:
        risk = replace(risk, cascades=replace(risk.cascades, graph=fixed.edges))
    conditions = Conditions.of(fixed.point, fixed.features)
    solver = find("solver", settings.solver)
    options = solver, penalty or 0.0, settings.tolerance, settings.max_iterations or solver.iterations
    shards = pool.map(solve_shard, (risk, conditions, options), risk.shards)
    shard_edges, shard_targets, objectives = zip(*track(shards, "Solving", len(risk.shards)), strict=True)
    edges = {name: np.concatenate([shard[name] for shard in shard_edges]) for name in shard_edges[0]}
    targets = {name: np.concatenate([shard[name] for shard in shard_targets]) for name in shard_targets[0]}
    gap = float(targets["gap"].sum())
    is_converged = bool(gap <= settings.tolerance * max(targets["explained"].sum(), 1))
    alternative = " or --tolerance" if solver.name == "working-set" else ", or --solver working-set"
    advice = f"the duality gap is still {gap:.3g}; try a larger --max-iterations{alternative}"
    info = fixed.info | {
        "converged": is_converged,
        "advice": None if is_converged else advice,
        "objective": float(sum(objectives)),
        "gap": gap,
        "solver": solver.name,
        "parameters": {} if penalty is None else {"penalty": penalty},
    }
    ones = np.ones(len(edges["source"]))
    return InferenceResult(
        point=conditions.scale_channel_rates(fixed.point, targets["levels"]),
        edges=edges | {"probability": ones, "fired": ones, "chosen": ones > 0},
        channel_counts=conditions.split_term_counts(targets["baseline_events"].sum(0)),
        nodes={
            "given": sum_by(edges["source"], edges["transmissions"], risk.n_nodes),
            "received": sum_by(edges["target"], edges["transmissions"], risk.n_nodes),
        },
        info=info,
        effects=fixed.effects,
    )
