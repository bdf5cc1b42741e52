"""One round of the pilot: passes of sweeps and shared updates on a fixed list of candidate pairs."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, batches
from tcascade.errors import TcascadeError
from tcascade.hazard.mcmc.baseline_updates import update_rate_prior
from tcascade.hazard.mcmc.edge_tables import apply_edge_odds, build_edge_tables
from tcascade.hazard.mcmc.state import ChainState, ModelData
from tcascade.hazard.mcmc.steps.adoption import AdoptionExposure, update_adoption_effects
from tcascade.hazard.mcmc.steps.edge_prior import update_odds, update_strength
from tcascade.hazard.mcmc.steps.eras import update_eras
from tcascade.hazard.mcmc.steps.kernel import build_kernel_posterior, optimize_kernel, pack_kernel_parameters
from tcascade.hazard.mcmc.steps.pair_functions import update_pair_functions
from tcascade.hazard.mcmc.steps.target_sweep import (
    build_proposals,
    compute_hazards,
    estimate_edge_probability,
    sweep_targets,
)

SWEEPS_PER_PASS = 2
KERNEL_STEP_COUNT = 5  # at most, in a round
ADOPTIONS_PER_SHARD = 5_000
MAX_SHARD_COUNT = 16


class RoundMeans(NamedTuple):
    """Means over the later half of a round's passes. All but `channel_rates` are by adoption."""

    baseline_hazard: Array
    edge_hazard: Array
    edge_share: Array
    channel_rates: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class RoundResult:
    data: ModelData  # with the channel rates' new prior and a new `edge_probability`
    state: ChainState
    means: RoundMeans


def run_round(
    data: ModelData,
    state: ChainState,
    adoption_exposure: AdoptionExposure | None,
    pass_count: int,
    first_kernel_pass: int,
    rng: np.random.Generator,
) -> RoundResult:
    """`state` needs no parents. The kernel is held until the pass `first_kernel_pass`."""
    spec = data.spec
    has_pairs = len(data.pairs.source) > 0
    shards = _split_targets(data)
    kernel_passes = np.linspace(first_kernel_pass, pass_count - 1, KERNEL_STEP_COUNT).round()
    averaged_count = (pass_count + 1) // 2
    means = RoundMeans(
        baseline_hazard=np.zeros(len(spec.adoption_rows)),
        edge_hazard=np.zeros(len(spec.adoption_rows)),
        edge_share=np.zeros(len(spec.adoption_rows)),
        channel_rates=np.zeros_like(state.targets.channel_rates),
    )
    for pass_index in range(pass_count):
        is_first = pass_index == 0
        # No pair has odds before the first sweep, which therefore proposes them all.
        proposals = build_proposals(data.pairs, estimate_edge_probability(data.pairs, state.targets))
        sweep_count = 1 if is_first else SWEEPS_PER_PASS
        sweep_targets(
            data, state, proposals, rng, sweep_count=sweep_count, redraws_edges=not is_first, shards=shards
        )
        if spec.eras and has_pairs:
            state = update_eras(data, state, rng)
            sweep_targets(data, state, proposals, rng, shards=shards)
        baseline_hazard, hazard = compute_hazards(data, state)
        if not np.isfinite(hazard).all():
            raise TcascadeError(
                "the sampler reached a hazard that is not finite; check the times and the covariates"
            )
        edge_hazard = hazard - baseline_hazard
        data = update_rate_prior(data, state.targets, edge_hazard, rng)
        if pass_index >= pass_count - averaged_count:
            current = RoundMeans(
                baseline_hazard, edge_hazard, edge_hazard / hazard, state.targets.channel_rates
            )
            for mean, values in zip(means, current, strict=True):
                mean += values / averaged_count
        if state.shared.adoption is not None and adoption_exposure is not None:
            effects = update_adoption_effects(
                spec, state.shared.adoption, adoption_exposure, state.targets, rng, True
            )
            state = replace(state, shared=replace(state.shared, adoption=effects))
        if has_pairs:
            state = _update_shared(data, state, pass_index in kernel_passes, rng)
    if has_pairs:
        sweep_targets(data, state, proposals, rng, sweep_count=0, redraws_edges=True, shards=shards)
    edge_probability = estimate_edge_probability(data.pairs, state.targets)
    return RoundResult(data=replace(data, edge_probability=edge_probability), state=state, means=means)


def _split_targets(data: ModelData) -> list[slice]:
    """Shards of about equal work. They depend on the data alone, so the number of threads changes no result."""
    offsets = data.spec.adoption_offsets
    work = np.diff(offsets) + np.diff(data.pairs.entry_offsets[data.pairs.offsets]) / 20 + 1
    shard_count = min(offsets[-1] // ADOPTIONS_PER_SHARD // 2 * 2, MAX_SHARD_COUNT)
    return batches(work, work.sum() / max(shard_count, 1))


def _update_shared(
    data: ModelData, state: ChainState, updates_kernel: bool, rng: np.random.Generator
) -> ChainState:
    """Update the prior on edges by sampling and the kernel by a Newton step. This sums the edges out."""
    spec = data.spec
    if not spec.has_fixed_prior:
        state = replace(
            state, shared=replace(state.shared, edge_prior=update_strength(data, state, rng, True))
        )
    state = replace(state, shared=update_pair_functions(data, state, rng))
    shared = state.shared
    if updates_kernel and len(pack_kernel_parameters(shared)):
        shared = optimize_kernel(build_kernel_posterior(data, state, rng)).shared
    tables = build_edge_tables(data, shared, state.targets.phase, spec.jobs)
    if not spec.has_fixed_prior:
        shared = replace(
            shared, edge_prior=update_odds(data, shared.edge_prior, state.targets, tables, rng, True)
        )
        tables = apply_edge_odds(data, shared, tables)
    return ChainState(shared=shared, targets=state.targets, tables=tables)
