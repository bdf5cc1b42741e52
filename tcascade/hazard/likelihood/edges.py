"""The hazard and the exposure of edges: activity · frailty · (rates · features) · kernel.

A source exposes a target for its whole tail, except in the cascades where they met. So exposure is a total
for each source, corrected at each meeting, and nothing is nodes × nodes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.likelihood.pairs import Pairs
from tcascade.hazard.likelihood.risk_sets import Events, RiskSets
from tcascade.runtime.compiled import compiled, inner
from tcascade.runtime.prefetch import ahead, prefetch


class Scales(NamedTuple):
    """What multiplies an edge's rates, beside the kernel."""

    features: Array  # (C, K)
    frailty: Array  # (C,)
    period: Array  # (C,) int32
    activity: Array  # (N, P)

    @classmethod
    def plain(cls, features: Array, nodes: int) -> Scales:
        count = len(features)
        return cls(
            np.array(features, float, order="C"),
            np.ones(count),
            np.zeros(count, np.int32),
            np.ones((nodes, 1)),
        )


class Meetings(NamedTuple):
    """Of some edges; see `Pairs`."""

    edge: Array  # its place among them
    row: Array
    cascade: Array
    span: Array
    tail: Array
    rate: Array  # at the cascade's features


@dataclass(frozen=True, eq=False)
class EdgeSums:
    """The edges `live` among some `pairs`, at these (live, K) `rates`."""

    risk: RiskSets
    pairs: Pairs
    live: Array
    rates: Array
    scales: Scales

    @cached_property
    def meetings(self) -> Meetings:
        size = (self.pairs.meetings[self.live + 1] - self.pairs.meetings[self.live]).sum()
        found = Meetings._make([*np.empty((5, size), np.int32), np.empty(size)])
        _live_meetings(self.pairs, self.live, self.risk.rows.cascade, found)
        _rate_meetings(found, self.rates, self.scales.features)
        return found

    def hazard(self, hazard: Array) -> Array:
        """By row, from the spans' own, at a frailty and an activity of 1."""
        return self._by_row(hazard, np.zeros(len(hazard)))

    def missed(self, exposure: Array) -> Array:
        """Likewise: the part of the sources' tails for which a row was not at risk."""
        return self._by_row(-exposure, exposure)

    def _by_row(self, of_span: Array, of_tail: Array) -> Array:
        sums = np.zeros(len(self.risk.rows.node))
        _add_by_row(self.meetings, of_span, of_tail, sums)
        return sums

    def outgoing(self, activity: Array) -> Array:
        """By event: the rates of its node's edges, added up at the targets' activity."""
        ends = self.pairs.source[self.live], self.pairs.target[self.live]
        by_source = np.zeros((*activity.shape, self.rates.shape[1]))
        _add_by_source(*ends, self.rates, activity, by_source)
        outgoing = np.zeros(len(self.risk.events.node))
        _outgoing(self.risk.events, by_source, self.scales, outgoing)
        return outgoing

    def frailty_exposure(self, exposure: Array, active: Array) -> Array:
        """By cascade. `active` is each row's activity."""
        count = len(self.scales.frailty)
        tails = exposure[self.pairs.tails] * self.outgoing(self.scales.activity)
        total = sum_by(self.risk.events.cascade, tails, count)
        return np.maximum(total - sum_by(self.risk.rows.cascade, self.missed(exposure) * active, count), 0)

    def activity_exposure(self, exposure: Array, frailty: Array) -> Array:
        """(N, P)."""
        rows, (n, periods) = self.risk.rows, self.scales.activity.shape
        totals = source_totals(
            self.risk.events, exposure[self.pairs.tails], self.scales._replace(frailty=frailty)
        )
        each = np.einsum("jpk,jk->jp", totals[self.pairs.source[self.live]], self.rates)
        cell = rows.cells(self.scales.period, periods)
        missed = sum_by(cell, self.missed(exposure) * frailty[rows.cascade], n * periods)
        return np.maximum(sum_by(self.pairs.target[self.live], each, n) - missed.reshape(n, periods), 0)

    def span_exposure(self, count: int, frailty: Array, activity: Array, active: Array) -> Array:
        """What multiplies each of `count` spans' exposures in the expected number of events."""
        met = self.meetings
        weight = met.rate * (active[met.row] * frailty[met.cascade])
        outgoing = self.outgoing(activity) * frailty[self.risk.events.cascade]
        tails = sum_by(self.pairs.tails, outgoing, count) - sum_by(met.tail, weight, count)
        return np.maximum(tails, 0) + sum_by(met.span, weight, count)


def source_totals(events: Events, tails: Array, scales: Scales) -> Array:
    """(N, P, K): each source's exposure of a target that is never reached."""
    totals = np.zeros((*scales.activity.shape, scales.features.shape[1]))
    _add_totals(events, tails, scales, totals)
    return totals


@compiled
def _add_totals(events: Events, tails: Array, scales: Scales, totals: Array) -> None:
    for e, c in enumerate(events.cascade):
        prefetch(totals, ahead(events.node, e))
        for k in range(scales.features.shape[1]):
            totals[events.node[e], scales.period[c], k] += (
                tails[e] * scales.frailty[c] * scales.features[c, k]
            )


@inner
def total_exposure(totals: Array, activity: Array, source: int, target: int, k: int) -> float:
    total = 0.0
    for p in range(activity.shape[1]):
        total += activity[target, p] * totals[source, p, k]
    return total


def pair_exposure(pairs: Pairs, cascade: Array, scales: Scales, totals: Array, exposure: Array) -> Array:
    """(J, K), from the `source_totals` and the spans' `exposure`. `cascade` is each row's."""
    result = np.empty((len(pairs.source), totals.shape[2]))
    _pair_exposure(pairs, cascade[pairs.row], scales, totals, exposure, result)
    return result


@compiled
def _pair_exposure(
    pairs: Pairs, cascade: Array, scales: Scales, totals: Array, exposure: Array, result: Array
) -> None:
    for j, i in enumerate(pairs.target):
        prefetch(totals, ahead(pairs.source, j))
        for k in range(result.shape[1]):
            unmet, met = total_exposure(totals, scales.activity, pairs.source[j], i, k), 0.0
            for n in range(np.uint64(pairs.meetings[j]), np.uint64(pairs.meetings[j + 1])):
                prefetch(scales.frailty, ahead(cascade, n))
                prefetch(scales.features, ahead(cascade, n))
                prefetch(scales.period, ahead(cascade, n))
                c = np.uint32(cascade[n])
                scale = (
                    scales.frailty[c]
                    * scales.features[c, k]
                    * scales.activity[i, np.uint32(scales.period[c])]
                )
                unmet -= scale * exposure[np.uint32(pairs.tail[n])]
                met += scale * exposure[np.uint32(pairs.span[n])]
            result[j, k] = max(unmet, 0.0) + met


@compiled
def _live_meetings(pairs: Pairs, live: Array, cascade: Array, found: Meetings) -> None:
    at = np.uint64(0)
    for m, j in enumerate(live):
        for n in range(np.uint64(pairs.meetings[j]), np.uint64(pairs.meetings[j + 1])):
            found.edge[at], found.row[at], found.cascade[at] = (
                m,
                pairs.row[n],
                cascade[np.uint32(pairs.row[n])],
            )
            found.span[at], found.tail[at] = pairs.span[n], pairs.tail[n]
            at += np.uint64(1)


@compiled
def _rate_meetings(met: Meetings, rates: Array, features: Array) -> None:
    for n in range(len(met.rate)):
        prefetch(features, ahead(met.cascade, n))
        m, c, rate = np.uint32(met.edge[n]), np.uint32(met.cascade[n]), 0.0
        for k in range(rates.shape[1]):
            rate += rates[m, k] * features[c, k]
        met.rate[n] = rate


@compiled
def _add_by_row(met: Meetings, of_span: Array, of_tail: Array, sums: Array) -> None:
    for n in range(len(met.rate)):
        value = of_span[np.uint32(met.span[n])] + of_tail[np.uint32(met.tail[n])]
        sums[np.uint32(met.row[n])] += met.rate[n] * value


@compiled
def _add_by_source(source: Array, target: Array, rates: Array, activity: Array, sums: Array) -> None:
    for m in range(len(source)):
        prefetch(sums, ahead(source, m))
        for p in range(sums.shape[1]):
            for k in range(sums.shape[2]):
                sums[source[m], p, k] += rates[m, k] * activity[target[m], p]


@compiled
def _outgoing(events: Events, by_source: Array, scales: Scales, outgoing: Array) -> None:
    for e, c in enumerate(events.cascade):
        prefetch(by_source, ahead(events.node, e))
        for k in range(by_source.shape[2]):
            outgoing[e] += by_source[events.node[e], scales.period[c], k] * scales.features[c, k]
