"""Array aliases and the few helpers for ragged arrays that every layer uses."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def offsets_of(groups: Array, count: int) -> Array:
    """Where each of `count` groups starts once `groups` is sorted, and where the last ends."""
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))]).astype(np.int64)


def ranges(starts: Array, stops: Array) -> Array:
    """The ranges `starts[k]:stops[k]`, one after another."""
    lengths = stops - starts
    return np.arange(lengths.sum()) + np.repeat(starts - np.cumsum(lengths) + lengths, lengths)


def sum_by(groups: Array, values: Array, count: int) -> Array:
    """Sum the rows of `values` within each of `count` groups."""
    if values.ndim == 1:
        return np.bincount(groups, values, count).astype(float, copy=False)
    sums = np.empty((count, values.shape[1]))
    for k in range(values.shape[1]):
        sums[:, k] = np.bincount(groups, values[:, k], count)
    return sums


def systematic(chances: Array, count: int, rng: np.random.Generator) -> Array:
    """`count` sorted indices drawn by their `chances`, which repeat one only when they must."""
    total = np.cumsum(chances)
    return np.searchsorted(total, (np.arange(count) + rng.random()) / count * total[-1])


def batches(costs: Array, budget: float) -> list[slice]:
    """Consecutive slices of about `budget` each; an item that costs more is never split."""
    if not len(costs):
        return []
    cuts = np.flatnonzero(np.diff((np.cumsum(costs) - costs) // budget)) + 1
    bounds = [0, *cuts.tolist(), len(costs)]
    return [slice(*pair) for pair in pairwise(bounds)]
