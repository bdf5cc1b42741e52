"""The sources that reach the most under any model, by lazy greedy search over its forecasts."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.progress import track

Reach = Callable[[list[Array]], Array]  # the expected reach of each of some sets of sources
AT_ONCE = 8


def lazy_sources(reach: Reach, candidates: Array, budget: int) -> Array:
    """A node's gain is taken only to fall as others are chosen, so most need no second look."""
    gain, chosen, so_far = reach(list(candidates[:, None])), candidates[:0], 0.0
    for _ in track(range(budget), "Choosing sources", budget):
        stale = np.full(len(candidates), len(chosen) > 0)
        while stale[gain.argmax()]:
            some = np.argsort(np.where(stale, -gain, np.inf))[: min(AT_ONCE, stale.sum())]
            gain[some] = reach([np.append(chosen, node) for node in candidates[some]]) - so_far
            stale[some] = False
        best = gain.argmax()
        chosen, so_far = np.append(chosen, candidates[best]), so_far + gain[best]
        candidates, gain = np.delete(candidates, best), np.delete(gain, best)
    return chosen


def forecast_reach(reach: Reach, sources: Array) -> pd.DataFrame:
    joint = reach([sources[: count + 1] for count in range(len(sources))])
    return pd.DataFrame(
        {"gain": np.diff(joint, prepend=0), "reach": joint, "alone": reach(list(sources[:, None]))}
    )
