"""The `reach` model, on data whose true probabilities are known."""

from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
from scipy.special import logsumexp

import tcascade as tc
from tcascade.models.reach import audience, examples, model
from tcascade.models.reach.clock import Clock
from tcascade.models.reach.content import Content
from tcascade.models.reach.dating import find_calendar
from tcascade.models.reach.evidence import Evidence
from tcascade.models.reach.history import History

NODES, WORDS = 60, ["足球比赛进球", "股票市场上涨", "电影首映明星"]
RNG = np.random.default_rng


def chances(source, topic):
    """A third of the nodes like each topic, and each of five sources has its own followers."""
    node = np.arange(NODES)
    return (0.02 + 0.25 * (node % 3 == topic) + 0.4 * (node // 12 == source)) * (node != source)


def world(count, seed, first=0):
    """Nodes adopt independently, after exponential delays of mean 1."""
    rng, rows, texts, truth = RNG(seed), [], [], []
    for c in range(first, first + count):
        source, topic = rng.integers(5), rng.integers(3)
        truth.append(chances(source, topic))
        rows += [(c, source, 30.0 * c)]
        rows += [(c, n, 30.0 * c + rng.exponential()) for n in np.flatnonzero(rng.random(NODES) < truth[-1])]
        texts.append((c, WORDS[topic] + str(rng.integers(1000))))
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    text = pd.DataFrame(texts, columns=["cascade", "text"])
    cascades = tc.read_cascades(events, text=text, window=20, end=1e9)
    return cascades, np.array(truth)[cascades.names.astype(int) - first][:, cascades.nodes.astype(int)]


def frame(*rows):
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


@pytest.fixture(scope="module")
def fit():
    return tc.fit(world(800, 0)[0], model="reach")


@pytest.fixture(scope="module")
def later():
    return world(200, 1, first=800)


@pytest.mark.parametrize("horizon", [0.3, 1.5, 20])
def test_probabilities_match_the_truth_at_each_horizon(fit, later, horizon):
    test, truth = later
    forecast = fit.process.forecast(test.until(0.0), horizon, RNG(0))
    truth = truth * (1 - np.exp(-horizon))
    assert np.corrcoef(forecast.probability.ravel(), truth.ravel())[0, 1] > 0.9
    for part in np.array_split(np.argsort(forecast.probability, axis=None), 4):
        assert forecast.probability.flat[part].mean() == pytest.approx(truth.flat[part].mean(), 0.15, 0.01)
    assert 0.8 <= np.mean((forecast.low <= truth) & (truth <= forecast.high)) <= 0.97
    sizes = test.until(horizon).sizes - 1
    assert 0.85 <= np.mean((forecast.size[:, 0] <= sizes) & (sizes <= forecast.size[:, 1])) <= 0.99


def test_time_already_passed_is_not_counted_again(fit, later):
    test = later[0]
    begun = test.until(1.0)
    forecast = fit.process.forecast(begun, 19, RNG(0))
    assert forecast.probability.sum() == pytest.approx(len(test.node) - len(begun.node), rel=0.15)
    assert not forecast.probability[begun.cascade, begun.node].any()
    assert not forecast.next[begun.cascade, begun.node].any()
    np.testing.assert_allclose(forecast.next.sum(1), 1, rtol=1e-5)
    assert (fit.process.forecast(begun, 1, RNG(0)).probability <= forecast.probability).all()


def test_it_beats_every_counting_rule(fit, later):
    scores = fit.evaluate(events=later[0], next_events=0).scores
    assert scores["log_loss"].idxmin() == "reach"
    assert scores["mean_average_precision"].drop("their mean").idxmax() == "reach"


def test_a_saved_fit_predicts_the_same(fit, later, tmp_path):
    fit.save(tmp_path / "fit")
    begun = later[0].select(slice(10)).until(0.5)
    pd.testing.assert_frame_equal(tc.load(tmp_path / "fit").predict(begun), fit.predict(begun))


def test_a_forecast_ignores_the_other_cascades_asked_about(fit, later):
    begun = later[0].until(0.5)
    together, alone = (fit.process.forecast(some, 5, RNG(0)) for some in (begun, begun.select([7])))
    np.testing.assert_allclose(together.probability[7], alone.probability[0], rtol=1e-5)


def test_hidden_cascades_leave_no_trace_in_a_node_s_features():
    cascades = world(40, 2)[0]
    hidden = cascades.cascade >= 30
    other = replace(
        cascades, node=np.where(hidden, (cascades.node + 1) % NODES, cascades.node).astype(np.int32)
    )
    found = []
    for history in map(History, (cascades, other)):
        _, begun = next(history.each(cascades.select([35]).until(0.5)))
        evidence = Evidence(history, begun, np.arange(40)[None] < 30)
        found.append(
            np.append(evidence.of_nodes(np.zeros(NODES, int), np.arange(NODES)), evidence.of_cascades())
        )
    np.testing.assert_allclose(*found, rtol=1e-4, atol=1e-5)


def test_the_shortlist_keeps_the_total_and_the_likeliest_nodes(fit, later, monkeypatch):
    begun = later[0].select(slice(20)).until(0.0)
    whole = fit.process.forecast(begun, 20, RNG(0)).probability
    monkeypatch.setattr("tcascade.models.reach.audience.SHORTLIST", 35)
    monkeypatch.setattr("tcascade.models.reach.audience.SAMPLE", 10)
    short = fit.process.forecast(begun, 20, RNG(0)).probability
    np.testing.assert_allclose(short.sum(1), whole.sum(1), rtol=0.03)
    assert np.median(np.abs(short - whole)[whole > 0.3]) < 0.03


@pytest.mark.parametrize(
    "rows",
    [
        [(1, "a", 0), (1, "b", 1)],
        [(1, "a", 0), (1, "b", 1), (2, "c", 0), (2, "d", 1)],
        [(c, n, t) for c in range(6) for t, n in enumerate("abc")],
        [(1, "a", 0), (2, "a", 5), (3, "a", 9), (3, "b", 9), (3, "c", 10)],
    ],
)
def test_tiny_data_unknown_nodes_and_empty_text_give_probabilities(rows):
    events = frame(*rows)
    text = pd.DataFrame({"cascade": events.cascade.unique(), "text": ""})
    fit = tc.fit(tc.read_cascades(events, text=text), model="reach")
    new = tc.read_cascades(frame(("x", "stranger", 0), ("y", "a", 50), *(("z", n, 3) for n in "abcd")))
    for horizon in (1e-9, 1, np.inf):
        forecast = fit.process.forecast(fit.conform(new), horizon, RNG(0))
        assert ((forecast.probability >= 0) & (forecast.probability < 1)).all()
        assert np.isfinite(forecast.next).all() and np.isfinite(forecast.size).all()
        assert forecast.probability[0].all()


def test_data_in_which_nothing_spreads_is_refused():
    era = tc.read_cascades(frame((1, "a", 0), (1, "b", 1), (2, "b", 4)), start=3)
    with pytest.raises(tc.InputError, match="beyond"):
        tc.fit(era, model="reach")


def test_topics_alone_and_a_graph_alone_are_used():
    rng, rows, labels = RNG(0), [], []
    for c in range(120):
        labels.append((c, f"topic {c % 2}"))
        rows += [(c, f"s{c}", 0), (c, f"friend{c % 40}", 1), (c, f"fan{c % 2}-{rng.integers(3)}", 2)]
    graph = pd.DataFrame(
        {"source": [f"s{c}" for c in range(120)], "target": [f"friend{c % 40}" for c in range(120)]}
    )
    # Each source starts a cascade once and joins another, so that only the graph tells whom it reaches.
    rows += [(c, f"s{n}", 3) for c, n in enumerate((np.arange(120) + rng.integers(1, 120)) % 120)]
    topics = pd.DataFrame(labels, columns=["cascade", "label"])
    cascades = tc.read_cascades(frame(*rows), topics=topics, graph=graph)
    training, test = tc.folds(cascades, 6)[0]
    fit = tc.fit(training, model="reach")
    found = fit.predict(test.until(0.0))
    c = found.cascade.astype(int)
    assert found.probability[found.node == "friend" + (c % 40).astype(str)].mean() > 0.4
    fans = found[found.node.str.startswith("fan")]
    own = fans.node.str[3].astype(int) == c[fans.index] % 2
    assert fans.probability[own].mean() > 3 * fans.probability[~own].mean()


def test_absent_nodes_are_never_predicted():
    events = frame(*((c, n, 10 * c + t) for c in range(8) for t, n in enumerate("abc")))
    nodes = pd.DataFrame({"node": list("abc"), "end": [1000, 1000, 90]})
    fit = tc.fit(tc.read_cascades(events, nodes=nodes), model="reach")
    found = fit.predict(frame(("new", "a", 100))).set_index("node").probability
    assert found["c"] == 0 < found["b"]


def test_the_clock_allows_for_cascades_cut_short():
    cascades = world(600, 3)[0]
    clock = Clock(cascades.until(RNG(0).exponential(1.5, 600)))
    ages = np.array([0.2, 1, 3])
    np.testing.assert_allclose(
        clock.grown(ages), (cascades.sizes - 1).mean() * (1 - np.exp(-ages)), rtol=0.05
    )


def test_the_padded_loss_is_a_weighted_softmax_within_each_rehearsal():
    rng = RNG(0)
    made = examples.rehearse(History(world(6, 0)[0]), rng)
    which = np.flatnonzero(np.diff(made.offsets))[:5]
    ((inputs, targets),) = audience._batches(made, which)
    outputs, (rows, _, owner) = rng.normal(size=(len(inputs), 7)).astype(np.float32), made.rows(which)
    expected = 0.0
    for k, each in enumerate(which):
        own, out = rows[owner == k], outputs[np.flatnonzero(owner == k)]
        score, weight = made.features[own, :1] + out[:, :1] + audience.OWN * out[:, 1:], made.weight[own]
        surprise = (logsumexp(score, 0, weight[:, None]) - score) * weight[:, None]
        hit, first = made.band[own] >= 0, made.is_next[own]
        expected += surprise[hit, made.band[own][hit]].sum() / np.sqrt(made.counts[each].sum())
        expected += surprise[first, -1].sum() / weight[first].sum()
    assert len(inputs) > len(rows)
    assert jax.jit(audience._loss)(outputs, targets) == pytest.approx(expected, rel=1e-4)


def test_converged_says_whether_training_levelled_out(fit):
    assert fit.info["converged"]
    short = tc.fit(world(12, 0)[0], model="reach", max_iterations=1).info
    assert not short["converged"] and "--max-iterations" in short["advice"]
    alone = tc.fit(frame((1, "a", 0), (1, "b", 1)), model="reach").info
    assert not alone["converged"] and "more cascades" in alone["advice"]


def test_too_large_an_input_is_refused(later, monkeypatch):
    monkeypatch.setitem(model.LIMITS, "cascades", 199)
    with pytest.raises(tc.InputError, match="too large for reach: 200 cascades, limit 199"):
        tc.fit(later[0], model="reach")


def test_texts_are_as_alike_as_their_grams():
    training = replace(world(3, 0)[0], text=np.array(["abc", "xyz", "abd"], object))
    asked = replace(training, text=np.array(["xyz", "ABC", "xyz"], object))
    likeness = Content(training).likeness(asked)[0]
    assert likeness[[0, 1, 2], [1, 0, 1]] == pytest.approx(1)
    assert likeness[1, 1] < 0.05 < likeness[1, 2] < 0.5


def test_missing_start_dates_are_found_only_where_nodes_act_in_bursts():
    rng = RNG(0)
    dates, members = rng.uniform(0, 1000, 200), [rng.permutation(200)[:20] for _ in range(60)]
    bursts = frame(*((c, n, dates[n] - dates[own].min()) for c, own in enumerate(members) for n in own))
    cascades = tc.read_cascades(bursts)
    true = np.array([dates[members[int(name)]].min() for name in cascades.names])
    error = find_calendar(cascades, rng).origin - true
    assert np.mean(np.abs(error - np.median(error)) < 0.1) > 0.95
    simulated = tc.simulate(nodes=64, edges=150, cascades=300, model="netrate").cascades
    assert find_calendar(simulated, rng) is None
