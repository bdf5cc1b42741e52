from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from tcascade_time_varying import TimeVarying, example, rates_over_time
from tcascade_time_varying.recipe import app
from typer.testing import CliRunner

import tcascade as tc
from tcascade.testing import check_model


@pytest.fixture(scope="module")
def world():
    return example.simulate(seed=1)


@pytest.fixture(scope="module")
def fit(world):
    return tc.fit(world[0], "time-varying", kernel="exponential")


def test_it_is_listed():
    listed = {(entry.kind, entry.name) for entry in tc.plugins() if entry.package == "tcascade-time-varying"}
    assert listed == {("model", "time-varying"), ("recipe", "rates-over-time")}


def test_it_conforms():
    check_model(TimeVarying(knots=4), methods=["map", "gibbs"])


def test_it_recovers_edges_that_appear_and_vanish_better_than_a_static_fit(world, fit):
    cascades, truth = world
    static = example.held_constant(tc.fit(cascades, "netrate", kernel="exponential"), example.MIDDLES)
    ours, theirs = (example.score(each, truth) for each in (rates_over_time(fit, example.MIDDLES), static))
    assert ours["f1"] > max(0.95, theirs["f1"] + 0.15)
    assert ours["relative_error"] < theirs["relative_error"] / 2


def test_it_predicts_held_out_cascades_better_than_a_static_fit(world):
    training, test = tc.folds(world[0])[0]
    fits = {name: tc.fit(training, name, kernel="exponential") for name in ("time-varying", "netrate")}
    static = tc.compare(fits, test).loc["netrate"]
    assert static.difference < -3 * static.difference_se


def test_a_knot_is_a_topic_of_its_own(fit):
    rates = rates_over_time(fit)
    first = fit.edges(topic="knot1").merge(rates[rates.time == rates.time.min()], on=["source", "target"])
    assert len(first) == len(fit.edges())
    assert first.rate_x.to_numpy() == pytest.approx(first.rate_y.to_numpy(), rel=1e-5)
    assert ((first.rate_low <= first.rate_x) & (first.rate_x <= first.rate_high)).all()


def test_forecasts_follow_the_start_of_the_cascade(world, fit):
    edges = world[1].query("life == 'appears' and rate > 0")[["source", "target", "rate"]].drop_duplicates()

    def chance(start):
        new = pd.DataFrame({"cascade": edges.source, "node": edges.source, "time": start}).drop_duplicates()
        found = fit.predict(new, horizon=0.5).rename(columns={"cascade": "source", "node": "target"})
        return edges.merge(found).probability.mean()

    once_there = (1 - np.exp(-0.5 * edges.rate)).mean()
    assert chance(50) < once_there / 3
    assert chance(5000) == pytest.approx(once_there, rel=0.25)


def test_a_saved_fit_of_dates_gives_its_rates_by_date(tmp_path):
    events = example.simulate(16, 600)[0].events()
    events["time"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(events.time, "D")
    fit = tc.fit(tc.read_cascades(events, window="3d"), "time-varying:knots=3", kernel="exponential")
    fit.save(tmp_path / "fit")
    result = CliRunner().invoke(app, [str(tmp_path / "fit"), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0, result.exception
    rates = pd.read_csv(tmp_path / "out" / "rates.csv", parse_dates=["time"])
    assert rates.time.dt.year.unique().tolist() == [2020, 2021]
    assert rates.rate.to_numpy() == pytest.approx(fit.edges().filter(like="alpha_").to_numpy().ravel())
    assert rates_over_time(fit, ["2019-06-01"]).rate.to_numpy() == pytest.approx(fit.edges().alpha_knot1)


def test_bad_input_is_refused(world):
    with pytest.raises(tc.InputError, match="whole number"):
        tc.fit(world[0], "time-varying:knots=2.5")
    with pytest.raises(tc.InputError, match="all start together"):
        tc.fit(replace(world[0], origin=np.zeros(len(world[0]))), "time-varying")
