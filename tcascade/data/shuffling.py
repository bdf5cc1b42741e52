"""Shuffling who took part in what."""

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades

ROUNDS = 12


def traded(data: Cascades, rng: np.random.Generator) -> Array:
    """Events swap nodes at random, unless that would put a node in a cascade twice."""
    node, base = data.node.copy(), data.cascade.astype(np.int64) * len(data.nodes)
    for _ in range(ROUNDS):
        pairs = rng.permutation(len(node))[: len(node) // 2 * 2].reshape(-1, 2)
        wanted = base[pairs] + node[pairs[:, ::-1]]
        _, inverse, counts = np.unique(
            np.append(wanted, base + node), return_inverse=True, return_counts=True
        )
        free = (counts[inverse[: wanted.size]] == 1).reshape(-1, 2).all(1)
        pairs = pairs[free | (base[pairs[:, 0]] == base[pairs[:, 1]])]
        node[pairs] = node[pairs[:, ::-1]]
    return node
