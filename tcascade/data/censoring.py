"""Survival and person-period tables, in which a flag says whether a row is an adoption."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.clock import Times
from tcascade.data.numbers import matches, without_missing
from tcascade.data.table import Column, mask
from tcascade.progress import log

TRUE = r"(?i)^(1([.,]0+)?|true|t|yes|y|wahr|vrai|verdadero)$"
FALSE = r"(?i)^(0([.,]0+)?|false|f|no|n|falsch|faux|falso)$"
# These words mean the same in an event flag and in a censoring flag.
ADOPTED = r"(?i)^(event|adopted|infected|observed|uncensored)$"
CENSORED = r"(?i)^(right[ _-])?censored$"
FLAG_VALUE = "|".join([TRUE, FALSE, ADOPTED, CENSORED])


@dataclass(frozen=True)
class Censoring:
    """What a flag says about each row of the events table."""

    is_censored: Array
    time: Times  # of every row, censored or not
    is_absorbing: (
        bool  # the flag goes from 0 to 1 in a node's rows and stays there, so later 1s are no repeats
    )


def read_censoring(flag: Column, is_event_flag: bool, cascade: Array, node: Array, time: Times) -> Censoring:
    """Read `flag`, in which true means an adoption if `is_event_flag`, and a censored row otherwise."""
    text = without_missing(flag).values.cast(pa.string())
    is_missing = mask(text.is_null())
    flag.refuse(~is_missing & ~matches(text, FLAG_VALUE), "is not a flag; write 1 or 0, or true or false")
    is_adoption = matches(text, ADOPTED) | matches(text, TRUE if is_event_flag else FALSE)
    pair = cascade.astype(np.int64) << 32 | node
    times = time.floats()
    adoption_time = pd.Series(np.where(is_adoption, times, np.inf)).groupby(pair).transform("min").to_numpy()
    # Event history tables leave the flag empty in the periods after a node has adopted.
    flag.refuse(is_missing & ~(times > adoption_time), "is missing")
    is_at_risk = ~is_adoption & ~is_missing
    is_absorbing = (is_at_risk & np.isfinite(adoption_time)).any() and not (
        is_at_risk & (times > adoption_time)
    ).any()
    return Censoring(~is_adoption, time, bool(is_absorbing))


def is_flag_like(values: pa.ChunkedArray) -> bool:
    """Return whether `values` take two or three of a flag's values, or of R's status codes 0, 1 and 2."""
    distinct = pc.unique(values).drop_null().cast(pa.string())
    return 2 <= len(distinct) <= 3 and bool(matches(distinct, rf"{FLAG_VALUE}|^2(\.0+)?$").all())


def compute_censoring_ends(censoring: Censoring, cascade: Array, origin: Times) -> Array:
    """Return the delay of each cascade's last row, or infinity for a cascade with no timed censored row."""
    known, cascade_count = censoring.time.known, len(origin.ticks)
    ends = np.zeros(cascade_count)
    np.maximum.at(ends, cascade[known], censoring.time.since(origin[cascade])[known])
    return np.where(
        np.bincount(cascade[known & censoring.is_censored], minlength=cascade_count), ends, np.inf
    )


def apply_risk_periods(cascades: Cascades, censoring: Censoring, cascade: Array, node: Array) -> Cascades:
    """Turn late entries and early exits into nodes' lifetimes, and count those that no lifetime expresses.

    A model has one end for each cascade and one lifetime for each node, but no period at risk for each pair.
    """
    rows = pd.DataFrame(
        {
            "cascade": cascade,
            "node": node,
            "time": censoring.time.floats(),
            "is_censored": censoring.is_censored,
        }
    )[censoring.time.known & (cascades.sizes > 0)[cascade]]
    pairs = rows.groupby(["cascade", "node"], as_index=False).agg(
        entry=("time", "min"), exit=("time", "max"), is_censored=("is_censored", "all")
    )
    origin = cascades.origin[pairs["cascade"]]
    end = origin + cascades.end[pairs["cascade"]]
    # Only a person-period table, which has several rows for a pair, says when the pair's risk began.
    is_late = (pairs["entry"] > origin) & (len(rows) > 1.5 * len(pairs))
    is_early = pairs["is_censored"] & (pairs["exit"] < end - 4 * np.spacing(abs(end)))
    presence = cascades.presence
    if presence is None:
        starts = _find_common_time(pairs["node"], pairs["entry"], is_late, len(cascades.nodes))
        ends = -_find_common_time(pairs["node"], -pairs["exit"], is_early, len(cascades.nodes))
        presence = np.column_stack([starts, ends])
        if node_count := np.isfinite(presence).any(1).sum():
            log.info("Lifetimes are read from the rows of %s nodes that enter late or exit early", node_count)
            cascades = replace(cascades, presence=presence)
    start, stop = presence[pairs["node"]].T
    count = ((is_late & (pairs["entry"] > start)) | (is_early & (pairs["exit"] < stop))).sum()
    if count:
        log.warning(
            "%s nodes enter a cascade late or are censored before its end, at a time that differs between "
            "cascades. They count as at risk for the whole cascade, which lowers the rates",
            f"{count:,}",
        )
    return cascades.noting({"late entries or early exits (kept at risk for the whole cascade)": count})


def _find_common_time(node: pd.Series, time: pd.Series, is_marked: pd.Series, node_count: int) -> Array:
    """Return each node's earliest `time` if it has marked rows and all are at that time, and otherwise -inf."""
    earliest = time.groupby(node).min().reindex(range(node_count))
    latest_marked = time[is_marked].groupby(node).max().reindex(range(node_count))
    return np.where(earliest == latest_marked, earliest, -np.inf)
