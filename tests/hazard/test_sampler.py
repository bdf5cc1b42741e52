"""The compiled sampler against brute force, against the NumPyro model, and against its own prior."""

from dataclasses import replace
from itertools import product

import arviz as az
import jax
import numpy as np
import pandas as pd
import pytest
from arviz_stats.base import array_stats
from hazard_support import (
    ESTIMATED_TERMS,
    dense_problem,
    dense_rates,
    list_exposures,
    objective,
    random_cascades,
    tabulate_binned_kernel,
    time_matrix,
)
from numpyro.infer.util import log_density
from scipy import stats
from scipy.special import gammaln

import tcascade as tc
from tcascade.hazard.mcmc.chain import advance_chain
from tcascade.hazard.mcmc.model_data import replace_rate_prior
from tcascade.hazard.model.eras import ON
from tcascade.hazard.numpyro_model.chain_state import build_transition, initialize_state
from tcascade.hazard.numpyro_model.sites import apply_shared_sites
from tcascade.inference.diagnostics import compute_diagnostics, mixing_of

PLAIN = {"background": False, "source_effect": False, "virality": False, "activity": False, "tick": 0}


def fixed_prior(nodes, probability, shape, mean):
    odds = np.full((2, nodes), np.log(probability / (1 - probability)) / 2)
    return tc.EdgePrior(np.array(shape, float), np.array(mean, float), odds, np.zeros(nodes))


def draw_rates(prior, rng, size):
    parts = rng.gamma(prior.shape, prior.mean / prior.shape, (*size, len(prior.shape)))
    exists = rng.random(size) < 1 / (1 + np.exp(-prior.odds[:, 0].sum()))
    return exists, exists[..., None] * (parts if len(prior.shape) == 1 else parts[..., :1] + parts[..., 1:])


def by_enumeration(data, model, prior, target):
    """Sum over which part of which edge caused each event: the probability and mean rates of the edges in."""
    exposure, rows = dense_problem(data, model, "exponential")
    exposure, rows = exposure[:, target], rows[rows[:, :, target].any((1, 2)), :, target]
    if len(prior.shape) > 1:
        exposure, rows = (
            np.concatenate([each.sum(-1, keepdims=True), each], -1) for each in (exposure, rows)
        )
    choices = np.array(list(product(*(np.flatnonzero(row) for row in rows))))
    counts = np.eye(exposure.size, dtype=np.int8)[choices].sum(1).reshape(-1, *exposure.shape)
    rate, shape = prior.shape / prior.mean, prior.shape + counts
    slab = (
        gammaln(shape) - gammaln(prior.shape) + prior.shape * np.log(rate) - shape * np.log(rate + exposure)
    )
    present, absent = np.exp(slab.sum(2) + prior.odds[:, 0].sum()), counts.sum(2) == 0
    weight = np.take_along_axis(rows.reshape(len(rows), -1), choices.T, 1).prod(0) * (present + absent).prod(
        1
    )
    exists = present / (present + absent) * (weight / weight.sum())[:, None]
    parts = (exists[..., None] * shape).sum(0) / (rate + exposure)
    return exists.sum(0), parts if len(prior.shape) == 1 else parts[:, :1] + parts[:, 1:]


@pytest.mark.parametrize(
    ("model", "probability", "shape", "mean"),
    [
        ("netrate", 0.3, [1.5], [0.3]),
        ("netrate", 0.04, [0.6], [0.3]),
        ("ptc", 0.3, [1.0, 0.6, 0.6], [0.6, 0.5, 0.5]),
    ],
)
def test_tiny_posteriors_are_exact(model, probability, shape, mean):
    data, prior = random_cascades(4, nodes=7, cascades=9), fixed_prior(7, probability, shape, mean)
    draw_count = 8000 if model == "ptc" else 3000
    edges = tc.fit(data, model, kernel="exponential", prior=prior, draws=draw_count, **PLAIN).edges(top=99)
    for target in (0, 3, 5):
        exists, rates = by_enumeration(data, model, prior, target)
        found = edges[edges.target == data.nodes[target]]
        sources = pd.Index(data.nodes).get_indexer(found.source)
        assert len(found) > 2
        np.testing.assert_allclose(found.probability, exists[sources], atol=0.02)
        alpha = found[["rate"]] if model == "netrate" else found.filter(like="alpha_")
        np.testing.assert_allclose(alpha.mul(found.probability, axis=0), rates[sources], rtol=0.02, atol=0.01)


CLASS_PRIOR = stats.norm.pdf(np.linspace(-2.5, 2.5, 16)) / stats.norm.pdf(np.linspace(-2.5, 2.5, 16)).sum()
ERA_PATHS = np.array([[1, 1], [1, 0], [0, 1]])  # whether an edge is on in each of two eras


def compute_gamma_evidence(shape, mean, count, exposure):
    """E[rate^count exp(-rate * exposure)] under a Gamma prior."""
    rate = shape / mean
    log_ratio = gammaln(shape + count) - gammaln(shape)
    return np.exp(log_ratio + shape * np.log(rate) - (shape + count) * np.log(rate + exposure))


def build_path_priors(has_eras):
    """Return the paths, their probabilities at quadrature nodes of (start, stop), and the nodes' prior weights."""
    if not has_eras:
        return np.ones((1, 1)), np.ones((1, 1)), np.ones(1)
    nodes, weights = np.polynomial.legendre.leggauss(9)
    start, stop = (values.ravel() for values in np.meshgrid((nodes + 1) / 2, (nodes + 1) / 2))
    density = stats.beta.pdf(start, 2, 1) * stats.beta.pdf(stop, 1, 3) * np.outer(weights, weights).ravel()
    return ERA_PATHS, np.column_stack([start * (1 - stop), start * stop, 1 - start]), density


def enumerate_target(model, target, kernel, prior):
    """Sum over the cause of each adoption, and over each source's delay class and eras.

    Returns the evidence at each quadrature node, and posterior means there with shape (node, source, quantity).
    """
    data = model.spec.cascades
    node_count = len(data.nodes)
    compute_hazard, compute_cumulative = kernel
    paths, path_priors, _ = build_path_priors(model.spec.eras)
    part_count = len(prior["shape"])
    exposure = np.zeros((node_count, len(paths), 16, part_count))
    hazards = {}
    for cascade, source, child, era, start, stop, is_adoption in list_exposures(data, eras=model.spec.eras):
        if child == target:
            features = np.append(1, data.topics[cascade])[:part_count]
            effect = prior["source_effect"] if time_matrix(data)[cascade, source] == 0 else 1.0
            factor = effect * paths[:, era, None, None] * features
            exposure[source] += factor * (compute_cumulative(stop) - compute_cumulative(start))[:, None]
            if is_adoption:
                hazards.setdefault(cascade, {})[source] = factor * compute_hazard(stop)[:, None]
    baseline = model.data.baseline
    unit = baseline.channel_units[0]
    time_at_risk = np.minimum(time_matrix(data)[:, target], data.end).sum()
    part_mean = np.outer(prior["strength"], prior["shape"] / prior["shape"][:2].sum())[:, None, None]
    odds = np.exp(prior["sender"] + prior["receiver"][target]) * (np.arange(node_count) != target)
    evidence = 0.0
    sums = 0.0
    for causes in product(*([None, *product(row, range(part_count))] for row in hazards.values())):
        counts = np.zeros((node_count, 1, 1, part_count))
        weight = np.ones(exposure.shape[:3]) * CLASS_PRIOR * odds[:, None, None]
        for row, cause in zip(hazards.values(), causes, strict=True):
            if cause is not None:
                source, part = cause
                counts[source, ..., part] += 1
                weight[source] *= row[source][..., part]
        weight *= compute_gamma_evidence(prior["shape"], part_mean, counts, exposure).prod(3)
        rate = (prior["shape"] + counts) / (prior["shape"] / part_mean + exposure)
        values = np.broadcast_arrays(1.0, rate.sum(3), np.arange(16) / 15, paths[:, :1], paths[:, -1:])
        moments = np.einsum("qp,spd,vspd->qsv", path_priors, weight, values)
        by_source = moments[..., 0] + (counts.sum((1, 2, 3)) == 0)
        background = (baseline.rate_shape[0], baseline.rate_mean[0] * unit, causes.count(None), time_at_risk)
        total = by_source.prod(1) * compute_gamma_evidence(*background)
        evidence += total
        sums += moments * (total[:, None] / np.maximum(by_source, 1e-300))[..., None]
    return evidence, sums / evidence[:, None, None]


@pytest.mark.parametrize(
    ("model_name", "eras"), [("netrate", None), ("topic-cascade", None), ("netrate", 1.9)]
)
def test_tiny_posteriors_with_delay_classes_and_eras_are_exact(model_name, eras):
    """The probabilities of the eras' Markov chain are sampled, and the other shared parameters are held."""
    data = random_cascades(5, nodes=4, cascades=8)
    model = tc.numpyro_model(
        data, model_name, prior="spike-slab", kernel="lomax", tick=0, eras=eras, without=ESTIMATED_TERMS
    )
    assert [term.name for term in model.spec.channel_owners] == ["background"]
    prior = {
        "sender": np.array([-1.0, 0.0, 0.5, -0.3]),
        "receiver": np.array([0.4, -0.4, 0.0, 0.2]),
        "strength": np.array([0.5, 1.0, 0.7, 1.5]),
        "shape": np.array([2.5] if model_name == "netrate" else [1.25, 0.625, 0.625]),
        "source_effect": 0.6,
    }
    sites = {
        "sender_effects": prior["sender"],
        "receiver_effects": prior["receiver"],
        "strength_effects": np.log(prior["strength"]),
        "slab_standard": np.zeros(2),
        "scale_standard": 0.0,
        "delay_spread": 1.2,
        "source_effect": prior["source_effect"],
    }
    point = replace(model.point, shared=apply_shared_sites(model.spec, model.point.shared, sites))
    baseline = model.data.baseline
    model = replace(
        model, point=point, data=replace_rate_prior(model.data, np.full(1, 2.0), baseline.rate_mean / 3)
    )
    kernel = tabulate_binned_kernel(model, lambda delay: np.log1p(2 * delay / model.spec.typical_delay), 1.2)
    evidence, means = zip(
        *(enumerate_target(model, target, kernel, prior) for target in range(4)), strict=True
    )
    node_weights = build_path_priors(eras)[2] * np.prod(evidence, axis=0)
    expected = np.average(means, axis=1, weights=node_weights)[
        model.data.pairs.target, model.data.pairs.source
    ]

    rng = np.random.default_rng(0)
    state = initialize_state(model, rng)
    transition = replace(
        build_transition(model, state), samples_odds=False, samples_strength=False, samples_functions=False
    )
    draws = []
    for _ in range(3000 if eras else 8000):
        state = advance_chain(transition, state, rng)
        targets = state.targets
        is_on = targets.phase == ON
        values = [np.ones(12), targets.rates.sum(1), targets.delay_class / 15, is_on[:, 0], is_on[:, -1]]
        draws.append(np.transpose(values * targets.is_active))
    batch_means = np.reshape(draws, (50, -1, *expected.shape)).mean(1)
    errors = batch_means.std(0, ddof=1) / np.sqrt(50)
    assert np.median(errors) < 0.01 and np.ptp(expected[:, 0]) > 0.3
    assert np.abs((batch_means.mean(0) - expected) / errors).max() < 4


def test_the_map_objective_is_minus_the_log_density():
    data, options = random_cascades(6), {"kernel": "rayleigh", "penalty": 0.4}
    fit, model = tc.fit(data, "wtc", **options), tc.numpyro_model(data, "wtc", **options)
    index, dense = pd.Index(data.nodes), dense_rates(fit)
    alpha = dense[index.get_indexer(model.edges.source), index.get_indexer(model.edges.target)] + 1e-14
    with jax.enable_x64(True):
        density = float(log_density(model, (), {}, {"alpha": alpha})[0])
    assert (
        -density
        == pytest.approx(fit.info["objective"])
        == objective(dense_problem(data, "wtc", "rayleigh"), dense, 0.4)
    )


@pytest.fixture(scope="module")
def from_the_prior():
    """Networks drawn from the prior, cascades drawn from them, and the posterior of each."""
    n, results = 40, []
    prior = fixed_prior(n, 0.06, [2.0], [0.35])
    for seed in range(8):
        rng = np.random.default_rng(seed)
        exists, alpha = draw_rates(prior, rng, (n, n))
        source, target = np.nonzero(exists & ~np.eye(n, dtype=bool))
        truth = pd.DataFrame(
            {"source": source.astype(str), "target": target.astype(str), "rate": alpha[source, target, 0]}
        )
        data = tc.simulate(truth, cascades=150, kernel="exponential", window=3.0, seed=seed).cascades
        fit = tc.fit(
            data,
            "netrate",
            kernel="exponential",
            prior=fixed_prior(len(data.nodes), 0.06, [2.0], [0.35]),
            draws=200,
            **PLAIN,
        )
        results.append(
            (
                fit,
                fit.edges(top=10**6).merge(
                    truth, on=["source", "target"], how="left", suffixes=("", "_true")
                ),
            )
        )
    return results


def test_simulation_based_calibration(from_the_prior):
    ranks = []
    for fit, edges in from_the_prior:
        draws = fit.estimate.groups["posterior"]["rate"][1].reshape(-1, len(fit.edges()))
        truth = edges.rate_true.fillna(0)[: draws.shape[1]].to_numpy()
        ranks += list(
            (draws < truth).mean(0) + np.random.default_rng(0).random(len(truth)) * (draws == truth).mean(0)
        )
    assert len(ranks) > 400
    assert stats.kstest(ranks, "uniform").pvalue > 0.01


def test_intervals_cover_and_probabilities_are_honest(from_the_prior):
    edges = pd.concat(edges for _, edges in from_the_prior)
    real = edges.dropna(subset="rate_true")
    assert 0.87 <= real.rate_true.between(real.rate_low, real.rate_high).mean() <= 0.93
    for _, group in edges.groupby(pd.cut(edges.probability, [0, 0.1, 0.5, 0.9, 1]), observed=True):
        error = np.sqrt((group.probability * (1 - group.probability)).sum())
        assert abs(group.rate_true.count() - group.probability.sum()) < 3.5 * error


def test_every_event_is_put_down_to_something(from_the_prior):
    fit, edges = from_the_prior[0]
    assert edges.transmissions.sum() == pytest.approx(
        np.isfinite(time_matrix(fit.cascades)).sum() - 150, rel=0.01
    )


@pytest.mark.parametrize("autocorrelation", [0.0, 0.8])
def test_diagnostics_match_arviz(autocorrelation):
    draws = np.random.default_rng(1).normal(size=(4, 600))
    for index in range(1, 600):
        draws[:, index] += autocorrelation * draws[:, index - 1]
    draws[0] += 0.2 * autocorrelation
    rhat, ess = compute_diagnostics(np.stack([draws, np.full_like(draws, 0.3)], axis=-1))
    assert rhat == pytest.approx([float(az.rhat(draws)), 1.0])
    assert ess == pytest.approx([float(az.ess(draws)), 2400.0])
    (rhat,), (ess,) = mixing_of(draws)
    assert rhat == pytest.approx(array_stats.rhat(draws, method="split"))
    assert ess == pytest.approx(array_stats.ess(draws, method="mean"), rel=0.05)
    assert mixing_of(np.full((2, 50), 0.3)) == (1.0, 100.0)
