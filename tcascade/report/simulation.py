"""Predictive checks at a bounded cost, by resampling a few simulations of every cascade."""

from dataclasses import dataclass, replace
from math import ceil, sqrt
from typing import cast

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.evaluation import predictive
from tcascade.evaluation.predictive import Check
from tcascade.models.fitted import Fitted
from tcascade.registry.model import Process

MIN_SIMULATION_COUNT = 3
# Every cascade is simulated until the simulations reach both of these totals.
TARGET_EVENT_COUNT, TARGET_CASCADE_COUNT = 150_000, 2000

SimulatedEvents = tuple[Array, Array, Array]  # cascade index, node index and time, as `Process.simulate`


@dataclass
class ResamplingSimulator:
    """Replaces `Process.simulate` for repeated calls with the same cascades and horizon.

    Cascades are independent given the fit, so choosing one cached simulation per cascade gives a new replica.
    """

    process: Process
    simulation_count: int
    # The events of all simulations, sorted by cascade, and the index of each event's simulation.
    cached_events: tuple[Array, ...] | None = None

    def simulate(
        self, partial_cascades: Cascades, horizon: float, rng: np.random.Generator
    ) -> SimulatedEvents:
        if self.cached_events is None:
            self.cached_events = self._run_simulations(partial_cascades, horizon, rng)
        cascade, node, time, simulation_index = self.cached_events
        selected_simulation = rng.integers(self.simulation_count, size=len(partial_cascades))
        event_indices = np.flatnonzero(selected_simulation[cascade] == simulation_index)
        return cascade[event_indices], node[event_indices], time[event_indices]

    def _run_simulations(
        self, partial_cascades: Cascades, horizon: float, rng: np.random.Generator
    ) -> tuple[Array, ...]:
        simulations = [
            self.process.simulate(partial_cascades, horizon, rng) for _ in range(self.simulation_count)
        ]
        cascade, node, time = map(np.concatenate, zip(*simulations, strict=True))
        simulation_index = np.repeat(range(self.simulation_count), [len(events[0]) for events in simulations])
        # Sorting once saves `replica` from sorting each resampled data set.
        order = np.lexsort((node, time, cascade))
        return cascade[order], node[order], time[order], simulation_index[order]


def choose_simulation_count(cascades: Cascades) -> int:
    """Return how many times to simulate each cascade, which is at most `predictive.REPLICAS`."""
    required_count = max(
        MIN_SIMULATION_COUNT,
        TARGET_EVENT_COUNT / len(cascades.node),
        TARGET_CASCADE_COUNT / len(cascades),
    )
    return min(ceil(required_count), predictive.REPLICAS)


def run_predictive_checks(fit: Fitted, simulation_count: int) -> dict[str, Check]:
    """Return `predictive_checks(fit)`, approximated from `simulation_count` simulations of each cascade."""
    if simulation_count >= predictive.REPLICAS:
        return predictive.predictive_checks(fit)
    simulator = cast(Process, ResamplingSimulator(fit.process, simulation_count))
    checks = predictive.predictive_checks(replace(fit, estimate=replace(fit.estimate, process=simulator)))
    # Only the mean of "nodes" is plotted, and rescaling counts near 0 would bias it.
    return checks | {
        name: _correct_variance(checks[name], simulation_count) for name in checks.keys() - {"nodes"}
    }


def _correct_variance(check: Check, simulation_count: int) -> Check:
    """Rescale resampled replicas so that their intervals are as wide as those of independent replicas.

    Resampling k simulations of variance v gives replicas of variance v (k - 1) / k.
    """
    median = np.median(check.replicated, axis=0)
    scale = sqrt(simulation_count / (simulation_count - 1))
    return replace(check, replicated=np.maximum(median + scale * (check.replicated - median), 0))
