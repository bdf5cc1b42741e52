"""The nodes that each cascade can still reach, laid out for unfolding."""

import numpy as np
from scipy import sparse

from tcascade.arrays import Array, batches, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.models.graph.exposure import Cases, cases_of, keys_of
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.user_centric.recursion import CASE, Laid
from tcascade.models.graph.user_centric.transitions import case_data, check_size
from tcascade.models.graph.values import Context

BLOCK = 100_000  # cases that a thread, or a forecast, works on at once


def lay_out(context: Context, cascades: Cascades, training: bool) -> tuple[Laid, Cases, int]:
    """Unfolding starts from the events up to each cascade's `begin`, and can explain so many of the rest."""
    steps, graph = Steps(context["steps"]), context["graph"]
    keys, depth = _reachable(cascades, graph, steps)
    cases = cases_of(cascades, keys)
    data = case_data(context, cascades, cases, training)
    known = cases.time <= cascades.begin[cases.cascade]
    data["known"] = np.where(known, data["step"], -1).astype(np.int16)
    data["end"][known] = data["begin"][known]
    adopted = data["step"] <= steps.count
    earliest = np.floor(steps.position(cascades.begin))[cases.cascade] + depth
    explained = cases.reached & adopted & (earliest <= data["step"])
    data |= {"counted": ~adopted | explained, "node": cases.node, "depth": depth}
    order, records = np.lexsort((depth, cases.cascade)), np.empty(len(cases), CASE)
    for name in CASE.names or ():
        records[name] = data[name][order]
    links = (each.astype(np.uint32) for each in (offsets_of(graph[:, 0], len(cascades.nodes)), graph[:, 1]))
    laid = Laid(steps.count, offsets_of(cases.cascade, len(cascades)), records, *links)
    return laid, cases.select(order), int(explained.sum())


def blocks(laid: Laid) -> list[Laid]:
    """A few whole cascades at a time."""
    parts = batches(np.diff(laid.offsets), BLOCK)
    return [laid._replace(offsets=laid.offsets[part.start : part.stop + 1]) for part in parts] or [laid]


def _reachable(cascades: Cascades, graph: Array, steps: Steps) -> tuple[Array, Array]:
    """A breadth-first search of all cascades at once: the keys found, and each one's depth."""
    n, known = len(cascades.nodes), cascades.time <= cascades.begin[cascades.cascade]
    links = sparse.csr_array((np.ones(len(graph), bool), tuple(graph.T)), (n, n))
    where = cascades.cascade[known], cascades.node[known]
    front = sparse.csr_array((np.ones(known.sum(), bool), where), (len(cascades), n))
    seen = front.astype(np.int16)  # 1 + the depth
    for depth in range(1, steps.count + 1):
        front = ((front @ links).astype(np.int16) > seen).tocsr()
        if not front.nnz:
            break
        seen = seen + front.astype(np.int16) * np.int16(depth + 1)
        check_size(seen.nnz, steps.count)
    seen.sum_duplicates()
    found = seen.tocoo()
    return keys_of(cascades, found.row, found.col), found.data - 1
