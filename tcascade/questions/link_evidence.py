"""The pairs of nodes that may be linked, and what the events and the fit say of each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from tcascade.arrays import Array, batches, ranges
from tcascade.data.cascades import Cascades
from tcascade.models.fitted import Fitted
from tcascade.questions.sparse_rows import best_of_rows, row_products, row_shares

MEETINGS = 8_000_000  # pairs of events; beyond that, an event meets only the first and those just before it
CANDIDATES = 8  # for each node, from each of the measures that nominate pairs
LEAST_CANDIDATES = 10_000
NEIGHBOURS = 10


@dataclass(frozen=True, eq=False)
class Evidence:
    """Each measure is a sparse matrix, with a row for the source and a column for the target."""

    fit: Fitted

    @cached_property
    def measures(self) -> dict[str, sparse.csr_array]:
        measures = _counts(self.fit.cascades) | _edges(self.fit)
        return measures | {"excess": _excess(measures["quick"] + measures["quick"].T)}

    @cached_property
    def neighbours(self) -> sparse.csr_array:
        """1 for each node's closest few, by `excess`."""
        return best_of_rows(self.measures["excess"], NEIGHBOURS).sign()

    def candidates(self) -> sparse.csr_array:
        """Not 0 for the pairs that lead by some measure, in both directions."""
        count = max(CANDIDATES * len(self.fit.cascades.nodes), LEAST_CANDIDATES)
        leading = self.neighbours
        for name in ("credit", "lead", "excess", "transmissions"):
            best = self.measures[name].copy()
            best.data[np.argsort(-best.data)[count:]] = 0
            leading = leading + best
        return leading + leading.T

    def table(self, source: Array, target: Array) -> pd.DataFrame:
        """Each measure for these pairs and for their reverse, and then what the two nodes have in common."""
        columns = {}
        for name, values in self.measures.items():
            columns[name], columns[f"{name}_back"] = values[source, target], values[target, source]
        del columns["excess_back"]  # it is the same both ways
        columns["common"] = row_products(self.neighbours, self.neighbours, source, target)
        tastes = _tastes(self.fit)
        columns["taste"] = sum((group[source] * group[target] for group in tastes.T), np.zeros(len(source)))
        return pd.DataFrame(columns, dtype=np.float32)


def _counts(data: Cascades) -> dict[str, sparse.csr_array]:
    """Sums over the cascades in which the source came before the target, or with it."""
    n, first, place, earlier = len(data.nodes), data.offsets[data.cascade], data.place, data.earlier
    # How many events have each number of predecessors or more, and so how far back all can afford to look.
    depth = np.searchsorted(np.bincount(place)[:0:-1].cumsum()[::-1].cumsum(), MEETINGS, "right")
    met = np.minimum(place, max(int(depth), NEIGHBOURS))
    gaps = np.diff(data.time)
    usual = np.median(gaps[gaps > 0]) if (gaps > 0).any() else 1.0
    sums: dict[str, sparse.csr_array] = {}
    for part in batches(met, MEETINGS / 4):
        events = np.arange(part.start, part.stop)
        child, parent = np.repeat(events, met[part]), ranges(events - met[part], events)
        parent = np.where(parent == child - met[child], first[child], parent)
        delay = data.time[child] - data.time[parent]
        quick = usual / (usual + delay)
        weights = {
            "credit": (delay > 0) / np.maximum(earlier[child], 1),
            "lead": (delay > 0) & data.is_source[parent],
            "quick": quick,
            "share": quick / np.bincount(child, quick)[child],
            "together": np.ones(len(child)),
        }
        keys, pair = np.unique(data.node[parent].astype(np.int64) * n + data.node[child], return_inverse=True)
        pairs = np.array(np.divmod(keys, n), np.int32)
        for name, weight in weights.items():
            more = sparse.csr_array((np.bincount(pair, weight).astype(np.float32), pairs), (n, n))
            sums[name] = sums.get(name, 0) + more
    return sums


def _edges(fit: Fitted) -> dict[str, sparse.csr_array]:
    """Where an edge has no probability, it gets the Poisson chance of a transmission."""
    n, edges = len(fit.cascades.nodes), fit.estimate.candidates
    if edges is None:
        return {name: sparse.csr_array((n, n)) for name in ("transmissions", "edge")}
    transmissions = edges["transmissions"].astype(float).fillna(0)
    values = {"transmissions": transmissions, "edge": edges["probability"].fillna(-np.expm1(-transmissions))}
    pairs = edges["source"].to_numpy(np.int32), edges["target"].to_numpy(np.int32)
    return {
        name: sparse.csr_array((each.to_numpy(np.float32), pairs), (n, n)) for name, each in values.items()
    }


def _excess(counts: sparse.csr_array) -> sparse.csr_array:
    """What a symmetric count has beyond what the two nodes' own totals would give by chance."""
    pairs, totals = counts.tocoo(), counts.sum(axis=1)
    pairs.data = np.maximum(pairs.data - totals[pairs.row] * totals[pairs.col] / totals.sum(), 0)
    pairs.eliminate_zeros()
    return pairs.tocsr()


def _tastes(fit: Fitted) -> Array:
    """(N, groups): the roots of each node's shares, so that a product of two is their Bhattacharyya overlap."""
    owed = fit.process.memberships()
    return np.empty((len(fit.cascades.nodes), 0)) if owed is None else np.sqrt(row_shares(owed))
