from dataclasses import replace

import numpy as np
import pytest
from general_support import cascades_of
from scipy.stats import gamma

import tcascade as tc
from tcascade.inference import preconditioning
from tcascade.testing.sample import sample_cascades


@pytest.fixture(scope="module")
def cascades():
    return sample_cascades()


@pytest.fixture(scope="module", params=["druc svi", "druc map", "ic map", "asic map"])
def fit(request, cascades):
    model, method = request.param.split()
    return tc.fit(
        cascades.select(slice(0, 120)), model=model, method=method, draws=100 if method == "svi" else None
    )


def test_a_saved_fit_predicts_the_same(fit, cascades, tmp_path):
    new = cascades.select(slice(120, None)).until(0.3)
    fit.save(tmp_path / "fit")
    assert tc.load(tmp_path / "fit").predict(new).equals(fit.predict(new))


def test_changing_a_test_cascades_outcome_changes_no_prediction(fit, cascades):
    test = cascades.select(slice(120, None))
    test = replace(test, origin=np.zeros(len(test)))
    before, after = (fit.predict(each, as_of=0.2) for each in (test, test.until(0.21)))
    assert len(test.node) > len(test.until(0.21).node)
    assert before.probability.sum() > 0 and before.equals(after)


def test_unknown_nodes_and_empty_text_give_no_nan(fit, cascades):
    new = cascades.select(slice(120, None)).until(0.0)
    nodes = np.array(["stranger", *new.nodes[1:]], object)
    for text in (None, np.full(len(new), "", object)):
        table = fit.predict(replace(new, nodes=nodes, text=text, topics=None, topic_names=()))
        assert table.probability.between(0, 1).all() and table.probability.max() > 0


class Outside(tc.GeneralModel):
    """No graph: each node adopts at its own share of one rate."""

    name = "outside"
    needs = frozenset()

    def prior(self, context):
        import numpyro
        import numpyro.distributions as dist

        numpyro.sample("rate", dist.Gamma(2.0, 1.0))
        numpyro.sample("shares", dist.Dirichlet(np.ones(2)))

    def prepare(self, context, cascades, training):
        time = np.tile(cascades.end[:, None], 3)
        time[cascades.cascade, cascades.node] = cascades.time
        return {"time": time[:, 1:], "reached": time[:, 1:] < cascades.end[:, None]}

    def log_likelihood(self, values, data):
        import jax.numpy as jnp

        return (
            data["reached"] * jnp.log(values["rate"] * values["shares"]) - values["rate"] * data["time"] / 2
        ).sum(1)


def test_a_conjugate_model_gets_its_exact_mode_and_posterior():
    cascades = replace(cascades_of([{0: 0, 1: 1}] * 6 + [{0: 0, 2: 1}] * 2, [(0, 1)], 3), graph=None)
    exact = gamma(2 + 8, scale=1 / (1 + 8 * 4 / 2))
    mode = Outside().fit(cascades, tc.Settings(tolerance=1e-12)).process.draws
    assert mode["rate"][0] == pytest.approx(9 / 17, rel=1e-4)
    assert mode["shares"][0] == pytest.approx([0.75, 0.25], rel=1e-4)
    posterior = Outside().fit(cascades, tc.Settings(method="nuts")).groups["posterior"]
    assert posterior["rate"][1].mean() == pytest.approx(exact.mean(), rel=0.05)
    assert posterior["rate"][1].std() == pytest.approx(exact.std(), rel=0.15)
    assert posterior["shares"][1].mean((0, 1)) == pytest.approx([0.7, 0.3], abs=0.03)


def test_the_numpyro_model_has_the_density_that_map_maximises(cascades):
    import jax
    from numpyro.infer.util import log_density

    fit = tc.fit(cascades, model="ic", penalty=2)
    with jax.enable_x64(True):
        model = fit.model.numpyro_model(cascades, tc.Settings(method="map", penalty=2))
        at = jax.jit(lambda chance: log_density(model, (), {}, {"chance": chance})[0])
        density = float(at(fit.process.draws["chance"][0]))
    assert density == pytest.approx(-fit.info["objective"])


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.parametrize("fit", ["druc svi"], indirect=True)
def test_a_posterior_has_intervals_and_works_with_arviz(fit, cascades):
    import arviz as az

    data, table = fit.to_arviz(), fit.predict(cascades.select(slice(0, 5)).until(0.0))
    assert len(az.summary(data, var_names=["rate"])) == len(fit.edges())
    assert np.shape(az.loo(data, pointwise=True).pareto_k) == (len(fit.cascades),)
    assert table.probability.between(table.probability_low, table.probability_high).all()
    assert (table.probability_high > table.probability_low).any()


def test_a_change_of_time_unit_changes_nothing(cascades):
    slow = replace(cascades, time=cascades.time * 3600, end=cascades.end * 3600)
    plain, scaled = (tc.fit(each, model="asic", tolerance=1e-10).process.draws for each in (cascades, slow))
    assert scaled["chance"] == pytest.approx(plain["chance"], abs=1e-3)
    assert scaled["log_rate"] + np.log(3600) == pytest.approx(plain["log_rate"], abs=1e-3)


@pytest.mark.parametrize("model", ["druc", "asic"])
def test_a_fit_that_was_cut_short_says_so(cascades, model):
    info = tc.fit(cascades, model=model, max_iterations=1).info
    assert not info["converged"] and "--max-iterations" in info["advice"]


def test_too_much_for_nuts_is_refused_with_the_alternative(cascades, monkeypatch):
    monkeypatch.setattr(preconditioning, "NUTS_UNKNOWNS", 10)
    with pytest.raises(tc.InputError, match=r"24 unknowns .* `method` svi"):
        tc.fit(cascades, model="ic", method="nuts")


@pytest.mark.parametrize("model", ["ruc", "ic", "asic"])
def test_a_graph_that_explains_nothing_is_refused(model):
    with pytest.raises(tc.InputError, match="direction of `graph`"):
        tc.fit(cascades_of([{0: 0, 1: 1}] * 3, [(1, 0)], 5), model=model)


def test_steps_follow_the_quantiles_or_the_given_width(cascades):
    steps = tc.Steps.learn(cascades)
    sizes = np.bincount(steps.of(cascades.time))
    assert sizes[0] == len(cascades) and len(sizes) == 11 and np.ptp(sizes[1:]) <= 2
    assert tc.Steps.learn(cascades, 0.1).of(np.array([0, 1e-15, 3 * 0.1, 0.31])).tolist() == [0, 1, 3, 4]
    with pytest.raises(tc.InputError, match="longer step"):
        tc.Steps.learn(cascades, 1e-6)
