"""Dates, units, and when cascades were watched."""

from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.data.durations import duration, moment


def cascade(*times, **options):
    return tc.read_cascades(
        pd.DataFrame({"cascade": "c", "node": range(len(times)), "time": times}), **options
    )


MOMENTS = [datetime(2024, 1, 5, 9, 30), datetime(2024, 1, 25, 21, 30), datetime(2024, 3, 2, 3, 30)]


@pytest.mark.parametrize(
    ("spelling", "hours_east"),
    [
        ("%Y-%m-%d %H:%M", 0),
        ("%Y-%m-%dT%H:%M:%S.000000001Z", 0),
        ("%Y-%m-%dT%H:%M:%S+05:30", 5.5),
        ("%Y-%m-%d %H:%M:%S UTC", 0),
        ("%Y-%m-%d %H:%M EST", -5),
        ("%Y-%m-%d %H:%M GMT+2", 2),
        ("%Y/%m/%d %H:%M", 0),
        ("%Y年%m月%d日 %H:%M", 0),
        ("%Y%m%dT%H%M%S", 0),
        ("%d/%m/%Y %H:%M", 0),
        ("%d.%m.%y %H:%M", 0),
        ("%m/%d/%Y %I:%M %p", 0),
        ("%m/%d/%y, %I:%M:%S %p", 0),
        ("%d-%b-%y %H:%M", 0),
        ("%B %d, %Y %H:%M", 0),
        ("%a %b %d %H:%M:%S +0000 %Y", 0),
        ("%a, %d %b %Y %H:%M:%S -0800", -8),
        ("%a %d/%m/%Y %H:%M", 0),
        ("%A, %m/%d/%Y at %I:%M%p", 0),
        ("%H:%M %d/%m/%Y", 0),
        ("%d/%m/%Y %Hh%M", 0),
        ("%H:%M %b-%d-%Y", 0),
        ("%Y-%m-%d %H:%M (UTC+03:00)", 3),
        ("%d%b%Y %H:%M:%S", 0),
        ("%Y-%m-%d %H:%M (PST)", -8),
        ("%a %b %d %Y %H:%M:%S GMT+0100 (Central European Time)", 1),
        ("%a %b %d %H:%M:%S EDT %Y", -4),
        ("%Y-%m-%dT%H:%M:%S+01:00[Europe/Paris]", 1),
        ("%Y-%m-%d %H:%M:%S -0600 CST", -6),
        ("%Y%m%d%H%M%S", 0),
        ("%Y%m%d%H%M", 0),
    ],
)
def test_spellings_of_dates(spelling, hours_east):
    read = cascade(*((each + timedelta(hours=hours_east)).strftime(spelling) for each in MOMENTS))
    assert read.dated and read.unit == "d"
    assert read.time.tolist() == [0, 20.5, 56.75]
    assert read.events().time.tolist() == MOMENTS


def test_time_zones_may_differ_by_row():
    assert cascade("2024-03-30T12:00+01:00", "2024-03-31T19:00+02:00").time.tolist() == [0, 1.25]


def test_ambiguous_day_and_month_name_the_option():
    with pytest.raises(tc.InputError, match=r"'01/02/2024' is ambiguous.*`day_first=True`"):
        cascade("01/02/2024", "01/03/2024")
    assert cascade("01/02/2024", "01/03/2024", day_first=True).time[1] == 29
    assert cascade("01/02/2024", "01/03/2024", day_first=False).time[1] == 1


@pytest.mark.parametrize(
    "odd", ["02/13/2024", "30/02/2024", "now", "May", "5 May", "12", "10:30", "2024-01-20 10:00 IST"]
)
def test_what_is_no_date_is_never_filled_in(odd):
    with pytest.raises(tc.InputError, match=f"row 3: time '{odd}'"):
        cascade("13/01/2024", "14/01/2024", odd)


@pytest.mark.parametrize("zone", ["ET", "(IST)", "Europe/Paris", "MSK"])
def test_an_unclear_zone_is_never_taken_for_utc(zone):
    with pytest.raises(tc.InputError, match="unclear time zone"):
        cascade(f"2024-01-05 14:30 {zone}")


@pytest.mark.parametrize(
    ("spelled", "meant"),
    [
        (["15-Jan-69", "15-Mar-24"], ["1969-01-15", "2024-03-15"]),
        (["Thu 01/02/2024", "Fri 01/03/2024"], ["2024-02-01", "2024-03-01"]),
        ([202312, 202401], ["2023-12-01", "2024-01-01"]),
        (["2023Q4", "Sept 2024", "March 3rd, 2025"], ["2023-10-01", "2024-09-01", "2025-03-03"]),
        (["2021", "2022", "2023-05-06"], ["2021-01-01", "2022-01-01", "2023-05-06"]),
        (["5 Jan 2024 12 AM", "5 Jan 2024 12:30 pm"], ["2024-01-05 00:00", "2024-01-05 12:30"]),
    ],
)
def test_short_and_partial_dates(spelled, meant):
    assert cascade(*spelled, day_first=True).events().time.tolist() == list(map(pd.Timestamp, meant))


def spread_over(**columns):
    parts = {name: [each.strftime(spelling) for each in MOMENTS] for name, spelling in columns.items()}
    return pd.DataFrame({"cascade": "c", "node": [0, 1, 2]} | parts)


@pytest.mark.parametrize(
    "columns",
    [
        {"post_date": "%Y-%m-%d", "time": "%H:%M:%S", "birth_date": "1980-%m-%d"},
        {"date": "%d/%m/%Y", "post_time": "%I:%M %p", "watch_time": "00:%M"},
        {"date": "%Y%m%d", "hour": "%H", "minute": "%M"},
        {"year": "%Y", "month": "%B", "day": "%d", "time": "%H:%M"},
        {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"},
        {"timestamp": "%Y-%m-%d %H:%M", "year": "%Y", "hour": "%H"},
    ],
    ids="+".join,
)
def test_the_parts_of_a_timestamp_are_joined(columns):
    assert tc.read_cascades(spread_over(**columns)).events().time.tolist() == MOMENTS


@pytest.mark.parametrize(
    ("columns", "rival"),
    [
        ({"time": "%H:%M", "sent": "%Y-%m-%d", "seen": "%Y-%m-28"}, "seen"),
        ({"time": "%H%M", "post_date": "%Y-%m-%d"}, "post_date"),
        ({"time": "%H:%M", "date": "45%j"}, "date"),
        ({"year": "%Y", "week": "%W"}, "week"),
        ({"year": "%Y", "adoption_date": "%Y-%m-%d"}, "adoption_date"),
    ],
)
def test_half_of_a_timestamp_is_refused(columns, rival):
    with pytest.raises(tc.InputError, match=f"'{rival}'.*`time_column`"):
        tc.read_cascades(spread_over(**columns))


def test_the_columns_read_are_said(caplog):
    caplog.set_level("INFO", "tcascade")
    tc.read_cascades(spread_over(date="%Y-%m-%d", time="%H:%M").rename(columns={"node": "user"}))
    assert "cascade from 'cascade', node from 'user', time from 'date + time'" in caplog.text


def test_compact_dates_and_elapsed_times():
    assert cascade(20240131, 20240201).time[1] == 1
    assert cascade(20240131, 20240201, time_unit="s").time[1] == 70
    assert cascade("0:00", "36:00:00").time[1] == cascade(timedelta(0), timedelta(hours=36)).time[1] == 1.5


def test_date_and_time_in_columns_of_their_own(file):
    path = file("cascade,node,date,time\nc,a,2024-01-01,18:00\nc,b,2024-01-02,6:00\n")
    assert tc.read_cascades(path).time.tolist() == [0, 0.5]


@pytest.mark.parametrize("spell", [int, str, "{}.0".format])
def test_times_near_1e18_keep_exact_delays(spell):
    read = cascade(*(spell(10**18 + delay) for delay in (1, 2, 8, 30)), end=10**18 + 9)
    assert read.time.tolist() == [0, 1, 7]
    assert read.end.tolist() == [8]


EVENTS = pd.DataFrame(
    [("a", "x", 0), ("a", "y", 2), ("a", "y", 3), ("a", "z", 9), ("b", "y", 5), ("b", "x", 5), ("b", "w", 7)],
    columns=["cascade", "node", "time"],
)


def test_defaults_and_summary():
    read = tc.read_cascades(EVENTS)
    assert read.time.tolist() == [0, 2, 9, 0, 0, 2]
    assert read.end.tolist() == [9, 4] and not read.bounded
    expected = {"nodes": 4, "cascades": 2, "events": 6, "ties": 2, "sources": 3, "repeats": 1}
    assert read.summary().items() >= expected.items()
    assert "1 repeats" in read.describe()


def test_a_window_keeps_its_last_moment_and_every_node():
    read = tc.read_cascades(EVENTS, window="2d", time_unit="days")
    assert read.time.tolist() == [0, 2, 0, 0, 2] and read.bounded
    assert read.nodes.tolist() == ["w", "x", "y", "z"]
    assert read.dropped["events past the window"] == 1
    assert cascade(0.1, 0.4, window=0.3).time.tolist() == [0, 0.3]


def test_ends_and_eras():
    assert tc.read_cascades(EVENTS, end=20).end.tolist() == [20, 15]
    early = tc.read_cascades(EVENTS, end=2)
    assert early.names.tolist() == ["a"] and early.time.tolist() == [0, 2]
    own = tc.read_cascades(EVENTS.assign(end=[12, None, 12, 12, 6, 6, 6]))
    assert own.end.tolist() == [12, 1] and own.bounded and own.dropped["events after the end"] == 1
    assert tc.read_cascades(EVENTS, start=3).begin.tolist() == [3, 0]
    assert tc.read_cascades(EVENTS, start=3, window=2).names.tolist() == ["b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"start": 50}, "no cascade within"),
        ({"end": "2024-01-01"}, "`end`.*`time_unit`"),
        ({"end": "soon"}, "`end`.*soon"),
        ({"window": "7d"}, "`time_unit`"),
        ({"window": -1}, "above zero"),
        ({"window": "a week"}, "not a duration"),
        ({"time_unit": "moons"}, "not a unit"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tc.InputError, match=message):
        tc.read_cascades(EVENTS, **options)


def test_durations_and_moments():
    assert [duration(value, "h") for value in ("2d", "90 min", "3", timedelta(days=1))] == [48, 1.5, 3, 24]
    dated = cascade("2024-01-01", "2024-01-09")
    assert moment("2024-01-03 12:00", dated) - dated.origin[0] == 2.5
    assert moment("2024", dated) == moment(dated.origin[0], dated) == dated.origin[0]
    assert moment("1970-01-02", cascade(0, 1, time_unit="s")) == 86400
    assert moment("1990-01-01", cascade(1980, 2000, time_unit="y")) == 1990


def test_degenerate_cascades_are_read():
    assert cascade(3).summary()["cascades_with_only_sources"] == 1
    assert cascade(3, 3, 3).is_source.all()
    never = cascade(0, 1, np.inf)
    assert len(never.nodes) == 3 and never.end.tolist() == [1]
