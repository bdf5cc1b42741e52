from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from general_support import (
    cascades_of,
    histories_of,
    log_likelihood,
    process_of,
    random_graph,
    simulated,
    started,
    unit_steps,
)

import tcascade as tc
from tcascade.models.graph.independent_cascade.model import ASIC, IC

GRAPH = sorted(random_graph(12, 2, np.random.default_rng(0)))
CHANCE, RATE = np.random.default_rng(1).uniform([[0.1], [0.5]], [[0.7], [2.0]], (2, len(GRAPH)))


def truth_of(name, graph=GRAPH, chance=CHANCE, rate=RATE):
    if name == "ic":
        return IC(), {"graph": np.array(graph), "steps": unit_steps(12)}, {"chance": chance}
    return ASIC(), {"graph": np.array(graph)}, {"chance": chance, "log_rate": np.log(rate)}


def sample(name, count, horizon):
    rng = np.random.default_rng(2)
    return simulated(process_of(*truth_of(name)), started(GRAPH, count, rng), horizon, rng)


def by_edge(fit):
    return fit.estimate.candidates.set_index(["source", "target"]).loc[GRAPH]


def test_map_for_ic_matches_em():
    cascades = sample("ic", 300, 12)
    # An event that came too late for any try, whose node still tries its own neighbours.
    histories = [*histories_of(cascades), {GRAPH[0][0]: 0, GRAPH[0][1]: 3}]
    tries, events = np.zeros(len(GRAPH)), []
    for history in histories:
        step = {node: np.ceil(time) for node, time in history.items()}
        tried = [e for e, (j, i) in enumerate(GRAPH) if j in step and step.get(i, 99) > step[j]]
        tries[tried] += 1
        events += [[e for e in tried if GRAPH[e][1] == i and step[GRAPH[e][0]] == step[i] - 1] for i in step]
    parents = np.array([np.isin(np.arange(len(GRAPH)), edges) for edges in events if edges])
    chance = np.full(len(GRAPH), 0.5)
    for _ in range(300):
        chance = chance * (parents.T @ (1 / (1 - np.where(parents, 1 - chance, 1).prod(1)))) / tries
    fit = tc.fit(cascades_of(histories, GRAPH, 12), model="ic", step=1, tolerance=1e-10)
    assert fit.info["converged"] and fit.info["dropped"] == {"events that the graph cannot reach in time": 1}
    assert by_edge(fit).rate.to_numpy() == pytest.approx(chance, abs=1e-4)
    assert by_edge(fit).transmissions.sum() == pytest.approx(len(parents))


def test_asic_with_certain_tries_is_exponential_netrate():
    cascades = sample("asic", 200, 3)
    netrate = tc.fit(cascades, model="netrate", kernel="exponential", method="map", penalty=0)
    rate = netrate.estimate.candidates.set_index(["source", "target"]).rate.reindex(GRAPH, fill_value=1e-300)
    total = log_likelihood(
        *truth_of("asic", chance=np.ones(len(GRAPH)), rate=rate.to_numpy()), cascades
    ).sum()
    assert total == pytest.approx(-netrate.info["objective"])


def test_the_asic_likelihood_is_the_closed_form():
    model = truth_of("asic", [(0, 1), (0, 2), (1, 2)], np.array([0.3, 0.6, 0.8]), np.array([2.0, 0.5, 1.5]))

    def survival(k, r, delay):
        return 1 - k + k * np.exp(-r * delay)

    def density(k, r, delay):
        return k * r * np.exp(-r * delay)

    both = density(0.6, 0.5, 3) * survival(0.8, 1.5, 2) + survival(0.6, 0.5, 3) * density(0.8, 1.5, 2)
    expected = [density(0.3, 2, 1) * both, survival(0.3, 2, 4) * survival(0.6, 0.5, 4)]
    cascades = cascades_of([{0: 0, 1: 1, 2: 3}, {0: 0}], model[1]["graph"].tolist(), 4)
    assert log_likelihood(*model, cascades) == pytest.approx(np.log(expected))


@pytest.mark.parametrize("name", ["ic", "asic"])
def test_the_likelihoods_of_two_eras_add_up_to_the_whole(name):
    cascades, cut = sample(name, 40, 4), 2.0
    later = replace(cascades, begin=np.full(40, cut))
    parts = sum(log_likelihood(*truth_of(name), each) for each in (cascades.until(cut), later))
    assert parts == pytest.approx(log_likelihood(*truth_of(name), cascades))


@pytest.mark.parametrize("name", ["ic", "asic"])
def test_a_node_that_was_not_there_is_no_failed_try(name):
    cascades = cascades_of([{0: 0}], [(0, 1), (0, 2)], 100)
    absent = replace(cascades, presence=np.array([[-np.inf, np.inf], [-np.inf, np.inf], [-np.inf, -1]]))
    model = truth_of(name, [(0, 1), (0, 2)], np.array([0.3, 0.6]), np.ones(2))
    assert log_likelihood(*model, absent) == pytest.approx([np.log(0.7)])


@pytest.mark.parametrize(("name", "method"), list(product(["ic", "asic"], ["map", "nuts", "svi"])))
def test_simulated_edges_are_recovered_with_intervals_that_cover(name, method):
    step = 1 if name == "ic" else None
    fit = tc.fit(
        sample(name, 500, 12), model=name, method=method, step=step, draws=None if method == "map" else 200
    )
    edges, truth = by_edge(fit), CHANCE if name == "ic" else RATE
    assert fit.info["converged"]
    assert np.abs(edges.get("chance", edges.rate) - CHANCE).mean() < 0.06
    assert np.abs(np.log(edges.rate / truth)).mean() < 0.25
    if method != "map":
        assert ((edges.rate_low <= truth) & (truth <= edges.rate_high)).mean() >= 0.75
        assert np.median(edges.rate_high / edges.rate_low) < 2.2


@pytest.mark.parametrize("name", ["ic", "asic"])
def test_the_final_reach_is_that_of_every_set_of_live_edges(name):
    graph, chance = [(0, 1), (0, 2), (1, 2), (1, 3), (2, 1), (2, 3)], np.array([0.5, 0.2, 0.6, 0.3, 0.7, 0.4])
    expected = np.zeros(4)
    for live in product([False, True], repeat=6):
        reached = {0}
        for _ in range(3):
            reached |= {i for (j, i), on in zip(graph, live, strict=True) if on and j in reached}
        expected[list(reached - {0})] += np.where(live, chance, 1 - chance).prod()
    process = process_of(*truth_of(name, graph, chance, np.ones(6)))
    forecast = process.forecast(cascades_of([{0: 0}], graph, 0), 100, np.random.default_rng(0))
    assert forecast.probability[0] == pytest.approx(expected, abs=0.02)
    assert forecast.size[0].tolist() == [0, 3]
    # One of two first tries leads: alone, or by winning an even race.
    assert forecast.next[0] == pytest.approx(np.array([0, 0.45, 0.15, 0]) / 0.6, abs=0.03)


def test_a_forecast_knows_that_a_try_has_not_arrived_yet():
    begun, rng = cascades_of([{0: 0}], [(0, 1)], 0.5), np.random.default_rng(0)
    ic, asic = (
        process_of(*truth_of(name, [(0, 1)], np.array([0.6]), np.array([2.0]))) for name in ("ic", "asic")
    )
    assert ic.forecast(begun, 1, rng).probability[0, 1] == pytest.approx(0.3 / 0.7)
    expected = 0.6 * (np.exp(-1) - np.exp(-3)) / (0.4 + 0.6 * np.exp(-1))
    assert asic.forecast(begun, 1, rng).probability[0, 1] == pytest.approx(expected)
