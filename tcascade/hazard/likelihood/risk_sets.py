"""Who was at risk when: all of the data that no parameter changes."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from tcascade.arrays import Array, batches, offsets_of, sum_by
from tcascade.data.cascades import Cascades
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.likelihood.pieces import Pieces, cut
from tcascade.hazard.likelihood.waking import Waking
from tcascade.registry.kernel import Kernel
from tcascade.registry.term import Term
from tcascade.runtime.compiled import compiled, inner
from tcascade.runtime.grouping import grouped
from tcascade.runtime.pool import SentLight

SHARD_PAIRS = (60_000, 400_000)  # the least and the most work in a shard
SHARDS = 32  # aimed for, so that threads finish together


class Events(NamedTuple):
    offsets: Array
    cascade: Array
    node: Array
    time: Array
    by_node: Array  # event indices, grouped by node
    node_offsets: Array


class Spells(NamedTuple):
    """The times at risk that fall short of a whole cascade, sorted by cascade.

    A node's spell ends when it adopts, or is cut by its own start and end. Every other (cascade, node)
    pair is exposed throughout, which is why exposure is a total minus a correction for each spell.
    """

    offsets: Array
    cascade: Array
    node: Array
    start: Array
    stop: Array  # −inf if the node was never at risk, as for a source
    adopted: Array  # the spell ends in an event that the model has to explain
    began: Array  # the node is a source
    earlier: Array  # the cascade's events that can have reached it end at this event index
    by_node: Array
    node_offsets: Array


class Rows(NamedTuple):
    """The spells again, sorted by node, so that each target's lie together."""

    offsets: Array
    cascade: Array
    node: Array
    start: Array
    stop: Array
    adopted: Array
    began: Array
    earlier: Array

    def cells(self, column: Array, columns: int) -> Array:
        """Each row's place in a flattened table by node, in which each cascade has a `column`."""
        return self.node if columns == 1 else self.node.astype(np.int64) * columns + column[self.cascade]


@dataclass(frozen=True, eq=False)
class RiskSets(SentLight):
    cascades: Cascades
    tick: float = 0.0
    terms: tuple[Term, ...] = ()  # a rhythm among them sets the nodes' own clocks
    pieces: Pieces | None = None  # if the `cascades` are pieces of others

    def __post_init__(self) -> None:
        # Whoever adopts in a cascade's first tick is a source, so nobody is at risk of being reached in it.
        data = self.cascades
        second = data.time[~data.is_source].min(initial=self.tick) if self.tick else 0.0
        if (data.begin < second).any():
            object.__setattr__(self, "cascades", replace(data, begin=np.maximum(data.begin, second)))

    def cut(self, cuts: Array) -> Self:
        """With the cascades in pieces at these times. Whatever is then said to be by cascade is by piece."""
        if not len(cuts):
            return self
        cascades, pieces = cut(self.cascades, cuts, self.tick)
        return replace(self, cascades=cascades, pieces=pieces)

    @property
    def whole(self) -> Cascades:
        return self.pieces.whole if self.pieces else self.cascades

    def split(self, values: Any) -> Any:
        """From a value for each whole cascade to one for each piece."""
        return values[self.pieces.owner] if self.pieces else values

    def gather(self, values: Array) -> Array:
        """Added up for each whole cascade."""
        return sum_by(self.pieces.owner, values, len(self.whole)) if self.pieces else values

    @cached_property
    def owner(self) -> Array:
        """Each row's whole cascade."""
        return self.split(np.arange(len(self.whole), dtype=np.int32))[self.rows.cascade]

    def stage(self, times: Any) -> Array:
        """How many of these `times`, which are among the cuts, each piece comes after."""
        start = self.pieces.start if self.pieces else np.zeros(len(self.cascades))
        return np.searchsorted(times, start, "right").astype(np.int32)

    @property
    def n_nodes(self) -> int:
        return len(self.cascades.nodes)

    @cached_property
    def events(self) -> Events:
        data = self.cascades
        # Copies, since Numba compiles anew for each dtype and for arrays that are read-only.
        node, time = np.array(data.node, np.int32), np.array(data.time, float)
        return Events(
            np.array(data.offsets, np.int64), data.cascade, node, time, *grouped(node, self.n_nodes)
        )

    @cached_property
    def spells(self) -> Spells:
        data = self.cascades
        cascade, node, time = data.cascade, self.events.node, self.events.time
        start, stop = data.begin[cascade].astype(float), time.copy()
        adopted = ~data.is_source
        if data.presence is not None:
            cut_cascade, cut_node = self._cut_short()
            cascade, node = np.append(cascade, cut_cascade), np.append(node, cut_node)
            time = np.append(time, np.full(len(cut_node), np.inf))
            order = np.argsort(cascade, kind="stable")
            cascade, node, time = cascade[order], node[order], time[order]
            first, last = (data.presence[node] - data.origin[cascade, None]).T
            start, last = np.maximum(data.begin[cascade], first), np.minimum(data.end[cascade], last)
            adopted = (time > 0) & (time <= last)
            stop = np.where(time <= last, time, last + self.tick / 2)
        at_risk = (time > 0) & (stop >= start if self.tick else stop > start)
        stop[~at_risk] = -np.inf
        until = np.nextafter(stop, np.inf) if self.tick else stop  # a parent may share its child's tick
        earlier = _events_before(self.events.offsets, self.events.time, cascade, until)
        by_node = self.events[-2:] if data.presence is None else grouped(node, self.n_nodes)
        offsets = offsets_of(cascade, len(data))
        began = (time == 0) & (np.diff(self.pieces.owner, prepend=-1)[cascade] > 0 if self.pieces else True)
        return Spells(offsets, cascade, node, start, stop, adopted & at_risk, began, earlier, *by_node)

    @cached_property
    def rows(self) -> Rows:
        spells = self.spells
        return Rows(spells.node_offsets, *(column[spells.by_node] for column in spells[1:8]))

    @cached_property
    def by_cascade(self) -> Array:
        """The rows, in the order of the spells."""
        return np.argsort(self.spells.by_node)

    @cached_property
    def own_event(self) -> Array:
        """By row: its node's event in its cascade, or −1."""
        events, rows, count = self.events, self.rows, len(self.cascades)
        if self.cascades.presence is None:
            return events.by_node
        keys = (events.node.astype(np.int64) * count + events.cascade)[events.by_node]
        wanted = rows.node.astype(np.int64) * count + rows.cascade
        place = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
        return np.where(keys[place] == wanted, events.by_node[place], -1)

    @cached_property
    def waking(self) -> Waking:
        return Waking.of(self.cascades, self.terms)

    @cached_property
    def pace(self) -> Array:
        """By row. Every hazard is by the node's own clock, so a log-likelihood adds the log of this at each event."""
        return np.where(
            self.rows.adopted, self.waking.pace(self.rows.node, self.rows.cascade, self.rows.stop), 1.0
        )

    @cached_property
    def adoptions(self) -> Array:
        """How many events each whole cascade has to explain."""
        counts = np.bincount(self.spells.cascade[self.spells.adopted], minlength=len(self.cascades))
        return self.gather(counts).astype(np.int64)

    def tails(self, kernel: Kernel, source_effect: float = 1.0) -> Array:
        """By event: the exposure that it gives a node that is never reached."""
        data = self.cascades
        watched = (each[data.cascade] - data.time for each in (data.begin, data.end))
        return Clock(kernel, self.tick).tail(*watched) * np.where(data.is_source, source_effect, 1.0)

    @cached_property
    def starts_late(self) -> bool:
        return bool((self.spells.start > 0).any())

    @cached_property
    def parents(self) -> tuple[Array, Array]:
        """The allowed sources of each target, as offsets and sources; both empty with no graph."""
        graph = self.cascades.graph
        if graph is None:
            return np.empty(0, np.int64), np.empty(0, np.int32)
        order, offsets = grouped(graph[:, 1], self.n_nodes)
        return offsets, graph[order, 0].astype(np.int32)

    @cached_property
    def predecessors(self) -> Array:
        """For each spell, how many events come before its end."""
        return self.spells.earlier - self.events.offsets[self.spells.cascade]

    @cached_property
    def shards(self) -> list[slice]:
        """Runs of targets. They depend on the data alone, so results do not depend on who runs them."""
        work = np.bincount(self.spells.node, self.predecessors + 8, self.n_nodes)
        return batches(work, float(np.clip(work.sum() / SHARDS, *SHARD_PAIRS)))

    def spells_of(self, shard: slice) -> Array:
        return self.spells.by_node[
            self.spells.node_offsets[shard.start] : self.spells.node_offsets[shard.stop]
        ]

    def _cut_short(self) -> tuple[Array, Array]:
        """The (cascade, node) pairs with no event in which the node was not there throughout."""
        data, events = self.cascades, self.events
        assert data.presence is not None
        cascades, nodes = [np.empty(0, np.int32)], [np.empty(0, np.int32)]
        opens, closes = data.origin + data.begin, data.origin + data.end
        for node in np.flatnonzero(np.isfinite(data.presence).any(1)):
            cut = (data.presence[node, 0] > opens) | (data.presence[node, 1] < closes)
            cut[events.cascade[events.by_node[slice(*events.node_offsets[node : node + 2])]]] = False
            cascades.append(np.flatnonzero(cut).astype(np.int32))
            nodes.append(np.full(cut.sum(), node, np.int32))
        return np.concatenate(cascades), np.concatenate(nodes)


@inner
def bisect(values: Array, low: int, high: int, value: float) -> int:
    """The first place from `low` to `high` at which the sorted `values` reach `value`."""
    while low < high:
        middle = (low + high) // 2
        if values[middle] < value:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def _events_before(offsets: Array, time: Array, cascade: Array, stop: Array) -> Array:
    """Where each spell's earlier events end."""
    found = np.empty(len(stop), np.int64)
    for s in range(len(stop)):
        found[s] = bisect(time, offsets[cascade[s]], offsets[cascade[s] + 1], stop[s])
    return found
