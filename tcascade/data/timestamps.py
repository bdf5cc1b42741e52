"""A time that is spread over several columns: a date and a time of day, or a year, a month and a day."""

import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.data.clock import read_times
from tcascade.data.date_formats import parse_dates
from tcascade.data.dates import HOURS
from tcascade.data.numbers import matches, read_numbers
from tcascade.data.table import Column, Table, brief, plain
from tcascade.errors import InputError

TIME_OF_DAY = r"(?i)^([01]?\d|2[0-4]):\d\d(:\d\d([.,]\d+)?)?( ?[ap]\.?m\.?)?( ?[a-z]{1,4})?( ?[-+][\d:]+)?$"
MIDNIGHT = r"[ T]0?0:00(:00[.0]*)?Z?$"
NAMED_AS_A_TIME = r"time|hour|clock|^tod$|zeit|heure|hora"
NAMED_AS_A_DATE = r"date|day|time|created|posted|published|datum|fecha|^dt$"
NOT_THE_EVENTS = re.compile(
    r"^end|end$|start|birth|join|signup|regist|durat|elapsed|spent|watch|^read|zone|update|modif"
)


def whole_time(table: Table, place: int, taken: list[int], chosen: bool) -> Column:
    """The time column joined with the rest of its timestamp. `chosen` says that the user named it."""
    time, name = table[place], plain(table.header[place])
    others = {plain(table.header[k]): table[k] for k in range(len(table.header)) if k not in taken}
    own = set(NOT_THE_EVENTS.findall(name))
    others = {key: column for key, column in others.items() if set(NOT_THE_EVENTS.findall(key)) <= own}
    if not others:
        return time
    if "year" in name and not (chosen and name == "year"):
        date = _from_year(time, others)
        if date is time and not chosen:
            _refuse_beside(
                time, [c for key, c in others.items() if re.search(NAMED_AS_A_DATE, key) and _is_date(c)]
            )
        return time if date is time else _with_hours(date, others)
    if _all(time, TIME_OF_DAY):
        return _with_date(time, others, chosen)
    if _is_date(time):
        return _with_hours(time, others)
    if not chosen and _may_be_hours(_head(time)):
        _refuse_beside(time, _dates(others) if _may_be_hours(time) else [])
    return time


def _text(column: Column) -> pa.ChunkedArray:
    """As text, with the 5 that a data frame holds as 5.0."""
    return pc.replace_substring_regex(column.values.cast(pa.string()), r"^(\d+)\.0+$", r"\1")


def _head(column: Column) -> Column:
    return column.with_values(column.values.drop_null()[:200])


def _all(column: Column, pattern: str) -> bool:
    """Whether there are values, and all fit. Most columns fail on their first few."""
    if not len(head := _head(column)) or pa.types.is_binary(head.values.type):
        return False
    return all(matches(_text(each).drop_null(), pattern).all() for each in (head, column))


def _is_date(column: Column) -> bool:
    for day_first in (True, False):
        with suppress(InputError, pa.ArrowException):
            head = replace(_head(column), dialect=replace(column.dialect, day_first=day_first))
            return read_times(head, may_be_days=True).dated
    return False


def _dates(others: dict[str, Column]) -> list[Column]:
    """The columns that may hold the events' dates; one headed `date` needs no rival."""
    if "date" in others and _is_date(others["date"]):
        return [others["date"]]
    if "year" in others and (date := _from_year(others["year"], others)) is not others["year"]:
        return [date]
    return [column for column in others.values() if _is_date(column)]


def _may_be_hours(column: Column) -> bool:
    """Hours, a spreadsheet's share of a day, or 1430 for half past two."""
    with suppress(InputError):
        values = read_numbers(column, fractions=True)
        low, high = values.min(initial=np.inf), values.max(initial=0)
        run_together = (
            (values % 100 < 60).all() and low < high / 2 and (1200 <= high <= 2400 or 12e4 <= high <= 24e4)
        )
        return bool(low >= 0 and (high <= 24 or run_together))
    return False


def _refuse_beside(time: Column, rivals: list[Column]) -> None:
    if rivals:
        raise InputError(
            f"{time.source}: {time.name!r} may be only part of the time, beside {brief([c.name for c in rivals])}; "
            "name the one to read with --time-column, or leave the other out with --ignore-column"
        )


def _joined(parts: list[Column], separator: str) -> Column:
    values = pc.binary_join_element_wise(*(_text(part.require()) for part in parts), separator)
    return replace(parts[0], name=" + ".join(part.name for part in parts), values=values)


def _from_year(year: Column, others: dict[str, Column]) -> Column:
    def sibling(*words: str) -> list[Column]:
        names = [name for word in words for name in (plain(year.name).replace("year", word), word)]
        return [others[name] for name in names if name in others][:1]

    month, day = sibling("month", "mon", "mo", "mm"), sibling("day", "dayofmonth", "dd")
    if not month:
        _refuse_beside(year, day + sibling("quarter", "week", "dayofyear", "doy"))
        return year
    return _joined([year, *month, *(part for part in day if _all(part, r"^\d+$"))], "-")


def _on_day(date: Column, hours: Column) -> Column:
    days = _text(date)
    if date.dialect.date_format:
        days = pc.strftime(
            parse_dates(date, date.dialect.date_format).cast(pa.timestamp("us")), "%Y-%m-%d %H:%M"
        )
    days = pc.replace_substring_regex(days, MIDNIGHT, "")
    if matches(days, HOURS).any():
        return date  # it has hours of its own
    if _all(hours, r"^\d\d?$"):
        hours = hours.with_values(pc.binary_join_element_wise(_text(hours), "00", ":"))
    # A row with no time of day has just its date.
    joined = pc.binary_join_element_wise(days, _text(hours).fill_null(""), " ")
    name, dialect = f"{date.name} + {hours.name}", replace(date.dialect, date_format=None)
    return replace(date, name=name, values=pc.utf8_rtrim_whitespace(joined), dialect=dialect)


def _with_date(hours: Column, others: dict[str, Column], chosen: bool) -> Column:
    """With no date beside them, the hours are elapsed times."""
    dates = _dates(others)
    if len(dates) == 1 and (joined := _on_day(dates[0], hours)) is not dates[0]:
        return joined
    if len(dates) > 1 or not chosen:
        _refuse_beside(hours, dates or [c for name, c in others.items() if re.search("date|^day$", name)])
    return hours


def _with_hours(date: Column, others: dict[str, Column]) -> Column:
    found = [c for name, c in others.items() if re.search(NAMED_AS_A_TIME, name) and _all(c, TIME_OF_DAY)]
    if not found and "hour" in others and _all(others["hour"], r"^\d\d?$"):
        parts = [others[name] for name in ("hour", "minute", "second") if name in others]
        found = [_joined([part.with_values(pc.utf8_lpad(_text(part), 2, "0")) for part in parts], ":")]
    joined = _on_day(date, found[0]) if found else date
    if len(found) > 1 and joined is not date:
        _refuse_beside(date, found)
    return joined
