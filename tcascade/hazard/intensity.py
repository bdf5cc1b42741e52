"""A fitted network's hazard over some cascades. Likelihoods, explanations and forecasts all start from it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, batches, ranges, sum_by
from tcascade.data.cascades import Cascades
from tcascade.hazard.features.filter import (
    CONSTANT_SHAPE,
    FilterInputs,
    FilterResult,
    build_timeline,
    run_filter,
)
from tcascade.hazard.likelihood.baseline import BaselineSums
from tcascade.hazard.likelihood.channels import ChannelSums, channel_sums
from tcascade.hazard.likelihood.edges import EdgeSums, Scales
from tcascade.hazard.likelihood.pairs import Spans, pairs_of
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.network import Block, Network

TAIL_BATCH_SIZE = 200_000  # pairs of an edge and an event of its source that are evaluated at once


class EdgeTails(NamedTuple):
    """One entry for each edge and each event of its source: the span for a target that is never reached."""

    edge: Array  # index into the network's edges
    cascade: Array
    spans: Spans
    activity: Array  # of the edge's target in that cascade


@dataclass(frozen=True, eq=False)
class Intensity:
    """The hazard is linear in a cascade's *factors*: its frailty, its appeal to each group, and channels' frailties.

    Factor 0, the edges' frailty, also multiplies the channels that have no frailty of their own. It is
    integrated out in closed form, and the other factors by the filter of `features.filter`.
    """

    network: Network
    features: Array
    cascades: Cascades

    @cached_property
    def risk(self) -> RiskSets:
        return RiskSets(self.cascades, self.network.tick, self.network.terms)

    @cached_property
    def period(self) -> Array:
        return self.network.periods(self.cascades)

    @cached_property
    def active(self) -> Array:
        """By row."""
        return self.network.levels[self.risk.rows.node, self.period[self.risk.rows.cascade]]

    @cached_property
    def used(self) -> Array:
        """The edges whose sources appear here, sorted by target."""
        network = self.network
        appears = np.diff(self.risk.events.node_offsets) > 0
        return network.by_target[appears[network.source[network.by_target]]]

    @cached_property
    def edges(self) -> tuple[EdgeSums, Spans]:
        network, used = self.network, self.used
        pairs, spans = pairs_of(self.risk, network.source[used], network.target[used])
        if network.delay_scale is not None:
            # A tail's exposure depends on the edge, so each meeting gets its own copy of its tail's span.
            span_count = len(spans.stop)
            spans = spans.select_spans(np.append(np.arange(span_count), pairs.tail))
            pairs = pairs._replace(tail=np.arange(span_count, len(spans.stop), dtype=np.int32))
        scales = Scales.plain(self.features, 0)._replace(period=self.period, activity=network.levels)
        rates = np.require(network.rates[used], float, ["C", "W"])
        return EdgeSums(self.risk, pairs, np.arange(len(used)), rates, scales), spans

    @cached_property
    def spans(self) -> tuple[Array, Array]:
        """Their hazard and exposure. With delay scales, only the spans of meetings have values."""
        network = self.network
        sums, spans = self.edges
        if network.delay_scale is None:
            return spans.under(network.kernel, network.source_effect)
        meetings = sums.meetings
        clock = network.get_edge_clock(self.used[meetings.edge])
        values = np.zeros((2, len(spans.stop)))
        for index in (meetings.span, meetings.tail):
            values[:, index] = spans.select_spans(index).evaluate_clock(clock, network.source_effect)
        return values[0], values[1]

    def iterate_tails(self, edges: Array) -> Iterator[EdgeTails]:
        """Yield the tails of the network's `edges`, in batches of about `TAIL_BATCH_SIZE` entries."""
        network = self.network
        events = self.risk.events
        sums, spans = self.edges
        first = events.node_offsets[network.source[edges]]
        last = events.node_offsets[network.source[edges] + 1]
        for batch in batches(last - first, TAIL_BATCH_SIZE):
            edge = np.repeat(edges[batch], last[batch] - first[batch])
            event = events.by_node[ranges(first[batch], last[batch])]
            cascade = events.cascade[event]
            yield EdgeTails(
                edge=edge,
                cascade=cascade,
                spans=spans.select_spans(sums.pairs.tails[event]),
                activity=network.levels[network.target[edge], self.period[cascade]],
            )

    def compute_tail_rates(self, tails: EdgeTails) -> Array:
        """Return each tail's rate at its cascade's features, times its target's activity."""
        rates = self.network.rates[tails.edge]
        return np.einsum("tk,tk->t", rates, self.features[tails.cascade]) * tails.activity

    def compute_tail_exposure(self, tails: EdgeTails) -> Array:
        """Return each tail's exposure under its edge's kernel, at a rate and an activity of 1."""
        clock = self.network.get_edge_clock(tails.edge)
        return tails.spans.evaluate_clock(clock, self.network.source_effect)[1]

    @cached_property
    def plain(self) -> tuple[BaselineSums, Array]:
        """The channels that a frailty multiplies, and their rates."""
        return self._channels(self.network.blocks(self.cascades)[0], np.ones(len(self.cascades)))

    @cached_property
    def tasted(self) -> tuple[BaselineSums, Array]:
        return self._channels(self.network.blocks(self.cascades)[1], self.network.weights(self.cascades))

    def _channels(self, block: Block, weights: Array) -> tuple[BaselineSums, Array]:
        sums = channel_sums(self.risk, block.terms, np.outer(weights, np.ones(len(block.terms))))
        return BaselineSums(self.risk.rows, sums, self.period), block.rates

    @cached_property
    def _priors(self) -> tuple[Array, Array]:
        """The factors' prior shapes, with shape (factors,), and their prior means, with shape (C, factors)."""
        shape, mean = self.network.factor_priors(self.cascades)
        return np.minimum(shape, CONSTANT_SHAPE), mean

    @cached_property
    def _has_own_frailty(self) -> Array:
        """For each channel of `plain`, whether it has its own factor and not the edges' frailty."""
        return self.network.blocks(self.cascades)[0].factor > 0

    def _compute_edge_exposure(self) -> Array:
        """Return the adoptions expected of the edges in each cascade, at a frailty of 1."""
        sums = self.edges[0]
        if self.network.delay_scale is None:
            return sums.frailty_exposure(self.spans[1], self.active)
        cascade_count = len(self.cascades)
        exposure = -sum_by(self.risk.rows.cascade, sums.missed(self.spans[1]) * self.active, cascade_count)
        for tails in self.iterate_tails(self.used):
            expected = self.compute_tail_rates(tails) * self.compute_tail_exposure(tails)
            exposure += sum_by(tails.cascade, expected, cascade_count)
        return np.maximum(exposure, 0)

    @cached_property
    def _frailty_exposure(self) -> Array:
        """(C,): the adoptions expected of factor 0, at a value of 1."""
        sums, rates = self.plain
        by_channel = sums.own_frailty_exposure(rates, self.network.levels, self.active)
        return self._compute_edge_exposure() + by_channel @ ~self._has_own_frailty

    @cached_property
    def _frailty_hazard(self) -> Array:
        """(rows,): the hazard of factor 0, at a value and an activity of 1."""
        sums, rates = self.plain
        return self.edges[0].hazard(self.spans[0]) + sums.hazard(rates * ~self._has_own_frailty)

    @cached_property
    def _filtered(self) -> FilterResult:
        network = self.network
        shape, mean = self._priors
        plain_sums, plain_rates = self.plain
        tasted_sums, tasted_rates = self.tasted
        # With groups, the last tasted channel is `First`. Without them, no channel is tasted.
        tasted_count = max(tasted_rates.shape[1] - 1, 0)
        columns = (
            np.hstack([tasted[:, :tasted_count], plain[:, self._has_own_frailty]])
            for tasted, plain in zip(tasted_sums.channels, plain_sums.channels, strict=True)
        )
        channels = ChannelSums._make(map(np.ascontiguousarray, columns))
        rates = np.hstack([tasted_rates[:, :tasted_count], plain_rates[:, self._has_own_frailty]])
        loadings = network.loadings[:, 1:].copy()
        inputs = FilterInputs(
            tasted_count=tasted_count,
            rates=np.ascontiguousarray(rates),
            loadings=loadings,
            row_loadings=loadings[:0],
            activity=np.ascontiguousarray(network.levels, float),
            period=self.period,
            source_rates=tasted_rates[:, tasted_count:].sum(1),
            shape=shape[1:],
            mean=mean[:, 1:].copy(),
            edge_hazard=self._frailty_hazard,
            edge_shape=float(shape[0]),
            edge_scale=mean[:, 0] / (shape[0] + mean[:, 0] * self._frailty_exposure),
        )
        return run_filter(build_timeline(self.risk), channels, inputs, record_means=True)

    @cached_property
    def _filtered_hazard(self) -> Array:
        """(rows,): the hazard at each adoption before the activity and the pace, and 0 in other rows."""
        result = self._filtered
        return self._frailty_hazard * result.edge_frailty + result.baseline_hazard

    @cached_property
    def exposure(self) -> Array:
        """(C, factors): the events expected of each factor, at a value of 1."""
        return np.column_stack([self._frailty_exposure, self._filtered.factor_exposure])

    def log_likelihood(self) -> Array:
        """Return each cascade's log-likelihood given its sources.

        It is the sum of the log filtered hazards at the adoptions, minus the filtered compensator, plus the
        closed-form terms of factor 0, as `features.filter` states them.
        """
        rows = self.risk.rows
        shape, mean = self._priors
        hazard = self._filtered_hazard * self.active * self.risk.pace
        with np.errstate(divide="ignore"):  # an adoption with no hazard has a log-likelihood of -inf
            log_hazard = np.log(hazard[rows.adopted])
        log_likelihood = sum_by(rows.cascade[rows.adopted], log_hazard, len(self.cascades))
        log_likelihood += self._filtered.edge_log_ratio - self._filtered.expected_counts.sum(1)
        return log_likelihood - shape[0] * np.log1p(self._frailty_exposure * mean[:, 0] / shape[0])

    @cached_property
    def posterior(self) -> tuple[Array, Array]:
        """The shapes and the scales of the factors' Gammas at the end of observation, each (C, factors)."""
        shape, mean = self._priors
        if shape.min() == CONSTANT_SHAPE:
            return np.broadcast_to(shape, mean.shape), mean / shape
        result = self._filtered
        counts = np.column_stack([result.edge_counts, result.factor_counts])
        return shape + counts, mean / (shape + mean * self.exposure)

    @cached_property
    def credit(self) -> Array:
        """(rows, factors): each filtered factor divided by the filtered hazard of the row's adoption, or 0.

        Times a cause's hazard at a factor and an activity of 1, it is the probability of that cause.
        """
        result = self._filtered
        hazard = self._filtered_hazard[:, None]
        factors = np.column_stack([result.edge_frailty, result.factor_means])
        is_explained = (hazard > 0) & self.risk.rows.adopted[:, None]
        return np.divide(factors, hazard, out=np.zeros(factors.shape), where=is_explained)
