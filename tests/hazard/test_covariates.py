"""Covariates and eras: their effects are recovered from a simulator that shares no code with the product."""

import numpy as np
import pandas as pd
import pytest
from hazard_support import f1, with_covariates

import tcascade as tc

NODES, CASCADES, CHANGE = 30, 420, 50
TRUTH = {
    ("edge", "near"): 2.5,
    ("edge", "difference in side"): -2.0,
    ("adoption", "wealth"): 0.05,
    ("adoption", "unrest"): 0.8,
    ("adoption", "kind=urgent"): 0.7,
}


@pytest.fixture(scope="module")
def world():
    """By year. Half of the edges stop or start in the year CHANGE, and each node's unrest changes twice."""
    rng = np.random.default_rng(0)
    wealth, side, unrest = rng.normal(50, 10, NODES), np.arange(NODES) % 2, rng.integers(2, size=(3, NODES))
    near, urgent = rng.random((NODES, NODES)) < 0.12, np.arange(CASCADES) % 3 == 0
    odds = -2.8 + 2.5 * near - 2.0 * (side[:, None] != side)
    linked, fate = (
        (rng.logistic(size=odds.shape) < odds) & ~np.eye(NODES, dtype=bool),
        rng.integers(4, size=odds.shape),
    )
    starts, years = rng.integers(0, 85, CASCADES), np.full((CASCADES, NODES), np.inf)
    eagerness = np.exp(0.05 * (wealth - 50) + 0.8 * unrest)
    waits = rng.exponential(size=years.shape) / eagerness[np.digitize(starts, [30, 65])]
    years[np.arange(CASCADES), waits.argmin(1)] = 0
    for age in range(1, 16):
        now, pull = starts + age, 0.25 * np.exp(-np.maximum(age - years, 0) / 2) * (years < age)
        hazard = np.where(now[:, None] < CHANGE, pull @ (linked & (fate != 0)), pull @ (linked & (fate != 1)))
        hazard += 0.006 * eagerness[np.digitize(now, [30, 65])] * np.exp(0.7 * urgent[:, None])
        years[np.isinf(years) & (rng.exponential(size=years.shape) < hazard)] = age
    cascade, node = np.nonzero(np.isfinite(years))
    events = pd.DataFrame({"cascade": cascade, "node": node, "time": starts[cascade] + years[cascade, node]})
    nodes = pd.DataFrame({"node": range(NODES), "wealth": wealth, "side": np.where(side, "east", "west")})
    data = tc.read_cascades(
        events,
        window=15,
        node_covariates=pd.concat(
            [nodes.assign(time=t, unrest=each) for t, each in zip([0, 30, 65], unrest, strict=True)]
        ),
        pair_covariates=pd.DataFrame(np.argwhere(near), columns=["source", "target"]).assign(near=1),
        cascade_covariates=pd.DataFrame(
            {"cascade": range(CASCADES), "kind": np.where(urgent, "urgent", "plain")}
        ),
    )
    edges = pd.DataFrame(np.argwhere(linked).astype(str), columns=["source", "target"]).assign(
        fate=fate[linked]
    )
    return tc.fit(data, eras=CHANGE, differences="side", draws=50, chains=2), edges


def test_effects_are_recovered_in_the_covariates_own_units(world):
    found = world[0].effects().set_index(["on", "covariate"])
    truth = pd.Series(TRUTH | {("adoption", "unrest (node's mean)"): 0.8}).reindex(
        found.index, fill_value=0.0
    )
    assert ((found["mean"] - truth).abs() < found.high - found.low).all(), found
    assert all(found.low[key] * value > 0 and found.high[key] * value > 0 for key, value in TRUTH.items()), (
        found
    )
    draws = world[0].to_arviz(predictive=0).posterior["effects"].sel(effect="near on edge")
    assert float(draws.mean()) == pytest.approx(found["mean"]["edge", "near"], abs=0.1)


def test_each_era_has_its_own_network_and_the_changes_are_the_real_ones(world):
    fit, truth = world
    assert f1(fit.edges(at=CHANGE - 1), truth[truth.fate != 0]) > 0.85
    assert f1(fit.edges(at=CHANGE), truth[truth.fate != 1]) > 0.85
    changes = fit.changes()
    assert set(changes.era) == {str(CHANGE)}
    for fate, change in enumerate(["appeared", "vanished"]):
        assert f1(changes[changes.change == change], truth[truth.fate == fate]) > 0.75
    before, after, whole = (fit.nodes(at=at).set_index("node") for at in (0, 99, None))
    assert (before.events + after.events).sub(whole.events).eq(0).all()
    assert dict(fit.to_networkx(at=0).nodes(data="events")) == before.events.to_dict()
    assert (before.given + after.given).sum() == pytest.approx(whole.given.sum(), rel=0.05)
    parents = fit.parents().merge(fit.cascades.events()).query("probability > 0.5")
    vanished = parents.merge(
        truth[truth.fate == 1], left_on=["parent", "node"], right_on=["source", "target"]
    )
    assert (vanished.time < CHANGE).mean() > 0.9


def test_forecasts_use_a_new_cascades_covariates_and_survive_saving(world, tmp_path):
    world[0].save(tmp_path)
    new = tc.read_cascades(
        pd.DataFrame({"cascade": ["a", "b"], "node": "3", "time": 100}),
        cascade_covariates=pd.DataFrame({"cascade": ["a", "b"], "kind": ["urgent", "plain"]}),
    )
    ours, theirs = (each.predict(new, horizon=3, top=NODES, seed=1) for each in (world[0], tc.load(tmp_path)))
    pd.testing.assert_frame_equal(ours, theirs)
    pd.testing.assert_frame_equal(world[0].changes(0), tc.load(tmp_path).changes(0))
    sizes = ours.groupby("cascade").probability.median()
    assert sizes["a"] / sizes["b"] == pytest.approx(np.exp(0.7), rel=0.3)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"eras": 99}, "no adoptions"),
        ({"eras": "soon"}, "soon"),
        ({"eras": 5, "method": "map"}, "`eras` only with `method` gibbs"),
        ({"differences": "size"}, "'size' is not a node covariate"),
        ({"method": "svi"}, "pairs have no part"),
        ({"penalty": 1}, "nodes have no part"),
        ({"model": "reach"}, "takes no `node_covariates`"),
    ],
)
def test_what_would_be_ignored_is_refused(options, cause):
    with pytest.raises(tc.InputError, match=cause):
        tc.fit(with_covariates(0), **options)
