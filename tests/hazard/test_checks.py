"""`check` and the summary of a fit, on worlds whose truth is known."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hazard_support import small_network
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app
from tcascade.evaluation import predictive
from tcascade.workflow.checks import influence, leaders

RELEASED = Path(__file__).parents[1] / "storage" / "format-1"
QUICK = {"chains": 2, "draws": 24, "jobs": 1, "without": ["groups", "peers", "shocks", "delays"]}


@pytest.fixture(autouse=True)
def few_replicas(monkeypatch):
    monkeypatch.setattr(predictive, "REPLICAS", 10)


def world(followers):
    """Twelve nodes adopt at a steady rate. The hub's `followers` also tend to adopt soon after it."""
    rng = np.random.default_rng(0)
    times = rng.exponential(30, (250, 12))
    times[np.arange(250), rng.integers(12, size=250)] = 0
    after = times[:, :1] + rng.exponential(0.3, (250, followers))
    after[rng.random(after.shape) > 0.7] = np.inf
    times[:, 1 : 1 + followers] = np.minimum(times[:, 1 : 1 + followers], after)
    table = pd.DataFrame(times, columns=["hub", *"abcdefghijk"]).assign(cascade=range(250))
    events = table.melt("cascade", var_name="node", value_name="time")
    return tc.read_cascades(events[events.time < 10], end=10.0)


@pytest.fixture(scope="module")
def linked():
    return tc.fit(world(followers=5), **QUICK | {"draws": None})


@pytest.fixture(scope="module")
def unlinked():
    return tc.fit(world(followers=0), **QUICK)


def checked(folder, *options):
    done = CliRunner().invoke(app, ["check", str(folder), *options], catch_exceptions=False)
    return pd.read_csv(io.StringIO(done.stdout), index_col="check")


def test_real_influence_passes_and_the_verdicts_are_saved(linked, tmp_path):
    linked.save(tmp_path)
    table, saved = checked(tmp_path, "--refits", "1"), tc.load(tmp_path)
    assert list(table) == ["verdict", "finding"]
    assert table.verdict.to_dict() == dict.fromkeys(["influence", "chains", "simulation", "leaders"], "yes")
    found = json.loads((tmp_path / "fit.json").read_text())["checks"]
    assert found == saved.info["checks"] and [each["finding"] for each in found.values()] == list(
        table.finding
    )
    assert found["influence"]["edges"] == 5 and max(found["influence"]["null_edges"]) <= 1
    assert found["influence"]["null_adoptions"] == pytest.approx([found["influence"]["adoptions"]], rel=0.15)
    assert found["leaders"]["ranks"] == {"the lomax kernel": [1], "the decay kernel": [1]}
    assert saved.edges().equals(linked.edges()) and "yes for influence" in saved.describe()


def test_no_edges_is_a_plain_no_with_no_refit(unlinked, monkeypatch):
    monkeypatch.setattr("tcascade.workflow.refitting.fit", None)
    fit = replace(unlinked, estimate=replace(unlinked.estimate, info=dict(unlinked.info)))
    table = fit.check().set_index("check")
    assert table.verdict["influence"] == "no" and "no leaders" in table.finding["leaders"]


def test_edges_that_chance_gives_do_not_pass():
    """A small penalty keeps nearly every pair, in the real data and the simulated alike."""
    options = {"kernel": "exponential", "penalty": 0.01, "jobs": 1}
    eager = tc.fit(world(followers=0), terms=["background"], **options)
    assert len(eager.edges()) > 20 and influence.influence(eager, 3, 0, 1).answer != "yes"
    forced = influence.influence(tc.fit(world(followers=0), **options), 1, 0, 1)
    assert forced.answer == "unclear" and "no other term" in forced.finding


@pytest.mark.parametrize(
    ("real", "null", "answer"),
    [
        ((200, 0.3), (20, 0.02), "yes"),
        ((1, 0.9), (0, 0), "yes"),
        ((2, 0.004), (0, 0), "unclear"),
        ((9, 0.02), (11, 0.02), "no"),
    ],
)
def test_a_network_must_be_far_beyond_the_null(real, null, answer):
    assert influence.judged(*real, *null)[0] == answer


@pytest.mark.parametrize(
    ("ranks", "answer", "words"),
    [
        ([3, 6, 1], "yes", "stay among the top 6 with one and another."),
        ([1, 7, 2], "unclear", "With another, b falls to rank 7."),
        ([9, None, 1], "no", "a falls to rank 9 and b leads nobody."),
    ],
)
def test_leaders_must_stay_near_the_top(ranks, answer, words):
    found = leaders.judged(list("abc"), {"one": [1, 2, 3], "another": ranks})
    assert found[0] == answer and found[1].endswith(words)


def test_a_refit_that_fails_leaves_the_verdict_open(linked, monkeypatch):
    def refit(fit, data, kernel, **options):
        if kernel == "decay":
            raise tc.PluginError("it overflows")
        return fit

    monkeypatch.setattr(leaders, "refit", refit)
    found = leaders.leaders(linked, 1)
    assert found.answer == "unclear" and found.figures["failed"] == {"the decay kernel": "it overflows"}
    assert found.finding.endswith("lomax kernel. The data could not be fitted with the decay kernel.")


def test_a_coarse_clock_is_varied_too():
    events = small_network(nodes=8, edges=12, cascades=150).cascades.events()
    fit = tc.fit(events.assign(time=(2 * events.time).round()), kernel="rayleigh", penalty=1, tick=1)
    labels = [label for label, *_ in leaders._alternatives(fit)]
    assert labels[2:] == ["times taken as exact", "a tick of 2 time units"]


@pytest.mark.parametrize("name", ["asic-map", "reach"])
def test_other_models_are_told_what_does_not_apply(name, tmp_path):
    shutil.copytree(RELEASED / name, tmp_path / name)
    table = checked(tmp_path / name)
    assert table.finding[["influence", "leaders"]].str.contains("does not apply").all()
    assert "runs no chains" in table.finding["chains"] and "checks" in tc.load(tmp_path / name).info


def test_a_fit_that_lands_during_the_checks_is_kept(linked, unlinked, tmp_path, monkeypatch):
    unlinked.save(tmp_path)
    monkeypatch.setattr(tc.Fit, "check", lambda *_, **__: linked.save(tmp_path, True) or pd.DataFrame())
    with pytest.raises(tc.InputError, match="changed during the checks"):
        checked(tmp_path)
    assert tc.load(tmp_path).edges().equals(linked.edges())


def test_the_summary_begins_with_the_finding(linked, unlinked):
    found, none = linked.describe(), unlinked.describe()
    assert found.startswith("The fit finds 5 edges among 12 nodes") and "The leader is hub (about" in found
    assert "expected to be real." in found and "tcascade check" in found and "tcascade groups" not in found
    assert none.startswith("The fit finds no evidence of influence") and "background rate" in none
    assert "leader" not in none
    for text in (found, none):
        lines = text.splitlines()
        assert len(lines) <= 10 and all(line[0].isupper() and line.endswith(".") for line in lines)


def test_the_summary_says_when_influence_is_slight_and_what_a_probability_means(linked):
    changes = {"shares": {"edges": 0.04, "groups": 0.96}, "edge_claim": "have fired"}
    info = linked.info | changes | {"converged": False, "advice": "try more --draws"}
    text = replace(linked, estimate=replace(linked.estimate, info=info)).describe()
    for words in (
        "little influence",
        "96% to groups",
        "tcascade groups",
        "to have fired.",
        "try more --draws.",
    ):
        assert words in text
