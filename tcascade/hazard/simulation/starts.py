"""Cascades as far as they are known, with the course that each channel will take if nobody else adopts."""

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.hazard.likelihood.channels import course
from tcascade.hazard.likelihood.tables import look_up
from tcascade.hazard.likelihood.waking import Waking
from tcascade.hazard.network import Network
from tcascade.hazard.simulation.tables import FED, Clock, Layout
from tcascade.runtime.compiled import compiled

MOMENTS = np.union1d(np.geomspace(1e-9, 1, 128), np.linspace(0, 1, 33))  # as shares of the horizon


class Starts(NamedTuple):
    offsets: Array
    node: Array
    time: Array
    features: Array
    period: Array
    weight: Array  # of the tasted channels
    grid: Array  # (C, points) from now until the horizon
    courses: Array  # (C, G, points) cumulative hazards from now
    waking: Waking
    own_grid: Array  # the same from 0, as far as a node's own clock can get, if nodes have such clocks
    own_courses: Array


def grid_of(layout: Layout, begun: Cascades, tick: float, horizon: float, moments: Array) -> Array:
    """On a coarse clock a time is the middle of its tick, and a cascade is known to the end of its last."""
    now = begun.end + tick / 2
    grid = now[:, None] + horizon * moments
    knots = [term.knots(begun, now, horizon) for term, _ in layout.baselines]
    if not any(each.size for each in knots):
        return grid
    return np.sort(np.hstack([grid, *knots]).clip(grid[:, :1], grid[:, -1:]), 1)


def starts_of(
    network: Network, layout: Layout, clock: Clock, begun: Cascades, features: Array, grid: Array
) -> Starts:
    def courses(grid: Array) -> Array:
        table = np.zeros((len(begun), layout.rates.shape[1], grid.shape[1]))
        for term, channels in layout.baselines if grid.size else ():
            values = course(term, begun, np.repeat(np.arange(len(begun)), grid.shape[1]), grid.ravel())
            table[:, channels] = values.reshape(*grid.shape, -1).swapaxes(1, 2)
        return table

    waking, own = Waking.of(begun, network.terms), grid[:, :0].copy()
    if waking.period:
        near = np.maximum(grid[:, :1] + waking.period * np.linspace(-1, 1, 33), 0)
        own = np.sort(np.hstack([near, (grid[:, -1:] + waking.period) * MOMENTS]), 1)
    starts = Starts(
        np.require(begun.offsets, np.int64, ["C", "W"]),
        np.require(begun.node, np.int32, ["C", "W"]),
        np.require(begun.time, float, ["C", "W"]),
        np.require(features, float, ["C", "W"]),
        network.periods(begun).astype(np.int64),
        network.weights(begun),
        *(grid, courses(grid), waking, own, courses(own)),
    )
    _feed(starts, clock)
    starts.courses[:] -= starts.courses[:, :, :1].copy()
    starts.courses[:, : layout.edges.tasted] *= starts.weight[:, None, None]
    return starts


@compiled
def _feed(starts: Starts, clock: Clock) -> None:
    for c in range(len(starts.grid)):
        for event in range(starts.offsets[c], starts.offsets[c + 1]):
            since = starts.time[event]
            for x, g in enumerate(clock.fed):
                strength = clock.strength[starts.node[event], x] * clock.roles[x, int(since == 0)]
                for p in range(starts.grid.shape[1] if strength else 0):
                    starts.courses[c, g, p] += strength * look_up(
                        clock.cumulative, FED + x, starts.grid[c, p] - since
                    )
