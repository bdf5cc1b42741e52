"""Odd data and odd options get a right answer or a reason."""

import numpy as np
import pandas as pd
import pytest
from hazard_support import random_cascades

import tcascade as tc
from tcascade.hazard import limits
from tcascade.hazard.likelihood.risk_sets import RiskSets


def events(*cascades):
    rows = [(c, node, time) for c, cascade in enumerate(cascades) for node, time in cascade.items()]
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


@pytest.mark.parametrize("data", [events({"a": 0}, {"b": 3}), events({"a": 1, "b": 1}, {"b": 2, "c": 2})])
def test_nothing_to_learn_from(data):
    with pytest.raises(tc.InputError, match="nothing to learn"):
        tc.fit(data)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"method": "map"},
        {"penalty": 0},
        {"background": False, "draws": 50},
        {"kernel": "lomax", "draws": 50},
    ],
)
@pytest.mark.parametrize("data", [events({"a": 0, "b": 1}), events({"a": 0, "b": 1, "c": 1, "d": 2.5})])
def test_one_cascade(data, options, tmp_path):
    fit = tc.fit(data, **options)
    fit.save(tmp_path / "fit")
    assert sum(fit.info["shares"].values()) == pytest.approx(1)
    assert np.isfinite(tc.load(tmp_path / "fit").edges(top=99).rate).all()
    assert "too few cascades" in fit.describe()


def test_a_node_with_no_events_and_a_top_past_the_end():
    data = tc.read_cascades(
        events(*[{"a": 0, "b": 1 + c / 9} for c in range(40)]),
        nodes=pd.DataFrame({"node": ["a", "b", "idle"]}),
    )
    fit = tc.fit(data, draws=100)
    assert fit.edges(top=50)[["source", "target"]].to_numpy().tolist() == [["a", "b"]]
    assert fit.nodes().set_index("node").filter(regex="events|given|received").loc["idle"].eq(0).all()


@pytest.mark.parametrize("method", ["gibbs", "map"])
def test_an_empty_network_is_saved_and_explained(method, tmp_path):
    data = tc.read_cascades(
        events(*[{"a": 0, "b": 1 + c} for c in range(40)]),
        graph=pd.DataFrame({"source": ["b"], "target": ["a"]}),
    )
    tc.fit(data, background=False, method=method).save(tmp_path / "fit")
    fit = tc.load(tmp_path / "fit")
    assert fit.edges(top=5).empty
    assert "check --graph" in fit.describe()


def test_times_near_the_limit_of_integers():
    data = events(*[{"a": 10**18 + 10**6 * c, "b": 10**18 + 10**6 * c + 4} for c in range(9)])
    assert tc.fit(data, kernel="exponential", penalty=0).edges().rate.item() == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "cubik"}, "no kernel named 'cubik'"),
        ({"kernel": "lomax:scale=-1"}, "scale must be finite and positive"),
        ({"kernel": "lomax:shape=1"}, "no parameter 'shape'"),
        ({"penalty": -1}, "`penalty` must be"),
        ({"penalty": float("nan")}, "`penalty` must be"),
        ({"penalty": 1, "method": "gibbs"}, "use it with `method` map"),
        ({"prior": "horseshoe", "method": "gibbs"}, "use `method` nuts or svi"),
        ({"method": "em"}, "no method 'em'"),
        ({"windows": 3}, "no option 'windows'"),
        ({"step": 1}, "give `tick`"),
        ({"cluster": "tcp://127.0.0.1:port"}, "no Dask scheduler"),
        ({"n_topics": 3}, "`n_topics` is for"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(tc.InputError, match=message):
        tc.fit(random_cascades(0), **options)


def test_a_model_says_what_it_needs():
    with pytest.raises(tc.InputError, match="ptc needs topics"):
        tc.fit(events({"a": 0, "b": 1}), "ptc")


def test_work_past_the_limit_is_refused_before_it_starts():
    size = int(np.sqrt(2 * limits.PAIRS["gibbs"])) + 10
    long = pd.DataFrame({"cascade": 0, "node": np.arange(size), "time": np.arange(size)})
    limits.check_size(RiskSets(tc.read_cascades(long)), "gibbs", 1)  # one long cascade costs little
    with pytest.raises(tc.InputError, match=r"too large for gibbs.*`window`"):
        tc.fit(pd.concat([long, long.assign(cascade=1)]))
