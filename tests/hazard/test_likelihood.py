"""The JAX likelihood against brute force, the sampler's own, the MAP design and a fitted network."""

from dataclasses import replace

import jax
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from hazard_support import (
    list_exposures,
    random_cascades,
    rhythmic_cascades,
    tabulate_binned_kernel,
    time_matrix,
    with_covariates,
)
from numpyro import handlers
from numpyro.infer.util import log_density

import tcascade as tc
from tcascade.hazard.features.baseline import build_channels, filter_channels
from tcascade.hazard.features.filter import build_timeline
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.likelihood.candidate_pairs import build_source_events
from tcascade.hazard.likelihood.pairs import pairs_of
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.mcmc.accumulator import ExposureShares, compute_log_likelihood
from tcascade.hazard.mcmc.model_data import CandidateSet, build_model_data
from tcascade.hazard.methods import FixedEstimates
from tcascade.hazard.model.eras import NOT_STARTED, OFF, ON
from tcascade.hazard.numpyro_model.chain_state import extract_sites, initialize_state, restore_state
from tcascade.hazard.numpyro_model.continuous_model import build_continuous_model
from tcascade.hazard.optimization.attribution import attribute
from tcascade.inference.jit import jit

PRESENCE = pd.DataFrame(
    {"node": [f"n{i}" for i in range(6)], "start": [0, 1.1, 0, 0, 0, 0], "end": [99, 99, 8.6, 99, 99, 99]}
)
CASES = {
    "exact": lambda: (random_cascades(1, cascades=60), {"tick": 0}),
    "ticks": lambda: (random_cascades(1, cascades=60), {"tick": 0.25}),
    "eras and presence": lambda: (
        random_cascades(1, {"start": 1.6, "nodes": PRESENCE}, cascades=60),
        {"tick": 0, "eras": [4.1, 9.1]},
    ),
    "ticks and presence": lambda: (
        random_cascades(1, {"start": 1.6, "nodes": PRESENCE}, cascades=60),
        {"tick": 0.25},
    ),
    "own clocks": lambda: (rhythmic_cascades(0, nodes=6, cascades=60), {"terms": "hours"}),
    "covariates": lambda: (with_covariates(1), {}),
}


def build_model(case, **overrides):
    data, options = CASES[case]()
    name = "ptc" if data.topics is not None else "netrate"
    return tc.numpyro_model(data, name, prior="spike-slab", **{"kernel": "lomax"} | options | overrides)


def randomize_multipliers(model):
    """These data have no frailty and little activity of their own, so the pilot's estimates are near 1."""
    rng = np.random.default_rng(0)
    data = model.data
    spec = model.spec
    names = ("activity", "edge_frailty", "adoption_frailty")
    baseline = replace(
        data.baseline, **{name: rng.gamma(4, 0.25, getattr(data.baseline, name).shape) for name in names}
    )
    candidates = CandidateSet(keys=data.keys, probability=data.edge_probability, unlisted=None)
    return replace(
        model,
        data=build_model_data(
            spec, build_source_events(spec.risk), data.grid, baseline, data.features, candidates
        ),
        point=replace(model.point, baseline=baseline),
        likelihood=replace(model.likelihood, baseline=baseline),
    )


@pytest.fixture(scope="module")
def models():
    return {case: randomize_multipliers(build_model(case)) for case in CASES}


def draw_dense_sites(model):
    """Values of every site, with most pairs as edges, in random delay classes and eras."""
    rng = np.random.default_rng(0)
    sites = extract_sites(model, initialize_state(model, rng), rng)
    pair_count = len(model.edges)
    sites |= {
        "exists": (rng.random(pair_count) < 0.8).astype(int),
        "parts": rng.gamma(2, 0.2, sites["parts"].shape),
        "delay_class": rng.integers(16, size=pair_count),
        "delay_spread": np.array(0.7),
        "source_effect": np.array([[1.7]]),
    }
    if model.spec.eras:
        paths = rng.choice([[ON, ON, ON], [ON, OFF, ON], [NOT_STARTED, ON, OFF]], pair_count)
        sites |= {f"phase_{era}": phase for era, phase in enumerate(paths.T)}
    return sites


def evaluate_likelihood(model, sites):
    """Return the log-likelihoods by cascade, and the values of `sample_prior`."""

    def evaluate(sites):
        values = handlers.substitute(model.sample_prior, sites)()
        return model.compute_log_likelihood(values), values

    with jax.enable_x64(True):
        return jax.device_get(jit(evaluate)(sites))


def build_fixed_estimates(model):
    return FixedEstimates(point=model.point, features=model.data.features, info={}, edges=np.empty((0, 2)))


@pytest.mark.parametrize("case", ["exact", "ticks", "eras and presence"])
def test_the_jax_likelihood_matches_brute_force(models, case):
    model = models[case]
    spec = model.spec
    data = spec.cascades
    baseline = model.data.baseline
    features = model.data.features
    assert np.ptp(baseline.activity) > 0 and np.ptp(baseline.edge_frailty) > 0
    sites = draw_dense_sites(model)
    scale = spec.typical_delay / 2 * np.exp(2 * sites["scale_standard"])
    compute_hazard, compute_cumulative = tabulate_binned_kernel(
        model, lambda delay: np.log1p(delay / scale), 0.7
    )
    rates = sites["exists"][:, None] * (sites["parts"][:, :1] + sites["parts"][:, 1:])
    rates *= np.log1p(spec.remaining_times / scale).mean()
    pair_index = {
        pair: index
        for index, pair in enumerate(zip(model.data.pairs.source, model.data.pairs.target, strict=True))
    }
    activity = baseline.activity[:, spec.get_multiplier("activity").periods(data)].T
    times = time_matrix(data)
    edge_hazard = np.zeros(times.shape)
    channel_rates = np.hstack([sites["habits"], sites["ambient"]])
    expected = -features.cascade_shares @ (channel_rates * features.exposure).sum(0)
    for cascade, source, target, era, start, stop, is_adoption in list_exposures(
        data, spec.risk.tick, spec.eras
    ):
        pair = pair_index[source, target]
        rate = rates[pair] @ (
            data.topics[cascade] * data.node_preferences[source] * data.node_preferences[target]
        )
        rate *= 1.7 if times[cascade, source] == 0 else 1.0
        rate *= sites[f"phase_{era}"][pair] == ON if spec.eras else 1.0
        delay_class = sites["delay_class"][pair]
        exposure = (compute_cumulative(stop) - compute_cumulative(start))[delay_class]
        expected[cascade] -= rate * exposure * activity[cascade, target] * baseline.edge_frailty[cascade]
        edge_hazard[cascade, target] += is_adoption * rate * compute_hazard(stop)[delay_class]
    cascade = spec.adoption_cascade
    node = spec.risk.rows.node[spec.adoption_rows]
    hazard = (features.hazard * channel_rates[node]).sum(1) + edge_hazard[
        cascade, node
    ] * baseline.adoption_frailty
    expected += np.bincount(cascade, np.log(hazard * activity[cascade, node]), len(data))
    np.testing.assert_allclose(evaluate_likelihood(model, sites)[0], expected, atol=1e-6)


@pytest.mark.parametrize("case", CASES)
def test_the_sampler_has_the_jax_likelihood(models, case):
    """The sampler splits the expected transmissions among cascades by given shares, so only the totals agree."""
    model = models[case]
    spec = model.spec
    sites = draw_dense_sites(model)
    rows = spec.risk.rows
    activity = model.data.baseline.activity[rows.node, spec.period[rows.cascade]] * spec.risk.pace
    shares = ExposureShares(
        source=np.arange(6),
        cascade=np.zeros(6, int),
        share=np.ones(6),
        log_activity=np.bincount(spec.risk.owner, np.log(activity) * rows.adopted, len(spec.cascades)),
    )
    total = compute_log_likelihood(model.data, restore_state(model, sites), shares).sum()
    assert total == pytest.approx(evaluate_likelihood(model, sites)[0].sum(), rel=1e-5)


@pytest.mark.parametrize("case", ["exact", "ticks and presence", "own clocks", "covariates"])
def test_the_summed_likelihood_and_the_design_match_the_likelihood_by_cascade(models, case):
    whole = models[case]
    # With the kernel given, the continuous model does not round its delays.
    spec = replace(whole.spec, kernel=whole.point.build_component("kernel"))
    shared = replace(whole.point.shared, standard=whole.point.shared.standard | {"kernel": np.empty(0)})
    fixed = build_fixed_estimates(whole)
    given_kernel = replace(fixed, point=replace(whole.point, spec=spec, shared=shared))
    model, design = build_continuous_model(given_kernel, dist.Exponential())
    rng = np.random.default_rng(0)
    rates = rng.gamma(2, 0.5, design.exposure.shape)
    levels = rng.gamma(2, 0.5, design.baseline_exposure.shape)
    total = attribute(design, rates, levels).log_hazard + np.log(spec.risk.pace).sum()
    total -= (rates * design.exposure).sum() + (levels * design.baseline_exposure).sum()
    by_cascade = evaluate_likelihood(model, {"alpha": rates, "ambient": levels})[0]
    assert len(rates) == 30
    # Where a node leaves on a coarse clock, the design averages its exposure over the last tick.
    assert total == pytest.approx(by_cascade.sum(), rel=1e-4 if spec.risk.tick else 1e-5)

    tested = build_continuous_model(fixed, dist.Exponential())[0] if spec.risk.tick else model
    shapes = {"alpha": rates.shape, "ambient": levels.shape, "scale_standard": ()}
    sites = {name: rng.gamma(2, 0.5, (4, *shape)) for name, shape in shapes.items()}

    def compute_densities(sites):
        return [log_density(function, (), {}, sites)[0] for function in (tested, tested.summed)]

    with jax.enable_x64(True):
        unsummed, summed = jax.device_get(jit(jax.vmap(compute_densities))(sites))
    np.testing.assert_allclose(np.diff(summed), np.diff(unsummed), atol=2e-3)
    assert np.ptp(summed) > 1


@pytest.mark.parametrize("case", ["exact", "ticks and presence", "own clocks"])
def test_a_network_has_the_jax_likelihood(case):
    """The baseline's expected count is split by the pilot's shares, so its channel rates are the pilot's."""
    whole = build_model(case, without=["groups", "virality"], kernel="rayleigh")
    spec = whole.spec
    channels = build_channels(spec)[0]
    point = whole.point
    no_edges = np.zeros(len(spec.adoption_rows))
    features = filter_channels(
        spec, build_timeline(spec.risk), channels, point.baseline, point.channel_rates, no_edges
    )
    model, design = build_continuous_model(
        replace(build_fixed_estimates(whole), features=features), dist.Exponential()
    )
    rates = np.random.default_rng(0).gamma(2, 0.2, design.exposure.shape)
    expected, values = evaluate_likelihood(
        model, {"alpha": rates, "ambient": np.ones(design.baseline_exposure.shape)}
    )
    intensity = Intensity(model.build_network(values), spec.variant.features, spec.cascades)
    np.testing.assert_allclose(intensity.log_likelihood(), expected, atol=2e-3)


def test_a_network_has_the_whole_models_delay_scales():
    """The network's kernel is exact and the whole model's is binned, so they agree only approximately."""
    data = tc.simulate("random", nodes=6, edges=12, cascades=60, model="netrate", window=2.0).cascades
    options = {"kernel": "lomax", "tick": 0, "virality": False, "activity": False, "without": ["groups"]}
    model = tc.numpyro_model(data, "netrate", prior="spike-slab", **options)
    sites = draw_dense_sites(model)
    sites |= {"scale_standard": np.array(-0.5), "delay_spread": np.array(1.5)}
    sites["ambient"] = np.full_like(sites["ambient"], 1e-3)  # so that the baseline's split does not matter
    expected, values = evaluate_likelihood(model, sites)
    network = model.build_network(values)
    exact, unscaled = (
        Intensity(each, model.spec.variant.features, model.spec.cascades).log_likelihood()
        for each in (network, replace(network, delay_scale=None, delay_norm=None))
    )
    # A Lomax hazard is within about 1/16 of its bin's mean, and a cascade has one or two adoptions.
    assert np.abs(exact - expected).mean() < 1 / 16 < 0.15 < np.abs(unscaled - expected).mean()


@pytest.mark.parametrize("case", ["exact", "ticks"])
def test_cutting_cascades_at_eras_changes_no_likelihood_while_every_edge_is_on(models, case):
    whole = models[case]
    sites = draw_dense_sites(whole)
    cut = build_model(case, eras=[3, 4.1, 8])
    results = []
    for model in (whole, cut):
        # Both models get the same baseline: the prior's, with no groups.
        spec = model.spec
        channels, baseline = build_channels(spec)
        rates = np.hstack([sites["habits"], sites["ambient"]])
        baseline = replace(baseline, is_plain=np.ones_like(baseline.is_plain))
        no_edges = np.zeros(len(spec.adoption_rows))
        features = filter_channels(spec, build_timeline(spec.risk), channels, baseline, rates, no_edges)
        likelihood = replace(model.likelihood, baseline=baseline, features=features)
        era_sites = {f"phase_{era}": np.full(30, ON) for era in range(4)} | {
            "era_chances": np.full((3, 3), 0.5)
        }
        results.append(evaluate_likelihood(replace(model, likelihood=likelihood), sites | era_sites)[0])
    np.testing.assert_allclose(*results, rtol=1e-4)


def test_spans_that_are_rounded_in_chunks_stay_near_the_exact_ones(monkeypatch):
    monkeypatch.setattr("tcascade.hazard.likelihood.pairs.CHUNK", 7)
    risk = RiskSets(CASES["exact"]()[0])
    target, source = np.nonzero(1 - np.eye(risk.n_nodes))
    exact_pairs, exact_spans = pairs_of(risk, source, target)
    rounded_pairs, rounded_spans = pairs_of(risk, source, target, 1.0)
    assert 7 < len(rounded_spans.stop) < len(exact_spans.stop)
    for name in ("span", "tail", "tails"):
        exact = getattr(exact_pairs, name)
        rounded = getattr(rounded_pairs, name)
        np.testing.assert_allclose(rounded_spans.stop[rounded], exact_spans.stop[exact], rtol=0.016)
        np.testing.assert_array_equal(rounded_spans.reached[rounded], exact_spans.reached[exact])
