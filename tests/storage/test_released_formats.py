"""Fits saved by earlier releases still open, and still say what they said."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import tcascade as tc

SAVED = sorted(path.parent for path in Path(__file__).parent.glob("format-*/*/fit.json"))


@pytest.mark.parametrize("folder", SAVED, ids=lambda folder: f"{folder.parent.name}/{folder.name}")
@pytest.mark.parametrize("again", [False, True], ids=["as kept", "saved again"])
def test_a_kept_fit_opens_whole(folder, again, tmp_path, caplog):
    expected = json.loads((folder.parent / "expected.json").read_text())[folder.name]
    fit = tc.load(shutil.copytree(folder, tmp_path / "fit"))
    if again:
        fit.save(tmp_path / "fit", overwrite=True)
        fit = tc.load(tmp_path / "fit")
    assert not caplog.records
    saved = pd.read_csv(folder / "edges.csv")
    assert fit.edges().source.tolist() == saved.source.tolist()
    assert fit.edges().rate.tolist() == pytest.approx(saved.rate.tolist())
    if "log_likelihood" in expected:
        assert fit.process.log_likelihood(fit.cascades).sum() == pytest.approx(expected["log_likelihood"])
    forecast = fit.predict(sources=[fit.cascades.nodes[0]], message=fit.cascades.text[0], horizon=2)
    assert dict(zip(forecast.node, forecast.probability, strict=True)) == pytest.approx(
        expected["probability"], abs=0.03
    )
    if (folder / "posterior.nc").exists():
        assert fit.to_arviz(predictive=0).posterior["rate"].shape[-1] == len(saved)
