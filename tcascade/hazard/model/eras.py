"""The Markov chain that says in which eras an edge is on."""

from __future__ import annotations

from typing import Any

import numpy as np

NOT_STARTED, ON, OFF = range(3)  # the phases of an edge in an era


def build_era_transitions(probabilities: Any, xp: Any = np) -> Any:
    """The (era_count, 3, 3) matrices into each era from the one before. Every edge has started by the last era.

    `probabilities` is (era_count - 1, 3): to start before, to stop at, and to restart at each change of era.
    """
    start = xp.append(probabilities[:, 0], 1.0)
    stop = xp.append(0.0, probabilities[:, 1])
    restart = xp.append(0.0, probabilities[:, 2])
    zero = 0 * start
    rows = [[1 - start, start, zero], [zero, 1 - stop, stop], [zero, restart, 1 - restart]]
    return xp.moveaxis(xp.array(rows), -1, 0)
