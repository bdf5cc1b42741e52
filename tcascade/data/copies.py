"""Cascades and nodes that are listed again under another id, which would count as separate evidence."""

from dataclasses import replace

import numpy as np
import pandas as pd
import scipy

from tcascade.arrays import Array, batches, sum_by
from tcascade.data.cascades import Cascades

FEWEST = 10  # cascades with copies, below which they may be meant, and do little harm
MIN_DUPLICATE_TIE_COUNT = 3
MIN_DUPLICATE_TIE_SHARE = 0.9  # of the cascades that two nodes share


def without_copies(cascades: Cascades) -> Cascades:
    """One of each set of equal cascades, with their mean topic mix, unless they may be equal by chance."""
    last = cascades.offsets[1:] - 1
    endings = pd.util.hash_array(cascades.origin + cascades.last_time) + cascades.node[last].astype(np.uint64)
    # In most files there is no need to look closer.
    if pd.Index(endings[cascades.sizes > 1]).duplicated().sum() < FEWEST:
        return cascades
    stamps = pd.util.hash_array(cascades.absolute_time)
    sums = np.append(np.uint64(0), pd.util.hash_array(stamps + cascades.node.astype(np.uint64)).cumsum())
    starts = cascades.offsets[:-1]
    kind = pd.factorize(sums[cascades.offsets[1:]] - sums[starts])[0]
    counts, rank = np.bincount(kind)[kind], pd.Series(kind).groupby(kind).cumcount().to_numpy()
    for length in (1, 2, 4, 8):
        # Where chance makes whole cascades equal, it makes many more begin alike and then differ.
        long = (cascades.sizes > length) & (rank == 0)
        openings = sums[starts[long] + length] - sums[starts[long]]
        alike, copied = len(openings) - len(pd.unique(openings)), (counts[long] > 1).sum()
        # A small pattern that recurs many times is how spread goes there, not a slip in joining files.
        if copied >= max(FEWEST, 10 * alike) and np.median(counts[long][counts[long] > 1]) <= 4:
            # Short cascades may also be equal by chance, so they are thinned as the typical long one is.
            kept = np.where(cascades.sizes > length, rank == 0, rank % int(np.median(counts[long])) == 0)
            return _only(cascades, kept, kind)
    return cascades


def _only(cascades: Cascades, kept: Array, kind: Array) -> Cascades:
    if cascades.topics is not None:
        means = sum_by(kind, cascades.topics, kind.max() + 1) / np.bincount(kind)[:, None]
        thinned = np.bincount(kind, ~kept)[kind, None] > 0
        cascades = replace(cascades, topics=np.where(thinned, means[kind], cascades.topics))
    return cascades.select(kept).noting(
        {"copies of another cascade (--as-written keeps them)": (~kept).sum()}
    )


def find_duplicate_ties(cascades: Cascades) -> Array:
    """For each event but the first, return whether it ties with the one before and their nodes nearly always do."""
    is_tie = (np.diff(cascades.time) == 0) & (np.diff(cascades.cascade) == 0)
    node_count = len(cascades.nodes)
    keys = cascades.pair_keys(cascades.node[:-1], cascades.node[1:])
    pairs, tie_counts = np.unique(keys[is_tie], return_counts=True)
    pairs = pairs[tie_counts >= MIN_DUPLICATE_TIE_COUNT]
    # Entry (node, cascade) is the rank of the event's time, from 1, so tied events have equal entries.
    ranks = np.cumsum(np.append(True, ~is_tie))
    matrix = scipy.sparse.csr_array((ranks, (cascades.node, cascades.cascade)), (node_count, len(cascades)))
    first, second = np.divmod(pairs, node_count)
    is_duplicate = np.zeros(len(pairs), bool)
    event_counts = np.diff(matrix.indptr)
    for batch in batches(event_counts[first] + event_counts[second], 2**20):
        left, right = matrix[first[batch]], matrix[second[batch]]
        is_shared = (left > 0).multiply(right > 0)
        untied_counts = is_shared.multiply(left != right).sum(1)
        is_duplicate[batch] = untied_counts <= (1 - MIN_DUPLICATE_TIE_SHARE) * is_shared.sum(1)
    return is_tie & np.isin(keys, pairs[is_duplicate])
