"""`read_cascades`: events, and whatever else is known, from files or data frames."""

import inspect
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from tcascade.data.cascades import Cascades
from tcascade.data.censoring import apply_risk_periods, compute_censoring_ends
from tcascade.data.clock import Times, option_time
from tcascade.data.content import in_topic_order, key_column, read_mixes, read_text
from tcascade.data.copies import without_copies
from tcascade.data.covariate_tables import read_cascade_covariates, read_node_covariates, read_pair_covariates
from tcascade.data.durations import Duration, duration
from tcascade.data.events import EventOptions, Events, read_events
from tcascade.data.files import Source, read_table
from tcascade.data.graphs import EdgeSource, read_edges, read_graph
from tcascade.data.ids import Ids
from tcascade.data.observation import (
    add_listed_nodes,
    assemble,
    compute_session_ends,
    ends_by_cascade,
    observed,
    with_presence,
    within,
)
from tcascade.data.sessions import Sessions, expand_to_sessions, refuse_recurring_events, split_sessions
from tcascade.data.table import Dialect, Table
from tcascade.data.units import unit_named
from tcascade.errors import InputError

__all__ = ["as_cascades", "read_cascades", "read_edges", "read_with_options"]


def read_cascades(
    events: Source,
    *,
    text: Source | None = None,
    topics: Source | None = None,
    preferences: Source | None = None,
    graph: EdgeSource | None = None,
    nodes: Source | None = None,
    node_covariates: Source | None = None,
    pair_covariates: EdgeSource | None = None,
    cascade_covariates: Source | None = None,
    window: Duration | None = None,
    end: object = None,
    start: object = None,
    time_unit: str | None = None,
    cascade_column: str | Iterable[str] | None = None,
    node_column: str | None = None,
    time_column: str | None = None,
    day_first: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    never: object = None,
    ignore_column: str | Iterable[str] | None = None,
    as_written: bool | None = None,
    event_column: str | None = None,
    censored_column: str | None = None,
    end_column: str | None = None,
    node_start_column: str | None = None,
    node_end_column: str | None = None,
    column_names: str | Iterable[str] | None = None,
    exclude_node: object = None,
    date_format: str | None = None,
    session_gap: Duration | None = None,
    undirected: bool | None = None,
) -> Cascades:
    """Read who adopted what and when. Every table may be a path, or a pandas, polars or Arrow table.

    `events` has a row `cascade,node,time` for each event, or is a wide table or one of SNAP's files.
    `text` is `cascade,text`; `topics` is `cascade` and labels or a weight per topic; `preferences` is the
    same by `node`; `graph` is `source,target`; `nodes` is `node[,start,end]`. `node_covariates` is
    `node[,time]`, `pair_covariates` is `source,target` and `cascade_covariates` is `cascade`, each followed by
    columns of numbers or categories. Each cascade is watched for
    `window` and until `end`, and only events from `start` on count. `time_unit` says what numeric times
    mean. `day_first`, `decimal` and `encoding` settle what a file leaves ambiguous. `never` is a time that stands
    for no event and `ignore_column` a column to leave out; each may be a list. With `as_written`, nothing is
    suspected of being a code, a stray column or a copy. `cascade_column`, `node_column` and `time_column` name
    the columns of `events` where their headers are not recognised, and `column_names` where it has no header.
    Of a list of cascade columns, each row takes the first that is not missing.

    `event_column` or `censored_column` is a flag for which rows are adoptions, and `end_column` has each cascade's
    end. `node_start_column` and `node_end_column` are the lifetime columns of `nodes`. `exclude_node` is a node, or
    a list of nodes, whose rows are left out. `date_format` is a `strptime` format. `session_gap` cuts a log of
    recurring events into cascades at longer gaps. `graph` and `pair_covariates` may be NetworkX graphs, and with
    `undirected` each of their rows holds in both directions.
    """
    if preferences is not None and text is not None and topics is None:
        raise InputError(
            "--preferences needs the --topics that it refers to; `tcascade topics` makes both from text"
        )
    if nodes is None and (node_start_column or node_end_column):
        raise InputError(
            "--node-start-column and --node-end-column name columns of --nodes, which is not given"
        )
    dialect = Dialect(
        day_first,
        decimal,
        encoding,
        _listed(never),
        _listed(ignore_column),
        bool(as_written),
        date_format,
        bool(undirected),
    )
    unit = unit_named(time_unit) if time_unit else None
    options = EventOptions(
        cascade_columns=_listed(cascade_column),
        node_column=node_column,
        time_column=time_column,
        end_column=end_column,
        event_column=event_column,
        censored_column=censored_column,
        column_names=_listed(column_names.split(",") if isinstance(column_names, str) else column_names),
        excluded_nodes=_listed(exclude_node),
        is_log=session_gap is not None,
    )
    rows = read_events(events, options, dialect, unit)
    pa.default_memory_pool().release_unused()  # or the text just parsed would stay for the whole fit
    if rows.time.per_unit != 1:
        unit = "d"
    sessions = None
    if session_gap is not None:
        sessions = split_sessions(rows.cascade, rows.time, duration(session_gap, unit))
        rows = replace(rows, cascade=sessions.cascade)
    if nodes is not None:
        lifetime_columns = {"start": node_start_column, "end": node_end_column}
        listing = read_table(nodes, "nodes", {"node": node_column} | lifetime_columns, dialect)
        node_key = key_column(listing, "node", node_column, rows.node)
        listing, everyone = add_listed_nodes(listing, node_key, rows.node, options.excluded_nodes)
        rows = replace(rows, node=everyone)
    cascades, origin = assemble(rows, unit)
    if not as_written and not (rows.censoring and rows.censoring.is_absorbing):
        refuse_recurring_events(rows.cascade, rows.node.codes, rows.time, len(cascades.node), bool(sessions))
    cascades = cascades.with_unread_columns("events", rows.unread_columns)
    cascades = _watched(cascades, rows, origin, sessions, dialect, window, start, end)
    if nodes is not None:
        cascades = with_presence(cascades, listing, node_key, rows.node, lifetime_columns)
    if rows.censoring:
        cascades = apply_risk_periods(cascades, rows.censoring, rows.cascade.codes, rows.node.codes)
    if graph is not None:
        cascades = read_graph(graph, rows.node, dialect, cascades)

    # Where a retweet falls back on the post's own id, the other tables are keyed by that id.
    cascade_key = options.cascade_columns[-1] if options.cascade_columns else None

    def read_cascade_table(source: Source, label: str, *roles: str) -> Table:
        table = read_table(source, label, {"cascade": cascade_key} | dict.fromkeys(roles), dialect)
        if sessions is None:
            return table
        return expand_to_sessions(
            table, key_column(table, "cascade", cascade_key, sessions.original), sessions
        )

    if text is not None:
        words, unread_columns = read_text(read_cascade_table(text, "text", "text"), rows.cascade, cascade_key)
        cascades = replace(cascades, text=words).noting({"cascades with no text (kept)": (words == "").sum()})
        cascades = cascades.with_unread_columns("text", unread_columns)
    if topics is not None:
        cascades = _with_topics(
            cascades, read_cascade_table(topics, "topics", "topic"), rows.cascade, cascade_key
        )
    cascades = observed(cascades, rows.cascade.source)
    if not as_written:
        cascades = without_copies(cascades)
    if preferences is not None:
        table = read_table(preferences, "preferences", {"node": node_column}, dialect)
        cascades = _with_preferences(cascades, table, rows.node, node_column)
    if node_covariates is not None:
        table = read_table(node_covariates, "node covariates", {"node": node_column}, dialect)
        cascades = replace(
            cascades, node_covariates=read_node_covariates(table, rows.node, node_column, cascades)
        )
    if pair_covariates is not None:
        found = read_pair_covariates(pair_covariates, rows.node, dialect, cascades)
        cascades = replace(cascades, pair_covariates=found)
    if cascade_covariates is not None:
        kept = replace(rows.cascade, names=pa.array(cascades.names, rows.cascade.names.type))
        table = read_cascade_table(cascade_covariates, "cascade covariates")
        cascades = replace(cascades, cascade_covariates=read_cascade_covariates(table, kept, cascade_key))
    return cascades


READING_OPTIONS = frozenset(inspect.signature(read_cascades).parameters) - {"events"}


def read_with_options(source: Cascades | Source, options: dict[str, Any]) -> tuple[Cascades, dict[str, Any]]:
    """Read `source` with those `options` that are keywords of `read_cascades`, and return the other options too."""
    reading = {
        name: value for name, value in options.items() if name in READING_OPTIONS and value is not None
    }
    others = {name: value for name, value in options.items() if name not in READING_OPTIONS}
    if not isinstance(source, Cascades):
        return read_cascades(source, **reading), others
    if reading:
        raise InputError(f"these cascades are already read, so {', '.join(reading)} must go to read_cascades")
    return source, others


def as_cascades(given: Cascades | Source) -> Cascades:
    return given if isinstance(given, Cascades) else read_cascades(given)


def _listed(values: object) -> tuple[str, ...]:
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return tuple(str(value).strip() for value in several if value is not None)


def _watched(
    cascades: Cascades,
    rows: Events,
    origin: Times,
    sessions: Sessions | None,
    dialect: Dialect,
    window: Duration | None,
    start: object,
    end: object,
) -> Cascades:
    def since_origin(value: object, option: str) -> np.ndarray:
        return option_time(value, option, cascades.dated, cascades.unit, dialect).since(origin)

    stop = (
        np.full(len(cascades), np.inf) if rows.end is None else ends_by_cascade(rows, origin, cascades.unit)
    )
    if rows.censoring and rows.end is None:
        stop = compute_censoring_ends(rows.censoring, rows.cascade.codes, origin)
    if end is not None:
        stop = np.minimum(stop, since_origin(end, "--end"))
    if sessions:
        stop = np.where(np.isfinite(stop), stop, cascades.end)
        stop = np.minimum(stop, compute_session_ends(rows, origin, sessions.gap))
    stated = np.isfinite(stop)
    if stated.any():
        cascades = replace(cascades, end=np.where(stated, stop, cascades.end)).until(
            np.inf, "events after the end"
        )
    window_length = np.inf if window is None else float(duration(window, cascades.unit))
    cascades = replace(cascades if window is None else within(cascades, window_length), window=window_length)
    if start is not None:
        cascades = replace(cascades, begin=np.maximum(since_origin(start, "--start"), 0))
    return replace(cascades, bounded=bool(stated.any()) or window is not None or end is not None)


def _with_topics(cascades: Cascades, table: Table, ids: Ids, chosen: str | None) -> Cascades:
    names, mixes, unread_columns = read_mixes(table, ids, "cascade", chosen)
    cascades = cascades.with_unread_columns("topics", unread_columns)
    blank = ~mixes.any(1)
    mixes[blank] = mixes[~blank].mean(0)
    counts = {"cascades with no topics (kept, with the mean mix)": blank.sum()}
    return replace(cascades, topics=mixes, topic_names=tuple(names)).noting(counts)


def _with_preferences(cascades: Cascades, table: Table, ids: Ids, chosen: str | None) -> Cascades:
    names, mixes, unread_columns = read_mixes(table, ids, "node", chosen)
    cascades = cascades.with_unread_columns("preferences", unread_columns)
    if cascades.topics is not None:
        mixes = in_topic_order(names, mixes, cascades.topic_names, table.source)
        names = list(cascades.topic_names)
    blank = ~mixes.any(1)
    if blank.any():
        derived = cascades.node_preferences
        mixes[blank] = mixes[~blank].mean(0) if derived is None else derived[blank]
    counts = {"nodes with no preferences (kept, with derived ones)": blank.sum()}
    return replace(cascades, preferences=mixes, topic_names=tuple(names)).noting(counts)
