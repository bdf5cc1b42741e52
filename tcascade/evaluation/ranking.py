"""Scores for a ranking. Tied candidates are taken in random order, and each score is its expected value."""

import numpy as np
from scipy.special import gammaln

from tcascade.arrays import Array, batches, ranges


def precision_at_hits(scores: Array, hits: Array) -> Array:
    """PRP@1, PRP@2, ...: with items ranked by `scores`, the precision at the rank of each of the `hits`."""
    found = np.sort(-np.asarray(scores, float)[np.asarray(hits, bool)])
    above, tied = _places(scores, -found)
    hits_above = np.searchsorted(found, found)
    tied_hits = np.searchsorted(found, found, "right") - hits_above
    turn = np.arange(len(found)) - hits_above
    inverse_rank = 1 / (above + turn + 1)
    unsure = np.flatnonzero(tied > tied_hits)
    for part in batches(tied[unsure], 1e6):
        some = unsure[part]
        inverse_rank[some] = _mean_inverse_rank(above[some], tied[some], tied_hits[some], turn[some])
    return np.arange(1, len(found) + 1) * inverse_rank


def average_precision(scores: Array, hits: Array, total: int | None = None) -> float:
    """The mean precision at the `hits`, ranked by `scores`; NaN if none. `total` also counts hits never ranked."""
    precisions = precision_at_hits(scores, hits)
    total = len(precisions) if total is None else total
    return float(precisions.sum() / total) if total else np.nan


def hits_at(scores: Array, hits: Array, k: int | Array) -> Array:
    """For each of the `hits`, and each `k` if there are several, the chance that it is in the top k by `scores`."""
    above, tied = _places(scores, np.asarray(scores, float)[np.asarray(hits, bool)])
    return np.clip(np.subtract.outer(k, above) / tied, 0, 1).T


def _places(scores: Array, values: Array) -> tuple[Array, Array]:
    """How many scores lie above each value, and how many equal it."""
    ordered = np.sort(np.asarray(scores, float))
    stop = np.searchsorted(ordered, values, "right")
    return len(ordered) - stop, stop - np.searchsorted(ordered, values)


def _mean_inverse_rank(above: Array, tied: Array, hits: Array, turn: Array) -> Array:
    """Within a tie, the misses that come before a hit have a negative hypergeometric distribution."""
    misses = tied - hits
    hit = np.repeat(np.arange(len(tied)), misses + 1)
    before = ranges(np.zeros_like(misses), misses + 1)
    factorial = gammaln(np.arange(tied.max() + 1) + 1)

    def ways(a: Array, b: Array) -> Array:
        return factorial[a + b] - factorial[a] - factorial[b]

    orders = ways(before, turn[hit]) + ways(misses[hit] - before, (hits - turn - 1)[hit])
    chance = np.exp(orders - ways(misses, hits)[hit])
    return np.bincount(hit, chance / ((above + turn + 1)[hit] + before))
