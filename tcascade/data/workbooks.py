"""Excel workbooks, read cell by cell so that one stray cell far down the sheet costs nothing."""

import io
from typing import Any

import numpy as np
import pyarrow as pa

from tcascade.data.delimited import SAMPLE_ROWS
from tcascade.data.table import Dialect, Table, Wanted, brief, header_row, spelled
from tcascade.errors import InputError
from tcascade.progress import log

Rows = dict[int, dict[int, str]]
"""The text of the filled cells, by row number and column."""


def _filled(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # the size that a sheet claims is often wrong
    rows = (
        (number, {k: spelled(cell) or "" for k, cell in enumerate(row) if cell is not None})
        for number, row in enumerate(sheet.values, 1)
        if row
    )
    return {number: cells for number, cells in rows if cells}


def read_workbook(data: bytes, name: str, wanted: Wanted, dialect: Dialect, has_header: bool = True) -> Table:
    """Read the first visible sheet whose header names the most `wanted` columns. Errors such as #REF! stay as text."""
    from openpyxl import load_workbook

    try:
        book = load_workbook(io.BytesIO(data), read_only=True, data_only=True, keep_links=False)
        visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
        sheets = {sheet.title: rows for sheet in visible if (rows := _filled(sheet))}
    except Exception as error:  # a damaged workbook fails in as many ways as it has parts
        raise InputError(
            f"{name} is not a readable .xlsx workbook: {str(error) or type(error).__name__}"
        ) from None
    if not sheets:
        raise InputError(
            f"{name} is empty" + ", but for hidden sheets" * (len(visible) < len(book.worksheets))
        )
    headers = {
        title: header_row([list(row.values()) for row in list(rows.values())[:SAMPLE_ROWS]], wanted)
        for title, rows in sheets.items()
    }
    title = max(headers, key=lambda title: headers[title][0])
    if unread_titles := [other for other in sheets if other != title]:
        log.warning("%s: only the sheet %r is read, and not %s", name, title, brief(unread_titles, 8))
    rows, first_index = sheets[title], headers[title][1] + 1 if has_header else 0
    body = list(rows.values())[first_index:]
    header = list(rows.values())[first_index - 1] if has_header else dict.fromkeys(set().union(*body), "")
    # Notes to the right of the header are no part of the table.
    places = sorted(k for k in set(header).union(*body) if k <= max(header))
    cells = [pa.chunked_array([[row.get(k) for row in body]], pa.string()) for k in places]
    numbers = np.array(list(rows)[first_index:], int)
    source = f"{name} (sheet {title!r})"
    return Table(source, [header.get(k, "") for k in places], cells, numbers, dialect, separator="")
