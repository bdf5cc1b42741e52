"""Every question about a past cascade is answered by its own era's network, here one with closed forms."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from spread_support import network_of

import tcascade as tc
from tcascade.hazard.family import NetRate
from tcascade.hazard.history import ChangingProcess, History
from tcascade.hazard.process import HazardProcess
from tcascade.questions.removal import removal
from tcascade.synthetic.replicas import just_begun

CHANGE, BACKGROUND, REACHED = 100.0, 1e-3, 1 - np.exp(-1)


def cascades_of(*histories):
    rows = [(c, node, time) for c, history in enumerate(histories) for node, time in history.items()]
    nodes = pd.DataFrame({"node": range(4)})
    return tc.read_cascades(pd.DataFrame(rows, columns=["cascade", "node", "time"]), nodes=nodes, window=1)


@pytest.fixture(scope="module")
def process():
    """Nodes 2 and 3 follow node 0 at a rate of 1 until the CHANGE, and node 1 from then on."""
    rates, ambient = np.zeros((4, 4)), np.zeros((4, 3))
    rates[:2, 2:], ambient[:, 0] = 1.0, BACKGROUND
    network = network_of(rates, ambient=ambient)
    on = np.eye(2)[network.source]
    history = History(np.array([CHANGE]), on, 0 * on, on, np.empty(0), np.ones((4, 1)))
    training = cascades_of({0: 0, 2: 0.2, 3: 0.6}, {1: 200, 3: 200.5, 2: 200.9})
    return ChangingProcess.of(HazardProcess(NetRate(), network, training, {}), history)


def test_stopping_a_node_prevents_what_it_passed_on_in_each_cascades_era(process, monkeypatch):
    monkeypatch.setattr("tcascade.questions.removal.ARRIVALS", 20_000)
    begun = just_begun(process.training.nodes, np.tile([0, 1], (4, 1)), np.array([10, 150, 20, 30.0]))
    _, prevented, new = removal(
        process, begun, np.ones(4), np.ones(4), np.arange(2), np.random.default_rng(0)
    )
    assert prevented == pytest.approx(2 * REACHED * np.array([0.75, 1]), abs=0.04)
    assert new == pytest.approx(2 * REACHED, abs=0.04)


def test_an_origin_counts_only_in_the_era_of_its_edges(process):
    cascades = cascades_of({2: 150, 3: 150.3}, {2: 50, 3: 50.3}, {0: 300})
    cascade, node = np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])
    odds = process.origin_odds(cascades, cascade, node, np.zeros(4, bool), False)
    assert odds[[0, 3]] == pytest.approx(0, abs=1e-6)
    assert odds[1] == pytest.approx(odds[2]) and odds[1] > 5
    # With no events, an origin's edges count only against it, by their chance of having stayed silent.
    silent = cascades.keep(cascades.cascade > 0, None)
    odds = process.origin_odds(silent, cascade, node, np.zeros(4, bool), False)
    assert odds[0] == pytest.approx(0, abs=1e-6) and odds[1] < -2


def test_forecasts_simulations_and_likelihoods_keep_the_cascades_order(process):
    begun = just_begun(process.training.nodes, np.zeros((300, 1), int), np.resize([150, 50, 60.0], 300))
    early, rng = begun.origin < CHANGE, np.random.default_rng(0)
    chances = process.forecast(begun.select(slice(3)), 1.0, rng).probability[:, 2]
    assert chances == pytest.approx(REACHED * early[:3], abs=0.02)
    sizes = np.bincount(process.simulate(begun, 1.0, rng)[0], minlength=len(begun))
    assert [sizes[early].mean(), sizes[~early].mean()] == pytest.approx([2 * REACHED, 0], abs=0.15)
    silent = process.log_likelihood(replace(begun, end=np.ones(len(begun))))
    assert silent == pytest.approx(-2.0 * early - 3 * BACKGROUND)


def test_a_cascade_that_spans_the_change_has_parents_from_both_eras(process):
    cascades = cascades_of({0: 99.5, 1: 99.5, 3: 99.8, 2: 100.2}, {0: 5, 1: 5, 2: 5.5}, {0: 300})
    table = process.parents(cascades)
    assert (table.cascade + table.node + table.parent).tolist() == ["030", "021", "120"]
    assert table.probability.to_numpy() == pytest.approx(1 / (1 + BACKGROUND))
    assert process.parents(cascades.keep(cascades.time < 0, None)).empty
