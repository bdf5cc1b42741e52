"""Data on which a flaw in the baseline would show as edges, or as a biased parameter."""

import numpy as np
import pandas as pd
import pytest

import tcascade as tc


class PowerMapping(tc.Mapping):
    name = "power-mapping"
    parameters = {"power": tc.Parameter(spread=0.5)}

    def __call__(self, target, source):
        return (target * source) ** self.power


def test_the_floor_on_rates_does_not_bias_a_learned_mapping():
    shape = {"nodes": 64, "edges": 200, "cascades": 1500, "n_topics": 3, "sharpness": 0.5, "window": 3}
    truth = tc.simulate("random", mapping=PowerMapping(power=0.5), **shape)
    fit = tc.fit(truth.cascades, "ptc", mapping=PowerMapping(), kernel="rayleigh", draws=20)
    assert fit.info["parameters"]["mapping_power"] == pytest.approx(0.5, abs=0.08)


def test_a_continuous_hidden_taste_makes_few_edges():
    rng = np.random.default_rng(0)
    rate = 0.012 * np.exp(np.outer(rng.normal(size=700), rng.normal(size=50)))
    times = pd.DataFrame(np.floor(rng.exponential(1 / rate))).assign(cascade=range(700))
    events = times.melt("cascade", var_name="node", value_name="time")
    assert len(tc.fit(tc.read_cascades(events[events.time < 30], end=29), draws=40).edges()) <= 3


def test_bursts_on_a_coarse_clock_make_few_edges():
    rng = np.random.default_rng(0)
    rows = []
    for cascade in range(400):
        hazard = np.cumsum(0.02 * rng.gamma(0.2, 5, 30))
        years = np.searchsorted(hazard, rng.exponential(size=40))
        rows += [(cascade, node, year) for node, year in enumerate(years) if year < 30]
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    assert len(tc.fit(tc.read_cascades(events, end=29), draws=40).edges()) <= 3
