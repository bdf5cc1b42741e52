"""The sources that reach the most through a network's edges, by running the simulator backwards.

A run backwards from a node finds every source that would have reached it in time. So the reach of a set of
sources is the number of nodes, times the share of such runs that find one of them.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcascade.arrays import Array, systematic
from tcascade.hazard.features.filter import CONSTANT_SHAPE
from tcascade.hazard.likelihood.waking import Waking
from tcascade.hazard.network import Network
from tcascade.hazard.simulation.cover import Cover, best_cover
from tcascade.hazard.simulation.simulator import Factors, Simulator
from tcascade.hazard.simulation.starts import Starts
from tcascade.hazard.simulation.tables import layout_of
from tcascade.progress import track
from tcascade.runtime.threads import threaded

MEMBERS = 20_000_000  # nodes found by all the runs that choose the sources; nearly as many judge them
RUNS, RUNS_PER_NODE = 400_000, 50
PARTS = 64  # of those runs, each with its own seed, so that the number of threads changes nothing
WORLDS, WORLD_EDGES = 120, 24_000_000  # networks drawn from the posterior, and their edges in all


def through_edges(network: Network, x: Array) -> Network:
    """The edges alone, for a new cascade with features `x`. Other hazards are the same whoever starts it."""
    rates = (network.rates @ x * network.levels[network.target, -1])[:, None]
    bare = replace(network, terms=(), ambient=network.ambient[:, :0], tastes=None, floor=0.0, unlisted=None)
    return replace(bare, rates=rates, activity=None, frailties=None)


def best_sources(
    network: Network, budget: int, horizon: float, allowed: Array, rng: np.random.Generator
) -> Array:
    """`budget` of the `allowed` nodes, in the order of what each adds."""
    n, backward = network.n_nodes, _reversed(network)
    roots = np.resize(rng.permutation(n), min(n * max(RUNS // n, RUNS_PER_NODE), MEMBERS))
    layout_of(backward, horizon)  # laid out once, before the threads need it

    def some(part: tuple[Array, np.random.Generator]) -> tuple[Array, Array]:
        return _backwards(backward, part[0], horizon, MEMBERS // PARTS, part[1])

    parts = threaded(some, zip(np.array_split(roots, PARTS), rng.spawn(PARTS), strict=True), None)
    sizes, members = map(np.concatenate, zip(*track(parts, "Choosing sources", PARTS), strict=True))
    return best_cover(Cover(sizes, members, n), budget, allowed)


def reach_of(network: Network, sources: Array, horizon: float, rng: np.random.Generator) -> pd.DataFrame:
    """What each source adds to those before it, their joint reach, and its reach alone, with 90% intervals.

    These runs are not the ones that chose the sources, which would flatter them.
    """
    count = int(np.clip(WORLD_EDGES // max(len(network.source), 1), 20, WORLDS))
    backward, chance = _reversed(network), _worth_a_run(network, sources, horizon, rng)
    rank = np.full(network.n_nodes, len(sources))
    rank[sources] = np.arange(len(sources))
    runs = RUNS * int(np.clip(len(sources), 2, 10)) // (2 * count)

    def measure(world: Network, rng: np.random.Generator) -> Array:
        roots = rng.permutation(systematic(chance, runs, rng))
        sizes, members = _backwards(world, roots, horizon, MEMBERS // (3 * count), rng)
        return _sums(rank[members], sizes, 1 / (chance[roots[: len(sizes)]] * len(sizes)), len(sources))

    def in_one_world(rng: np.random.Generator) -> list[Array]:
        world = _world(backward, rng)
        return [measure(world, rng), measure(world, rng)]

    twice = np.array(list(track(threaded(in_one_world, rng.spawn(count), None), "Measuring reach", count)))
    mean, low, high = _interval(twice, network.is_uncertain)
    columns = {"": mean, "_low": low, "_high": high}
    names = enumerate(("gain", "reach", "alone"))
    return pd.DataFrame({name + end: values[at] for at, name in names for end, values in columns.items()})


def _reversed(network: Network) -> Network:
    order = network.by_target
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    edges = network.select_edges(order)
    return replace(edges, source=edges.target, target=edges.source, drawn=place[network.drawn])


def _world(network: Network, rng: np.random.Generator) -> Network:
    """One draw from the posterior, as a network with nothing left in doubt."""
    exists = rng.random(len(network.source)) < network.probability
    multiple = exists / np.maximum(network.probability, 1e-300)
    if network.draws.size:
        multiple[network.drawn] = network.draws[rng.integers(len(network.draws))]
    elif (multiple == 1).all():
        return network
    live = np.flatnonzero(multiple)
    world = replace(network.select_edges(live), drawn=network.drawn[:0], draws=np.empty((0, 0)))
    return replace(world, rates=world.rates * multiple[live, None], probability=np.ones(len(live)))


def _from(nodes: Array, offsets: Array, horizon: float) -> Starts:
    count = len(offsets) - 1
    plain = np.ones((count, 1)), np.zeros(count, np.int64), np.ones(count)
    tables = np.tile([0.0, horizon], (count, 1)), np.empty((count, 0, 2))
    waking = Waking(0.0, np.zeros(count), np.empty((0, 0)))
    return Starts(offsets, nodes.astype(np.int32), np.zeros(len(nodes)), *plain, *tables, waking, *tables)


def _prior(network: Network) -> Factors:
    shape = min(network.virality, CONSTANT_SHAPE)
    return np.full((1, 1), shape), np.full((1, 1), 1 / shape)


def _backwards(
    network: Network, roots: Array, horizon: float, most: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The sizes and members of the sets that reach each root, for as many roots as `most` members allow."""
    simulator, parts, done, found = Simulator(network, horizon), [], 0, 0
    while done < len(roots) and found < most:
        affordable = (most - found) * done // max(found, 1)
        some = roots[done : done + int(np.clip(affordable, 16, min(4 * done + 16, 1 << 20)))]
        starts = _from(some, np.arange(len(some) + 1), horizon)
        runs = simulator.draw_runs(np.arange(len(some)), _prior(network), rng)
        for sizes, node, _ in simulator.chunks(starts, runs, rng, backward=True):
            parts.append(
                (sizes + 1, np.insert(node, np.cumsum(sizes) - sizes, roots[done : done + len(sizes)]))
            )
            done, found = done + len(sizes), found + len(sizes) + len(node)
    sizes, members = map(np.concatenate, zip(*parts, strict=True))
    return sizes, members


def _worth_a_run(network: Network, sources: Array, horizon: float, rng: np.random.Generator) -> Array:
    """How often to start from each node: mostly from those that the sources are seen to reach."""
    n, simulator = network.n_nodes, Simulator(network, horizon)
    starts = _from(sources, np.array([0, len(sources)]), horizon)
    reached, done = np.zeros(n), 0
    for sizes, node, _ in simulator.chunks(
        starts, simulator.draw_runs(np.zeros(5000, int), _prior(network), rng), rng
    ):
        reached, done = reached + np.bincount(node, minlength=n), done + len(sizes)
        if reached.sum() > MEMBERS // 10:
            break
    reached[sources] = done
    return 0.9 * np.sqrt(reached) / np.sqrt(reached).sum() + 0.1 / n


def _sums(rank: Array, sizes: Array, weight: Array, count: int) -> Array:
    """By source, the weight of the sets that it is first to cover, that are covered by then, that hold it."""
    gain = np.bincount(np.minimum.reduceat(rank, np.cumsum(sizes) - sizes), weight, count + 1)[:count]
    return np.array([gain, np.cumsum(gain), np.bincount(rank, np.repeat(weight, sizes), count + 1)[:count]])


def _interval(twice: Array, uncertain: bool) -> tuple[Array, Array, Array]:
    """Worlds differ by the posterior and by simulation noise, which two measures of each tell apart.

    Only the noise left in the mean is kept. A posterior variance too small to measure counts as its error.
    """
    worlds, noise = twice.mean(1), twice.var(1).mean(0)
    mean, variance = worlds.mean(0), worlds.var(0, ddof=1)
    wanted = uncertain * np.maximum(variance - noise, 2 * noise / np.sqrt(len(worlds))) + noise / len(worlds)
    spread = np.sqrt(wanted / np.maximum(variance, 1e-300))
    low, high = np.quantile(worlds - mean, [0.05, 0.95], axis=0) * spread
    return mean, mean + np.minimum(low, 0), mean + np.maximum(high, 0)
