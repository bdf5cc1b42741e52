"""The pairs of nodes that the sampler considers as edges, with their data reduced to a `DelayGrid`."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, batches, offsets_of
from tcascade.hazard.likelihood.delay_grid import DelayGrid, KernelTable, locate_delay
from tcascade.hazard.likelihood.risk_sets import RiskSets, Rows
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.runtime.compiled import compiled, inner, summing
from tcascade.runtime.grouping import grouped
from tcascade.runtime.prefetch import AHEAD, ahead, prefetch
from tcascade.runtime.threads import threaded

EVENTS_PER_BATCH = 500_000  # source events visited by one task


class CandidatePairs(NamedTuple):
    """Sorted by target and then by source. An *entry* is an adoption of the target after an event of the source.

    A pair's exposure is linear in the kernel's cumulative table:
    Σ_n exposure_weight[n, column] * cumulative[exposure_bound[n]], with a column for each era and topic.
    """

    offsets: Array  # (node_count + 1,) of each target's pairs
    source: Array  # (pair_count,)
    target: Array
    entry_offsets: Array  # (pair_count + 1,)
    entry_adoption: Array  # (entry_count,) ascending within a pair
    entry_bin: Array  # row of a `KernelTable`
    entry_delay: Array
    adoption_offsets: Array  # (adoption_count + 1,) into the next two, which list the entries by adoption
    adoption_entry: Array
    adoption_pair: Array
    exposure_offsets: Array  # (pair_count + 1,)
    exposure_bound: Array
    exposure_weight: Array


class ExposureWeights(NamedTuple):
    """What multiplies an edge's exposure, beside its rate and kernel."""

    features: Array  # (piece_count, column_count), including the edge frailty
    activity: Array  # (node_count, period_count)
    period: Array  # (piece_count,)


class SourceEvents(NamedTuple):
    """The events grouped by node. An event's *tail* is the range of delays over which its piece is observed."""

    offsets: Array  # (node_count + 1,)
    event: Array
    piece: Array
    time: Array
    tail_start: Array
    tail_stop: Array


def build_source_events(risk: RiskSets) -> SourceEvents:
    events = risk.events
    piece = events.cascade[events.by_node]
    time = events.time[events.by_node]
    return SourceEvents(
        offsets=events.node_offsets,
        event=events.by_node,
        piece=piece,
        time=time,
        tail_start=risk.cascades.begin[piece] - time - risk.tick / 2,
        tail_stop=risk.cascades.end[piece] - time + risk.tick / 2,
    )


def build_candidate_pairs(
    risk: RiskSets,
    sources: SourceEvents,
    grid: DelayGrid,
    keys: Array,
    weights: ExposureWeights,
    jobs: int | None,
) -> CandidatePairs:
    """`keys` are the sorted values of target * node_count + source."""
    target, source = (values.astype(np.int32) for values in np.divmod(keys, risk.n_nodes))
    adoption_index = (np.cumsum(risk.rows.adopted) - 1).astype(np.int32)
    event_counts = np.diff(sources.offsets)[source]

    def build_batch(batch: slice) -> _PairBatch:
        visit_count = int(event_counts[batch].sum())
        max_bound_count = int(np.minimum(4 * event_counts[batch], 2 * len(grid.bounds)).sum())
        buffers = _PairBatch(
            entry_counts=np.zeros(len(source[batch]), np.int64),
            entry_adoption=np.empty(visit_count, np.int32),
            entry_bin=np.empty(visit_count, np.uint16),
            entry_delay=np.empty(visit_count, np.float32),
            exposure_counts=np.zeros(len(source[batch]), np.int64),
            exposure_bound=np.empty(max_bound_count, np.uint16),
            exposure_weight=np.empty((max_bound_count, weights.features.shape[1]), np.float32),
        )
        _fill_batch(
            sources,
            risk.rows,
            adoption_index,
            risk.waking,
            grid,
            weights,
            source[batch],
            target[batch],
            buffers,
        )
        entry_count = buffers.entry_counts.sum()
        bound_count = buffers.exposure_counts.sum()
        return buffers._replace(
            entry_adoption=buffers.entry_adoption[:entry_count].copy(),
            entry_bin=buffers.entry_bin[:entry_count].copy(),
            entry_delay=buffers.entry_delay[:entry_count].copy(),
            exposure_bound=buffers.exposure_bound[:bound_count].copy(),
            exposure_weight=buffers.exposure_weight[:bound_count].copy(),
        )

    parts = threaded(build_batch, batches(event_counts + 1, EVENTS_PER_BATCH) or [slice(0, 0)], jobs)
    joined = _PairBatch(*map(np.concatenate, zip(*parts, strict=True)))
    order, adoption_offsets = grouped(joined.entry_adoption, int(adoption_index[-1]) + 1)
    return CandidatePairs(
        offsets=offsets_of(target, risk.n_nodes),
        source=source,
        target=target,
        entry_offsets=np.append(0, np.cumsum(joined.entry_counts)),
        entry_adoption=joined.entry_adoption,
        entry_bin=joined.entry_bin,
        entry_delay=joined.entry_delay,
        adoption_offsets=adoption_offsets,
        adoption_entry=order.astype(np.int32),
        adoption_pair=np.repeat(np.arange(len(keys), dtype=np.int32), joined.entry_counts)[order],
        exposure_offsets=np.append(0, np.cumsum(joined.exposure_counts)),
        exposure_bound=joined.exposure_bound,
        exposure_weight=joined.exposure_weight,
    )


class _PairBatch(NamedTuple):
    entry_counts: Array
    entry_adoption: Array
    entry_bin: Array
    entry_delay: Array
    exposure_counts: Array
    exposure_bound: Array
    exposure_weight: Array


@inner
def _index_rows(rows: Rows, target: int, row_of_piece: Array) -> None:
    for row in range(rows.offsets[target], rows.offsets[target + 1]):
        row_of_piece[rows.cascade[row]] = row


@inner
def _find_exposed_delays(
    sources: SourceEvents, rows: Rows, waking: Waking, tick: float, index: int, target: int, row: int
) -> tuple[float, float, bool]:
    """The delays between which source event `index` exposes `target`, and whether an adoption ends them.

    `row` is the target's row in the event's piece. Any other row means that it has none.
    """
    if row < rows.offsets[target] or row >= rows.offsets[target + 1]:
        return sources.tail_start[index], sources.tail_stop[index], False
    if sources.event[index] >= rows.earlier[row]:
        return 0.0, -np.inf, False
    piece = sources.piece[index]
    start = own_delay(waking, target, piece, sources.time[index], rows.start[row]) - tick / 2
    return start, own_delay(waking, target, piece, sources.time[index], rows.stop[row]), rows.adopted[row]


@compiled
def _fill_batch(
    sources: SourceEvents,
    rows: Rows,
    adoption_index: Array,
    waking: Waking,
    grid: DelayGrid,
    weights: ExposureWeights,
    source: Array,
    target: Array,
    batch: _PairBatch,
) -> None:
    column_count = weights.features.shape[1]
    row_of_piece = np.full(len(weights.period), -1, np.int32)
    sums = np.zeros((2 * len(grid.bounds), column_count))
    is_used = np.zeros(len(sums), np.bool_)
    entry_count = 0
    bound_count = 0
    for pair in range(len(source)):
        prefetch(sources.offsets, ahead(source, pair + AHEAD))
        upcoming = sources.offsets[ahead(source, pair)]
        prefetch(sources.piece, upcoming)
        prefetch(sources.time, upcoming)
        prefetch(sources.tail_start, upcoming)
        prefetch(sources.tail_stop, upcoming)
        i = target[pair]
        if pair == 0 or i != target[pair - 1]:
            _index_rows(rows, i, row_of_piece)
        first_bound = bound_count
        for index in range(sources.offsets[source[pair]], sources.offsets[source[pair] + 1]):
            piece = sources.piece[index]
            row = row_of_piece[piece]
            start, stop, is_adoption = _find_exposed_delays(sources, rows, waking, grid.tick, index, i, row)
            shift = len(grid.bounds) * (sources.time[index] == 0)
            if is_adoption:
                batch.entry_adoption[entry_count] = adoption_index[row]
                batch.entry_bin[entry_count] = locate_delay(grid, stop)[0] + shift
                batch.entry_delay[entry_count] = rows.stop[row] - sources.time[index]
                batch.entry_counts[pair] += 1
                entry_count += 1
            if stop <= start:
                continue
            activity = weights.activity[i, weights.period[piece]]
            for end in range(2 if start > 0 else 1):
                lower, fraction = locate_delay(grid, start if end else stop)
                for side in range(2):
                    bound = lower + shift + side
                    weight = (-activity if end else activity) * (fraction if side else 1 - fraction)
                    if not is_used[bound]:
                        is_used[bound] = True
                        batch.exposure_bound[bound_count] = bound
                        bound_count += 1
                    for column in range(column_count):
                        sums[bound, column] += weight * weights.features[piece, column]
        for n in range(first_bound, bound_count):
            bound = batch.exposure_bound[n]
            is_used[bound] = False
            for column in range(column_count):
                batch.exposure_weight[n, column] = sums[bound, column]
                sums[bound, column] = 0.0
        batch.exposure_counts[pair] = bound_count - first_bound


@summing
def compute_pair_exposure(pairs: CandidatePairs, selected: Array, cumulative: Array) -> Array:
    """Return the exposure of the `selected` pairs at a rate of 1, as (selected, column_count, class_count)."""
    column_count = pairs.exposure_weight.shape[1]
    class_count = cumulative.shape[1]
    exposure = np.empty((len(selected), column_count, class_count), np.float32)
    sums = np.empty(class_count)
    for index, pair in enumerate(selected):
        for column in range(column_count):
            for d in range(class_count):
                sums[d] = 0.0
            for n in range(
                np.uint64(pairs.exposure_offsets[pair]), np.uint64(pairs.exposure_offsets[pair + 1])
            ):
                weight = pairs.exposure_weight[n, column]
                bound = pairs.exposure_bound[n]
                for d in range(class_count):
                    sums[d] += weight * cumulative[bound, d]
            for d in range(class_count):
                exposure[index, column, d] = min(max(sums[d], 0.0), 1e30)
    return exposure


class EdgeExposure(NamedTuple):
    """The number of transmissions that some edges are expected to cause."""

    by_source_event: Array  # (event_count,) in the order of `SourceEvents`
    by_target_period: Array  # (node_count, period_count)


@compiled
def compute_edge_exposure(
    sources: SourceEvents,
    rows: Rows,
    waking: Waking,
    grid: DelayGrid,
    weights: ExposureWeights,
    table: KernelTable,
    source: Array,
    target: Array,
    delay_class: Array,
    rates: Array,
) -> EdgeExposure:
    """The edges are sorted by `target`, and `rates` is (edge_count, column_count)."""
    by_source_event = np.zeros(len(sources.event))
    by_target_period = np.zeros(weights.activity.shape)
    row_of_piece = np.full(len(weights.period), -1, np.int32)
    for edge in range(len(source)):
        i = target[edge]
        d = delay_class[edge]
        if edge == 0 or i != target[edge - 1]:
            _index_rows(rows, i, row_of_piece)
        for index in range(sources.offsets[source[edge]], sources.offsets[source[edge] + 1]):
            piece = sources.piece[index]
            start, stop, _ = _find_exposed_delays(
                sources, rows, waking, grid.tick, index, i, row_of_piece[piece]
            )
            if stop <= start:
                continue
            exposure = 0.0
            for end in range(2 if start > 0 else 1):
                lower, fraction = locate_delay(grid, start if end else stop)
                lower += len(grid.bounds) * (sources.time[index] == 0)
                value = (1 - fraction) * table.cumulative[lower, d] + fraction * table.cumulative[
                    lower + 1, d
                ]
                exposure += -value if end else value
            rate = 0.0
            for column in range(rates.shape[1]):
                rate += rates[edge, column] * weights.features[piece, column]
            expected = rate * exposure * weights.activity[i, weights.period[piece]]
            by_source_event[index] += expected
            by_target_period[i, weights.period[piece]] += expected
    return EdgeExposure(by_source_event, by_target_period)
