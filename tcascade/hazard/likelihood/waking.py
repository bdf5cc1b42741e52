"""Delays on each node's own clock, which runs fast when the node is around and stands nearly still when not.

Without it, a channel that knows a node's hours would take events from edges that do not.
"""

from typing import NamedTuple, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.components.baselines import Rhythm
from tcascade.data.cascades import Cascades
from tcascade.registry.term import Term
from tcascade.runtime.compiled import compiled, inner


class Waking(NamedTuple):
    period: float  # 0 if every clock keeps ordinary time
    start: Array  # (C,) how far into a period each cascade began
    passed: Array  # (N, cells + 1) the share of a node's period that has passed at each cell's bounds

    @classmethod
    def of(cls, cascades: Cascades, terms: tuple[Term, ...]) -> Self:
        """By the most telling rhythm among the `terms`."""
        rhythms = [term for term in terms if isinstance(term, Rhythm) and term.sets_clocks]
        if not rhythms:
            return cls(0.0, np.zeros(len(cascades)), np.empty((0, 0)))
        best = max(rhythms, key=lambda term: term.gain)
        return cls(
            float(best.period),
            (cascades.origin + best.offset) % best.period,
            np.require(best.passed, float, ["C", "W"]),
        )

    def pace(self, node: Array, cascade: Array, time: Array) -> Array:
        """How fast each node's clock runs at that time."""
        if not self.period:
            return np.ones(len(node))
        cells = self.passed.shape[1] - 1
        cell = ((self.start[cascade] + np.maximum(time, 0)) / self.period % 1 * cells).astype(int) % cells
        return (self.passed[node, cell + 1] - self.passed[node, cell]) * cells


@inner
def own_time(waking: Waking, node: int, cascade: int, time: float) -> float:
    """Only differences between two such times have a meaning."""
    if not waking.period:
        return time
    turns = (waking.start[cascade] + time) / waking.period
    place = (turns - np.floor(turns)) * (waking.passed.shape[1] - 1)
    cell = min(int(place), waking.passed.shape[1] - 2)
    low, high = waking.passed[node, cell], waking.passed[node, cell + 1]
    return (np.floor(turns) + low + (place - cell) * (high - low)) * waking.period


@inner
def own_delay(waking: Waking, node: int, cascade: int, since: float, until: float) -> float:
    if not waking.period or until <= since:
        return until - since
    return max(
        own_time(waking, node, cascade, until) - own_time(waking, node, cascade, since),
        1e-9 * (until - since),
    )


@compiled
def since_start(waking: Waking, node: Array, cascade: Array, time: Array) -> Array:
    return np.array([own_delay(waking, node[n], cascade[n], 0.0, time[n]) for n in range(len(time))])


@inner
def common_time(waking: Waking, node: int, cascade: int, own: float) -> float:
    """The inverse of `own_time`."""
    if not waking.period:
        return own
    turns, cell, cells = np.floor(own / waking.period), 0, waking.passed.shape[1] - 1
    share = own / waking.period - turns
    while cell < cells - 1 and waking.passed[node, cell + 1] < share:
        cell += 1
    low, high = waking.passed[node, cell], waking.passed[node, cell + 1]
    return (turns + (cell + (share - low) / (high - low)) / cells) * waking.period - waking.start[cascade]
