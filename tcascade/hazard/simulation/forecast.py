"""What becomes of cascades under way on a network.

Counting how often runs reach a node cannot tell one chance in a thousand from one in a million. So the runs
only say who is likely to be pulling, and how hard; the edges and channels expected to fire at each node follow
in closed form. The runs then give the share of those firings that come first, and take over as counts grow.
"""

from copy import copy
from functools import cache

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.network import Network
from tcascade.hazard.simulation.forecast_sums import Doubt, Tally, expected_firings, tally_runs
from tcascade.hazard.simulation.next_node import ChannelRates, next_reached
from tcascade.hazard.simulation.simulator import Factors, Simulator
from tcascade.hazard.simulation.starts import MOMENTS, Starts
from tcascade.hazard.simulation.tables import Edges
from tcascade.registry.model import Forecast
from tcascade.runtime.threads import threaded

EVENTS = 6000  # simulated for each cascade, or more where there are few cascades
EVENTS_IN_ALL = 600_000
FIRST_RUNS = 64  # these show how large the cascade grows, and so how many more can be afforded
TRUSTED_COUNT = 200  # a node reached this often gets half of its probability from the plain count
GROUP = 16  # cascades handed to a thread at once


def forecast(
    intensity: Intensity, horizon: float, rng: np.random.Generator, events: int | None = None
) -> Forecast:
    """Of the cascades over which this is the hazard so far, by simulating about so many `events` for each."""
    network, begun = intensity.network, intensity.cascades
    shared, shape = Simulator.after(network, begun, horizon), (len(begun), network.n_nodes)
    bounds = (np.zeros(shape), np.zeros(shape)) if network.is_uncertain else (None, None)
    result = Forecast(np.zeros(shape), np.zeros(shape), np.zeros((len(begun), 2)), *bounds)
    generators = rng.spawn(len(begun))
    budget = max(EVENTS, EVENTS_IN_ALL // max(len(begun), 1)) if events is None else events
    doubt, (shapes, scales) = _doubt(network, shared.layout.edges), intensity.posterior
    channels = ChannelRates(network, shared.layout)

    def work(first: int) -> None:
        simulator, part = copy(shared), slice(first, first + GROUP)
        starts = simulator.starts(begun.select(part), intensity.features[part], horizon, MOMENTS)
        for c, row in enumerate(range(len(begun))[part]):
            factors = shapes[row : row + 1], scales[row : row + 1]
            tally, sizes = _run(simulator, starts, c, factors, budget, generators[row])
            probability, variation = _chances(
                simulator, channels, doubt, starts, c, factors, tally, len(sizes)
            )
            result.probability[row] = probability
            result.next[row] = next_reached(channels, simulator.clock, starts, c, shapes[row], scales[row])
            result.size[row] = np.sort(sizes)[[len(sizes) // 20, -1 - len(sizes) // 20]]
            if result.low is not None and result.high is not None:
                result.low[row], result.high[row] = _interval(probability, variation)

    try:
        list(threaded(work, range(0, len(begun), GROUP), None))
    finally:
        shared.stopped.set()
    return result


def _doubt(network: Network, edges: Edges) -> Doubt:
    exists, spread = network.probability.astype(float), np.zeros(len(network.source))
    if network.draws.size:
        draws = network.draws
        exists[network.drawn] = (draws > 0).mean(0)
        squares = np.einsum("sd,sd->d", draws, draws) / len(draws)
        spread[network.drawn] = squares * exists[network.drawn] / np.maximum(draws.mean(0) ** 2, 1e-30) - 1
    return Doubt(1 / np.clip(exists, 1e-12, 1)[edges.edge], spread.clip(0)[edges.edge])


def _run(
    simulator: Simulator, starts: Starts, c: int, factors: Factors, budget: int, rng: np.random.Generator
) -> tuple[Tally, Array]:
    n, clock, count = simulator.network.n_nodes, simulator.clock, factors[1].shape[1]
    fed = np.zeros((len(clock.fed), count))
    edges = simulator.layout.edges
    tally = Tally(
        reached=np.zeros(n),
        exposure=np.zeros(n),
        squares=np.zeros(n),
        fired=simulator.frontier.fired,
        fed=fed,
        edge_moments=np.zeros((len(edges.inverse_scale), 2)),
    )
    sizes = []
    tally.fired[:] = 0

    def more(count: int) -> None:
        runs = simulator.draw_runs(np.full(count, c), factors, rng)
        drawn = runs.factors
        for chunk in simulator.chunks(starts, runs, rng):
            tally_runs(tally, edges, clock, starts.grid[c, -1], drawn, *chunk)
            sizes.append(chunk[0])
            drawn = drawn[len(chunk[0]) :]

    more(FIRST_RUNS)
    known, rows = starts.offsets[c + 1] - starts.offsets[c], starts.courses.shape[1]
    cost = 1 + (known + count - 1) / 4 + rows / 16 + tally.reached.sum() / FIRST_RUNS
    more(max(int(budget / cost) - FIRST_RUNS, 0))
    return tally, np.concatenate(sizes)


def _chances(
    simulator: Simulator,
    channels: ChannelRates,
    doubt: Doubt,
    starts: Starts,
    c: int,
    factors: Factors,
    tally: Tally,
    runs: int,
) -> tuple[Array, Array]:
    shapes, edges, fed = factors[0][0], simulator.layout.edges, simulator.clock.fed
    mean = shapes * factors[1][0]
    spread = 1 / shapes[0]
    loads = np.outer(starts.courses[c, :, -1].clip(0), mean)
    loads[fed] += tally.fed / runs * np.where(fed < edges.tasted, starts.weight[c], 1.0)[:, None]
    known = edges, simulator.clock, starts, c, float(simulator.network.source_effect), mean[0], spread
    return expected_firings(
        *known, channels.by_node(loads, starts.period[c]), doubt, tally, runs, TRUSTED_COUNT
    )


def _interval(probability: Array, variation: Array) -> tuple[Array, Array]:
    """90%, taking the node's cumulative hazard to be Gamma, with this mean chance and variation."""
    scale, low, high = _gamma_quantiles()
    index = np.rint(variation / (1 + variation) * scale).astype(np.intp)
    spread = np.maximum(variation**2, 1e-9)
    log_survival = (
        -np.expm1(np.minimum(-np.log1p(-np.minimum(probability, 1 - 1e-12)) * spread, 500)) / spread
    )
    return (
        np.minimum(-np.expm1(log_survival * low[index]), probability),
        np.maximum(-np.expm1(log_survival * high[index]), probability),
    )


@cache
def _gamma_quantiles(points: int = 1000) -> tuple[int, Array, Array]:
    from scipy.special import gammaincinv

    share = np.clip(np.arange(points + 1) / points, 1e-6, 1 - 1e-6)
    shape = ((1 - share) / share) ** 2
    return points, gammaincinv(shape, 0.05) / shape, gammaincinv(shape, 0.95) / shape
