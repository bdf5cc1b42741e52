"""The compiled walks over training events. Cascades whose `usable` is 0 leave no trace in any of them."""

from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.runtime.compiled import compiled

NEIGHBOURS = 40  # events on each side of a node that count as its company


@compiled
def add_product(left: Any, right: Any, product: Array) -> None:
    """Of two CSR matrices. It is nearly dense, and SciPy would spend most of its time keeping it sparse."""
    (starts, column, value), (right_starts, right_column, right_value) = left, right
    for row in range(len(starts) - 1):
        sums = product[row]
        for entry in range(starts[row], starts[row + 1]):
            weight, first, last = value[entry], right_starts[column[entry]], right_starts[column[entry] + 1]
            for other in range(np.uint64(first), np.uint64(last)):  # unsigned, to spare tests for wrapping
                sums[np.uint32(right_column[other])] += weight * right_value[other]


@compiled
def votes(
    rows: Array, nodes: Array, starts: Array, cascade: Array, likeness: Array, emphasis: Array
) -> Array:
    """For each node, the sum over its cascades of every emphasis times every likeness to its begun one."""
    sums = np.zeros((len(nodes), emphasis.shape[1], likeness.shape[1]), np.float32)
    for at, node in enumerate(nodes):
        like, stress, total = likeness[rows[at]], emphasis[rows[at]], sums[at]
        for event in range(starts[node], starts[node + 1]):
            c = np.uint32(cascade[event])
            for k in range(len(like) if like[0, c] > 0 else 0):
                for e in range(len(stress) if like[k, c] != 0 else 0):
                    total[e, k] += stress[e, c] * like[k, c]
    return sums.reshape(len(nodes), emphasis.shape[1] * likeness.shape[1])


@compiled
def habits(
    rows: Array,
    nodes: Array,
    starts: Array,
    cascade: Array,
    marks: Array,
    likeness: Array,
    kin: int,
    nows: Array,
) -> Array:
    """For each node: how often it starts cascades, how late it joins them, and how active it is about now.

    `marks` holds each event's age and date, and `nows` those of each forecast, all as quantiles.
    The first row of a `likeness` says which cascades are usable, and row `kin` which are akin.
    """
    found = np.zeros((len(nodes), 16), np.float32)
    for row, node in enumerate(nodes):
        usable, kinship, now = likeness[rows[row], 0], likeness[rows[row], kin], nows[rows[row]]
        sums, joined, lateness = found[row, :11], 0, 0.0
        first, last, before, after = 2.0, -2.0, 2.0, 2.0
        for event in range(starts[node], starts[node + 1]):
            if usable[cascade[event]] == 0:
                continue
            age, date = marks[event, 0] - now[0], marks[event, 1] - now[1]
            joined += marks[event, 0] > 0
            lateness += marks[event, 0]
            first, last = min(first, date), max(last, date)
            before, after = (before, min(after, date)) if date > 0 else (min(before, -date), after)
            sums[0] += marks[event, 0] == 0
            sums[1] += age > 0
            sums[2] += max(0.0, 1 - 10 * abs(age))
            sums[3] += max(0.0, 1 - 6 * abs(date))
            if abs(date) < 0.06:
                sums[4] += max(0.0, 1 - 40 * abs(date))
                sums[5] += max(0.0, 1 - 300 * abs(date))
                sums[6] += 10 * kinship[cascade[event]]
            if 0 < date < 0.06:
                sums[7] += 1
                sums[8] += date < 0.01
                sums[9] += 10 * kinship[cascade[event]]
                sums[10] += 10 * kinship[cascade[event]] / (1 + 300 * date)
        for k in range(len(sums)):
            sums[k] = np.log1p(sums[k]) if sums[k] else 0
        found[row, 11] = (lateness + 0.5) / (joined + 1)
        found[row, 12], found[row, 13] = np.arcsinh(30 * first), np.arcsinh(30 * last)
        found[row, 14], found[row, 15] = np.log(before + 1e-4), np.log(after + 1e-4)
    return found


@compiled
def pressure(followed: Any, pace: Array, training: Any, usable: Array, n: int) -> Array:
    """Who came around some training `events`: (begun cascades, n, ways of counting, the columns of `pulls`).

    The ways are a share of the credit for each later event; closeness in order, after and before; and
    closeness in time, on the scale of `pace`, to the moment that has now been `waited` for since the event.
    """
    (events, rows, pulls, waited), (cascade, offsets, node, time) = followed, training
    found = np.zeros((len(usable), n, 6, pulls.shape[1]), np.float32)
    for row, event in enumerate(events):
        c, sums = cascade[event], found[rows[row]]
        if usable[rows[row], c] == 0:
            continue
        for other in range(max(offsets[c], event - NEIGHBOURS), min(offsets[c + 1], event + NEIGHBOURS + 1)):
            after = time[other] > time[event]
            closeness = 0.5 if time[other] == time[event] else 1 / abs(other - event)
            credit = 1 / (other - offsets[c]) if after else 0.0
            due = (time[other] - time[event] - waited[row]) / pace[rows[row]]
            soon = (due > 0) / (1 + due * due)
            about = 1 / (1 + due * due / 25)
            near = (due > 0) / (1 + 25 * due * due)
            for k in range(pulls.shape[1]):
                pull = pulls[row, k]
                sums[node[other], 0, k] += credit * pull
                sums[node[other], 1 if after else 2, k] += closeness * pull
                sums[node[other], 3, k] += soon * pull
                sums[node[other], 4, k] += about * pull
                sums[node[other], 5, k] += near * pull
    return found
