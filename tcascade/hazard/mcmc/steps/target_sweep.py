"""One sweep over the unknowns of each target: its edges, its channel rates and the causes of its adoptions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tcascade.arrays import Array
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs
from tcascade.hazard.mcmc.state import NO_PARENT, ChainState, ModelData, TargetState
from tcascade.hazard.mcmc.steps.birth_death import propose_births_and_deaths
from tcascade.hazard.mcmc.steps.parent_moves import (
    draw_parents,
    link_children,
    redraw_single_parents,
    swap_rivals,
    weigh_classes,
)
from tcascade.hazard.mcmc.steps.rate_exchange import exchange_rates
from tcascade.hazard.mcmc.steps.target_context import (
    SweepContext,
    add_edge_hazard,
    allocate_workspace,
    draw_index,
)
from tcascade.runtime.compiled import inner, summing
from tcascade.runtime.threads import threaded

PROPOSAL_FACTOR = 4.0  # a change of an edge is proposed this many times as often as its pilot probability
# Whatever that probability, each pair gets an equal share of this many proposed entries for each adoption.
PROPOSED_ENTRIES_PER_ADOPTION = 0.3


class Proposals(NamedTuple):
    """The fields of `SweepContext` that set how often each pair's birth and death are proposed."""

    birth_probability: Array
    birth_hazard: Array
    death_probability: Array


class SweepReport(NamedTuple):
    flip_count: int  # accepted births and deaths
    swap_count: int


def build_proposals(pairs: CandidatePairs, edge_probability: Array) -> Proposals:
    """`edge_probability` is a pilot's estimate. A pair with under two entries is left to `redraw_single_parents`."""
    entry_counts = np.diff(pairs.entry_offsets).astype(np.float32)
    budget = PROPOSED_ENTRIES_PER_ADOPTION * len(pairs.adoption_offsets) / max(len(entry_counts), 1)
    floor = np.minimum(budget / np.maximum(entry_counts, 1), 0.5)
    probability = np.stack([edge_probability, 1 - edge_probability]).astype(np.float32)
    birth, death = (PROPOSAL_FACTOR * probability).clip(floor, 0.99)
    birth *= entry_counts > 1
    return Proposals(birth_probability=birth, birth_hazard=-np.log1p(-birth), death_probability=death)


def estimate_edge_probability(pairs: CandidatePairs, targets: TargetState) -> Array:
    """The input of `build_proposals`. It is tempered where a pair has many entries, since its odds then vary more."""
    temperature = np.log10(np.maximum(np.diff(pairs.entry_offsets), 1)) + 1
    return expit(np.nan_to_num(targets.flip_log_odds) / temperature)


def sweep_targets(
    data: ModelData,
    state: ChainState,
    proposals: Proposals,
    rng: np.random.Generator,
    *,
    sweep_count: int = 1,
    redraws_edges: bool = False,
    shards: Sequence[slice] = (),
) -> SweepReport:
    """Update `state.targets` in place. Targets are independent, so any `shards` of them run on threads.

    `redraws_edges` is needed after a step that has summed the edges out. The sweep then starts by drawing them
    given the adoptions' parents.
    """

    def sweep_shard(task: tuple[slice, np.random.Generator]) -> tuple[int, int]:
        shard, generator = task
        workspace = allocate_workspace(data.pairs, data.adoptions, state.tables)
        context = SweepContext(data.pairs, data.adoptions, state.tables, state.targets, workspace, *proposals)
        return sweep_target_range(context, shard.start, shard.stop, sweep_count, redraws_edges, generator)

    if len(shards) < 2:
        return SweepReport(*sweep_shard((slice(0, data.spec.risk.n_nodes), rng)))
    reports = threaded(sweep_shard, zip(shards, rng.spawn(len(shards)), strict=True), data.spec.jobs)
    return SweepReport(*np.sum(list(reports), axis=0).tolist())


@partial(summing, _nrt=False)
def sweep_target_range(
    context: SweepContext,
    first_target: int,
    stop_target: int,
    sweep_count: int,
    redraws_edges: bool,
    rng: np.random.Generator,
) -> tuple[int, int]:
    flip_count = 0
    swap_count = 0
    for target in range(first_target, stop_target):
        # Sweep -1 only draws the edges. The loop has this form so that each move is inlined once.
        for sweep in range(-1 if redraws_edges else 0, sweep_count):
            if sweep >= 0:
                _compute_hazards(context, target)
                flip_count += propose_births_and_deaths(context, target, rng)
                exchange_rates(context, target, rng)
                draw_parents(context, target, rng)
                redraw_single_parents(context, target, rng)
                _draw_channel_rates(context, target, rng)
            link_children(context, target)
            if sweep >= 0:
                swap_count += swap_rivals(context, target, rng)
            _draw_edges(context, target, rng)
    return flip_count, swap_count


@inner
def _compute_hazards(context: SweepContext, target: int) -> None:
    workspace = context.workspace
    adoptions = context.adoptions
    first = adoptions.offsets[target]
    rates = workspace.channel_rates
    for g in range(len(rates)):
        rates[g] = max(context.state.channel_rates[target, g], 1e-12)
    for index in range(adoptions.offsets[target + 1] - first):
        row = np.uint64(first + index)
        hazard = np.float32(0)
        for g in range(len(rates)):
            hazard += rates[g] * adoptions.channel_hazard[row, g]
        workspace.baseline_hazard[index] = hazard + adoptions.min_hazard
        workspace.hazard[index] = workspace.baseline_hazard[index]
    for pair in range(np.uint64(context.pairs.offsets[target]), np.uint64(context.pairs.offsets[target + 1])):
        if context.state.is_active[pair]:
            add_edge_hazard(context, first, np.int64(pair), 1.0)


@inner
def _draw_channel_rates(context: SweepContext, target: int, rng: np.random.Generator) -> None:
    """Draw the channel of each adoption that has no parent, and then the rates from their Gamma posteriors."""
    state = context.state
    workspace = context.workspace
    adoptions = context.adoptions
    first = adoptions.offsets[target]
    counts = workspace.channel_counts
    for g in range(len(counts)):
        counts[g] = 0.0
    for index in range(adoptions.offsets[target + 1] - first):
        row = np.uint64(first + index)
        if state.parent[row] != NO_PARENT:
            continue
        remainder = rng.random() * workspace.baseline_hazard[index]
        state.component[row] = -1
        for g in range(len(counts)):
            remainder -= workspace.channel_rates[g] * adoptions.channel_hazard[row, g]
            if remainder < 0:
                state.component[row] = g
                counts[g] += 1
                break
    for g in range(len(counts)):
        rate = adoptions.channel_prior_rate[g] + adoptions.channel_exposure[target, g]
        state.channel_rates[target, g] = _draw_gamma(adoptions.channel_shape[g] + counts[g], rng) / rate


@inner
def _draw_gamma(shape: float, rng: np.random.Generator) -> float:
    """Gamma(shape + 1) * U^(1 / shape) is Gamma(shape), and takes half the time of NumPy's method below shape 1."""
    boost = math.exp(-min(rng.standard_exponential() / shape, 400.0)) if shape < 1 else 1.0
    return boost * rng.standard_gamma(shape + (shape < 1))


@inner
def _draw_edges(context: SweepContext, target: int, rng: np.random.Generator) -> None:
    """Given the parents, draw which other pairs are edges, and then each edge's delay class and rates."""
    state = context.state
    tables = context.tables
    workspace = context.workspace
    first = context.adoptions.offsets[target]
    first_pair = context.pairs.offsets[target]
    wait = rng.standard_exponential()
    for pair in range(np.uint64(first_pair), np.uint64(context.pairs.offsets[target + 1])):
        child = -1
        if state.transmission_count[pair] > 0:
            child = workspace.first_child[np.int64(pair) - first_pair]
        else:
            wait -= tables.silent_hazard[pair]
            if wait >= 0:
                state.is_active[pair] = False
                continue
            wait = rng.standard_exponential()
        weigh_classes(context, first, np.int64(pair), child, state.parent_entry[first:])
        d = draw_index(workspace.class_weight, 1.0, rng)
        state.is_active[pair] = True
        state.delay_class[pair] = d
        for part in range(len(tables.part_shape)):
            shape = tables.part_shape[part] + workspace.part_values[part]
            state.rates[pair, part] = rng.standard_gamma(shape) * tables.scale[pair, part, d]


def compute_hazards(data: ModelData, state: ChainState) -> tuple[Array, Array]:
    """Return the baseline hazard and the total hazard of each adoption, at an activity of 1."""
    workspace = allocate_workspace(data.pairs, data.adoptions, state.tables)
    unused = np.empty(0, np.float32)
    context = SweepContext(
        data.pairs, data.adoptions, state.tables, state.targets, workspace, unused, unused, unused
    )
    baseline, total = np.empty((2, len(data.adoptions.era)))
    _collect_hazards(context, baseline, total)
    return baseline, total


@partial(summing, _nrt=False)
def _collect_hazards(context: SweepContext, baseline: Array, total: Array) -> None:
    offsets = context.adoptions.offsets
    for target in range(len(offsets) - 1):
        _compute_hazards(context, target)
        for index in range(offsets[target + 1] - offsets[target]):
            baseline[offsets[target] + index] = context.workspace.baseline_hazard[index]
            total[offsets[target] + index] = context.workspace.hazard[index]
