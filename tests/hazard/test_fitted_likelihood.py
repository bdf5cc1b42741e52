"""A fitted process in an era, with nodes that come and go, and on a coarse clock, against numerical integration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hazard_support import random_cascades, time_matrix
from scipy import integrate, stats

from tcascade.hazard.family import TopicCascade
from tcascade.hazard.process import HazardProcess

N = 5
PRESENCE = pd.DataFrame(
    {"node": [f"n{i}" for i in range(N)], "start": [0, 1.1, 0, 0, 0], "end": [9, 9, 2.6, 9, 9]}
)


def dense_process(data, **more):
    """From the arrays of format 1, so that this tests their migration too."""
    rng, (source, target) = np.random.default_rng(1), np.nonzero(~np.eye(N, dtype=bool))
    saved = {"source": source, "target": target, "rates": rng.random((20, 2)), "probability": np.ones(20)}
    saved |= {
        "ambient": rng.random((N, 3)) / 5,
        "outside": rng.random(N),
        "activity": rng.random((N, 2)) + 0.5,
    }
    saved |= {
        "periods": [0, 1.4, 99],
        "source_effect": 2.5,
        "floor": 0.01,
        "novelty": 0.02,
        "unlisted": 9,
    } | more
    arrays, info = (
        {name: np.asarray(x) for name, x in saved.items()},
        {"kernel": "lomax", "kernel_parameters": {"scale": 0.7}},
    )
    return HazardProcess.restore(TopicCascade(), arrays, info, data), saved


def by_quadrature(data, saved, half=0.0):
    """Each cascade's sum of log hazards, number of events and expected count. A tick is twice `half`."""
    alpha, times = np.zeros((N, N, 2)), time_matrix(data)
    alpha[saved["source"], saved["target"]] = saved["rates"]
    logs, events, expected = np.zeros((3, len(data)))

    def hazard(t, c, i):
        earlier = np.flatnonzero((times[c] < t) & (np.arange(N) != i))
        pull, source = 1 / (0.7 + t - times[c, earlier]), times[c, earlier] == 0
        edges = alpha[earlier, i] @ data.topics[c] * np.where(source, 2.5, 1)
        rates = saved["ambient"][i] + [saved["floor"], saved["novelty"], 0]
        outside = rates @ [1, pull.sum(), pull @ (source * saved["outside"][earlier])]
        return (edges @ pull + outside) * saved["activity"][i, int(data.origin[c] >= 1.4)]

    def integral(start, stop, c, i):
        return integrate.quad(hazard, start, stop, (c, i), points=np.unique(times[c].clip(start, stop)))[0]

    for c, i in np.ndindex(times.shape):
        first, last = (-np.inf, np.inf) if data.presence is None else data.presence[i] - data.origin[c]
        opens, closes = max(data.begin[c], first, 2 * half) - half, min(data.end[c], times[c, i], last)
        if opens < closes:
            expected[c] += integral(opens, closes + half, c, i)
            if closes == times[c, i]:
                within = integral(closes - half, closes + half, c, i)
                logs[c] += np.log(within / (2 * half) if half else hazard(closes, c, i))
                events[c], expected[c] = events[c] + 1, expected[c] - within / 2
    return logs, events, expected


@pytest.mark.parametrize(
    ("options", "tick"),
    [({}, 0.0), ({"start": 1.6, "nodes": PRESENCE}, 0.0), ({}, 0.25)],
    ids=["plain", "era and presence", "coarse clock"],
)
def test_the_likelihood_matches_quadrature(options, tick):
    data = random_cascades(1, options, nodes=N, cascades=50)
    process, saved = dense_process(data, tick=tick)
    logs, events, expected = by_quadrature(data, saved, tick / 2)
    # The channels that adopters feed read their kernel from a table of about six digits.
    np.testing.assert_allclose(process.log_likelihood(data), logs - expected, atol=1e-5)
    c, frail = events.argmax(), replace(process, network=replace(process.network, virality=1.7))
    mixed = stats.gamma(1.7, scale=1 / 1.7).expect(
        lambda g: g ** events[c] * np.exp(-g * expected[c]), epsabs=1e-14
    )
    assert frail.log_likelihood(data)[c] == pytest.approx(logs[c] + np.log(mixed))
