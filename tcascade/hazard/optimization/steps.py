"""Steps that lower one target's objective: cost · x − Σ log hazard + Σ penalty ‖x_block‖, for x ≥ 0."""

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.runtime.compiled import compiled, inner

CG_STEPS = 40


class Problem(NamedTuple):
    """Sparse columns in blocks: a block is an edge, and its columns are the topics. Indices are unsigned."""

    blocks: Array  # (B + 1,) column offsets
    penalty: Array  # (B,)
    cost: Array  # (columns,)
    offsets: Array  # (columns + 1,) entry offsets
    row: Array
    value: Array


@inner
def between(offsets: Array, at: int) -> range:
    """Unsigned, so that no index in it is checked for counting from the end."""
    return range(np.uint64(offsets[at]), np.uint64(offsets[at + 1]))


@inner
def add_column(problem: Problem, c: int, times: float, out: Array) -> None:
    if times != 0:
        for n in between(problem.offsets, c):
            out[problem.row[n]] += problem.value[n] * times


@inner
def multiply(problem: Problem, x: Array, out: Array) -> None:
    out[:] = 0.0
    for c in range(len(x)):
        add_column(problem, c, x[c], out)


@inner
def pull_of(problem: Problem, c: int, hazard: Array) -> tuple[float, float, float]:
    """The sum, sum of squares and maximum of column c's entries, each over its row's hazard."""
    total = squares = largest = 0.0
    for n in between(problem.offsets, c):
        share = problem.value[n] / hazard[problem.row[n]]
        total, squares, largest = total + share, squares + share * share, max(largest, share)
    return total, squares, largest


@inner
def norm(x: Array, first: int, last: int) -> float:
    total = 0.0
    for c in range(first, last):
        total += x[c] * x[c]
    return np.sqrt(total)


@inner
def feasible_scale(pull: Array, cost: Array, first: int, last: int, penalty: float, scale: float) -> float:
    """The largest s ≤ `scale` with ‖(s · pull − cost)₊‖ ≤ penalty: it makes the dual point 1 / hazard feasible."""
    if penalty == 0 or last - first == 1:
        for c in range(first, last):
            if scale * pull[c] > cost[c] + penalty:
                scale = (cost[c] + penalty) / pull[c]
        return scale
    for _ in range(50):
        squares = slope = 0.0
        for c in range(first, last):
            excess = max(scale * pull[c] - cost[c], 0.0)
            squares, slope = squares + excess * excess, slope + excess * pull[c]
        if squares <= penalty * penalty:
            break
        step = (squares - penalty * np.sqrt(squares)) / slope
        scale -= step
        if step < 1e-13:
            break
    return scale


@inner
def duality_gap(problem: Problem, x: Array, hazard: Array, pull: Array) -> float:
    """Also leaves each column's pull in `pull`."""
    linear, scale = 0.0, 1.0
    for b, penalty in enumerate(problem.penalty):
        first, last = problem.blocks[b], problem.blocks[b + 1]
        for c in range(first, last):
            pull[c] = pull_of(problem, c, hazard)[0]
            linear += problem.cost[c] * x[c]
        linear += penalty * norm(x, first, last)
        scale = feasible_scale(pull, problem.cost, first, last, penalty, scale)
    return linear - len(hazard) * (1 + np.log(scale))


@inner
def _safe_step(pull: float, squares: float, largest: float, cost: float, curvature: float) -> float:
    """A Newton step on a bound of the objective along one direction: it always descends, with no search."""
    if pull == 0:
        return -np.inf if curvature == 0 else -cost / curvature
    if pull > cost:
        return (pull - cost) / (squares * cost / pull + curvature)
    return (pull - cost) / (squares + (cost - pull) * largest + curvature)


@inner
def _move(problem: Problem, c: int, change: float, x: Array, hazard: Array) -> None:
    change = max(change, -x[c])
    x[c] += change
    add_column(problem, c, change, hazard)


@inner
def block_pass(problem: Problem, x: Array, hazard: Array, direction: Array, along: Array) -> None:
    """For each edge, a step in its length, which can add or remove it, then one in each topic."""
    for b, penalty in enumerate(problem.penalty):
        first, last = problem.blocks[b], problem.blocks[b + 1]
        grouped = penalty > 0 and last - first > 1
        if grouped:
            _length_step(problem, b, x, hazard, direction, along)
        length = norm(x, first, last) if grouped else 1.0
        for c in range(first, last):
            if length == 0:
                break
            pull, squares, largest = pull_of(problem, c, hazard)
            if x[c] > 0 or pull > problem.cost[c]:
                # ‖x‖ ≤ (‖x‖² + length²) / (2 length) bounds the penalty by a parabola.
                curvature = penalty / length if grouped else 0.0
                cost = problem.cost[c] + (curvature * x[c] if grouped else penalty)
                _move(problem, c, _safe_step(pull, squares, largest, cost, curvature), x, hazard)


@inner
def _length_step(problem: Problem, b: int, x: Array, hazard: Array, direction: Array, along: Array) -> None:
    first, last = problem.blocks[b], problem.blocks[b + 1]
    absent = norm(x, first, last) == 0
    for c in range(first, last):
        direction[c] = max(pull_of(problem, c, hazard)[0] - problem.cost[c], 0.0) if absent else x[c]
    length = norm(direction, first, last)
    if absent and length <= problem.penalty[b]:
        return
    cost = problem.penalty[b] * length
    for c in range(first, last):
        cost += problem.cost[c] * direction[c]
        add_column(problem, c, direction[c], along)
    pull = squares = largest = 0.0
    for n in range(problem.offsets[first], problem.offsets[last]):
        r = problem.row[n]
        share, along[r] = along[r] / hazard[r], 0.0
        pull, squares, largest = pull + share, squares + share * share, max(largest, share)
    step = _safe_step(pull, squares, largest, cost, 0.0)
    for c in range(first, last):
        if direction[c] > 0:
            _move(problem, c, step * direction[c], x, hazard)


@inner
def _change_in_objective(problem: Problem, x: Array, new: Array, hazard: Array, scratch: Array) -> float:
    """Computed from the differences, so that it keeps its digits next to the optimum."""
    scratch[:] = 0.0
    change = 0.0
    for b, penalty in enumerate(problem.penalty):
        first, last = problem.blocks[b], problem.blocks[b + 1]
        length = norm(x, first, last)
        if length > 0:
            slope = penalty / (length + norm(new, first, last))
            for c in range(first, last):
                change += (new[c] - x[c]) * (problem.cost[c] + slope * (new[c] + x[c]))
                add_column(problem, c, new[c] - x[c], scratch)
    for r in range(len(hazard)):
        if scratch[r] <= -hazard[r] * (1 - 1e-9):
            return np.inf
        change -= np.log1p(scratch[r] / hazard[r])
    return change


@compiled
def newton_step(problem: Problem, x: Array, hazard: Array, damping: float) -> float:
    """One damped, projected Newton step on all non-zero rates at once, by conjugate gradients.

    Block steps crawl where parents nearly always adopt together; this does not. Returns the next damping.
    """
    work, live = np.zeros((9, len(x))), np.empty((len(x), 2), np.uint32)  # each one's column and block
    residual, diagonal, bend, unit = work[0], work[1], work[2], work[3]
    step, search, image, radial, new = work[4], work[5], work[6], work[7], work[8]
    rows, n, size = np.empty(len(hazard)), 0, 0.0
    for b, penalty in enumerate(problem.penalty):
        length = norm(x, problem.blocks[b], problem.blocks[b + 1])
        for c in between(problem.blocks, b):
            if x[c] > 0:
                pull, squares, _ = pull_of(problem, c, hazard)
                live[n, 0], live[n, 1], unit[n], bend[n] = c, b, x[c] / length, penalty / length
                residual[n] = pull - problem.cost[c] - penalty * unit[n]
                diagonal[n] = max(squares + bend[n] * (1 - unit[n] ** 2), 1e-300)
                size, n = size + residual[n] ** 2 / diagonal[n], n + 1
    enough, previous = 1e-4 * size, np.inf
    for _ in range(CG_STEPS):
        if size <= enough:
            break
        rows[:], radial[: len(problem.penalty)], curvature = 0.0, 0.0, 0.0
        for a in range(n):
            search[a] = residual[a] / diagonal[a] + size / previous * search[a]
            radial[live[a, 1]] += unit[a] * search[a]
            add_column(problem, live[a, 0], search[a], rows)
        for r in range(len(rows)):
            rows[r] /= hazard[r] * hazard[r]
        for a in range(n):
            total = bend[a] * (search[a] - unit[a] * radial[live[a, 1]]) + damping * diagonal[a] * search[a]
            for entry in between(problem.offsets, live[a, 0]):
                total += problem.value[entry] * rows[problem.row[entry]]
            image[a], curvature = total, curvature + total * search[a]
        previous, size = size, 0.0
        for a in range(n):
            step[a] += previous / curvature * search[a]
            residual[a] -= previous / curvature * image[a]
            size += residual[a] ** 2 / diagonal[a]
    for attempt in range(3):
        for a in range(n):
            new[live[a, 0]] = max(x[live[a, 0]] + step[a] / (1 << 2 * attempt), 0.0)
        if _change_in_objective(problem, x, new, hazard, rows) < 0:
            for a in range(n):
                x[live[a, 0]] = new[live[a, 0]]
            return max(damping / 8, 1e-10) if attempt == 0 else damping * 2
    return min(damping * 16, 1.0)
