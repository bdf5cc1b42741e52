"""The channel rates' conjugate draws and the estimates of their Gamma prior, against SciPy's distributions."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hazard_support import ESTIMATED_TERMS
from scipy import optimize, stats

import tcascade as tc
from tcascade.hazard.features.gamma_prior import (
    build_log_normal_prior,
    estimate_gamma_shape,
    update_gamma_mean,
)
from tcascade.hazard.mcmc.model_data import replace_rate_prior
from tcascade.hazard.mcmc.steps.target_sweep import build_proposals, sweep_targets
from tcascade.hazard.numpyro_model.chain_state import initialize_state
from tcascade.registry.component import Parameter

ADOPTION_COUNTS = {"never": 0, "once": 1, "often": 200}


@pytest.fixture(scope="module")
def model():
    """The only allowed edge goes into the source, so the background causes every adoption."""
    rows = [(cascade, "source", 0.0) for cascade in range(200)]
    rows += [(cascade, node, 0.5) for node, count in ADOPTION_COUNTS.items() for cascade in range(count)]
    data = tc.read_cascades(
        pd.DataFrame(rows, columns=["cascade", "node", "time"]),
        nodes=pd.DataFrame({"node": ["source", *ADOPTION_COUNTS]}),
        graph=pd.DataFrame({"source": ["once"], "target": ["source"]}),
        end=2.0,
    )
    return tc.numpyro_model(
        data, "netrate", prior="spike-slab", kernel="exponential", tick=0, without=ESTIMATED_TERMS
    )


@pytest.mark.parametrize("shape", [0.1, 0.6, 3.0])
def test_channel_rates_are_drawn_from_their_conjugate_posterior(model, shape):
    data = replace_rate_prior(model.data, np.array([shape]), np.array([2.0]))
    rng = np.random.default_rng(0)
    state = initialize_state(replace(model, data=data), rng)
    proposals = build_proposals(data.pairs, data.edge_probability)
    draws = []
    for _ in range(3000):
        sweep_targets(data, state, proposals, rng)
        draws.append(state.targets.channel_rates[:, 0].copy())
    for node, count in ADOPTION_COUNTS.items():
        exposure = (0.5 * count + 2.0 * (200 - count)) * data.baseline.channel_units[0]
        expected = stats.gamma(shape + count, scale=1 / (shape / 2 + exposure))
        index = list(data.spec.cascades.nodes).index(node)
        assert stats.kstest(np.array(draws)[:, index], expected.cdf).pvalue > 0.001


def test_the_shape_and_the_mean_reach_the_negative_binomial_posterior_mode():
    rng = np.random.default_rng(0)
    exposure = rng.lognormal(1, 1.5, (50, 1))
    counts = rng.poisson(exposure * rng.gamma(0.8, 2, exposure.shape)).astype(float)
    assert counts.min() == 0 and counts.max() > 50

    def compute_loss(log_shape, log_mean):
        shape = np.exp(log_shape)
        likelihood = stats.nbinom.logpmf(counts, shape, shape / (shape + np.exp(log_mean) * exposure)).sum()
        return (log_shape**2 + log_mean**2) / 2 - likelihood

    prior = Parameter(spread=1.0)
    expected_log_shape = optimize.minimize_scalar(lambda value: compute_loss(value, 0.0)).x
    assert np.log(estimate_gamma_shape(counts, exposure, prior)) == pytest.approx(
        expected_log_shape, abs=0.01
    )
    mean = np.ones(1)
    for _ in range(20):
        mean = update_gamma_mean(counts, exposure, np.ones(1), mean, build_log_normal_prior([prior]))
    expected_log_mean = optimize.minimize_scalar(lambda value: compute_loss(0.0, value)).x
    assert np.log(mean[0]) == pytest.approx(expected_log_mean, abs=1e-4)
