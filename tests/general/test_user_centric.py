from dataclasses import replace

import numpy as np
import pytest
from general_support import (
    cascades_of,
    histories_of,
    log_likelihood,
    process_of,
    random_graph,
    simulated,
    started,
    unit_steps,
)

import tcascade as tc
from tcascade.models.graph.exposure import cases_of
from tcascade.models.graph.user_centric import features, reachable
from tcascade.models.graph.user_centric.model import DRUC, RUC, LearnedDRUC

NODES, STEPS = 14, 5
TRUTH = {"lambda0": -2.6, "lambda1": 1.5, "lambda2": 2.0, "lambda3": 0.8, "delta": 0.6}
GRAPH = random_graph(NODES, 2, np.random.default_rng(0))


def context_of(unfolded):
    """Profiles and activities that are given, not counted."""
    rng = np.random.default_rng(1)
    return {
        "graph": np.array(sorted(GRAPH), np.int32),
        "steps": unit_steps(STEPS),
        "unfolded": np.array(unfolded),
        "n_topics": np.array(3),
        "profile_data": rng.dirichlet(np.full(3, 0.5), NODES).ravel(),
        "profile_indices": np.tile([0, 1, 2], NODES),
        "profile_indptr": np.arange(NODES + 1) * 3,
        "profile_shape": np.array([NODES, 3]),
        "exposed": np.full(NODES, 100.0),
        "passed": rng.integers(10, 90, NODES).astype(float),
        "theta_s": np.array(0.3),
        "mean_interest": np.array(0.5),
    }


def logistic(context, content, node, pressure):
    profile = context["profile_data"].reshape(NODES, 3)[node]
    interest = profile @ content / np.linalg.norm(profile) / np.linalg.norm(content)
    logit = TRUTH["lambda0"] + TRUTH["lambda1"] * (interest - 0.3) + TRUTH["lambda3"] * pressure
    return (
        1 / (1 + np.exp(-logit - TRUTH["lambda2"] * (context["passed"][node] / 100 - 0.5))) * (pressure > 0)
    )


def plain_unfolding(context, content, source, quiet=0):
    reached = [np.eye(NODES)[source]]
    recent = reached[0]
    for step in range(STEPS):
        pressure = [sum(recent[j] for j, i in GRAPH if i == node) for node in range(NODES)]
        new = (1 - reached[-1]) * [logistic(context, content, node, pressure[node]) for node in range(NODES)]
        new *= step >= quiet
        reached.append(reached[-1] + new)
        recent = TRUTH["delta"] * recent + new
    return np.array(reached)


def sample(unfolded, count, values=TRUTH):
    rng = np.random.default_rng(2)
    process = process_of(LearnedDRUC(), context_of(unfolded), values)
    return simulated(process, started(GRAPH, count, rng), STEPS, rng)


@pytest.fixture(scope="module")
def scattered():
    """Events at random, so that the graph cannot reach some of them."""
    rng = np.random.default_rng(3)
    histories = [
        dict(zip(rng.permutation(NODES), [0, *rng.integers(1, 6, 4)], strict=False)) for _ in range(30)
    ]
    return replace(cascades_of(histories, GRAPH, STEPS), topics=started(GRAPH, 30, rng).topics)


def known_features(base, context):
    class Known(base):
        def context(self, cascades, settings):
            return context

        def prepare(self, context, cascades, training):
            data = super().prepare(context, cascades, False)
            return data | {"recount": training} if "recount" in data else data

    return Known


def test_the_unfolding_equals_a_plain_loop(scattered, monkeypatch):
    monkeypatch.setattr(reachable, "BLOCK", 100)  # several blocks
    context, expected, finals, missed = context_of(True), [], [], 0
    for content, history in zip(scattered.topics, histories_of(scattered), strict=True):
        source, *others = history
        reached, total = plain_unfolding(context, content, source), 0.0
        for node in set(range(NODES)) - {source}:
            step = int(history.get(node, STEPS + 1))
            if node in others and reached[step, node] == 0:
                missed += 1
                continue
            total += np.log(reached[step:, node]).sum() + np.log(1 - reached[1:step, node]).sum()
        expected.append(total)
        finals.append(reached[-1] - reached[0])
    model = known_features(LearnedDRUC, context)()
    assert log_likelihood(model, context, TRUTH, scattered, True) == pytest.approx(expected)
    assert 0 < missed == 4 * 30 - model.prepare(context, scattered, True)["explained"]
    forecast = process_of(model, context, TRUTH).forecast(
        scattered.until(0.0), STEPS, np.random.default_rng(0)
    )
    assert forecast.probability == pytest.approx(np.array(finals))


def test_the_unfolding_of_a_cascade_that_was_quiet_at_first_equals_a_plain_loop(scattered):
    context, begun = context_of(True), replace(scattered.until(0.0), end=np.full(30, 2.0))
    forecast = process_of(LearnedDRUC(), context, TRUTH).forecast(begun, STEPS - 2, np.random.default_rng(0))
    for found, content, source in zip(forecast.probability, begun.topics, begun.node, strict=True):
        reached = plain_unfolding(context, content, source, quiet=2)
        assert found == pytest.approx(reached[-1] - reached[0])


def test_the_one_step_likelihood_equals_a_plain_loop_in_an_era(scattered):
    context, expected = context_of(False), []
    for content, history in zip(scattered.topics, histories_of(scattered), strict=True):
        total = 0.0
        for step in range(2, STEPS + 1):
            for node in (i for i in range(NODES) if history.get(i, 99) >= step):
                ages = [step - 1 - history[j] for j, i in GRAPH if i == node and history.get(j, 99) < step]
                chance = logistic(context, content, node, sum(TRUTH["delta"] ** age for age in ages))
                total += np.log(chance if history.get(node) == step else 1 - chance) if ages else 0
        expected.append(total)
    era = replace(scattered, begin=np.ones(30))
    assert log_likelihood(LearnedDRUC(), context, TRUTH, era) == pytest.approx(expected)


def test_druc_at_delta_one_is_ruc():
    cascades = sample(False, 200)
    ruc, same, other = (tc.fit(cascades, model=name).info for name in ("ruc", "druc:delta=1", "druc"))
    assert same["parameters"] == pytest.approx(ruc["parameters"])
    assert same["objective"] == pytest.approx(ruc["objective"])
    assert other["parameters"]["delta"] == 0.9 and other["objective"] != pytest.approx(ruc["objective"])


def test_a_training_cascade_is_left_out_of_its_own_features():
    cascades = sample(False, 12)
    context = features.learn(cascades, cascades.graph) | {"graph": cascades.graph}
    for c in range(12):
        cases = cases_of(cascades, c * NODES + np.arange(NODES))
        others = features.learn(cascades.select(np.arange(12) != c), cascades.graph)
        inside, outside = features.Features(context, cascades), features.Features(others, cascades)
        assert inside.interest(cases, True) == pytest.approx(outside.interest(cases, False), abs=1e-9)
        assert inside.activity(cases, True) == pytest.approx(outside.activity(cases, False))
        assert outside.of_all_nodes()[0][c] == pytest.approx(outside.of(cases, False)[0])


def test_activity_is_the_share_of_exposures_passed_on():
    cascades = cascades_of([{0: 0, 1: 1}, {0: 0}, {0: 0}, {1: 0, 2: 1}], [(0, 1), (1, 2)], 5)
    assert features.activity(features.learn(cascades, cascades.graph)) == pytest.approx([2 / 5, 1 / 3, 1 / 2])


def test_the_search_for_theta_s_stops_where_most_pass_on_and_always_ends():
    interest = np.array([0.1, 0.1, 0.22, 0.22, 0.6, 0.7])
    assert features.search_theta_s(interest, np.array([0, 0, 0, 0, 1, 1])) == 0.25
    assert features.search_theta_s(interest, np.array([1, 0, 0, 0, 0, 0])) == 0


@pytest.mark.parametrize(
    ("base", "method", "delta"), [(LearnedDRUC, "nuts", 0.6), (DRUC, "svi", 0.9), (RUC, "svi", 1.0)]
)
def test_posteriors_recover_simulated_weights(base, method, delta, optimised):
    truth = TRUTH | {"delta": delta}
    model = known_features(base, context_of(False))()
    estimate = model.fit(sample(False, 1000, truth), tc.Settings(method=method, draws=200))
    assert estimate.info["converged"]
    for name, value in truth.items():
        draws = estimate.groups["posterior"][name][1]
        low, high = np.quantile(draws, [0.001, 0.999])
        assert low <= value <= high and draws.std() < 0.2, name


def test_map_recovers_simulated_weights():
    model = known_features(LearnedDRUC, context_of(True))()
    info = model.fit(sample(True, 4000), tc.Settings()).info
    assert info["converged"]
    assert {name: info["parameters"][name] for name in TRUTH} == pytest.approx(TRUTH, abs=0.2)


def test_map_stops_on_the_bound_where_a_feature_counts_against():
    model = known_features(DRUC, context_of(True))()
    info = model.fit(sample(True, 300, TRUTH | {"lambda1": -2.0}), tc.Settings()).info
    assert info["converged"] and info["parameters"]["lambda1"] == 0


@pytest.mark.parametrize("unfolded", [True, False])
def test_a_forecast_from_within_a_step_matches_plain_simulation(unfolded):
    model, context, rng = LearnedDRUC(), context_of(unfolded), np.random.default_rng(4)
    begun = sample(False, 40).until(1.4)
    begun = begun.select(np.argsort(-begun.sizes)[:3])
    forecast = process_of(model, context, TRUTH).forecast(begun, 2.3, rng)
    counted = next(tc.GeneralModel.outlooks(model, [TRUTH], context, begun, 2.3, 5000, rng))
    assert forecast.probability == pytest.approx(counted.probability, abs=0.04)
    assert forecast.next == pytest.approx(counted.next / counted.next.sum(1, keepdims=True), abs=0.04)
    assert forecast.size == pytest.approx(np.quantile(counted.sizes, [0.05, 0.95], axis=1).T, abs=1)
