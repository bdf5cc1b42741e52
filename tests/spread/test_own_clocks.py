"""Delays on each node's own clock, against closed forms."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from spread_support import known, network_of, so_far, under_way

from tcascade.components.baselines import Hours
from tcascade.components.kernels import Lomax
from tcascade.hazard.simulation.forecast import forecast
from tcascade.hazard.simulation.simulator import simulate

ORIGIN, SHARES = 0.1, np.array([[0.5, 0.5], [0.05, 0.95], [0.9, 0.1]])  # of a node's day, in each half


def clocked(rates, crowd=0.0, background=0.0):
    passed = np.column_stack([np.zeros(3), SHARES.cumsum(1)])
    hours = known(
        Hours(), period=1.0, cells=2, offset=0.0, delays=np.array([0, 4.0]), gain=1.0, passed=passed
    )
    network = network_of(rates, Lomax(scale=0.5), ambient=np.outer([0, 0, 1], [background, crowd, 0, 0, 0]))
    return replace(network, terms=(*network.terms, hours))


def own(node, time):
    """Since the cascade began."""
    halves, passed = np.arange(20) / 2, np.append(0, np.tile(SHARES[node], 10).cumsum()[:-1])
    return np.interp(ORIGIN + time, halves, passed) - np.interp(ORIGIN, halves, passed)


def exposure(node, time, since=0.0):
    return np.log1p((own(node, time) - own(node, since)) / 0.5)


@pytest.mark.parametrize(("edge", "crowd", "background"), 0.8 * np.eye(3))
@pytest.mark.parametrize(("now", "until"), [(0.2, 0.35), (0.5, 0.8), (1.7, 4.0)])
def test_simulations_and_forecasts_keep_the_targets_time(edge, crowd, background, now, until):
    network, runs = clocked([[0, 0, edge], [0, 0, edge], [0, 0, 0]], crowd, background), 20_000
    begun, rng = under_way(3, {0: 0, 1: 0.2}, now, runs, ORIGIN), np.random.default_rng(0)

    def cdf(time):
        pull = sum(exposure(2, time, since) - exposure(2, now, since) for since in (0, 0.2))
        return -np.expm1(-(edge + crowd) * pull - background * (own(2, time) - own(2, now)))

    time = simulate(so_far(network, begun), until - now, rng)[2]
    assert stats.binomtest(len(time), runs, cdf(until)).pvalue > 1e-3
    assert stats.kstest(time, lambda at: cdf(at) / cdf(until)).pvalue > 1e-3
    chance = forecast(so_far(network, begun.select(slice(1))), until - now, rng).probability[0, 2]
    assert chance == pytest.approx(cdf(until), rel=0.03)


def test_a_chance_too_small_to_count_follows_the_nodes_pace():
    begun = under_way(3, {0: 0}, 0.5, origin=ORIGIN)
    result = forecast(
        so_far(clocked(np.zeros((3, 3)), background=1e-8), begun), 0.3, np.random.default_rng(0)
    )
    assert result.probability[0, 2] == pytest.approx(1e-8 * (own(2, 0.8) - own(2, 0.5)), rel=0.01)


def test_the_node_that_is_around_is_next():
    network, time = clocked([[0, 2.0, 2.0], [0, 0, 0], [0, 0, 0]]), np.linspace(0, 2, 20_001)
    hazards = 2 * np.array([exposure(node, time) for node in (1, 2)])
    exact = np.diff(hazards) @ np.exp(-hazards.sum(0))[1:]
    result = forecast(so_far(network, under_way(3, {0: 0}, origin=ORIGIN)), 2.0, np.random.default_rng(0))
    assert result.next[0, 1:] == pytest.approx(exact / exact.sum(), abs=0.005)


def test_the_likelihood_is_a_density_in_common_time():
    network = clocked([[0, 0.7, 0.3], [0, 0, 0], [0, 0, 0]])
    exact = 0.0
    for node, rate, time, half in ((1, 0.7, 0.6, 1), (2, 0.3, 1.2, 0)):
        exact += np.log(rate * 2 * SHARES[node, half] / (0.5 + own(node, time))) - rate * exposure(node, time)
    data = under_way(3, {0: 0, 1: 0.6, 2: 1.2}, 3.0, origin=ORIGIN)
    assert so_far(network, data).log_likelihood()[0] == pytest.approx(exact)
