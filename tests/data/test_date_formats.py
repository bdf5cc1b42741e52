"""Times that parse but mean something else."""

import pandas as pd
import pytest

import tcascade as tc

MONDAYS = pd.Series(pd.date_range("2019-11-04", periods=20, freq="W-MON"))


def read_times(times, **options):
    return tc.read_cascades(
        pd.DataFrame({"cascade": "c", "node": range(len(times)), "time": times}), **options
    )


@pytest.mark.parametrize(
    "date_format", ["%G%V", "%G-%V", "%G.%V", "%y-%m-%d", "%y/%m/%d", "%y.%m.%d", "%y%m%d", "%Y%j", "%d%m%Y"]
)
def test_an_ambiguous_spelling_needs_its_format(date_format):
    times = MONDAYS.dt.strftime(date_format)
    with pytest.raises(tc.InputError, match="`date_format`"):
        read_times(times)
    assert read_times(times, date_format=date_format).events().time.tolist() == MONDAYS.tolist()


@pytest.mark.parametrize("date_format", ["%G-W%V", "%GW%V", "%G-W%V-%u", "%d/%m/%y"])
def test_an_unambiguous_spelling_needs_no_format(date_format):
    cascades = read_times(MONDAYS.dt.strftime(date_format))
    assert cascades.events().time.tolist() == MONDAYS.tolist()
    assert "dates from 2019-11-04 to 2020-03-16" in cascades.describe()


def test_numbers_that_resemble_weeks_are_numbers_with_a_unit():
    assert read_times([201951, 201952, 202001], time_unit="s").time.tolist() == [0, 1, 50]


def test_a_compact_date_that_was_saved_as_a_float():
    assert read_times(["20240131143000.0", "20240201143000.0"]).time.tolist() == [0, 1]


def test_two_digit_years_are_never_in_the_future():
    times = ["01/31/65", "01/31/83"]
    with pytest.raises(tc.InputError, match=r"'01/31/65'.*future.*`date_format`"):
        read_times(times)
    assert read_times(times, date_format="%m/%d/%y").get_date_range() == ["1965-01-31", "1983-01-31"]
    with pytest.raises(tc.InputError, match="century is ambiguous"):
        read_times([f"01/31/{year:02}" for year in range(100)], date_format="%m/%d/%y")


def test_the_format_covers_a_date_beside_a_time_and_the_other_tables():
    events = pd.DataFrame(
        {"cascade": "c", "node": ["a", "b"], "date": ["20-01-02", "20-01-03"], "time": "6:00"}
    )
    nodes = pd.DataFrame({"node": ["b"], "start": ["20-01-03"]})
    cascades = tc.read_cascades(events, nodes=nodes, date_format="%y-%m-%d", end="2020-01-05")
    assert cascades.events().time[0] == pd.Timestamp("2020-01-02 06:00")
    assert cascades.end.tolist() == [2.75]
    assert cascades.presence[1, 0] - cascades.origin[0] == 0.75


@pytest.mark.parametrize(
    ("date_format", "message"),
    [("%G%V", "row 2: time '201453' is not a date"), ("%Q", "not a valid"), ("YYYYWW", "no directive")],
)
def test_a_format_that_does_not_fit_is_refused(date_format, message):
    with pytest.raises(tc.InputError, match=message):
        read_times([201452, 201453], date_format=date_format)


def test_a_table_on_another_clock_is_refused():
    unix_times = [1_590_000_000, 1_620_000_000]
    panel = pd.DataFrame({"node": [0, 0, 1, 1], "year": [2020, 2021] * 2, "x": [1, 2, 3, 4]})
    for time_unit in (None, "s"):
        with pytest.raises(tc.InputError, match="'year', from 2020 to 2021, is on another clock"):
            read_times(unix_times, node_covariates=panel, time_unit=time_unit)
    with pytest.raises(tc.InputError, match="start '2021' is a year"):
        read_times(unix_times, nodes=pd.DataFrame({"node": [1], "start": [2021]}))
    dated = panel.assign(year=panel.year.astype(str) + "-01-01")
    covariates = read_times(unix_times, node_covariates=dated, time_unit="s").node_covariates
    assert covariates.values[..., 0].tolist() == [[1, 2], [3, 4]]
