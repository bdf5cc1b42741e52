"""The report's words must agree with its numbers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.evaluation import predictive, verdicts
from tcascade.questions import times
from tcascade.report import findings, tables
from tcascade.report.verdict_summary import collect_verdicts


def simulated(observed):
    """Checks whose simulations have a median of 23 and a 90% interval of 22.1 to 23.9."""
    check = predictive.Check(np.zeros(1), np.array([observed]), np.linspace(22, 24, 21)[:, None])
    return dict.fromkeys(("mean", "large", "later", "delay"), check)


@pytest.mark.parametrize(
    ("observed", "answer", "verdict"),
    [
        (23.9, "yes", "matches"),
        (24.4, "partly", "slightly too small"),
        (30, "no", "too small"),
        (15, "no", "too large"),
    ],
)
def test_a_statistic_matches_only_inside_its_interval(fit, observed, answer, verdict):
    table = verdicts.comparison(fit, simulated(observed))
    found = verdicts.simulations(table)
    assert (found.answer, table.verdict[0]) == (answer, verdict)
    passed = verdicts.Verdict("Does it pass?", "yes", "")
    converged_fit = replace(fit, estimate=replace(fit.estimate, info={}))
    order = list(collect_verdicts(converged_fit, delays=passed, simulation=found))
    assert (order[0] == "simulation") == (answer != "yes")


def test_the_checks_pass_the_right_model_and_fail_a_wrong_one(fit, monkeypatch):
    monkeypatch.setattr(predictive, "REPLICAS", 10)
    right = predictive.predictive_checks(fit)
    assert verdicts.simulations(verdicts.comparison(fit, right)).answer != "no"
    assert np.corrcoef(right["nodes"].observed, right["nodes"].replicated.mean(0))[0, 1] > 0.9
    assert verdicts.delays(tables.delay_curve(fit)).answer != "no"  # it has too few transmissions for a "yes"
    ample = tc.simulate("random", nodes=24, edges=70, cascades=2000, model="netrate", window=1.5).cascades
    assert verdicts.delays(tables.delay_curve(tc.fit(ample, kernel="rayleigh", penalty=1))).answer == "yes"
    timid = tc.fit(fit.cascades, model="netrate", kernel="exponential", method="map", penalty=100)
    assert verdicts.comparison(timid, predictive.predictive_checks(timid)).verdict[0] == "too small"
    assert verdicts.delays(tables.delay_curve(timid)).answer == "no"


@pytest.mark.parametrize(
    ("counts", "answer", "words"),
    [
        ([600, 200, 200], "no", "27 percentage points"),
        ([200, 200, 600], "no", "longer"),
        ([24, 18, 18], "unclear", "could be chance"),
        ([3, 3, 3], "unclear", "too few"),
    ],
)
def test_the_delays_verdict_weighs_the_gap_against_the_sample(counts, answer, words):
    found = verdicts.delays(pd.DataFrame({"transmissions": counts, "expected": 1.0}))
    assert found.answer == answer and words in found.finding


def test_the_convergence_verdict_follows_the_diagnostics():
    figures = {"quantities": 80, "share_mixed": 0.96, "max_rhat": 1.3}
    assert "worst R-hat is 1.3" in verdicts.convergence({"diagnostics": figures}).finding
    assert verdicts.convergence({"diagnostics": figures}).answer == "partly"
    assert verdicts.convergence({"diagnostics": figures | {"max_rhat": 1.02}}).answer == "yes"
    assert verdicts.convergence({"diagnostics": {"quantities": 0}}).answer == "unclear"
    stopped = verdicts.convergence({"converged": False, "advice": "try more --draws"})
    assert stopped.answer == "no" and stopped.finding.startswith("Try more --draws.")


def test_a_period_counts_its_own_events_and_years_are_years(fit):
    events = pd.DataFrame(
        {"cascade": list("aaabb"), "node": list("xyzxy"), "time": [1980, 1985, 1992, 1995, 1996]}
    )
    data = tc.read_cascades(events, start=1990)
    assert (times.period_start(data), data.studied.sum(), data.adopted.sum()) == ("1990", 3, 2)
    assert times.spoken(data, 1) == "1 year" and times.spoken(fit.cascades, 2) == "2 time units"
    assert times.spoken(replace(data, unit="s"), 7200) == "2 hours"


def test_a_leader_is_in_doubt_when_its_rank_is(richer, fit):
    leader = findings.of_view(richer, richer.nodes(), fit.edges())[1]
    assert "uncertain" in leader.headline and "its rank is 1 to 3" in leader.detail
    sure = richer.nodes().assign(rank_high=lambda nodes: nodes["rank"])
    assert "is the leader" in findings.of_view(fit, sure, fit.edges())[1].headline
    assert "does not confirm" in findings.of_view(richer, sure, fit.edges())[1].detail


def test_a_notebook_shows_verdicts_and_names_as_text(richer, fit):
    assert "None &lt;shows&gt;." in richer._repr_html_()
    assert f"{len(fit.edges())} edges link" in fit._repr_html_() and "<script" not in fit._repr_html_()
