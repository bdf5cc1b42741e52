"""The convergence verdict, and the options that set the length of a run."""

import json

import arviz as az
import numpy as np
import pytest
from hazard_support import small_network

import tcascade as tc
from tcascade.errors import TcascadeError
from tcascade.hazard.mcmc import config, sampler
from tcascade.hazard.mcmc.convergence import assess_convergence

MIXED_SCALARS = {"edges_share": np.random.default_rng(0).normal(size=(2, 500))}


@pytest.fixture(scope="module")
def cascades():
    return small_network(nodes=16, edges=32, cascades=200).cascades


def test_chains_with_disjoint_networks_have_not_converged():
    first = np.repeat([1.0, 0.0], 20)
    assert assess_convergence(MIXED_SCALARS, np.array([first, first]), 100, 1.05).is_converged
    disjoint = assess_convergence(MIXED_SCALARS, np.array([first, 1 - first]), 100, 1.05)
    assert not disjoint.is_converged and "Monte Carlo error of 0.500" in disjoint.advice


def test_a_draw_that_is_not_finite_is_an_error():
    scalars = MIXED_SCALARS | {"scale": np.full((2, 500), np.nan)}
    with pytest.raises(TcascadeError, match="scale that is not finite"):
        assess_convergence(scalars, np.zeros((2, 5)), 100, 1.05)


def test_target_ess_is_met_according_to_arviz(cascades, tmp_path):
    fit = tc.fit(cascades, kernel="rayleigh", target_ess=150)
    posterior = fit.to_arviz(predictive=0).posterior.to_dataset()[["sender_intercept", "slab_shape"]]
    assert fit.info["converged"] and "edge_prior" not in fit.info["held_fixed"]
    assert az.ess(posterior).to_dataarray().min() >= fit.info["diagnostics"]["min_ess"] - 1e-6 >= 149
    assert az.rhat(posterior).to_dataarray().max() <= 1.01


def test_shared_parameters_that_cannot_converge_are_held_and_get_no_draws(cascades, monkeypatch):
    monkeypatch.setattr(config, "WORK_BUDGET", 1e8)
    monkeypatch.setattr(sampler, "MIN_SHARED_SWEEPS", 0)
    fit = tc.fit(cascades)
    assert {"kernel", "edge_prior"} <= set(fit.info["held_fixed"])
    assert not {"scale", "sender_intercept"} & set(fit.to_arviz(predictive=0).posterior.data_vars)


def test_an_expired_time_limit_gives_the_shortest_run(cascades):
    fit = tc.fit(cascades, time_limit=1e-6)
    assert not fit.info["converged"] and len(fit.edges()) > 16
    assert fit.to_arviz(predictive=0).posterior.sizes["draw"] == sampler.MIN_DRAW_COUNT


def test_priors_are_used_and_recorded(cascades, tmp_path):
    fit = tc.fit(cascades, draws=20, priors="median_rate=5,intercept_width=0.001")
    fit.save(tmp_path)
    assert json.loads((tmp_path / "fit.json").read_text())["priors"]["median_rate"] == 5
    assert fit.info["parameters"]["strength_intercept"] == pytest.approx(np.log(5), abs=0.01)
    with pytest.raises(tc.InputError, match="median_rate must be a finite number above 0"):
        tc.PriorConfig(median_rate=0)


def test_a_requested_term_is_kept_without_groups(cascades):
    fit = tc.fit(cascades, draws=8, terms=["shocks"], without=["groups"])
    assert "shocks" in fit.info["terms"] and "groups" not in fit.info["terms"]
