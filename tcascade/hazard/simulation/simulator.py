"""Running cascades forward on a network, from their sources or from wherever they have got to."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from functools import cached_property
from threading import Event
from typing import Self

import numpy as np

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.hazard.features.filter import CONSTANT_SHAPE
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.likelihood.waking import Waking
from tcascade.hazard.network import Network
from tcascade.hazard.simulation.loop import ROOM, Frontier, Runs, empty_frontier, spread
from tcascade.hazard.simulation.starts import MOMENTS, Starts, grid_of, starts_of
from tcascade.hazard.simulation.tables import layout_of
from tcascade.registry.model import Arrivals

TRACED = 16 * ROOM  # so that the last run of a call has room too; memory is taken only as it is written
SWEPT = "the crowd sweeps up every node long before the horizon; give a shorter one"
MOST_EVENTS = 300_000_000
CELLS = 1_000_000  # of the channels' courses, tabulated at once
Factors = tuple[Array, Array]  # as in `Intensity.posterior`, for each cascade or for all


class Simulator:
    """Scratch space is made on first use, so each thread copies an unused one."""

    def __init__(self, network: Network, longest: float, cascades: Cascades | None = None) -> None:
        """With no `cascades`, only the edges pull."""
        self.network, self.stopped = network, Event()  # once it is set, no further chunk is begun
        self.layout = layout_of(network, longest, cascades)
        self.clock = self.layout.clock(longest)

    @classmethod
    def after(cls, network: Network, begun: Cascades, horizon: float) -> Self:
        if not 0 <= horizon < np.inf:
            raise InputError(f"the horizon must be a finite length of time, not {horizon}")
        ahead = Waking.of(begun, network.terms).period  # a node's own clock is never further than this
        return cls(network, begun.end.max() + network.tick + horizon + ahead, begun)

    @cached_property
    def frontier(self) -> Frontier:
        return empty_frontier(self.network.n_nodes)

    @cached_property
    def _events(self) -> tuple[Array, Array]:
        return np.empty(self.network.n_nodes + ROOM, np.int32), np.empty(self.network.n_nodes + ROOM)

    def starts(self, begun: Cascades, features: Array, horizon: float, moments: Array) -> Starts:
        grid = grid_of(self.layout, begun, self.network.tick, horizon, moments)
        return starts_of(self.network, self.layout, self.clock, begun, features, grid)

    def draw_runs(self, cascade: Array, factors: Factors, rng: np.random.Generator) -> Runs:
        """For each run, a posterior draw of the network and of its cascade's factors.

        The factors are drawn once, from the filter's Gammas at the present, and stay constant during the run.
        By Gamma-Poisson conjugacy, that equals in law running the filter forward with each new adoption's cause
        known, so that its count goes to one factor and is not split among them.
        """
        (shapes, scale), count = factors, len(cascade)
        row = cascade if len(shapes) > 1 else np.zeros(count, np.intp)
        shape = shapes[row]
        values = (rng.standard_gamma(shape) if shapes.min() < CONSTANT_SHAPE else shape) * scale[row]
        taste = values[:, : len(self.layout.units)] * self.layout.units
        peak = np.maximum(taste.max(1), 1e-300)
        draw = rng.integers(max(len(self.network.draws), 1), size=count)
        return Runs(cascade.astype(np.int64), draw, values, peak, taste / peak[:, None])

    def chunks(
        self, starts: Starts, runs: Runs, rng: np.random.Generator, backward: bool = False
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Consecutive runs' sizes, and their new events' nodes and times, which the next chunk overwrites."""
        sizes, done = np.empty(len(runs.cascade), np.int64), 0
        effect = float(self.network.source_effect)
        fixed = self.layout.edges, self.clock, starts, runs, effect, backward, self.frontier
        node, time = self._events
        while done < len(sizes):
            if self.stopped.is_set():
                raise CancelledError
            first = done
            done, written = spread(*fixed, first, sizes, node, time, rng)
            if written < 0:
                raise InputError(SWEPT)
            yield sizes[first:done], node[:written], time[:written]


def _continued(
    simulator: Simulator, intensity: Intensity, cascade: Array, horizon: float, rng: np.random.Generator
) -> Iterator[tuple[int, Array, Array, Array]]:
    """The `chunks` of a run for each of the sorted `cascade`s, each with the first run of its batch."""
    begun, (shapes, scales) = intensity.cascades, intensity.posterior
    moments = MOMENTS if simulator.layout.rates.size else MOMENTS[[0, -1]]
    cells = simulator.starts(begun.select(slice(1)), intensity.features[:1], horizon, moments).courses.size
    for part in batches(np.full(len(begun), cells), CELLS):
        starts = simulator.starts(begun.select(part), intensity.features[part], horizon, moments)
        first, last = np.searchsorted(cascade, [part.start, part.stop])
        runs = simulator.draw_runs(cascade[first:last] - part.start, (shapes[part], scales[part]), rng)
        for chunk in simulator.chunks(starts, runs, rng):
            yield first, *chunk


def arrivals(intensity: Intensity, cascade: Array, horizon: float, rng: np.random.Generator) -> Arrivals:
    """As in `Process.arrivals`."""
    simulator, parts = Simulator.after(intensity.network, intensity.cascades, horizon), []
    trace = np.zeros((TRACED, 4))
    simulator.frontier = simulator.frontier._replace(trace=trace)
    for first, *_ in _continued(simulator, intensity, cascade, horizon, rng):
        if trace[0, 0] >= TRACED:
            raise InputError(SWEPT)
        parts.append(trace[1 : int(trace[0, 0]) + 1] + np.array([first, 0, 0, 0]))
        trace[0, 0] = 0
    *ends, wait = np.concatenate(parts).T
    run, parent, node = np.array(ends, np.int64)
    return Arrivals(run, parent, node, wait)


def simulate(intensity: Intensity, horizon: float, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """One continuation of each of its cascades: the new events' cascade, node and time since its start."""
    begun, tick, parts, total = intensity.cascades, intensity.network.tick, [], 0
    simulator = Simulator.after(intensity.network, begun, horizon)
    waiting = np.arange(len(begun), dtype=np.int32)
    for _, sizes, node, time in _continued(simulator, intensity, waiting, horizon, rng):
        parts.append((np.repeat(waiting[: len(sizes)], sizes), node.copy(), time.copy()))
        waiting, total = waiting[len(sizes) :], total + len(node)
        if total > MOST_EVENTS:
            raise InputError(f"these cascades pass {MOST_EVENTS:,} events: ask for fewer, or for less time")
    cascade, node, time = map(np.concatenate, zip(*parts, strict=True))
    if tick:
        ticks = np.maximum(np.ceil((time - begun.end[cascade]) / tick - 0.5), 1)
        time = begun.end[cascade] + np.minimum(ticks * tick, horizon)
    return cascade, node, time
