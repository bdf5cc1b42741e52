"""Nodes that only look linked get no edges, and links among such nodes are still found."""

import numpy as np
import pandas as pd
import pytest
from hazard_support import f1, rhythmic_cascades, unlinked

import tcascade as tc

N, CASCADES = 36, 400
GROUP, OWN = np.arange(N) % 3, np.random.default_rng(0).normal(size=N)


def soon(rng, start):
    return rng.lognormal(0, 1, N)


def by_taste(rng):
    return np.where(rng.integers(3) == GROUP, 0.5, 0.02)


def in_bursts(rng, start):
    return rng.uniform(0, 20, 3)[rng.integers(3, size=N)] + rng.exponential(0.1, N)


def by_region(rng, start):
    return rng.uniform(0, 20, 3)[GROUP] + rng.exponential(0.3, N)


def on_weekday(rng, start):
    return (np.arange(N) - np.floor(start)) % 7 - start % 1 + rng.random(N)


WORLDS = {
    "tastes": lambda: unlinked(0, N, CASCADES, by_taste, soon),
    "speeds": lambda: unlinked(
        1, N, CASCADES, lambda rng: 0.2, lambda rng, start: np.exp(OWN) * soon(rng, start)
    ),
    "fixed lags": lambda: unlinked(
        2, N, CASCADES, lambda rng: 0.2, lambda rng, start: np.arange(N) + rng.normal(0, 0.3, N)
    ),
    "shocks": lambda: unlinked(3, N, CASCADES, lambda rng: rng.uniform(0.05, 0.4), in_bursts),
    "regional shocks by the day": lambda: unlinked(4, N, CASCADES, lambda rng: 0.25, by_region).round(
        {"time": 0}
    ),
    "weekdays": lambda: unlinked(5, N, CASCADES, lambda rng: 0.2, on_weekday),
    "hours": lambda: rhythmic_cascades(6, N, CASCADES),
}


@pytest.mark.parametrize("world", WORLDS)
def test_no_influence_gives_no_edges(world):
    fit = tc.fit(WORLDS[world](), chains=2, draws=30)
    assert len(fit.edges()) <= 2
    assert fit.info["shares"]["edges"] < 0.03


@pytest.fixture(scope="module")
def followed():
    """Shared tastes, which each cascade's topic gives away, and twelve nodes that also copy one other."""
    rng, events = np.random.default_rng(7), unlinked(7, N, CASCADES, by_taste, soon)
    group = events.node.str[1:].astype(int).mod(3).groupby(events.cascade).agg(lambda each: each.mode()[0])
    truth = pd.DataFrame(
        {"source": [f"n{i}" for i in range(12)], "target": [f"n{i + 12}" for i in range(12)]}
    )
    copies = events.merge(truth, left_on="node", right_on="source").sample(frac=0.6, random_state=0)
    copies = copies.assign(node=copies.target, time=copies.time + rng.exponential(0.2, len(copies)))
    topics = pd.DataFrame({"cascade": group.index, "topic": np.array(["arts", "sport", "news"])[group]})
    return tc.fit(tc.read_cascades(pd.concat([events, copies[events.columns]]), topics=topics)), truth


def test_influence_is_found_beside_taste(followed):
    fit, truth = followed
    assert f1(fit.edges(), truth) > 0.95
    assert fit.info["shares"]["groups"] > 0.3


def test_the_groups_are_the_planted_ones(followed):
    groups = followed[0].groups()
    assert sorted(groups.topic[:3]) == ["arts", "news", "sport"]
    assert groups.nodes[:3].tolist() == [12, 12, 12]


def test_a_topic_changes_a_forecast_through_the_groups(followed):
    fit = followed[0]
    assert fit.info["model"] == "netrate"
    arts, sport = (
        fit.predict(sources="n35", topic=topic, top=N).set_index("node").probability
        for topic in ("arts", "sport")
    )
    assert arts["n30"] > 2 * sport["n30"]
    assert sport["n31"] > 2 * arts["n31"]


def test_being_early_is_told_from_causing():
    nodes = tc.fit(WORLDS["speeds"](), chains=2, draws=30).nodes().set_index("node")
    assert np.corrcoef(nodes.earliness[[f"n{i}" for i in range(N)]], -OWN)[0, 1] > 0.9
    assert nodes.given.sum() < 0.02 * nodes.events.sum()
    assert (nodes.rank_high - nodes.rank_low > N / 2).mean() > 0.9


def test_an_origins_audience_counts_as_edges_unless_turned_off():
    rng, rows = np.random.default_rng(8), []
    for c in range(120):
        rows += [(c, f"origin{c % 3}", 0.0)]
        rows += [
            (c, f"n{i}", rng.lognormal()) for i in np.flatnonzero((c % 3 == GROUP) & (rng.random(N) < 0.4))
        ]
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    fit, truth = (
        tc.fit(events, chains=2, draws=30),
        pd.DataFrame({"source": [f"origin{g}" for g in GROUP], "target": [f"n{i}" for i in range(N)]}),
    )
    assert "origins" in fit.info["terms"]
    assert f1(fit.edges(), truth) > 0.97
    assert "origins" not in tc.fit(events, without="origins", chains=1, draws=8).info["terms"]
