from dataclasses import replace

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hazard_support import (
    CUMULATIVE,
    MODELS,
    dense_problem,
    dense_rates,
    objective,
    random_cascades,
    random_tables,
)

import tcascade as tc


def convex_optimum(problem, penalty):
    exposure, rows = problem
    alpha = cp.Variable((exposure.shape[0] ** 2, exposure.shape[2]), nonneg=True)
    flat = cp.vec(alpha, order="C")
    loss = exposure.ravel() @ flat - cp.sum(cp.log(rows.reshape(len(rows), -1) @ flat))
    return cp.Problem(cp.Minimize(loss + penalty * cp.sum(cp.norm(alpha, 2, axis=1)))).solve(cp.CLARABEL)


def check_optimal(data, model, kernel, penalty, **options):
    fit, problem = (
        tc.fit(data, model, kernel=kernel, penalty=penalty, **options),
        dense_problem(data, model, kernel),
    )
    assert fit.info["converged"]
    assert fit.info["objective"] == pytest.approx(objective(problem, dense_rates(fit), penalty), abs=1e-8)
    assert fit.info["objective"] == pytest.approx(convex_optimum(problem, penalty), abs=1e-4)
    assert fit.edges().transmissions.sum() == pytest.approx(len(problem[1]))
    return fit


@pytest.mark.parametrize("kernel", CUMULATIVE)
@pytest.mark.parametrize("model", MODELS)
def test_optimum_matches_cvxpy(model, kernel):
    check_optimal(random_cascades(MODELS.index(model)), model, kernel, 0.3)


@pytest.mark.parametrize("penalty", [0.0, 1e-3, 30.0])
def test_any_penalty(penalty):
    check_optimal(random_cascades(7, topics=4), "ptc", "rayleigh", penalty)


@pytest.mark.parametrize("model", ["netrate", "wtc"])
def test_the_papers_algorithm_reaches_the_same_optimum(model):
    check_optimal(random_cascades(8), model, "exponential", 0.5, solver="block-gradient")


GRAPH = pd.DataFrame(
    [(f"n{j}", f"n{i}") for j in range(6) for i in range(6) if (i + 2 * j) % 3], columns=["source", "target"]
)
PRESENCE = pd.DataFrame(
    {
        "node": [f"n{i}" for i in range(7)],
        "start": [0, 0, 2.1, 0, 1.1, 0, 0],
        "end": [99, 4.1, 99, 99, 6.1, 99, 99],
    }
)


@pytest.mark.parametrize(
    "options",
    [
        {"graph": GRAPH},
        {"start": 3.1},
        {"nodes": PRESENCE},
        {"window": None},
        {"graph": GRAPH, "start": 2.0, "nodes": PRESENCE},
    ],
    ids=["graph", "era", "presence", "no window", "all"],
)
def test_who_was_at_risk_when(options):
    check_optimal(random_cascades(9, options, cascades=40), "topic-cascade", "rayleigh", 0.2)


def test_a_window_of_years_loses_no_digits():
    # b is nearly always reached, so its exposure is tiny beside a's total; only the last cascade adds to it.
    rows = [(c, node, c * 1e6 + t) for c in range(30) for node, t in (("a", 0), ("b", 1 + c % 3))]
    data = tc.read_cascades(
        pd.DataFrame([*rows, (30, "a", 1e8)], columns=["cascade", "node", "time"]), end=1e8 + 4
    )
    rate = tc.fit(data, "netrate", kernel="rayleigh", penalty=0).edges().rate.item()
    assert rate == pytest.approx(30 / (10 * (1 + 4 + 9) / 2 + 8), rel=1e-7)


@pytest.mark.parametrize(
    ("model", "simpler", "topics", "scale"),
    [
        ("topic-cascade", "netrate", 1, 1),
        ("wtc", "monet", 1, 1),
        ("monet", "netrate", 3, 1),
        ("wtc", "topic-cascade", 3, 1),
        ("ptc", "topic-cascade", 3, 9),
    ],
)
def test_special_cases(model, simpler, topics, scale):
    """One topic removes the topics, and equal preferences remove w and h."""
    data = random_cascades(3)
    mixes = np.random.default_rng(0).dirichlet(np.ones(topics), len(data))
    data = replace(
        data, topics=mixes, topic_names=tuple("abc"[:topics]), preferences=np.full((6, topics), 1 / topics)
    )
    full = tc.fit(data, model, kernel="rayleigh", penalty=0.3, tolerance=1e-10)
    plain = tc.fit(data, simpler, kernel="rayleigh", penalty=0.3 * scale, tolerance=1e-10)
    np.testing.assert_allclose(dense_rates(full) / scale, dense_rates(plain), atol=1e-5)


def test_unexplained_events_are_counted():
    data = random_cascades(1)
    fit = tc.fit(data, "netrate", kernel="power-law:delta=0.3", penalty=0.1)
    unexplained = (~data.is_source).sum() - len(dense_problem(data, "netrate", "power-law:delta=0.3")[1])
    assert fit.info["dropped"]["events that no earlier node can explain"] == unexplained > 0


def test_a_background_alone_is_events_over_time_at_risk():
    events = random_tables(2)["events"]
    data = tc.read_cascades(events, graph=pd.DataFrame({"source": ["n0"], "target": ["n1"]}), window=3.0)
    fit = tc.fit(data, "netrate", kernel="power-law:delta=50", penalty=1, terms="background")
    at_risk = data.end.sum() - np.bincount(data.node, data.end[data.cascade] - data.time)
    np.testing.assert_allclose(
        fit.process.network.ambient[:, 0], np.bincount(data.node, ~data.is_source) / at_risk, rtol=1e-6
    )
    assert "No pair follows" in fit.describe()


def test_a_fit_that_stops_early_says_so(caplog):
    fit = tc.fit(random_cascades(0, cascades=80), "ptc", kernel="exponential", penalty=0.01, max_iterations=1)
    assert not fit.info["converged"]
    assert (
        fit.info["gap"]
        >= fit.info["objective"]
        - tc.fit(fit.cascades, "ptc", kernel="exponential", penalty=0.01).info["objective"]
        > 0
    )
    assert "--max-iterations" in caplog.text
