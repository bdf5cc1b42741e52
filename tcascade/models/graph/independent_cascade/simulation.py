"""The simulator of independent cascades: in continuous time, in steps, or with no clock if only size matters."""

import heapq
from typing import Any

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.values import Context, Events, Outlook, Values
from tcascade.runtime.compiled import compiled, inner

NEXT_RUNS = 32  # enough for the shape of the first wait, which is all that they measure
WORK = 10_000_000  # nodes and tries in one call with no clock, so that Ctrl-C is heard
SURE = 0.3  # at a higher hazard, trying each edge is quicker than skipping to the next success


def simulate(
    values: Values, context: Context, begun: Cascades, horizon: float, rng: np.random.Generator
) -> Events:
    cascade, node, time = _run(values, context, begun, horizon, 1, np.empty((2, 0, 0)), rng)[1].T
    if "steps" in context:
        time = Steps(context["steps"]).time(time)
    return cascade.astype(np.int64), node.astype(np.int32), time


def outlook(
    values: Values, context: Context, begun: Cascades, horizon: float, runs: int, rng: np.random.Generator
) -> Outlook:
    """Each try adds its probability rather than its outcome, which is exact for a node with one way in."""
    sums = np.zeros((2, len(begun), len(begun.nodes)))
    sizes = _run(values, context, begun, horizon, runs, sums, rng)[0]
    return Outlook(sums[0] / runs, sums[1], sizes)


def final_sizes(
    n: int, source: Array, target: Array, chance: Array, sources: Array, runs: int, rng: np.random.Generator
) -> Array:
    """How many nodes each run reaches in the end, the distinct `sources` included."""
    order = np.argsort(-chance)[: np.count_nonzero(chance)]
    order = order[np.argsort(source[order], kind="stable")]
    edges = offsets_of(source[order], n), target[order].astype(np.int32), chance[order]
    known = np.array([0, len(sources)]), sources.astype(np.int32), np.zeros(len(sources))
    with np.errstate(divide="ignore"):
        hazard = -np.log1p(-chance[order])
    parts = []
    while runs:
        parts.append(_spread(edges, known, None, hazard, min(runs, WORK), np.empty((2, 0, 0)), rng)[0][0])
        runs -= len(parts[-1])
    return np.concatenate(parts) + len(sources)


def _run(
    values: Values, context: Context, begun: Cascades, horizon: float, runs: int, sums: Array, rng: Any
) -> tuple[Array, Array]:
    graph, times = context["graph"], (begun.time, begun.end, begun.end + horizon)
    if "steps" in context:
        times = tuple(map(Steps(context["steps"]).position, times))  # type: ignore[assignment]
    rate = np.exp(values["log_rate"]) if "log_rate" in values else np.empty(0)
    edges = (
        offsets_of(graph[:, 0], len(begun.nodes)),
        graph[:, 1].astype(np.int32),
        np.array(values["chance"]),
    )
    time, now, stop = (np.array(each, float) for each in times)
    known = begun.offsets.astype(np.int64), begun.node.astype(np.int32), time
    return _spread(edges, known, (rate, now, stop), None, runs, sums, rng)


@compiled
def _spread(
    edges: Any, known: Any, clock: Any, hazard: Any, runs: int, sums: Array, rng: Any
) -> tuple[Array, Array]:
    """The runs' sizes; and either their events or, if `sums` has room, each node's chances added to it.

    `clock` has the edges' delay rates (none in steps), and when each cascade is taken up and stopped. With no
    clock there are only sizes, perhaps of fewer runs, and each node's edges come by falling `hazard`.
    Numba compiles each case apart, and drops the other's branches.
    """
    (offsets, target, chance), (bounds, known_node, known_time) = edges, known
    touched, last_run = np.empty(len(offsets), np.int32), np.full(len(offsets), -1, np.int32)
    sizes, events, work = np.zeros((len(bounds) - 1, runs), np.int64), [0.0][:0], 0
    if clock is not None:
        arrival, queue = np.full(len(offsets), np.inf), [(0.0, np.int64(0))][:0]
    for c in range(len(sizes)):
        seen = bounds[c + 1] - bounds[c]
        touched[:seen] = known_node[bounds[c] : bounds[c + 1]]
        for run in range(runs):
            told, size, this_run = 0, seen, np.int32(c * runs + run)
            for k in range(seen):
                last_run[touched[k]] = this_run
            if clock is not None:
                rate, now, stop, first = clock[0], clock[1][c], clock[2][c], clock[2][c]
                for k in range(seen):
                    arrival[touched[k]] = known_time[bounds[c] + k]
                    heapq.heappush(queue, (arrival[touched[k]], np.int64(touched[k])))
            while told < size:
                j = np.int64(touched[told])
                if clock is not None:
                    sent, j = heapq.heappop(queue)
                    if sent > arrival[j]:
                        continue
                    if sent > now:
                        first = min(first, sent)
                        if not sums.size:
                            events.extend([float(c), float(j), sent])
                told, edge, last = told + 1, offsets[j], offsets[j + 1]
                while edge < last:
                    work, fires = work + 1, False
                    if hazard is not None:
                        if hazard[edge] > SURE:
                            fires = rng.random() < chance[edge]
                        else:  # skip to the next edge that would fire at this one's hazard, and thin
                            bound, threshold = hazard[edge], rng.standard_exponential()
                            if threshold >= bound * (last - edge):
                                break
                            passed = int(threshold / bound)
                            edge += passed
                            fires = threshold - passed * bound < hazard[edge]
                    i = touched[size] = target[edge]
                    if clock is not None:  # noqa: SIM102 (Numba drops only a branch that has this test alone)
                        if arrival[i] > max(sent, now):
                            ahead, time = _try(chance[edge], rate, edge, sent, now, stop, rng)
                            if sums.size and arrival[i] == np.inf:
                                sums[0, c, i] += ahead
                            fires = time < arrival[i]
                            if fires:
                                arrival[i] = time
                                heapq.heappush(queue, (time, np.int64(i)))
                    # No branch here, since none could be predicted.
                    size += fires & (last_run[i] != this_run)
                    last_run[i], edge = this_run if fires else last_run[i], edge + 1
            sizes[c, run], work = size - seen, work + size
            if clock is not None:
                for k in range(seen if sums.size and run < NEXT_RUNS else 0):
                    _add_hazards(edges, rate, touched[k], arrival, now, first, sums[1, c])
                for k in range(size):
                    arrival[touched[k]] = np.inf
                queue.clear()
            if clock is None and work > WORK:
                return sizes[:, : run + 1].copy(), np.empty((0, 3))
    return sizes, np.array(events).reshape(-1, 3)


@inner
def _try(
    chance: float, rate: Array, edge: int, sent: float, now: float, stop: float, rng: Any
) -> tuple[float, float]:
    """Of a try that has not arrived by `now`: its chance of arriving by `stop`, and its time if it does."""
    past = chance * _arrived(rate, edge, sent, now)
    ahead = chance * _arrived(rate, edge, sent, stop) - past
    if ahead <= 0:
        return 0.0, np.inf
    draw = (1 - rng.random()) * (1 - past)
    if draw > ahead:
        return ahead / (1 - past), np.inf
    share = (past + draw) / chance
    time = sent - np.log1p(-share) / rate[edge] if len(rate) else np.ceil(sent) + share
    return ahead / (1 - past), min(max(time, np.nextafter(now, np.inf)), stop)


@inner
def _arrived(rate: Array, edge: int, sent: float, time: float) -> float:
    """The share of an edge's successful tries that have arrived by `time`."""
    if not len(rate):
        return min(max(time - np.ceil(sent), 0.0), 1.0)
    decay = rate[edge] * (time - sent)
    return 0.0 if decay <= 0 else 1.0 if decay > 37 else -np.expm1(-decay)


@compiled
def _add_hazards(
    edges: Any, rate: Array, j: int, arrival: Array, now: float, first: float, sums: Array
) -> None:
    """A node's hazard up to the first new event has the probability of its being that event as its mean."""
    offsets, target, chance = edges
    for edge in range(offsets[j], offsets[j + 1]):
        if arrival[target[edge]] > now:
            past = chance[edge] * _arrived(rate, edge, arrival[j], now)
            ahead = chance[edge] * _arrived(rate, edge, arrival[j], first) - past
            if ahead > 0:
                sums[target[edge]] -= np.log1p(-min(ahead / (1 - past), 1 - 1e-16))
