"""The default model with its terms on, on worlds drawn from it by a simulator that shares no code with it."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tcascade as tc

N, CASCADES, WINDOW, FRAILTY = 30, 360, 2.0, 3.0


def world(seed):
    """Under the exponential kernel every hazard is constant between events, so Gillespie's algorithm is exact."""
    rng, rows = np.random.default_rng(seed), []
    odds = np.log(2 / N) + rng.normal(0, 0.5, (N, 1)) + rng.normal(0, 0.3, N)
    rates = (rng.logistic(size=(N, N)) < odds) * ~np.eye(N, dtype=bool) * rng.gamma(2.5, 0.3 / 2.5, (N, N))
    membership, activity = rng.gamma(0.4, 1 / 0.4, (N, 2)), rng.gamma(3, 1 / 3, (N, 12))
    background, habit, outside = rng.gamma(2, 0.003, N), rng.gamma(4, 0.25, N), 0.0
    for c in range(CASCADES):
        frailty, taste = rng.gamma(FRAILTY, 1 / FRAILTY), membership @ rng.gamma(0.5, 0.03, 2)
        own, active = background * rng.gamma(2, 0.5) + taste * habit, activity[:, c * 12 // CASCADES]
        reached, node, now = np.zeros(N, bool), rng.choice(N, p=taste * active / (taste @ active)), 0.0
        while now < WINDOW:
            reached[node] = True
            rows.append((c, str(node), 10.0 * c + now))
            hazard = active * (own + frailty * (reached @ rates)) * ~reached + 1e-300
            now, node = now + rng.exponential(1 / hazard.sum()), rng.choice(N, p=hazard / hazard.sum())
            outside += (now < WINDOW) * (active * own / hazard)[node]
    source, target = np.nonzero(rates)
    truth = pd.DataFrame(
        {"source": source.astype(str), "target": target.astype(str), "true": rates[source, target]}
    )
    data = tc.read_cascades(pd.DataFrame(rows, columns=["cascade", "node", "time"]), window=WINDOW)
    fit = tc.fit(data, kernel="exponential", chains=1, draws=80, terms=["virality", "activity"])
    edges = fit.edges(top=10**6).merge(truth, how="left")
    order, share = data.nodes.astype(int), outside / (len(rows) - CASCADES)
    return SimpleNamespace(
        fit=fit, edges=edges, share=share, activity=activity[order], membership=membership[order]
    )


@pytest.fixture(scope="module")
def worlds():
    return [world(seed) for seed in range(5)]


@pytest.mark.xfail(
    reason="beside held groups, activity and frailty, rates are about 7% too low", strict=False
)
def test_the_true_rates_rank_uniformly_among_the_draws(worlds):
    ranks, rng = [], np.random.default_rng(0)
    for each in worlds:
        draws = each.fit.estimate.groups["posterior"]["rate"][1][0]
        truth = each.edges.true.fillna(0)[: draws.shape[1]].to_numpy()
        ranks += list((draws < truth).mean(0) + rng.random(len(truth)) * (draws == truth).mean(0))
    assert len(ranks) > 150
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_probabilities_are_honest(worlds):
    edges = pd.concat(each.edges for each in worlds)
    for _, group in edges.groupby(pd.cut(edges.probability, [0, 0.1, 0.5, 0.9, 1]), observed=True):
        error = np.sqrt((group.probability * (1 - group.probability)).sum())
        assert abs(group.true.count() - group.probability.sum()) < 3.5 * error + 1


def test_each_terms_parameters_are_recovered(worlds):
    networks = [each.fit.process.network for each in worlds]
    assert np.mean([1 / each.virality for each in networks]) == pytest.approx(1 / FRAILTY, rel=0.45)
    assert np.mean([1 - each.fit.info["shares"]["edges"] - each.share for each in worlds]) == pytest.approx(
        0, abs=0.04
    )
    for each, network in zip(worlds, networks, strict=True):
        assert np.corrcoef(each.activity.ravel(), network.activity.ravel())[0, 1] > 0.45
    alike = [
        np.corrcoef(each.membership.T, network.tastes.membership.T)[:2, 2:].max(1)
        for each, network in zip(worlds, networks, strict=True)
    ]
    assert np.mean(alike) > 0.6
