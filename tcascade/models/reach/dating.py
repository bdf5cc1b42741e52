"""Start dates for cascades whose file gives only ages, so that they all seem to begin together.

Nodes act in bursts, so a cascade is slid along the calendar to where its events meet most of the same nodes'
other events.
"""

from dataclasses import replace

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.runtime.compiled import compiled

WIDTHS = np.array([1e-5, 1e-3, 3e-2])  # of a burst, as shares of the longest cascade
MOST_NODES, MOST_EVENTS = 200, 50  # used of one cascade, and of each of its nodes
MOST_CASCADES = 20_000


class Calendar:
    def __init__(self, training: Cascades, origin: Array) -> None:
        events = np.argsort(training.node, kind="stable")
        self._node, self._cascade = training.node[events], training.cascade[events].astype(np.int32)
        self._time = training.time[events].astype(float)
        self._starts = offsets_of(training.node, len(training.nodes))
        self.origin, self._widths = np.array(origin, float), WIDTHS * training.time.max()

    def start(self, node: Array, time: Array, usable: Array) -> float:
        """The likeliest start of a cascade with these events, judged by the `usable` training cascades."""
        own = node[-MOST_NODES:].astype(np.int32), time[-MOST_NODES:].astype(float)
        guesses, weights = _guesses(*own, usable, self._starts, self._cascade, self._time, self.origin)
        return _densest(guesses, weights, guesses.argsort(), self._widths)

    def coincidences(self) -> int:
        """How often a node acts twice within the narrowest burst."""
        dates = self.origin[self._cascade] + self._time
        gaps = np.diff(dates[np.lexsort((dates, self._node))])
        return int(((gaps < self._widths[0]) & (np.diff(self._node) == 0)).sum())


@compiled
def _guesses(
    nodes: Array, ages: Array, usable: Array, starts: Array, cascade: Array, time: Array, origin: Array
) -> tuple[Array, Array]:
    """The starts at which an event would meet another of its node's, and weights that sum to 1 for each node."""
    guesses, weights, n = np.empty(len(nodes) * MOST_EVENTS), np.empty(len(nodes) * MOST_EVENTS), 0
    for at, node in enumerate(nodes):
        first = n
        for event in range(starts[node], min(starts[node + 1], starts[node] + MOST_EVENTS)):
            guesses[n] = origin[cascade[event]] + time[event] - ages[at]
            n += usable[cascade[event]]
        weights[first:n] = 1 / (n - first)
    return guesses[:n], weights[:n]


@compiled
def _densest(guesses: Array, weights: Array, order: Array, widths: Array) -> float:
    """The guess with the most weight around it, over all the `widths`; 0 if there is none."""
    low, high = np.zeros(len(widths), np.int64), np.zeros(len(widths), np.int64)
    before, best, most = np.zeros(len(order) + 1), 0.0, -1.0
    for at, each in enumerate(order):
        before[at + 1] = before[at] + weights[each]
    for each in order:
        support = 0.0
        for k, width in enumerate(widths):
            while guesses[order[low[k]]] < guesses[each] - width:
                low[k] += 1
            while high[k] < len(order) and guesses[order[high[k]]] < guesses[each] + width:
                high[k] += 1
            support += before[high[k]] - before[low[k]]
        if support > most:
            best, most = guesses[each], support
    return best


def find_calendar(training: Cascades, rng: np.random.Generator) -> Calendar | None:
    """None unless the dates are missing, and sliding lines up far more events than it does by chance."""
    if np.ptp(training.origin) or len(training) > MOST_CASCADES:
        return None
    shuffled = training.node[np.lexsort((rng.random(len(training.node)), training.cascade))]
    found, chance = (_slide(each) for each in (training, replace(training, node=shuffled)))
    return found if found.coincidences() > 2 * chance.coincidences() + 20 else None


def _slide(training: Cascades) -> Calendar:
    calendar, placed = Calendar(training, np.zeros(len(training))), np.zeros(len(training), bool)
    for c in np.tile(np.argsort(-training.sizes, kind="stable"), 2):
        own, placed[c] = slice(training.offsets[c], training.offsets[c + 1]), False
        calendar.origin[c], placed[c] = calendar.start(training.node[own], training.time[own], placed), True
    return calendar
