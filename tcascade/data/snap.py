"""Text formats with a cascade or an edge on each line: SNAP's, and those of the prediction literature."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.numbers import exact_numbers, matches, read_numbers
from tcascade.data.table import Column, Dialect, Table, mask
from tcascade.progress import log


@dataclass(frozen=True)
class Listing:
    """A table, and the nodes that its file declares."""

    table: Table
    nodes: pa.Array
    layout: str  # in words, for the user
    numbers: pa.Array | None = None  # the ids that a SNAP file gives to those nodes, if not their names
    headings: pa.Array | None = None  # for a wide table, the column that each time was in
    separator: str | None = None  # for a wide table, that of its file


def _lines(data: bytes, source: str, dialect: Dialect, pattern: str | None = None) -> Column:
    """All of them, or those that match the `pattern`."""
    lines = pc.utf8_trim_whitespace(pa.array(data.splitlines(), pa.string()))
    column = Column(source, "", lines, np.arange(1, len(lines) + 1), replace(dialect, decimal="."))
    return column.take(np.flatnonzero(matches(lines, pattern))) if pattern else column


def _table(lines: Column, line: Array, **cells: pa.Array) -> Table:
    assert lines.rows is not None
    columns = [pa.chunked_array([values]) for values in cells.values()]
    return Table(lines.source, list(cells), columns, lines.rows[line], lines.dialect).tidied()


def _split(lines: Column, pattern: str) -> tuple[pa.Array, Array, Array]:
    """Every line's fields end to end, the line that each is on, and each line's count."""
    split = pc.split_pattern_regex if len(pattern) > 1 else pc.split_pattern
    fields = split(lines.values, pattern)
    counts = pc.list_value_length(fields).to_numpy()
    return pc.utf8_trim_whitespace(fields.flatten()), np.repeat(np.arange(len(lines)), counts), counts


def _named_lines(lines: Column, prefix: str) -> tuple[pa.Array, Column]:
    """Each line's id, which is its place from 0 unless it begins with one, and the rest of the line."""
    given = pc.struct_field(pc.extract_regex(lines.values, prefix), 0)
    if given.null_count < len(given):
        lines.refuse(mask(given.is_null()), "has no cascade id, as other lines do")
    else:
        given = pa.array(np.arange(len(lines))).cast(pa.string())
    return given, lines.with_values(pc.replace_substring_regex(lines.values, prefix, "", max_replacements=1))


@dataclass(frozen=True)
class _Snap:
    ids: pa.Array
    names: pa.Array
    body: Column

    def named(self, column: Column) -> pa.Array:
        places = pc.index_in(column.require().values, self.ids)
        column.refuse(mask(places.is_null()), "is not in the list of nodes at the top")
        return self.names.take(places)


def _counts_up(lines: Column) -> bool:
    """Whether the lines begin with consecutive numbers."""
    first = pc.struct_field(pc.extract_regex(lines.values, r"^(?P<id>\d{1,18})\b"), 0)
    return not first.null_count and bool((np.diff(first.cast(pa.int64()).to_numpy()) == 1).all())


def _snap(data: bytes, source: str, dialect: Dialect) -> _Snap | None:
    """`id,name` lines, a blank line, then the rest. Names stand for nodes unless two nodes share one."""
    if not re.match(rb"\s*\d+ *,", data):
        return None
    lines = _lines(data, source, dialect)
    filled = np.flatnonzero(mask(pc.not_equal(lines.values, "")))
    gaps = np.flatnonzero(np.diff(filled, append=len(lines)) > 1)
    if not len(gaps):
        return None
    top, body = lines.take(filled[: gaps[0] + 1]), lines.take(filled[gaps[0] + 1 :])
    if not len(body) and matches(top.values, r"^\d+ *, *\d+(,|$)").all() and not _counts_up(top):
        return None  # a bare edge list that ends in a blank line
    if len(body) and not matches(body.values, r"^([^,;]*;)? *\d+ *,").any():
        return None
    parts = pc.extract_regex(top.values, r"^(?P<id>\d+) *,\s*(?P<name>.*)$")
    top.refuse(mask(parts.is_null()), "is not a node, written as id,name")
    ids, names = parts.flatten()
    top.refuse(ids.to_pandas().duplicated().to_numpy(), "repeats a node's id")
    distinct = len(pc.unique(names)) == len(names) and not pc.any(pc.equal(names, "")).as_py()
    return _Snap(ids, names if distinct else ids, body.with_values(pc.utf8_rtrim(body.values, ",; ")))


def snap_cascades(data: bytes, source: str, dialect: Dialect) -> Listing | None:
    """Lines of `node,time,node,time,...`, with InfoPath's `id;` in front or without."""
    if not (snap := _snap(data, source, dialect)):
        return None
    body = snap.body
    if matches(body.values, r"^\d+,[^,;]+;").any():  # NetInf's other spelling: node,time;node,time
        body = body.with_values(pc.replace_substring(body.values, ";", ","))
    names, body = _named_lines(body, r"^(?P<id>[^,;]+);")
    fields, line, counts = _split(body, ",")
    body.refuse(counts % 2 == 1, "does not pair every node with a time")
    table = _table(body, line[::2], cascade=names.take(line[::2]), node=fields[::2], time=fields[1::2])
    table = replace(table, cells=[table.cells[0], snap.named(table[1]), table.cells[2]])
    return Listing(table, snap.names, "SNAP's cascades", None if snap.names.equals(snap.ids) else snap.ids)


def snap_network(data: bytes, source: str, dialect: Dialect) -> Listing | None:
    """Lines of `source,target`, then a rate or `time,rate` pairs, whose mean is the edge's rate."""
    if not (snap := _snap(data, source, dialect)):
        return None
    body = snap.body
    fields, line, counts = _split(body, ",")
    body.refuse(
        (counts < 2) | ((counts > 3) & (counts % 2 == 1)),
        "is not source,target and then a rate or time,rate pairs",
    )
    body.refuse(matches(body.values, r"^(,|$)"), "has no source")
    starts = np.cumsum(counts) - counts
    ends = _table(body, np.arange(len(body)), source=fields.take(starts), target=fields.take(starts + 1))
    cells = [snap.named(ends[0]), snap.named(ends[1])]
    place = np.arange(len(line)) - starts[line]
    is_rate = (place >= 2) & ((place % 2 == 1) | (counts[line] == 3))
    if is_rate.any():
        rates = read_numbers(replace(body.take(line[is_rate]), name="rate", values=fields.filter(is_rate)))
        total, count = (np.bincount(line[is_rate], weights, len(body)) for weights in (rates, None))
        cells.append(pa.chunked_array([total / np.where(count > 0, count, np.nan)]))
    table = replace(ends, header=["source", "target", "rate"][: len(cells)], cells=cells)
    return Listing(table, snap.names, "SNAP's network", snap.ids if snap.names.equals(snap.ids) else None)


def edge_lines(data: bytes, source: str, dialect: Dialect) -> Table | None:
    """Lines that begin with a source and a target, under no header but perhaps under comments."""
    lines = _lines(data, source, dialect, r"^[^#%,;|]|^[,;|].*[^\s,;|]")  # no comments, and no empty rows
    if not len(lines):
        return None
    mark = next((mark for mark in "\t;,|" if matches(lines.values, re.escape(mark)).all()), r"\s")
    cell = rf'"[^"]*"|[^{mark}]+'
    pairs = pc.extract_regex(lines.values, rf"^(?P<source>{cell}) *[{mark}] *(?P<target>{cell})(?P<rest>.*)")
    if pairs.null_count:
        return None
    sources, targets = (pc.utf8_trim(pairs.field(name), '" ') for name in ("source", "target"))
    first = pa.array([sources[0].as_py(), targets[0].as_py()])
    rest = pa.concat_arrays([sources[1:], targets[1:]])
    again = mask(pc.is_in(first, rest))
    if not again.any() and not matches(first, r"^\d+$").all():
        return None  # a header after all, whose words do not say which way influence flows
    # topolstm and Inf-VAE begin with the counts of nodes and of edges.
    counts = first[1].as_py() == str(len(lines) - 1) and first[0].as_py().isdigit() and not again[0]
    skip = int(counts and int(first[0].as_py()) >= len(pc.unique(rest)))
    values = _split_edge_values(pairs.field("rest")[skip:], mark)
    table = _table(lines, np.arange(skip, len(lines)), source=sources[skip:], target=targets[skip:], **values)
    return replace(table, dialect=dialect)


def _split_edge_values(text: pa.Array, separator: str) -> dict[str, pa.Array]:
    """Split the `text` after each line's target into `column_3`, `column_4` and so on."""
    # NetworkX writes an edge's attributes as one dict, which is `{}` if there are none.
    pattern = rf'^ *[{separator}] *(?P<cell>"[^"]*"|\{{.*\}}|[^{separator}]*)(?P<rest>.*)'
    columns: dict[str, pa.Array] = {}
    while (parts := pc.extract_regex(text, pattern)).null_count < len(parts):
        cells, text = parts.flatten()
        cells = pc.replace_substring_regex(pc.utf8_trim(cells, '" '), r"^\{\}$", "")
        columns[f"column_{len(columns) + 3}"] = cells
    return {name: cells for name, cells in columns.items() if matches(cells, ".").any()}


def netinf_edges(data: bytes, source: str, dialect: Dialect) -> Table | None:
    """NetInf's edge.info: a header with spaces, then two names and four numbers with slashes between."""
    if not re.match(rb"src[ /]dst[ /]vol[ /]marginal_gain", data):
        return None
    lines = _lines(data, source, dialect, ".")
    body = lines.take(np.arange(1, len(lines)))
    pairs = pc.extract_regex(body.values, r"^(?P<source>[^/]+)/(?P<target>[^/]+)(?:/[^/]+){4}$")
    body.refuse(mask(pairs.is_null()), "is not two names and four numbers; use NetInf's network file instead")
    sources, targets = pairs.flatten()
    return _table(body, np.arange(len(body)), source=sources, target=targets)


def source_then_pairs(data: bytes, source: str, dialect: Dialect) -> Table | None:
    """topolstm's and Inf-VAE's lines: `source node time node time ...`, with the source at time 0."""
    if not re.match(rb"\s*[^\s,;]+([ \t]+[^\s,;]+[ \t]+[-+.\deE]+)*[ \t]*([\r\n]|$)", data):
        return None
    lines = _lines(data, source, dialect, ".")
    fields, line, counts = _split(lines, r"\s+")
    # Lines of one length are a table with no header, whose columns could be in any order.
    if np.ptp(counts) == 0 or (counts % 2).mean() < 0.9 or counts.max() < 5:
        return None
    lines.refuse(counts % 2 == 0, "does not pair every node after the first with a time")
    place = np.arange(len(line)) - (np.cumsum(counts) - counts)[line]
    later = np.flatnonzero(place % 2 == 1)
    heads, nodes, line = fields.filter(place == 0), fields.take(later), line[later]
    time = read_numbers(replace(lines.take(line), name="time", values=fields.take(later + 1)))
    distinct = len(heads) >= 10 and len(pc.unique(heads)) == len(heads)
    if distinct and (_counts_up(lines) or not mask(pc.is_in(heads, nodes)).any()):  # cascades' ids, not nodes
        return _table(lines, line, cascade=heads.take(line), node=nodes, time=fields.take(later + 1))
    every = np.arange(len(lines))
    rows, nodes = np.append(every, line), pa.concat_arrays([heads, nodes])
    time = np.append(_sources_times(time, line, len(lines), source), time)
    return _table(lines, rows, cascade=pa.array(rows), node=nodes, time=pa.array(time))


def _sources_times(time: Array, line: Array, count: int, source: str) -> Array:
    """0, unless the times are on one clock for all cascades, on which 0 is long before any of them."""
    first, gaps = np.full(count, np.inf), abs(np.diff(time))[np.diff(line) == 0]
    np.minimum.at(first, line, time)
    known, gap = np.isfinite(first), np.median(gaps[gaps > 0]) if gaps.any() else np.inf
    if np.quantile(first[known], 0.1) < 1000 * gap:
        return np.zeros(count)
    log.warning("%s does not say when its sources posted; each is put %g before the next node", source, gap)
    return np.where(known, first, first[known].min()) - gap


def cascade_lines(data: bytes, source: str, dialect: Dialect) -> Table | None:
    """Lines of `node,time node,time ...`, perhaps after the cascade's id."""
    if not re.search(
        rb"(?m)^[ \t]*([^\s,]+[ \t]+)?[^\s,]+,[-+.\deE]+[ \t]+[^\s,]+,[-+.\deE]+(\s|$)", data[: 2**16]
    ):
        return None
    names, body = _named_lines(_lines(data, source, dialect, "^[^#]"), r"^(?P<id>[^\s,]+)\s+")
    fields, line, _ = _split(body, r"\s+")
    pairs = pc.extract_regex(fields, r"^(?P<node>[^,]+),(?P<time>[^,]+)$")
    body.take(line).with_values(fields).refuse(mask(pairs.is_null()), "is not written as node,time")
    node, time = pairs.flatten()
    return _table(body, line, cascade=names.take(line), node=node, time=time)


def read_retweet_paths(data: bytes, source: str, dialect: Dialect) -> Table | None:
    """Read DeepHawkes' lines: id, source, start time, count and `source/node:delay` paths, between tabs."""
    if not re.match(rb"\s*(?:[^\t\r\n]+\t){3}\d+\t[^\s:]+:[\d.]+(\s|$)", data):
        return None
    lines = _lines(data, source, dialect, ".")
    pattern = r"^(?P<id>[^\t]+)\t(?P<source>[^\t]+)\t(?P<start>[^\t]+)\t\d+\t(?P<paths>.+)$"
    parts = pc.extract_regex(lines.values, pattern)
    lines.refuse(mask(parts.is_null()), "is not an id, a source, a start time, a count and paths")
    names, sources, starts, paths = parts.flatten()
    fields, line, _ = _split(lines.with_values(paths), r"\s+")
    pairs = pc.extract_regex(fields, r"^(?:.*/)?(?P<node>[^/:]+):(?P<delay>[^:]+)$")
    cells = lines.take(line).with_values(fields)
    cells.refuse(mask(pairs.is_null()), "is not written as source/node:delay")
    nodes, delays = pairs.flatten()
    starts = exact_numbers(replace(lines, name="start time", values=starts))
    times = pc.add(starts.take(line), exact_numbers(replace(cells, name="delay", values=delays)))
    # Some lines have no path for the source itself.
    unlisted = np.setdiff1d(np.arange(len(lines)), line[mask(pc.equal(nodes, sources.take(line)))])
    line = np.append(line, unlisted)
    nodes = pa.concat_arrays([nodes, sources.take(unlisted)])
    times = pa.concat_arrays([times, starts.take(unlisted).cast(times.type)])
    return _table(lines, line, cascade=names.take(line), node=nodes, time=times)


def read_comma_separated_pairs(data: bytes, source: str, dialect: Dialect) -> Table | None:
    """Read MS-HGAT's lines: `node time,node time,...`. A first entry `source node time` has two nodes at one time."""
    line_pattern = rb"(^|[\r\n])([^\s,]+ )?[^\s,]+ [-+.\deE]+(, ?[^\s,]+ [-+.\deE]+)+,? *([\r\n]|$)"
    if not re.search(line_pattern, data[: 2**20]):
        return None
    lines = _lines(data, source, dialect, "^[^#]")
    fields, line, _ = _split(lines.with_values(pc.utf8_rtrim(lines.values, ", ")), ",")
    entries = pc.extract_regex(fields, r"^(?:(?P<source>\S+) +)?(?P<node>\S+) +(?P<time>\S+)$")
    lines.take(line).with_values(fields).refuse(mask(entries.is_null()), "is not written as node time")
    sources, nodes, times = entries.flatten()
    has_source = mask(pc.not_equal(sources, ""))
    line = np.append(line[has_source], line)
    nodes = pa.concat_arrays([sources.filter(has_source), nodes])
    times = pa.concat_arrays([times.filter(has_source), times])
    return _table(lines, line, cascade=pa.array(line), node=nodes, time=times)
