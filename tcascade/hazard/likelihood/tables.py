"""Functions of a delay as tables, so that a plugin's kernel runs in compiled loops as fast as a built-in."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.runtime.compiled import inner

SHIFT = 52 - 8  # a table has 2**8 points in each octave, indexed by the top bits of a double
OCTAVES = 100


class Table(NamedTuple):
    """Functions' values at every double from `first << SHIFT` on whose lower bits are zero, a row for each."""

    first: int
    values: Array


def tabulate(functions: Callable[[Array], list[Array]], longest: float, octaves: int = OCTAVES) -> Table:
    """Up to `longest`, good to about five digits."""
    top = 2.0 ** math.ceil(math.log2(longest or 1.0))
    last = (int(np.float64(top).view(np.int64)) >> SHIFT) + 1
    first = max(last - (octaves << 52 - SHIFT), 1)
    points = (np.arange(first, last + 1) << SHIFT).view(np.float64)
    return Table(first, np.array(functions(points), float).reshape(-1, len(points)))


@inner
def look_up(table: Table, row: int, at: float) -> float:
    """0 for a negative delay, and the table's ends beyond them."""
    bits = np.float64(at).view(np.int64)
    index = (bits >> SHIFT) - table.first
    if index < 0:
        return table.values[row, 0] if at >= 0 else 0.0
    if index >= table.values.shape[1] - 1:
        return table.values[row, -1]
    low = table.values[row, np.uint64(index)]
    return low + (table.values[row, np.uint64(index + 1)] - low) * ((bits & ((1 << SHIFT) - 1)) * 2.0**-SHIFT)
