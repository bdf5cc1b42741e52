"""The graphs that simulations run on: drawn at random, or the user's own."""

from typing import Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.read import read_edges
from tcascade.errors import InputError

# Each Kronecker graph's initiator, and its edges per node.
SHAPES = {
    "core-periphery": ((0.9, 0.5, 0.5, 0.3), 1207 / 512),
    "hierarchical": ((0.9, 0.1, 0.1, 0.9), 1.0),
    "random": ((0.5, 0.5, 0.5, 0.5), 4.0),
}
ROUNDS = 200


def numbered(prefix: str, count: int) -> Array:
    """Ids of one width, which sort the same as text and as numbers."""
    return np.strings.add(prefix, np.strings.zfill(np.arange(count).astype(str), len(str(count - 1)))).astype(
        object
    )


def kronecker(shape: str, nodes: int, edges: int | None, rng: np.random.Generator) -> pd.DataFrame:
    """Distinct `source,target` pairs of node indices with no loops, sorted."""
    initiator, density = SHAPES[shape]
    count = min(round(density * nodes), nodes * (nodes - 1) // 2) if edges is None else edges
    if nodes < 2 or not 0 <= count <= nodes * (nodes - 1):
        raise InputError(
            f"no graph has {nodes:,} nodes and {count:,} edges: it takes 2 nodes, and no edge twice"
        )
    cuts, codes = np.cumsum(initiator)[:3] / sum(initiator), np.empty(0, np.int64)
    for attempt in range(ROUNDS):
        size = min((count - len(codes)) << min(attempt, 10), count) + 1000
        source, target = np.zeros(size, np.int64), np.zeros(size, np.int64)
        for _ in range((nodes - 1).bit_length()):
            first, second, third = rng.random(size) > cuts[:, None]
            source, target = 2 * source + second, 2 * target + (first ^ second ^ third)
        allowed = (source != target) & (source < nodes) & (target < nodes)
        codes = pd.unique(np.concatenate([codes, (source * nodes + target)[allowed]]))
        if len(codes) >= count:
            source, target = np.divmod(np.sort(codes[:count]), nodes)
            return pd.DataFrame({"source": source, "target": target})
    raise InputError(f"a {shape} graph on {nodes:,} nodes is too sparse for {count:,} edges: ask for fewer")


def users_graph(graph: Any) -> tuple[Array, pd.DataFrame]:
    """The node ids of a file or data frame, and its distinct edges over their indices, sorted."""
    edges = read_edges(graph).drop_duplicates(["source", "target"])
    index, nodes = pd.factorize(pd.concat([edges.source, edges.target]), sort=True)
    edges = edges.assign(source=index[: len(edges)], target=index[len(edges) :])
    edges = edges[edges.source != edges.target].sort_values(["source", "target"], ignore_index=True)
    if edges.empty:
        raise InputError("the graph has no edge between two different nodes")
    return np.asarray(nodes, object), edges


def numbers_in(edges: pd.DataFrame, columns: list[str], most: float = np.inf) -> Array:
    """Columns of a user's graph that must hold non-negative numbers."""
    values = edges[columns].apply(pd.to_numeric, errors="coerce").to_numpy(float)
    for row, column in np.argwhere(~(np.isfinite(values) & (values >= 0) & (values <= most)))[:1]:
        allowed = "a number, 0 or more" if most == np.inf else f"a number from 0 to {most:g}"
        raise InputError(
            f"the graph's {columns[column]} must be {allowed}, not {edges[columns[column]].iloc[row]}"
        )
    return values
