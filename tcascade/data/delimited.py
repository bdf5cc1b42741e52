"""CSV and its relatives: finding the separator and the header, then one pass of Arrow's reader."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tcascade.data.table import Dialect, Table, Wanted, header_row
from tcascade.errors import InputError

SEPARATORS = ",\t;| "
SAMPLE_ROWS = 40


@dataclass(frozen=True)
class Layout:
    separator: str
    roles: int  # how many of the wanted columns the header names
    row: int  # rows above the header
    lines: int  # lines up to the header's end
    header: list[str]
    width: int  # of most rows


def _lines(data: bytes) -> Iterator[str]:
    return io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline="")


def _layout(data: bytes, separator: str, wanted: Wanted) -> Layout:
    reader = csv.reader(_lines(data), delimiter=separator, skipinitialspace=True)
    rows, lines = [], []
    try:
        for row in islice(reader, SAMPLE_ROWS):
            rows.append(row)
            lines.append(reader.line_num)
    except csv.Error:  # a cell too long for the sample, as every line is under a wrong separator
        rows, lines = [*rows, []], [*lines, reader.line_num]
    roles, at = header_row(rows, wanted)
    widths = Counter(len(row) for row in rows[at + 1 :] if row)
    return Layout(separator, roles, at, lines[at], rows[at], max(widths, key=widths.__getitem__, default=0))


def find_layout(data: bytes, wanted: Wanted) -> Layout:
    """The separator under which a header names the most wanted columns, and is as wide as its rows."""

    def merit(layout: Layout) -> tuple[int, bool, bool]:
        fits = len(layout.header) == layout.width
        # Names hold spaces, so spaces separate only where they set two wanted columns apart.
        roles = -1 if layout.separator == " " and layout.roles < 2 else layout.roles
        return roles, fits, len(layout.header) > 1

    return max((_layout(data, separator, wanted) for separator in SEPARATORS), key=merit)


def find_headerless_layout(data: bytes, column_names: Sequence[str], source: str) -> Layout:
    """Return the layout whose separator gives the row width that is nearest to `len(column_names)`."""
    layouts = [_layout(data, separator, {}) for separator in SEPARATORS]
    widths = {layout.separator: layout.width or len(layout.header) for layout in layouts}
    separator = min(widths, key=lambda key: (widths[key] < 2, abs(widths[key] - len(column_names))))
    if (width := widths[separator]) < len(column_names):
        raise InputError(f"{source} has {width} columns, but --column-names has {len(column_names)} names")
    return Layout(separator, roles=0, row=-1, lines=0, header=list(column_names), width=width)


def read_delimited(data: bytes, layout: Layout, source: str, dialect: Dialect) -> Table:
    """Every cell as text, so that ids stay as typed."""
    header, first = layout.header, layout.row + 2
    start = sum(len(line.encode()) for line in islice(_lines(data), layout.lines))
    body = memoryview(data)[start:]
    if layout.separator == " " or layout.separator.encode() + b' "' in data[: start + 2**16]:
        body = memoryview(_unpadded(bytes(body), layout.separator))
    width = max(len(header), layout.width)
    ragged: dict[int, str] = {}
    cells = _parse(body, layout.separator, width, ragged)
    rows = np.arange(cells.num_rows + len(ragged), dtype=np.int32)
    if b'"' in data and len(rows) < data.count(b"\n", start) + (not data.endswith(b"\n")):
        _check_quotes(bytes(body), layout.separator, source, first)
    if ragged:
        mended = [
            _padded(line, layout.separator, width, f"{source}, row {k + first}") for k, line in ragged.items()
        ]
        extra = pa.table(
            [pa.array(column, pa.string()) for column in zip(*mended, strict=True)], cells.column_names
        )
        order = np.concatenate([np.delete(rows, list(ragged)), list(ragged)]).argsort()
        cells = pa.concat_tables([cells, extra]).take(order)
    table = Table(
        source, header + [""] * (width - len(header)), cells.columns, rows + first, dialect, layout.separator
    )
    return _under_header(table, len(header))


def _parse(body: memoryview, separator: str, width: int, ragged: dict[int, str]) -> pa.Table:
    """The rows of the usual width. The others go into `ragged`, by their place."""

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(k) for k in range(width)]
    return pyarrow.csv.read_csv(
        pa.py_buffer(body if len(body) else b"\n"),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**24),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )


def _unpadded(body: bytes, separator: str) -> bytes:
    """Without the spaces that line columns up, outside quotes."""
    pattern = rb'("[^"]*")|^ +| +(?=\r?$)|(' + re.escape(separator.encode()) + rb") +"
    return re.sub(pattern, rb"\1\2", body, flags=re.MULTILINE)


def _check_quotes(body: bytes, separator: str, source: str, first: int) -> None:
    """A quote that is never closed would swallow the rows after it without a word."""
    end = re.escape(separator.encode()) + rb"\r\n"
    cell = rb'(?:"(?:[^"]|"")*+" *+|"[^\r\n]*?"[^"' + end + rb']++|[^"' + end + rb"][^" + end + rb"]*+|)"
    row = re.compile(rb"(?:" + cell + re.escape(separator.encode()) + rb")*+" + cell + rb"(?:\r\n?|\n|\Z)")
    at, number = 0, first
    while at < len(body):
        if not (found := row.match(body, at)):
            raise InputError(f'{source}, row {number}: a quote (") is opened and never closed')
        at, number = found.end(), number + 1


def _padded(line: str, separator: str, width: int, where: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(f"{where}: {_too_wide(separator)}")
    return (cells + [""] * width)[:width]


def _too_wide(separator: str) -> str:
    return f"more cells than the header has; put quotes around a value that holds {separator!r}"


def _under_header(table: Table, named: int) -> Table:
    """Refuse cells to the right of the header: they mean that a value was split."""
    spare = Table(table.source, table.header[named:], table.cells[named:], table.rows, table.dialect)
    if spare.cells and len(rows := spare.tidied().rows):
        raise InputError(f"{table.source}, row {rows[0]}: {_too_wide(table.separator or ',')}")
    return table
