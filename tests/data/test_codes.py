"""What is no time, no cascade or no wide table gives the clean result, or a refusal whose option gives it."""

import re

import numpy as np
import pandas as pd
import pytest

import tcascade as tc


@pytest.fixture(scope="module")
def daily(events):
    return events.assign(time=events.time.astype(int))


def wide(events):
    return events.pivot(index="node", columns="cascade", values="time")


def assert_same(read, events):
    pd.testing.assert_frame_equal(read.events(), tc.read_cascades(events).events())


def with_the_advice(table, code):
    with pytest.raises(tc.InputError, match=f"{code}.*`never=") as refusal:
        tc.read_cascades(table)
    return tc.read_cascades(table, never=re.search(r'`never="(.*?)"` if', str(refusal.value))[1])


@pytest.mark.parametrize("code", [0, -1, 9999, "next"])
@pytest.mark.parametrize("periods", [400, 10])
def test_codes_for_never(daily, code, periods):
    daily = daily.assign(time=daily.time % periods + 1)
    code = daily.time.max() + 1 if code == "next" else code
    table = wide(daily).fillna(code).reset_index()
    assert_same(with_the_advice(table, code), daily)
    assert_same(with_the_advice(table.melt("node", var_name="cascade", value_name="time"), code), daily)
    assert len(tc.read_cascades(table, as_written=True).node) == 30 * 300


@pytest.mark.parametrize("code", ["1970-01-01", "1899-12-30", "9999-12-31"])
@pytest.mark.parametrize("count", [1, 50])
def test_dates_for_unknown(daily, code, count):
    dated = daily.assign(time=(np.datetime64("2020-01-01") + daily.time.to_numpy()).astype(str))
    unknown = np.random.default_rng(0).permutation(len(dated)) < count
    assert_same(with_the_advice(dated.assign(time=dated.time.mask(unknown, code)), code), dated[~unknown])


def test_a_zero_that_starts_every_cascade_is_a_time(daily):
    delays = daily.time - daily.groupby("cascade").time.transform("min")
    for times in (delays, delays * 10**6, daily.time - daily.time.min()):
        assert len(tc.read_cascades(daily.assign(time=times)).node) == len(daily)


@pytest.mark.parametrize("factor", [10**3, 10**6])
def test_unix_times_in_another_unit_are_converted(events, factor, caplog):
    unix = events.assign(time=(1.6e9 + events.time * 86400).astype(int))
    assert_same(tc.read_cascades(unix.assign(time=unix.time * np.where(unix.node < 3, factor, 1))), unix)
    assert "converted" in caplog.text


@pytest.mark.parametrize(
    "values", [np.arange(30) * 9000 + 10**5, np.linspace(25.1, 48.7, 30), ["South"] * 30]
)
def test_a_column_about_the_nodes_is_named(daily, values):
    table = wide(daily).assign(about=values).reset_index()
    with pytest.raises(tc.InputError, match=r"about.*`ignore_column`"):
        tc.read_cascades(table)
    assert_same(tc.read_cascades(table, ignore_column="about"), daily)


def test_a_row_of_totals_is_named(daily):
    table = wide(daily.assign(time=daily.time % 20 + 1990))
    table.loc["Everyone"] = table.sum()
    with pytest.raises(tc.InputError, match="row 31 has values unlike"):
        tc.read_cascades(table.reset_index())
    with pytest.raises(tc.InputError, match="'Total' sums up"):
        tc.read_cascades(table.tail(3).rename({"Everyone": "Total"}).reset_index())


@pytest.mark.parametrize("first", ["", "row", "post_id"])
def test_a_long_table_is_never_taken_for_a_wide_one(daily, file, first):
    path = file(daily.set_axis(["a", "b", "c"], axis=1).to_csv(index_label=first))
    with pytest.raises(tc.InputError, match="`time_column`"):
        tc.read_cascades(path)
    assert_same(tc.read_cascades(path, cascade_column="a", node_column="b", time_column="c"), daily)


def test_a_wide_table_under_any_heading(daily, file):
    assert_same(tc.read_cascades(file(wide(daily).to_csv(index_label="who"))), daily)
    assert_same(tc.read_cascades(file(wide(daily).reset_index().to_csv())), daily)
    assert len(tc.read_cascades(file("name,p,q\nOhio,1990,1995\nUtah,1992,1991\n")).node) == 4
    assert len(tc.read_cascades(file("who,p,q\n1,1990,1995\n2,1992,1991\n"), node_column="who").node) == 4


@pytest.mark.parametrize("copied", [40, 300])
def test_cascades_listed_twice_count_once(events, copied):
    twice = pd.concat([events, events[events.cascade < copied].assign(cascade=lambda e: e.cascade + 300)])
    labels = pd.DataFrame({"cascade": range(600), "label": ["first"] * 300 + ["second"] * 300})
    read = tc.read_cascades(twice, topics=labels)
    assert_same(read, events)
    assert read.topics[0].tolist() == [0.5, 0.5]
    assert f"{copied} copies" in read.describe()
    assert len(tc.read_cascades(twice, as_written=True)) == 300 + copied


def test_cascades_that_are_equal_by_chance_all_count(daily):
    steps = daily.assign(time=daily.groupby("cascade").cumcount())
    assert len(tc.read_cascades(steps)) == 300
