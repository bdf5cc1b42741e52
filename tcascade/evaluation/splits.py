"""Training and test cascades, such that nothing in a test cascade shapes the training data."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError


def split(cascades: Cascades, test: float = 0.2, *, overlap: bool = False) -> tuple[Cascades, Cascades]:
    """The earlier cascades for training, and the latest `test` share of them for testing.

    Training stops when the first test cascade begins, as it would in real use. With `overlap`, training
    cascades keep their later events too. Cascades that begin together stay together.
    """
    if not 0 < test < 1:
        raise InputError(f"the share of test cascades must lie between 0 and 1, not {test}")
    starts, counts = np.unique(cascades.origin, return_counts=True)
    if len(starts) < 2:
        raise InputError("all cascades begin at the same time, so none is later than another; use folds")
    cut = starts[1 + np.abs(np.cumsum(counts)[:-1] - (1 - test) * len(cascades)).argmin()]
    training = cascades.select(cascades.origin < cut)
    if not overlap:
        training = training.until(cut - training.origin, "events after the first test cascade began")
    return _alone(training), cascades.select(cascades.origin >= cut)


def folds(cascades: Cascades, k: int = 5, *, seed: int = 0) -> list[tuple[Cascades, Cascades]]:
    """`k` pairs of training and test `cascades`, drawn at random from `seed`; each cascade is tested once."""
    if not 2 <= k <= len(cascades):
        raise InputError(
            f"{len(cascades):,} cascades cannot make {k} folds: there must be 2 or more, none empty"
        )
    fold = np.random.default_rng(seed).permutation(len(cascades)) % k
    return [(_alone(cascades.select(fold != each)), cascades.select(fold == each)) for each in range(k)]


def _alone(training: Cascades) -> Cascades:
    """As if read from a file of their own: the node list and the default end came from test cascades too."""
    if not training.bounded:
        reach = np.maximum(training.absolute_time.max() - training.origin, training.last_time)
        training = training.until(reach)
    if training.presence is not None:
        return training
    kept = np.unique(training.node)
    graph = training.graph
    if graph is not None:
        graph = np.searchsorted(kept, graph[np.isin(graph, kept).all(1)]).astype(np.int32)
    preferences = None if training.preferences is None else training.preferences[kept]
    return replace(training.aligned(training.nodes[kept]), graph=graph, preferences=preferences)


def seen_before(cascades: Cascades, training: Cascades) -> Array:
    """Which of some cascades, over the same nodes, were among the training cascades.

    Separate data sets often number their cascades alike, so the opening events must agree as well as the id.
    """
    twin = pd.Index(training.names).get_indexer(pd.Index(cascades.names))
    seen, spreads = np.zeros((2, len(cascades)), bool)
    for c in np.flatnonzero(twin >= 0):
        length = min(cascades.sizes[c], training.sizes[twin[c]], 3)
        ours, theirs = cascades.offsets[c] + np.arange(length), training.offsets[twin[c]] + np.arange(length)
        dates = cascades.origin[c] + cascades.time[ours], training.origin[twin[c]] + training.time[theirs]
        same = np.array_equal(cascades.node[ours], training.node[theirs]) and np.allclose(*dates, 1e-12, 0)
        seen[c], spreads[c] = same and length > 0, length > 1
    # Lone sources can agree by chance, and prove nothing unless most of them do.
    return seen if (seen & spreads).any() or 2 * seen.sum() > (twin >= 0).sum() else np.zeros_like(seen)
