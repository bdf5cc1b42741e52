import numpy as np
import pandas as pd
import pytest
from scipy import stats

import tcascade as tc
from tcascade.hazard.family import PTC, WTC, MoNet, NetRate, TopicCascade
from tcascade.synthetic.graphs import kronecker
from tcascade.synthetic.text import WORDS


def test_kronecker_graphs_follow_their_initiator():
    edges = kronecker("core-periphery", 1 << 14, 20_000, np.random.default_rng(0))
    assert len(edges.drop_duplicates()) == 20_000 and (edges.source != edges.target).all()
    for level in (0, 13):
        quadrants = np.bincount(
            2 * (edges.source.to_numpy() >> level & 1) + (edges.target.to_numpy() >> level & 1)
        )
        assert quadrants / 20_000 == pytest.approx(np.array([0.9, 0.5, 0.5, 0.3]) / 2.2, abs=0.015)
    assert kronecker("random", 100, None, np.random.default_rng(0)).to_numpy().max() == 99


@pytest.mark.parametrize("model", [NetRate, MoNet, TopicCascade, WTC, PTC])
def test_the_stated_rates_are_the_simulated_ones(model):
    """By time rescaling, each first delay's cumulative hazard is a unit exponential."""
    result = tc.simulate("random", nodes=6, edges=24, cascades=3000, model=model, n_topics=3, window=500)
    data, edges = result.cascades, result.edges
    source, target = (pd.Index(data.nodes).get_indexer(edges[end]) for end in ("source", "target"))
    plain = model in (NetRate, MoNet)
    rates = edges[["rate"] if plain else ["alpha_t0", "alpha_t1", "alpha_t2"]].to_numpy()
    if model is PTC:
        rates = rates * data.preferences[source] * data.preferences[target]
    first = data.offsets[:-1]
    outward = (data.node[first, None] == source) @ rates
    total = (outward * (1 if plain else data.topics)).sum(1)
    assert stats.kstest(total * data.time[first + 1] ** 2 / 2, "expon").pvalue > 1e-3


def test_one_node_cascades_are_kept_unless_dropped():
    kept, dropped = (tc.simulate(cascades=300, drop_single=drop).cascades for drop in (False, True))
    assert len(kept) == len(dropped) == 300
    assert kept.sizes.min() == 1 and dropped.sizes.min() == 2


def test_text_follows_the_topics():
    data = tc.simulate(nodes=32, cascades=200, n_topics=3, sharpness=0.3, text=True).cascades
    share = [np.isin(text.split(), WORDS["cooking"].split()).mean() for text in data.text]
    assert np.corrcoef(share, data.topics[:, data.topic_names.index("cooking")])[0, 1] > 0.95


def test_a_users_rates_are_used():
    graph = pd.DataFrame({"source": ["a"], "target": ["b"], "rate": [4.0]})
    data = tc.simulate(graph, kernel="exponential", cascades=4000).cascades
    assert data.time[~data.is_source].mean() == pytest.approx(0.25, rel=0.07)


@pytest.mark.parametrize("span", [0, 50])
def test_saved_files_read_back_as_the_same_data(tmp_path, span):
    result = tc.simulate(nodes=32, cascades=100, text=True, span=span)
    folder = result.save(tmp_path / "data")
    back = tc.read_cascades(folder / "events.csv", topics=folder / "topics.csv", text=folder / "text.csv")
    pd.testing.assert_frame_equal(back.events(), result.cascades.events())
    assert back.topics == pytest.approx(result.cascades.topics)
    assert back.end == pytest.approx(result.cascades.end, rel=0.02)
    with pytest.raises(tc.InputError, match="overwrite"):
        result.save(folder)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"nodes": 4, "edges": 13}, "no graph has"),
        ({"window": 0}, "window must be above 0"),
        ({"text": True, "n_topics": 11}, "at most 10"),
        ({"window": 1e-9, "drop_single": True, "cascades": 5}, "longer window"),
        ({"graph": pd.DataFrame({"source": ["a"], "target": ["b"], "rate": [-1.0]})}, "rate"),
    ],
)
def test_impossible_requests_are_refused(options, words):
    with pytest.raises(tc.InputError, match=words):
        tc.simulate(**options)
