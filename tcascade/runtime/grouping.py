"""A counting sort, for the long arrays of small integers that would otherwise keep every other thread waiting."""

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.runtime.compiled import compiled


def grouped(groups: Array, count: int) -> tuple[Array, Array]:
    """The stable order that sorts `groups`, and where each of the `count` groups then starts."""
    offsets = offsets_of(groups, count)
    return _place(np.require(groups, np.int32, ["C", "W"]), offsets.copy()), offsets


@compiled
def _place(groups: Array, free: Array) -> Array:
    order = np.empty(len(groups), np.int64)
    for at, group in enumerate(groups):
        order[free[group]] = at
        free[group] += 1
    return order
