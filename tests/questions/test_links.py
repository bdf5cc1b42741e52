from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app
from tcascade.evaluation.baselines import counted_edges
from tcascade.questions import link_evidence

NODES = 120
SAVED = sorted(path.parent for path in (Path(__file__).parents[1] / "storage").glob("format-*/*/fit.json"))


def edgeless(events):
    return tc.fit(
        tc.read_cascades(events), model="netrate", kernel="exponential", penalty=1e9, background=True, jobs=1
    )


@pytest.fixture(scope="module")
def friends():
    """Friends turn up in the same cascades in no particular order, among strangers of whom some are very busy."""
    rng = np.random.default_rng(0)
    linked = np.triu(rng.random((NODES, NODES)) < 0.04, 1)
    pairs, busy, rows = np.argwhere(linked), rng.dirichlet(np.full(NODES, 3)), []
    for cascade in range(700):
        nodes = np.union1d(pairs[rng.integers(len(pairs))], rng.choice(NODES, 3, p=busy))
        rows += [(cascade, node, rng.exponential()) for node in nodes]
    truth = pd.DataFrame(np.argwhere(linked | linked.T), columns=["source", "target"]).astype(str)
    return edgeless(pd.DataFrame(rows, columns=["cascade", "node", "time"])), truth


@pytest.fixture(scope="module")
def known(friends):
    return pd.DataFrame({"target": np.arange(40).astype(str)}).merge(friends[1], how="left")


def precision(found, truth):
    return len(found.merge(truth)) / len(found)


def test_a_fit_with_no_edges_still_beats_counting(friends):
    fit, truth = friends
    found = fit.links(300)
    assert fit.edges().empty and len(found) == 300 and found.score.is_monotonic_decreasing
    for rule in counted_edges(fit.cascades).values():
        best = fit.cascades.nodes[rule.nlargest(300, "score")[["source", "target"]]]
        assert precision(found, truth) > 1.1 * precision(pd.DataFrame(best, columns=truth.columns), truth)


def test_known_links_help_and_their_probabilities_hold(friends, known):
    fit, truth = friends
    found, alone = fit.links(300, known=known), fit.links(1000)
    real = precision(found, truth)
    assert not found.target.isin(known.target).any()
    assert real > precision(alone[~alone.target.isin(known.target)][:300], truth) + 0.1
    assert found.probability.mean() == pytest.approx(real, abs=0.06)
    assert found.attrs["precision"] == pytest.approx(real, abs=0.1)


def test_links_that_the_events_do_not_show_get_low_probabilities(friends):
    rng = np.random.default_rng(1)
    noise = pd.DataFrame(np.argwhere(rng.random((NODES, 40)) < 0.05), columns=["source", "target"])
    found = friends[0].links(300, known=noise)
    assert found.probability.mean() < 0.12 and found.attrs["precision"] < 0.12


def test_the_counts_are_sums_over_pairs_of_events(monkeypatch):
    events = pd.DataFrame(
        {"cascade": [0, 0, 0, 0, 1, 1], "node": [*"abcd", *"ba"], "time": [0, 1, 1, 3, 0, 2]}
    )
    monkeypatch.setattr(link_evidence, "MEETINGS", 8)  # several batches
    measures = link_evidence.Evidence(edgeless(events)).measures
    third = 1 / 3
    assert measures["credit"].toarray() == pytest.approx(
        np.array([[0, 1, 1, third], [1, 0, 0, third], [0, 0, 0, third], [0, 0, 0, 0]])
    )
    assert measures["lead"].toarray()[:2].tolist() == [[0, 1, 1, 1], [1, 0, 0, 0]]


def test_in_a_long_cascade_an_event_meets_the_first_and_the_latest(monkeypatch):
    monkeypatch.setattr(link_evidence, "MEETINGS", 100)
    events = pd.DataFrame({"cascade": 0, "node": range(50), "time": range(50)})
    met = link_evidence.Evidence(edgeless(events)).measures["together"].toarray()
    assert np.flatnonzero(met[:, 49]).tolist() == [0, *range(40, 49)]


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: folder.name)
def test_any_saved_fit_has_links_between_nodes_that_met(folder):
    fit = tc.load(folder)
    found, events = fit.links(), fit.cascades.events()
    met = events.merge(events, on="cascade").query("node_x != node_y")
    assert len(found) == 2 * len(fit.cascades.nodes) and np.isfinite(found.score).all()
    assert set(zip(found.source, found.target, strict=True)) <= set(zip(met.node_x, met.node_y, strict=True))


def test_the_command_reads_a_spreadsheets_file(friends, known, tmp_path):
    fit = friends[0]
    fit.save(tmp_path / "fit")
    known.set_axis(["To", "From"], axis=1).to_csv(
        tmp_path / "known.csv", sep=";", index=False, encoding="utf-16"
    )
    arguments = ["links", str(tmp_path / "fit"), "--top", "5", "--known", str(tmp_path / "known.csv")]
    header, *lines = CliRunner().invoke(app, arguments).stdout.splitlines()
    assert header == "source,target,score,probability"
    expected = fit.links(5, known=known)[["source", "target"]].to_numpy().tolist()
    assert [line.split(",")[:2] for line in lines] == expected


def test_an_empty_source_names_a_target_with_no_links(friends, known):
    lonely = pd.concat([known, pd.DataFrame({"target": ["77"]})])
    assert "77" in set(friends[0].links(2000, known=known).target)
    assert "77" not in set(friends[0].links(2000, known=lonely).target)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"a": ["1"], "b": ["2"]}, "no source column"),
        ({"source": ["1", "2"], "target": ["3", None]}, "row 2: target is empty"),
        ({"source": [None], "target": ["3"]}, "no links to learn from"),
        ({"source": ["1"], "target": ["nobody"]}, "0 targets in common"),
        ({"source": ["1"], "target": ["2"]}, "too little is known"),
        ({"source": "0", "target": range(NODES)}, "none is left to find"),
    ],
)
def test_known_links_that_cannot_be_used_are_explained(friends, table, message):
    with pytest.raises(tc.InputError, match=message):
        friends[0].links(known=pd.DataFrame(table))


def test_the_figure_marks_the_links_that_are_edges():
    fit = tc.load(next(folder for folder in SAVED if folder.name == "ptc-gibbs"))
    figure, edges = (
        tc.plot(fit, "links", top=20),
        len(fit.links(20).merge(fit.edges(), on=["source", "target"])),
    )
    assert [len(dots.get_offsets()) for dots in figure.axes[0].collections] == [edges, 20 - edges]
    assert len(figure.legends[0].get_texts()) == 2
