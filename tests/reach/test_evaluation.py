"""Splitting, scoring and comparing fits, through the API and the command line."""

import logging
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tcascade as tc

EXACT = {"model": "netrate", "penalty": 1, "terms": ["background"]}  # this needs no pilot


@pytest.fixture(scope="module")
def world():
    return tc.simulate(
        nodes=32, edges=60, cascades=400, model="netrate", kernel="rayleigh", window=3, span=900
    )


@pytest.fixture(scope="module")
def halves(world):
    return tc.split(world.cascades, 0.25)


@pytest.fixture(scope="module")
def fits(halves):
    return {kernel: tc.fit(halves[0], kernel=kernel, **EXACT) for kernel in ("exponential", "rayleigh")}


def events(seed, count=30):
    rng = np.random.default_rng(seed)
    rows = [(c, n, 10 * c + 4 * k) for c in range(count) for k, n in enumerate(rng.permutation(8)[:5])]
    return pd.DataFrame(rows, columns=["cascade", "node", "time"]).astype({"node": str})


def test_a_split_by_time_keeps_the_future_out_of_training():
    training, test = tc.split(tc.read_cascades(events(0)))
    assert sorted(test.names.astype(int)) == list(range(24, 30))
    assert training.events().time.max() <= test.origin.min() == 240
    assert len(tc.split(tc.read_cascades(events(0)), overlap=True)[0].node) == 24 * 5 > len(training.node)


def test_folds_test_each_cascade_once():
    pairs = tc.folds(tc.read_cascades(events(0)), 4)
    assert sorted(int(name) for _, test in pairs for name in test.names) == list(range(30))
    assert all(
        len(set(training.names) | set(test.names)) == len(training) + len(test) == 30
        for training, test in pairs
    )


@pytest.mark.parametrize("cut", [tc.split, lambda cascades: tc.folds(cascades, 5)[0]])
def test_changing_a_test_cascade_s_outcome_changes_no_prediction(cut):
    before = events(1)
    tested = before.cascade.astype(str).isin(cut(tc.read_cascades(before))[1].names) & (before.index % 5 > 0)
    after = before.assign(node=before.node.mask(tested, "new" + before.node), time=before.time + 999 * tested)
    graph = pd.DataFrame({"source": ["0", "1", "2"], "target": ["1", "new2", "3"]})
    found = []
    for rows in (before, after):
        training, test = cut(tc.read_cascades(rows, graph=graph))
        found.append(tc.fit(training, model="reach").predict(test.until(0.0)))
    pd.testing.assert_frame_equal(*found)


def test_splits_that_cannot_be_made_are_refused():
    cascades = tc.read_cascades(events(0))
    with pytest.raises(tc.InputError, match="same time"):
        tc.split(replace(cascades, origin=np.zeros(30)))
    with pytest.raises(tc.InputError, match="between 0 and 1"):
        tc.split(cascades, 20)
    with pytest.raises(tc.InputError, match="31 folds"):
        tc.folds(cascades, 31)


def test_edge_scores_equal_set_arithmetic(world, fits):
    fit = fits["rayleigh"]
    truth = pd.concat([world.edges, pd.DataFrame({"source": ["nobody"], "target": ["0"], "rate": [1.0]})])
    scores = fit.evaluate(truth=truth).scores
    true, found = (
        {(s, t): r for s, t, r in each[["source", "target", "rate"]].to_numpy()}
        for each in (world.edges, fit.edges())
    )
    right, ours = len(true.keys() & found.keys()), scores.loc["netrate"]
    error = sum(abs(true.get(pair, 0) - found.get(pair, 0)) for pair in true.keys() | found.keys())
    assert (ours.precision, ours.recall) == pytest.approx((right / len(found), right / (len(true) + 1)))
    assert ours.f1 == pytest.approx(2 / (1 / ours.precision + 1 / ours.recall))
    assert ours.mae == pytest.approx(error / len(fit.cascades.nodes) ** 2)
    assert scores.average_precision.idxmax() == "netrate"
    assert list(scores.index) == ["netrate", "shared credit", "credit to the source"]


def test_forecast_scores_equal_a_plain_loop(halves, fits):
    fit, test = fits["rayleigh"], halves[1]
    guess = np.random.default_rng(0).random(len(fit.cascades.nodes))

    class Fixed(tc.Process):
        def forecast(self, begun, horizon, rng):
            probability = np.tile(guess, (len(begun), 1))
            return tc.Forecast(probability, probability, np.tile([0, 2], (len(begun), 1)))

    ours = replace(fit, estimate=replace(fit.estimate, process=Fixed())).evaluate(events=test, horizon=2)
    chance, losses, firsts, covered, top = dict(zip(fit.cascades.nodes, guess, strict=True)), [], [], [], []
    for _, rows in test.events().groupby("cascade"):
        order = sorted(set(chance) - {rows.node.iloc[0]}, key=chance.get, reverse=True)
        reached = set(rows.node[rows.time <= rows.time.min() + 2][1:])
        losses.append(-sum(np.log(chance[n] if n in reached else 1 - chance[n]) for n in order))
        firsts += [1 / (1 + min(map(order.index, reached)))] if reached else []
        covered.append(len(reached) <= 2)
        for node in rows.node[1:]:
            top.append(order.index(node) < 10)
            order.remove(node)
    scores = ours.scores.loc["netrate", ["log_loss", "prp@1", "size_covered", "hits@10"]]
    np.testing.assert_allclose(scores, [np.mean(each) for each in (losses, firsts, covered, top)])
    assert "log_likelihood" not in ours.scores


def test_a_cascade_cut_short_is_forecast_only_as_far_as_it_was_watched(halves, fits):
    watched = np.random.default_rng(0).uniform(0.1, 3, len(halves[1]))
    found = fits["rayleigh"].evaluate(events=halves[1].until(watched), next_events=0).by_cascade
    ours = found[found.method == "netrate"].set_index("cascade").loc[halves[1].names]
    assert ((watched / 1.5 < ours.horizon) & (ours.horizon <= watched)).all()
    assert ours.expected.sum() == pytest.approx(ours.reached.sum(), rel=0.3)


def test_training_cascades_are_refused_or_left_out(world, halves, fits, caplog):
    with pytest.raises(tc.InputError, match="used in training"):
        fits["rayleigh"].evaluate(events=halves[0])
    with caplog.at_level(logging.WARNING, "tcascade"):
        table = tc.compare(fits, world.cascades)
    assert "300 of these cascades" in caplog.text
    pd.testing.assert_frame_equal(table, tc.compare(fits, halves[1]))
    same_ids = tc.simulate(world.edges, cascades=300, kernel="rayleigh", window=3, seed=1).cascades
    assert tc.compare(fits, same_ids).cascades.iloc[0] == 300


def test_the_true_kernel_wins_by_paired_differences(halves, fits):
    table = tc.compare(fits, halves[1])
    wrong, right = (fit.process.log_likelihood(fit.conform(halves[1])) for fit in fits.values())
    assert list(table.index) == ["rayleigh", "exponential"]
    assert table.difference.iloc[1] == pytest.approx((wrong - right).mean())
    assert table.difference_se.iloc[1] == pytest.approx((wrong - right).std(ddof=1) / np.sqrt(len(right)))
    assert table.difference.iloc[1] < -2 * table.difference_se.iloc[1]


def test_fits_are_compared_in_the_shortest_window(halves, fits):
    short = tc.fit(halves[0].until(1.0), kernel="rayleigh", **EXACT)
    table, long = tc.compare([fits["rayleigh"], short], halves[1]), fits["rayleigh"]
    expected = long.process.log_likelihood(long.conform(halves[1]).until(1.0)).mean()
    assert table.log_likelihood["fit 1"] == pytest.approx(expected)


def test_fits_that_cannot_be_compared_are_refused(halves, fits):
    fit = fits["rayleigh"]

    class Stepwise(tc.Process):
        def log_likelihood(self, cascades):
            return np.zeros(len(cascades))

    others = {
        "different nodes": replace(fit, cascades=fit.cascades.aligned(fit.cascades.nodes[1:])),
        "times are in": replace(fit, cascades=replace(fit.cascades, unit="s")),
        "different things": replace(fit, estimate=replace(fit.estimate, process=Stepwise())),
        "no likelihood": replace(fit, estimate=replace(fit.estimate, process=tc.Process())),
    }
    for reason, other in others.items():
        with pytest.raises(tc.InputError, match=reason):
            tc.compare([fit, other], halves[1])


def test_the_commands_split_score_and_compare(world, fits, tmp_path):
    def run(line):
        command = [sys.executable, "-c", "from tcascade.cli.main import run; run()", *line.split()]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    world.save(tmp_path)
    for name, fit in fits.items():
        fit.save(tmp_path / name)
    assert "100 cascades" in run("split events.csv --out s --test 0.25").stdout
    assert "exists" in run("split events.csv --out s").stderr
    assert "uses" in run("evaluate rayleigh --truth edges.csv --out edges.csv").stderr
    assert "hits@10" in run("evaluate rayleigh --events s/test/events.csv --out scores.csv").stdout
    assert run("compare exponential rayleigh --events s/test/events.csv --out ranks.csv").returncode == 0
    scores, ranks = pd.read_csv(tmp_path / "scores.csv"), pd.read_csv(tmp_path / "ranks.csv")
    assert ranks.fit[0] == "rayleigh"
    assert ranks.log_likelihood[0] == pytest.approx(scores.log_likelihood[0])
