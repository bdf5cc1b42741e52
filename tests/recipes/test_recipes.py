import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import wilcoxon

import tcascade as tc
from tcascade.hazard.mcmc import sampler
from tcascade.recipes import real_data, synthetic, uncertainty, user_centric
from tcascade.recipes.protocols import best_penalties, edge_scores
from tcascade.recipes.study import Study


def run(recipe, *arguments):
    recipe.app([str(each) for each in arguments], standalone_mode=False)


def results(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


@pytest.fixture(scope="module")
def world():
    return tc.simulate(nodes=32, cascades=200, n_topics=2, window=7, span=30, text=True)


@pytest.fixture(scope="module")
def files(world, tmp_path_factory):
    return world.save(tmp_path_factory.mktemp("data"))


def test_listing_recipes_imports_nothing_heavy():
    code = """
import sys
from tcascade.registry.lookup import registered
print(*registered("recipe"))
print(*{"pandas", "matplotlib", "numba", "jax", "scipy", "arviz"} & set(sys.modules))
"""
    names, heavy = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert {"synthetic", "real-data", "user-centric", "uncertainty"} <= set(names.split())
    assert not heavy


def test_an_interrupted_study_resumes_to_the_same_results(files, tmp_path, monkeypatch):
    inputs = [files / "events.csv", "--text", files / "text.csv", "--truth", files / "edges.csv"]
    options = [*inputs, "--time-unit", "d", "--n-topics", 2, "--quick", "--out"]
    fit, calls, allowed = tc.fit, [], [np.inf]

    def counted(*arguments, **settings):
        if len(calls) >= allowed[0]:
            raise MemoryError
        calls.append(arguments)
        return fit(*arguments, **settings)

    monkeypatch.setattr(tc, "fit", counted, raising=False)
    run(real_data, *options, tmp_path / "whole")
    total, allowed[0] = len(calls), 7  # two steps of three fits, and one fit of the next
    calls.clear()
    with pytest.raises(MemoryError):
        run(real_data, *options, tmp_path / "resumed")
    allowed[0] = np.inf
    calls.clear()
    run(real_data, *options, tmp_path / "resumed")
    assert len(calls) == total - 6
    assert results(tmp_path / "resumed") == results(tmp_path / "whole")
    assert set(results(tmp_path / "whole")) == {"scores.csv", "penalties.csv", "default.csv"}


def test_other_settings_and_changed_files_are_refused(tmp_path):
    data, out = tmp_path / "events.csv", tmp_path / "out"
    data.write_text("one")
    Study(out, "study", events=data, seed=0)
    Study(out, "study", events=data.rename(tmp_path / "moved.csv"), seed=0)
    data.write_text("two")
    with pytest.raises(tc.InputError, match=r"other settings \(events, seed\)"):
        Study(out, "study", events=data, seed=1)
    with pytest.raises(tc.InputError, match="holds other files"):
        Study(tmp_path, "study")


def test_results_of_other_code_are_refused(tmp_path, monkeypatch):
    site, output_directory = tmp_path / "site", tmp_path / "out"
    (site / "my_recipe-1.dist-info").mkdir(parents=True)
    (site / "my_recipe-1.dist-info" / "METADATA").write_text("Name: my-recipe\nVersion: 1\n")
    (site / "my_recipe-1.dist-info" / "entry_points.txt").write_text("[tcascade]\nmine = my_recipe\n")
    (site / "my_recipe.py").write_text("DRAW_COUNT = 1\n")
    monkeypatch.syspath_prepend(site)
    Study(output_directory, "study")
    (site / "my_recipe.py").write_text("DRAW_COUNT = 2\n")
    with pytest.raises(tc.InputError, match=r"other settings \(code\)"):
        Study(output_directory, "study")


def test_a_stored_step_keeps_ids_as_text(tmp_path):
    rows = [{"cascade": name} for name in ("007", "NA", "=1+1")]
    Study(tmp_path, "study").step("ids", list, rows)
    assert Study(tmp_path, "study").step("ids", pytest.fail).to_dict("records") == rows


@pytest.mark.parametrize("recipe", [real_data, user_centric, uncertainty])
def test_options_for_files_are_not_ignored_on_simulated_data(recipe, tmp_path):
    with pytest.raises(tc.InputError, match="give EVENTS too"):
        run(recipe, "--time-unit", "s", "--out", tmp_path)


def test_synthetic_reports_each_protocol_for_each_model(tmp_path, monkeypatch):
    monkeypatch.setattr(sampler, "MIN_SHARED_SWEEPS", np.inf)  # ten default fits are then much quicker
    run(synthetic, "--quick", "--cascades", 60, "--out", tmp_path)
    scores = pd.read_csv(tmp_path / "scores.csv")
    f1 = scores.pivot(index=["graph", "model"], columns="protocol", values="f1")
    assert f1.shape == (10, 3) and f1.stack().between(0.3, 1).all()
    # The paper's penalties suit PTC, whose mapping shrinks its rates, and are too weak for the other models.
    gain = (f1["own-best"] - f1["paper"]).unstack()
    assert (gain.pop("ptc") < 0.01).all() and (gain > 0.01).all(axis=None)
    world = tc.simulate("hierarchical", nodes=64, cascades=60, drop_single=True)
    for row in scores.query("graph == 'hierarchical' and model == 'netrate' and penalty > 0").itertuples():
        fit = tc.fit(world.cascades, "netrate", kernel="rayleigh", penalty=row.penalty)
        assert fit.evaluate(truth=world.edges).scores.f1["netrate"] == pytest.approx(row.f1, abs=1e-5)
    assert {path.stem for path in tmp_path.glob("*.png")} == {"paper", "own-best", "default", "penalties"}


def test_the_papers_protocol_sees_only_the_papers_penalties():
    sweep = pd.DataFrame({"model": "ptc", "penalty": [0.05, 0.4, 0.8, 6.4], "f1": [0.1, 0.3, 0.2, 0.9]})
    assert [rows.penalty.item() for rows in best_penalties(sweep, [])] == [0.4, 6.4]


@pytest.mark.parametrize("model", ["ptc", "topic-cascade", "netrate"])
def test_scores_and_rate_errors_match_dense_arrays(world, model):
    fit, data = tc.fit(world.cascades, model, kernel="rayleigh", penalty=0.4), world.cascades

    def dense(edges):
        rates, index = np.zeros((32, 32, 2)), pd.Index(data.nodes).get_indexer
        columns = ["alpha_" + name for name in data.topic_names]
        rates[index(edges.source), index(edges.target)] = edges[columns if columns[0] in edges else ["rate"]]
        return rates

    ours, true, h = dense(fit.edges()), dense(world.edges), data.preferences[:, None] * data.preferences
    effective = ours * h if model == "ptc" else ours
    expected = {"mae": abs(ours - true).mean(), "mae_effective": abs(effective - true * h).mean()}
    assert synthetic.rate_errors(fit, world.edges) == pytest.approx(expected)
    assert edge_scores(fit, world.edges)["f1"] == pytest.approx(
        fit.evaluate(truth=world.edges).scores.f1[model]
    )


def test_the_extract_keeps_active_nodes_and_whole_windows():
    rows = [("x", "a", 0), ("x", "rare", 12), ("x", "b", 24), ("y", "b", 10), ("y", "a", 70)]
    rows += [("late", "a", 90), ("late", "b", 100)]
    raw = tc.read_cascades(pd.DataFrame(rows, columns=["cascade", "node", "time"]), time_unit="h")
    data = real_data.extract(raw, active=2, window=48, per=24)
    assert data.events().values.tolist() == [["x", "a", 0], ["x", "b", 1], ["y", "b", pytest.approx(10 / 24)]]
    assert data.end.tolist() == [2, 2]


def test_corpora_keep_each_cascades_window(world):
    sparse = user_centric.sparse(world.cascades, None, 0.5, 0)
    dense = user_centric.dense(world.cascades, None, 0.5)
    assert len(sparse) == 100 and sparse.sizes.min() == 1
    assert len(dense.nodes) == 16 and dense.sizes.min() == 2
    assert sparse.end == pytest.approx(7) and dense.end.max() == pytest.approx(7)
    with pytest.raises(tc.InputError, match="no cascades"):
        user_centric.sparse(world.cascades, None, 0, 0)


def test_an_inferred_graph_is_over_the_training_nodes(world):
    training = user_centric.with_graph(replace(world.cascades, text=None), 0, 1)
    found = {tuple(pair) for pair in training.nodes[training.graph]}
    assert len(found & set(zip(world.edges.source, world.edges.target, strict=True))) > 0.8 * len(found)


def test_user_centric_tables_follow_from_each_cascades_scores(files, tmp_path, monkeypatch):
    monkeypatch.setattr(user_centric, "MODELS", ("netrate", "druc"))  # each of the rest would compile anew
    monkeypatch.setattr(user_centric, "PAIRS", [("druc", "netrate")])
    inputs = [files / "events.csv", "--graph", files / "edges.csv"]
    run(user_centric, *inputs, "--sample", 0.5, "--active", 0.5, "--quick", "--out", tmp_path)
    cascades, prp, tests = (pd.read_csv(tmp_path / f"{name}.csv") for name in ("cascades", "prp", "wilcoxon"))
    assert not cascades.duplicated(["corpus", "method", "cascade"]).any()
    druc, netrate = (
        cascades.query(f"corpus == 'dense' and method == '{name}' and reached > 0").set_index("cascade")
        for name in ("druc", "netrate")
    )
    row = prp.set_index(["corpus", "method", "point"]).loc["dense", "druc", 2]
    assert (row.precision, row.cascades) == pytest.approx((druc["prp@2"].mean(), (druc.reached >= 2).sum()))
    expected = wilcoxon(druc.average_precision - netrate.average_precision).pvalue
    assert tests.set_index("corpus").p_value["dense"] == pytest.approx(expected, rel=0.05)


def test_uncertainty_finds_the_true_kernel_and_a_sound_posterior(tmp_path):
    options = ("--quick", "--draws", 500, "--kernel", "exponential", "--kernel", "rayleigh")
    run(uncertainty, *options, "--out", tmp_path)
    kernels, checks, mixing, claims = (
        pd.read_csv(tmp_path / f"{name}.csv") for name in ("kernels", "checks", "diagnostics", "calibration")
    )
    assert kernels.kernel.tolist() == ["rayleigh", "exponential"]
    assert kernels.loo_difference[1] < -2 * kernels.loo_difference_se[1]
    assert kernels.held_out_difference[1] < 0
    assert checks.set_index("statistic").p_value[["mean size", "median time"]].between(0.02, 0.98).all()
    assert "active_edges" in set(mixing.variable)
    assert mixing[mixing.variable.str.match("rate|active_edges")].r_hat.max() < 1.1 and kernels.converged[0]
    assert claims[claims.claim == "edge exists"].observed.iloc[-1] > 0.95
