"""Cascades cut at the times at which the hazard may change, so that each piece has one network and one baseline."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, ranges
from tcascade.data.cascades import Cascades

NEARLY = 1e-9


class Pieces(NamedTuple):
    whole: Cascades
    owner: Array  # each piece's cascade; a cascade's pieces are in order of time
    start: Array  # the last cut at or before each, or −inf


def cut(data: Cascades, cuts: Array, tick: float) -> tuple[Cascades, Pieces]:
    """Each piece is a cascade that is watched for just that time. Its earlier events count only as parents."""
    slack = NEARLY * max(float(data.end.max()), tick)
    first, last = (np.searchsorted(cuts, data.origin + each + slack) for each in (data.begin, data.end))
    last = np.maximum(first, last)
    stage, owner = ranges(first, last + 1), np.repeat(np.arange(len(data)), last - first + 1)
    pieces, start, later = data.select(owner), np.append(-np.inf, cuts)[stage], stage > first[owner]
    opens = start - pieces.origin - slack
    if tick:  # the first tick from the cut on, or an event that is off the clock before that
        adopted = np.full(len(owner), np.inf)
        inside = pieces.time >= opens[pieces.cascade]
        np.minimum.at(adopted, pieces.cascade[inside], pieces.time[inside])
        opens = np.minimum(np.ceil(opens / tick) * tick, adopted)
    closes = np.where(stage < last[owner], np.roll(opens, -1), np.inf)
    pieces = pieces.keep(pieces.time < closes[pieces.cascade], None)
    latest = pieces.time[np.maximum(pieces.offsets[1:] - 1, 0)]
    end = np.minimum(pieces.end, np.maximum(closes - tick, latest))
    return replace(pieces, begin=np.where(later, opens, pieces.begin), end=end), Pieces(data, owner, start)
