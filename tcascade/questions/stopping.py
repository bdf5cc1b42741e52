"""What is left of some simulated runs once chosen nodes pass nothing on.

A run is a graph, with an event at each vertex and an arrival on each arc. An event happens at the end of its
shortest path from the outside, if that is in time. Stopping a node deletes the arcs that leave it, so only the
events below it in the tree of shortest paths can change.
"""

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.registry.model import Arrivals
from tcascade.runtime.compiled import compiled, inner


class Graph(NamedTuple):
    events: Array  # (runs + 1,) offsets
    until: Array  # (runs,)
    node: Array  # by event
    outside: Array  # by event: when it happens with no parent; 0 if it has already
    arcs: Array  # (events + 1,) offsets of the arcs into each
    tail: Array
    wait: Array


class Stopping:
    """`gain` is how many more events each node would prevent, beside those that are stopped already."""

    def __init__(self, arrivals: Arrivals, known: tuple[Array, Array], until: Array, n: int) -> None:
        """`known` has the run and node of each event that has happened, and `until` the length of each run."""
        run, parent, node, wait = arrivals
        keys, head = np.unique(np.append(run * n + node, known[0] * n + known[1]), return_inverse=True)
        outside, arc = np.full(len(keys), np.inf), np.flatnonzero(parent >= 0)
        np.minimum.at(outside, head[: len(run)][parent < 0], wait[parent < 0])
        outside[head[len(run) :]] = 0.0
        arc = arc[np.argsort(head[arc], kind="stable")]
        tail = np.searchsorted(keys, run[arc] * n + parent[arc])
        events, arcs = offsets_of(keys // n, len(until)), offsets_of(head[arc], len(keys))
        self._graph = Graph(events, np.array(until, float), keys % n, outside, arcs, tail, wait[arc])
        self._passes = np.unique(parent[arc] * len(until) + run[arc])  # by node, the runs that it can change
        self._stopped, self._gains = np.zeros(n, bool), np.zeros(len(keys), np.int64)
        self.gain, self.sizes = np.zeros(n, np.int64), np.zeros(len(until), np.int64)
        self._update(np.arange(len(until)))

    def change(self, node: int, step: int) -> None:
        """Stop a node (1) or let it go on again (-1)."""
        self._stopped[node], runs = step > 0, len(self.sizes)
        first, last = np.searchsorted(self._passes, [node * runs, (node + 1) * runs])
        self._update(self._passes[first:last] % runs)

    def _update(self, runs: Array) -> None:
        _measure(self._graph, runs, self._stopped, self._gains, self.gain, self.sizes)


@inner
def _settle(graph: Graph, some: Array, until: float, stopped: Array, time: Array, parent: Array) -> int:
    """Bellman and Ford's shortest paths to `some` events, given the others' times. Returns how many are late."""
    for event in some:
        time[event], parent[event] = graph.outside[event], -1
    moved, late = True, 0
    while moved:
        moved, late = False, 0
        for event in some:
            for arc in range(graph.arcs[event], graph.arcs[event + 1]):
                tail = graph.tail[arc]
                if time[tail] + graph.wait[arc] < time[event] and not stopped[graph.node[tail]]:
                    time[event], parent[event], moved = time[tail] + graph.wait[arc], tail, True
            late += time[event] > until
    return late


@compiled
def _measure(graph: Graph, runs: Array, stopped: Array, gains: Array, gain: Array, sizes: Array) -> None:
    """Bring these runs' `sizes` up to date, and their events' `gains`, which `gain` sums by node."""
    count = len(gains)
    time, before = np.empty(count), np.empty(count)
    parent, child, sibling, below = np.empty((4, count), np.int64)
    for run in runs:
        events, until = np.arange(graph.events[run], graph.events[run + 1]), graph.until[run]
        sizes[run] = len(events) - _settle(graph, events, until, stopped, time, parent)
        for event in events:
            before[event], child[event] = time[event], -1
        for event in events:
            if parent[event] >= 0 and time[event] <= until:
                sibling[event], child[parent[event]] = child[parent[event]], event
        for event in events:
            below[0], done, found, node = event, 0, 1, graph.node[event]
            while done < found:
                other, done = child[below[done]], done + 1
                while other >= 0:
                    below[found], other, found = other, sibling[other], found + 1
            was, stopped[node] = stopped[node], True
            lost = _settle(graph, below[1:found], until, stopped, time, parent) if found > 1 else 0
            gain[node] += lost - gains[event]
            gains[event], stopped[node] = lost, was
            for at in range(1, found):
                time[below[at]] = before[below[at]]
