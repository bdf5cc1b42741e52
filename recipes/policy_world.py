"""Simulated states that adopt policies by year, from their influencers or because a policy suits their side."""

from __future__ import annotations

from pathlib import Path

import tcascade as tc

BORDER, SIZE, WEALTH = 2.5, 0.8, 0.5  # on the log odds of an edge and of a sender's, and on the log hazard
CHANGE = 1960  # a fifth of the edges stop in this year, and a fifth start
YEARS = 20  # for which each policy is watched


def simulate_states(folder: Path, states: int, policies: int, seed: int) -> None:
    """Write events.csv, borders.csv, states.csv and the true edges.csv."""
    import numpy as np
    import pandas as pd

    rng, names = np.random.default_rng(seed), np.array([f"s{k:02}" for k in range(states)])
    side, (size, wealth) = rng.choice([-1, 1], states), rng.normal(size=(2, states)).round(2)
    place, others = rng.random((states, 2)), ~np.eye(states, dtype=bool)
    border = others & (np.linalg.norm(place[:, None] - place, axis=2) < 1.3 / np.sqrt(states))
    odds = np.log(1.2 / states) + BORDER * border + SIZE * size[:, None]
    linked, fate = others & (rng.logistic(size=odds.shape) < odds), rng.integers(5, size=odds.shape)
    before, after = linked & (fate != 0), linked & (fate != 1)

    start, age = rng.integers(CHANGE - 60, CHANGE + 40, (policies, 1)), np.full((policies, states), np.inf)
    own = 0.015 * np.exp(rng.normal(size=(policies, 1)) * side + WEALTH * wealth)
    for now in range(YEARS):
        pull = 0.15 * np.exp(-np.maximum(now - 1 - age, 0) / 2) * (age < now)
        hazard = own + np.where(start + now < CHANGE, pull @ before, pull @ after)
        age[np.isinf(age) & (rng.exponential(size=age.shape) < hazard)] = now

    (policy, state), ends = np.nonzero(np.isfinite(age)), ["source", "target"]
    events = {"policy": policy, "state": names[state], "year": (start + age)[policy, state].astype(int)}
    tables = {
        "events": pd.DataFrame(events | {"end": start[policy, 0] + YEARS - 1}),
        "borders": pd.DataFrame(names[np.argwhere(border)], columns=ends),
        "states": pd.DataFrame({"state": names, "size": size, "wealth": wealth}),
        "edges": pd.DataFrame(names[np.argwhere(linked)], columns=ends).assign(
            before=before[linked], after=after[linked]
        ),
    }
    for name, table in tables.items():
        tc.write_csv(table, folder / f"{name}.csv")
