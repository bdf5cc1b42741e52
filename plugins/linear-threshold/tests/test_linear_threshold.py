import numpy as np
import pandas as pd
import pytest
from tcascade_linear_threshold import LinearThreshold

import tcascade as tc
from tcascade.testing import check_model

WEIGHTS = {("a", "c"): 0.5, ("b", "c"): 0.3, ("a", "b"): 0.6, ("c", "d"): 0.7, ("b", "d"): 0.1}
GRAPH = pd.DataFrame(list(WEIGHTS), columns=["source", "target"])


def spread(source, rng):
    """The textbook process, with its thresholds drawn up front."""
    threshold, reached = dict(zip("abcd", rng.random(4), strict=True)), {source: 0}
    for step in range(1, 5):
        felt = {i: sum(w for (j, k), w in WEIGHTS.items() if k == i and j in reached) for i in "abcd"}
        reached |= {i: step for i in "abcd" if i not in reached and felt[i] > threshold[i]}
    return reached


@pytest.fixture(scope="module")
def cascades():
    rng = np.random.default_rng(0)
    rows = [(c, node, step) for c in range(3000) for node, step in spread("ab"[c % 2], rng).items()]
    return tc.read_cascades(pd.DataFrame(rows, columns=["cascade", "node", "time"]), graph=GRAPH, end=10)


def test_it_is_listed():
    assert ("model", "linear-threshold") in {(entry.kind, entry.name) for entry in tc.plugins()}


def test_it_conforms():
    check_model(LinearThreshold)


@pytest.mark.parametrize("method", ["map", "nuts", "svi"])
def test_it_recovers_the_weights(cascades, method):
    options = {} if method == "map" else {"draws": 200}
    fit = tc.fit(cascades, model="linear-threshold", method=method, step=1, **options)
    rates = fit.edges().set_index(["source", "target"]).rate.to_dict()
    assert fit.info["converged"]
    assert rates == pytest.approx(WEIGHTS, abs=0.04)


def test_a_saved_fit_predicts_the_textbook_process(cascades, tmp_path):
    tc.fit(cascades, model="linear-threshold", step=1).save(tmp_path / "fit")
    new = pd.DataFrame({"cascade": ["new"], "node": ["a"], "time": [0]})
    predicted = tc.load(tmp_path / "fit").predict(tc.read_cascades(new), horizon=10)
    expected = {"b": 0.6, "c": 0.5 + 0.6 * 0.3, "d": 0.7 * 0.68 + 0.1 * 0.6}
    assert predicted.set_index("node").probability.to_dict() == pytest.approx(expected, abs=0.04)
