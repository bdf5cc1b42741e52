"""Survival and person-period tables give their adoptions, or a refusal that names the option."""

import numpy as np
import pandas as pd
import pytest

import tcascade as tc


@pytest.fixture(scope="module")
def adoptions():
    """20 cascades over 8 nodes, in periods 1 to 6."""
    rng = np.random.default_rng(0)
    rows = [
        (cascade, f"n{node}", time)
        for cascade in range(20)
        for node, time in zip(rng.permutation(8), [1, *rng.integers(2, 7, 3)], strict=False)
    ]
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


@pytest.fixture(scope="module")
def survival(adoptions):
    """A row for each pair. Even cascades are observed until 8, and odd ones until 9."""
    table = adoptions.pivot(index="cascade", columns="node", values="time").reset_index()
    table = table.melt("cascade", value_name="time")
    return table.assign(event=table.time.notna().astype(int), time=table.time.fillna(8 + table.cascade % 2))


@pytest.fixture(scope="module")
def person_period(survival):
    rows = survival.merge(pd.DataFrame({"period": range(1, 10)}), how="cross")
    rows = rows[rows.period <= rows.time]
    return rows.assign(event=rows.event * (rows.period == rows.time), time=rows.period).drop(columns="period")


def assert_same_events(cascades, expected):
    pd.testing.assert_frame_equal(cascades.events(), tc.read_cascades(expected).events())


@pytest.mark.parametrize("layout", ["survival", "person_period"])
@pytest.mark.parametrize("name", ["event", "Status", "is_adopted", "took_it_up"])
def test_an_unread_flag_is_refused_until_it_is_named(request, adoptions, layout, name):
    table = request.getfixturevalue(layout).rename(columns={"event": name})
    with pytest.raises(tc.InputError, match=f"'{name}'.*`event_column`"):
        tc.read_cascades(table)
    cascades = tc.read_cascades(table, event_column=name)
    assert_same_events(cascades, adoptions)
    assert cascades.end.tolist() == [7, 8] * 10
    assert cascades.presence is None
    assert cascades.dropped == {"rows flagged as no adoption": len(table) - len(adoptions)}


@pytest.mark.parametrize("values", [("TRUE", "FALSE"), ("yes", "No"), ("1,0", "0,0"), ("censored", "event")])
def test_a_censoring_flag_as_a_spreadsheet_saves_it(file, adoptions, survival, values):
    table = survival.assign(event=np.take(values, survival.event)).rename(columns={"event": "Censored"})
    path = file(table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n").encode("utf-8-sig"))
    assert_same_events(tc.read_cascades(path, censored_column="censored"), adoptions)


def test_a_censored_row_needs_no_time(adoptions, survival):
    table = survival.assign(time=survival.time.where(survival.event == 1))
    assert_same_events(tc.read_cascades(table, event_column="event"), adoptions)


@pytest.mark.parametrize("later_flag", [1, None])
def test_rows_after_an_adoption_are_no_events(adoptions, survival, later_flag):
    rows = survival.merge(pd.DataFrame({"period": range(1, 30)}), how="cross")
    flag = (rows.event * (rows.period == rows.time)).mask(
        (rows.event == 1) & (rows.period > rows.time), later_flag
    )
    table = rows.assign(event=flag, time=rows.period).drop(columns="period")
    assert_same_events(tc.read_cascades(table, event_column="event"), adoptions)


def test_a_late_entry_and_an_early_exit_become_lifetimes(person_period):
    periods = pd.DataFrame({"cascade": range(20)}).merge(pd.DataFrame({"time": range(1, 9)}), how="cross")
    late, early = (
        periods[periods.time >= 4].assign(node="late"),
        periods[periods.time <= 5].assign(node="early"),
    )
    table = pd.concat([person_period[person_period.time < 9], late.assign(event=0), early.assign(event=0)])
    cascades = tc.read_cascades(table, event_column="event")
    assert cascades.presence[:3].tolist() == [[-np.inf, 5], [4, np.inf], [-np.inf, np.inf]]
    assert list(cascades.dropped) == ["rows flagged as no adoption"]


def test_censoring_that_no_lifetime_expresses_is_counted(survival, caplog):
    index = survival.index[(survival.event == 0) & (survival.node == "n0")][:2]
    table = survival.assign(time=survival.time.mask(survival.index.isin(index), 3))
    cascades = tc.read_cascades(table, event_column="event")
    assert "2 late entries or early exits" in cascades.describe()
    assert "lowers the rates" in caplog.text


@pytest.mark.parametrize("name", ["t_end", "ObservedUntil", "limit"])
def test_an_unread_end_is_refused_until_it_is_named(adoptions, survival, name):
    table = survival.drop(columns="event").assign(**{name: 7 + survival.cascade % 2})
    with pytest.raises(tc.InputError, match=f"'{name}'.*`end_column`"):
        tc.read_cascades(table)
    cascades = tc.read_cascades(table, end_column=name)
    assert_same_events(cascades, adoptions)
    assert cascades.end.tolist() == [6, 7] * 10


def test_times_tied_at_the_end_need_a_flag(adoptions, survival):
    table = survival.assign(end=8 + survival.cascade % 2)
    with pytest.raises(tc.InputError, match="equals its cascade's end"):
        tc.read_cascades(table.drop(columns="event"))
    assert_same_events(tc.read_cascades(table, event_column="event"), adoptions)


def test_other_columns_are_named_and_not_refused(adoptions):
    table = adoptions.assign(
        is_reply=adoptions.time > 1, weekend=adoptions.cascade, event="click", status=1, blob=b"\xff"
    )
    cascades = tc.read_cascades(
        table,
        nodes=pd.DataFrame({"node": ["n0"], "first_name": ["Ana"]}),
        text=pd.DataFrame({"cascade": [0], "text": ["words"], "lang": ["en"]}),
        topics=pd.DataFrame({"cascade": [0], "label": ["law"], "coder": ["Bo"]}),
    )
    assert cascades.summary()["unread_columns"] == {
        "events": ["is_reply", "weekend", "event", "status", "blob"],
        "nodes": ["first_name"],
        "text": ["lang"],
        "topics": ["coder"],
    }
    assert "Unread columns of the nodes table: 'first_name'." in cascades.describe()


def test_lifetime_columns_are_refused_until_they_are_named(adoptions):
    nodes = pd.DataFrame({"node": ["n0", "n1"], "entry": [2, None], "exit_time": [None, 5]})
    with pytest.raises(tc.InputError, match=r"'entry'.*`node_start_column`"):
        tc.read_cascades(adoptions, nodes=nodes)
    with pytest.raises(tc.InputError, match=r"'exit_time'.*`node_end_column`"):
        tc.read_cascades(adoptions, nodes=nodes, node_start_column="entry")
    cascades = tc.read_cascades(
        adoptions, nodes=nodes, node_start_column="entry", node_end_column="exit_time"
    )
    assert cascades.presence[:2].tolist() == [[2, np.inf], [-np.inf, 5]]
    assert tc.read_cascades(adoptions, nodes=nodes, ignore_column=["entry", "exit_time"]).presence is None


@pytest.mark.parametrize(
    ("flag", "options", "message"),
    [
        (2, {}, "row 1: event '2' is not a flag"),
        (None, {}, "row 1: event is missing"),
        (1, {"censored_column": "event"}, "not both"),
        (1, {"end_column": "stop"}, "no column 'stop'"),
        (1, {"end_column": "blank"}, "'blank' is empty"),
        (1, {"node_start_column": "entry"}, "`nodes`, which is not given"),
    ],
)
def test_bad_flags_and_options(adoptions, flag, options, message):
    with pytest.raises(tc.InputError, match=message):
        tc.read_cascades(adoptions.assign(event=flag, blank=None), event_column="event", **options)
