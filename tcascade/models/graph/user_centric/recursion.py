"""The compiled recursion of the unfolding, which carries its derivatives forward beside it.

A cascade's cases lie in the order of their depth in the graph, so each step works on the first so many.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.models.graph.values import Values
from tcascade.runtime.compiled import compiled

UNKNOWNS = ("lambda0", "lambda1", "lambda2", "lambda3", "delta")
WIDTH = 1 + len(UNKNOWNS)  # a value, and then its derivative by each
TINY = 1e-150
CASE = np.dtype(
    [(name, float) for name in ("interest", "activity", "begin", "end")]
    + [(name, np.int16) for name in ("depth", "known", "step", "counted")]
    + [("node", np.uint64)]
)
# P and 1 − P are both kept, since either may be too near 1 to give the other.
STATE = np.dtype([("reached", float, WIDTH), ("unreached", float)])


class Laid(NamedTuple):
    steps: int
    offsets: Array  # where each cascade's cases begin
    cases: Array  # of type CASE
    edges: Array  # where each node's edges begin
    target: Array


def theta_of(values: Values, xp: Any = np) -> Any:
    return xp.array([values[name] for name in UNKNOWNS], float)


@compiled
def unfold(laid: Laid, theta: Array, recount: bool, by_step: Array) -> Array:
    """(cascades, WIDTH) log-likelihoods. If `by_step` has rows, it gets each case's chance of adopting in each."""
    steps, offsets, cases, edges, target = laid
    logs, most = np.zeros((len(offsets) - 1, WIDTH)), min(len(edges), len(cases))
    # A node that is no case has the spare place `most`.
    place, links = np.full(len(edges), most, np.uint32), np.empty((len(target), 2), np.uint32)
    states, recent, pressure = np.empty(most, STATE), np.empty(most * WIDTH), np.zeros((most + 1) * WIDTH)
    for c, total in enumerate(logs):
        own, live, linked, product = cases[offsets[c] : offsets[c + 1]], 0, 0, 1.0
        for i, case in enumerate(own):
            place[case.node], states[i].unreached = i, 1.0
            for k in range(WIDTH):
                states[i].reached[k], recent[i * WIDTH + k] = 0.0, k == 0 and case.known == 0
        for step in range(steps + 1):
            for link in range(linked):
                j, i = links[link, 0] * WIDTH, links[link, 1] * WIDTH
                for k in range(WIDTH):
                    pressure[i + k] += recent[j + k]
            while live < len(own) and own[live].depth <= step:
                node = own[live].node
                for edge in range(edges[node], edges[node + 1] if step < steps else 0):
                    links[linked, 0], links[linked, 1], linked = live, place[target[edge]], linked + 1
                live += 1
            for i in range(live if step else 0):
                case, state, at = own[i], states[i], i * WIDTH
                new = adopt = slope = 0.0
                pulls = (0.0, 1.0, case.interest, case.activity, pressure[at], 0.0)
                if pressure[at] > 0:
                    logit = theta[0] + theta[1] * pulls[2] + theta[2] * pulls[3] + theta[3] * pulls[4]
                    # As in `transitions.chances`, over the part of the step that was watched.
                    before = min(max(case.begin - (step - 1), 0.0), 1.0)
                    until = min(max(case.end - (step - 1), 0.0), 1.0)
                    odds = math.exp(-min(max(logit, -100.0), 100.0))
                    scale = 1 / (odds + (1 - before))
                    adopt = (until - before) * scale
                    new = state.unreached * adopt
                    slope = new * odds * scale * (abs(logit) < 100)
                    state.unreached *= (odds + (1 - until)) * scale
                state.reached[0] += new
                if len(by_step):
                    by_step[step - 1, offsets[c] - offsets[0] + i] = new
                watched = case.begin < step and step - 1 < case.end
                counted = watched if recount else step == min(case.step, steps)
                adopted, weight = step >= case.step, 0.0
                chance = state.unreached if not adopted else state.reached[0] if recount else new
                if counted and case.counted and chance > TINY:
                    weight, product = (1 if adopted else -1) / chance, product * chance
                    if product < TINY:  # one logarithm serves many chances
                        total[0], product = total[0] + math.log(product), 1.0
                for k in range(1, WIDTH):
                    change = slope * (theta[3] * pressure[at + k] + pulls[k]) - adopt * state.reached[k]
                    state.reached[k] += change
                    total[k] += weight * (change if adopted and not recount else state.reached[k])
                    recent[at + k], pressure[at + k] = theta[4] * recent[at + k] + change, 0.0
                recent[at + WIDTH - 1] += recent[at]
                recent[at], pressure[at] = theta[4] * recent[at] + new + (case.known == step), 0.0
        total[0] += math.log(product)
        for case in own:
            place[case.node] = most
    return logs
