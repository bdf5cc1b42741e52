"""Who was exposed to whom: what every likelihood on a graph starts from."""

from dataclasses import dataclass

import numpy as np

from tcascade.arrays import Array, ranges
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError

MAX_TRIES = 50_000_000


@dataclass(frozen=True, eq=False)
class Cases:
    """Nodes in cascades, sorted by cascade and node. Each is watched after `begin`, up to `end`."""

    cascade: Array
    node: Array
    time: Array  # when the node was reached: infinite if it never was
    begin: Array
    end: Array

    def __len__(self) -> int:
        return len(self.node)

    def select(self, which: Array | slice) -> Cases:
        return Cases(*(column[which] for column in vars(self).values()))

    @property
    def reached(self) -> Array:
        """Whether each was reached while it was watched."""
        return (self.begin < self.time) & (self.time <= self.end)


@dataclass(frozen=True, eq=False)
class Exposures:
    """One try for each edge whose source was reached strictly before its target, in each cascade."""

    cases: Cases  # the targets of the tries
    case: Array  # each try's index in `cases`; sorted
    edge: Array  # each try's row in the graph
    sent: Array  # when each try's source was reached


def keys_of(cascades: Cascades, cascade: Array, node: Array) -> Array:
    """One number for a node in a cascade."""
    return cascade.astype(np.int64) * len(cascades.nodes) + node


def cases_of(cascades: Cascades, keys: Array) -> Cases:
    """The cases with these sorted, distinct keys."""
    cascade, node = (part.astype(np.int32) for part in np.divmod(keys, len(cascades.nodes)))
    time = np.full(len(keys), np.inf)
    if len(keys):
        events = keys_of(cascades, cascades.cascade, cascades.node)
        at = np.minimum(np.searchsorted(keys, events), len(keys) - 1)
        found = keys[at] == events
        time[at[found]] = cascades.time[found]
    begin, end = cascades.begin[cascade], cascades.end[cascade]
    if cascades.presence is not None:
        first, last = cascades.presence[node].T - cascades.origin[cascade]
        begin, end = np.maximum(begin, first), np.minimum(end, last)
    return Cases(cascade, node, time, begin, np.maximum(end, begin))


def out_edges(graph: Array, nodes: Array) -> tuple[Array, Array]:
    """Every edge that leaves one of `nodes`: that node's place in `nodes`, and the edge's row."""
    start, stop = (np.searchsorted(graph[:, 0], nodes, side) for side in ("left", "right"))
    if (stop - start).sum() > MAX_TRIES:
        raise InputError(
            f"these cascades try {(stop - start).sum():,} edges and the limit is {MAX_TRIES:,}; "
            "use fewer cascades or a sparser --graph, or a hazard model such as netrate"
        )
    return np.repeat(np.arange(len(nodes)), stop - start), ranges(start, stop)


def exposures(cascades: Cascades, graph: Array) -> Exposures:
    """The tries in `cascades` along `graph`, an (edges, 2) array of sources and targets, sorted by source."""
    event, edge = out_edges(graph, cascades.node)
    keys, sent = keys_of(cascades, cascades.cascade[event], graph[edge, 1]), cascades.time[event]
    distinct, case = np.unique(keys, return_inverse=True)
    tries = np.flatnonzero(sent < cases_of(cascades, distinct).time[case])
    tries = tries[np.argsort(case[tries], kind="stable")]
    distinct, case = np.unique(keys[tries], return_inverse=True)
    return Exposures(
        cases_of(cascades, distinct), case.astype(np.int32), edge[tries].astype(np.int32), sent[tries]
    )
