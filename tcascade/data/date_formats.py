"""Dates in a stated `strptime` format, and refusals of the spellings that need one."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.numbers import matches, without_missing
from tcascade.data.table import Column, mask
from tcascade.errors import InputError

ISO_WEEK = r"^(\d{4})-?[Ww](\d\d)-?([1-7]?)$"
MAX_SHORT_YEAR_SPAN = 90  # years; two-digit years that span more have wrapped around a century
YEAR, MONTH, DAY = r"(19|20)\d\d", r"(0[1-9]|1[0-2])", r"(0[1-9]|[12]\d|3[01])"
# Numbers whose differences are not durations: pattern, minimum count of distinct values, and remedy.
PACKED_DATES = [
    (rf"^\d\d{MONTH}{DAY}$", 5, "a date or a week: give --date-format, such as %y%m%d or %G%V"),
    (rf"^{YEAR}([0-4]\d|5[0-3])$", 3, "a year and a week: give --date-format, such as %G%V"),
    (rf"^{YEAR}([0-2]\d\d|3[0-5]\d|36[0-6])$", 10, "a year and a day: give --date-format %Y%j"),
    (
        rf"^(\d|{DAY}){MONTH}{YEAR}$|^(\d|{MONTH}){DAY}{YEAR}$",
        5,
        "a date: give --date-format, such as %d%m%Y",
    ),
    (rf"^{YEAR}\.([0-4]\d?|5[0-3]?)$", 10, "a year and a week or month: give --date-format, such as %G.%V"),
]


def _parse_text(text: pd.Series, date_format: str) -> pd.Series:
    """Return UTC timestamps, with NaT where `text` does not match. A week alone stands for its first day."""
    text, full_format = text.where(text.str.contains(r"\d")), date_format  # pandas reads "now" in any format
    if re.search("%[VWU]", date_format) and not re.search("%[uwaA]", date_format):
        text, full_format = text + (" 7" if "%U" in date_format else " 1"), f"{date_format} %u"
    if "%" not in date_format:
        raise InputError(f"--date-format {date_format!r} has no directive; write it as in %Y-%m-%d")
    try:
        stamps = pd.to_datetime(text, format=full_format, errors="coerce", utc=True)
    except (ValueError, re.error) as error:
        raise InputError(f"--date-format {date_format!r} is not a valid strptime format: {error}") from None
    return stamps.dt.tz_localize(None).dt.as_unit("us")


def _parse_distinct(column: Column, date_format: str) -> tuple[pd.Series, pa.ChunkedArray]:
    """Return the timestamp of each distinct value, and each row's index among them."""
    text = pc.replace_substring_regex(column.values.cast(pa.string()), r"^(\d+)\.0$", r"\1")
    if re.fullmatch("(%[dmy]){3}|(%[dm]){2}%Y", date_format):  # a number has lost its leading zero
        text = pc.utf8_lpad(text, 8 if "%Y" in date_format else 6, "0")
    distinct = pc.unique(text).drop_null()
    return _parse_text(distinct.to_pandas(), date_format), pc.index_in(text, distinct)


def fits_date_format(column: Column, date_format: str) -> bool:
    """Return whether any value matches `date_format`."""
    return bool(_parse_distinct(without_missing(column), date_format)[0].notna().any())


def parse_dates(column: Column, date_format: str) -> pa.ChunkedArray:
    """Return microseconds since 1970. With `%y`, a year is the latest one that is not in the future."""
    stamps, indices = _parse_distinct(column, date_format)
    if "%y" in date_format:
        stamps = stamps.mask(_is_in_future(stamps), stamps - pd.DateOffset(years=100))
    ticks = pa.chunked_array([pa.array(stamps, pa.timestamp("us")).cast(pa.int64())]).take(indices)
    is_unmatched = mask(ticks.is_null()) & mask(column.values.is_valid())
    column.refuse(is_unmatched, f"is not a date in the --date-format {date_format!r}")
    if "%y" in date_format and stamps.dt.year.max() - stamps.dt.year.min() > MAX_SHORT_YEAR_SPAN:
        raise InputError(
            f"{column.source}: the two-digit years of {column.name!r} would run from {stamps.min():%Y} to "
            f"{stamps.max():%Y}, so their century is ambiguous; write them with four digits"
        )
    return ticks


def parse_iso_weeks(column: Column) -> pa.ChunkedArray:
    """Return microseconds since 1970 for `2024-W05`, which stands for its Monday, or for `2024-W05-3`."""
    text = pc.replace_substring_regex(column.values, ISO_WEEK, r"\1-W\2-\3")
    return parse_dates(column.with_values(pc.replace_substring_regex(text, "-$", "-1")), "%G-W%V-%u")


def _is_in_future(stamps: pd.Series) -> pd.Series:
    return stamps.dt.year > pd.Timestamp.now().year + 1


def refuse_ambiguous_century(column: Column, stamps: pd.Series, indices: Array) -> None:
    """Refuse a two-digit year that was read as a future one. Row k has the date `stamps[indices[k]]`."""
    column.refuse(
        _is_in_future(stamps).to_numpy()[indices],
        "has a two-digit year that would be in the future: write four digits, or give --date-format with %y "
        "to read it as a past year",
    )


def refuse_possible_year_first(column: Column, fields: pd.Series, stamps: pd.Series) -> None:
    """Refuse dates such as 20-01-23 if they are as plausible with the year first as they are as `stamps`.

    `fields` holds the distinct dates' three numbers, between spaces.
    """
    year_first = pd.to_datetime(fields, format="%y %m %d", errors="coerce")
    if year_first.isna().any() or not fields.str.match(r"\d\d ").all():
        return
    # Days that are taken for years spread over three decades, unless each is the first of its month.
    is_shorter = year_first.max() - year_first.min() <= stamps.max() - stamps.min()
    is_dashed = matches(column.values, r"\d\d-\d\d?-\d").any()
    if is_shorter or is_dashed or (year_first.dt.day == 1).all():
        column.refuse(
            mask(column.values.is_valid()),
            "could have the year first or last: give --date-format, such as %y-%m-%d or %d-%m-%y",
        )


def refuse_packed_dates(column: Column, numbers: pa.ChunkedArray) -> None:
    """Refuse numbers such as 202352 and 202401, which are one week apart and not 49."""
    low, high = (bound.as_py() for bound in pc.min_max(numbers).values())
    if low is None or not 1900 <= low < high < 4e7:
        return
    distinct = pc.unique(numbers).drop_null()[:1000].cast(pa.string())
    # Round numbers, such as 200000 and 201000, are counts.
    if np.mean(matches(distinct, "00$")) > 0.25:
        return
    for pattern, min_count, remedy in PACKED_DATES:
        if len(distinct) >= min_count and np.mean(matches(distinct, pattern)) >= 0.95:
            column.refuse(
                matches(numbers.cast(pa.string()), pattern),
                f"looks like {remedy}, or --time-unit if the times are plain numbers",
            )
