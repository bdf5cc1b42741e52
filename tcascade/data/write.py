"""Writing files whole or not at all, and tables that a spreadsheet will not run."""

import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.errors import InputError

# Apostrophes already there are part of the pattern, so that taking one off again is never a guess.
FORMULA = r"'*[-=+@\t\r]"
BLOCK_CELLS = 2**20


def escaped(text: pa.Array) -> pa.Array:
    """An apostrophe before whatever a spreadsheet would run. A negative number is harmless."""
    risky = pc.and_not(
        pc.match_substring_regex(text, f"^{FORMULA}"), pc.match_substring_regex(text, r"^-\d+(\.\d+)?$")
    )
    return (
        pc.if_else(risky, pc.binary_replace_slice(text, 0, 0, "'"), text) if pc.any(risky).as_py() else text
    )


def unescaped(text: pa.Array) -> pa.Array:
    if not pc.any(pc.starts_with(text, "'")).as_py():
        return text
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def sync(path: Path) -> None:
    """Wait until a file, or a folder's list of names, is on the disk."""
    if path.is_dir() and os.name == "nt":
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def refuse_replacing(paths: Iterable[Path], overwrite: bool, *given: object) -> None:
    """A file is replaced only with `overwrite`, and never if it is among the options `given`."""
    for path in filter(Path.exists, paths):
        if any(isinstance(each, Path) and path.samefile(each) for each in given):
            raise InputError(f"{path} is an input; choose another --out")
        if not overwrite:
            raise InputError(f"{path} exists: choose another name, or give --overwrite to replace it")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, renamed over `path` if the block ends well and removed if not."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe cannot be replaced
        yield Path(path)
        return
    final = Path(path).resolve()
    final.parent.mkdir(parents=True, exist_ok=True)
    partial = final.with_name(f".partial-{secrets.token_hex(4)}-{final.name}")
    try:
        yield partial
        sync(partial)
        if final.exists():
            partial.chmod(final.stat().st_mode)
        partial.replace(final)
    finally:
        partial.unlink(missing_ok=True)


def _quoted(text: pa.Array) -> pa.Array:
    text = escaped(text)
    # A spreadsheet may split on semicolons or tabs instead, which would start a new cell.
    special = pc.match_substring_regex(text, r'[",;\t\r\n]')
    if not pc.any(special).as_py():
        return text
    return pc.if_else(
        special, pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', ""), text
    )


def _cells(values: pd.Series) -> pa.Array:
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        values = values.map(str, na_action="ignore")
    cells = pa.table({"cells": pa.array(values, from_pandas=True)})["cells"].combine_chunks()
    text = cells.cast(pa.string()).fill_null("")
    return text if pa.types.is_primitive(cells.type) else _quoted(text)


def _blocks(frame: pd.DataFrame) -> Iterator[bytes]:
    yield ",".join(_quoted(pa.array(map(str, frame.columns), pa.string())).to_pylist()).encode() + b"\n"
    step = max(1, BLOCK_CELLS // max(1, frame.shape[1]))
    for start in range(0, len(frame), step):
        columns = [_cells(values) for _, values in frame.iloc[start : start + step].items()]
        lines = pc.binary_join_element_wise(*columns, ",")
        yield (
            pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), "\n")[0].as_buffer().to_pybytes()
            + b"\n"
        )


def write_csv(frame: pd.DataFrame, destination: str | os.PathLike[str] | TextIO) -> None:
    """Write `frame` to `destination`, a path or a stream, as UTF-8 with every digit and without the index."""
    if not isinstance(destination, str | os.PathLike):
        destination.writelines(block.decode() for block in _blocks(frame))
        return
    with replacing(destination) as partial, partial.open("wb") as file:
        file.writelines(_blocks(frame))
