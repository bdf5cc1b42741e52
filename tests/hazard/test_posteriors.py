"""NUTS and SVI, users' own priors, and ArviZ."""

import subprocess
import sys

import arviz as az
import matplotlib
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
import pytest
from hazard_support import f1, small_network

import tcascade as tc

PLAIN = {"background": False, "source_effect": False, "virality": False, "activity": False}


def one_edge(delays):
    rows = [(c, node, t) for c, delay in enumerate(delays) for node, t in (("a", 0.0), ("b", delay))]
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


@pytest.mark.parametrize("method", ["nuts", "svi"])
def test_a_users_conjugate_prior_gives_the_closed_form(method):
    delays = np.random.default_rng(0).exponential(0.5, 30)
    fit = tc.fit(
        tc.read_cascades(one_edge(delays), window=99),
        "netrate",
        kernel="exponential",
        method=method,
        prior=dist.Gamma(20.0, 20.0),
        **PLAIN,
    )
    draws = fit.estimate.groups["posterior"]["rate"][1]
    assert fit.info["converged"]
    assert draws.mean() == pytest.approx(50 / (20 + delays.sum()), rel=0.03)
    assert draws.std() == pytest.approx(np.sqrt(50) / (20 + delays.sum()), rel=0.15)


def test_a_prior_can_be_a_function_of_the_candidates():
    def prior(edges):
        return numpyro.sample("shared", dist.Exponential(0.01)) * (edges.source == "a")[:, None]

    fit = tc.fit(
        tc.read_cascades(one_edge(np.full(200, 0.25)), window=9),
        "netrate",
        kernel="exponential",
        method="svi",
        prior=prior,
        **PLAIN,
    )
    assert fit.info["parameters"]["shared"] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize(("method", "prior"), [("nuts", "horseshoe"), ("svi", "group-lasso")])
def test_the_network_and_the_kernels_parameter(method, prior, optimised):
    truth = small_network(nodes=8, edges=12, kernel="lomax:scale=0.3", cascades=500, window=2.0)
    fit = tc.fit(truth.cascades, kernel="lomax", method=method, prior=prior, chains=1, draws=300, **PLAIN)
    # The group lasso leaves no rate near 0, so its network is its strongest edges.
    assert f1(fit.edges(None if prior == "horseshoe" else 12), truth.edges) > 0.85
    scale = fit.estimate.groups["posterior"]["scale"][1]
    assert 0.005 < scale.std() < 0.1
    assert scale.mean() == pytest.approx(0.3, abs=0.1)


def test_arviz_reads_the_posterior():
    matplotlib.use("Agg")
    fit = tc.fit(small_network(nodes=16, edges=10, cascades=300).cascades, draws=200)
    posterior, best = fit.to_arviz(), fit.edges().iloc[0]
    summary = az.summary(posterior, var_names=["rate"], round_to=6)
    assert summary.loc[f"rate[{best.source}->{best.target}]", "mean"] == pytest.approx(best.rate, rel=0.03)
    loo = az.loo(posterior)
    assert loo.elpd == pytest.approx(fit.process.log_likelihood(fit.cascades).sum(), abs=30)
    assert fit.edges().source.nunique() < 16  # so some cascades touch no edge
    simulated, real = posterior.posterior_predictive["events"], posterior.observed_data["events"]
    assert float(simulated.mean()) == pytest.approx(float(real.mean()), rel=0.1)
    assert posterior.prior_predictive["events"].shape == (1, 50, len(fit.cascades))
    assert float(np.log(posterior.prior["shape"]).std()) == pytest.approx(0.5, rel=0.3)
    assert az.plot_forest(posterior, var_names=["rate"]) is not None


def test_too_much_for_nuts_is_refused():
    data = tc.simulate("random", nodes=1024, edges=4096, cascades=3000, model="netrate", window=2.2).cascades
    with pytest.raises(tc.InputError, match=r"too large for nuts.*`method` gibbs"):
        tc.fit(data, method="nuts")


def test_the_host_program_is_left_alone():
    program = """
import os, random, jax, numpy as np
def state():
    return dict(jax.config.values), np.random.get_state()[1].tolist(), random.getstate(), str(jax.numpy.ones(1).dtype)
before = state()
import tcascade as tc
data = tc.simulate("random", nodes=8, edges=10, cascades=60, model="netrate", window=2.0).cascades
tc.fit(data, kernel="rayleigh", method="svi", background=False, max_iterations=200, draws=10)
tc.fit(data, chains=2, draws=8)
assert state() == before
"""
    subprocess.run([sys.executable, "-c", program], check=True)
