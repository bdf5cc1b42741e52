"""Choosing edges by their probability, and refitting shuffled data."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from spread_support import network_of, under_way

import tcascade as tc
from tcascade.components.kernels import Lomax
from tcascade.hazard.family import NetRate
from tcascade.hazard.process import HazardProcess
from tcascade.registry.model import Estimate


def fit_of(info, candidates=None):
    data = under_way(2, {0: 0, 1: 0.5}, 1.0, copies=4)
    process = HazardProcess(NetRate(), network_of([[0, 1], [0, 0]]), data, {})
    return tc.Fit(data, process.model, Estimate(process, info, candidates))


def test_a_sure_network_is_not_padded_to_its_false_discovery_rate():
    probability = np.array([1.0] * 60 + [0.6, 0.02, 0.02])
    fit = fit_of(
        {}, pd.DataFrame({"source": 0, "target": 1, "probability": probability, "chosen": probability > 0.5})
    )
    assert fit.edges(fdr=0.05).probability.min() == 0.6
    assert len(fit.edges(fdr=0.001)) == 60
    assert len(fit.edges(fdr=0.05, min_probability=0)) == len(fit.edges(min_probability=0.01)) == 63


def test_shuffled_data_is_fitted_with_the_real_options(monkeypatch):
    seen, kernel = [], Lomax(scale=2)
    monkeypatch.setattr(
        "tcascade.workflow.refitting.fit",
        lambda *_, **options: seen.append(options) or SimpleNamespace(edges=list),
    )
    fit_of({"options": {"model": "netrate", "kernel": repr(kernel), "without": ["hours"]}}).shuffled_edges()
    for options in ({"kernel": "<custom>"}, {"terms": ["crowd", "<custom>"]}):
        with pytest.raises(tc.InputError, match="cannot restore"):
            fit_of({"options": options}).shuffled_edges()
    replace(fit_of({"options": {"kernel": "<custom>"}}), options={"kernel": kernel}).shuffled_edges()
    assert seen == [{"kernel": "lomax:scale=2", "without": ["hours"]}, {"kernel": kernel}]
