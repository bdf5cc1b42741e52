"""Resampled predictive checks must agree with fully simulated ones."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.evaluation import predictive
from tcascade.report import simulation


class CoinProcess:
    """Each cascade gains one event with probability 1/2, so the mean size has a known distribution."""

    def __init__(self):
        self.call_count = 0

    def simulate(self, partial_cascades, horizon, rng):
        self.call_count += 1
        cascade = np.flatnonzero(rng.random(len(partial_cascades)) < 0.5)
        return cascade, np.ones(len(cascade), np.int32), np.full(len(cascade), 0.5)


def build_cascades(cascade_count, size):
    node = np.tile(np.arange(size), cascade_count)
    events = pd.DataFrame(
        {"cascade": np.repeat(np.arange(cascade_count), size), "node": node, "time": node / 2}
    )
    return tc.read_cascades(events, window=size, as_written=True)


def test_resampled_replicas_have_the_variance_of_independent_ones(fit, monkeypatch):
    monkeypatch.setattr(predictive, "REPLICAS", 500)
    process, cascade_count = CoinProcess(), 1000
    estimate = replace(fit.estimate, process=process, info={})
    coin_fit = replace(fit, cascades=build_cascades(cascade_count, 2), estimate=estimate)
    mean_sizes = simulation.run_predictive_checks(coin_fit, 3)["mean"].replicated
    assert process.call_count == 3 and len(mean_sizes) == 500
    expected_deviation = np.sqrt(0.25 / cascade_count)
    assert mean_sizes.std() == pytest.approx(expected_deviation, rel=0.1)
    assert mean_sizes.mean() == pytest.approx(1.5, abs=0.03)


@pytest.mark.parametrize(
    ("cascade_count", "size", "expected"), [(100, 5, 40), (1000, 15, 10), (100, 600, 20), (1000, 80, 3)]
)
def test_larger_data_is_simulated_fewer_times(cascade_count, size, expected):
    assert simulation.choose_simulation_count(build_cascades(cascade_count, size)) == expected
