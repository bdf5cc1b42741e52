"""The compiled filter, against a dense Python filter that integrates by quadrature."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import sparse, special
from spread_support import known, network_of, so_far, under_way

from tcascade.components.baselines import Hours
from tcascade.components.excitations import Peers
from tcascade.components.kernels import Lomax
from tcascade.hazard.explanation import edge_shares
from tcascade.hazard.features.filter import CONSTANT_SHAPE, FilterInputs, build_timeline, run_filter
from tcascade.hazard.likelihood.channels import channel_sums
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.registry.term import Baseline
from tcascade.synthetic.graphs import numbered
from tcascade.synthetic.replicas import grown, just_begun

NODE_COUNT = 8
CASCADE_COUNT = 12
GROUP_COUNT = 2
TASTED_COUNT = 2
END = 3.0
STEP = 0.25  # of the origins, the cuts, the presence and any tied times
CUTS = np.array([1.5, 2.75])
ALWAYS = [-np.inf, np.inf]
# Node 0 leaves. Nodes 6 and 7 enter late, and never adopt unless `adopter_count` includes them.
PRESENCE = np.array([[-np.inf, 3.5], *[ALWAYS] * 5, [1.25, np.inf], [2.0, np.inf]])


class Powers(Baseline):
    """Channels whose cumulative hazards are powers of the time."""

    name = "powers"

    def cumulative_hazard(self, cascades, cascade, time):
        return time[:, None] ** self.exponents

    def hazard(self, cascades, cascade, time):
        return self.exponents * time[:, None] ** (self.exponents - 1)


def build_cascades(rng, has_ties, presence=None, adopter_count=6):
    events = []
    for cascade in range(CASCADE_COUNT):
        nodes = rng.permutation(adopter_count)[: rng.integers(1, adopter_count + 1)]
        times = rng.integers(0, 7, len(nodes)) * 2 * STEP if has_ties else rng.uniform(0, END, len(nodes))
        times[0] = 0.0
        events.append((np.full(len(nodes), cascade), nodes, np.sort(times)))
    empty = just_begun(
        numbered("n", NODE_COUNT), np.empty((CASCADE_COUNT, 0), int), np.arange(CASCADE_COUNT) * STEP
    )
    cascades = grown(
        empty, tuple(map(np.concatenate, zip(*events, strict=True))), np.full(CASCADE_COUNT, END)
    )
    return replace(cascades, presence=presence)


def build_inputs(rng, risk, channel_count=4):
    row_count = len(risk.rows.node)
    factor_count = GROUP_COUNT + channel_count - TASTED_COUNT
    return FilterInputs(
        tasted_count=TASTED_COUNT,
        rates=rng.uniform(0.01, 0.2, (NODE_COUNT, channel_count)),
        loadings=rng.gamma(1.0, size=(NODE_COUNT, GROUP_COUNT)),
        row_loadings=np.empty((0, GROUP_COUNT)),
        activity=rng.uniform(0.3, 2, (NODE_COUNT, len(CUTS) + 1)),
        period=risk.stage(CUTS),
        source_rates=rng.uniform(0.05, 0.3, NODE_COUNT),
        shape=rng.uniform(0.3, 3, factor_count),
        mean=rng.uniform(0.5, 2, (CASCADE_COUNT, factor_count)),
        edge_hazard=rng.uniform(0, 0.5, row_count) * (rng.random(row_count) < 0.6) * risk.rows.adopted,
        edge_shape=CONSTANT_SHAPE,
        edge_scale=np.full(CASCADE_COUNT, 1 / CONSTANT_SHAPE),
    )


def sum_channels(risk, terms):
    return channel_sums(risk, terms, np.ones((len(risk.cascades), len(terms))))


def run_dense_filter(risk, term, inputs):
    """Step through each cascade, from one change of its risk set, its activity or its factors to the next."""
    cascades = risk.whole
    half_tick = risk.tick / 2
    channel_count = len(term.exponents)
    # weights[i, g, k] is what factor k contributes to the multiplier of channel g at node i.
    weights = np.zeros((NODE_COUNT, channel_count, len(inputs.shape)))
    weights[:, :TASTED_COUNT, :GROUP_COUNT] = inputs.loadings[:, None]
    weights[:, TASTED_COUNT:, GROUP_COUNT:] = np.eye(channel_count - TASTED_COUNT)
    expected = SimpleNamespace(
        features=np.zeros((len(risk.rows.node), channel_count)),
        factor_means=np.zeros((len(risk.rows.node), len(inputs.shape))),
        exposure=np.zeros((NODE_COUNT, channel_count)),
        expected_counts=np.zeros((CASCADE_COUNT, channel_count)),
        factor_counts=np.zeros(inputs.mean.shape),
        factor_exposure=np.zeros(inputs.mean.shape),
        edge_counts=np.zeros(CASCADE_COUNT),
    )
    points, point_weights = np.polynomial.legendre.leggauss(24)
    grid = np.arange(-1, 14) * STEP + half_tick

    def compute_cumulative(time):
        if not risk.tick:
            return time[:, None] ** term.exponents
        return np.column_stack([np.interp(time, grid, grid.clip(0) ** power) for power in term.exponents])

    def compute_hazard(time):
        step = half_tick / 100 or 1e-6 * time[:, None]
        rise = compute_cumulative(time + np.ravel(step)) - compute_cumulative(time - np.ravel(step))
        return rise / (2 * step)

    for cascade, origin in enumerate(cascades.origin):
        times = np.full(NODE_COUNT, np.inf)
        times[cascades.node[cascades.cascade == cascade]] = cascades.time[cascades.cascade == cascade]
        presence = np.array([ALWAYS] * NODE_COUNT) if cascades.presence is None else cascades.presence
        entry = presence[:, 0] - origin - half_tick
        leave = np.minimum(presence[:, 1] - origin + half_tick, times)
        cuts = CUTS - origin - half_tick if risk.pieces else np.empty(0)
        begin = max(cascades.begin[cascade] - half_tick, half_tick)
        counts = expected.factor_counts[cascade]
        exposure = expected.factor_exposure[cascade]
        prior_rate = inputs.shape / inputs.mean[cascade]
        for node in np.flatnonzero(times == 0):
            hazard = weights[node, 0] * inputs.mean[cascade]
            counts += hazard / hazard.sum()
        first_period = inputs.period[np.argmax(risk.split(np.arange(CASCADE_COUNT)) == cascade)]
        exposure += inputs.activity[:, first_period] * inputs.source_rates @ weights[:, 0]
        pending_counts = np.zeros(len(counts))
        bounds = np.unique(np.concatenate([times, grid, [0, END + half_tick]]).clip(begin, END + half_tick))
        for start, stop in itertools.pairwise(bounds):
            middle = (start + stop) / 2
            active = inputs.activity[:, np.searchsorted(cuts, middle)] * ((entry < middle) & (middle < leave))
            load = np.einsum("i,ig,igk->gk", active, inputs.rates, weights)
            time = np.concatenate([[start], middle + (stop - start) / 2 * points, [stop]])
            cumulative = compute_cumulative(time)
            added = (cumulative - cumulative[0]) @ load
            means = (inputs.shape + counts) / (prior_rate + exposure + added)
            hazard = compute_hazard(time[1:-1]) if not risk.tick else compute_hazard(np.array([middle]))
            integral = (hazard * point_weights[:, None]).T @ means[1:-1] * (stop - start) / 2
            node_exposure = np.einsum("i,igk,gk->ig", active, weights, integral)
            expected.exposure += node_exposure
            expected.expected_counts[cascade] += (node_exposure * inputs.rates).sum(0)
            exposure += added[-1]
            for row in np.flatnonzero((risk.owner == cascade) & risk.rows.adopted & (risk.rows.stop == stop)):
                node = risk.rows.node[row]
                node_weights = weights[node].copy()
                if len(inputs.row_loadings):
                    node_weights[:TASTED_COUNT, :GROUP_COUNT] = inputs.row_loadings[row]
                features = compute_hazard(np.array([stop])).T * node_weights * means[-1]
                factor_hazard = inputs.rates[node] @ features
                total_hazard = factor_hazard.sum() + inputs.edge_hazard[row]
                expected.features[row] = features.sum(1)
                expected.factor_means[row] = means[-1]
                expected.edge_counts[cascade] += inputs.edge_hazard[row] / total_hazard
                pending_counts += factor_hazard / total_hazard
            if not risk.tick or stop in grid:  # on a coarse clock, adoptions count from the end of their tick
                counts += pending_counts
                pending_counts[:] = 0.0
    return expected


@pytest.mark.parametrize(("tick", "has_ties"), [(0.0, False), (0.0, True), (STEP, True)])
@pytest.mark.parametrize("has_pieces", [False, True])
@pytest.mark.parametrize("presence", [None, PRESENCE], ids=["always present", "entry and exit"])
def test_filter_matches_dense_filter(tick, has_ties, has_pieces, presence):
    rng = np.random.default_rng(0)
    risk = RiskSets(build_cascades(rng, has_ties, presence), tick).cut(CUTS if has_pieces else np.empty(0))
    term = known(Powers(), exponents=np.array([2.0, 2.0, 1.0, 3.0]))
    inputs = build_inputs(rng, risk)
    actual = run_filter(build_timeline(risk), sum_channels(risk, [term]), inputs, record_means=True)
    for name, expected in vars(run_dense_filter(risk, term, inputs)).items():
        np.testing.assert_allclose(getattr(actual, name), expected, rtol=1e-6, atol=1e-9, err_msg=name)


def test_held_out_loadings_and_unequal_channels_keep_features_and_compensator_exact():
    rng = np.random.default_rng(1)
    risk = RiskSets(build_cascades(rng, has_ties=False))
    term = known(Powers(), exponents=np.array([1.0, 3.0, 1.0, 2.0]))
    inputs = build_inputs(rng, risk)
    row_loadings = inputs.loadings[risk.rows.node]
    row_loadings[risk.rows.adopted] *= rng.uniform(0.5, 1, (risk.rows.adopted.sum(), GROUP_COUNT))
    inputs = inputs._replace(row_loadings=row_loadings)
    actual = run_filter(build_timeline(risk), sum_channels(risk, [term]), inputs)
    expected = run_dense_filter(risk, term, inputs)
    np.testing.assert_allclose(actual.features, expected.features, rtol=1e-6)
    np.testing.assert_allclose(actual.expected_counts.sum(1), expected.expected_counts.sum(1), rtol=1e-6)


@pytest.mark.parametrize("case", ["late adopters", "peers within a tick", "own clocks"])
def test_exposures_are_exact_where_rows_have_their_own_cumulative_hazards(case):
    """At infinite shapes the nodes' exposures are the unfiltered ones, and at any shapes so is the final E."""
    rng = np.random.default_rng(2)
    tick = STEP if case == "peers within a tick" else 0.0
    presence = PRESENCE if case == "late adopters" else None
    share = rng.uniform(0.05, 0.95, NODE_COUNT)
    hours = known(
        Hours(), period=1.0, offset=0.0, gain=1.0, passed=np.column_stack([0 * share, share, share**0])
    )
    risk = RiskSets(
        build_cascades(rng, tick > 0, presence, NODE_COUNT), tick, (hours,) * (case == "own clocks")
    )
    peers = known(Peers(), community=np.arange(NODE_COUNT) % 2, scale=0.3)
    channels = sum_channels(risk, [peers, peers])
    inputs = build_inputs(rng, risk)._replace(
        period=np.zeros(CASCADE_COUNT, np.int32), source_rates=np.zeros(NODE_COUNT)
    )
    exposure = np.repeat(channels.total[:, None], NODE_COUNT, axis=1)
    exposure[risk.rows.cascade, risk.rows.node] -= channels.missed
    exposure *= inputs.activity[:, :1]
    counts = exposure * inputs.rates
    expected = np.hstack(
        [counts[..., :TASTED_COUNT].sum(2) @ inputs.loadings, counts[..., TASTED_COUNT:].sum(1)]
    )
    timeline = build_timeline(risk)
    np.testing.assert_allclose(run_filter(timeline, channels, inputs).factor_exposure, expected, atol=1e-9)

    constant = inputs._replace(shape=np.full(4, np.inf), mean=np.ones(inputs.mean.shape))
    exposure[..., :TASTED_COUNT] *= inputs.loadings.sum(1, keepdims=True)
    np.testing.assert_allclose(run_filter(timeline, channels, constant).exposure, exposure.sum(0), atol=1e-9)


def test_one_channel_frailty_has_the_exact_marginal_likelihood():
    shape = 0.8
    rate = 0.3
    times = np.array([0.2, 0.25, 1.7])
    ambient = np.outer(np.ones(NODE_COUNT), [rate, 0, 0])
    network = network_of(np.zeros((NODE_COUNT, NODE_COUNT)), ambient=ambient, frailties=np.full(3, shape))
    intensity = so_far(network, under_way(NODE_COUNT, dict(enumerate([0, *times])), END))
    exposure = rate * (times.sum() + (NODE_COUNT - 4) * END)
    expected = np.log(special.poch(shape, 3) * (rate / shape) ** 3) - (shape + 3) * np.log1p(exposure / shape)
    assert intensity.log_likelihood()[0] == pytest.approx(expected)


def test_edges_keep_their_transmissions_in_large_cascades():
    """The edges' frailty competes with the background's. The simulation records each adoption's true cause."""
    rng = np.random.default_rng(0)
    node_count = 200
    cascade_count = 60
    background = 0.05
    rates = 0.25 * (rng.random((node_count, node_count)) < 4 / node_count) * (1 - np.eye(node_count))
    ambient = np.outer(np.ones(node_count), [background, 0, 0])
    network = network_of(rates, Lomax(scale=0.3), ambient=ambient, virality=2.0, frailties=np.full(3, 2.0))
    # An extra node, with an edge to every other, stands for the background.
    ends = (
        np.append(network.source, np.full(node_count, node_count)),
        np.append(network.target, range(node_count)),
    )
    events = []
    transmission_count = 0
    for cascade in range(cascade_count):
        edge_frailty, background_frailty = rng.gamma(2.0, 0.5, 2)
        thresholds = rng.exponential(size=len(network.source)) / (edge_frailty * network.rates[:, 0])
        delays = 0.3 * np.expm1(thresholds.clip(max=30))
        arrivals = np.append(1e-200, rng.exponential(1 / (background_frailty * background), node_count - 1))
        graph = sparse.csr_array((np.append(delays, arrivals), ends), (node_count + 1, node_count + 1))
        times, parents = sparse.csgraph.dijkstra(graph, indices=node_count, return_predecessors=True)
        adopters = np.argsort(times)[2 : (times < END).sum()]
        transmission_count += (parents[adopters] < node_count).sum()
        events.append((np.full(len(adopters), cascade), adopters, times[adopters]))
    sources = under_way(node_count, {0: 0}, copies=cascade_count)
    cascades = grown(
        sources, tuple(map(np.concatenate, zip(*events, strict=True))), np.full(cascade_count, END)
    )
    assert edge_shares(so_far(network, cascades))[2].sum() == pytest.approx(transmission_count, rel=0.02)
