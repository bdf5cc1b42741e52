"""Continuing RUC and DRUC cascades step by step, under the pressure of the nodes really reached."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tcascade.arrays import Array, batches, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.user_centric.features import Features
from tcascade.models.graph.user_centric.recursion import theta_of
from tcascade.models.graph.values import Context, Events, Outlook, Values
from tcascade.runtime.compiled import compiled

CELLS = 4_000_000  # cascades × nodes whose interest is held at once


def simulate(
    values: Values, context: Context, begun: Cascades, horizon: float, rng: np.random.Generator
) -> Events:
    parts = [np.empty((0, 3))]
    for batch in batches(np.full(len(begun), len(begun.nodes)), CELLS):
        scene = _scene(context, begun.select(batch), horizon)
        parts.append(_spread(theta_of(values), *scene, 1, np.empty((2, 0, 0)), rng)[1] + [batch.start, 0, 0])
    cascade, node, position = np.vstack(parts).T
    return cascade.astype(np.int64), node.astype(np.int32), Steps(context["steps"]).time(position)


def outlooks(
    draws: list[Values],
    context: Context,
    begun: Cascades,
    horizon: float,
    runs: int,
    rng: np.random.Generator,
) -> Iterator[Outlook]:
    scene = _scene(context, begun, horizon)
    for values in draws:
        sums = np.zeros((2, len(begun), len(begun.nodes)))
        sizes = _spread(theta_of(values), *scene, runs, sums, rng)[0]
        yield Outlook(sums[0] / runs, sums[1], sizes)


def _scene(context: Context, begun: Cascades, horizon: float) -> tuple[Any, ...]:
    graph, steps = context["graph"], Steps(context["steps"])
    edges = offsets_of(graph[:, 0], len(begun.nodes)), graph[:, 1].astype(np.int64)
    events = (each.astype(np.int64) for each in (begun.offsets, begun.node, steps.of(begun.time)))
    history = *events, steps.position(begun.end), steps.position(begun.end + horizon)
    return Features(context, begun).of_all_nodes(), edges, history


@compiled
def _spread(
    numbers: Array, features: Any, edges: Any, history: Any, runs: int, sums: Array, rng: Any
) -> tuple[Array, Array]:
    """The runs' sizes; and either their events or, if `sums` has room, each node's chances added to it."""
    (interest, activity) = features
    (offsets, target) = edges
    (bounds, known, known_step, nows, stops) = history
    n = len(activity)
    place = np.full(n, -1)  # in `exposed`; -1 before a node is exposed, and -2 once it is reached
    exposed, pull, pressure, luck = np.empty(n, np.int64), np.empty(n), np.empty(n), np.empty(n)
    order, order_step, chance = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n)
    sizes, events = np.zeros((len(nows), runs)), [0.0][:0]
    for c in range(len(nows)):
        seen = bounds[c + 1] - bounds[c]
        order[:seen] = known[bounds[c] : bounds[c + 1]]
        order_step[:seen] = known_step[bounds[c] : bounds[c + 1]]
        for run in range(runs):
            place[order[:seen]] = -2
            reached, told, count = seen, 0, 0
            for step in range(int(nows[c]) + 1, int(np.ceil(stops[c])) + 1):
                while told < reached and order_step[told] < step:
                    weight = numbers[4] ** (step - 1 - order_step[told])
                    for i in target[offsets[order[told]] : offsets[order[told] + 1]]:
                        if place[i] == -1:
                            place[i], exposed[count] = count, i
                            pressure[count], luck[count] = 0.0, rng.random()
                            pull[count] = numbers[0] + numbers[1] * interest[c, i] + numbers[2] * activity[i]
                            count += 1
                        if place[i] >= 0:
                            pressure[place[i]] += weight
                    told += 1
                before, until = max(nows[c] - step + 1, 0.0), min(stops[c] - step + 1, 1.0)
                quiet, first = reached == seen and sums.size > 0, 1.0
                for k in range(count):
                    i, chance[k] = exposed[k], 0.0
                    if place[i] < 0:
                        continue
                    chance[k] = p = (until - before) / (
                        np.exp(-pull[k] - numbers[3] * pressure[k]) + 1 - before
                    )
                    pressure[k] *= numbers[4]
                    if sums.size:  # a likely outcome is less noisy than its chances summed; both are unbiased
                        sums[0, c, i] += p if p * (stops[c] - step + 1) < 0.5 else luck[k] < p
                    if luck[k] >= p:
                        luck[k] = (luck[k] - p) / (1 - p)  # uniform again, given that it stayed
                        continue
                    place[i], order[reached], order_step[reached] = -2, i, step
                    reached, first = reached + 1, min(first, luck[k] / p)
                    if not sums.size:
                        events.extend([float(c), float(i), step - 1 + until - luck[k] / p * (until - before)])
                if quiet:  # the hazard up to the first event has the probability of being first as its mean
                    for k in range(count):
                        sums[1, c, exposed[k]] -= np.log1p(-min(chance[k] * first, 1 - 1e-16))
            sizes[c, run] = reached - seen
            place[exposed[:count]] = -1
        place[order[:seen]] = -1
    return sizes, np.array(events).reshape(-1, 3)
