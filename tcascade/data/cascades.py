"""The one in-memory form of the data."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tcascade.arrays import Array, offsets_of, ranges
from tcascade.data.covariates import Covariates
from tcascade.data.table import brief

REPEATS = "repeats of a node in a cascade"


@dataclass(frozen=True, eq=False, repr=False)
class Cascades:
    """Who adopted what and when, with whatever else is known about cascades and nodes.

    Events are sorted by cascade, time and node, and ids are in a canonical order, so the order of a
    file's rows leaves no trace. Times count from each cascade's `origin`: sources have time 0.
    """

    nodes: Array  # (N,) ids, as text
    names: Array  # (C,) cascade ids, as text
    offsets: Array  # (C + 1,) int64: cascade c owns events offsets[c]:offsets[c + 1]
    node: Array  # (E,) int32
    time: Array  # (E,) float64
    origin: Array  # (C,) when each cascade began on the file's clock; for dates, days since 1970
    begin: Array  # (C,) events and exposure count from here: 0, unless an era starts later
    end: Array  # (C,) when observation stopped
    presence: Array | None = None  # (N, 2) on the file's clock: when a node could be reached; may be ±inf
    graph: Array | None = None  # (M, 2) int32, sorted and distinct: the only (source, target) allowed
    topic_names: tuple[str, ...] = ()
    topics: Array | None = None  # (C, K), rows sum to 1
    preferences: Array | None = None  # (N, K), rows sum to 1; None means derive them from `topics`
    text: Array | None = None  # (C,) "" where there is none
    unit: str | None = None  # of the times: "s", "d", "y", ...; None if not known
    dated: bool = False  # the file held dates, so `unit` is "d"
    bounded: bool = False  # the user said when observation stopped, so no window is chosen for them
    dropped: dict[str, int] = field(default_factory=dict)  # how many were left out, by reason
    numbers: Array | None = None  # (N,) the ids that a SNAP file gave to named nodes
    node_covariates: Covariates | None = None
    pair_covariates: Covariates | None = None
    cascade_covariates: Covariates | None = None
    window: float | None = None  # as given to `read_cascades`, and infinite if none was; None if not known
    unread_columns: dict[str, list[str]] = field(
        default_factory=dict
    )  # by table, such as "events" or "nodes"

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"<Cascades: {len(self.nodes):,} nodes, {len(self):,} cascades, {len(self.node):,} events>"

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.offsets)

    @cached_property
    def cascade(self) -> Array:
        """Each event's cascade."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.sizes)

    @cached_property
    def is_source(self) -> Array:
        return self.time == 0

    @property
    def absolute_time(self) -> Array:
        """Each event's time on the file's clock."""
        return self.origin[self.cascade] + self.time

    @property
    def studied(self) -> Array:
        """Whether each event falls in the period studied."""
        return self.time >= self.begin[self.cascade]

    @property
    def adopted(self) -> Array:
        """The events that a model has to explain."""
        return self.studied & ~self.is_source

    @property
    def place(self) -> Array:
        """Each event's place in its cascade, from 0."""
        return np.arange(len(self.node)) - self.offsets[self.cascade]

    @property
    def earlier(self) -> Array:
        """How many events of its cascade came strictly before each."""
        return pd.Series(self.place).groupby([self.cascade, self.time]).transform("min").to_numpy()

    @property
    def last_time(self) -> Array:
        """Of each cascade's last event, or 0 if it has none."""
        last, filled = np.zeros(len(self)), self.sizes > 0
        last[filled] = self.time[self.offsets[1:][filled] - 1]
        return last

    @cached_property
    def node_preferences(self) -> Array | None:
        """The given preferences, or else each node's mean topic mix, smoothed by one average cascade."""
        if self.preferences is not None or self.topics is None:
            return self.preferences
        columns = [np.bincount(self.node, mix[self.cascade], len(self.nodes)) for mix in self.topics.T]
        totals = np.column_stack(columns) + self.topics.mean(0)
        return totals / totals.sum(1, keepdims=True)

    @property
    def covariates(self) -> list[str]:
        """The kinds that are given, among "node", "pair" and "cascade"."""
        return [kind for kind in ("node", "pair", "cascade") if getattr(self, f"{kind}_covariates")]

    def pair_keys(self, source: Array, target: Array) -> Array:
        """A number for each pair of nodes, which sorts by target and then by source."""
        return target.astype(np.int64) * len(self.nodes) + source

    def allows(self, keys: Array) -> Array:
        """Whether each of these pairs may be an edge."""
        if self.graph is None:
            return np.full(len(keys), True)
        return np.isin(keys, self.pair_keys(*self.graph.T))

    def events(self) -> pd.DataFrame:
        """The long table `cascade,node,time`, on the file's clock."""
        time: Any = self.absolute_time
        if self.dated:
            time = pd.to_datetime(np.round(time * 864e5).astype(np.int64), unit="ms")
        return pd.DataFrame(
            {"cascade": self.names[self.cascade], "node": self.nodes[self.node], "time": time}
        )

    def mix_tables(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The topics by `cascade` and the preferences by `node`, as `read_cascades` takes them."""
        topics = pd.DataFrame(self.topics, pd.Index(self.names, name="cascade"), self.topic_names)
        preferences = pd.DataFrame(self.node_preferences, pd.Index(self.nodes, name="node"), self.topic_names)
        return topics.reset_index(allow_duplicates=True), preferences.reset_index(allow_duplicates=True)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The events, topics and text as the files that the commands read, by file name."""
        tables = {"events.csv": self.events()}
        if self.bounded:
            tables["events.csv"]["end"] = replace(self, time=self.end[self.cascade]).events()["time"]
        if self.topics is not None:
            tables["topics.csv"] = self.mix_tables()[0]
        if self.text is not None:
            tables["text.csv"] = pd.DataFrame({"cascade": self.names, "text": self.text})
        return tables

    def select(self, which: Array | slice) -> Self:
        """The cascades that `which` picks, as a mask, indices or a slice, over the same nodes."""
        index = np.arange(len(self))[which]
        events = ranges(self.offsets[index], self.offsets[index + 1])
        by_cascade = {
            name: getattr(self, name) for name in ("names", "origin", "begin", "end", "topics", "text")
        }
        known = self.cascade_covariates
        return replace(
            self,
            cascade_covariates=known and replace(known, values=known.values[index]),
            offsets=np.concatenate([[0], np.cumsum(self.sizes[index])]).astype(np.int64),
            node=self.node[events],
            time=self.time[events],
            **{name: values[index] for name, values in by_cascade.items() if values is not None},
        )

    def until(self, end: float | Array, reason: str | None = None) -> Self:
        """Stop observing at `end` after each cascade's start; later events are counted under `reason`."""
        end = np.minimum(self.end, end)
        return replace(self.keep(self.time <= end[self.cascade], reason), end=end)

    def aligned(self, nodes: Array) -> Self:
        """The same cascades over a fit's nodes. Other nodes' events go, so a cascade may end up empty."""
        index = pd.Index(nodes).get_indexer(pd.Index(self.nodes)).astype(np.int32)
        known = self.keep(index[self.node] >= 0, "events of nodes unknown to the fit")
        node = index[known.node]
        order = np.lexsort((node, known.time, known.cascade))
        by_node: dict[str, Any] = dict.fromkeys(
            ["presence", "graph", "preferences", "numbers", "node_covariates", "pair_covariates"]
        )
        return replace(known, nodes=nodes, node=node[order], **by_node)

    def keep(self, events: Array, reason: str | None) -> Self:
        """Only the `events` of a mask; the others are counted under `reason`."""
        offsets = offsets_of(self.cascade[events], len(self))
        kept = replace(self, offsets=offsets, node=self.node[events], time=self.time[events])
        return kept.noting({reason: (~events).sum()} if reason else {})

    def noting(self, counts: dict[str, Any]) -> Self:
        """With these counts added to `dropped`."""
        more = {reason: self.dropped.get(reason, 0) + int(count) for reason, count in counts.items() if count}
        return replace(self, dropped=self.dropped | more)

    def with_unread_columns(self, table_name: str, column_names: list[str]) -> Self:
        if not column_names:
            return self
        return replace(self, unread_columns=self.unread_columns | {table_name: column_names})

    def get_date_range(self) -> list[str] | None:
        """Return the first and the last event's date in ISO format, or None if the times are not dates."""
        if not self.dated or not len(self.node):
            return None
        times = self.absolute_time
        milliseconds = np.round(np.array([times.min(), times.max()]) * 864e5).astype(np.int64)
        return np.datetime_as_string(milliseconds.astype("datetime64[ms]"), "D").tolist()

    def summary(self) -> dict[str, Any]:
        """What was read, in numbers. `ties` are events at the same time as another of their cascade."""
        same = (np.diff(self.time) == 0) & (np.diff(self.cascade) == 0)
        sources = np.bincount(self.cascade[self.is_source], minlength=len(self))
        return {
            "nodes": len(self.nodes),
            "cascades": len(self),
            "events": len(self.node),
            "ties": int((np.append(same, False) | np.append(False, same)).sum()),
            "sources": int(sources.sum()),
            "cascades_with_several_sources": int((sources > 1).sum()),
            "cascades_with_only_sources": int((sources == self.sizes).sum()),
            "nodes_without_events": int((np.bincount(self.node, minlength=len(self.nodes)) == 0).sum()),
            "repeats": self.dropped.get(REPEATS, 0),
            "time_unit": self.unit,
            "topics": list(self.topic_names),
            "dropped": dict(self.dropped),
            "date_range": self.get_date_range(),
            "unread_columns": dict(self.unread_columns),
        }

    def describe(self) -> str:
        """The summary as a few lines of text."""
        found = self.summary()
        clock = f"in {self.unit or 'no stated unit'}"
        if found["date_range"]:
            clock = "dates from {} to {}, so rates are per day".format(*found["date_range"])
        lines = [
            "Read {events:,} events of {nodes:,} nodes in {cascades:,} cascades".format(**found)
            + (f", with {len(self.topic_names)} topics." if self.topic_names else "."),
            f"Times are {clock}; {found['ties'] / max(found['events'], 1):.0%} of events tie with another.",
            "Sources: {sources:,}. Cascades with several: {cascades_with_several_sources:,}; "
            "with nothing else: {cascades_with_only_sources:,}.".format(**found),
        ]
        if self.dropped:
            lines.append(
                "Left out or missing: " + "; ".join(f"{n:,} {why}" for why, n in self.dropped.items()) + "."
            )
        for table_name, column_names in self.unread_columns.items():
            lines.append(f"Unread columns of the {table_name} table: {brief(column_names, 40)}.")
        return "\n".join(lines)
