"""However a coarse clock is blurred, it is found again; exact times are left alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tcascade as tc
from tcascade.data.precision import on_its_clock

SECOND = 1 / 86400
seeded = settings(max_examples=15, derandomize=True, deadline=None, database=None)


def dates(days):
    return pd.Timestamp("2023-01-01") + pd.to_timedelta(days, unit="D").dt.round("ms")


def since_start(events):
    return events.time - events.groupby("cascade").time.transform("min")


def assert_daily(events, times, day=1):
    """Each event is as many ticks after its source as whole days had passed."""
    found, tick, _ = on_its_clock(tc.read_cascades(events.assign(time=times)))
    daily = events.assign(time=events.time // 1)
    daily = daily.assign(time=since_start(daily)).sort_values(["cascade", "time", "node"])
    assert tick == pytest.approx(day)
    assert found.node.tolist() == daily.node.tolist()
    np.testing.assert_allclose(found.time / tick, daily.time, atol=1e-6)
    assert (found.time <= found.end[found.cascade]).all()


BLURS = {
    "ties broken": lambda e, rng: e.groupby(["cascade", e.time // 1]).cumcount() * SECOND / 1000,
    "jitter": lambda e, rng: rng.normal(0, 0.01, len(e)),
    "a crawl across midnight": lambda e, rng: (e.node - 9) * 5 * SECOND,
    "a slow crawl": lambda e, rng: e.node / 40,
    "a crawl in any order": lambda e, rng: rng.uniform(0.1, 0.2, len(e)),
    "dates for some nodes": lambda e, rng: e.time % 1 * (e.node % 3 > 0),
    "dates for some cascades": lambda e, rng: e.time % 1 * (e.cascade % 2),
}


@pytest.mark.parametrize("blur", BLURS)
def test_a_blurred_day_is_found_in_any_unit(events, blur):
    days = events.time // 1 + BLURS[blur](events, np.random.default_rng(1))
    assert_daily(events, dates(days))
    assert_daily(events, days * 7, day=7)
    assert_daily(events, days * 86400 + 1.7e9, day=86400)


@seeded
@given(st.integers(0, 2**32), st.floats(0.001, 0.7))
def test_any_share_of_rows_may_keep_their_time_of_day(events, seed, share):
    exact = np.random.default_rng(seed).random(len(events)) < share
    assert_daily(events, dates(events.time // 1 + exact * (events.time % 1).clip(upper=0.98)))


@seeded
@given(st.integers(0, 2**32), st.integers(1, 40))
def test_a_few_rows_spelled_otherwise_change_nothing(events, seed, count):
    rng, days = np.random.default_rng(seed), dates(events.time // 1)
    spelled = days.dt.strftime("%d/%m/%Y")
    for row in rng.choice(len(events), count):
        spelled[row] = days[row].strftime(
            rng.choice(["%Y-%m-%d", "%a %d/%m/%y 00:00:01", "%b %d, %Y 9:15 AM"])
        )
    assert_daily(events, spelled)


@pytest.mark.parametrize("hour", ["12:00:00", "23:59:59"])
def test_dates_that_were_given_an_hour(events, hour):
    stamps = dates(events.time).dt
    assert_daily(events, stamps.strftime("%F %T").where(events.node < 15, stamps.strftime(f"%F {hour}")))


def test_months_and_crawls_at_uneven_times(events):
    day = (events.time // 1).astype(int)
    months = pd.Series((day.to_numpy() + np.datetime64("1990-01")).astype("datetime64[s]"))
    rounds = day + np.random.default_rng(2).uniform(0, 0.4, 500)[day]
    clean = tc.read_cascades(events.assign(time=day))
    for times, ticks in [
        (months + pd.to_timedelta(events.node, unit="s"), (28, 31)),
        (dates(rounds + events.node * SECOND), (0.6, 1.4)),
    ]:
        found, tick, _ = on_its_clock(tc.read_cascades(events.assign(time=times)))
        assert ticks[0] <= tick <= ticks[1]
        assert np.array_equal(np.sign(np.diff(found.time)), np.sign(np.diff(clean.time)))


def test_a_few_dates_do_not_cost_the_others_their_precision(events):
    coarse = events.node == 4
    read = tc.read_cascades(events.assign(time=dates(events.time.mask(coarse, events.time // 1))))
    found, tick, why = on_its_clock(read)
    meant = events.assign(time=dates(events.time.mask(coarse, events.time // 1 + 0.5)))
    assert tick == 0 and f"{coarse.sum()} times are coarser" in why
    error = found.events().time - meant.sort_values(["cascade", "time"], ignore_index=True).time
    assert error.abs().max() <= pd.Timedelta("1ms")


def test_dates_that_leave_nothing_to_learn_are_named_as_the_cause(events):
    quick = events.cascade + 0.1 + events.cascade / 500 + since_start(events) / 100
    read = tc.read_cascades(events.assign(time=dates(quick.mask(events.node % 2 == 0, quick // 1))))
    with pytest.raises(tc.InputError, match=r"pile up every 1 d.*`tick` 0"):
        on_its_clock(read)


def test_dates_among_quick_cascades_are_found(events):
    quick = events.assign(
        time=events.time.groupby(events.cascade).transform("min") + since_start(events) / 100
    )
    assert_daily(quick, dates(quick.time.mask(quick.node % 2 == 0, quick.time // 1)))


def test_an_era_keeps_its_events_under_a_crawl(events):
    crawled = events.assign(time=dates(events.time // 1 + 0.125 + events.node * SECOND))
    read = tc.read_cascades(crawled, start="2023-06-01", end="2023-10-01")
    found = on_its_clock(read)[0]
    counted = (found.time >= found.begin[found.cascade]) & (found.time <= found.end[found.cascade])
    assert counted.sum() == crawled.time.between("2023-06-01", "2023-10-01").sum()


EXACT = {
    "plain": lambda e: dates(e.time),
    "working hours": lambda e: dates(e.time // 1 + (9 + e.time % 1 * 8) / 24),
    "each begun at nine": lambda e: dates(e.cascade + 0.375 + since_start(e) / 300),
    "each begun on a whole number": lambda e: e.cascade + since_start(e),
    "counted from the start": since_start,
    "slower and slower": lambda e: (since_start(e) > 0) * (1 + e.cascade / 9 + since_start(e) / 100),
    "heavy tails": lambda e: np.expm1(2 * since_start(e)),
}


@pytest.mark.parametrize("form", EXACT)
def test_exact_times_are_left_alone(events, form):
    read = tc.read_cascades(events.assign(time=EXACT[form](events)))
    assert on_its_clock(read)[:2] == (read, 0)


def test_one_odd_row_leaves_the_network(events):
    days = events.time // 1
    days[7] += SECOND
    edges = tc.fit(events.assign(time=dates(days)), kernel="exponential", chains=2, draws=40).edges()
    found = set(zip(edges.source.astype(int), edges.target.astype(int), strict=True))
    assert len(found ^ {(node, (node + 1) % 30) for node in range(30)}) <= 3


def test_ties_between_duplicated_nodes_are_no_clock(events):
    copies = events[(events.node < 10) & (events.cascade % 5 > 0)]
    duplicated = pd.concat(
        [events, copies.assign(node=copies.node + 100), copies.assign(node=copies.node + 200)]
    )
    assert on_its_clock(tc.read_cascades(duplicated))[1] == 0
    assert on_its_clock(tc.read_cascades(duplicated.assign(time=duplicated.time // 1)))[1] == 1
