"""NumPyro's and ArviZ's own functions, on a star whose posterior and predictions are known exactly."""

import logging
import signal
import threading

import arviz as az
import jax
import matplotlib
import numpy as np
import numpyro
import pytest
from general_support import cascades_of
from numpyro.distributions import Normal
from numpyro.infer import MCMC, NUTS, Predictive
from scipy.stats import beta, norm

import tcascade as tc
from tcascade.inference.numpyro_runs import WARMUP, draw
from tcascade.inference.potential import Potential

CASCADES, PASSED = 40, np.array([30, 10, 20])
HITS = np.arange(CASCADES)[:, None] < PASSED
STAR = cascades_of(
    [{0: 0} | dict.fromkeys(np.flatnonzero(row) + 1, 1) for row in HITS], [(0, 1), (0, 2), (0, 3)], 2
)
OPTIONS = {"step": 1, "penalty": 2}
PRIOR, POSTERIOR = beta(1, 3), beta(1 + PASSED, 3 + CASCADES - PASSED)


def bernoulli(chance):
    """Each cascade's log-likelihood, by chain and draw."""
    return np.log(chance) @ HITS.T + np.log1p(-chance) @ ~HITS.T


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    folder = tmp_path_factory.mktemp("star")
    tc.fit(STAR, "ic", method="nuts", **OPTIONS).save(folder)
    return tc.load(folder)


def test_the_groups_hold_the_exact_answers(fit):
    data = fit.to_arviz()
    chance = data.posterior["rate"].sel(edge=["0->1", "0->2", "0->3"]).values
    assert chance.mean((0, 1)) == pytest.approx(POSTERIOR.mean(), abs=0.01)
    assert data.log_likelihood["events"].values == pytest.approx(bernoulli(chance), abs=1e-6)
    assert data.observed_data["events"].values.tolist() == HITS.sum(1).tolist()
    assert data.posterior_predictive["events"].values.mean() == pytest.approx(
        POSTERIOR.mean().sum(), rel=0.05
    )
    assert data.prior["rate"].values.mean() == pytest.approx(PRIOR.mean(), rel=0.15)
    assert data.prior_predictive["events"].values.mean() == pytest.approx(3 * PRIOR.mean(), rel=0.15)
    assert data.constant_data["prior_beta"].values.tolist() == [1, 3]


def test_rates_and_forecasts_are_the_posterior_means_shrunk_no_further(fit):
    assert fit.edges().sort_values("target").rate.to_numpy() == pytest.approx(POSTERIOR.mean(), abs=0.015)
    forecast = fit.process.forecast(STAR.select([0]).until(0.0), 2, np.random.default_rng(0))
    assert forecast.probability[0, 1:] == pytest.approx(POSTERIOR.mean(), abs=0.015)


def test_arviz_draws_and_scores_a_fit(fit):
    matplotlib.use("Agg")
    data = fit.to_arviz()
    assert az.plot_energy(data) is not None
    for group in ("posterior_predictive", "prior_predictive"):
        plot = az.plot_ppc_dist(data, group=group, num_samples=5, visuals={"observed_dist": {}})
        assert len(plot.viz["figure"].item().axes[0].lines) > 5
    others = (1 + PASSED - HITS) / (4 + CASCADES - 1)
    exact = np.log(np.where(HITS, others, 1 - others)).sum()
    assert az.loo(data).elpd == pytest.approx(exact, abs=0.5)


def test_the_numpyro_model_gives_likelihoods_by_cascade_and_simulates():
    model = tc.numpyro_model(STAR, "ic", **OPTIONS)
    with jax.enable_x64(True):
        options = {"num_chains": 2, "chain_method": "vectorized", "progress_bar": False}
        mcmc = MCMC(NUTS(model), num_warmup=50, num_samples=50, **options)
        keys = jax.random.split(jax.random.PRNGKey(0))
        mcmc.run(keys[0])
        data = az.from_numpyro(mcmc, log_likelihood=True)
        events = Predictive(model, {"chance": np.tile([1 - 1e-9, 1e-9, 0.5], (50, 1))})(keys[1])["events"]
    each = data.log_likelihood["events"]
    assert each.dims == ("chain", "draw", "cascade")
    assert each.values == pytest.approx(bernoulli(data.posterior["chance"].values))
    assert events.shape == (50, CASCADES) and np.unique(events).tolist() == [1, 2]
    assert events.mean() == pytest.approx(1.5, abs=0.05) and events.mean(1).std() > 0.03


def standard_normal(draws):
    with jax.enable_x64(True):
        potential = Potential(lambda: numpyro.sample("x", Normal()), lambda *_: np.zeros(()), {}, {}, False)
        return draw(potential, tc.Settings(method="nuts", draws=draws))


def test_sample_stats_belong_to_their_draws():
    draws = standard_normal(50)
    stats = draws.sample_stats
    assert stats["lp"] == pytest.approx(norm.logpdf(draws.values["x"]))
    assert (stats["energy"] >= -stats["lp"]).all() and not stats["diverging"].any()
    assert (stats["n_steps"] < 2 ** stats["tree_depth"]).all()
    assert stats["acceptance_rate"].mean() > 0.7 and not np.ptp(stats["step_size"], axis=1).any()
    assert not jax.config.jax_enable_x64


def test_ctrl_c_stops_the_chains(caplog):
    steps = []

    def interrupt(record):
        steps.append(record.progress[1])
        if steps[-1] == WARMUP:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    log, before = logging.getLogger("tcascade"), signal.signal(signal.SIGINT, signal.default_int_handler)
    running = set(threading.enumerate())
    log.addFilter(interrupt)
    try:
        with caplog.at_level("DEBUG", "tcascade"), pytest.raises(KeyboardInterrupt):
            standard_normal(5000)
        for thread in set(threading.enumerate()) - running:
            if thread.name.startswith("ThreadPoolExecutor"):
                thread.join()
    finally:
        log.removeFilter(interrupt)
        signal.signal(signal.SIGINT, before)
    assert WARMUP <= len(steps) < 5000
