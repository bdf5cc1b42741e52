import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from spread_support import brute_force, every_term, network_of, so_far, under_way

import tcascade as tc
from tcascade.components.kernels import Exponential, Lomax, PowerLaw, Rayleigh
from tcascade.hazard.simulation.simulator import simulate
from tcascade.synthetic.replicas import grown

X = np.array([0.3, 0.9])


class Cubic(tc.Kernel):
    name = "cubic"

    def cumulative_hazard(self, delay):
        return delay**3 / 3


class Saturating(tc.Kernel):
    name = "saturating"

    def cumulative_hazard(self, delay):
        return 2 * delay / (1 + delay)


def times_of(network, begun, horizon, x=(1.0,), seed=0):
    cascade, node, time = simulate(so_far(network, begun, x), horizon, np.random.default_rng(seed))
    times = np.full((len(begun), network.n_nodes), np.inf)
    times[begun.cascade, begun.node] = begun.time
    assert np.isinf(times[cascade, node]).all()
    times[cascade, node] = time
    return times


def assert_same_law(ours, theirs, moments):
    for moment in moments:
        p, q = (ours <= moment).mean(0), (theirs <= moment).mean(0)
        assert np.all(abs(p - q) <= 4.5 * np.sqrt(p * (1 - p) / len(ours) + q * (1 - q) / len(theirs)) + 1e-4)


@pytest.mark.parametrize(
    "kernel",
    [Exponential(), Rayleigh(), PowerLaw(delta=0.3), Lomax(scale=0.01), Cubic(), Saturating()],
    ids=repr,
)
@pytest.mark.parametrize("now", [0.0, 0.8])
def test_delays_follow_the_kernel(kernel, now):
    rate, until, runs = 0.7, 6.0, 20_000
    delay = times_of(network_of([[0, rate], [0, 0]], kernel), under_way(2, {0: 0}, now, runs), until - now)[
        :, 1
    ]

    def cdf(at):
        psi = kernel.evaluate("cumulative_hazard", np.append(at, now))
        return -np.expm1(-rate * (psi[:-1] - psi[-1]))

    share, seen = cdf(until)[0], delay[delay < np.inf]
    assert stats.binomtest(len(seen), runs, share).pvalue > 1e-3
    assert stats.kstest(seen, lambda at: cdf(at) / share).pvalue > 1e-3
    assert kernel.evaluate("hazard", seen).min() > 0


@pytest.mark.parametrize("origin", [1.0, 7.0, 11.0])
def test_every_term_matches_brute_force(origin):
    rng = np.random.default_rng(1)
    network = every_term(rng, Lomax(scale=0.5))
    activity = {
        1.0: network.activity[:, 0],
        7.0: network.activity[:, 1],
        11.0: (network.activity[:, 1] + 1) / 2,
    }
    ours = times_of(network, under_way(7, {0: 0, 3: 0}, 0, 40_000, origin), 4.0, X)
    theirs = brute_force(network, X, [0, 3], 4.0, 40_000, rng, activity[origin])
    assert_same_law(ours, theirs, [0.3, 1.5, 4.0])
    assert_same_law((ours < np.inf).sum(1), (theirs < np.inf).sum(1), range(2, 7))


def test_stopping_and_continuing_changes_nothing():
    """This holds only if each cascade's virality is conditioned on its past."""
    rng = np.random.default_rng(2)
    full = every_term(rng, Rayleigh())
    network = replace(full, probability=np.ones(len(full.source)), draws=np.empty((0, 0)), virality=0.7)
    begun = under_way(7, {0: 0}, 0, 20_000)
    half = grown(begun, simulate(so_far(network, begun, X), 1.5, rng), begun.end + 1.5)
    ours, whole = times_of(network, half, 1.5, X), times_of(network, begun, 3.0, X, seed=1)
    assert_same_law(ours, whole, [2.0, 3.0])
    assert_same_law((ours < np.inf).sum(1), (whole < np.inf).sum(1), range(1, 7))


def test_a_hub_fires_each_weak_edge_at_its_own_rate():
    rates = np.zeros((400, 400))
    rates[0, 1:] = np.random.default_rng(0).permutation(np.geomspace(1e-3, 2, 399))
    counts = (times_of(network_of(rates), under_way(400, {0: 0}, 0, 5000), 1.0) < np.inf).sum(0)[1:]
    p = -np.expm1(-rates[0, 1:])
    assert 1e-3 < stats.chi2.sf(((counts - 5000 * p) ** 2 / (5000 * p * (1 - p))).sum(), 399) < 0.999


def test_a_coarse_clock_gives_whole_ticks():
    times = times_of(network_of([[0, 0.5], [0, 0]], tick=2.0), under_way(2, {0: 0}, 0, 4000), 6.0)[:, 1]
    assert set(times) == {2, 4, 6, np.inf}
    assert (times == 2).mean() == pytest.approx(1 - np.exp(-1), abs=0.03)


def test_independent_cascades_match_enumeration():
    edges = pd.DataFrame(
        [
            (0, 1, 0.5),
            (0, 2, 0.1),
            (0, 3, 0.05),
            (1, 2, 1.0),
            (2, 3, 0.12),
            (3, 4, 0.9),
            (2, 0, 0.3),
            (2, 4, 0.0),
        ],
        columns=["source", "target", "probability"],
    )
    exact = np.zeros(6)
    for live in map(np.array, itertools.product([False, True], repeat=len(edges))):
        reached = np.arange(5) == 0
        for _ in range(4):
            reached[edges.target.to_numpy()[live & reached[edges.source]]] = True
        exact[reached.sum()] += np.where(live, edges.probability, 1 - edges.probability).prod()
    sizes = tc.ic_sizes(edges, [0], runs=200_000)
    assert np.bincount(sizes, minlength=6) / len(sizes) == pytest.approx(exact, abs=0.004)


def test_a_runaway_crowd_is_refused():
    crowd = network_of([[0, 1], [0, 0]], ambient=np.tile([0.0, 1.0, 0.0], (50_000, 1)))
    with pytest.raises(tc.InputError, match="shorter"):
        times_of(crowd, under_way(50_000, {0: 0}), 100.0)
