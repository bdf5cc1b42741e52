"""Values in the time column that are no times: codes for never or unknown, and times in another unit."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.clock import MICROSECONDS_A_DAY, Times
from tcascade.data.table import Column, mask
from tcascade.progress import log

TRAILING_ZEROS = r"(\.0+|[ T]00:00(:00(\.0+)?)?Z?)$"
USUAL_NUMBERS = (0, -1, -9, -99, -999, -9999, 99, 999, 9999, 99999)
USUAL_DAYS = np.array(["0001-01-01", "1899-12-30", "1900-01-01", "1970-01-01", "9999-12-31"], "datetime64[D]")
UNIX_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
FEWEST = 20  # rows, below which nothing stands out


def spelled_as(column: Column, codes: tuple[str, ...]) -> Array:
    """Which cells hold one of the `codes`; 0 finds 0.0, and a date its midnight."""
    if not codes:
        return np.zeros(len(column), bool)
    cells, wanted = (
        pc.replace_substring_regex(text.cast(pa.string()), TRAILING_ZEROS, "")
        for text in (column.values, pa.array(codes))
    )
    return mask(pc.is_in(cells, wanted))


def in_one_unit(times: Times, unit: str | None, source: str) -> Times:
    """Unix times in several units, all in the stated one or else the commonest. They cannot be confused."""
    used = times.known & (times.ticks > 0)
    if times.per_unit != 1 or not used.any() or times.ticks.max() < 3e11:
        return times
    ticks = times.ticks[used]
    if ticks.min() < 3e8 or ticks.max() / 100 < ticks.min():
        return times
    power = np.log10(ticks / 3e8) // 3
    if power.max() > 3 or (ticks / 1000**power > 4e9).any():  # not between 1979 and 2096
        return times
    counts, units = np.bincount(power.astype(int), minlength=4), list(UNIX_UNITS)
    target = units.index(unit) if unit in units else int(counts.argmax())
    odd = " and ".join(f"{n:,} in {UNIX_UNITS[units[k]]}" for k, n in enumerate(counts) if n and k != target)
    log.warning(
        "%s has Unix times in %s, and %s, which were converted", source, UNIX_UNITS[units[target]], odd
    )
    converted = times.ticks.astype(float)
    converted[used] = ticks * 1000 ** np.maximum(target - power, 0) / 1000 ** np.maximum(power - target, 0)
    return replace(times, ticks=converted)


def refuse_codes(column: Column, times: Times, cascade: Array, nodes: int) -> None:
    """Refuse the least time, the greatest or 0 if it behaves as a code does, and not as a time."""
    known = slice(None) if times.known.all() else times.known
    ticks, cascade = times.ticks[known], cascade[known]
    if len(ticks) < FEWEST or ticks.min() == ticks.max():
        return
    for value in dict.fromkeys([ticks.min(), ticks.max(), 0]):
        coded = ticks == value
        if coded.any() and _is_code(value, coded, ticks, cascade, nodes, times.dated):
            bad = times.known & (times.ticks == value)
            spelled = column.values[int(bad.argmax())].cast(pa.string()).as_py()
            option = f'--never="{spelled}"'
            column.refuse(
                bad,
                f"looks like a code for never or unknown: give {option} if it is, or --as-written if it is a time",
            )


def _is_code(value: float, coded: Array, ticks: Array, cascade: Array, nodes: int, dated: bool) -> bool:
    usual = (
        bool((abs(USUAL_DAYS.astype(float) - value / MICROSECONDS_A_DAY) <= 1).any())
        if dated
        else value in USUAL_NUMBERS
    )
    if coded.sum() < 3 and not usual:
        return False
    sizes, has = np.bincount(cascade), np.bincount(cascade[coded], minlength=cascade.max() + 1)
    has, every = has[sizes > 0], np.count_nonzero(sizes)
    others, cascade = ticks[~coded].astype(float), cascade[~coded]
    low, high = others.min(), others.max()
    # Where nearly every node has a time in every cascade, a heap at either end is how never was written.
    complete = len(ticks) >= (0.5 if value > high else 0.95) * every * nodes and every > 2 and nodes > 4
    if complete and not low < value < high and has.mean() > max(1.5, 0.1 * nodes):
        distinct, counts = np.unique(others, return_counts=True)
        if np.ptp(has) > 0 and len(distinct) > 2 and coded.sum() > 3 * counts.max():
            return True
    if value < low and (has > 0).mean() >= 0.95:
        return False  # the clock starts again with each cascade
    if usual and (value < 0 <= low or max(low - value, value - high) > 2 * (high - low) > 0):
        return True
    # Otherwise a code lies far from the rest of its cascades, when other events do not.
    first, last = np.full(len(sizes), np.inf), np.full(len(sizes), -np.inf)
    np.minimum.at(first, cascade, others)
    np.maximum.at(last, cascade, others)
    away = np.maximum(first - value, value - last)[sizes > 0][has > 0]
    away, lengths = away[np.isfinite(away)], (last - first)[last > first]
    if len(away) < (1 if usual and not low < value < high else 3) or len(lengths) < 10:
        return False
    return bool(np.median(away) > 5 * np.quantile(lengths, 0.9))
