"""The hazard and the exposure of the baseline: activity · (appeal · membership) · (rates · channels).

Exposure is a low-rank total less what each row missed, so nothing is cascades × nodes. Each `…_exposure` is
the derivative of the expected number of events in one of the four factors.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.likelihood.channels import ChannelSums
from tcascade.hazard.likelihood.risk_sets import Rows
from tcascade.runtime.compiled import compiled, summing
from tcascade.runtime.prefetch import ahead, prefetch

CACHED = 2**16  # numbers in a product of nodes, periods and channels


@dataclass(frozen=True, eq=False)
class BaselineSums:
    rows: Rows
    channels: ChannelSums
    period: Array  # (C,) each cascade's column of the activity

    @cached_property
    def _every(self) -> Array:
        return np.arange(len(self.rows.node), dtype=np.int32)

    @cached_property
    def _periods(self) -> list[tuple[int, Array | slice, Array]]:
        used = np.unique(self.period)
        members = [(p, np.flatnonzero(self.period == p) if len(used) > 1 else slice(None)) for p in used]
        return [(p, cascades, self.channels.total[cascades]) for p, cascades in members]

    def taste(self, appeal: Array, membership: Array) -> Array:
        """By row."""
        return self._by_node(membership, appeal, self.rows.cascade)

    def hazard(self, rates: Array) -> Array:
        """By row, at a taste and an activity of 1."""
        return self._by_node(rates, self.channels.hazard, self._every)

    def missed(self, rates: Array) -> Array:
        return self._by_node(rates, self.channels.missed, self._every)

    def _by_node(self, own: Array, table: Array, of_table: Array) -> Array:
        return _dots(own, self.rows.node, table, of_table, np.empty(len(of_table)))

    def appeal_exposure(self, membership: Array, rates: Array, activity: Array, missed: Array) -> Array:
        """(C, K). `missed` includes the activity, as it does below."""
        exposure, periods = np.zeros((len(self.period), membership.shape[1])), activity.shape[1]
        parts = _parts(len(rates), periods * rates.shape[1])
        pull = sum(_outer(activity[part], rates[part]).T @ membership[part] for part in parts)
        for p, cascades, total in self._periods:
            exposure[cascades] = total @ np.reshape(pull, (periods, rates.shape[1], exposure.shape[1]))[p]
        return _less(exposure, self.rows.cascade, missed, membership, self.rows.node)

    def _loads(self, appeal: Array, periods: int) -> Array:
        """(P · G, K): the total of each period's cascades."""
        loads = np.zeros((periods, self.channels.total.shape[1], appeal.shape[1]))
        for p, cascades, total in self._periods:
            loads[p] = total.T @ appeal[cascades]
        return loads.reshape(-1, appeal.shape[1])

    def _felt(self, appeal: Array, membership: Array, periods: int) -> Iterator[tuple[slice, Array]]:
        """For some nodes at a time, their (nodes, P, G) share of the loads."""
        loads, width = self._loads(appeal, periods), self.channels.total.shape[1]
        for part in _parts(len(membership), len(loads)):
            yield part, (membership[part] @ loads.T).reshape(-1, periods, width)

    def membership_exposure(self, appeal: Array, rates: Array, activity: Array, missed: Array) -> Array:
        """(N, K)."""
        loads, exposure = self._loads(appeal, activity.shape[1]), np.empty((len(rates), appeal.shape[1]))
        for part in _parts(len(rates), len(loads)):
            np.matmul(_outer(activity[part], rates[part]), loads, out=exposure[part])
        return _less(exposure, self.rows.node, missed, appeal, self.rows.cascade)

    def rate_exposure(self, appeal: Array, membership: Array, activity: Array, taste: Array) -> Array:
        """(N, G). `taste` includes the activity."""
        exposure = np.empty((len(activity), self.channels.total.shape[1]))
        for part, felt in self._felt(appeal, membership, activity.shape[1]):
            np.einsum("np,npg->ng", activity[part], felt, out=exposure[part])
        return _less(exposure, self.rows.node, taste, self.channels.missed, self._every)

    def activity_exposure(
        self, appeal: Array, membership: Array, rates: Array, missed: Array, periods: int
    ) -> Array:
        """(N, P). Here `missed` includes the taste instead."""
        exposure = np.empty((len(rates), periods))
        for part, felt in self._felt(appeal, membership, periods):
            np.einsum("ng,npg->np", rates[part], felt, out=exposure[part])
        return self._less_by_cell(exposure, missed)

    # The rest is for channels that each have a frailty of their own, in place of the taste.

    def own_hazard(self, rates: Array, frailty: Array) -> Array:
        return self._own_sums(self.channels.hazard, rates, frailty)

    def _own_sums(self, values: Array, rates: Array, frailty: Array) -> Array:
        return _own_dots(values, rates, self.rows.node, frailty, self.rows.cascade, np.empty(len(values)))

    def fill(
        self, hazards: Array, first: int, rows: Array, rates: Array, frailty: Array, scale: Array
    ) -> None:
        """Some `rows`' hazards by channel, each times its `scale`, in the columns from the `first` on."""
        factors = rates, self.rows.node, frailty, self.rows.cascade
        _fill(hazards, first, rows, scale, self.channels.hazard, *factors)

    def own_rate_exposure(self, frailty: Array, activity: Array, active: Array) -> Array:
        total = activity @ self._own_loads(frailty, activity.shape[1])
        _take_off_each(total, self.rows.node, active, self.channels.missed, frailty, self.rows.cascade)
        return np.maximum(total, 0, out=total)

    def own_frailty_exposure(self, rates: Array, activity: Array, active: Array) -> Array:
        total = self.channels.total * (activity.T @ rates)[self.period]
        _take_off_each(total, self.rows.cascade, active, self.channels.missed, rates, self.rows.node)
        return np.maximum(total, 0, out=total)

    def own_activity_exposure(self, frailty: Array, rates: Array, periods: int) -> Array:
        missed = self._own_sums(self.channels.missed, rates, frailty)
        return self._less_by_cell(rates @ self._own_loads(frailty, periods).T, missed)

    def _own_loads(self, frailty: Array, periods: int) -> Array:
        return sum_by(self.period, frailty * self.channels.total, periods)

    def _less_by_cell(self, exposure: Array, missed: Array) -> Array:
        cell = self.rows.cells(self.period, exposure.shape[1])
        return np.maximum(exposure - np.bincount(cell, missed, exposure.size).reshape(exposure.shape), 0)


def _parts(nodes: int, width: int) -> list[slice]:
    size = CACHED // max(width, 1) + 1
    return [slice(first, first + size) for first in range(0, nodes, size)]


def _outer(activity: Array, rates: Array) -> Array:
    """(nodes, P · G), so that one matrix product serves all the periods."""
    return np.einsum("np,ng->npg", activity, rates).reshape(len(rates), -1)


@compiled
def _fill(
    products: Array, first: int, rows: Array, scale: Array, values: Array, left: Array, of_left: Array, right: Array,
    of_right: Array,
) -> None:  # fmt: skip
    for n in range(len(rows)):
        r = np.uint64(rows[n])
        i, j = np.uint32(of_left[r]), np.uint32(of_right[r])
        for g in range(values.shape[1]):
            products[n, np.uint64(first + g)] = scale[n] * values[r, g] * left[i, g] * right[j, g]


@summing
def _own_dots(
    values: Array, left: Array, of_left: Array, right: Array, of_right: Array, dots: Array
) -> Array:
    for r in range(len(dots)):
        prefetch(right, ahead(of_right, r))
        i, j, total = np.uint32(of_left[r]), np.uint32(of_right[r]), 0.0
        for g in range(values.shape[1]):
            total += values[r, g] * left[i, g] * right[j, g]
        dots[r] = total
    return dots


@summing
def _dots(left: Array, of_left: Array, right: Array, of_right: Array, dots: Array) -> Array:
    for r in range(len(dots)):
        prefetch(right, ahead(of_right, r))
        i, j, total = np.uint32(of_left[r]), np.uint32(of_right[r]), 0.0
        for k in range(left.shape[1]):
            total += left[i, k] * right[j, k]
        dots[r] = total
    return dots


@summing
def _less(total: Array, of_total: Array, weight: Array, table: Array, of_table: Array) -> Array:
    for r in range(len(weight)):
        prefetch(total, ahead(of_total, r))
        prefetch(table, ahead(of_table, r))
        i, j, w = np.uint32(of_total[r]), np.uint32(of_table[r]), weight[r]
        for k in range(total.shape[1]):
            total[i, k] -= w * table[j, k]
    for i in range(len(total)):  # type: ignore[assignment]
        for k in range(total.shape[1]):
            total[i, k] = max(total[i, k], 0.0)
    return total


@compiled
def _take_off_each(
    total: Array, of_total: Array, weight: Array, values: Array, table: Array, of_table: Array
) -> None:
    """As `_less`, with one more factor for each row and column."""
    for r in range(len(weight)):
        prefetch(total, ahead(of_total, r))
        prefetch(table, ahead(of_table, r))
        i, j, w = np.uint32(of_total[r]), np.uint32(of_table[r]), weight[r]
        for k in range(total.shape[1]):
            total[i, k] -= w * values[r, k] * table[j, k]
