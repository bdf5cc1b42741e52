"""The training cascades, indexed so that a new cascade can be set beside them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tcascade.arrays import Array, batches, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.models.reach import loops
from tcascade.models.reach.clock import Clock
from tcascade.models.reach.content import Content
from tcascade.models.reach.dating import Calendar

CACHED = (
    150_000  # begun cascades are worked on together up to this many cascades and nodes, to stay in the cache
)


class Begun(NamedTuple):
    """All that a forecast may know of a few cascades."""

    cascades: Cascades
    by_text: Array  # each one's likeness to each training cascade
    by_topics: Array


class History:
    def __init__(self, training: Cascades, calendar: Calendar | None = None) -> None:
        self.cascades, self.clock, self.content = training, Clock(training), Content(training)
        n = len(training.nodes)
        self.events = np.argsort(training.node, kind="stable")  # node by node
        self.starts = offsets_of(training.node, n)
        self.cascade = training.cascade[self.events].astype(np.int32)
        ones = np.ones(len(self.events), np.float32)
        self.members = sparse.csr_array(
            (ones, self.cascade, self.starts.astype(np.int32)), (n, len(training))
        )
        self.started = training.is_source[self.events].astype(np.float32)
        # Copies of fixed types, since the loops would be compiled again for any other.
        self.node, self.time = np.array(training.node, np.int32), np.array(training.time, float)
        self.owner, self.offsets = np.array(training.cascade, np.int32), np.array(training.offsets, np.int64)

        self.calendar = calendar
        dates = (calendar or training).origin[training.cascade] + training.time
        self.origins, self.dates = np.sort(training.origin), np.sort(dates)
        self.by_date = np.argsort(dates, kind="stable")
        self.last = np.full(len(training), -np.inf)
        np.maximum.at(self.last, training.cascade, dates)
        self.place = quantile(self.origins, training.origin).astype(np.float32)
        marks = [self.clock.grown(training.time) / self.clock.total, quantile(self.dates, dates)]
        self.marks = np.column_stack(marks)[self.events].astype(np.float32)

        # By cascade: events, those of an average cascade watched as long, their lateness, and the excess.
        joined = np.bincount(training.cascade, ~training.is_source, len(training))
        usual = self.clock.grown(training.end)
        lateness = np.bincount(training.cascade, marks[0], len(training))
        self.outcomes = np.array([joined, usual, lateness, np.log((joined + 1) / (usual + 1))], np.float32)

        edges = np.empty((0, 2), np.int32) if training.graph is None else training.graph
        self.graph = sparse.csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), (n, n))

    def votes(self, weights: Array) -> Array:
        """From rows of weights on the cascades to rows of sums over each node's cascades."""
        return np.ascontiguousarray((self.members @ weights.T).T)

    def shared(self, begun: Cascades, weights: Array, started: bool = False) -> Array:
        """The summed `weights` of each begun cascade's nodes that took part in, or `started`, each training one."""
        sums, right = np.zeros((len(begun), len(self.cascades)), np.float32), self.members
        left = begun.offsets.astype(np.int32), begun.node.astype(np.int32), weights.astype(np.float32)
        loops.add_product(left, (right.indptr, right.indices, self.started if started else right.data), sums)
        return sums

    def waiting(self, begun: Cascades, horizon: Array | float) -> Array:
        """Which nodes are not yet reached, and are there to be reached at some time within the horizon."""
        presence, now = self.cascades.presence, begun.origin + begun.end
        waiting = np.ones((len(begun), len(begun.nodes)), bool)
        if presence is not None:
            waiting = (presence[:, 0] <= (now + horizon)[:, None]) & (presence[:, 1] > now[:, None])
        waiting[begun.cascade, begun.node] = False
        return waiting

    def each(self, begun: Cascades) -> Iterator[tuple[Array, Begun]]:
        """A few at a time, with their indices."""
        for many in batches(np.full(len(begun), len(self.cascades)), 2e6):
            by_text, by_topics = self.content.likeness(some := begun.select(many))
            for few in batches(np.full(len(some), len(self.cascades) + len(begun.nodes)), CACHED):
                yield many.start + np.r_[few], Begun(some.select(few), by_text[few], by_topics[few])


def quantile(ordered: Array, values: Array | float) -> Array:
    """Where values fall among `ordered`, from 0 to 1, with ties at their middle."""
    return (np.searchsorted(ordered, values) + np.searchsorted(ordered, values, "right")) / (2 * len(ordered))
