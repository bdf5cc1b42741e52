"""Counting rules for edges, which a model should beat."""

import numpy as np
import pandas as pd
from scipy import sparse

from tcascade.arrays import Array, batches, offsets_of, ranges
from tcascade.data.cascades import Cascades

MOST_EDGES = 2_000_000


def counted_edges(cascades: Cascades) -> dict[str, pd.DataFrame]:
    """For each rule, the best `source,target,score` over node indices."""
    earlier = cascades.earlier
    sources = np.bincount(cascades.cascade[cascades.is_source], minlength=len(cascades))[cascades.cascade]
    return {
        "shared credit": _credit(cascades, earlier, 1 / np.maximum(earlier, 1)),
        "credit to the source": _credit(cascades, sources * ~cascades.is_source, np.ones(len(earlier))),
    }


def _credit(cascades: Cascades, parents: Array, credit: Array) -> pd.DataFrame:
    """Each event gives `credit` to the first `parents` nodes of its cascade. Targets go a batch at a time."""
    n = len(cascades.nodes)
    by_node, starts = np.argsort(cascades.node, kind="stable"), offsets_of(cascades.node, n)
    kept = pd.DataFrame()
    for targets in batches(np.bincount(cascades.node, parents, n), 4e6):
        events = by_node[starts[targets.start] : starts[targets.stop]]
        first, child = cascades.offsets[cascades.cascade[events]], np.repeat(events, parents[events])
        pairs = cascades.node[ranges(first, first + parents[events])], cascades.node[child]
        sums = sparse.csr_array((credit[child], pairs), (n, n)).tocoo()
        kept = pd.concat([kept, pd.DataFrame({"source": sums.row, "target": sums.col, "score": sums.data})])
        if len(kept) > MOST_EDGES:
            kept = kept.nlargest(MOST_EDGES, "score")
    return kept
