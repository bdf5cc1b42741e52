"""Wide tables: a node in each row and a cascade in each column, or the reverse."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.clock import Times
from tcascade.data.ids import SPREADSHEET_ERRORS, as_text
from tcascade.data.numbers import matches, without_missing
from tcascade.data.snap import Listing
from tcascade.data.table import Column, Table, Wanted, brief, is_text, mask, plain
from tcascade.errors import InputError

LEAVE_OUT = "leave it out with --ignore-column"


def as_wide(table: Table, wanted: Wanted) -> Listing | None:
    """The table made long, if it has no time column and its one column of ids names each row once."""
    if wanted["time"] or len(table.header) < 3 or not len(table) or table.find("time") is not None:
        return None
    found = {role: table.find(role, wanted[role]) for role in ("node", "cascade")}
    if None not in found.values() or any(wanted[role] and found[role] is None for role in found):
        return None
    down = "node" if found["cascade"] is None else "cascade"
    key = found[down] or 0
    if pc.count_distinct(table.cells[key]).as_py() < len(table):
        return None
    # Row numbers that pandas and R write under no name may stand before the ids.
    others = [k for k in range(len(table.header)) if k != key and (k or table.header[k])]
    columns = [without_missing(table[k]) for k in others]
    stated = bool(wanted[down]) or plain(table.header[key]) == down
    if not stated and _may_be_long(table[key], columns, found[down] is not None):
        raise InputError(
            f"{table.source}: no time column among {brief(table.header, 8)}; name the columns with --cascade-column, "
            "--node-column and --time-column, or with --column-names if the header row is missing, "
            "or head the ids `node` if each other column is a cascade"
        )
    totals = matches(table.cells[key].cast(pa.string()), r"(?i)^((grand )?totals?|sum|mean|average):?$")
    last = np.arange(len(table)) == len(table) - 1
    table[key].refuse(
        totals & last & (not table.dialect.as_written),
        "sums up the rows above: remove it, or give --as-written",
    )
    return _lengthened(table, down, table[key], columns)


def _may_be_long(key: Column, columns: list[Column], usual: bool) -> bool:
    """A long table may have an id for each row too, and then has full columns: the cascade, node and time."""
    full = sum(not column.values.null_count for column in columns)
    if full < 2 or (len(columns) >= 10 and full < len(columns) / 2):
        return False
    names = usual or not matches(key.values.cast(pa.string()), r"\d").any()
    return len(key) > (100 if names else 20 * (len(columns) >= 10)) * len(columns)


def _lengthened(table: Table, down: str, key: Column, columns: list[Column]) -> Listing:
    across, names = "cascade" if down == "node" else "node", [column.name for column in columns]
    if "" in names or len(set(names)) < len(names):
        raise InputError(f"{table.source}: each column of a wide table needs a name of its own")
    cells = [column.values for column in columns]
    if len({values.type for values in cells if values.null_count < len(values)}) > 1:
        cells = [values.cast(pa.string()) for values in cells]
    filled: list[Array] = [np.flatnonzero(mask(values.is_valid())) for values in cells]
    row, place = np.concatenate(filled), np.repeat(np.arange(len(filled)), [len(rows) for rows in filled])
    if not len(row):
        raise InputError(f"{table.source} has no events")
    ids = {down: as_text(key.require()), across: as_text(key.with_values(pa.chunked_array([names])))}
    times = pa.chunked_array([chunk for values in cells for chunk in values.drop_null().chunks if len(chunk)])
    long = replace(
        table,
        header=[down, across, "time"],
        cells=[ids[down].take(row), ids[across].take(place), times],
        rows=table.rows[row],
        separator=None,
    )
    told = f"a wide table, with a {down} in each row{f' ({key.name!r})' * bool(key.name)} and a {across} in each column"
    headings = pa.array(names, pa.string()).take(place)
    return Listing(long, ids["node"].combine_chunks(), told, headings=headings, separator=table.separator)


def refuse_other_kinds(cells: Column) -> None:
    """A column of words, or of plain numbers among dates, says something else about each row."""
    if cells.headings is None or not is_text(cells.values):
        return
    worded = (
        matches(cells.values, r"^\D+$")
        & ~matches(cells.values, r"(?i)^\+?inf")
        & ~mask(pc.is_in(cells.values, SPREADSHEET_ERRORS))
    )
    number = matches(cells.values, r"^[-+]?[\d,]*\.?\d+$")
    for odd in (worded, number & (number.mean() < 0.5) & ~matches(cells.values, r"^(1\d|20)\d\d$")):
        if odd.any():
            whole = pd.Series(odd).groupby(cells.headings.to_numpy(zero_copy_only=False)).transform("all")
            cells.refuse(whole.to_numpy(), f"is not a time; if the column holds none, {LEAVE_OUT}")


def refuse_other_scales(cells: Column, times: Times) -> None:
    """A column about the nodes, such as a population, or a row of totals."""
    assert cells.headings is not None and cells.rows is not None
    coded, values = cells.headings.dictionary_encode(), pd.Series(times.ticks[times.known].astype(float))
    column, row = coded.indices.to_numpy()[times.known], cells.rows[times.known]
    if (place := _unlike(values, column, len(np.unique(row)))) is not None:
        odd, advice = f"the column {coded.dictionary[place].as_py()!r}", LEAVE_OUT
    elif (place := _unlike(values, row, len(coded.dictionary))) is not None:
        odd, advice = f"row {place}", "remove it"
    else:
        return
    raise InputError(
        f"{cells.source}: {odd} has values unlike the others' times; {advice}, or give --as-written if they are times"
    )


def _unlike(values: pd.Series, line: Array, length: int) -> int | None:
    """The first row or column that is nearly full and far from the others, or rare in having fractions."""
    lines = values.groupby(line).agg(["median", "min", "max", "size"])
    away = abs(lines["median"] - lines["median"].median())
    spread = away.median() + (lines["max"] - lines["min"]).median()
    fractions = (values % 1 > 0).groupby(line).mean()
    odd = ((away > 10 * spread) & (spread > 0)) | ((fractions > 0.5) & ((fractions > 0).mean() < 0.2))
    odd &= lines["size"] >= max(5, 0.9 * length)
    return int(odd.idxmax()) if len(lines) > 2 and odd.any() else None
