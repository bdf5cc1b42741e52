"""The built-in baselines: when a node adopts if nobody in particular leads it."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tcascade.arrays import Array
from tcascade.data.units import DAY, SECONDS
from tcascade.registry.term import Baseline

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades

PROFILES = 10
MOST_KNOTS = 4096  # nearly half a year of hours
CYCLES = 4
LAG_EVENTS = 12  # for the average node; with fewer, no narrow lag could be learned
DAY_LENGTHS = (1.0, 24.0, 1440.0, DAY, 1000 * DAY)  # tried where the unit of time is not stated
LEAST_GAIN = 0.05  # for each event, in log-likelihood; below it a costly term is not worth offering


class Background(Baseline):
    """A constant hazard from the start of a cascade."""

    name, tasted, own_clock = "background", False, True

    def cumulative_hazard(self, cascades: Cascades, cascade: Array, time: Array) -> Array:
        return time[:, None]


class Delays(Baseline):
    """Each node's own mix of delays since a cascade began, so that being quick is not influence."""

    name, cause, own_clock = "delays", "background", True

    def setup(self, training: Cascades, tick: float) -> bool:
        logs = np.log(training.time[~training.is_source])
        first, last = np.quantile(logs, [0.002, 1.0])
        self.centres, step = np.linspace(first, max(last, first + 1), PROFILES, retstep=True)
        self.width = 0.3 * float(step)  # neighbours overlap enough to add up to a smooth curve
        return True

    def cumulative_hazard(self, cascades: Cascades, cascade: Array, time: Array) -> Array:
        with np.errstate(divide="ignore"):
            humps = (1 + np.tanh((np.log(time)[:, None] - self.centres) / (2 * self.width))) / 2
        return np.column_stack([humps, time])


class Lags(Baseline):
    """Each node's own fixed lag behind a start that nobody saw, which the nodes' usual lags date.

    A training cascade is dated by all its nodes, or edges would gain by telling its start more exactly. Any
    other is dated by its sources, so that no forecast or score looks ahead.
    """

    name = "lags"
    trained: Array = np.empty(0)  # the `_marks` by which the training cascades are known again, sorted
    starts: Array = np.empty(0)  # and their starts
    cause = "background"

    def setup(self, training: Cascades, tick: float) -> bool:
        if len(training.node) < LAG_EVENTS * len(np.unique(training.node)):
            return False
        self.lag, later = _usual_lags(training), ~training.is_source
        since = training.time[later] + self._start(training)[training.cascade[later]]
        cuts = [np.unique(np.quantile(since, np.linspace(0, 1, cells + 1))) for cells in (8, 16, 32, 64)]
        cuts = [each for each in cuts if len(each) > 2]
        gains = [_gain(training.node[later], np.searchsorted(each[1:-1], since))[0] for each in cuts]
        if max(gains, default=0) < 0.5:  # broader differences of speed are the `delays` term's
            return False
        self.cuts, order = cuts[np.argmax(gains)], np.argsort(marks := _marks(training))
        self.trained, self.starts = marks[order], self._dated(training, training.time >= 0)[order]
        return True

    def _start(self, cascades: Cascades) -> Array:
        start, marks = self._dated(cascades, cascades.is_source), _marks(cascades)
        seen = np.isin(marks, self.trained)
        start[seen] = self.starts[np.searchsorted(self.trained, marks[seen])]
        return start

    def _dated(self, cascades: Cascades, used: Array) -> Array:
        starts = (self.lag[cascades.node] - cascades.time)[used]
        total, count = (np.bincount(cascades.cascade[used], each, len(cascades)) for each in (starts, None))
        return total / np.maximum(count, 1)

    def cumulative_hazard(self, cascades: Cascades, cascade: Array, time: Array) -> Array:
        since = time + self._start(cascades)[cascade]
        return np.clip((since[:, None] - self.cuts[:-1]) / np.diff(self.cuts), 0, 1)

    def knots(self, cascades: Cascades, start: Array, length: float) -> Array:
        return self.cuts - self._start(cascades)[:, None]


class Rhythm(Baseline):
    """The parts of a cycle in which each node is around.

    Where times are exact and cascades span several cycles, each node gets a clock of its own, which runs at
    the pace of its adoptions in each part of the cycle, and its delays are measured on that. Otherwise there is
    a channel for each part, which fades from one cycle to the next as the data's delays do.
    """

    cause = "background"
    days: ClassVar[int]
    resolutions: ClassVar[tuple[int, ...]]

    def setup(self, training: Cascades, tick: float) -> bool:
        later, self.gain, counts = ~training.is_source, LEAST_GAIN, None
        node, delay, n = training.node[later].astype(np.int64), training.time[later], len(training.nodes)
        clock = delay + training.origin[training.cascade[later]]
        gaps = np.diff(np.unique(clock.round(9)))
        step = max(tick, np.quantile(gaps, 0.05) if len(gaps) else np.inf)  # no cell is finer than the times
        for day in (DAY / SECONDS[training.unit],) if training.unit else DAY_LENGTHS:
            period = day * self.days
            if not (np.ptp(training.origin) > CYCLES * period and 0.02 < np.median(delay) / period < 100):
                continue
            for cells in (each for each in self.resolutions if period / each >= step * 0.999):
                # A time on a coarse clock is the middle of its tick, so cells start half a tick earlier.
                cell = ((clock + step / 2) % period * (cells / period)).astype(np.int64) % cells
                gain, prior = _gain(node, cell, np.full(cells, 1 / cells))
                if gain > self.gain:
                    self.gain, self.period, self.cells, self.offset = gain, period, cells, step / 2
                    counts = np.bincount(node * cells + cell, minlength=n * cells).reshape(n, cells) + prior
        if counts is None:
            return False
        self.delays = np.append(0.0, np.quantile(delay, np.linspace(0, 1, 101)[1:]))
        passed = np.column_stack([np.zeros(n), counts.cumsum(1) / counts.sum(1, keepdims=True)])
        # Only adopters' exposures are on their own clocks, which hardly matters once several cycles have gone by.
        own = not tick and np.median(training.end) >= CYCLES * self.period
        self.passed: Array = passed if own else passed[:0]
        self.cells = 1 if own else self.cells
        return True

    @property
    def sets_clocks(self) -> bool:
        return len(self.passed) > 0

    def cumulative_hazard(self, cascades: Cascades, cascade: Array, time: Array) -> Array:
        cycle, share = np.divmod(time / self.period, 1)
        levels = np.linspace(0, 1, len(self.delays))
        before, after = (np.interp((cycle + n) * self.period, self.delays, levels) for n in (0, 1))
        start = (cascades.origin[cascade] + self.offset) / self.period % 1

        def passed(phase: Array) -> Array:
            turns, phase = np.divmod(phase, 1)
            return turns[:, None] + np.clip(phase[:, None] * self.cells - np.arange(self.cells), 0, 1)

        return before[:, None] + (after - before)[:, None] * (passed(start + share) - passed(start))

    def knots(self, cascades: Cascades, start: Array, length: float) -> Array:
        step = self.period / self.cells
        count = min(math.ceil(min(length, self.delays[-1] + self.period) / step), MOST_KNOTS)
        return (start + -(cascades.origin + self.offset + start) % step)[:, None] + step * np.arange(count)


class Hours(Rhythm):
    """The hours of the day at which each node is around."""

    name, days, resolutions = "hours", 1, (4, 8, 12, 24)


class Weekdays(Rhythm):
    """The parts of the week in which each node is around."""

    name, days, resolutions = "weekdays", 7, (7, 14, 28, 56)


def _marks(data: Cascades) -> Array:
    """A number for each cascade, from its name, its origin and its sources."""
    import pandas as pd

    sources = np.bincount(data.cascade, data.is_source * (data.node + 1.0), len(data))
    known = pd.DataFrame({"name": data.names, "origin": data.origin.astype(float), "sources": sources})
    return pd.util.hash_pandas_object(known, index=False).to_numpy()


def _usual_lags(data: Cascades) -> Array:
    """Tukey's median polish of time = cascade's start + node's lag."""
    import pandas as pd

    shared = data.sizes[data.cascade] > 1
    time, node, cascade = data.time[shared], data.node[shared], data.cascade[shared]
    lag = np.zeros(len(data.nodes))
    for _ in range(4):
        start = pd.Series(time - lag[node]).groupby(cascade).transform("median")
        usual = (time - start).groupby(node).median()
        lag[usual.index] = usual
    return lag


def _gain(node: Array, cell: Array, shares: Array | None = None) -> tuple[float, Array]:
    """How much better, for each event, nodes' own habits predict the cells than these `shares` do.

    It is the Dirichlet-multinomial's marginal likelihood, so finer cells have to pay for themselves. The
    Dirichlet's parameters come with it.
    """
    cells = int(cell.max()) + 1 if shares is None else len(shares)
    pooled = (np.bincount(cell, minlength=cells) + 1) / (len(cell) + cells)
    keys, counts = np.unique(node.astype(np.int64) * cells + cell, return_counts=True)
    # Each event's place among its node's, and among its node's in the same cell.
    seen, alike = (np.arange(len(cell)) - np.repeat(np.cumsum(n) - n, n) for n in (np.bincount(node), counts))
    prior = np.repeat(pooled[keys % cells], counts)
    sizes = (0.3, 2, 10, 50, 1e4)
    best, size = max((np.log((size * prior + alike) / (size + seen)).mean(), size) for size in sizes)
    usual = np.log((pooled if shares is None else shares)[cell]).mean()
    return float(best - usual) - math.log(len(sizes)) / len(cell), size * pooled
