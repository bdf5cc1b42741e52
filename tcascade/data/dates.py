"""Dates in their usual spellings, as microseconds since 1970 in UTC."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.date_formats import (
    ISO_WEEK,
    parse_iso_weeks,
    refuse_ambiguous_century,
    refuse_possible_year_first,
)
from tcascade.data.numbers import cast, matches
from tcascade.data.table import Column, mask

STAMPS = (pa.timestamp("us"), pa.timestamp("us", "UTC"))
HOURS = r"\d\d?:\d\d?(?::\d\d?(?:[.,]\d+)?)?"
WITH_COLONS = {  # 20240131T1430, 14h30 and 2 PM
    r"(\d{8})T(\d\d)(\d\d)(\d\d)": r"\1 \2:\3:\4",
    r"(\d{8})T(\d\d)(\d\d)": r"\1 \2:\3",
    r"(\d)[h時时](\d\d)分?": r"\1:\2",
    r"(\d[T ]\d\d?)( ?[AaPp][Mm])|^(\d{4}-\d\d-\d\d[T ]\d\d)(Z?)$": r"\1\3:00\2\4",
}
# Abbreviations with two common meanings, such as IST and CST, are left out.
ZONES = {"Z": 0, "UTC": 0, "GMT": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "JST": 9, "AEST": 10}
ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7}
OFFSET = re.compile(r"(?:^|[\s(]|GMT|UTC)\s*([-+−])(\d\d?):?(\d\d)?\b(?:\s*(?:\(.*\)|\[.*\]|[A-Z]{2,5}\b))?")
MONTHS = "january february march april may june july august september october november december"
FILLER = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*|st|nd|rd|th|at|of|t|[年月日년월일]")
# A date's words and numbers fit at most one of these. Those that begin with two small numbers need an order.
FORMATS = [
    "%Y %m %d",
    "%d %b %Y",
    "%b %d %Y",
    "%d %b %y",
    "%b %d %y",
    "%Y %b %d",
    "%Y %m",
    "%m %Y",
    "%b %Y",
    "%Y %b",
]


def _around_the_hour(before: str, after: str) -> tuple[str, float, int]:
    """The date's words and numbers, the zone's hours east (NaN if unclear), and 1 for AM or 2 for PM."""
    half = re.match(r"(?i)\s*([ap])\.? ?m\b\.?", after)
    after = after[half.end() :] if half else after
    offset, east = OFFSET.search(after), np.nan if before.endswith("+") else 0.0
    if offset:
        east = (int(offset[2]) + int(offset[3] or 0) / 60) * (1 if offset[1] == "+" else -1)
        after = after.replace(offset[0], " ")
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(?!\d)", r"\1 \2 \3", f"{before} {after}")
    text = re.sub(r"^(\d{4})\W?Q([1-4])\b", lambda found: f"{found[1]} {3 * int(found[2]) - 2}", text)
    parts = []
    for part in re.findall(r"\d+|[^\W\d_]+", re.sub(r"^((?:1\d|20)\d\d) $", r"\1 1", text)):
        if part.upper() in ZONES:
            east = east if offset else ZONES[part.upper()]
        elif len(part) > 2 and f" {part.lower()}" in f" {MONTHS}":
            parts.append(part[:3])
        elif part.isdigit() or not FILLER.fullmatch(part.lower()):
            parts.append(part)
            east = np.nan if part.isalpha() and part in after else east
    return " ".join(parts), east, "_ap".index(half[1].lower()) if half else 0


def _order(column: Column, days: pd.Series, which: Array) -> str:
    """The one order of day and month that fits the whole column."""
    first, second = days.str.extract(r"^(\d\d?) (\d\d?) \d+$").astype(float).fillna(0).to_numpy()[which].T
    day_first = column.dialect.day_first
    if day_first is None:
        day_first = (first > 12).sum() >= (second > 12).sum()
        if max(first.max(), second.max()) <= 12 and (first != second).any():
            dotted = matches(column.values, r"^\D*\d+\. ?\d+\.")
            column.refuse(
                (first != second) & ~dotted, "is ambiguous: give --day-first, --month-first or --date-format"
            )
    order = "day" if day_first else "month"
    column.refuse(
        (second if day_first else first) > 12, f"is not a date with the {order} first; see --date-format"
    )
    return "%d %m" if day_first else "%m %d"


def _since_midnight(hours: pa.Array, half: Array) -> Array:
    """Microseconds, or NaN for a time that no day has."""
    coded = hours.dictionary_encode()
    parts = pc.extract_regex(
        pc.replace_substring(coded.dictionary, ",", "."), r"(?P<h>\d*):?(?P<m>\d*):?(?P<s>.*)"
    )
    hour, minute, second = (
        pc.utf8_lpad(part, 1, "0").cast(pa.float64()).to_numpy() for part in parts.flatten()
    )
    rest = np.where((minute < 60) & (second < 61), minute * 6e7 + np.floor(second * 1e6 + 1e-3), np.nan)
    hour, rest = hour[coded.indices.to_numpy()], rest[coded.indices.to_numpy()]
    since = np.where((half > 0) & (hour <= 12), hour % 12 + 12 * (half - 1), hour) * 36e8 + rest
    return np.where(since <= 864e8, since, np.nan)


def read_dates(column: Column) -> pa.ChunkedArray:
    """A date with no time zone is taken as UTC. Each distinct day is parsed once, apart from its hours."""
    if (stamps := cast(column.values, *STAMPS)) is not None:
        return stamps.cast(pa.int64())
    if matches(column.values.drop_null()[:1], ISO_WEEK).any():
        return parse_iso_weeks(column)
    values, filled = column.values.fill_null("").combine_chunks(), mask(column.values.is_valid())
    if not matches(values[:1000], r"^[^+]*\d:\d").all():
        for pattern, spelling in WITH_COLONS.items():
            if matches(values, pattern).any():
                values = pc.replace_substring_regex(values, pattern, spelling)
    marked = pc.replace_substring_regex(values, HOURS, "\0\\0\0", max_replacements=1)
    pieces = pc.split_pattern(
        pc.binary_join_element_wise(marked, pa.scalar("\0\0", marked.type), pa.scalar("", marked.type)), "\0"
    )
    before, hours, after = (pc.list_element(pieces, k) for k in range(3))
    coded = pc.binary_join_element_wise(before, after, pa.scalar("\0", marked.type)).dictionary_encode()
    which = coded.indices.to_numpy()
    found = pd.DataFrame([_around_the_hour(*text.split("\0")) for text in coded.dictionary.to_pylist()])
    days, east, half = found[0], found[1].to_numpy(float)[which], found[2].to_numpy()[which]
    column.refuse(np.isnan(east), "has an unclear time zone: write it as +05:30")
    order = _order(column, days, which)
    midnight = pd.Series(pd.NaT, days.index, "datetime64[us]")
    has_short_year = np.zeros(len(days), bool)
    for spelling in [f"{order} %Y", f"{order} %y", *FORMATS]:
        left = midnight.isna() & days.str.contains(r"\d")  # pandas reads "now" under any format
        midnight[left] = pd.to_datetime(days[left], format=spelling, errors="coerce")
        if "%y" in spelling:
            has_short_year |= (left & midnight.notna()).to_numpy()
    time = _since_midnight(hours, half) - np.round(east * 36e8)
    bad = midnight.isna().to_numpy()[which] | np.isnan(time)
    column.refuse(bad & filled, "is neither a number nor a date such as 2024-01-31 14:30; see --date-format")
    if has_short_year.any():
        if column.dialect.day_first is None and has_short_year.sum() == midnight.count():
            refuse_possible_year_first(column, days[has_short_year], midnight[has_short_year])
        refuse_ambiguous_century(column, midnight.where(has_short_year), which)
    ticks = midnight.to_numpy().view(np.int64)[which] + np.where(bad, 0, time).astype(np.int64)
    return pa.chunked_array([pa.array(ticks, mask=~filled)])


def compact_dates(column: Column, numbers: pa.ChunkedArray) -> pa.ChunkedArray | None:
    """Whole numbers as dates, if they all spell one as 202401, 20240131 or 20240131143000 does."""
    numbers = cast(numbers, pa.int64()) or numbers  # 20240131.0 is a whole number too
    low, high = (str(bound.as_py()) for bound in pc.min_max(numbers).values())
    digits = len(low)
    if not (low.isdigit() and high.isdigit() and len(high) == digits and digits in (6, 8, 10, 12, 14)):
        return None
    if not (1700 if digits < 10 else 1900) <= int(low[:4]) <= int(high[:4]) < 2100:  # Unix seconds are lower
        return None
    distinct = pc.unique(numbers).drop_null()
    padded = pc.binary_join_element_wise(distinct.cast(pa.string()), "01000000"[digits - 6 :], "")
    spelled = pc.replace_substring_regex(padded, r"(....)(..)(..)(..)(..)(..)", r"\1-\2-\3 \4:\5:\6")
    stamps = pa.array(pd.to_datetime(spelled.to_pandas(), format="ISO8601", errors="coerce"), STAMPS[0])
    if stamps.null_count > 0.05 * len(stamps):
        return None
    ticks = pa.chunked_array([stamps.cast(pa.int64())]).take(pc.index_in(numbers, distinct))
    column.refuse(
        mask(ticks.is_null()) & mask(numbers.is_valid()),
        "is no date, as the others are; give --date-format, or --time-unit if they are all plain numbers",
    )
    return ticks
