"""From rows of events to cascades: their order, their origins, and when and whom they were watched for."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array, offsets_of
from tcascade.data.cascades import REPEATS, Cascades
from tcascade.data.clock import Times, on_clock, refuse_years_on_other_clock
from tcascade.data.events import Events
from tcascade.data.ids import Ids, as_text, locate, match, read_ids, widened
from tcascade.data.table import Table, Wanted, mask
from tcascade.data.unread import refuse_unread_lifetimes, report_unread_columns
from tcascade.errors import InputError


def _first_events(cascade: Array, node: Array, ticks: Array) -> tuple[Array, Array, Array]:
    """Each node's first event in each cascade, sorted by cascade, time and node."""
    pair = cascade.astype(np.int64) << 32 | node
    order = pair.argsort()
    pair = pair[order]
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    pair, ticks = pair[starts], np.minimum.reduceat(ticks[order], starts)
    del order, starts
    # One sort on cascade and rank of time together is several times quicker than `lexsort`.
    narrow = ticks.dtype.kind == "i" and np.ptp(ticks) < 2**32
    rank = ticks - ticks.min() if narrow else np.unique(ticks, return_inverse=True)[1]
    order = (pair >> 32 << 32 | rank).argsort(kind="stable")
    pair = pair[order]
    return (pair >> 32).astype(np.int32), pair.astype(np.int32), ticks[order]


def assemble(events: Events, unit: str | None) -> tuple[Cascades, Times]:
    """Cascades watched until the file's latest time, and their exact origins."""
    known, count = events.time.known, len(events.cascade.names)
    if not known.any():
        raise InputError(f"{events.node.source} has no events")
    ticks = events.time.ticks[known]
    latest = events.time.at(ticks.max(keepdims=True))
    cascade, node, ticks = _first_events(events.cascade.codes[known], events.node.codes[known], ticks)
    offsets = offsets_of(cascade, count)
    time = events.time.at(ticks)
    origin = time[np.minimum(offsets[:-1], len(ticks) - 1)]
    cascades = Cascades(
        nodes=events.node.text(),
        names=events.cascade.text(),
        offsets=offsets,
        node=node,
        time=time.since(origin[cascade]),
        origin=origin.floats(),
        begin=np.zeros(count),
        end=latest.since(origin),
        unit=unit,
        dated=time.dated,
        numbers=events.numbers(),
    )
    censored_count = events.censoring.is_censored.sum() if events.censoring else 0
    counts = {
        REPEATS: known.sum() - len(node),
        "rows whose time means never": (~known).sum() - censored_count,
        "rows flagged as no adoption": censored_count,
        "rows of excluded nodes": events.excluded_row_count,
    }
    return cascades.noting(counts), origin


def ends_by_cascade(events: Events, origin: Times, unit: str | None) -> Array:
    """How long each cascade was watched according to the `end` column; infinite where that is empty."""
    assert events.end is not None
    cascade = events.cascade.codes
    spans = on_clock(events.end, events.time.dated, unit).since(origin[cascade])
    ends = np.full(len(origin.ticks), np.inf)
    np.minimum.at(ends, cascade, spans)
    events.end.refuse(
        np.isfinite(spans) & (spans != ends[cascade]),
        "is not its cascade's only end; if the column means something else, leave it out with --ignore-column",
    )
    # In a cascade that no node adopted, every row has the same censoring time, which may be after the end.
    known = events.time.known
    has_spread = np.bincount(cascade[known], events.time.since(origin[cascade])[known], len(ends)) > 0
    is_early = (spans < 0) & known
    events.end.refuse(
        is_early & (has_spread[cascade] | is_early.all()), "is before its cascade's first event"
    )
    return ends


def compute_session_ends(events: Events, origin: Times, gap: float) -> Array:
    """Return the delay at which each session closed, which is `gap` after its last row."""
    known, cascade, ends = events.time.known, events.cascade.codes, np.zeros(len(origin.ticks))
    np.maximum.at(ends, cascade[known], events.time.since(origin[cascade])[known])
    return ends + gap


def within(cascades: Cascades, window: float) -> Cascades:
    """Watch each cascade for `window`. An event that is past it only by rounding is at its very end."""
    slack = (
        2 * np.spacing(np.maximum(abs(cascades.origin), window))
        if np.isfinite(window)
        else cascades.begin * 0
    )
    late = cascades.time - window
    at_end = (late > 0) & (late <= np.minimum(slack, 1e-6 * window)[cascades.cascade])
    return replace(cascades, time=np.where(at_end, window, cascades.time)).until(
        window, "events past the window"
    )


def observed(cascades: Cascades, source: str) -> Cascades:
    """Without the cascades that lie wholly outside the time studied."""
    seen = (cascades.sizes > 0) & (cascades.begin <= cascades.end)
    if not seen.any():
        raise InputError(f"{source} has no cascade within the time that --start, --end and --window leave")
    if seen.all():
        return cascades
    counts = {"cascades outside the time studied": (~seen).sum()}
    return cascades.select(seen).noting(counts | {"events of those cascades": cascades.sizes[~seen].sum()})


def add_listed_nodes(
    table: Table, key_index: int, nodes: Ids, excluded: tuple[str, ...]
) -> tuple[Table, Ids]:
    """Return the node list without the `excluded` nodes, and the events' `nodes` joined by the listed ones."""
    table = table.only(~mask(pc.is_in(as_text(table[key_index]), pa.array(excluded, pa.string()))))
    listed = read_ids(table[key_index])
    match(listed, nodes, "nodes")
    return table, widened(nodes, listed.names.filter(locate(listed.names, nodes.names) < 0))


def with_presence(cascades: Cascades, table: Table, key_index: int, nodes: Ids, columns: Wanted) -> Cascades:
    """When each node could be reached. Outside that time, only a source's event can be explained.

    `columns` maps "start" and "end" to the names that the user gave, if any.
    """
    places = [table.need(role, name) if name else table.find(role) for role, name in columns.items()]
    refuse_unread_lifetimes(table, key_index, places, cascades)
    cascades = cascades.with_unread_columns("nodes", report_unread_columns(table, [key_index, *places]))
    if places == [None, None]:
        return cascades
    node = match(read_ids(table[key_index]), nodes, "nodes")
    presence = np.tile([-np.inf, np.inf], (len(cascades.nodes), 1))
    for side, place in enumerate(places):
        if place is not None:
            times = on_clock(table[place], cascades.dated, cascades.unit).floats(presence[0, side])
            refuse_years_on_other_clock(table[place], times, cascades.origin)
            presence[node, side] = times
            table[place].refuse(presence[node, side] != times, "differs from another row of the same node")
            table[place].refuse(presence[node, 0] > presence[node, 1], "is before the node's start")
    origin = cascades.origin[cascades.cascade]
    first, last = (presence[cascades.node, side] - origin for side in (0, 1))
    slack = 2 * np.spacing(abs(origin) + cascades.time)
    present = cascades.is_source | ((cascades.time >= first - slack) & (cascades.time <= last + slack))
    return replace(cascades.keep(present, "events outside their node's start and end"), presence=presence)
