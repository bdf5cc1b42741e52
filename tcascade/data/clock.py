"""The file's clock. Times stay whole numbers until they are subtracted, so that no delay is rounded."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.date_formats import fits_date_format, parse_dates, refuse_packed_dates
from tcascade.data.dates import compact_dates, read_dates
from tcascade.data.numbers import cast, exact_numbers, look_like_numbers, matches, without_missing
from tcascade.data.table import Column, Dialect, is_text, mask
from tcascade.data.units import DAY, SECONDS
from tcascade.errors import InputError

MICROSECONDS_A_DAY = DAY * 1e6
ON_EVENTS_CLOCK = "write it on the events' clock, or as a date such as 2020-01-01 with --time-unit"
ELAPSED = r"^(\d+ days?,? )?\d+:\d\d(:\d\d(\.\d+)?)?$"


@dataclass(frozen=True)
class Times:
    ticks: Array  # int64 or float64; 0 where not `known`
    known: Array  # false for an empty cell, and for +inf
    per_unit: float = 1.0
    dated: bool = False

    def __getitem__(self, which: Any) -> Self:
        return replace(self, ticks=self.ticks[which], known=self.known[which])

    def at(self, ticks: Array) -> Self:
        """Other ticks of the same clock."""
        return replace(self, ticks=ticks, known=np.ones(len(ticks), bool))

    def floats(self, missing: float = np.inf) -> Array:
        return np.where(self.known, self.ticks / self.per_unit, missing)

    def since(self, other: Self) -> Array:
        """The time from `other` to these, infinite where these are not known."""
        if self.per_unit != other.per_unit:
            return self.floats() - other.floats()
        return np.where(self.known, (self.ticks - other.ticks) / self.per_unit, np.inf)


def _times(values: pa.ChunkedArray, per_unit: float = 1.0, dated: bool = False) -> Times:
    ticks, known = values.fill_null(0).to_numpy(), mask(values.is_valid())
    if ticks.dtype.kind == "f":
        known = known & np.isfinite(ticks)
        ticks = np.where(known, ticks, 0.0)
    elif len(ticks) and int(ticks.max()) - int(ticks.min()) >= 2**63:
        ticks = ticks.astype(float)
    return Times(ticks, known, per_unit, dated)


def _numeric(column: Column) -> bool:
    """Whether most of the cells are numbers, so that the error names the odd one out."""
    sample = column.values.drop_null()[:1000]
    numbers, years = look_like_numbers(sample), matches(sample, r"^(1\d|20)\d\d(-\d\d|$)")
    among_dates = years.all() and not numbers.all()
    return bool(numbers.sum() * 2 >= len(sample) and not among_dates)


def read_times(column: Column, may_be_days: bool = False) -> Times:
    """Numbers, dates or elapsed times. `may_be_days` lets 20240131 be a date."""
    column = without_missing(column)
    values, kind = column.values, column.values.type
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        stamps = values.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return _times(stamps.cast(pa.int64()), MICROSECONDS_A_DAY, dated=True)
    if column.dialect.date_format:
        return _times(parse_dates(column, column.dialect.date_format), MICROSECONDS_A_DAY, dated=True)
    if pa.types.is_time(kind):
        return read_times(column.with_values(values.cast(pa.string())))
    if is_text(values) and not _numeric(column):
        if matches(values.drop_null()[:1000], ELAPSED).mean() > 0.5:
            column.refuse(
                mask(values.is_valid()) & ~matches(values, ELAPSED), "is not a time such as 14:30:00"
            )
            spans = pd.to_timedelta(pc.replace_substring_regex(values, r"^(\d+:\d\d)$", r"\1:00").to_pandas())
            return read_times(column.with_values(pa.chunked_array([pa.array(spans)])))
        return _times(read_dates(column), MICROSECONDS_A_DAY, dated=True)
    if pa.types.is_duration(kind):
        return _times(values.cast(pa.duration("us"), safe=False).cast(pa.int64()), MICROSECONDS_A_DAY)
    numbers = exact_numbers(column)
    if pa.types.is_floating(numbers.type):
        numbers = numbers.cast(pa.float64())
        column.refuse(mask(pc.less(numbers, -1e300)), "is infinitely early")
    if may_be_days and (days := compact_dates(column, numbers)) is not None:
        return _times(days, MICROSECONDS_A_DAY, dated=True)
    if may_be_days:
        refuse_packed_dates(column, numbers)
    return _times(numbers)


def on_clock(column: Column, dated: bool, unit: str | None) -> Times:
    """Other times, such as when observation stopped, on the clock of the events."""
    if column.dialect.date_format and not fits_date_format(column, column.dialect.date_format):
        # The format is the events'. Another table, or an option, may have its dates in a usual spelling.
        column = replace(column, dialect=replace(column.dialect, date_format=None))
    if dated and not column.dialect.date_format and not pa.types.is_temporal(column.values.type):
        years = pc.replace_substring_regex(column.values.cast(pa.string()), r"^(\d{4})$", r"\1-01-01")
        column = column.with_values(years)
    times = read_times(column, may_be_days=dated)
    if times.dated == dated or not times.known.any():
        return times
    column.refuse(times.known & dated, "is not a date, as the events' times are")
    column.refuse(
        times.known & (unit is None), "is a date, but the events' times are numbers: give --time-unit"
    )
    seconds = times.ticks / 1e6
    if unit != "y":
        return Times(seconds / SECONDS[str(unit)], times.known)
    stamps = pd.to_datetime(times.ticks, unit="us")
    return Times(
        np.asarray(stamps.year + (stamps.day_of_year - 1) / (365 + stamps.is_leap_year)), times.known
    )


def refuse_years_on_other_clock(column: Column, times: Array, event_times: Array) -> None:
    """Refuse `times` that are all calendar years if the `event_times` are Unix times."""
    is_finite = np.isfinite(times)
    if event_times.min() > 1e8 and ((times[is_finite] >= 1000) & (times[is_finite] < 3000)).all():
        column.refuse(is_finite, f"is a year, but the events' times are not; {ON_EVENTS_CLOCK}")


def option_time(value: object, option: str, dated: bool, unit: str | None, dialect: Dialect) -> Times:
    """One time that the user typed."""
    text = pa.chunked_array([[str(value).strip()]])
    if dated and isinstance(value, float):
        return _times(cast(text, pa.float64()))
    times = on_clock(Column(option, "", text, None, replace(dialect, decimal=None)), dated, unit)
    if not times.known[0] and str(value) != "inf":
        raise InputError(f"{option}: {value!r} is neither a number nor a date")
    return times
