import json
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.data.read import read_edges


def test_a_loaded_fit_is_whole(fit, saved):
    loaded = tc.load(saved)
    pd.testing.assert_frame_equal(loaded.edges(top=99), fit.edges(top=99), check_exact=True)
    pd.testing.assert_frame_equal(loaded.nodes(), fit.nodes(), check_exact=True)
    for field in fields(tc.Cascades):
        np.testing.assert_equal(getattr(loaded.cascades, field.name), getattr(fit.cascades, field.name))
    assert np.array_equal(loaded.topic_model.transform(["oven"]), fit.topic_model.transform(["oven"]))
    assert np.array_equal(
        loaded.process.log_likelihood(fit.cascades), fit.process.log_likelihood(fit.cascades)
    )


def test_edges_csv_is_exact_and_safe(fit, saved):
    assert (saved / "edges.csv").read_text("utf-8").splitlines()[1].startswith("'=1+1,")
    columns = ["source", "target", "rate"]
    assert read_edges(saved / "edges.csv")[columns].to_dict() == fit.edges()[columns].to_dict()


def test_fit_json_is_strict_but_the_fit_keeps_its_values(other, tmp_path):
    other.save(tmp_path)
    summary = json.loads((tmp_path / "fit.json").read_bytes(), parse_constant=pytest.fail)
    assert summary["format_version"] == 2 and summary["odd"] == [0.5, None]
    assert tc.load(tmp_path).info["odd"] == [0.5, np.inf]


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_arviz_reads_the_draws(other, tmp_path):
    import arviz as az

    other.save(tmp_path)
    tc.load(tmp_path).save(tmp_path, overwrite=True)
    for draws in (
        az.from_netcdf(tmp_path / "posterior.nc"),
        tc.load(tmp_path).to_arviz(0),
        other.to_arviz(0),
    ):
        assert np.array_equal(draws.posterior["rate"], other.estimate.groups["posterior"]["rate"][1])
        assert az.summary(draws).index.tolist() == ["rate[a->b]", "rate[é->c]"]
        assert draws.sample_stats["diverging"].dtype == bool
        assert len(az.loo(draws, pointwise=True).pareto_k) == 60


def test_an_empty_network_with_draws(other, tmp_path):
    groups = {"posterior": {"rate": (("chain", "draw", "edge"), np.zeros((2, 5, 0)))}}
    estimate = replace(
        other.estimate,
        candidates=other.estimate.candidates[:0],
        groups=groups,
        coords={"edge": np.array([], str)},
    )
    replace(other, estimate=estimate).save(tmp_path)
    loaded = tc.load(tmp_path)
    assert loaded.edges().empty and read_edges(tmp_path / "edges.csv").empty
    assert loaded.estimate.groups["posterior"]["rate"][1].shape == (2, 5, 0)


def test_a_map_fit_has_no_draws(saved):
    with pytest.raises(tc.InputError, match="no posterior draws"):
        tc.load(saved).to_arviz()
