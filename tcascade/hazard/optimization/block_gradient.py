"""The first paper's Algorithm 1, corrected: block coordinate proximal gradient over every candidate."""

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.optimization.design import Design
from tcascade.hazard.optimization.steps import Problem, add_column, duality_gap, multiply, norm, pull_of
from tcascade.hazard.optimization.working_set import Solution, restrict, start, transfer
from tcascade.runtime.compiled import compiled


@compiled
def _block_step(problem: Problem, b: int, x: Array, hazard: Array, change: Array, along: Array) -> None:
    first, last = problem.blocks[b], problem.blocks[b + 1]
    gradient, curvature = np.empty(last - first), 0.0
    for c in range(first, last):
        pull, squares, _ = pull_of(problem, c, hazard)
        gradient[c - first], curvature = problem.cost[c] - pull, curvature + squares
    # The gradient has no global Lipschitz constant, so start from the local one and backtrack.
    step = 1 / max(curvature, 1e-300)
    for _ in range(60):
        for c in range(first, last):
            change[c] = max(x[c] - step * gradient[c - first], 0.0)
        length = norm(change, first, last)  # clip first, then shrink by the clipped norm
        shrink = max(1 - step * problem.penalty[b] / length, 0.0) if length > 0 else 0.0
        for c in range(first, last):
            change[c] = change[c] * shrink - x[c]
            add_column(problem, c, change[c], along)
        allowed, excess = norm(change, first, last) ** 2 / (2 * step), 0.0
        if allowed == 0:
            return
        for n in range(problem.offsets[first], problem.offsets[last]):
            r = problem.row[n]
            ratio, along[r] = along[r] / hazard[r], 0.0
            excess += ratio - np.log1p(ratio) if ratio > -1 + 1e-9 else np.inf
        if excess <= allowed:
            for c in range(first, last):
                x[c] = max(x[c] + change[c], 0.0)
                add_column(problem, c, change[c], hazard)
            return
        step /= 2


@compiled
def solve(design: Design, penalty: float, tolerance: float, iterations: int, found: Solution) -> None:
    """Fill in the rates and each target's duality gap."""
    alpha, baseline, gaps = found
    work, slot = np.empty((2, len(alpha))), np.full(len(alpha), -1, np.int32)
    parents = np.empty(len(alpha) + 1, np.uint32)
    for t in range(len(design.targets)):
        rows = design.row_offsets[t + 1] - design.row_offsets[t]
        if rows == 0:
            continue
        start(design, t, penalty, alpha, baseline, work, parents)
        members = np.arange(design.candidate_offsets[t], design.candidate_offsets[t + 1]).astype(np.uint32)
        problem = restrict(design, t, members, penalty, slot)
        x, scratch = np.empty_like(problem.cost), np.empty_like(problem.cost)
        hazard, along = np.empty(rows), np.zeros(rows)
        transfer(x, members, alpha, baseline[t], False)
        for iteration in range(iterations + 1):
            multiply(problem, x, hazard)
            gaps[t] = max(duality_gap(problem, x, hazard, scratch), 0.0)
            if gaps[t] <= tolerance * rows or iteration == iterations:
                break
            for b in range(len(problem.penalty)):
                _block_step(problem, b, x, hazard, scratch, along)
        transfer(x, members, alpha, baseline[t], True)
