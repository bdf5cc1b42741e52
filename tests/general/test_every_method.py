"""Every registered model runs with every method that it offers."""

from dataclasses import replace

import numpy as np
import pytest

import tcascade as tc
from tcascade.registry.lookup import find
from tcascade.testing.sample import sample_cascades

MODELS = [each.name for each in tc.plugins() if each.kind == "model" and each.package == "tcascade"]
TINY = sample_cascades().select(slice(30))
BRIEF = {"map": {}, "svi": {"draws": 8, "max_iterations": 200}}
NO_TERMS = dict.fromkeys(["background", "virality", "activity", "source_effect"], False)
SAMPLED = {"chains": 1, "draws": 8}


@pytest.mark.parametrize(
    ("name", "method"), [(name, method) for name in MODELS for method in find("model", name).methods]
)
def test_it_fits_saves_and_forecasts(name, method, tmp_path, monkeypatch):
    monkeypatch.setattr("tcascade.inference.numpyro_runs.WARMUP", 20)
    options = BRIEF.get(method, SAMPLED)
    if issubclass(type(find("model", name)), tc.HazardModel):
        options = options | {"kernel": "exponential"} | ({} if name == "netrate" else NO_TERMS)
    if name == "ic":  # a try lasts one step, and the default steps are far shorter than these delays
        options = options | {"step": 1.0}
    fit = tc.fit(replace(TINY, text=None), name, method=method, **options)
    assert (fit.info["model"], fit.info["method"]) == (name, method)
    assert fit.info["converged"] or fit.info["advice"]
    fit.save(tmp_path)
    saved, begun = tc.load(tmp_path), TINY.until(0.0)
    forecast = saved.process.forecast(begun, 4.0, np.random.default_rng(0))
    assert 1 / 3 < forecast.probability.sum() / (len(TINY.node) - len(begun.node)) < 3
    if method != "map":
        each = saved.estimate.groups["log_likelihood"]["events"][1]
        assert each.shape[2:] == (len(TINY),) and np.isfinite(each).all()
