"""What a fit with no options chooses."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hazard_support import f1, pairs, small_network

import tcascade as tc
from tcascade.registry.lookup import find


@pytest.fixture(scope="module")
def truth():
    return small_network()


@pytest.fixture(scope="module")
def fit(truth):
    return tc.fit(truth.cascades)


def test_the_network_is_found_with_no_extras(fit, truth):
    assert f1(fit.edges(), truth.edges) > 0.95
    assert (fit.info["kernel"], fit.info["method"], fit.info["converged"]) == ("power-weibull", "gibbs", True)
    assert fit.info["shares"]["edges"] > 0.99
    assert not {"groups", "activity", "source-effect"} & set(fit.info["terms"])
    assert fit.process.network.virality == np.inf
    assert not {"kernel", "edge_prior"} & set(fit.info["held_fixed"])


def test_map_with_no_penalty_chooses_much_the_same_edges(fit, truth):
    edges = tc.fit(truth.cascades, method="map").edges()
    assert f1(edges, truth.edges) > f1(fit.edges(), truth.edges) - 0.05
    assert edges.probability.isna().all()
    assert edges.transmissions.is_monotonic_decreasing


@pytest.mark.parametrize(
    ("kernel", "window"), [("exponential", 1.5), ("lomax:scale=0.2", 3.0), ("rayleigh", 2.5)]
)
def test_the_kernels_shape_is_learned(kernel, window):
    learned = tc.fit(
        small_network(kernel=kernel, window=window, cascades=1200).cascades
    ).process.network.kernel
    delays = np.array([0.15, 0.3, 0.6, 1.0]) * window
    curves = [each.evaluate("cumulative_hazard", delays) for each in (learned, find("kernel", kernel))]
    np.testing.assert_allclose(curves[0] / curves[0][-1], curves[1] / curves[1][-1], rtol=0.15, atol=0.01)


def test_a_dead_time_is_learned():
    data = small_network(kernel="power-law:delta=0.3", window=2.0, cascades=1000).cascades
    assert tc.fit(data, kernel="power-law", penalty=0.1).info["parameters"]["delta"] == pytest.approx(
        0.3, rel=0.1
    )


def test_topics_are_used_only_where_they_matter(fit, truth):
    noise = np.random.default_rng(0).dirichlet(np.ones(4), len(truth.cascades))
    with_noise = tc.fit(replace(truth.cascades, topics=noise, topic_names=tuple("abcd"), preferences=None))
    assert with_noise.info["model"] == "netrate"
    assert f1(with_noise.edges(), truth.edges) >= f1(fit.edges(), truth.edges) - 0.01

    sharp = small_network(model="topic-cascade", n_topics=3, sharpness=0.1, cascades=2500)
    topical = tc.fit(sharp.cascades, kernel="rayleigh")
    assert topical.info["model"] == "topic-cascade"
    name = sharp.cascades.topic_names[1]
    both = topical.edges(topic=name).merge(sharp.edges, on=["source", "target"], suffixes=("", "_true"))
    assert both[f"alpha_{name}"].between(both.rate_low, both.rate_high).mean() > 0.75
    by_topic = sum(topical.nodes(each).set_index("node").given for each in sharp.cascades.topic_names)
    pd.testing.assert_series_equal(
        by_topic.sort_index(), topical.nodes().set_index("node").given.sort_index(), rtol=1e-3, atol=1e-4
    )


def test_unit_order_and_threads_change_nothing(fit, truth):
    events = truth.cascades.events()
    again = tc.fit(tc.read_cascades(events.sample(frac=1, random_state=0), window=2.5), jobs=1)
    pd.testing.assert_frame_equal(
        again.edges(top=200), tc.fit(tc.read_cascades(events, window=2.5), jobs=3).edges(top=200)
    )
    scaled = tc.fit(tc.read_cascades(events.assign(time=events.time * 864e5), window=2.5 * 864e5))
    assert (
        pairs(again.edges(min_probability=0.7))
        <= pairs(scaled.edges())
        <= pairs(again.edges(min_probability=0.3))
    )
    both = scaled.edges().merge(again.edges(min_probability=0.95), on=["source", "target"])
    np.testing.assert_allclose(both.rate_x, both.rate_y, rtol=0.2)


def test_popularity_alone_makes_no_edges():
    """Cascades differ in how catching they are and nodes in how keen, but nobody follows anybody."""
    rng, rows = np.random.default_rng(0), []
    keen = rng.gamma(2, 0.5, 30)
    for c, catching in enumerate(rng.gamma(1.5, 0.04, 500)):
        times = np.sqrt(rng.exponential(1 / (keen * catching)))
        rows += [(c, node, time) for node, time in enumerate(times) if time < 3]
    fit = tc.fit(pd.DataFrame(rows, columns=["cascade", "node", "time"]), chains=2)
    assert len(fit.edges()) <= 3
    assert fit.info["shares"]["edges"] < 0.1


def test_shuffling_leaves_few_edges():
    fit = tc.fit(small_network(window=5.0).cascades, kernel="rayleigh")
    assert fit.shuffled_edges() < 0.05 * len(fit.edges())


def test_a_coarse_clock_is_noticed():
    truth = small_network(cascades=1000, window=3.0)
    events = truth.cascades.events()
    events["time"] = np.ceil(events.time / 0.5) * 0.5
    fit = tc.fit(events)
    assert fit.info["parameters"]["tick"] == 0.5
    assert f1(fit.edges(), truth.edges) > 0.95


def test_a_source_effect_and_virality_are_learned(fit):
    boosted = replace(
        fit.process.network, source_effect=4.0, virality=2.0, rates=fit.process.network.rates / 2
    )
    model = replace(fit, estimate=replace(fit.estimate, process=replace(fit.process, network=boosted)))
    info = tc.fit(tc.simulate(fit=model, cascades=2000).cascades, kernel="rayleigh").info
    assert info["parameters"]["source_effect"] == pytest.approx(4, rel=0.25)
    assert 1 < info["parameters"]["virality_shape"] < 4


def test_cascades_are_not_watched_through_years_of_silence(fit, truth):
    events = truth.cascades.events()
    events["time"] += 1000 * truth.cascades.cascade
    spread = tc.fit(events)
    assert spread.info["window"] == pytest.approx(2.5, rel=0.01)
    both = spread.edges().merge(fit.edges(), on=["source", "target"])
    assert (both.rate_x / both.rate_y).median() == pytest.approx(1, abs=0.03)


def test_thresholds_reach_past_the_chosen_network(fit):
    everything = fit.edges(top=10**6)
    assert len(everything) > len(fit.edges()) == (everything.probability > 0.5).sum()
    assert fit.edges().probability.is_monotonic_decreasing
    assert len(fit.edges(min_probability=0.002)) == (everything.probability >= 0.002).sum() > len(fit.edges())


def test_parents_and_leaders_agree_with_the_edges(fit, truth):
    parents, nodes = fit.parents(), fit.nodes()
    assert len(parents) == (~truth.cascades.is_source).sum()
    assert (
        np.mean([pair in pairs(truth.edges) for pair in zip(parents.parent, parents.node, strict=True)])
        > 0.98
    )
    assert nodes.given.sum() == pytest.approx(len(parents), rel=0.01) == nodes.received.sum()
    assert nodes.given.between(nodes.given_low, nodes.given_high).all()
    curve = fit.process.delay_curve(fit.cascades)
    assert (curve.observed / curve.fitted).between(0.6, 1.5).all()
