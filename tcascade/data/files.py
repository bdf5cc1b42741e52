"""The one path from a file or a data frame to a `Table`."""

import csv
import gzip
import json
import os
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from tcascade.data.delimited import find_headerless_layout, find_layout, read_delimited
from tcascade.data.table import Dialect, Table, Wanted, spelled
from tcascade.data.workbooks import read_workbook
from tcascade.errors import InputError
from tcascade.progress import log


class ArrowStream(Protocol):
    """A table that exports the Arrow C stream interface, as those of polars, Arrow and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


type Source = str | os.PathLike[str] | pd.DataFrame | ArrowStream
Headerless = Callable[[bytes, str, Dialect], Any]
"""Reads a text format that has no header, or returns None if the text is not in that format."""

MAX_BYTES = 2**31 - 1
DAMAGED = (
    pa.ArrowException,
    csv.Error,
    gzip.BadGzipFile,
    zlib.error,
    EOFError,
)


def read_table(
    source: Source,
    label: str,
    wanted: Wanted,
    dialect: Dialect,
    *headerless: Headerless,
    column_names: Sequence[str] = (),
) -> Any:
    """A tidy table with rows in it, or what one of the `headerless` readers makes of the file.

    With `column_names`, the file has no header row, and these name its columns in order.
    """
    name = os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {label} table"
    try:
        if isinstance(source, str | os.PathLike):
            table = _from_bytes(_content(name), name, wanted, dialect, headerless, column_names)
        elif isinstance(source, pd.DataFrame):
            table = _rename_columns(_from_frame(source, name, dialect), column_names)
        elif hasattr(source, "__arrow_c_stream__"):
            table = _rename_columns(_from_arrow(pa.table(source), name, dialect), column_names)
        else:
            raise InputError(
                f"{name} must be a path or a pandas, polars or Arrow table, not a {type(source).__name__}"
            )
        return table.tidied() if isinstance(table, Table) else table
    except UnicodeError as error:
        encoding = dialect.encoding or "a usual encoding"
        raise InputError(f"{name} is not text in {encoding}; save it as UTF-8, or give --encoding") from error
    except DAMAGED as error:
        raise InputError(f"{name} is damaged or cannot be read: {str(error).partition(chr(10))[0]}") from None


def _content(name: str) -> bytes:
    try:
        with Path(name).expanduser().open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            size, blocks = os.fstat(file.fileno()).st_size, []
            while size <= MAX_BYTES and (block := stream.read(2**24)):
                blocks.append(block)
                size = max(size, sum(map(len, blocks)))
    except OSError as error:
        raise InputError(f"{name} cannot be read: {error.strerror or error}") from None
    if size > MAX_BYTES:
        raise InputError(
            f"{name} holds more than the limit of 2 GB; save it as Parquet, or keep fewer columns"
        )
    return b"".join(blocks)


def _from_bytes(
    data: bytes,
    name: str,
    wanted: Wanted,
    dialect: Dialect,
    headerless: Sequence[Headerless],
    column_names: Sequence[str],
) -> Any:
    if data.startswith(b"PAR1"):
        from pyarrow import parquet

        # As a data frame, since pandas keeps an index that counts up in the file's metadata alone.
        frame = parquet.ParquetFile(pa.BufferReader(data)).read().to_pandas(types_mapper=_arrow_type)
        return _rename_columns(_from_frame(frame, name, dialect), column_names)
    if data.startswith(b"PK\x03\x04"):
        return _rename_columns(read_workbook(data, name, wanted, dialect, not column_names), column_names)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{name} is an old or password-protected Excel file; save it as .xlsx or CSV")
    data = _as_utf8(data, name, dialect)
    if not data or data.isspace():
        raise InputError(f"{name} is empty")
    if b"".join(data[:200].split()).startswith((b'{"', b"[{")):
        return _rename_columns(_from_json(data, name, dialect), column_names)
    if column_names:
        return read_delimited(data, find_headerless_layout(data, column_names, name), name, dialect)
    layout = find_layout(data, wanted)
    for reader in headerless if layout.roles < 2 or layout.width < 2 else ():
        if (found := reader(data, name, dialect)) is not None:
            return found
    return read_delimited(data, layout, name, dialect)


def _as_utf8(data: bytes, name: str, dialect: Dialect) -> bytes:
    try:
        text = data.decode(json.detect_encoding(data))  # any of Unicode's, with or without a BOM
    except UnicodeError:
        log.info("%s is not Unicode, and is read as %s", name, dialect.encoding or "cp1252; see --encoding")
        text = data.decode(dialect.encoding or "cp1252")
    if "\0" in text:
        raise InputError(f"{name} has NUL bytes, so it is not text; save it as UTF-8")
    return text.encode()


def _arrow_type(kind: pa.DataType) -> pd.ArrowDtype | None:
    """Arrow's own types keep every digit beside a missing value; pandas knows its periods best."""
    return None if isinstance(kind, pa.BaseExtensionType) else pd.ArrowDtype(kind)


def _from_frame(frame: pd.DataFrame, name: str, dialect: Dialect) -> Table:
    if any(frame.index.names) or not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.reset_index(names=[level or "" for level in frame.index.names], allow_duplicates=True)
    table = pa.table([_cells(values) for _, values in frame.items()], [spelled(name) or "" for name in frame])
    return _from_arrow(table, name, dialect)


def _from_arrow(table: pa.Table, name: str, dialect: Dialect) -> Table:
    """Convert `table`, with each field of a struct as a column named `parent.field`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    flat = table.select([k for k, field in enumerate(table.schema) if not pa.types.is_nested(field.type)])
    return Table(
        name,
        flat.column_names,
        [_cast_string_views(values) for values in flat.columns],
        np.arange(1, len(flat) + 1),
        dialect,
        list_columns=tuple(field.name for field in table.schema if pa.types.is_nested(field.type)),
    )


def _cast_string_views(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """polars exports text as string views, which most of Arrow's compute functions do not take."""
    if pa.types.is_dictionary(values.type) and pa.types.is_string_view(values.type.value_type):
        return values.cast(pa.dictionary(values.type.index_type, pa.string()))
    return values.cast(pa.string()) if pa.types.is_string_view(values.type) else values


def _rename_columns(table: Table, column_names: Sequence[str]) -> Table:
    if column_names and len(column_names) != len(table.header):
        raise InputError(
            f"{table.source} has {len(table.header)} columns, but --column-names has {len(column_names)} names"
        )
    return replace(table, header=list(column_names or table.header))


def _cells(values: pd.Series) -> pa.Array:
    if values.dtype == object:
        with suppress(pa.ArrowException, UnicodeError):  # all text, as most are: no need to visit each cell
            return pa.array(values, pa.string(), from_pandas=True)
        return pa.array([spelled(cell) for cell in values.where(values.notna(), None)], pa.string())
    if isinstance(values.dtype, pd.PeriodDtype):
        values = values.dt.to_timestamp()
    return pa.array(values, from_pandas=True)


def _from_json(data: bytes, name: str, dialect: Dialect) -> Table:
    """JSON Lines, or one list of records. Numbers stay as spelled, so long ids and times lose no digit."""
    decode = json.JSONDecoder(parse_int=str, parse_float=str).decode
    lines = [data] if data.lstrip().startswith(b"[") else data.splitlines()
    records = []
    for row, line in enumerate(lines, 1):
        try:
            found = decode(line.decode()) if line.strip() else {}
            records += [
                _flatten_record(dict(record)) for record in (found if isinstance(found, list) else [found])
            ]
        except (ValueError, TypeError, RecursionError) as error:
            cause = getattr(error, "msg", "not a record")
            raise InputError(
                f"{name}, row {row + getattr(error, 'lineno', 1) - 1}: bad JSON ({cause})"
            ) from None
    frame = pd.DataFrame(records, dtype=object)
    # A nested object that is null in some records leaves an empty column beside those of its fields.
    parents = {column.rpartition(".")[0] for column in frame.columns}
    empty_parents = [column for column in frame.columns if column in parents and frame[column].isna().all()]
    return _from_frame(frame.drop(columns=empty_parents), name, dialect)


def _flatten_record(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return `record` with each field of a nested object under the key `parent.field`."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            fields |= _flatten_record(value, f"{prefix}{key}.")
        else:
            fields[f"{prefix}{key}"] = value
    return fields
