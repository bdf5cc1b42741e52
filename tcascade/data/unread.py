"""Columns that no reader takes. Each is named, and one that would change the meaning of a row is refused."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.censoring import is_flag_like
from tcascade.data.clock import Times, on_clock
from tcascade.data.numbers import without_missing
from tcascade.data.table import Column, Table, brief, is_text
from tcascade.errors import InputError
from tcascade.progress import log

FLAG_NAME = re.compile(
    r"\b(event|status|(un)?cens\w*|adopt(ed|ion|s)?|infected|observed|fail(ed|ure)?|outcome|died|dead|death)\b"
    r"|^(d|y|delta)$"
)
END_NAME = re.compile(
    r"\b(t?end|ends|ended|t?stop|until|cens\w*|cut ?off|follow ?up|horizon|t ?max|max time)\b"
)
LIFETIME_NAMES = {
    "--node-start-column": re.compile(
        r"\b(start\w*|entry|enter\w*|join\w*|hired?|begin|since|first|sign ?up|regist\w*|enrol\w*)\b|\bfrom$"
    ),
    "--node-end-column": re.compile(
        r"\b(end|ended|exit\w*|left|leave|quit|stop\w*|until|last|terminat\w*|death)\b|\bto$"
    ),
}
COMPLETE_SHARE = (
    0.8  # of all (cascade, node) pairs that have a row, from which a table lists non-adopters too
)
MIN_ROW_COUNT = 20  # below this, the shape of a table is no evidence
SAMPLE_ROW_COUNT = 2000


def get_unread_indices(table: Table, read_indices: Collection[int | None]) -> list[int]:
    """Return the other columns, without the row numbers that pandas and R write under no name."""
    return [
        index
        for index, name in enumerate(table.header)
        if index not in read_indices and name and not name.startswith("Unnamed: ")
    ]


def get_candidate_columns(table: Table, read_indices: Collection[int | None]) -> list[Column]:
    """Return the unread columns whose type could hold a flag or a time, unlike that of bytes or intervals."""
    columns = [table[index] for index in get_unread_indices(table, read_indices)]
    return [
        column for column in columns if is_text(column.values) or pa.types.is_primitive(column.values.type)
    ]


def report_unread_columns(table: Table, read_indices: Collection[int | None]) -> list[str]:
    """Log and return the names of the columns of `table` that are not among `read_indices`."""
    names = [table.header[index] for index in get_unread_indices(table, read_indices)]
    names += [name for name in table.list_columns if name not in table.dialect.ignored]
    if names:
        log.info("Columns of %s that are not read: %s", table.source, brief(names, 40))
    return names


def _split_words(name: str) -> str:
    """Return `t_End` or `tEnd` as "t end"."""
    return " ".join(re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def is_complete_table(cascade: Array, node: Array) -> bool:
    """Return whether nearly every node has a row in every cascade."""
    min_pair_count = COMPLETE_SHARE * (int(cascade.max()) + 1) * (int(node.max()) + 1)
    if len(cascade) < max(min_pair_count, MIN_ROW_COUNT):
        return False
    return len(pd.unique(cascade.astype(np.int64) << 32 | node)) >= min_pair_count


def _varies_within(values: pa.ChunkedArray, groups: Array) -> bool:
    """Return whether some group has two different values. Null is no value."""
    return bool((pd.Series(values.to_pandas().array).groupby(groups).nunique() > 1).any())


def refuse_unread_flags(columns: list[Column], cascade: Array, node: Array) -> None:
    """Refuse a binary column that has a flag's name, or that varies freely in a table of all pairs."""
    columns = [without_missing(column) for column in columns]
    flags = [column for column in columns if is_flag_like(column.values)]
    suspects = [flag for flag in flags if FLAG_NAME.search(_split_words(flag.name))]
    if flags and not suspects and is_complete_table(cascade, node):
        suspects = [
            flag
            for flag in flags
            if not re.search("source|seed|root|origin", flag.name.lower())
            and _varies_within(flag.values, cascade)
            and _varies_within(flag.values, node)
        ]
    if suspects:
        raise InputError(
            f"{suspects[0].source}: the column {suspects[0].name!r} looks like a flag for which rows are adoptions; "
            "name it with --event-column if 1 means adopted, or with --censored-column if 1 means censored, "
            "or leave it out with --ignore-column"
        )


def _read_time_columns(
    columns: list[Column], dated: bool, unit: str | None
) -> Iterator[tuple[Column, Times]]:
    """Yield the columns that hold times on the events' clock, with those times."""
    for column in columns:
        # Which of day and month comes first does not matter to whether a column holds times.
        for day_first in (True, False):
            try:
                times = on_clock(
                    replace(column, dialect=replace(column.dialect, day_first=day_first)), dated, unit
                )
            except InputError, pa.ArrowException:
                continue
            if times.known.any() and not is_flag_like(column.values):
                yield column, times
            break


def refuse_unread_ends(columns: list[Column], cascade: Array, time: Times, unit: str | None) -> None:
    """Refuse a column with one time for each cascade, if it has an end's name or the last rows are tied at it."""
    sample = slice(SAMPLE_ROW_COUNT)
    constant = [column for column in columns if not _varies_within(column.values[sample], cascade[sample])]
    for column, ends in _read_time_columns(constant, time.dated, unit):
        if _varies_within(column.values, cascade):
            continue
        rows = pd.DataFrame({"time": time.floats(np.nan), "end": ends.floats(np.nan)})
        by_cascade = rows.groupby(cascade)["time"]
        is_last = rows["time"] == by_cascade.transform("max")
        has_end_name = (
            END_NAME.search(_split_words(column.name)) and (rows["end"] > by_cascade.transform("min")).any()
        )
        is_censoring_time = (
            (is_last & (rows["time"] >= rows["end"])).sum() >= max(MIN_ROW_COUNT, 2 * by_cascade.ngroups)
            and (rows["time"] <= rows["end"])[~is_last].all()
            and (rows["time"] < rows["end"]).any()
        )
        if has_end_name or is_censoring_time:
            raise InputError(
                f"{column.source}: the column {column.name!r} looks like the time at which each cascade's "
                "observation ended; name it with --end-column, or leave it out with --ignore-column"
            )


def refuse_unread_lifetimes(
    table: Table, key_index: int, bound_indices: list[int | None], cascades: Cascades
) -> None:
    """Refuse a node list's column that has a lifetime's name and a time within the period observed.

    `bound_indices` are the start and end columns that are read, with None for one that is not.
    """
    candidates = get_candidate_columns(table, [key_index, *bound_indices])
    first, last = cascades.origin.min(), (cascades.origin + cascades.end).max()
    for bound_index, (option, pattern) in zip(bound_indices, LIFETIME_NAMES.items(), strict=True):
        if bound_index is not None:
            continue
        columns = [column for column in candidates if pattern.search(_split_words(column.name))]
        for column, times in _read_time_columns(columns, cascades.dated, cascades.unit):
            if ((first < times.floats()) & (times.floats() < last)).any():
                raise InputError(
                    f"{table.source}: the column {column.name!r} looks like a bound of each node's lifetime; "
                    f"name it with {option}, or leave it out with --ignore-column"
                )
