"""Predictive checks: the training cascades beside the same cascades run again by the fitted model."""

from dataclasses import dataclass

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.models.fitted import Fitted
from tcascade.progress import track
from tcascade.synthetic.replicas import replica

CASCADES, EVENTS = 3000, 100_000  # a sample stands for larger data
REPLICAS, FEWEST, REPLICATED_EVENTS = 40, 5, 4_000_000


@dataclass(frozen=True)
class Check:
    """Some statistics of the data, and the same for each replica."""

    at: Array
    observed: Array
    replicated: Array

    @property
    def band(self) -> Array:
        """The replicas' 5%, 50% and 95% points."""
        return np.quantile(self.replicated, [0.05, 0.5, 0.95], axis=0)


def predictive_checks(fit: Fitted, seed: int = 0) -> dict[str, Check]:
    """`sizes`: the share of cascades at least so large. `timing`: events a cascade by each time.
    `nodes`: each node's events, sources aside. `mean` and `large`: the mean size and its 90th percentile.
    `later`: the mean number of events that were not given.
    `delay`: the median time from a cascade's start to an adoption."""
    rng, data = np.random.default_rng(seed), fit.watched
    order = rng.permutation(len(data))[:CASCADES]
    data = data.select(np.sort(order[np.cumsum(data.sizes[order]) - data.sizes[order] < EVENTS]))
    delays = data.time[data.adopted] if data.adopted.any() else np.ones(1)
    at = {
        "sizes": np.unique(np.geomspace(1, 2 * data.sizes.max(), 60).round()),
        "timing": np.unique(np.quantile(delays, np.linspace(0.002, 1, 80), method="lower")),
        "nodes": np.arange(len(data.nodes)),
    } | dict.fromkeys(("mean", "large", "later", "delay"), np.zeros(1))
    replicas: list[dict[str, Array]] = []
    events = 0
    for _ in track(range(REPLICAS), "Running the model again", REPLICAS):
        if len(replicas) < FEWEST or events < REPLICATED_EVENTS:
            again = replica(fit.process, data, rng)
            replicas.append(_statistics(again, at))
            events += len(again.node) + len(again.nodes)
    observed = _statistics(data, at)
    return {name: Check(at[name], observed[name], np.array([each[name] for each in replicas])) for name in at}


def _statistics(data: Cascades, at: dict[str, Array]) -> dict[str, Array]:
    later = data.time > data.begin[data.cascade]
    return {
        "sizes": 1 - np.searchsorted(np.sort(data.sizes), at["sizes"]) / len(data),
        "timing": np.searchsorted(np.sort(data.time[later]), at["timing"], "right") / len(data),
        "nodes": np.bincount(data.node[later], minlength=len(data.nodes)),
        "mean": data.sizes.mean(keepdims=True),
        "large": np.quantile(data.sizes, [0.9]),
        "later": np.array([later.sum() / len(data)]),
        "delay": np.quantile(data.time[later], [0.5]) if later.any() else np.zeros(1),
    }
