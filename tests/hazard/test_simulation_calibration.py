"""Simulation-based calibration of the sampler, with the kernel, the delay scales and the prior on edges sampled.

The prior and the simulator here share no code with the product.
"""

import numpy as np
import pandas as pd
import pytest
from hazard_support import ESTIMATED_TERMS
from scipy import stats

import tcascade as tc
from tcascade.hazard.features.baseline import build_channels, filter_channels
from tcascade.hazard.features.filter import build_timeline
from tcascade.hazard.fitting import declared
from tcascade.hazard.likelihood.candidate_pairs import build_source_events
from tcascade.hazard.likelihood.delay_grid import build_delay_grid
from tcascade.hazard.mcmc.chain import Transition, advance_chain
from tcascade.hazard.mcmc.edge_tables import build_edge_tables
from tcascade.hazard.mcmc.model_data import (
    CandidateSet,
    build_model_data,
    list_allowed_pairs,
    replace_rate_prior,
)
from tcascade.hazard.mcmc.state import ChainState, initialize_targets
from tcascade.hazard.mcmc.steps.kernel_ridge import KernelRidge
from tcascade.hazard.mcmc.steps.target_sweep import build_proposals, sweep_targets
from tcascade.hazard.model.parameters import initialize_shared_parameters
from tcascade.hazard.options import resolved
from tcascade.registry.lookup import find

NODE_COUNT = 7
CASCADE_COUNT = 120  # enough that `exchange_rates` runs on some targets
WINDOW = 3.0
DATASET_COUNT = 24
WARMUP_COUNT = 30
DRAW_COUNT = 80
PRIORS = {"edges_per_node": 1.5, "median_rate": 0.5, "intercept_width": 0.6, "spread_width": 0.5}
BACKGROUND_SHAPE = 2.0
BACKGROUND_MEAN = 0.03
# The product derives these two scales of the prior from the data. Calibration needs a prior that is fixed.
TYPICAL_DELAY = 1.0
REMAINING_TIMES = np.linspace(0.2, WINDOW, 16)
CLASS_POSITIONS = np.linspace(-2.5, 2.5, 16)
IS_PAIR = ~np.eye(NODE_COUNT, dtype=bool)


class PlainPrior(tc.SparsePrior):
    name = "no-covariates"


def draw_from_prior(rng):
    """Arrays by pair are (target, source), and their rates are 0 where there is no edge."""
    truth = {f"{side}_spread": abs(rng.normal(0, 0.5)) for side in ("sender", "receiver", "strength")}
    truth |= {
        "sender_intercept": rng.normal(np.log(0.25 / 0.75), 0.6),
        "strength_intercept": rng.normal(np.log(0.5), 0.6),
        "slab_standard": rng.normal(),
        "scale_standard": rng.normal(),
        "delay_spread": abs(rng.normal()),
        "source_effect": rng.gamma(2, 0.5),
        "background": rng.gamma(BACKGROUND_SHAPE, BACKGROUND_MEAN / BACKGROUND_SHAPE, NODE_COUNT),
    }
    sender, receiver, strength = (
        rng.normal(truth.get(f"{side}_intercept", 0), truth[f"{side}_spread"], NODE_COUNT)
        for side in ("sender", "receiver", "strength")
    )
    exists = (rng.logistic(size=IS_PAIR.shape) < sender + receiver[:, None]) & IS_PAIR
    shape = 1.5 + np.exp(truth["slab_standard"])
    class_prior = stats.norm.pdf(CLASS_POSITIONS)
    return truth | {
        "edge_count": exists.sum(),
        "rate": exists * rng.gamma(shape, np.exp(strength) / shape, IS_PAIR.shape),
        "delay_class": exists * (1 + rng.choice(16, IS_PAIR.shape, p=class_prior / class_prior.sum())),
    }


def simulate_cascades(truth, rng):
    """Each edge draws a delay from its Lomax kernel, and each node adopts at its first arrival."""
    scale = TYPICAL_DELAY / 2 * np.exp(2 * truth["scale_standard"])
    scale = scale * np.exp(truth["delay_spread"] * CLASS_POSITIONS[truth["delay_class"] - 1])
    rate = truth["rate"] / np.log1p(REMAINING_TIMES / scale[..., None]).mean(2)
    rows = []
    for cascade in range(CASCADE_COUNT):
        times = rng.exponential(1 / truth["background"])
        source = rng.integers(NODE_COUNT)
        times[source] = 0
        effect = np.where(np.arange(NODE_COUNT) == source, truth["source_effect"], 1.0)
        delays = scale * np.expm1(
            np.minimum(rng.exponential(size=rate.shape) / (rate * effect + 1e-100), 100)
        )
        for _ in range(NODE_COUNT):
            times = np.minimum(times, (times + delays).min(1))
        rows += [(cascade, f"n{node}", times[node]) for node in np.flatnonzero(times < WINDOW)]
    nodes = pd.DataFrame({"node": [f"n{node}" for node in range(NODE_COUNT)]})
    return tc.read_cascades(
        pd.DataFrame(rows, columns=["cascade", "node", "time"]), nodes=nodes, window=WINDOW
    )


def build_data(cascades):
    settings = tc.Settings(
        kernel="lomax", prior=PlainPrior(), priors=PRIORS, tick=0.0, without=ESTIMATED_TERMS, jobs=1
    )
    spec = declared([find("model", "netrate")], cascades, resolved(settings)).spec
    vars(spec).update(typical_delay=TYPICAL_DELAY, remaining_times=REMAINING_TIMES)
    channels, baseline = build_channels(spec)
    no_edges = np.zeros(len(spec.adoption_rows))
    features = filter_channels(
        spec, build_timeline(spec.risk), channels, baseline, np.ones((NODE_COUNT, 1)), no_edges
    )
    keys = list_allowed_pairs(spec)
    candidates = CandidateSet(keys=keys, probability=np.full(len(keys), 0.3), unlisted=None)
    sources = build_source_events(spec.risk)
    data = build_model_data(spec, sources, build_delay_grid(spec.risk), baseline, features, candidates)
    return replace_rate_prior(data, np.array([BACKGROUND_SHAPE]), BACKGROUND_MEAN / baseline.channel_units)


def sample_quantities(data, rng):
    """Yield the quantities of `draw_from_prior` for each draw. The chain starts with no edges."""
    shared = initialize_shared_parameters(data.spec)
    targets = initialize_targets(data.spec, len(data.keys), np.tile(data.baseline.rate_mean, (NODE_COUNT, 1)))
    state = ChainState(shared=shared, targets=targets, tables=build_edge_tables(data, shared, targets.phase))
    transition = Transition(
        data=data,
        proposals=build_proposals(data.pairs, data.edge_probability),
        sweep_count=3,
        samples_odds=True,
        samples_strength=True,
        samples_functions=True,
        # Any ridge must leave the posterior unchanged, so this one is curved and has a varying Jacobian.
        kernel_ridge=KernelRidge(
            index=0,
            knots=np.array([-1.5, 0.0, 1.5]),
            centres=np.array([[0.5, 0.0], [0.0, 0.3], [0.5, -0.3]]),
            factors=np.multiply.outer([0.2, 0.4, 0.8], [[1.0, 0.0], [0.3, 1.0]]),
        ),
        adoption_exposure=None,
    )
    sweep_targets(data, state, transition.proposals, rng, sweep_count=5)
    for iteration in range(-WARMUP_COUNT, DRAW_COUNT):
        state = advance_chain(transition, state, rng)
        shared = state.shared
        prior = shared.edge_prior
        if iteration >= 0:
            yield {
                "sender_spread": prior.sender.spread,
                "receiver_spread": prior.receiver.spread,
                "strength_spread": prior.strength.spread,
                "sender_intercept": prior.sender.coefficients[0],
                "strength_intercept": prior.strength.coefficients[0],
                "slab_standard": prior.shape_standard[0],
                "scale_standard": shared.standard["kernel"][0],
                "delay_spread": shared.delay_spread,
                "source_effect": shared.source_effect,
                "background": targets.channel_rates[:, 0] * data.baseline.channel_units,
                "edge_count": targets.is_active.sum(),
                "rate": targets.is_active * targets.rates[:, 0],
                "delay_class": targets.is_active * (1 + targets.delay_class),
            }


def compute_ranks(seed):
    """The quantile of each true value among the draws, with ties broken at random, and the draws' deviations."""
    rng = np.random.default_rng(seed)
    truth = draw_from_prior(rng)
    cascades = simulate_cascades(truth, rng)
    assert list(cascades.nodes) == sorted(cascades.nodes)
    draws = list(sample_quantities(build_data(cascades), rng))
    results = {}
    for name, value in truth.items():
        value = value[IS_PAIR] if np.ndim(value) == 2 else np.atleast_1d(value)
        values = np.reshape([draw[name] for draw in draws], (DRAW_COUNT, -1))
        rank = (values < value).sum(0) + rng.random(len(value)) * ((values == value).sum(0) + 1)
        results[name] = (rank / (DRAW_COUNT + 1), values.std(0))
    return results


@pytest.fixture(scope="module")
def results():
    by_dataset = [compute_ranks(seed) for seed in range(DATASET_COUNT)]
    return {name: np.concatenate([result[name] for result in by_dataset], axis=1) for name in by_dataset[0]}


def test_the_true_values_rank_uniformly_among_the_draws(results):
    p_values = {name: stats.kstest(ranks, "uniform").pvalue for name, (ranks, _) in results.items()}
    assert min(p_values.values()) > 0.01 / len(p_values), p_values


def test_the_data_narrows_the_prior(results):
    """Draws from the prior would rank uniformly too."""
    prior_deviations = {"scale_standard": 1.0, "source_effect": np.sqrt(0.5), "strength_intercept": 0.6}
    for name, deviation in prior_deviations.items():
        assert np.median(results[name][1]) < 0.7 * deviation, name
