import io
import logging
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.data.read import read_edges
from tcascade.questions import prediction


def events(*rows):
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


def test_every_model_predicts_the_nodes_not_yet_reached(any_fit, caplog):
    new = events(("a", "n05", 10.0), ("a", "n06", 10.5), ("a", "stranger", 11.0), ("b", "stranger", 3.0))
    with caplog.at_level(logging.WARNING, "tcascade"):
        nodes, sizes = prediction.predictions(any_fit, new, horizon=2)
    assert "2 events of nodes unknown" in caplog.text and "1 cascades with no node known" in caplog.text
    assert nodes.groupby("cascade").size().to_dict() == {"a": 22, "b": 24}
    assert not nodes.isna().any(axis=None) and not sizes.isna().any(axis=None)
    assert nodes.probability.between(0, 1).all()
    assert nodes.groupby("cascade").probability.is_monotonic_decreasing.all()
    assert sizes[["seen", "unknown"]].to_numpy().tolist() == [[3, 1], [1, 1]]
    assert sizes.expected_new.tolist() == pytest.approx(nodes.groupby("cascade").probability.sum().tolist())


def test_predictions_are_calibrated_on_fresh_cascades(posterior):
    fresh = tc.simulate(fit=posterior, cascades=500, seed=5).cascades
    table = posterior.predict(fresh, as_of=1.0, horizon=2.0).merge(fresh.events(), how="left")
    assert (table.time.dropna() > 1).all()
    for _, group in table.groupby(np.digitize(table.probability, [0.01, 0.1, 0.3])):
        expected = group.probability.sum()
        assert abs(group.time.count() - expected) < 5 * np.sqrt(expected) + 1


def test_nothing_after_as_of_is_seen(posterior):
    past = events(("a", "n05", 0.0), ("a", "n06", 0.5))
    future = pd.concat([past, events(("a", "n07", 1.5), ("later", "n08", 4.0))])
    pd.testing.assert_frame_equal(posterior.predict(past, as_of=1), posterior.predict(future, as_of=1))


def test_batches_and_top_keep_each_cascades_best(plain, monkeypatch):
    new = events(*[(f"c{i}", f"n1{i}", 0.0) for i in range(7)])
    whole = plain.predict(new, by="next")
    monkeypatch.setattr(prediction, "CELLS", 50)
    best = plain.predict(new, top=2, by="next")
    assert best.next.tolist() == whole.groupby("cascade").head(2).next.tolist()
    assert best.cascade.tolist() == np.repeat(new.cascade, 2).tolist()


def test_a_message_is_read_as_its_topic(from_text):
    sport = next(name for name in from_text.cascades.topic_names if "match" in name)
    other = next(name for name in from_text.cascades.topic_names if name != sport)
    by_message, same, different = (
        from_text.predict(sources=["n05", "n06", "n07"], **content).set_index("node").probability
        for content in (
            {"message": "match goal league coach " * 9},
            {"topic": sport.upper()},
            {"topic": other},
        )
    )
    assert (by_message - same).abs().max() < 0.2 * (by_message - different).abs().max()


def test_every_model_ranks_sources(any_fit):
    table = any_fit.influence(3, horizon=3)
    assert table.node.is_unique and table.reach.tolist() == pytest.approx(table.gain.cumsum().tolist())
    alone = [any_fit.predict(sources=node, horizon=3, per="cascade")["size"][0] for node in table.node]
    assert table.alone.tolist() == pytest.approx(alone, rel=0.1)
    weakest = any_fit.influence(sources=any_fit.nodes().node[-3:], horizon=3)
    assert weakest.reach.iloc[-1] < table.reach.iloc[-1]


def test_a_topic_without_its_own_rates_says_so(plain, caplog):
    table = plain.influence(100, topic="cook")
    share = plain.nodes("cooking").set_index("node").events / plain.nodes().set_index("node").events
    average = np.average(share[plain.nodes().node], weights=plain.nodes().events)
    assert set(table.node) == set(share.index[share >= average])
    assert "one rate an edge" in caplog.text and f"only {len(table)} nodes" in caplog.text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "either EVENTS"),
        ({"sources": "n5"}, "no node 'n5'; is it 'n"),
        ({"sources": "n05", "topic": "opera"}, "sport, cooking"),
        ({"sources": "n05", "message": "hello"}, "no text"),
        ({"sources": "n05", "horizon": -1}, "above zero"),
        ({"sources": "n05", "horizon": "inf"}, "finite"),
        ({"cascades": events(("a", "n05", 5.0)), "as_of": 1}, "no cascade had begun"),
    ],
)
def test_bad_questions_are_refused(posterior, options, words):
    with pytest.raises(tc.InputError, match=words):
        posterior.predict(**options)


def test_exports_read_back(posterior, tmp_path):
    edges = posterior.edges().set_index(["source", "target"])
    for graph in (posterior.to_networkx(), nx.read_graphml(posterior.export(tmp_path / "net.graphml"))):
        assert set(graph) == set(posterior.cascades.nodes)
        assert nx.get_edge_attributes(graph, "probability") == pytest.approx(edges.probability.to_dict())
    snap = read_edges(posterior.export(tmp_path / "net.txt")).set_index(["source", "target"])
    assert snap.rate.astype(float).to_dict() == pytest.approx(edges.rate.to_dict())
    with pytest.raises(tc.InputError, match="graphml"):
        posterior.export(tmp_path / "net.doc")


def test_the_commands(posterior, tmp_path):
    def run(*arguments):
        command = [sys.executable, "-c", "from tcascade.cli.main import run; run()", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, encoding="utf-8")

    posterior.save(tmp_path / "fit")
    assert run("simulate", "--from", "fit", "--cascades", "5", "--out", "new").returncode == 0
    run(
        "predict",
        "fit",
        "new/events.csv",
        "--topics",
        "new/topics.csv",
        "--as-of",
        "0",
        "--top",
        "3",
        "--out",
        "p.csv",
    )
    assert pd.read_csv(tmp_path / "p.csv").groupby("cascade").size().tolist() == [3] * 5
    refused = run("predict", "fit", "new/events.csv", "--out", "new/events.csv")
    assert refused.returncode and "choose another name" in refused.stderr
    refused = run("predict", "fit", "new/events.csv", "--cascade-covariates", "p.csv", "--out", "p.csv")
    assert refused.returncode and "choose another name" in refused.stderr
    assert run("groups", "fit").stdout.startswith("group,share,nodes,cascades,top_nodes,top_cascades,topic\n")
    table = pd.read_csv(io.StringIO(run("influence", "fit", "--source", "=1+1").stdout))
    assert table.node.tolist() == ["'=1+1"] and table.gain_low[0] < table.gain[0] < table.gain_high[0]
