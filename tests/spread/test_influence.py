import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from spread_support import brute_force, every_term, network_of, so_far, under_way

import tcascade as tc
from tcascade.components.kernels import Rayleigh
from tcascade.hazard.simulation.cover import Cover, best_cover
from tcascade.hazard.simulation.influence import best_sources, reach_of, through_edges
from tcascade.hazard.simulation.simulator import arrivals
from tcascade.questions.greedy import lazy_sources
from tcascade.questions.removal import removal
from tcascade.synthetic.graphs import kronecker

X = np.array([0.3, 0.9])


@pytest.mark.parametrize("source_effect", [0.6, 1.0, 3.0])
def test_choice_and_reach_are_within_one_percent_of_brute_force(source_effect):
    rng = np.random.default_rng(4)
    full = replace(every_term(rng, Rayleigh()), source_effect=source_effect, draws=np.empty((0, 0)))
    full = replace(full, ambient=0 * full.ambient, probability=np.maximum(full.probability, 0.95))
    network = through_edges(full, X)

    def truth(sources):
        future = (full.activity[:, -1] + 1) / 2
        return (
            (brute_force(full, X, list(sources), 2.0, 20_000, np.random.default_rng(0), future) < np.inf)
            .sum(1)
            .mean()
        )

    chosen = best_sources(network, 2, 2.0, np.ones(7, bool), rng)
    assert truth(chosen) >= 0.99 * max(map(truth, itertools.combinations(range(7), 2)))
    table = reach_of(network, chosen, 2.0, rng)
    assert table.reach.tolist() == pytest.approx([truth(chosen[:1]), truth(chosen)], rel=0.01)
    assert table.alone[1] == pytest.approx(truth(chosen[1:]), rel=0.01)


def test_it_beats_choosing_by_degree():
    rng = np.random.default_rng(0)
    edges, rates = kronecker("core-periphery", 256, 900, rng), np.zeros((256, 256))
    rates[edges.source, edges.target] = rng.random(900) * 0.3
    network = network_of(rates)
    ours = best_sources(network, 10, 2.0, np.ones(256, bool), rng)
    by_degree = np.argsort(-(rates > 0).sum(1))[:10]
    assert (
        reach_of(network, ours, 2.0, rng).reach.iloc[-1]
        > 1.05 * reach_of(network, by_degree, 2.0, rng).reach.iloc[-1]
    )


def test_the_interval_is_the_posteriors_and_not_the_simulations():
    multiples = stats.gamma(4, scale=0.25).ppf((np.arange(100) + 0.5) / 100)
    sure = network_of([[0, 0.5, 0.5], [0, 0, 0], [0, 0, 0]])
    unsure = replace(sure, drawn=np.arange(2), draws=np.column_stack([multiples, multiples]))
    narrow, wide = (reach_of(each, np.array([0]), 1.0, np.random.default_rng(0)) for each in (sure, unsure))
    assert narrow.gain_high[0] - narrow.gain_low[0] < 0.02
    exact = np.quantile(1 - 2 * np.expm1(-0.5 * multiples), [0.05, 0.95])
    assert [wide.gain_low[0], wide.gain_high[0]] == pytest.approx(exact, abs=0.08)


def test_swaps_mend_a_greedy_mistake():
    sets = [[0, 1]] * 4 + [[0, 2]] * 4 + [[1]] * 3 + [[2]] * 3
    cover = Cover(np.array([len(each) for each in sets]), np.concatenate(sets), 3)
    assert set(best_cover(cover, 2, np.ones(3, bool))) == {1, 2}


def test_lazy_search_equals_plain_greedy():
    rng = np.random.default_rng(0)
    covers, worth = rng.random((40, 200)) < 0.1, rng.random(200)

    def reach(sets):
        return np.array([covers[each].any(0) @ worth for each in sets])

    plain = []
    for _ in range(6):
        plain.append(reach([[*plain, node] for node in range(40)]).argmax())
    assert lazy_sources(reach, np.arange(40), 6).tolist() == plain


@pytest.fixture
def few_runs(monkeypatch):
    monkeypatch.setattr("tcascade.questions.removal.ARRIVALS", 100_000)


def removing(network, begun, horizon, nodes, x=(1.0,)):
    class Given(tc.Process):
        def arrivals(self, begun, cascade, horizon, rng):
            return arrivals(so_far(network, begun, x), cascade, horizon, rng)

    return removal(Given(), begun, np.ones(1), np.full(1, horizon), nodes, np.random.default_rng(0))


def test_the_nodes_to_stop_and_what_they_prevent_match_brute_force(few_runs):
    full = every_term(np.random.default_rng(4), Rayleigh(), strength=3.0)
    full = replace(full, ambient=full.ambient * [1, 0, 0])

    def left(stopped, runs=2000):
        network = replace(full, rates=full.rates * ~np.isin(full.source, stopped)[:, None])
        times = brute_force(network, X, [0], 2.0, runs, np.random.default_rng(0), full.activity[:, 0])
        return (times < np.inf).sum(1).mean() - 1

    chosen, prevented, whole = removing(full, under_way(7, {0: 0}), 2.0, 2, X)
    assert left(chosen) <= 1.01 * min(map(left, itertools.combinations(range(7), 2)))
    truth = [left(chosen[:count], 20_000) for count in range(3)]
    assert [whole, *(whole - prevented)] == pytest.approx(truth, abs=0.05)


def test_a_stopped_node_still_adopts_and_a_second_route_still_counts(few_runs):
    """Nodes 0 and 1 both pull on 2, which passes everything on to 3 at once."""
    rates = np.zeros((4, 4))
    rates[0, 2], rates[1, 2], rates[2, 3] = 0.8, 0.3, 1e4
    network, begun = network_of(rates), under_way(4, {0: 0, 1: 0.5}, now=1.0)
    either, second = 1 - np.exp([-2.2, -0.6])
    assert removing(network, begun, 2.0, np.array([2]))[1] == pytest.approx([either], abs=0.02)
    prevented = removing(network, begun, 2.0, np.array([0, 1]))[1]
    assert prevented == pytest.approx([2 * (either - second), 2 * either], abs=0.02)


def test_unlisted_edges_are_a_node_s_own_doing_and_the_crowd_is_not(few_runs):
    network = network_of(np.zeros((2, 2)), ambient=np.array([[0, 0, 0], [0, 0.4, 0]]))
    network = replace(network, unlisted=np.array([[1.0, 0], [0, 0.7]]))
    _, prevented, whole = removing(network, under_way(2, {0: 0}), 1.0, np.array([0]))
    assert [whole, whole - prevented[0]] == pytest.approx(1 - np.exp([-1.1, -0.4]), abs=0.01)


def test_removal_is_asked_overall_on_a_topic_or_of_cascades_under_way(plain, general, few_runs):
    data = plain.cascades
    for topic, weights in ((None, None), (data.topic_names[0], data.topics[:, 0])):
        sizes = np.average(data.sizes, weights=weights)
        everyone = plain.influence(sources=data.nodes, topic=topic, remove=True)
        assert everyone.prevented.iloc[-1] == pytest.approx(1 - 1 / sizes, abs=0.05)
    leader = plain.nodes().node[0]
    begun = data.select([np.flatnonzero(data.nodes[data.node[data.offsets[:-1]]] == leader)[0]]).until(0.0)
    assert plain.influence(1, remove=True, cascades=begun).to_numpy().tolist() == [
        [leader, pytest.approx(1, abs=0.01)]
    ]
    with pytest.raises(tc.InputError, match="go with `remove=True`"):
        plain.influence(cascades=begun)
    with pytest.raises(tc.InputError, match="fit a hazard model"):
        general.influence(remove=True)
