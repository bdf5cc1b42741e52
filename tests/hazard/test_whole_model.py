"""The sampler leaves the whole NumPyro model's posterior invariant, and NumPyro and ArviZ can use both."""

import pickle

import arviz as az
import jax
import numpy as np
import pytest
from hazard_support import draw_sites, random_cascades, with_covariates
from numpyro import handlers
from numpyro.infer import MCMC, Predictive
from numpyro.infer.util import log_density

import tcascade as tc
from tcascade.inference.jit import jit

POSITIVE_SUFFIXES = ("parts", "ambient", "habits", "source_effect", "spread")
BATCH_COUNT = 40


class PowerWeight(tc.Weight):
    name = "power-weight"
    parameters = {"power": tc.Parameter(spread=0.5)}

    def __call__(self, target, source):
        return (target * source).sum(1) ** self.power


class PowerMapping(tc.Mapping):
    name = "power-mapping"
    parameters = {"power": tc.Parameter(spread=0.5)}

    def __call__(self, target, source):
        return (target * source) ** self.power


def compute_scores(model, draws):
    """The gradient of the log density for each continuous site, transformed to have mean 0 and a finite variance."""
    continuous = {name: values for name, values in draws.items() if values.dtype == float}
    discrete = {name: values for name, values in draws.items() if values.dtype != float}

    def compute_density(continuous, discrete):
        return log_density(model, (), {}, continuous | discrete)[0]

    # Weights and mappings run in NumPy, so their parameters take central differences.
    host_names = [name for name in continuous if name.startswith(("weight_", "mapping_"))]
    with jax.enable_x64(True):
        if host_names:
            evaluate = jit(jax.vmap(compute_density))
            return {
                name: np.subtract(
                    *(evaluate(continuous | {name: draws[name] + step}, discrete) for step in (0.01, -0.01))
                )
                / 0.02
                for name in host_names
            }
        scores = jax.device_get(jit(jax.vmap(jax.grad(compute_density)))(continuous, discrete))
    for name, values in continuous.items():
        side, _, field = name.partition("_")
        if name.endswith(POSITIVE_SUFFIXES):
            scores[name] = scores[name] * values + 1
        elif name in ("shape_standard", "power_standard"):  # truncated at ±2.5
            scores[name] = scores[name] * (2.5**2 - values**2) - 2 * values
        elif name == "era_chances":
            scores[name] = scores[name] * values * (1 - values) + 1 - 2 * values
        elif field in ("effects", "coefficients") and side != "pair":
            scores[name] = scores[name] * draws[f"{side}_spread"][:, None] ** 2
    return scores


SCORE_CASES = {
    "topics": (  # with enough adoptions for each node that `exchange_rates` runs
        lambda: random_cascades(2, nodes=6, cascades=130),
        {"model": "topic-cascade", "tick": 0.25, "terms": ["groups:most=2"]},
        {"scale_standard", "delay_spread", "source_effect", "habits", "ambient", "slab_standard", "parts"},
    ),
    "covariates and eras": (
        lambda: with_covariates(2),
        {
            "model": "netrate",
            "kernel": "lomax",
            "without": ["delays", "crowd"],
            "eras": [4, 8],
            "differences": "x",
        },
        {"era_chances", "pair_coefficients", "receiver_coefficients", "sender_effects", "strength_spread"},
    ),
    "weight and mapping": (
        lambda: random_cascades(3, nodes=5, cascades=40),
        {"model": "ptc", "kernel": "rayleigh", "mapping": PowerMapping(), "without": ["delays", "groups"]},
        {"mapping_power_standard"},
    ),
}


@pytest.mark.parametrize("case", SCORE_CASES)
def test_every_score_has_mean_zero_under_the_samplers_draws(case):
    """E ∇ log p = 0 under p, so a wrong update of any unknown shows in that unknown's gradient."""
    build_data, options, expected_names = SCORE_CASES[case]
    model = tc.numpyro_model(build_data(), prior="spike-slab", **options)
    scores = compute_scores(model, draw_sites(model, 400 if "mapping" in options else 800))
    assert expected_names <= scores.keys()
    statistics = {}
    for name, values in scores.items():
        batch_means = values.reshape(BATCH_COUNT, len(values) // BATCH_COUNT, -1).mean(1)
        if (batch_means.shape[1] > 6 and name != "era_chances") or name.endswith("_effects"):
            batch_means = batch_means.mean(1)
        statistics[name] = np.abs(batch_means.mean(0) / batch_means.std(0, ddof=1)).max() * np.sqrt(
            BATCH_COUNT
        )
    assert max(statistics.values()) < 4, statistics


@pytest.fixture(scope="module")
def model():
    options = {
        "weight": PowerWeight(),
        "kernel": "lomax",
        "without": ["groups", "delays", "shocks", "activity"],
    }
    return tc.numpyro_model(random_cascades(3, nodes=4, cascades=20), "wtc", prior="spike-slab", **options)


@pytest.fixture(autouse=True)
def _use_double_precision():
    with jax.enable_x64(True):
        yield


def run_chains(kernel, init_params=None, **options):
    defaults = {"num_warmup": 0, "num_samples": 10, "num_chains": 2, "chain_method": "vectorized"}
    mcmc = MCMC(kernel, progress_bar=False, **defaults | options)
    mcmc.run(jax.random.PRNGKey(0), init_params=init_params)
    return mcmc


@pytest.fixture(scope="module")
def mcmc(model):
    with jax.enable_x64(True):
        return run_chains(tc.SpikeSlabGibbs(model))


def test_arviz_reads_vectorized_chains(model, mcmc):
    tree = az.from_numpyro(mcmc, log_likelihood=True)
    predicted = jit(Predictive(model, mcmc.get_samples()))(jax.random.PRNGKey(1))["events"]
    assert tree.log_likelihood["events"].shape == (2, 10, 20)
    assert np.isfinite(tree.log_likelihood["events"]).all()
    assert tree.posterior["rate"].shape == (2, 10, 12)
    for name in ("scale", "weight_power", "delay_spread"):
        assert len(np.unique(tree.posterior[name])) == 20
    data = model.spec.cascades
    assert predicted.mean() == pytest.approx((~data.is_source & (data.time <= 3)).sum() / 20, rel=0.3)


def test_the_kernel_updates_every_sample_site(model, mcmc):
    draws = mcmc.get_samples()
    first_draw = {name: values[0] for name, values in draws.items()}
    trace = {}

    def record_trace(sites):
        trace.update(handlers.trace(handlers.substitute(model, sites)).get_trace())

    jax.eval_shape(record_trace, first_draw)
    latent = {name for name, site in trace.items() if site["type"] == "sample" and not site["is_observed"]}
    assert latent == mcmc.last_state.z.keys()
    assert all(np.ptp(np.asarray(draws[name]), axis=0).any() for name in latent)


def test_a_step_depends_on_its_state_alone(mcmc):
    """A chain is the same alone or vectorized, before or after other chains, and on a pickled kernel."""
    kernel = mcmc.sampler
    state = mcmc.last_state
    vectorized = jax.device_get(jit(lambda state: kernel.sample(state, (), {}))(state))
    restored = pickle.loads(pickle.dumps(kernel))
    step = jit(lambda state: restored.sample(state, (), {}))
    for chain in (1, 0, 1):
        alone = step(jax.tree.map(lambda values, chain=chain: np.asarray(values)[chain], state))
        for name, values in alone.z.items():
            np.testing.assert_array_equal(values, vectorized.z[name][chain])
    assert vectorized.z["scale_standard"][0] != vectorized.z["scale_standard"][1]


def test_a_finished_run_pickles(mcmc):
    restored = pickle.loads(pickle.dumps(mcmc))
    np.testing.assert_array_equal(restored.get_samples()["rate"], mcmc.get_samples()["rate"])
    assert restored.sampler.model.edges.equals(mcmc.sampler.model.edges)


def test_chains_start_from_init_params(mcmc):
    kernel = mcmc.sampler
    last_draws = {name: np.asarray(values)[:, -1] for name, values in mcmc.get_samples(True).items()}
    keys = jax.random.split(jax.random.PRNGKey(0))
    state = jit(lambda values: kernel.init(keys, 0, values, (), {}))(last_draws)
    for name, values in state.z.items():
        np.testing.assert_array_equal(values, last_draws[name])
    # With a spread near 0, one step cannot move the effects far from the intercept, nor that far from its start.
    intercepts = np.array([[-30.0], [30.0]])
    start = {
        "sender_coefficients": np.hstack([intercepts, 0 * intercepts]),
        "sender_effects": np.tile(intercepts, 4),
        "sender_spread": np.full(2, 1e-3),
    }
    exists = run_chains(kernel, start, num_samples=1).get_samples()["exists"]
    assert exists[0].sum() < 3 and exists[1].sum() == 12


@pytest.mark.parametrize(
    ("init_params", "message"),
    [({"appeal": 1.0}, "no site 'appeal'"), ({"exists": np.ones(5)}, r"must have shape \(12,\), not \(5,\)")],
)
def test_invalid_init_params_are_rejected(mcmc, init_params, message):
    with pytest.raises(tc.InputError, match=message):
        mcmc.sampler.init(jax.random.PRNGKey(0), 0, init_params, (), {})
