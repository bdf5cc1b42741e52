"""Choosing the candidate pairs in one pass over the data, at a cost that grows with the events.

Each pair whose source ever preceded its target gets approximate odds of having caused an adoption, given the
hazard of every other cause. Each target keeps its most probable pairs. The prior accounts for all other pairs in
closed form (see `UnlistedPairs`).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, batches, offsets_of
from tcascade.hazard.likelihood.delay_grid import DelayGrid, KernelTable, locate_delay
from tcascade.hazard.likelihood.risk_sets import Events, RiskSets, Rows
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.runtime.compiled import summing
from tcascade.runtime.prefetch import ahead, prefetch
from tcascade.runtime.threads import threaded

MIN_ODDS = 1e-6  # of having caused an adoption; a pair with less is not listed
MIN_LISTED_COUNT = 10  # beyond this many for one target, a pair needs the next odds
MIN_SURPLUS_ODDS = 1e-4
# In a target's longest cascade, only this many first events and as many latest ones are screened, if it has over
# `LONG_CASCADE_SIZE` events. A pair that met only in the middle of one long cascade has almost no evidence.
LONG_CASCADE_SIZE = 1000
SCREENED_END_SIZE = 100
ENTRIES_PER_BATCH = 1_000_000


class ScreeningModel(NamedTuple):
    """The model with one rate for each edge, which is Gamma(shape, scale[source])."""

    table: KernelTable
    class_prior: Array
    shape: float
    scale: Array  # (node_count,)
    sender_odds: Array  # (node_count,) the prior odds of a pair are the product of these two
    receiver_odds: Array
    piece_weight: Array  # (piece_count,) the edges' frailty times the mean feature
    activity: Array  # (node_count, period_count)
    period: Array  # (piece_count,)
    event_exposure: Array  # (event_count,) of a target that stays at risk, including `piece_weight`
    source_exposure: Array  # (node_count, period_count) the sum of that by node
    other_hazard: Array  # (row_count,) of every other cause, at an activity of 1


class ScreeningResult(NamedTuple):
    keys: Array  # sorted values of target * node_count + source
    probability: Array  # approximate, of having caused an adoption
    omitted_probability: Array  # (node_count,) that probability summed over each source's unlisted pairs


def screen_pairs(
    risk: RiskSets,
    grid: DelayGrid,
    model: ScreeningModel,
    required_keys: Array,
    max_counts: Array,
    jobs: int | None,
) -> ScreeningResult:
    """List the sorted `required_keys`, and for each target up to `max_counts[target]` other pairs."""
    node_count = risk.n_nodes
    required_offsets = offsets_of(required_keys // node_count, node_count)
    required_sources = (required_keys % node_count).astype(np.int32)
    screened_counts = count_screened_entries(risk) + np.diff(required_offsets)
    candidate_counts = np.minimum(screened_counts, node_count)

    def screen_batch(targets: slice) -> ScreeningResult:
        keys, odds = _compute_odds(
            risk.events,
            risk.rows,
            risk.waking,
            grid,
            model,
            required_offsets,
            required_sources,
            targets.start,
            targets.stop,
            int(candidate_counts[targets].max()),
            int(candidate_counts[targets].sum()),
        )
        probability = odds / (1 + odds)
        target, source = np.divmod(keys, node_count)
        # Each target's required pairs come first.
        is_required = (
            np.arange(len(keys)) - np.searchsorted(target, target) < np.diff(required_offsets)[target]
        )
        is_plausible = (odds >= MIN_ODDS) & risk.cascades.allows(keys)
        ranked = np.flatnonzero(is_plausible & ~is_required)
        # The log odds are within ±128, so this sorts by target and then by descending odds.
        ranked = ranked[np.argsort(target[ranked] - np.log(odds[ranked]) / 256)]
        rank = np.arange(len(ranked)) - np.searchsorted(target[ranked], target[ranked])
        is_listed = is_required.copy()
        is_needed = (odds[ranked] >= MIN_SURPLUS_ODDS) | (rank < MIN_LISTED_COUNT)
        is_listed[ranked[is_needed & (rank < max_counts[target[ranked]])]] = True
        listed = np.flatnonzero(is_listed)
        listed = listed[np.argsort(keys[listed])]
        omitted = np.bincount(source, probability * ~is_listed, node_count)
        return ScreeningResult(
            keys=keys[listed], probability=probability[listed], omitted_probability=omitted
        )

    results = list(threaded(screen_batch, batches(screened_counts + 8, ENTRIES_PER_BATCH), jobs))
    return ScreeningResult(
        keys=np.concatenate([result.keys for result in results]),
        probability=np.concatenate([result.probability for result in results]),
        omitted_probability=np.sum([result.omitted_probability for result in results], axis=0),
    )


def count_screened_entries(risk: RiskSets) -> Array:
    """(node_count,) how many earlier events the screen visits for each target."""
    predecessors = risk.predecessors * risk.spells.adopted
    longest = np.zeros(risk.n_nodes, np.int64)
    np.maximum.at(longest, risk.spells.node, predecessors)
    skipped = np.where(longest > LONG_CASCADE_SIZE, longest - 2 * SCREENED_END_SIZE, 0)
    return np.bincount(risk.spells.node, predecessors, risk.n_nodes).astype(np.int64) - skipped


@summing
def _compute_odds(
    events: Events,
    rows: Rows,
    waking: Waking,
    grid: DelayGrid,
    model: ScreeningModel,
    required_offsets: Array,
    required_sources: Array,
    first_target: int,
    stop_target: int,
    max_candidate_count: int,
    capacity: int,
) -> tuple[Array, Array]:
    """Return the keys of the targets' pairs, and their odds by assumed-density filtering of the edge's rate."""
    node_count = len(model.scale)
    class_count = len(model.class_prior)
    keys = np.empty(capacity, np.int64)
    odds = np.empty(capacity)
    slot = np.full(node_count, -1, np.int32)
    source = np.empty(max_candidate_count + 1, np.int32)
    unshared_exposure = np.empty(max_candidate_count)
    scale = np.empty((max_candidate_count, class_count))
    counts = np.empty((max_candidate_count, class_count))
    evidence = np.empty((max_candidate_count, class_count))
    key_count = 0
    for i in range(first_target, stop_target):
        longest_row = -1
        longest_size = LONG_CASCADE_SIZE
        for row in range(rows.offsets[i], rows.offsets[i + 1]):
            size = rows.earlier[row] - events.offsets[rows.cascade[row]]
            if rows.adopted[row] and size > longest_size:
                longest_row = row
                longest_size = size
        candidate_count = 0
        for index in range(required_offsets[i], required_offsets[i + 1]):
            slot[required_sources[index]] = candidate_count
            source[candidate_count] = required_sources[index]
            candidate_count += 1
        initialized_count = 0
        # The passes find the candidates, sum their exposure, and accumulate their evidence.
        for stage in range(3):
            for row in range(rows.offsets[i], rows.offsets[i + 1]):
                prefetch(events.node, ahead(rows.earlier, row))
                prefetch(events.time, ahead(rows.earlier, row))
                piece = rows.cascade[row]
                activity = model.activity[i, model.period[piece]]
                weight = model.piece_weight[piece]
                event = events.offsets[piece]
                skip_from = event + SCREENED_END_SIZE if row == longest_row else -1
                last_parent = rows.earlier[row] if rows.adopted[row] else 0
                stop = events.offsets[piece + 1] if stage == 1 and row != longest_row else last_parent
                while event < stop:
                    j = events.node[event]
                    candidate = slot[j]
                    if stage == 0:
                        if candidate < 0 and j != i:
                            slot[j] = candidate_count
                            source[candidate_count] = j
                            candidate_count += 1
                    elif candidate >= 0:
                        if stage == 1:
                            unshared_exposure[candidate] -= activity * model.event_exposure[event]
                        if event < last_parent:
                            delay = own_delay(waking, i, piece, events.time[event], rows.stop[row])
                            lower = locate_delay(grid, delay)[0] + len(grid.bounds) * (
                                events.time[event] == 0
                            )
                            if stage == 1:
                                for d in range(class_count):
                                    scale[candidate, d] += (
                                        activity * weight * model.table.cumulative[lower, d]
                                    )
                            else:
                                inverse_hazard = weight / model.other_hazard[row]
                                for d in range(class_count):
                                    rate = counts[candidate, d] * scale[candidate, d]
                                    ratio = rate * model.table.hazard[lower, d] * inverse_hazard
                                    evidence[candidate, d] = min(evidence[candidate, d] * (1 + ratio), 1e200)
                                    counts[candidate, d] += ratio / (1 + ratio)
                    event = last_parent - SCREENED_END_SIZE if event + 1 == skip_from else event + 1
            for candidate in range(initialized_count, candidate_count):
                unshared_exposure[candidate] = 0.0
                for period in range(model.activity.shape[1]):
                    exposure = model.source_exposure[source[candidate], period]
                    unshared_exposure[candidate] += model.activity[i, period] * exposure
                for d in range(class_count):
                    scale[candidate, d] = 0.0
                    counts[candidate, d] = model.shape
                    evidence[candidate, d] = 1.0
            initialized_count = candidate_count
            for candidate in range(candidate_count if stage == 1 else 0):
                prior_rate = 1 / model.scale[source[candidate]] + max(unshared_exposure[candidate], 0.0)
                for d in range(class_count):
                    scale[candidate, d] = 1 / (prior_rate + scale[candidate, d])
        for candidate in range(candidate_count):
            j = source[candidate]
            slot[j] = -1
            gain = 0.0
            reference = 0
            zero_count_probability = 0.0
            for d in range(class_count):
                # The classes differ little in exposure unless the pair met often, so most share one power.
                if (
                    d == 0
                    or abs(scale[candidate, d] - scale[candidate, reference]) > 0.02 * scale[candidate, d]
                ):
                    reference = d
                    zero_count_probability = math.pow(scale[candidate, d] / model.scale[j], model.shape)
                gain += model.class_prior[d] * zero_count_probability * (evidence[candidate, d] - 1)
            keys[key_count] = i * node_count + j
            odds[key_count] = min(model.sender_odds[j] * model.receiver_odds[i] * gain, 1e12)
            key_count += 1
    return keys[:key_count], odds[:key_count]
