from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tcascade as tc


@pytest.fixture(scope="package")
def fit():
    """A small MAP fit with text, and names that a spreadsheet would run."""
    rng = np.random.default_rng(0)
    rows, texts = [], []
    for k in range(60):
        rows += [(k, "=1+1", 0.0), (k, ["@name", "São Paulo"][k % 2], rng.exponential())]
        texts.append((k, ["rocket orbit planet", "garlic butter oven"][k % 2]))
    cascades = tc.read_cascades(
        pd.DataFrame(rows, columns=["cascade", "node", "time"]),
        text=pd.DataFrame(texts, columns=["cascade", "text"]),
    )
    return tc.fit(
        cascades, model="topic-cascade", n_topics=2, kernel="exponential", method="map", penalty=0.1
    )


@pytest.fixture(scope="package")
def other(fit):
    """A fit that differs in each of its files, and has draws."""
    rng = np.random.default_rng(1)
    groups = {
        "posterior": {"rate": (("chain", "draw", "edge"), rng.gamma(9, size=(2, 100, 2)))},
        "sample_stats": {"diverging": (("chain", "draw"), np.zeros((2, 100), bool))},
        "log_likelihood": {"cascades": (("chain", "draw", "cascade"), rng.normal(size=(2, 100, 60)) / 9)},
    }
    estimate = replace(
        fit.estimate,
        info=fit.info | {"mark": "other", "odd": [np.float32(0.5), np.inf]},
        candidates=fit.estimate.candidates[:1],
        nodes=pd.DataFrame({"mark": [1, 2, 3]}),
        groups=groups,
        coords={"edge": np.array(["a->b", "é->c"], object)},
    )
    return replace(fit, estimate=estimate)


@pytest.fixture
def saved(fit, tmp_path):
    fit.save(tmp_path / "fit")
    return tmp_path / "fit"
