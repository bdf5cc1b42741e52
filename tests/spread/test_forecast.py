from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate, stats
from spread_support import brute_force, every_term, network_of, so_far, under_way

from tcascade.components.kernels import Lomax, Rayleigh
from tcascade.hazard.family import NetRate
from tcascade.hazard.process import HazardProcess
from tcascade.hazard.simulation.blend import backtest
from tcascade.hazard.simulation.forecast import forecast
from tcascade.synthetic.replicas import grown, just_begun

X = np.array([0.3, 0.9])


def ask(network, begun, horizon, x=(1.0,)):
    return forecast(so_far(network, begun, x), horizon, np.random.default_rng(0))


@pytest.mark.parametrize("strength", [0.1, 1.0, 5.0])
def test_probabilities_and_sizes_match_brute_force(strength):
    rng = np.random.default_rng(3)
    network = every_term(rng, Lomax(scale=0.5), strength=strength)
    reached = brute_force(network, X, [0], 4.0, 100_000, rng, network.activity[:, 0]) < np.inf
    reached[:, 0] = False
    result = ask(network, under_way(7, {0: 0}, copies=60), 4.0, X)
    assert result.probability.mean(0) == pytest.approx(reached.mean(0), rel=0.05, abs=0.001)
    assert np.median(result.size, 0) == pytest.approx(np.quantile(reached.sum(1), [0.05, 0.95]), abs=1)
    assert np.all(result.low <= result.probability) and np.all(result.probability <= result.high)


def test_chances_too_small_to_count_are_resolved():
    rates = np.zeros((4, 4))
    rates[0, 1], rates[0, 2], rates[2, 3] = 1e-8, 1e-4, 1e-2
    result = ask(network_of(rates), under_way(4, {0: 0}), 1.0)
    assert result.probability[0, :3] == pytest.approx([0, 1e-8, 1e-4], rel=0.1)
    assert result.probability[0, 3] == pytest.approx(1e-4 * 1e-2 / 2, rel=0.3)
    assert result.low is None


def test_virality_is_conditioned_on_what_has_been_seen():
    """A star: the posterior is Gamma, so the chance of one more leaf is known."""
    rates = np.zeros((6, 6))
    rates[0, 1:] = 0.1
    network = network_of(rates, virality=0.5)
    for seen in ({}, {1: 0.2, 2: 0.5, 3: 0.9}):
        shape, rate = 0.5 + len(seen), 0.5 + 0.1 * (sum(seen.values()) + (5 - len(seen)) * 2.0)
        result = ask(network, under_way(6, {0: 0} | seen, now=2.0), 3.0)
        assert result.probability[0, 5] == pytest.approx(1 - (1 + 0.3 / rate) ** -shape, rel=0.02)


def test_the_next_node_follows_the_competing_hazards():
    rates = np.zeros((4, 4))
    rates[0, 2], rates[1, 3], rates[0, 1] = 0.2, 0.9, 5.0
    ambient = np.zeros((4, 3))
    ambient[2] = 0.05, 0.02, 0.01
    network = network_of(rates, Rayleigh(), ambient=ambient, source_effect=1.5)
    hazards = [lambda t: 0.3 * t + 0.05 + 0.02 * (2 * t - 1) + 0.01 * t, lambda t: 0.9 * (t - 1)]

    def quiet(t):
        return np.exp(-sum(integrate.quad(hazard, 1, t)[0] for hazard in hazards))

    exact = [integrate.quad(lambda t, hazard=hazard: hazard(t) * quiet(t), 1, 3)[0] for hazard in hazards]
    assert ask(network, under_way(4, {0: 0, 1: 1.0}, now=1.0), 2.0).next[0] == pytest.approx(
        np.array([0, 0, *exact]) / sum(exact), abs=0.005
    )


def test_the_interval_follows_the_posterior_of_the_rate():
    multiples = stats.gamma(10, scale=0.1).ppf((np.arange(400) + 0.5) / 400)
    network = network_of([[0, 0.5], [0, 0]], drawn=np.array([0]), draws=multiples[:, None])
    result, chances = ask(network, under_way(2, {0: 0}), 1.0), -np.expm1(-0.5 * multiples)
    found = result.low[0, 1], result.probability[0, 1], result.high[0, 1]
    assert found == pytest.approx(
        (np.quantile(chances, 0.05), chances.mean(), np.quantile(chances, 0.95)), abs=0.01
    )


def test_the_floor_reaches_nodes_that_no_edge_does_even_with_no_known_source():
    network = replace(network_of([[0, 1.0, 0], [0, 0, 0], [0, 0, 0]]), floor=0.001)
    assert ask(network, under_way(3, {}), 2.0).probability[0, 2] == pytest.approx(0.002, rel=0.15)
    assert not ask(network, under_way(3, {0: 0}), 0.0).probability.any()


def test_the_blend_leans_on_counting_only_where_the_model_misses_the_audience():
    """Each of three sources has eight followers. The model has those edges, or the same total as a background."""
    rng, rates, source = np.random.default_rng(0), np.zeros((27, 27)), np.arange(150) % 3
    rates[np.arange(24) // 8, np.arange(3, 27)] = 0.5
    begun = just_begun(under_way(27, {}).nodes, source[:, None], np.arange(150.0))
    with np.errstate(divide="ignore"):
        delays = rng.exponential(size=(150, 27)) / rates[source]
    data = grown(begun, (*np.nonzero(delays < 1), delays[delays < 1]), np.ones(150))
    vague = network_of(0 * rates, ambient=np.outer(np.arange(27) >= 3, [0.14, 0, 0]))
    assert backtest(HazardProcess(NetRate(), network_of(rates), data, {})) is None
    blend, own = backtest(HazardProcess(NetRate(), vague, data, {})), ask(vague, begun.select([0]), 1.0)
    mixed = blend(own, begun.select([0])).probability[0]
    assert blend.weights[0] < 0.05 and mixed.sum() == pytest.approx(own.probability.sum())
    assert mixed == pytest.approx(1 - np.exp(-rates[0]), abs=0.15)
