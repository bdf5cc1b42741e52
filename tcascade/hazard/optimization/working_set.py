"""The MAP solver: solve each target on a few candidates, and add others until the duality gap closes."""

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.optimization.design import Design
from tcascade.hazard.optimization.steps import (
    Problem,
    between,
    block_pass,
    duality_gap,
    feasible_scale,
    multiply,
    newton_step,
)
from tcascade.runtime.compiled import compiled, inner

ONE = np.uint64(1)
Solution = tuple[Array, Array, Array]


@compiled
def restrict(design: Design, t: int, members: Array, penalty: float, slot: Array) -> Problem:
    """Target t's problem on the candidates in `members`, followed by its baseline terms, which are free.

    `slot` has −1 for each candidate, and is left so.
    """
    width, extra, rows = design.features.shape[1], design.baseline.shape[1], between(design.row_offsets, t)
    edges = len(members) * width
    cost, offsets = np.empty(edges + extra), np.zeros(edges + extra + 2, np.uint64)
    blocks, penalties = np.empty(len(members) + extra + 1, np.uint64), np.zeros(len(members) + extra)
    blocks[-1] = edges + extra
    for b, j in enumerate(members):
        slot[j], blocks[b], penalties[b] = b * width, b * width, penalty
        for k in range(width):
            cost[b * width + k] = design.exposure[j, k]
    for m in range(extra):
        blocks[len(members) + m], cost[edges + m] = edges + m, design.baseline_exposure[t, m]
        offsets[edges + m + 2] = len(rows)
    # The members have few of the entries, so those are picked out once.
    room = design.entry_offsets[rows.stop] - design.entry_offsets[rows.start]
    entry, row_of, found = np.empty(room, np.uint64), np.empty(room, np.uint64), np.uint64(0)
    for r in rows:
        for n in between(design.entry_offsets, r):
            column = slot[np.uint32(design.candidate[n])]
            if column >= 0:
                entry[found], row_of[found], found = n, r, found + ONE
                for k in range(width):
                    offsets[np.uint32(column + k + 2)] += np.uint64(design.features[r, k] > 0)
    for at in range(2, len(offsets)):
        offsets[at] += offsets[at - 1]
    row, value = np.empty(offsets[-1], np.uint32), np.empty(offsets[-1])
    for at in range(found):
        n, r, j = entry[at], row_of[at], np.uint32(design.candidate[entry[at]])
        for k in range(width):
            if design.features[r, k] > 0:
                c = np.uint32(slot[j] + k + 1)
                row[offsets[c]] = r - rows.start
                value[offsets[c]] = design.value[n] * design.features[r, k] * design.mapped[j, k]
                offsets[c] += ONE
    for m in range(extra):
        c = np.uint32(edges + m + 1)
        for r in rows:
            row[offsets[c]], value[offsets[c]] = r - rows.start, design.baseline[r, m]
            offsets[c] += ONE
    for j in members:
        slot[j] = -1
    return Problem(blocks, penalties, cost, offsets[:-1], row, value)


@inner
def start(
    design: Design, t: int, penalty: float, alpha: Array, baseline: Array, work: Array, parents: Array
) -> int:
    """Give each event to its likeliest parent, as judged after one step of EM. Returns how many `parents` got one."""
    width, candidates, count = alpha.shape[1], between(design.candidate_offsets, t), 0
    unit, score = work[0], work[1]
    for j in candidates:
        unit[j], score[j] = penalty * np.sqrt(width), 0.0
    for k in range(width):
        for j in candidates:
            unit[j] += design.exposure[j, k]
    for j in candidates:
        unit[j] = 1 / unit[j]
    for r in between(design.row_offsets, t):
        total = 0.0
        for n in between(design.entry_offsets, r):
            total += design.value[n] * unit[np.uint32(design.candidate[n])]
        inverse = 1 / total
        for n in between(design.entry_offsets, r):
            score[np.uint32(design.candidate[n])] += design.value[n] * inverse
    for j in candidates:
        score[j] *= unit[j] * unit[j]
    for r in between(design.row_offsets, t):
        best, parent = -1.0, -1
        for n in between(design.entry_offsets, r):
            share = design.value[n] * score[np.uint32(design.candidate[n])]
            best, parent = (share, design.candidate[n]) if share > best else (best, parent)
        if parent >= 0:
            parents[count], count = parent, count + (alpha[parent, 0] == 0)
            for k in range(width):
                alpha[parent, k] += unit[parent]
    for m, exposure in enumerate(design.baseline_exposure[t]):
        baseline[t, m] = 1 / exposure if exposure > 0 else 0.0
    return count


@inner
def _screen(design: Design, t: int, hazard: Array, penalty: float, pulls: Array, scale: Array) -> float:
    """Leave in `scale` how far each candidate is from wanting to grow: under 1 if it does. Returns the least."""
    width, first = design.features.shape[1], design.candidate_offsets[t]
    candidates = between(design.candidate_offsets, t)
    cost, mapped = design.exposure.reshape(-1)[first * width :], design.mapped.reshape(-1)[first * width :]
    pull, least, stop = pulls[: len(candidates) * width], 1.0, 0
    pull[:] = 0.0
    for local, r in enumerate(between(design.row_offsets, t)):
        for k in range(width):
            share = design.features[r, k] / hazard[local]
            if share > 0:
                for n in between(design.entry_offsets, r):
                    pull[np.uint64((design.candidate[n] - first) * width + k)] += design.value[n] * share
    for c in range(len(pull)):
        pull[c] *= mapped[c]
    for j in candidates:
        scale[j] = 1.0
    # Unless some topic's excess is this large, their norm is within the penalty.
    enough = penalty / np.sqrt(width)
    for c in range(len(pull)):
        if pull[c] - cost[c] > enough and c >= stop:
            block = c // width
            stop = (block + 1) * width
            scale[first + block] = feasible_scale(pull, cost, stop - width, stop, penalty, 1.0)
            least = min(least, scale[first + block])
    return least


@inner
def _renew(design: Design, t: int, alpha: Array, scale: Array, members: Array, count: int) -> int:
    """Keep the members in use, and add for each event the other candidate that most wants to grow."""
    kept = 0
    for j in members[:count]:
        for k in range(alpha.shape[1]):
            if alpha[j, k] > 0:
                members[kept], scale[j], kept = j, 1.0, kept + 1
                break
    for r in between(design.row_offsets, t):
        best, least = np.int64(-1), 1.0
        for n in between(design.entry_offsets, r):
            j = np.uint32(design.candidate[n])
            best, least = (np.int64(j), abs(scale[j])) if abs(scale[j]) < least else (best, least)
        if best >= 0 and not np.signbit(scale[best]):  # a minus marks those added
            members[kept], scale[best], kept = best, -least, kept + 1
    return kept


@compiled
def solve(design: Design, penalty: float, tolerance: float, iterations: int, found: Solution) -> None:
    """Fill in the rates and each target's duality gap."""
    alpha, baseline, gaps = found
    work, pulls, slot = np.empty((2, len(alpha))), np.empty(alpha.size), np.full(len(alpha), -1, np.int32)
    scale, listed = work[0], np.empty(len(alpha) + 1, np.uint32)
    for t in range(len(design.targets)):
        rows = design.row_offsets[t + 1] - design.row_offsets[t]
        if rows == 0:
            continue
        count = start(design, t, penalty, alpha, baseline, work, listed)
        hazard, along, goal, damping, used = np.empty(rows), np.zeros(rows), 0.1 * rows, 1e-2, 0
        while True:
            members = listed[:count]
            problem = restrict(design, t, members, penalty, slot)
            x, scratch, gap = np.empty(len(problem.cost)), np.empty(len(problem.cost)), np.inf
            transfer(x, members, alpha, baseline[t], False)
            multiply(problem, x, hazard)
            while used < iterations:
                block_pass(problem, x, hazard, scratch, along)
                if used >= 2:
                    damping = newton_step(problem, x, hazard, damping)
                multiply(problem, x, hazard)
                gap, used = duality_gap(problem, x, hazard, scratch), used + 1
                if gap <= goal:
                    break
            transfer(x, members, alpha, baseline[t], True)
            outside = _screen(design, t, hazard, penalty, pulls, scale)
            inside = 1.0
            for j in members:
                inside = min(inside, scale[j])
            gaps[t] = max(gap + rows * np.log(inside / outside), 0.0)
            if gaps[t] <= tolerance * rows or used >= iterations:
                break
            goal = max(tolerance * rows / 2, 0.0 if outside == inside else min(goal, gaps[t]) / 10)
            count = _renew(design, t, alpha, scale, listed, count)


@inner
def transfer(x: Array, members: Array, alpha: Array, baseline: Array, back: bool) -> None:
    """Copy the members' rates and the baseline ones into `x`, or back from it."""
    width = alpha.shape[1]
    for b in range(len(members) + 1):
        holder = alpha[members[b]] if b < len(members) else baseline
        for k in range(len(holder)):
            holder[k] = x[b * width + k] = x[b * width + k] if back else holder[k]
