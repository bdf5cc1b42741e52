"""Logs of recurring events, which are cut into cascades at long gaps."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.clock import Times
from tcascade.data.ids import Ids, locate, read_ids
from tcascade.data.table import Table
from tcascade.errors import InputError

MAX_REPEAT_SHARE = 0.5
MIN_ROW_COUNT = 30  # below this, the share of repeats is no evidence of a log


@dataclass(frozen=True)
class Sessions:
    gap: float  # in the data's unit
    cascade: Ids  # each row's session, named `id#1`, `id#2` and so on
    original: Ids  # each session's cascade id in the file


def split_sessions(cascade: Ids, time: Times, gap: float) -> Sessions:
    """Start a new session wherever more than `gap` passes between two events of one cascade id."""
    order = np.lexsort((time.ticks, ~time.known, cascade.codes))
    codes, ticks = cascade.codes[order], time.ticks[order]
    is_first = np.diff(codes, prepend=-1) != 0
    # The tolerance keeps a gap of exactly `gap` whole, which a change of unit may have rounded.
    is_long = np.diff(ticks, prepend=ticks[0]) > gap * time.per_unit * (1 + 1e-12)
    is_start = is_first | (is_long & time.known[order])
    session = np.empty(len(order), np.int64)
    session[order] = np.cumsum(is_start) - 1
    original = codes[is_start]
    numbers = np.arange(len(original)) - np.searchsorted(original, original) + 1
    names = pc.binary_join_element_wise(
        cascade.names.take(original), pa.array(numbers).cast(pa.string()), "#"
    )
    return Sessions(gap, Ids(cascade.source, names, session), replace(cascade, codes=original))


def expand_to_sessions(table: Table, key_index: int, sessions: Sessions) -> Table:
    """Repeat each row of `table` that has a cascade id of the log for each of that id's sessions."""
    keys = read_ids(table[key_index])
    rows = pd.DataFrame({"original": locate(keys.names, sessions.original.names)[keys.codes]}).reset_index()
    names = pd.DataFrame({"original": sessions.original.codes, "name": sessions.cascade.text()})
    rows = rows.merge(names, how="left")
    indices = rows["index"].to_numpy()
    cells = [values.take(indices) for values in table.cells]
    session_names = pa.array(rows["name"], pa.string(), from_pandas=True)
    cells[key_index] = pa.chunked_array([pc.coalesce(session_names, keys.names.take(keys.codes[indices]))])
    return replace(table, cells=cells, rows=table.rows[indices])


def refuse_recurring_events(
    cascade: Ids, node: Array, time: Times, event_count: int, has_sessions: bool
) -> None:
    """Refuse a table in which most rows repeat a node in its cascade, so that only `event_count` would be read."""
    if event_count >= (1 - MAX_REPEAT_SHARE) * time.known.sum():
        return
    # An exact duplicate of a row is not a recurrence, and dropping it loses nothing.
    rows = pd.DataFrame({"cascade": cascade.codes, "node": node, "time": time.ticks})[time.known]
    row_count = int((~rows.duplicated()).sum())
    if row_count < MIN_ROW_COUNT or event_count >= (1 - MAX_REPEAT_SHARE) * row_count:
        return
    remedy = (
        "give a shorter --session-gap"
        if has_sessions
        else "cut a log of recurring events into cascades with --session-gap, name a person-period table's flag "
        "with --event-column"
    )
    raise InputError(
        f"{cascade.source}: {row_count - event_count:,} of {row_count:,} rows repeat a node in its cascade, and "
        f"would be left out; {remedy}, or give --as-written to keep only each node's first time"
    )
