"""Per-edge delay scales in every consumer of a network, against closed forms, dense sums and brute force."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, special, stats
from spread_support import add_delay_scales, brute_force, every_term, known, network_of, so_far, under_way

import tcascade as tc
from tcascade.components.baselines import Hours
from tcascade.components.kernels import Decay, Exponential, Lomax, PowerLaw, Rayleigh
from tcascade.hazard.contrast import ratios
from tcascade.hazard.explanation import delay_curve, parents
from tcascade.hazard.family import NetRate
from tcascade.hazard.history import ChangingProcess, History
from tcascade.hazard.origin import origin_log_odds
from tcascade.hazard.process import HazardProcess
from tcascade.hazard.simulation.forecast import forecast
from tcascade.hazard.simulation.influence import best_sources, reach_of, through_edges
from tcascade.hazard.simulation.simulator import simulate
from tcascade.registry.model import Estimate
from tcascade.synthetic.graphs import numbered
from tcascade.synthetic.replicas import grown, just_begun

FEATURES = np.array([0.3, 0.9])
NODE_COUNT = 6
END = 3.0
KERNEL_SCALE = 0.7


def build_network(rng, max_scale=50.0, **fields):
    rates = 0.4 * rng.random((NODE_COUNT, NODE_COUNT)) * (1 - np.eye(NODE_COUNT))
    rates *= rng.random(rates.shape) < 0.6
    return add_delay_scales(network_of(rates, Lomax(scale=KERNEL_SCALE), **fields), rng, max_scale)


def simulate_cascades(network, count, rng):
    sources = rng.integers(network.n_nodes, size=(count, 1))
    begun = just_begun(numbered("n", network.n_nodes), sources, rng.uniform(0, 10, count))
    return grown(begun, simulate(so_far(network, begun), END, rng), np.full(count, END))


def build_clock_term(first_half_share):
    """Return a rhythm of period 1, in whose first half each node spends `first_half_share` of its own time."""
    passed = np.column_stack([0 * first_half_share, first_half_share, first_half_share**0])
    return known(Hours(), period=1.0, cells=2, offset=0.0, delays=np.array([0, 4.0]), gain=1.0, passed=passed)


def compute_own_time(first_half_share, time):
    cycle, phase = np.divmod(time, 1.0)
    return cycle + np.interp(phase, [0, 0.5, 1], [0, first_half_share, 1])


@pytest.mark.parametrize(
    "fields",
    [
        {"delay_scale": np.ones(1)},
        {"delay_scale": np.ones(2), "delay_norm": np.ones(2)},
        {"delay_scale": np.zeros(1), "delay_norm": np.ones(1)},
    ],
    ids=["no norm", "wrong length", "zero"],
)
def test_invalid_scales_are_rejected(fields):
    with pytest.raises(ValueError, match=r"delay_(scale|norm) must"):
        network_of([[0, 1.0], [0, 0]], **fields)


@pytest.mark.parametrize(("tick", "has_presence"), [(0.0, False), (0.0, True), (0.25, False), (0.25, True)])
def test_likelihood_and_parents_match_quadrature(tick, has_presence, monkeypatch):
    monkeypatch.setattr("tcascade.hazard.intensity.TAIL_BATCH_SIZE", 20)
    rng = np.random.default_rng(0)
    network = build_network(
        rng,
        tick=tick,
        source_effect=2.0,
        virality=1.5,
        floor=0.01,
        unlisted=0.2 * rng.random((2, NODE_COUNT)),
        activity=rng.uniform(0.3, 2, (NODE_COUNT, 2)),
        periods=np.array([0, 5, 10.0]),
    )
    cascades = replace(simulate_cascades(network, 40, rng), origin=np.arange(40) / 4)
    presence = np.tile([-np.inf, np.inf], (NODE_COUNT, 1))
    if has_presence:
        presence[1, 0] = 3.5
        presence[2, 1] = 6.25
        cascades = replace(cascades, presence=presence)
    # The unlisted edges are a second set of edges, with a scale and a norm of 1.
    weight = np.array(
        [np.zeros((NODE_COUNT, NODE_COUNT)), np.outer(*network.unlisted) * (1 - np.eye(NODE_COUNT))]
    )
    weight[0, network.source, network.target] = network.rates[:, 0] * network.delay_norm
    scale = np.ones(weight.shape)
    scale[0, network.source, network.target] = network.delay_scale

    def compute_hazards(time, times, node):
        delay = time - times
        pull = weight[..., node] / (KERNEL_SCALE * scale[..., node] + delay.clip(0))
        return pull * (delay > 0) * np.where(times == 0, 2.0, 1.0)

    def integrate_hazards(start, stop, times, node):
        cuts = np.unique((times[:, None] + np.append(0, np.geomspace(0.01, END, 8))).clip(start, stop))
        cuts = np.union1d(cuts, [start, stop])
        points, point_weights = np.polynomial.legendre.leggauss(8)
        half_width = np.diff(cuts)[:, None] / 2
        time = (cuts[:-1, None] + half_width * (1 + points)).reshape(-1, 1, 1)
        return np.tensordot((half_width * point_weights).ravel(), compute_hazards(time, times, node), 1)

    expected = np.zeros(len(cascades))
    expected_parents = {}
    for cascade, origin in enumerate(cascades.origin):
        times = np.full(NODE_COUNT, np.inf)
        times[cascades.node[cascades.cascade == cascade]] = cascades.time[cascades.cascade == cascade]
        exposure = 0.0
        adoption_count = 0
        for node, activity in enumerate(network.activity[:, int(origin >= 5)]):
            start = max(presence[node, 0] - origin, tick) - tick / 2
            stop = min(presence[node, 1] - origin, times[node], END)
            if start >= stop:
                continue
            exposure += activity * integrate_hazards(start, stop + tick / 2, times, node).sum()
            exposure += activity * network.floor * (stop + tick / 2 - start)
            if stop == times[node]:
                hazards = compute_hazards(stop, times, node)
                if tick:
                    hazards = integrate_hazards(stop - tick / 2, stop + tick / 2, times, node) / tick
                hazard = hazards.sum() + network.floor
                exposure -= activity * hazard * tick / 2
                expected[cascade] += np.log(activity * hazard)
                expected_parents[cascade, f"n{node}"] = hazards[0].max() / hazard
                adoption_count += 1
        expected[cascade] += np.log(special.poch(1.5, adoption_count) / 1.5**adoption_count)
        expected[cascade] -= (1.5 + adoption_count) * np.log1p(exposure / 1.5)
    intensity = so_far(network, cascades)
    assert len(expected_parents) > 10
    # The unlisted edges' kernel is read from a table. A node that leaves averages it over its last tick.
    assert intensity.log_likelihood() == pytest.approx(expected, abs=1e-3 if tick and has_presence else 1e-5)
    actual_parents = parents(intensity).set_index("node", append=True).probability.to_dict()
    assert actual_parents == pytest.approx(expected_parents, abs=1e-5)


@pytest.mark.parametrize("kernel", [Rayleigh(), PowerLaw(delta=0.01), Decay(scale=0.5)], ids=repr)
@pytest.mark.parametrize("now", [0.0, 0.02])
def test_simulated_delays_follow_each_edge_kernel(kernel, now):
    run_count = 10_000
    rng = np.random.default_rng(0)
    rates = np.zeros((4, 4))
    rates[0, 1:] = 0.9 / kernel.evaluate("cumulative_hazard", np.ones(1))
    network = add_delay_scales(network_of(rates, kernel), rng)
    _, node, time = simulate(so_far(network, under_way(4, {0: 0}, now, run_count)), END - now, rng)
    for edge, target in enumerate(network.target):

        def compute_cdf(delay, edge=edge):
            cumulative = kernel.evaluate(
                "cumulative_hazard", np.append(delay, now) / network.delay_scale[edge]
            )
            return -np.expm1(-rates[0, 1] * network.delay_norm[edge] * (cumulative[:-1] - cumulative[-1]))

        delays = time[node == target]
        assert stats.binomtest(len(delays), run_count, compute_cdf(END)[0]).pvalue > 1e-3
        assert stats.kstest(compute_cdf(delays) / compute_cdf(END), "uniform").pvalue > 1e-3


def test_own_clocks_warp_the_delay_before_it_is_scaled():
    rng = np.random.default_rng(0)
    share = np.array([0.5, 0.05, 0.9])
    network = network_of([[0, 0.5, 0.8], [0, 0, 0], [0, 0, 0]], Lomax(scale=0.5), ambient=np.zeros((3, 5)))
    network = add_delay_scales(replace(network, terms=(*network.terms, build_clock_term(share))), rng, 10.0)
    origin = 0.1
    now = 0.2
    until = 1.7

    def compute_cumulative(edge, time):
        delay = compute_own_time(share[edge + 1], origin + time) - compute_own_time(share[edge + 1], origin)
        return (
            network.rates[edge, 0]
            * network.delay_norm[edge]
            * np.log1p(delay / network.delay_scale[edge] / 0.5)
        )

    def compute_cdf(edge, time):
        return -np.expm1(compute_cumulative(edge, now) - compute_cumulative(edge, time))

    begun = under_way(3, {0: 0}, now, 10_000, origin)
    _, node, time = simulate(so_far(network, begun), until - now, rng)
    result = forecast(so_far(network, begun.select(slice(1))), until - now, rng)
    for edge in range(2):
        probability = compute_cdf(edge, until)
        assert stats.binomtest((node == edge + 1).sum(), len(begun), probability).pvalue > 1e-3
        assert stats.kstest(compute_cdf(edge, time[node == edge + 1]) / probability, "uniform").pvalue > 1e-3
        assert result.probability[0, edge + 1] == pytest.approx(probability, rel=0.03)
    cumulative = np.array([compute_cumulative(edge, np.linspace(now, until, 20_001)) for edge in range(2)])
    first = np.diff(cumulative) @ np.exp(-cumulative.sum(0))[1:]
    assert result.next[0, 1:] == pytest.approx(first / first.sum(), abs=0.005)

    hazard = (compute_cumulative(0, 0.6 + 1e-6) - compute_cumulative(0, 0.6 - 1e-6)) / 2e-6
    expected = np.log(hazard) - compute_cumulative(0, 0.6)
    hazard = (compute_cumulative(1, 1.2 + 1e-6) - compute_cumulative(1, 1.2 - 1e-6)) / 2e-6
    expected += np.log(hazard) - compute_cumulative(1, 1.2)
    observed = under_way(3, {0: 0, 1: 0.6, 2: 1.2}, END, origin=origin)
    assert so_far(network, observed).log_likelihood()[0] == pytest.approx(expected)


@pytest.mark.parametrize(("strength", "horizon"), [(0.1, 8.0), (1.0, 0.2)])
def test_forecast_matches_brute_force(strength, horizon, monkeypatch):
    monkeypatch.setattr("tcascade.hazard.simulation.next_node.MOST_CELLS", 200)  # one curve in each batch
    rng = np.random.default_rng(3)
    network = add_delay_scales(every_term(rng, Lomax(scale=0.5), strength=strength), rng)
    times = brute_force(network, FEATURES, [0], horizon, 60_000, rng, network.activity[:, 0])
    times[:, 0] = np.inf
    result = forecast(so_far(network, under_way(7, {0: 0}, copies=16), FEATURES), horizon, rng, events=20_000)
    assert result.probability.mean(0) == pytest.approx((times < np.inf).mean(0), rel=0.05, abs=0.001)

    # `next` is at the mean rates, so it is compared on a network with no uncertainty.
    network = replace(network, probability=np.ones(len(network.source)), draws=np.empty((0, 0)))
    times = brute_force(network, FEATURES, [0], horizon, 20_000, rng, network.activity[:, 0])
    times[:, 0] = np.inf
    first_counts = np.bincount(times.argmin(1)[times.min(1) < np.inf], minlength=7)
    result = forecast(so_far(network, under_way(7, {0: 0}), FEATURES), horizon, rng, events=0)
    assert np.all(abs(result.next[0] * first_counts.sum() - first_counts) <= 4 * np.sqrt(first_counts))


@pytest.mark.parametrize(("first_rate", "second_rate", "tolerance"), [(0.5, 1e-6, 0.02), (1e-5, 0.1, 0.3)])
def test_forecast_resolves_small_relayed_probabilities(first_rate, second_rate, tolerance):
    """No run reaches the last node. At the lower `first_rate` none reaches the relay either."""
    rates = np.zeros((3, 3))
    rates[0, 1] = first_rate
    rates[1, 2] = second_rate
    scale = np.array([30.0, 0.05])
    network = network_of(rates, Lomax(scale=1.0), delay_scale=scale, delay_norm=1 / np.log1p(1 / scale))
    first, second = network.rates[:, 0] * network.delay_norm

    def compute_density(time):
        relay_density = first / (scale[0] + time) * (1 + time / scale[0]) ** -first
        return relay_density * (1 - (1 + (2.0 - time) / scale[1]) ** -second)

    result = forecast(so_far(network, under_way(3, {0: 0})), 2.0, np.random.default_rng(0), events=20_000)
    assert result.probability[0, 2] == pytest.approx(integrate.quad(compute_density, 0, 2)[0], rel=tolerance)


@pytest.mark.parametrize("source_effect", [0.6, 3.0])
def test_backward_runs_match_brute_force(source_effect, monkeypatch):
    monkeypatch.setattr("tcascade.hazard.simulation.influence.RUNS", 40_000)
    monkeypatch.setattr("tcascade.hazard.simulation.influence.WORLDS", 20)
    monkeypatch.setattr("tcascade.hazard.simulation.influence.PARTS", 4)
    rng = np.random.default_rng(4)
    full = add_delay_scales(every_term(rng, Lomax(scale=0.5), strength=3.0), rng)
    probability = np.maximum(full.probability, 0.95)
    full = replace(
        full,
        source_effect=source_effect,
        draws=np.empty((0, 0)),
        ambient=0 * full.ambient,
        probability=probability,
    )
    activity = (full.activity[:, -1] + 1) / 2
    times = [brute_force(full, FEATURES, [node], 0.3, 10_000, rng, activity) for node in range(7)]
    expected = np.isfinite(times).sum(2).mean(1)
    network = through_edges(full, FEATURES)
    [best] = best_sources(network, 1, 0.3, np.ones(7, bool), rng)
    assert expected[best] >= 0.98 * expected.max()
    assert reach_of(network, np.array([best]), 0.3, rng).reach[0] == pytest.approx(expected[best], rel=0.02)


@pytest.mark.parametrize(("tick", "max_scale"), [(0.0, 50.0), (0.02, 10.0)])
def test_delay_curve_follows_the_shared_kernel(tick, max_scale):
    rng = np.random.default_rng(0)
    network = build_network(rng, max_scale, tick=tick, source_effect=2.0, virality=1.5)
    curve = delay_curve(so_far(network, simulate_cascades(network, 4000, rng)))
    assert np.all(abs(curve.observed / curve.fitted - 1) < 4 / np.sqrt(curve.transmissions))
    assert curve.fitted[:-4].tolist() == pytest.approx(
        (1 / (KERNEL_SCALE + curve.delay[:-4])).tolist(), rel=0.02
    )
    assert curve.delay.max() > END


def test_contrast_and_origin_match_an_equivalent_unscaled_network():
    """Under the Rayleigh kernel, a delay scale s and a norm v only multiply an edge's rate by v / s²."""
    rng = np.random.default_rng(0)
    plain = replace(build_network(rng, source_effect=1.5, virality=2.0, floor=0.01), kernel=Rayleigh())
    scale = plain.delay_scale
    norm = scale**2 * rng.uniform(0.2, 5, len(scale))
    scaled = replace(plain, delay_norm=norm, rates=plain.rates * (scale**2 / norm)[:, None])
    plain = replace(plain, delay_scale=None, delay_norm=None)
    cascades = simulate_cascades(plain, 40, rng)
    weights = np.eye(2)[np.arange(len(cascades)) % 2]
    actual, expected = (
        ratios(so_far(network, cascades), network.source, weights, None) for network in (scaled, plain)
    )
    assert len(expected) > 3
    pd.testing.assert_frame_equal(actual, expected, rtol=1e-6)

    cascades = replace(cascades, end=cascades.end + np.arange(len(cascades)) % 3)
    cascade, node = np.divmod(np.arange(10 * NODE_COUNT), NODE_COUNT)
    is_seen = node == cascades.node[cascades.offsets[cascade]]
    actual, expected = (
        origin_log_odds(
            HazardProcess(NetRate(), network, cascades, {}), cascades, cascade, node, is_seen, False
        )
        for network in (scaled, plain)
    )
    assert np.ptp(expected) > 1
    np.testing.assert_allclose(actual, expected, atol=1e-9)


def test_scales_survive_saving_and_eras_and_go_with_the_edges(tmp_path):
    rng = np.random.default_rng(0)
    network = build_network(rng, floor=0.01)
    cascades = simulate_cascades(network, 20, rng)
    process = HazardProcess(NetRate(), network, cascades, {})
    info = {"model": "netrate", "kernel": "lomax", "kernel_parameters": {"scale": KERNEL_SCALE}}
    tc.Fit(cascades, process.model, Estimate(process, info)).save(tmp_path)
    expected = process.log_likelihood(cascades)
    np.testing.assert_array_equal(tc.load(tmp_path).process.log_likelihood(cascades), expected)

    always_on = np.ones((len(network.source), 2))
    history = History(np.array([5.0]), always_on, always_on, always_on, np.empty(0), np.ones((NODE_COUNT, 1)))
    changing = ChangingProcess.of(process, history)
    np.testing.assert_allclose(changing.log_likelihood(cascades), expected)

    unscaled = HazardProcess(
        NetRate(), network_of(np.zeros((NODE_COUNT,) * 2), Exponential(), floor=0.01), cascades, {}
    )
    bare = changing.without_edges(1.0)
    np.testing.assert_allclose(bare.log_likelihood(cascades), unscaled.log_likelihood(cascades))
    assert bare.forecast(cascades.until(0.0).select([0]), 1.0, rng).probability.max() == pytest.approx(
        0.01, rel=0.1
    )
