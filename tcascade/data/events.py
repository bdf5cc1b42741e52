"""Events from a long table, a wide table or a file with a cascade on each line."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.censoring import Censoring, read_censoring
from tcascade.data.clock import Times, on_clock, read_times
from tcascade.data.codes import in_one_unit, refuse_codes, spelled_as
from tcascade.data.files import Source, read_table
from tcascade.data.ids import (
    MISSING_TOKENS,
    Ids,
    as_text,
    locate,
    read_ids,
    refuse_missing_tokens,
    refuse_placeholder_nodes,
    widened,
)
from tcascade.data.numbers import without_missing
from tcascade.data.snap import (
    Listing,
    cascade_lines,
    read_comma_separated_pairs,
    read_retweet_paths,
    snap_cascades,
    source_then_pairs,
)
from tcascade.data.table import Column, Dialect, Table, brief, mask
from tcascade.data.timestamps import whole_time
from tcascade.data.unread import (
    get_candidate_columns,
    is_complete_table,
    refuse_unread_ends,
    refuse_unread_flags,
    report_unread_columns,
)
from tcascade.data.wide import as_wide, refuse_other_kinds, refuse_other_scales
from tcascade.errors import InputError
from tcascade.progress import log

LINE_FORMATS = (
    snap_cascades,
    read_retweet_paths,
    read_comma_separated_pairs,
    cascade_lines,
    source_then_pairs,
)
LOG_ID = "log"  # the cascade id of a log that has no cascade column


@dataclass(frozen=True)
class EventOptions:
    """The options of `read_cascades` that apply to the events table alone."""

    cascade_columns: tuple[str, ...] = ()
    node_column: str | None = None
    time_column: str | None = None
    end_column: str | None = None
    event_column: str | None = None
    censored_column: str | None = None
    column_names: tuple[str, ...] = ()
    excluded_nodes: tuple[str, ...] = ()
    is_log: bool = False  # the table will be cut into sessions, so it needs no cascade column

    def __post_init__(self) -> None:
        if self.event_column and self.censored_column:
            raise InputError("give either --event-column or --censored-column, not both")
        if self.is_log and self.flag_column:
            raise InputError("--session-gap cannot be combined with --event-column or --censored-column")

    @property
    def flag_column(self) -> str | None:
        return self.event_column or self.censored_column


@dataclass(frozen=True)
class Events:
    """A row for each event, in the file's order."""

    cascade: Ids
    node: Ids
    time: Times
    end: Column | None
    listing: Listing | None
    censoring: Censoring | None
    unread_columns: list[str]
    excluded_row_count: int

    def numbers(self) -> Array | None:
        """Each node's id in its SNAP file, or "" for a node that was added since."""
        if self.listing is None or self.listing.numbers is None:
            return None
        numbers = np.append(self.listing.numbers.to_numpy(zero_copy_only=False), "")
        return numbers[locate(self.node.names, self.listing.nodes)]


def read_events(source: Source, options: EventOptions, dialect: Dialect, unit: str | None) -> Events:
    table, listing, options = _read_long_table(source, options, dialect)
    cascade_indices, node_index, time_index = _find_main_columns(table, options)
    flag_index = table.need("flag", options.flag_column) if options.flag_column else None
    end_index = table.need("end", options.end_column) if options.end_column else table.find("end")
    read_indices = [*cascade_indices, node_index, time_index]
    if len(set(read_indices)) < len(read_indices):
        raise InputError(f"{table.source}: cascade, node and time must be three different columns")
    if flag_index in read_indices or (options.end_column and end_index in read_indices):
        raise InputError(
            f"{table.source}: a flag or an end must be another column than cascade, node and time"
        )
    end_index = None if end_index in read_indices else end_index
    read_indices += [index for index in (flag_index, end_index) if index is not None]

    row_count = len(table)
    table, listing = _exclude_nodes(table, listing, node_index, options.excluded_nodes)
    if not len(table):
        raise InputError(f"{table.source} has no events")
    cascade, node = _coalesce_cascade_ids(table, cascade_indices), table[node_index]
    cascades, nodes = read_ids(cascade), read_ids(node)
    refuse_missing_tokens(
        cascade, cascades, "name the column to use in such rows with a second --cascade-column"
    )
    refuse_placeholder_nodes(node, nodes)
    nodes = widened(nodes, listing.nodes) if listing else nodes

    time = whole_time(table, time_index, read_indices, options.time_column is not None)
    read_indices += [index for index, name in enumerate(table.header) if name in time.name.split(" + ")]
    if listing and listing.headings is not None:
        time = replace(time, headings=listing.headings, separator=listing.separator)
    unread = get_candidate_columns(table, read_indices)
    flag, end = (None if index is None else table[index] for index in (flag_index, end_index))
    if options.end_column and end is not None and end.values.null_count == len(end):
        raise InputError(f"{table.source}: the --end-column {end.name!r} is empty")
    if flag is None:
        refuse_unread_flags(unread, cascades.codes, nodes.codes)
    times, is_missing = _read_time_column(time, unit)
    if end is None:
        refuse_unread_ends(unread, cascades.codes, times, unit)
    censoring = None
    if flag is not None:
        censoring = read_censoring(flag, bool(options.event_column), cascades.codes, nodes.codes, times)
        times, is_missing = (
            replace(times, known=times.known & ~censoring.is_censored),
            is_missing & ~censoring.is_censored,
        )
    time.refuse(is_missing & mask(time.values.is_null()), "is empty")
    time.refuse(is_missing, "is missing; remove the row, or name the value with --never, if it is no event")

    columns = {"cascade": cascade, "node": node, "time": time, "end": end, "flag": flag}
    roles = ", ".join(
        f"{role} from {column.name!r}" for role, column in columns.items() if column and column.name
    )
    log.info("Reading %s: %s", table.source, listing.layout if listing else roles)
    unread_columns = report_unread_columns(table, read_indices)
    events = Events(cascades, nodes, times, end, listing, censoring, unread_columns, row_count - len(table))
    if not dialect.as_written:
        _refuse_codes_for_never(events, time, unit)
    return events


def _read_long_table(
    source: Source, options: EventOptions, dialect: Dialect
) -> tuple[Table, Listing | None, EventOptions]:
    """Return a table with a row for each event, its listing if any, and the options that name its columns."""
    cascade_column = next(iter(options.cascade_columns), None)
    roles = {"cascade": cascade_column, "node": options.node_column, "time": options.time_column}
    content = read_table(source, "events", roles, dialect, *LINE_FORMATS, column_names=options.column_names)
    listing = as_wide(content, roles) if isinstance(content, Table) else content
    if listing is None:
        return content, None, options
    return listing.table, listing, replace(options, cascade_columns=(), node_column=None, time_column=None)


def _find_main_columns(table: Table, options: EventOptions) -> tuple[list[int], int, int]:
    """Return the indices of the cascade columns, of which a log may have none, the node column and the time column."""
    has_usual_name = any(table.find(role) is not None for role in ("cascade", "node", "time"))

    def find_column(role: str, name: str | None) -> int:
        advice = f"; name it with --{role}-column"
        if not has_usual_name and not options.column_names:
            advice += ", or give --column-names if the header row is missing"
        elif role == "cascade" and not name:
            advice += ", or cut a log of recurring events into cascades with --session-gap"
        return table.need(role, name, advice)

    cascade_indices = [find_column("cascade", name) for name in options.cascade_columns]
    if not cascade_indices and not (options.is_log and table.find("cascade") is None):
        cascade_indices = [find_column("cascade", None)]
    return cascade_indices, find_column("node", options.node_column), find_column("time", options.time_column)


def _exclude_nodes(
    table: Table, listing: Listing | None, node_index: int, names: tuple[str, ...]
) -> tuple[Table, Listing | None]:
    """Drop the rows of the nodes in `names`, in which "" stands for an empty cell."""
    if not names:
        return table, listing
    nodes = as_text(table[node_index]).fill_null("")
    excluded = as_text(table[node_index].with_values(pa.chunked_array([names])))
    if absent := excluded.filter(pc.invert(pc.is_in(excluded, nodes))).to_pylist():
        log.warning("%s has no rows of the excluded node %s", table.source, brief(absent))
    is_kept = ~mask(pc.is_in(nodes, excluded))
    if listing:
        is_listed = ~mask(pc.is_in(listing.nodes, excluded))
        listing = replace(
            listing,
            nodes=listing.nodes.filter(is_listed),
            numbers=listing.numbers and listing.numbers.filter(is_listed),
            headings=listing.headings and listing.headings.filter(is_kept),
        )
    return table.only(is_kept), listing


def _coalesce_cascade_ids(table: Table, indices: list[int]) -> Column:
    """Return each row's first value that is not missing among the columns at `indices`."""
    if not indices:
        return replace(table[0], name="", values=pa.chunked_array([pa.repeat(LOG_ID, len(table))]))
    *preferred, last = (table[index] for index in indices)
    if not preferred:
        return last
    tokens = pa.array([*MISSING_TOKENS.to_pylist(), "#N/A"])
    candidates = [pc.if_else(pc.is_in(text, tokens), None, text) for text in map(as_text, preferred)]
    # pandas writes a column of whole numbers that has missing values as floats, so 12.0 is the other column's 12.
    candidates = [
        pc.replace_substring_regex(text, r"^(\d{1,15})\.0+$", r"\1") for text in [*candidates, as_text(last)]
    ]
    name = " or ".join(table.header[index] for index in indices)
    return replace(last, name=name, values=pc.coalesce(*candidates), separator=None)


def _read_time_column(time: Column, unit: str | None) -> tuple[Times, Array]:
    """Return the times, and a mask of the rows that have neither a time nor a code for never."""
    never = spelled_as(time, time.dialect.never)
    cells = time.with_values(pc.if_else(pa.array(never), None, time.values)) if never.any() else time
    refuse_other_kinds(cells)
    times = read_times(cells, may_be_days=unit is None)
    if not time.dialect.as_written:
        times = in_one_unit(times, unit, time.source)
    if times.known.all():
        return times, ~times.known
    return times, mask(without_missing(time).values.is_null()) & ~never


def _refuse_codes_for_never(events: Events, time: Column, unit: str | None) -> None:
    """Refuse a time that stands for no adoption, unless the flag or the end column already says so."""
    times, cascade = events.time, events.cascade.codes
    if time.headings is not None:
        refuse_other_scales(time, times)
    if events.end is not None:
        remaining = on_clock(events.end, times.dated, unit).since(times)
        is_at_end = times.known & (remaining == 0)
        is_heaped = is_at_end.sum() > max(2 * len(events.cascade.names), 0.2 * len(cascade))
        if (
            is_heaped
            and not (events.censoring or (remaining < 0).any())
            and is_complete_table(cascade, events.node.codes)
        ):
            time.refuse(
                is_at_end,
                "equals its cascade's end, as a censored time does: name a flag with --event-column, "
                "or give --as-written if these rows are adoptions",
            )
        times = replace(times, known=times.known & (remaining >= 0))
    refuse_codes(time, times, cascade, len(events.node.names))
