"""Choosing the nodes that are in the most sets."""

from typing import Protocol

import numpy as np
import scipy  # which loads its parts when they are first used

from tcascade.arrays import Array, ranges

SWEEPS = 3


class Gains(Protocol):
    gain: Array  # of adding each node to those chosen

    def change(self, node: int, step: int) -> None:
        """Add a node (1) or take it out again (-1)."""


class Cover:
    """Some chosen nodes, and for every node the sets that it is in and they are not."""

    def __init__(self, sizes: Array, members: Array, n_nodes: int) -> None:
        self.offsets, self.members = np.concatenate([[0], np.cumsum(sizes)]), members
        shape = len(sizes), n_nodes
        self.sets_of = scipy.sparse.csr_array(
            (np.ones(len(members), bool), members, self.offsets), shape
        ).tocsc()
        self.covers = np.zeros(len(sizes), np.int32)
        self.gain = np.diff(self.sets_of.indptr).astype(np.int64)

    def change(self, node: int, step: int) -> None:
        sets = self.sets_of.indices[self.sets_of.indptr[node] : self.sets_of.indptr[node + 1]]
        self.covers[sets] += step
        flipped = sets[self.covers[sets] == (step > 0)]
        np.subtract.at(
            self.gain, self.members[ranges(self.offsets[flipped], self.offsets[flipped + 1])], step
        )


def best_cover(cover: Gains, budget: int, allowed: Array) -> Array:
    """Greedy, then swaps while they help, since an early pick can be made redundant by later ones."""

    def add_best() -> int:
        node = int(np.where(free, cover.gain, -1).argmax())
        cover.change(node, 1)
        free[node] = False
        return node

    free = allowed.copy()
    chosen = [add_best() for _ in range(budget)]
    for _ in range(SWEEPS):
        before = list(chosen)
        for place, node in enumerate(before):
            cover.change(node, -1)
            free[node] = True
            chosen[place] = add_best()
        if chosen == before:
            break
    for node in chosen:
        cover.change(node, -1)
    free = allowed & ~free
    return np.array([add_best() for _ in chosen])
