"""The filter, which replaces each cascade's Gamma factors by their means given the cascade's past.

A factor is the appeal of a cascade to one latent group, or the frailty of one channel that is not tasted.
With the prior Gamma(shape, rate = shape / mean), its filtered mean at time t is

    m(t) = (shape + n(t)) / (shape / mean + E(t))

where n(t) sums the probabilities that the factor caused each earlier adoption, and E(t) is the number of
adoptions expected of it so far at a value of 1. This is assumed-density filtering, and it is exact while each
adoption has one possible cause and its own time. Between two adoptions, the channels are taken to keep their
proportions.

A piece's cumulative hazard at each stop time is read from the rows that stop there. It is approximate where a
row's time is warped, or where a node enters late and also stops before the end. The difference from the row's
own exposure is added to E when the row stops, so E at the end of observation is exact in every case.

The edges' frailty cannot be filtered, since only its total exposure is known. Dividing the earlier transmissions
by that total would give a large cascade's early adoptions to the other factors. Each adoption therefore gets the
frailty's mean given all the cascade's other adoptions (CVB0), which alternates with passes of the filter. A
cascade's log-likelihood is

    Σ log hazard - Σ expected_counts + edge_log_ratio - edge_shape * log(1 + mean * edge exposure / edge_shape)

which is the exact marginal likelihood of the edges' frailty while each adoption has one possible cause.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.hazard.likelihood.channels import ChannelSums
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.runtime.compiled import summing

CONSTANT_SHAPE = 2.0**50  # represents an infinite Gamma shape, at which a factor equals its mean
EDGE_PASS_COUNT = 3  # passes of the filter that estimate the edges' frailty, before the final pass
EDGE_SWEEP_COUNT = 10  # CVB0 sweeps over a cascade's adoptions after each of those passes
MIN_RELATIVE_EXPOSURE = 1e-9  # a smaller difference of two cumulative hazards is treated as rounding error


class Timeline(NamedTuple):
    """The rows of some `RiskSets` in time order. A piece is a cascade, or its part between two cut times."""

    offsets: Array  # (piece_count + 1,) into `row_order`
    row_order: Array  # (row_count,) row indices, sorted by piece and then by stop time
    cascade_index: Array  # (piece_count,)
    node: Array  # (row_count,) as in `Rows`, like the next three
    stop: Array
    is_adoption: Array
    is_source: Array
    tick: float
    # A late entry is a row whose time at risk starts after its piece does.
    entry_offsets: Array  # (piece_count + 1,) into the next three
    entry_row: Array  # (entry_count,) row indices, sorted by piece and then by entry time
    entry_time: Array  # (entry_count,)
    entry_is_censored: Array  # (entry_count,) whether the row stays at risk until the end of its piece
    entry_index: Array  # (row_count,) index among the late entries of the row's piece, or -1


class FilterInputs(NamedTuple):
    """The model that is filtered. The first `tasted_count` channels are multiplied by appeal · loading.

    Each later channel has its own frailty, so factor_count = group_count + channel_count - tasted_count.
    """

    tasted_count: int
    rates: Array  # (node_count, channel_count)
    loadings: Array  # (node_count, group_count)
    row_loadings: Array  # (row_count, group_count) with each row's event left out; no rows selects `loadings`
    activity: Array  # (node_count, period_count) multiplies a node's exposure
    period: Array  # (piece_count,) column of `activity`
    source_rates: (
        Array  # (node_count,) rate of being a source, which informs the appeal; 0 for no information
    )
    shape: Array  # (factor_count,)
    mean: Array  # (cascade_count, factor_count)
    edge_hazard: Array  # (row_count,) at an activity and an edge frailty of 1
    edge_shape: float  # an adoption's edge frailty is (edge_shape + the other transmissions) * edge_scale
    edge_scale: Array  # (cascade_count,) mean / (edge_shape + mean * the edges' total exposure)


class FilterResult(NamedTuple):
    """Hazards exclude the activity, and exposures include it."""

    features: Array  # (row_count, channel_count) float32: each channel's filtered hazard at a rate of 1
    exposure: Array  # (node_count, channel_count) the integral of that hazard over the node's time at risk
    expected_counts: Array  # (cascade_count, channel_count) adoptions expected at `FilterInputs.rates`
    edge_frailty: Array  # (row_count,) at each adoption
    factor_counts: Array  # (cascade_count, factor_count) n at the end of observation
    factor_exposure: Array  # (cascade_count, factor_count) E at the end of observation
    edge_counts: Array  # (cascade_count,) sum of the probabilities that an edge caused each adoption
    edge_log_ratio: (
        Array  # (cascade_count,) replaces `edge_frailty` by the chain rule's value in the likelihood
    )
    baseline_hazard: Array  # (row_count,) the channels' filtered hazard at each adoption, at the node's rates
    factor_means: Array  # (row_count, factor_count) m at each adoption; it has no rows unless `record_means`


def build_timeline(risk: RiskSets) -> Timeline:
    """Sort the rows and the late entries of `risk` by piece and time."""
    rows = risk.rows
    pieces = risk.cascades
    entry_row = np.flatnonzero((rows.start > pieces.begin[rows.cascade]) & (rows.stop > -np.inf))
    entry_row = entry_row[np.lexsort((rows.start[entry_row], rows.cascade[entry_row]))]
    entry_piece = rows.cascade[entry_row]
    entry_offsets = offsets_of(entry_piece, len(pieces))
    entry_index = np.full(len(rows.node), -1, np.int32)
    entry_index[entry_row] = np.arange(len(entry_row)) - entry_offsets[entry_piece]
    reaches_end = rows.stop[entry_row] >= pieces.end[entry_piece] + risk.tick / 2
    return Timeline(
        offsets=offsets_of(rows.cascade, len(risk.cascades)),
        row_order=np.lexsort((rows.stop, rows.cascade)),
        cascade_index=risk.split(np.arange(len(risk.whole))),
        node=rows.node,
        stop=rows.stop,
        is_adoption=rows.adopted,
        is_source=rows.began,
        tick=float(risk.tick),
        entry_offsets=entry_offsets,
        entry_row=entry_row,
        entry_time=rows.start[entry_row] - risk.tick / 2,
        entry_is_censored=reaches_end & ~rows.adopted[entry_row],
        entry_index=entry_index,
    )


def run_filter(
    timeline: Timeline, channels: ChannelSums, inputs: FilterInputs, record_means: bool = False
) -> FilterResult:
    """Filter every cascade. The cost of a pass is proportional to row_count * tasted_count * group_count.

    `channels` must not include `First`, which enters through `inputs.source_rates`. An infinite `inputs.shape`
    is read as `CONSTANT_SHAPE`. If `record_means` is true, the result has `factor_means`.

    There is one pass, and `EDGE_PASS_COUNT` more if the edges have a frailty and compete with channels.
    """
    inputs = inputs._replace(shape=np.minimum(inputs.shape, CONSTANT_SHAPE))
    row_count = len(timeline.node)
    frailty = np.ones(row_count)
    if inputs.edge_shape < CONSTANT_SHAPE and inputs.rates.shape[1] and inputs.edge_hazard.any():
        for _ in range(EDGE_PASS_COUNT):
            baseline_hazard = _run_pass(
                timeline, channels, inputs, frailty, record_means=False
            ).baseline_hazard
            _update_edge_frailty(timeline, inputs, baseline_hazard, EDGE_SWEEP_COUNT, frailty)
    else:  # the frailty and the channels do not depend on each other
        _update_edge_frailty(timeline, inputs, np.zeros(row_count), 1, frailty)
    return _run_pass(timeline, channels, inputs, frailty, record_means)


@summing
def _update_edge_frailty(
    timeline: Timeline, inputs: FilterInputs, baseline_hazard: Array, sweep_count: int, frailty: Array
) -> None:
    """Set each adoption's `frailty` to its mean given the other adoptions' probabilities of being transmissions."""
    probability = np.zeros(len(timeline.row_order))  # in the order of `row_order`
    counts = np.zeros(len(inputs.edge_scale))
    for sweep in range(sweep_count + 1):  # sweep 0 only initializes `probability` and `counts`
        for piece in range(len(timeline.cascade_index)):
            cascade = timeline.cascade_index[piece]
            for index in range(timeline.offsets[piece], timeline.offsets[piece + 1]):
                row = timeline.row_order[index]
                if not timeline.is_adoption[row]:
                    continue
                other_count = max(counts[cascade] - probability[index], 0.0)
                if sweep:
                    frailty[row] = (inputs.edge_shape + other_count) * inputs.edge_scale[cascade]
                edge_hazard = inputs.edge_hazard[row] * frailty[row]
                probability[index] = (
                    edge_hazard / (edge_hazard + baseline_hazard[row]) if edge_hazard else 0.0
                )
                counts[cascade] = other_count + probability[index]


def _run_pass(
    timeline: Timeline, channels: ChannelSums, inputs: FilterInputs, edge_frailty: Array, record_means: bool
) -> FilterResult:
    """Filter every cascade once, with each adoption's `edge_frailty` given."""
    tasted_count = inputs.tasted_count
    node_count, channel_count = inputs.rates.shape
    group_count = inputs.loadings.shape[1]
    period_count = inputs.activity.shape[1]
    result = FilterResult(
        features=np.zeros(channels.hazard.shape, np.float32),
        exposure=np.zeros((node_count, channel_count)),
        expected_counts=np.zeros((len(inputs.mean), channel_count)),
        edge_frailty=edge_frailty,
        factor_counts=np.zeros(inputs.mean.shape),
        factor_exposure=np.zeros(inputs.mean.shape),
        edge_counts=np.zeros(len(inputs.mean)),
        edge_log_ratio=np.zeros(len(inputs.mean)),
        baseline_hazard=np.zeros(len(timeline.node)),
        factor_means=np.zeros((len(timeline.node) if record_means else 0, len(inputs.shape))),
    )
    tasted_totals = np.empty((period_count, tasted_count, group_count))
    for period, activity in enumerate(inputs.activity.T):
        tasted_totals[period] = (inputs.rates[:, :tasted_count].T * activity) @ inputs.loadings
    plain_totals = inputs.activity.T @ inputs.rates[:, tasted_count:]
    source_totals = (inputs.activity.T * inputs.source_rates) @ inputs.loadings
    tasted_integrals = np.zeros_like(tasted_totals)
    plain_integrals = np.zeros_like(plain_totals)
    _filter_pieces(
        timeline,
        channels,
        inputs,
        tasted_totals,
        plain_totals,
        source_totals,
        tasted_integrals,
        plain_integrals,
        int(np.diff(timeline.entry_offsets).max(initial=0)),
        result,
    )
    # The loop has added each row's departure from being at risk throughout. This adds the full exposure.
    for activity, integrals in zip(inputs.activity.T, tasted_integrals, strict=True):
        result.exposure[:, :tasted_count] += activity[:, None] * (inputs.loadings @ integrals.T)
    result.exposure[:, tasted_count:] += inputs.activity @ plain_integrals
    np.maximum(result.exposure, 0, out=result.exposure)
    np.maximum(result.expected_counts, 0, out=result.expected_counts)
    return result


class _PieceState(NamedTuple):
    """The filter's state within one piece."""

    shape: Array  # (factor_count,) prior shape plus n
    rate: Array  # (factor_count,) prior rate plus E
    cumulative: Array  # (channel_count,) unfiltered cumulative hazard reached so far
    increment: Array  # (channel_count,) of `cumulative` in the next interval
    tasted_at_risk: Array  # (tasted_count, group_count) activity * rate * loading, summed over nodes at risk
    plain_at_risk: Array  # (channel_count - tasted_count,)
    tasted_integral: Array  # (tasted_count, group_count) integral of m times the channel
    plain_integral: Array
    scratch: Array  # (factor_count,)


@summing
def _advance(state: _PieceState, factor_exposure: Array) -> None:
    """Apply `state.increment`, over which the integral of m dE is shape * log(1 + dE / rate)."""
    tasted_count, group_count = state.tasted_at_risk.shape
    scratch = state.scratch
    for k in range(group_count):
        scratch[k] = 0.0
    for g in range(tasted_count):
        increment = state.increment[g]
        for k in range(group_count):
            scratch[k] += increment * state.tasted_at_risk[g, k]
    for g in range(len(state.plain_at_risk)):
        scratch[group_count + g] = state.increment[tasted_count + g] * state.plain_at_risk[g]
    for k in range(len(scratch)):
        added = max(scratch[k], 0.0)
        ratio = added / state.rate[k]
        average = 1 / (1 + ratio * (0.5 - ratio / 12)) if ratio < 0.01 else math.log1p(ratio) / ratio
        scratch[k] = state.shape[k] / state.rate[k] * average
        state.rate[k] += added
        factor_exposure[k] += added
    for g in range(tasted_count):
        increment = state.increment[g]
        for k in range(group_count):
            state.tasted_integral[g, k] += increment * scratch[k]
    for g in range(len(state.plain_at_risk)):
        state.plain_integral[g] += state.increment[tasted_count + g] * scratch[group_count + g]
    for g in range(len(state.cumulative)):
        state.cumulative[g] += state.increment[g]


@summing
def _integrate_node(state: _PieceState, loading: Array, integral: Array) -> None:
    """Set `integral` to the filtered cumulative hazard so far of each channel, for a node with this `loading`."""
    tasted_count = len(state.tasted_integral)
    for g in range(tasted_count):
        total = 0.0
        for k in range(len(loading)):
            total += loading[k] * state.tasted_integral[g, k]
        integral[g] = total
    for g in range(len(state.plain_integral)):
        integral[tasted_count + g] = state.plain_integral[g]


@summing
def _change_risk_set(state: _PieceState, rates: Array, loading: Array, weight: float) -> None:
    """Add a node to the totals at risk. `weight` is its activity, or minus that to remove the node."""
    tasted_count = len(state.tasted_at_risk)
    for g in range(tasted_count):
        weighted_rate = weight * rates[g]
        for k in range(len(loading)):
            state.tasted_at_risk[g, k] += weighted_rate * loading[k]
    for g in range(len(state.plain_at_risk)):
        state.plain_at_risk[g] += weight * rates[tasted_count + g]


@summing
def _filter_pieces(
    timeline: Timeline,
    channels: ChannelSums,
    inputs: FilterInputs,
    tasted_totals: Array,
    plain_totals: Array,
    source_totals: Array,
    tasted_integrals: Array,
    plain_integrals: Array,
    max_entry_count: int,
    result: FilterResult,
) -> None:
    rates = inputs.rates
    channel_count = rates.shape[1]
    tasted_count = inputs.tasted_count
    plain_count = channel_count - tasted_count
    group_count = inputs.loadings.shape[1]
    factor_count = len(inputs.shape)
    state = _PieceState(
        shape=np.empty(factor_count),
        rate=np.empty(factor_count),
        cumulative=np.empty(channel_count),
        increment=np.empty(channel_count),
        tasted_at_risk=np.empty((tasted_count, group_count)),
        plain_at_risk=np.empty(plain_count),
        tasted_integral=np.empty((tasted_count, group_count)),
        plain_integral=np.empty(plain_count),
        scratch=np.empty(factor_count),
    )
    integral = np.empty(channel_count)
    means = np.empty(factor_count)
    factor_hazard = np.empty(factor_count)
    correction = np.empty(factor_count)  # the rows' own exposure, minus what `_advance` has added for them
    # The state at each late entry of a piece. The last row, at index -1, is 0 and serves all other rows.
    entry_cumulative = np.zeros((max_entry_count + 1, channel_count))
    entry_integral = np.zeros((max_entry_count + 1, channel_count))
    for piece in range(len(timeline.cascade_index)):
        cascade = timeline.cascade_index[piece]
        period = inputs.period[piece]
        total = channels.total[piece]
        counts = result.factor_counts[cascade]
        factor_exposure = result.factor_exposure[cascade]
        start = timeline.offsets[piece]
        end = timeline.offsets[piece + 1]
        for k in range(factor_count):
            state.shape[k] = inputs.shape[k] + counts[k]
            state.rate[k] = inputs.shape[k] / inputs.mean[cascade, k] + factor_exposure[k]
        for g in range(channel_count):
            state.cumulative[g] = 0.0
        for g in range(tasted_count):
            for k in range(group_count):
                state.tasted_at_risk[g, k] = tasted_totals[period, g, k]
                state.tasted_integral[g, k] = 0.0
        for g in range(plain_count):
            state.plain_at_risk[g] = plain_totals[period, g]
            state.plain_integral[g] = 0.0
        next_entry = timeline.entry_offsets[piece]
        entry_end = timeline.entry_offsets[piece + 1]
        for entry in range(next_entry, entry_end):
            node = timeline.node[timeline.entry_row[entry]]
            _change_risk_set(state, rates[node], inputs.loadings[node], -inputs.activity[node, period])
        has_sources = False
        while start < end:
            # Rows with the same stop time all see the factors from before that time.
            stop = timeline.stop[timeline.row_order[start]]
            tie_end = start + 1
            while tie_end < end and timeline.stop[timeline.row_order[tie_end]] == stop:
                tie_end += 1
            while next_entry < entry_end and timeline.entry_time[next_entry] <= stop:
                row = timeline.entry_row[next_entry]
                node = timeline.node[row]
                entry = timeline.entry_index[row]
                # A censored row has missed exactly the cumulative hazard before its entry. For any other row
                # that is unknown, and the value reached so far is a lower bound.
                if timeline.entry_is_censored[next_entry]:
                    for g in range(channel_count):
                        reached = min(channels.missed[row, g], total[g])
                        state.increment[g] = max(reached - state.cumulative[g], 0.0)
                    _advance(state, factor_exposure)
                _integrate_node(state, inputs.loadings[node], entry_integral[entry])
                for g in range(channel_count):
                    entry_cumulative[entry, g] = state.cumulative[g]
                _change_risk_set(state, rates[node], inputs.loadings[node], inputs.activity[node, period])
                next_entry += 1
            if stop > -np.inf:
                # Tied rows can differ: within a tick, each is exposed to the others' adoptions but not its own.
                for g in range(channel_count):
                    state.increment[g] = 0.0
                for index in range(start, tie_end):
                    row = timeline.row_order[index]
                    entry = timeline.entry_index[row]
                    for g in range(channel_count):
                        reached = total[g] - max(channels.missed[row, g] - entry_cumulative[entry, g], 0.0)
                        state.increment[g] = max(reached - state.cumulative[g], state.increment[g])
                _advance(state, factor_exposure)
            for k in range(factor_count):
                means[k] = state.shape[k] / state.rate[k]
                correction[k] = 0.0
            for index in range(start, tie_end):
                row = timeline.row_order[index]
                node = timeline.node[row]
                activity = inputs.activity[node, period]
                loading = inputs.loadings[node]
                held_out = inputs.row_loadings[row] if len(inputs.row_loadings) else loading
                taste = 0.0
                for k in range(group_count):
                    factor_hazard[k] = means[k] * held_out[k]
                    taste += factor_hazard[k]
                if timeline.is_source[row] and inputs.source_rates[node] * taste > 0:
                    has_sources = True
                    for k in range(group_count):
                        counts[k] += factor_hazard[k] / taste
                if timeline.is_adoption[row]:
                    tasted_hazard = 0.0
                    for g in range(tasted_count):
                        result.features[row, g] = channels.hazard[row, g] * taste
                        tasted_hazard += channels.hazard[row, g] * rates[node, g]
                    baseline_hazard = tasted_hazard * taste
                    for k in range(group_count):
                        factor_hazard[k] *= tasted_hazard
                    for g in range(tasted_count, channel_count):
                        k = group_count + g - tasted_count
                        result.features[row, g] = channels.hazard[row, g] * means[k]
                        factor_hazard[k] = channels.hazard[row, g] * means[k] * rates[node, g]
                        baseline_hazard += factor_hazard[k]
                    result.baseline_hazard[row] = baseline_hazard
                    edge_hazard = inputs.edge_hazard[row] * result.edge_frailty[row]
                    hazard = max(edge_hazard + baseline_hazard, 1e-300)
                    for k in range(factor_count):
                        counts[k] += factor_hazard[k] / hazard
                    if edge_hazard > 0:
                        # The chain rule of the Gamma marginal counts the earlier transmissions, ties included.
                        edge_shape = inputs.edge_shape + result.edge_counts[cascade]
                        ratio = edge_shape * inputs.edge_scale[cascade] / result.edge_frailty[row]
                        result.edge_log_ratio[cascade] += edge_hazard / hazard * math.log(ratio)
                        result.edge_counts[cascade] += edge_hazard / hazard
                    if len(result.factor_means):
                        for k in range(factor_count):
                            result.factor_means[row, k] = means[k]
                if stop > -np.inf:
                    # Scale the filtered integral from the piece's cumulative hazard to the row's own.
                    entry = timeline.entry_index[row]
                    _integrate_node(state, loading, integral)
                    current_taste = 0.0
                    for k in range(group_count):
                        current_taste += means[k] * loading[k]
                    tasted_excess = 0.0
                    for g in range(channel_count):
                        row_exposure = max(total[g] - channels.missed[row, g], 0.0)
                        piece_exposure = state.cumulative[g] - entry_cumulative[entry, g]
                        excess = activity * rates[node, g] * (row_exposure - piece_exposure)
                        if g < tasted_count:
                            tasted_excess += excess
                            average = current_taste
                        else:
                            correction[group_count + g - tasted_count] += excess
                            average = means[group_count + g - tasted_count]
                        if piece_exposure > MIN_RELATIVE_EXPOSURE * state.cumulative[g]:
                            average = (integral[g] - entry_integral[entry, g]) / piece_exposure
                        exposure = activity * average * row_exposure
                        result.exposure[node, g] += exposure
                        result.expected_counts[cascade, g] += exposure * rates[node, g]
                    for k in range(group_count):
                        correction[k] += tasted_excess * loading[k]
                _change_risk_set(state, rates[node], loading, -activity)
            for k in range(factor_count):
                added = max(correction[k], -factor_exposure[k])
                state.rate[k] += added
                factor_exposure[k] += added
            if stop == -np.inf and has_sources:
                for k in range(group_count):
                    state.rate[k] += source_totals[period, k]
                    factor_exposure[k] += source_totals[period, k]
            elif timeline.tick:
                # The second half of the tick also has the factors from before its adoptions.
                for g in range(channel_count):
                    state.increment[g] = 0.0
                for index in range(start, tie_end):
                    row = timeline.row_order[index]
                    for g in range(channel_count):
                        half_tick = channels.hazard[row, g] * timeline.tick / 2
                        half_tick = min(half_tick, total[g] - state.cumulative[g])
                        state.increment[g] = max(half_tick, state.increment[g])
                _advance(state, factor_exposure)
            for k in range(factor_count):
                state.shape[k] = inputs.shape[k] + counts[k]
            start = tie_end
        for g in range(channel_count):
            state.increment[g] = max(total[g] - state.cumulative[g], 0.0)
        _advance(state, factor_exposure)
        for g in range(tasted_count):
            for k in range(group_count):
                tasted_integrals[period, g, k] += state.tasted_integral[g, k]
                result.expected_counts[cascade, g] += state.tasted_integral[g, k] * state.tasted_at_risk[g, k]
        for g in range(plain_count):
            plain_integrals[period, g] += state.plain_integral[g]
            result.expected_counts[cascade, tasted_count + g] += (
                state.plain_integral[g] * state.plain_at_risk[g]
            )
        for index in range(timeline.offsets[piece], end):
            node = timeline.node[timeline.row_order[index]]
            _integrate_node(state, inputs.loadings[node], integral)
            for g in range(channel_count):
                result.exposure[node, g] -= inputs.activity[node, period] * integral[g]
