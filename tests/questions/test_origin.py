from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app
from tcascade.hazard.origin import origin_log_odds

NODES, WINDOW = 6, 3.0
SAVED = sorted(path.parent for path in (Path(__file__).parents[1] / "storage").glob("format-*/*/fit.json"))


def spread(rates, count, rng):
    """Cascades with Rayleigh delays from a random node each."""
    with np.errstate(divide="ignore"):
        delay = np.sqrt(2 * rng.exponential(size=(count, NODES, NODES)) / rates)
    time = np.where(np.eye(NODES)[rng.integers(NODES, size=count)], 0, np.inf)
    for _ in range(NODES):
        time = np.minimum(time, (time[:, :, None] + delay).min(1))
    cascade, node = np.nonzero(time < WINDOW)
    return pd.DataFrame({"cascade": cascade, "node": node, "time": time[cascade, node], "end": WINDOW})


def brute_force(rates, events):
    """The density of one cascade's events for each unseen origin, summed over a fine grid of starts."""
    density, starts = np.zeros(NODES), events.time.min() - np.arange(0.002, 8, 0.004)
    for origin in np.setdiff1d(range(NODES), events.node):
        time = np.full((len(starts), NODES), WINDOW)
        time[:, events.node], time[:, origin] = events.time, starts
        delay = np.maximum(time[:, None] - time[:, :, None], 0)
        hazard = (rates * delay).sum(1)[:, events.node].prod(1)
        density[origin] = hazard @ np.exp(-(rates * delay**2 / 2).sum((1, 2)))
    return density / density.sum()


@pytest.fixture(scope="module")
def tiny():
    """A fit, its rates, and new cascades both whole and without their starts."""
    rng = np.random.default_rng(0)
    rates = rng.uniform(0.1, 0.6, (NODES, NODES)) * (rng.random((NODES, NODES)) < 0.5) * (1 - np.eye(NODES))
    fit = tc.fit(
        tc.read_cascades(spread(rates, 3000, rng)), model="netrate", kernel="rayleigh", penalty=0.01, jobs=1
    )
    edges, fitted = fit.edges(), np.zeros_like(rates)
    fitted[edges.source.astype(int), edges.target.astype(int)] = edges.rate
    whole = spread(rates, 80, rng)
    return fit, fitted, whole, whole[whole.time > 0]


@pytest.fixture(scope="module")
def exact(tiny):
    return np.array([brute_force(tiny[1], events) for _, events in tiny[3].groupby("cascade")])


def test_the_likelihood_of_each_origin_is_that_of_brute_force(tiny, exact):
    fit, *_, rest = tiny
    cascades = fit.conform(rest)
    absent = np.ones(exact.shape, bool)
    absent[cascades.cascade, cascades.node] = False
    odds = np.zeros(exact.shape)
    odds[absent] = np.exp(
        origin_log_odds(fit.process, cascades, *absent.nonzero(), np.zeros(absent.sum(), bool), False)
    )
    assert odds / odds.sum(1, keepdims=True) == pytest.approx(exact, abs=0.01)


def test_the_probabilities_are_those_of_brute_force(tiny, exact):
    fit, *_, rest = tiny
    found = fit.origin(rest, NODES, missed=True).astype({"cascade": int, "node": int})
    found = found.pivot(index="cascade", columns="node", values="probability").fillna(0).to_numpy()
    assert abs(found - exact).sum(1).mean() / 2 < 0.05


def test_a_file_shows_whether_its_starts_were_seen(tiny):
    fit, _, whole, rest = tiny
    began = whole[whole.time == 0].set_index("cascade").node.astype(str).rename(str)
    for events, least in ((whole, 0.95), (rest, 0.6)):
        best = fit.origin(events, 1)
        right = (best.node == best.cascade.map(began)).mean()
        assert right > least and best.probability.mean() == pytest.approx(right, abs=0.12)


def test_a_habitual_origin_is_known_by_its_audience_with_no_network():
    rng, rows = np.random.default_rng(0), []
    for cascade in range(240):
        outlet = cascade % 4
        fans = np.union1d(rng.choice(np.arange(outlet, 60, 4), 4), rng.choice(60, 2))
        rows += [
            (cascade, f"outlet {outlet}", cascade),
            *((cascade, fan, cascade + rng.random()) for fan in fans),
        ]
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"]).astype({"node": str})
    old, new = events[events.cascade < 200], events[(events.cascade >= 200) & (events.time > events.cascade)]
    fit = tc.fit(
        tc.read_cascades(old), model="netrate", kernel="exponential", penalty=1e9, background=True, jobs=1
    )
    best = fit.origin(new, 1)
    assert (best.node == [f"outlet {cascade % 4}" for cascade in range(200, 240)]).mean() > 0.85


def test_a_first_node_that_the_fit_has_never_seen_can_be_the_origin(tiny):
    fit, _, whole, _ = tiny
    events = whole.astype({"node": str})
    events.loc[(events.cascade == 0) & (events.time == 0), "node"] = "stranger"
    assert fit.origin(events).node[0] == "stranger"
    assert "stranger" not in set(fit.origin(events, missed=True).node)
    with pytest.raises(tc.InputError, match="knows none of the nodes"):
        fit.origin(events[events.node == "stranger"])


def test_a_stranger_is_the_one_suspect_where_every_known_node_comes_later(tiny):
    events = pd.DataFrame({"cascade": 0, "node": ["stranger", *"012345"], "time": np.arange(7) / 10})
    assert tiny[0].origin(events).node.tolist() == ["stranger"]


def test_with_a_missed_start_no_node_of_the_events_is_named(tiny):
    crowded = pd.DataFrame({"cascade": [0] * NODES + [1] * 4, "node": [*range(NODES), 0, 1, 2, 3], "time": 0})
    found = tiny[0].origin(crowded, missed=True)
    assert set(zip(found.cascade, found.node, strict=True)) == {("1", "4"), ("1", "5")}


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: folder.name)
def test_any_saved_fit_gives_each_cascade_an_origin(folder):
    fit = tc.load(folder)
    found = fit.origin(fit.cascades, 20)
    totals = found.groupby("cascade").probability.sum()
    assert len(totals) == len(fit.cascades) and totals.between(0.5, 1 + 1e-9).all()


def test_the_command_prints_each_cascades_best(tiny, tmp_path):
    fit, *_, rest = tiny
    fit.save(tmp_path / "fit")
    rest.to_csv(tmp_path / "new.csv", index=False)
    arguments = ["origin", str(tmp_path / "fit"), str(tmp_path / "new.csv"), "--top", "1", "--missed"]
    header, *lines = CliRunner().invoke(app, arguments).stdout.splitlines()
    assert header == "cascade,node,probability"
    assert [line.split(",")[1] for line in lines] == fit.origin(rest, 1, missed=True).node.tolist()
