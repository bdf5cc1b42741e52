import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.testing import check_prior, check_term

NODES, CASCADES, WINDOW = 24, 300, 30.0
SENIORS = 6  # they came first, and only they have edges
QUICK = {"kernel": "decay:scale=1", "chains": 2, "draws": 30, "jobs": 1}
WITHOUT = ["groups", "peers", "shocks", "delays"]


def in_rush(times):
    return times.dt.days_in_month - times.dt.day < 3


@pytest.fixture(scope="module")
def world():
    """Hour by hour on pandas' calendar: events with their true causes, the node list and the edges."""
    rng, rows = np.random.default_rng(0), []
    hours = pd.Series(pd.date_range("2024-01-01", periods=24 * 400, freq="h"))
    rush = np.flatnonzero(in_rush(hours))
    edges = [(j, int(i)) for j in range(SENIORS) for i in rng.choice(range(SENIORS, NODES), 5, replace=False)]
    for cascade in range(CASCADES):
        start, first = int(rng.integers(24 * 365)), int(rng.integers(NODES))
        later = rush[rush >= start] - start
        waits = rng.exponential(24 * 10, NODES)  # in hours of rush
        found = {i: (later[int(w)] + w % 1, "rush") for i, w in enumerate(waits) if w < len(later)}
        found[first] = (0.0, "source")
        for j, i in edges:
            if j in found and (pull := rng.exponential()) < 1:
                edge = (found[j][0] - 24 * np.log1p(-pull), "edge")
                found[i] = min(found.get(i, edge), edge)
        rows += [(cascade, f"n{i:02}", start + t, why) for i, (t, why) in found.items() if t < 24 * WINDOW]
    events = pd.DataFrame(rows, columns=["cascade", "node", "time", "cause"])
    events["time"] = hours[0] + pd.to_timedelta(events["time"], unit="h").dt.round("s")
    names = [f"n{i:02}" for i in range(NODES)]
    nodes = pd.DataFrame({"node": names, "start": pd.date_range("2000-01-01", periods=NODES, freq="YS")})
    return events, nodes, {(names[j], names[i]) for j, i in edges}


@pytest.fixture(scope="module")
def fit(world, tmp_path_factory):
    """Made on the command line, and opened again."""
    folder = tmp_path_factory.mktemp("workplace")
    world[0].drop(columns="cause").to_csv(folder / "events.csv", index=False)
    world[1].to_csv(folder / "nodes.csv", index=False)
    command = "fit events.csv --nodes nodes.csv --window 30d --term month-end --prior seniority --out fit"
    options = [f"--{name}={value}" for name, value in QUICK.items()] + [
        f"--without={name}" for name in WITHOUT
    ]
    subprocess.run([sys.executable, "-m", "tcascade", *command.split(), *options], cwd=folder, check=True)
    return tc.load(folder / "fit")


def test_they_conform(fit):
    check_term("month-end")
    check_prior("seniority", fit.cascades)


def test_they_say_what_they_need():
    undated = tc.simulate("random", nodes=8, cascades=20).cascades
    with pytest.raises(tc.InputError, match="month-end does not apply"):
        tc.fit(undated, terms=["month-end"])
    with pytest.raises(tc.InputError, match="needs `nodes`"):
        tc.fit(undated, prior="seniority")


def test_the_rush_the_edges_and_the_seniors_lead_are_found(world, fit):
    events, _, edges = world
    assert "month-end" in fit.info["terms"] and fit.info["prior"] == "seniority"
    true_share = (events.cause[events.cause != "source"] == "rush").mean()
    assert fit.info["shares"]["month-end"] == pytest.approx(true_share, abs=0.04)
    assert len(set(zip(fit.edges().source, fit.edges().target, strict=True)) ^ edges) <= 2
    assert fit.info["parameters"]["sender_seniority"] > 1


def test_they_are_recovered_from_the_fits_own_simulation(world, fit):
    simulated = tc.simulate(fit=fit, cascades=CASCADES).cascades
    real, again = (in_rush(data.events().time[~data.is_source]).mean() for data in (fit.cascades, simulated))
    assert again == pytest.approx(real, abs=0.04)
    refit = tc.fit(simulated, terms=["month-end"], prior="seniority", without=WITHOUT, **QUICK)
    assert refit.info["shares"]["month-end"] == pytest.approx(fit.info["shares"]["month-end"], abs=0.05)
    assert refit.info["parameters"]["sender_seniority"] > 1
