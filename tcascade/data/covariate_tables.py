"""Reading the covariates of nodes, of pairs and of cascades."""

import os
from collections.abc import Container
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.clock import ON_EVENTS_CLOCK, on_clock
from tcascade.data.content import key_column
from tcascade.data.covariates import Covariates
from tcascade.data.graphs import EdgeSource, edge_table, is_direction, node_pairs
from tcascade.data.ids import Ids, as_text, match, read_ids, refuse_missing_tokens
from tcascade.data.numbers import look_like_numbers, matches, read_numbers, without_missing
from tcascade.data.table import Column, Dialect, Table, brief, is_text, mask, plain
from tcascade.data.unread import get_unread_indices
from tcascade.errors import InputError
from tcascade.progress import log

MOST_STEPS = 12  # a covariate that changes more often is averaged within each
POINTS = 9  # in a step, for that average
# Raster and statistics tools write the extreme float32 or float64 for a missing value.
NO_DATA_MAGNITUDE = 3.4e38
NO_DATA_CODES = (-99, -999, -9999, -99999, -32768, -2147483648, 999, 9999, 99999)
MISSING = "is missing; fill it in, or leave the column out with --ignore-column"


def read_node_covariates(table: Table, nodes: Ids, chosen: str | None, cascades: Cascades) -> Covariates:
    """With a time column, a row holds from its time until the node's next, and its first row also before."""
    table, key, node = _known_rows(table, nodes, "node", chosen)
    clock = table.find("time") if len(node) > len(nodes.names) else None
    found, time = _columns(table, key, [clock]), np.zeros(len(node))
    if clock is not None:
        time = on_clock(table[clock], cascades.dated, cascades.unit).floats()
        table[clock].refuse(np.isinf(time), "is missing")
        _refuse_other_clock(table[clock], time, cascades)
    changes, rank = np.unique(time, return_inverse=True)
    keys, values = _distinct(table[key], node.astype(np.int64) * len(changes) + rank, found.values)
    owner, rank = np.divmod(keys, len(changes))
    changed = (np.diff(owner) == 0) & np.diff(values, axis=0).any(1)
    steps, points = _steps(cascades, changes[np.unique(rank[1:][changed])])
    every = np.arange(len(nodes.names))[:, None] * len(changes)
    stepped = np.empty((len(every), len(points), len(found.names)))
    for step, times in enumerate(points):
        at = np.searchsorted(keys, every + np.searchsorted(changes, times, "right") - 1, "right") - 1
        held = values[np.maximum(at, np.searchsorted(keys, every))]
        averaged = (np.ptp(held, axis=1) > 0) & [not each for each in found.levels]
        stepped[:, step] = np.where(averaged, held.mean(1), held[:, len(times) // 2])
    return replace(found, values=stepped, steps=steps)


def _refuse_other_clock(column: Column, times: Array, cascades: Cascades) -> None:
    """Refuse a panel whose `times` lie so far from the events that only its first or last period would be used."""
    span, event_times = np.ptp(times), cascades.absolute_time
    if not span or column.dialect.as_written:
        return
    distance = max(times.min() - event_times.max(), event_times.min() - times.max())
    holds_years = plain(column.name) == "year" and matches(as_text(column), r"^\d{4}$").all()
    if distance > span or (holds_years and not cascades.dated and cascades.unit not in (None, "y")):
        raise InputError(
            f"{column.source}: the column {column.name!r}, from {times.min():.10g} to {times.max():.10g}, is on "
            f"another clock than the events, from {event_times.min():.10g} to {event_times.max():.10g}; "
            f"{ON_EVENTS_CLOCK}, or give --as-written if the clock is the same"
        )


def _steps(cascades: Cascades, changes: Array) -> tuple[Array, list[Array]]:
    """When each step but the first begins, and some of the events' times in each."""
    if not len(changes):
        return changes, [np.zeros(1)]
    times = np.sort(cascades.absolute_time)
    places, kept = np.unique(np.searchsorted(times, changes)[::-1], return_index=True)
    inside = (places > 0) & (places < len(times))
    places, changes = places[inside], changes[::-1][kept][inside]
    if len(places) >= MOST_STEPS:
        wanted = np.linspace(0, len(times), MOST_STEPS + 1)[1:-1]
        nearest = np.unique(np.abs(places[:, None] - wanted).argmin(0))
        places, changes = places[nearest], changes[nearest]
    levels = (np.arange(POINTS) + 0.5) / POINTS
    return changes, [np.quantile(each, levels, method="nearest") for each in np.split(times, places)]


def read_cascade_covariates(table: Table, cascades: Ids, chosen: str | None) -> Covariates:
    table, key, cascade = _known_rows(table, cascades, "cascade", chosen)
    found = _columns(table, key)
    return replace(found, values=_distinct(table[key], cascade, found.values)[1])


def read_pair_covariates(source: EdgeSource, nodes: Ids, dialect: Dialect, cascades: Cascades) -> Covariates:
    """A file with no other columns is itself one covariate, of 1 for its pairs, named after the file."""
    table, *ends = edge_table(source, dialect, cascades, "pair covariates")
    first, second = node_pairs(table, ends, nodes)
    known = (first >= 0) & (second >= 0) & (first != second)
    _note_skipped(table[ends[0]], first < 0, "source")
    _note_skipped(table[ends[1]], (first >= 0) & (second < 0), "target")
    table, first, second = table.only(known), first[known], second[known]
    gephi = [k for k in [table.find("type")] if k is not None and is_direction(table[k])]
    if get_unread_indices(table, [*ends, *gephi]):
        found = _columns(table, ends[0], [*ends, *gephi])
    else:
        name = Path(source).name.partition(".")[0] if isinstance(source, str | os.PathLike) else "listed"
        found = Covariates((name,), ((),), np.ones((len(table), 1)))
    # A pair that is not listed is in none of the categories, so each gets an indicator.
    levels = tuple(("", *each) if each else () for each in found.levels)
    found = replace(found, levels=levels, values=found.values + [bool(each) for each in levels])
    keys, values = _distinct(table[ends[0]], cascades.pair_keys(first, second), found.values)
    if not np.isin(cascades.pair_keys(second, first), keys).any():
        log.info("%s lists each pair in one direction; for mutual ties, see --undirected", table.source)
    return replace(found, values=values, keys=keys)


def _known_rows(table: Table, known: Ids, role: str, chosen: str | None) -> tuple[Table, int, Array]:
    """The rows of the `known` ids, which must all have one; the column of ids; and each row's id."""
    key = key_column(table, role, chosen, known)
    owner = match(read_ids(table[key]), known, f"{role}s")
    if len(absent := np.delete(known.text(), owner[owner >= 0])):
        raise InputError(
            f"{table.source} has no row for {len(absent):,} of the {role}s, such as {brief(absent)}; "
            f"covariates are needed for every {role}"
        )
    _note_skipped(table[key], owner < 0, role)
    return table.only(owner >= 0), key, owner[owner >= 0]


def _note_skipped(ids: Column, unknown: Array, role: str) -> None:
    """A misspelt id would otherwise lose its row in silence."""
    if unknown.any():
        names, count = brief(pc.unique(as_text(ids).filter(unknown)).to_pylist()), f"{unknown.sum():,}"
        log.info(
            "%s: rows whose %s is not in the events are skipped (%s): %s", ids.source, role, count, names
        )


def _columns(table: Table, key: int, skipped: Container[int | None] = ()) -> Covariates:
    places = [k for k in get_unread_indices(table, [key]) if k not in skipped]
    names = [table.header[k] for k in places]
    if not names:
        raise InputError(f"{table.source} has no column of covariates")
    table.refuse_repeats(names)
    for name in set(table.list_columns) - set(table.dialect.ignored):
        raise InputError(
            f"{table.source}: the column {name!r} holds lists; leave it out with --ignore-column"
        )
    levels, values = zip(*(_column(table[k]) for k in places), strict=True)
    return Covariates(tuple(names), levels, np.column_stack(values))


def _column(column: Column) -> tuple[tuple[str, ...], Array]:
    """Its levels, if it has any, and its values."""
    column.refuse(mask(column.values.is_null()), MISSING)
    text = column.values.cast(pa.string())
    signed = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")  # as accounts write losses
    bare = pc.replace_substring_regex(signed, r"^([-−]?)\p{Sc}\pZ?|\pZ?[%\p{Sc}]$", r"\1")
    filled = without_missing(column.with_values(bare)).values.drop_null()
    if look_like_numbers(filled).sum() * 2 >= len(filled):
        numbers = read_numbers(column.with_values(bare) if is_text(column.values) else column)
        column.refuse(np.isnan(numbers), MISSING)
        column.refuse(np.isinf(numbers), "is not a finite number")
        column.refuse(_find_no_data_codes(numbers, column.dialect), f"is a code for a value that {MISSING}")
        return (), numbers
    column.refuse(matches(text, r"^\{.*\}$"), "is a dict; write each of its keys as a column")
    labels = read_ids(replace(column, values=text, separator=None))
    refuse_missing_tokens(column, labels, "fill it in, leave the column out with --ignore-column")
    return _category(labels)


def _find_no_data_codes(numbers: Array, dialect: Dialect) -> Array:
    """Return a mask of a float's extremes, and of codes such as -9999 that lie far from every other value."""
    is_extreme = abs(numbers) >= NO_DATA_MAGNITUDE
    is_code = np.isin(numbers, NO_DATA_CODES) & (not dialect.as_written)
    others = numbers[~is_code & ~is_extreme]
    if not len(others):
        return is_extreme
    return is_extreme | (is_code & (abs(numbers) > 10 * abs(others).max()) & (np.ptp(others) > 0))


def _category(labels: Ids) -> tuple[tuple[str, ...], Array]:
    """Spellings that differ only in case, width or a last full stop are one level, under the commonest."""
    counts = pd.Series(np.bincount(labels.codes), labels.text())
    folded = counts.index.str.normalize("NFKC").str.casefold().str.rstrip(".")
    level = counts.groupby(folded).transform("idxmax")
    levels = counts.groupby(level, sort=False).sum().sort_values(ascending=False, kind="stable").index
    return tuple(levels), levels.get_indexer(pd.Index(level))[labels.codes].astype(float)


def _distinct(ids: Column, keys: Array, values: Array) -> tuple[Array, Array]:
    """The sorted keys and their values. A row may be repeated, but not contradicted."""
    distinct, first, which = np.unique(keys, return_index=True, return_inverse=True)
    ids.refuse((values != values[first][which]).any(1), "appears again with other values")
    return distinct, values[first]
