"""Fitting a hazard model by NUTS or SVI."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from numpyro import handlers
from numpyro.infer import init_to_uniform

from tcascade.arrays import Array, sum_by
from tcascade.hazard.mcmc.sampler import MAX_SAVED_VALUES
from tcascade.hazard.methods import FixedEstimates, estimate_fixed_parts
from tcascade.hazard.model.spec import ModelSpec, Variant
from tcascade.hazard.numpyro_model.continuous_model import ContinuousModel, build_continuous_model
from tcascade.hazard.numpyro_model.sites import apply_shared_sites, list_standard_names
from tcascade.hazard.optimization.attribution import attribute
from tcascade.hazard.optimization.design import Design, candidate_targets
from tcascade.hazard.result import InferenceResult, PosteriorDraws
from tcascade.inference.jit import jit_aside
from tcascade.inference.numpyro_runs import draw
from tcascade.inference.potential import Potential
from tcascade.registry.lookup import find
from tcascade.registry.model import Settings
from tcascade.registry.prior import Prior
from tcascade.runtime.pool import Pool

EDGE_CLAIM = "stand out from the crowd and to have caused an adoption"
MAX_ATTRIBUTED_DRAWS = 250
MIN_SAVED_DRAWS = 5  # for each chain


class AttributionSummary(NamedTuple):
    edges: dict[str, Array]  # as in `InferenceResult`, like `nodes`
    nodes: dict[str, Array]
    given: Array  # (draw_count, node_count) transmissions
    term_counts: Array  # the adoptions of each term that has channels


def fit_by_gradients(
    spec: ModelSpec, variants: list[Variant], settings: Settings, pool: Pool
) -> InferenceResult:
    fixed = estimate_fixed_parts(spec, variants, settings, pool)
    model, design = build_continuous_model(fixed, settings.prior)
    spec = model.spec
    initial_values = _build_initial_values(model, design)
    with jax.enable_x64(True):
        # At a sparse prior's median, a rate may be too near 0 to have a gradient.
        potential = Potential(
            model.summed, lambda *_: np.zeros(()), {}, initial_values, False, init_to_uniform
        )
        compute_log_likelihoods = _compile_log_likelihood(model, potential)
        run = draw(potential, settings)
    draws = {name: values for name, values in run.values.items() if values.size}  # a factor has no value
    chain_count, draw_count = draws["rate"].shape[:2]
    levels = draws.get("ambient", np.empty((chain_count, draw_count, spec.risk.n_nodes, 0)))
    summary = _attribute_adoptions(fixed, design, draws["rates"], levels)
    is_chosen = summary.edges["chosen"]
    affordable_count = MAX_SAVED_VALUES // (chain_count * max(is_chosen.sum(), len(spec.cascades)))
    thinning = -(-draw_count // int(max(affordable_count, MIN_SAVED_DRAWS)))
    saved = {name: values[:, ::thinning] for name, values in draws.items()}
    scalars = {
        name: values for name, values in saved.items() if values.ndim == 2 and not name.endswith("_standard")
    }
    standard = {name: draws[name].mean() for name in list_standard_names(spec, "kernel") if name in draws}
    point = replace(fixed.point, shared=apply_shared_sites(spec, fixed.point.shared, standard))
    return InferenceResult(
        point=model.conditions.scale_channel_rates(point, levels.mean((0, 1))),
        edges=summary.edges,
        channel_counts=model.conditions.split_term_counts(summary.term_counts),
        nodes=summary.nodes,
        info=fixed.info
        | {
            "converged": run.converged,
            "advice": run.advice,
            "diagnostics": run.diagnostics,
            "parameters": {name: float(values.mean()) for name, values in scalars.items()},
            "held_fixed": [
                name for name in fixed.info["held_fixed"] if name != "kernel" or model.held_parameters
            ],
            "edge_claim": EDGE_CLAIM,
        },
        posterior=PosteriorDraws(
            rate=saved["rate"][..., is_chosen],
            scalars=scalars,
            log_likelihood=compute_log_likelihoods(saved),
            given=summary.given,
            sample_stats={name: values[:, ::thinning] for name, values in run.sample_stats.items()},
        ),
        effects=fixed.effects,
    )


def _build_initial_values(model: ContinuousModel, design: Design) -> dict[str, Any]:
    """Start near the maximum likelihood, since a rate's scale depends on the data's unit of time."""
    unit = model.candidates.unit
    rates = find("solver", "working-set")(design, 0.0, 1e-2, 50)[0]
    rates += 0.05 / (design.exposure.sum(1, keepdims=True) + 0.05 / unit)
    names = list_standard_names(model.spec, "kernel")
    values: dict[str, Any] = dict(zip(names, model.point.shared.standard["kernel"], strict=True))
    values |= {
        "edge_scale": rates.mean(1) / (0.1 * unit),
        "overall_scale": 0.1,
        "ambient": np.ones(design.baseline_exposure.shape),
    }
    # These rates may be outside the support of a user's prior.
    if isinstance(model.prior, Prior) and type(model.prior).__module__.startswith("tcascade."):
        values["alpha"] = rates
    return values


def _compile_log_likelihood(
    model: ContinuousModel, potential: Potential
) -> Callable[[dict[str, Array]], Array]:
    """From the sites' draws to log-likelihoods by chain, draw and cascade. It compiles while the chains run."""
    shapes = jax.eval_shape(potential.values, potential.start)
    site_shapes = {name: shapes[name] for name, shape in potential.shapes.items() if all(shape)}
    evaluate = jit_aside(
        lambda sites: model.compute_log_likelihood(handlers.substitute(model.sample_prior, sites)()),
        site_shapes,
    )

    def evaluate_draws(draws: dict[str, Array]) -> Array:
        shape = draws["rate"].shape[:2]
        with jax.enable_x64(True):
            results = [
                evaluate({name: draws[name][index] for name in site_shapes}) for index in np.ndindex(shape)
            ]
        return np.reshape(results, (*shape, -1))

    return evaluate_draws


def _attribute_adoptions(
    fixed: FixedEstimates, design: Design, rates: Array, levels: Array
) -> AttributionSummary:
    """`rates` and `levels` are by chain and draw.

    No rate is 0 under a continuous prior. So a pair counts as an edge in a draw if it caused an adoption and its
    rate is at least half of `ModelSpec.min_mean_rate` times the baseline's share of the adoptions.
    """
    spec = fixed.point.spec
    node_count = spec.risk.n_nodes
    source = design.source
    target = candidate_targets(design)
    rates = np.concatenate(rates)
    levels = np.concatenate(levels)
    overall_rate = (rates * design.mapped) @ spec.variant.features.mean(0)
    selected = slice(None, None, 1 + len(rates) // MAX_ATTRIBUTED_DRAWS)
    attributions = [
        attribute(design, np.array(draw_rates), np.array(draw_levels))
        for draw_rates, draw_levels in zip(rates[selected], levels[selected], strict=True)
    ]
    transmissions, variance, zero_count_probability, term_counts, _ = map(
        np.array, zip(*attributions, strict=True)
    )
    min_rate = fixed.baseline_share * spec.min_mean_rate * fixed.point.rate_unit / 2
    probability = np.maximum(
        ((1 - zero_count_probability) * (overall_rate[selected] > min_rate)).mean(0), 1e-12
    )
    edges = {
        "source": source,
        "target": target,
        "alpha": rates.mean(0),
        "weight": np.ones(len(target)),
        "probability": probability,
        "fired": probability,
        "transmissions": transmissions.mean(0),
        "chosen": probability > 0.5,
        "variance": transmissions.var(0) + variance.mean(0),
        "spread": np.column_stack(
            [_compute_relative_variance(rates), _compute_relative_variance(overall_rate)]
        ),
    }
    given = np.array([sum_by(source, counts, node_count) for counts in transmissions])
    received = np.array([sum_by(target, counts, node_count) for counts in transmissions])
    binomial_variance = (
        term_counts.sum(2).mean(0) * received.mean(0) / np.maximum(np.diff(design.row_offsets), 1)
    )
    nodes = {
        "given": given.mean(0),
        "given_variance": given.var(0) + sum_by(source, variance.mean(0), node_count),
        "received": received.mean(0),
        "received_variance": received.var(0) + binomial_variance,
    }
    return AttributionSummary(edges=edges, nodes=nodes, given=given, term_counts=term_counts.mean(0).sum(0))


def _compute_relative_variance(draws: Array) -> Array:
    return (draws / np.maximum(draws.mean(0), 1e-300)).var(0)
