"""Cascades on a network whose edges appear and vanish abruptly, unlike the model's smooth ones."""

import numpy as np
import pandas as pd

import tcascade as tc

ERAS, ERA, WINDOW = 6, 100.0, 3.0
MIDDLES = (np.arange(ERAS) + 0.5) * ERA
LIVES = {"steady": (0, 6), "vanishes": (0, 3), "appears": (3, 6), "brief": (2, 4)}  # from era, to era


def simulate(nodes=64, cascades=3000, seed=0):
    """The cascades, and the true `source,target,life,time,rate` in the middle of each era."""
    rng = np.random.default_rng(seed)
    edges = tc.simulate("random", nodes=nodes, edges=3 * nodes, cascades=1, seed=seed).edges
    edges = edges[["source", "target"]].assign(life=rng.choice(list(LIVES), len(edges)))
    first, last = np.transpose([LIVES[life] for life in edges.life])
    strength, events, truth = rng.uniform(0.15, 0.5, len(edges)), [], []
    for era, middle in enumerate(MIDDLES):
        now = edges.assign(time=middle, rate=strength * ((first <= era) & (era < last)))
        options = {"kernel": "exponential", "window": WINDOW, "span": ERA, "seed": rng.integers(2**31)}
        part = tc.simulate(now, cascades=cascades // ERAS, **options).cascades.events()
        events.append(part.assign(cascade=f"era{era}-" + part.cascade, time=part.time + era * ERA))
        truth.append(now)
    data = tc.read_cascades(pd.concat(events), window=WINDOW, end=ERAS * ERA + WINDOW)
    return data, pd.concat(truth, ignore_index=True)


def score(rates, truth):
    """Errors of `source,target,time,rate` over the triples in either table.

    An edge counts as present at a time if its rate is over half the weakest true one.
    """
    both = truth.merge(rates, "outer", ["source", "target", "time"], suffixes=("_true", ""))
    true, fitted = both.rate_true.fillna(0), both.rate.fillna(0)
    present = fitted > true[true > 0].min() / 2
    return {
        "f1": 2 * (present & (true > 0)).sum() / (present.sum() + (true > 0).sum()),
        "relative_error": (fitted - true).abs().sum() / true.sum(),
    }


def held_constant(fit, times):
    """A static fit's rates in the same form."""
    return fit.edges()[["source", "target", "rate"]].merge(pd.DataFrame({"time": times}), how="cross")
