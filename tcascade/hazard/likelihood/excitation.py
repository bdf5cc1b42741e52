"""The channels that adopters feed, at a cost that grows with a cascade's size and not with its square.

Seen from a later time, adoptions that lie close together pull like one, of their joint strength, at their mean
time. So a long history is walked back in bins that widen with the delay, as in the method of Barnes and Hut.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, offsets_of, sum_by
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.likelihood.risk_sets import RiskSets, Rows, bisect
from tcascade.hazard.likelihood.tables import Table, look_up, tabulate
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.registry.term import Excitation
from tcascade.runtime.compiled import compiled
from tcascade.runtime.prefetch import AHEAD, ahead, prefetch

EXACT = 256  # earlier events; with no more than this, only ties share a bin
WIDEST = 1 / 16  # of the delay

Spell = Callable[[slice], tuple[Array, Array]]
"""From some rows to their hazards and exposures."""


class Feeders(NamedTuple):
    """The events that count, in *runs* of one cascade and one class of senders."""

    runs: Array  # (C + 1,) offsets
    offsets: Array  # of each run's events
    sender: Array  # each run's class
    event: Array
    time: Array
    strength: Array  # summed over all the events before each
    moment: Array  # likewise, of the strength times the time


def excitation(risk: RiskSets, term: Excitation) -> tuple[Array, Spell]:
    """Each cascade's whole exposure, and the rows' own."""
    data, events, clocks = risk.cascades, risk.events, [Clock(kernel, risk.tick) for kernel in term.kernels()]
    senders, classes = term.senders(risk.n_nodes)[events.node], int(term.senders(risk.n_nodes).max()) + 1
    strength = term.strength(risk.n_nodes)[events.node] * np.take(term.roles, data.is_source)
    cell = data.cascade.astype(np.int64) * classes + senders
    event = np.flatnonzero((senders >= 0) & (strength != 0))
    event = event[np.argsort(cell[event], kind="stable")]
    cell, strength, time = cell[event], strength[event], events.time[event]
    tails = np.column_stack([risk.tails(clock.kernel)[event] * strength for clock in clocks])
    total = sum_by(cell, tails, len(data) * classes)
    starts = np.flatnonzero(np.diff(cell, prepend=-1))
    cascade, sender = np.divmod(cell[starts], classes)
    sums = (np.append(0.0, np.cumsum(each)) for each in (strength, strength * time))
    feeders = Feeders(
        offsets_of(cascade, len(data)), np.append(starts, len(cell)), sender, event, time, *sums
    )
    table = tabulate(
        lambda delay: [each for clock in clocks for each in (*clock.at(delay), clock.before(delay))],
        float(data.end.max(initial=0)) + risk.tick,
        octaves=44,
    )
    # Functions of one delay lie together, since each bin needs them all.
    table = table._replace(values=np.asfortranarray(table.values))

    def spell(part: slice) -> tuple[Array, Array]:
        sums = np.zeros((2, part.stop - part.start, classes * len(clocks)))
        _excite(feeders, risk.rows, risk.own_event, events.offsets, risk.waking, table, part.start, sums)
        return sums[0], sums[1]

    return total.reshape(len(data), -1), spell


@compiled
def _excite(
    feeders: Feeders,
    rows: Rows,
    own_event: Array,
    offsets: Array,
    waking: Waking,
    table: Table,
    first: int,
    sums: Array,
) -> None:
    count, time = len(table.values) // 3, feeders.time
    for at in range(sums.shape[1]):
        r = first + at
        # Each of these gives the place of the next, so it is fetched from further ahead.
        prefetch(offsets, ahead(rows.cascade, r))
        prefetch(feeders.runs, ahead(rows.cascade, r + AHEAD))
        prefetch(feeders.offsets, feeders.runs[ahead(rows.cascade, r)])
        soon = feeders.offsets[feeders.runs[ahead(rows.cascade, r - AHEAD // 2)]]
        prefetch(feeders.event, soon)
        prefetch(time, soon)
        prefetch(feeders.strength, soon)
        i, c, start, stop = rows.node[r], rows.cascade[r], rows.start[r], rows.stop[r]
        widest = 1 + WIDEST * (rows.earlier[r] - offsets[c] > EXACT)
        for run in range(feeders.runs[c], feeders.runs[c + 1]):
            low, size = feeders.offsets[run], 1
            high = bisect(feeders.event, low, feeders.offsets[run + 1], rows.earlier[r])
            while high > low:
                if feeders.event[high - 1] == own_event[r]:
                    high -= 1
                    continue
                # The pull has a kink at the start of the spell too, so bins before that are narrow beside it.
                size, latest = min(2 * size, high - low), time[high - 1]
                while size > 1:
                    earliest = time[high - size]
                    mark = start if earliest < start else stop
                    near = own_delay(waking, i, c, latest, mark)
                    apart = not feeders.event[high - size] <= own_event[r] <= feeders.event[high - 1]
                    if apart and own_delay(waking, i, c, earliest, mark) <= widest * near:
                        break
                    size //= 2
                strength, middle = feeders.strength[high] - feeders.strength[high - size], latest
                if size > 1:
                    mean = (feeders.moment[high] - feeders.moment[high - size]) / strength
                    middle = mean if time[high - size] <= mean <= latest else latest
                delay, since = own_delay(waking, i, c, middle, stop), own_delay(waking, i, c, middle, start)
                for m in range(count):
                    exposure = look_up(table, 3 * m + 1, delay)
                    if since > 0:
                        exposure = max(exposure - look_up(table, 3 * m + 2, since), 0.0)
                    sums[0, at, feeders.sender[run] * count + m] += strength * look_up(table, 3 * m, delay)
                    sums[1, at, feeders.sender[run] * count + m] += strength * exposure
                high -= size
