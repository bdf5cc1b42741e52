"""Edges with time scales of their own, and delays that follow from a node's position."""

import numpy as np
import pandas as pd
from hazard_support import pairs

import tcascade as tc

MEAN_DELAYS = {"fast": 0.02, "medium": 0.2, "slow": 2.0}


def test_each_edge_gets_its_own_median_delay():
    rng = np.random.default_rng(0)
    rows = []
    for cascade in range(800):
        source = f"source{cascade % 4}"
        rows.append((cascade, source, 0.0))
        for speed, mean_delay in MEAN_DELAYS.items():
            if rng.random() < 0.5:
                rows.append((cascade, f"{speed}-{source}", rng.gamma(3, mean_delay / 3)))
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    fit = tc.fit(tc.read_cascades(events, window=12), draws=40)
    edges = fit.edges()
    assert pairs(edges) == {(f"source{i}", f"{speed}-source{i}") for i in range(4) for speed in MEAN_DELAYS}
    expected = events.groupby("node").time.median()[edges.target]
    np.testing.assert_allclose(edges.median_delay, expected, rtol=0.05)
    assert fit.info["parameters"]["delay_spread"] > 0.5


def test_a_wave_that_crosses_a_map_makes_few_edges():
    rng = np.random.default_rng(0)
    position = rng.random(60)
    rows = []
    for cascade in range(400):
        nodes = np.flatnonzero(rng.random(60) < 0.3)
        times = 5 * position[nodes] + rng.exponential(0.3, len(nodes))
        rows += [(cascade, f"n{node}", time) for node, time in zip(nodes, times, strict=True)]
    fit = tc.fit(pd.DataFrame(rows, columns=["cascade", "node", "time"]), draws=40)
    assert len(fit.edges()) <= 5
