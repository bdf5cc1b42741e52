"""Some ordered pairs of nodes, and the cascades in which they met. No unknown changes them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tcascade.arrays import Array, offsets_of
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.likelihood.risk_sets import RiskSets, Rows
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.registry.kernel import Kernel
from tcascade.runtime.compiled import compiled
from tcascade.runtime.prefetch import AHEAD, ahead, prefetch

ROUNDED_OFF = 52 - 5  # bits of a delay, which leaves 32 values in each octave
CHUNK = 200_000  # spans at a time; all together, they would be the longest arrays of a fit


class Pairs(NamedTuple):
    """Sorted by target. A *meeting* is a cascade that has the source's event and a row of the target's."""

    offsets: Array  # (N + 1,)
    source: Array  # (J,)
    target: Array
    meetings: Array  # (J + 1,) offsets
    # A pair's meetings in which the target adopted after the source come first, and end here.
    followed: Array  # (J,)
    row: Array  # by meeting
    span: Array  # for which the source exposed the target
    tail: Array  # the span for which it would have, had the target no row
    tails: Array  # (E,) that span for every event


class Spans(NamedTuple):
    """Stretches of delay since a parent's event. Each is stated once, so a kernel is cheap to change."""

    start: Array
    stop: Array
    reached: Array  # it ends in the target's adoption
    from_source: Array  # the parent began its cascade
    tick: float

    def under(self, kernel: Kernel, source_effect: Any = 1.0, xp: Any = np) -> tuple[Array, Array]:
        """The hazard at the end of each span, and the exposure during it, at a rate of 1."""
        return self.evaluate_clock(Clock(kernel, self.tick), source_effect, xp)

    def select_spans(self, index: Array) -> Spans:
        """Return the spans at `index`, which may repeat."""
        return Spans(
            start=self.start[index],
            stop=self.stop[index],
            reached=self.reached[index],
            from_source=self.from_source[index],
            tick=self.tick,
        )

    def evaluate_clock(self, clock: Clock, source_effect: Any = 1.0, xp: Any = np) -> tuple[Array, Array]:
        """As `under`, for a `clock` with this tick, which may have a delay scale for each span."""
        stop = xp.asarray(self.stop)
        scale = xp.where(self.from_source, source_effect, 1.0)
        hazard, exposure = clock.at(stop)
        if self.tick:
            exposure = exposure + hazard * (~self.reached * self.tick / 2)
        if self.start.any():
            exposure = xp.maximum(exposure - clock.before(xp.asarray(self.start)), 0.0)
        return hazard * self.reached * scale, exposure * scale


def pairs_of(risk: RiskSets, source: Array, target: Array, unit: float | None = None) -> tuple[Pairs, Spans]:
    """`target` is sorted. With a `unit`, delays are rounded by up to 1.6%, but whole units up to 64 stay exact."""
    data, events, tick = risk.cascades, risk.events, risk.tick
    source, target = np.array(source, np.int32), np.array(target, np.int32)
    room = np.minimum(np.diff(events.node_offsets)[source], np.diff(risk.rows.offsets)[target]).sum()
    meetings, followed = np.zeros(len(source) + 1, np.int64), np.empty(len(source), np.int64)
    row, event = np.empty((2, room), np.int32)
    by_node = events.node_offsets, events.by_node, events.cascade[events.by_node]
    row_of = np.full(len(data), -1, np.int32)
    _meet(*by_node, risk.rows, source, target, row_of, meetings, followed, row, event)
    row, event = row[: meetings[-1]].copy(), event[: meetings[-1]]
    watched = data.begin[data.cascade] - data.time, data.end[data.cascade] - data.time
    size = len(events.time) + len(row)

    def between(first: int, last: int) -> tuple[Array, Array, Array]:
        found = np.zeros(last - first), np.zeros(last - first), np.full(last - first, 4, np.int8)
        _spans(events.time, *watched, risk.rows, risk.waking, row, event, tick, first, *found)
        return found

    code, start, stop, flags = (
        _rounded(between, size, unit) if unit else (np.arange(size, dtype=np.int32), *between(0, size))
    )
    spans = Spans(start, np.where(flags & 4, -np.inf, stop), flags & 1 > 0, flags & 2 > 0, tick)
    tails, offsets = code[: len(events.time)], offsets_of(target, risk.n_nodes)
    by_meeting = row, code[len(tails) :], tails[event]
    return Pairs(offsets, source, target, meetings, followed, *by_meeting, tails), spans


def _rounded(between: Callable[[int, int], tuple[Array, ...]], size: int, unit: float) -> tuple[Array, ...]:
    """Each span's place among the distinct ones, and their starts, stops and flags."""
    code, keys = np.empty(size, np.int32), np.empty(0, np.int64)
    for first in range(0, size, CHUNK):
        start, stop, flags = between(first, min(first + CHUNK, size))
        packed = flags.astype(np.int64)
        for each, by in ((start, 24), (stop, 4)):
            packed |= (np.abs(each / unit).view(np.int64) + (1 << ROUNDED_OFF - 1)) >> ROUNDED_OFF << by
        places, keys = pd.factorize(np.append(keys, packed), size_hint=1024)  # known keys keep their places
        code[first : first + CHUNK] = places[-len(packed) :]
    start, stop = (((keys >> by & (1 << 20) - 1) << ROUNDED_OFF).view(float) * unit for by in (24, 4))
    return code, start, stop, keys & 15


@compiled
def _meet(
    offsets: Array, events: Array, cascades: Array, rows: Rows, source: Array, target: Array, row_of: Array,
    meetings: Array, followed: Array, row: Array, event: Array,
) -> None:  # fmt: skip
    """Fills the last four. The `events` and their `cascades` are grouped by node, at these `offsets`."""
    n = 0
    for j in range(len(target)):
        prefetch(offsets, ahead(source, j + AHEAD))  # further ahead, since the next two lines read it
        prefetch(cascades, offsets[ahead(source, j)])
        prefetch(events, offsets[ahead(source, j)])
        i, front = target[j], n
        if j == 0 or i != target[j - 1]:
            for r in range(rows.offsets[i], rows.offsets[i + 1]):
                row_of[rows.cascade[r]] = r
        for at in range(offsets[source[j]], offsets[source[j] + 1]):
            r, e = row_of[cascades[at]], events[at]
            if r >= rows.offsets[i]:  # anything lower was left by an earlier target
                after = rows.adopted[r] & (e < rows.earlier[r])
                place = front if after else n
                row[n], event[n] = row[place], event[place]
                row[place], event[place] = r, e
                n, front = n + 1, front + after
        meetings[j + 1], followed[j] = n, front


@compiled
def _spans(
    time: Array, begin: Array, end: Array, rows: Rows, waking: Waking, row: Array, event: Array, tick: float,
    first: int, start: Array, stop: Array, flags: Array,
) -> None:  # fmt: skip
    """The events' tails and then the meetings, from the `first` on.

    Flags are 1 for reached, 2 for from a source, and 4 for empty.
    """
    for at in range(len(flags)):
        n = first + at
        if n < len(time):
            e, since, until, reached = n, begin[n], end[n], False
        else:
            prefetch(time, ahead(event, n - len(time)))
            r, e = row[n - len(time)], event[n - len(time)]
            if e >= rows.earlier[r]:
                continue
            reached = rows.adopted[r]
            since = own_delay(waking, rows.node[r], rows.cascade[r], time[e], rows.start[r])
            until = own_delay(waking, rows.node[r], rows.cascade[r], time[e], rows.stop[r]) - (
                0 if reached else tick / 2
            )
        if until >= 0:
            start[at], stop[at], flags[at] = (
                since if since > tick / 2 else 0.0,
                until,
                reached + 2 * (time[e] == 0),
            )
