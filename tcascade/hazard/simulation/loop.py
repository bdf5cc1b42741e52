"""The simulator's compiled loop: Dijkstra's algorithm, with each edge's delay drawn when it is needed.

An edge fires once its cumulative hazard passes an exponential threshold. A row is sorted by a falling bound
on its rates, so one exponential draw skips every edge that would not fire even at the bound, and what is
left of the draw is the threshold of the edge that it lands on. The cost follows arrivals, not out-degree.
A channel is a row too, and what its bound leaves out, a node's taste and activity, thins the arrivals.
So does a node's own clock, but `fired` counts by the common one, as the forecast's closed form does.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.tables import Table, look_up
from tcascade.hazard.likelihood.waking import Waking, common_time, own_delay, own_time
from tcascade.hazard.simulation.starts import Starts
from tcascade.hazard.simulation.tables import DELAY, EDGE, FED, OWN, Clock, Edges, edge_rate, look_up_scaled
from tcascade.runtime.compiled import compiled, inner

STEPS = 2_000_000  # edges looked at in one call, so that Ctrl-C is heard
ROOM = 1 << 19  # events, or traced arrivals, written by one call
RUNAWAY = 50_000_000  # steps beyond one an edge mean that everyone pulls everyone through the crowd


class Runs(NamedTuple):
    cascade: Array
    draw: Array  # the row of the posterior's draws
    factors: Array  # (runs, factors): the frailty, the appeal, and the channels' own frailties
    peak: Array  # the largest appeal, in the layout's units
    taste: Array  # the appeal in those units, over its peak


class Frontier(NamedTuple):
    due: Array  # (N,) when each node will be reached, as things stand
    heap: Array  # (N + 1,) the count of waiting nodes, then those nodes as a binary heap
    place: Array  # (N,) where in the heap
    fired: Array  # (N,) in all runs, the edges that fired at each node, and the channels' cumulative hazard
    trace: Array  # if it has rows: a count, then each arrival as in `Arrivals`, whether or not it came first


class Run(NamedTuple):
    number: int
    x: Array
    taste: Array
    factors: Array
    peak: float
    draw: int
    period: int
    cascade: int
    waking: Waking
    now: float
    until: float
    boost: float  # backwards, a parent counts if it would get there as a source, with this much more pull


def empty_frontier(n: int) -> Frontier:
    heap, place = np.zeros(n + 1, np.int32), np.zeros(n, np.int32)
    return Frontier(np.full(n, np.inf), heap, place, np.zeros(n), np.zeros((0, 4)))


@inner
def _schedule(frontier: Frontier, node: int, time: float) -> None:
    due, heap, place, _, _ = frontier
    if due[node] == np.inf:
        heap[0] += 1
        place[node] = heap[0]
    due[node], at = time, np.int64(place[node])
    while at > 1 and due[heap[at >> 1]] > time:
        heap[at] = heap[at >> 1]
        place[heap[at]] = at
        at >>= 1
    heap[at], place[node] = node, at


@inner
def _earliest(frontier: Frontier) -> int:
    due, heap, place, _, _ = frontier
    first, last, at = heap[1], heap[heap[0]], 1
    heap[0] -= 1
    while 2 * at <= heap[0]:
        child = 2 * at + (2 * at < heap[0] and due[heap[2 * at + 1]] < due[heap[2 * at]])
        if due[heap[child]] >= due[last]:
            break
        heap[at], place[heap[child]] = heap[child], at
        at = child
    heap[at], place[last] = last, at
    return first


@inner
def skip(bound: Array, entry: int, stop: int, exposure: float, rng: np.random.Generator) -> tuple[int, float]:
    """The next entry whose threshold lies under the present bound, and that threshold; `stop` if none."""
    step, threshold = bound[entry] * exposure, rng.standard_exponential()
    if threshold >= step * (stop - entry):
        return stop, 0.0
    passed = int(threshold / step)
    return entry + passed, threshold - passed * step if passed else threshold


@inner
def _needed(edges: Edges, entry: int, run: Run, threshold: float) -> float:
    """The exposure after which an edge fires."""
    rate, edge = edge_rate(edges, entry, run.x, run.period), edges.edge[entry]
    if edges.slot[edge] >= 0:
        return threshold / (rate * edges.draws[run.draw, edges.slot[edge]])
    probability = edges.probability[edge]
    if probability >= 1:
        return threshold / rate
    # One threshold settles whether the edge exists and when it fires, never sooner than at its mean rate.
    quantile = -math.expm1(-threshold) / probability
    return -math.log1p(-quantile) * probability / rate if quantile < 1 else np.inf


@inner
def _left(table: Table, row: int, run: Run, since: float, slack: float) -> tuple[float, float]:
    """A kernel's cumulative hazard by now, and its rise by the horizon, on a clock that is off by `slack`."""
    before = look_up(table, row, run.now - since - slack)
    return before, look_up(table, row, run.until - since + slack) - before


@inner
def _when(times: Array, course: Array, level: float) -> float:
    """By bisection, which unlike a table of the inverse stays exact where a course levels off."""
    low, high = 0, len(times) - 1
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if course[middle] <= level else (low, middle)
    share = (level - course[low]) / max(course[high] - course[low], 1e-300)
    return times[low] + (times[high] - times[low]) * min(max(share, 0.0), 1.0)


@inner
def _own_left(times: Array, course: Array, run: Run, since: float, node: int) -> tuple[float, float]:
    before = _when(course, times, own_delay(run.waking, node, run.cascade, since, run.now))
    return before, _when(course, times, own_delay(run.waking, node, run.cascade, since, run.until)) - before


@inner
def _arrive(
    frontier: Frontier, run: Run, parent: int, node: int, since: float, delay: float, own: bool
) -> None:
    time = since + delay
    if own:
        time = common_time(
            run.waking, node, run.cascade, own_time(run.waking, node, run.cascade, since) + delay
        )
    time = min(max(time, run.now, since), run.until)
    if time < frontier.due[node]:
        _schedule(frontier, node, time)
    if len(frontier.trace):
        frontier.trace[0, 0] += 1
        row = frontier.trace[min(int(frontier.trace[0, 0]), len(frontier.trace) - 1)]
        row[0], row[1], row[2] = run.number, parent, node
        row[3] = time - (run.now if parent < 0 else max(since, run.now))


@inner
def _schedule_scaled_edges(
    edges: Edges,
    table: Table,
    frontier: Frontier,
    run: Run,
    node: int,
    since: float,
    weight: float,
    rng: np.random.Generator,
) -> int:
    """`_pull` for edges with delay scales, whose bounds already include their cumulative kernels."""
    entry = edges.offsets[node]
    stop = edges.offsets[node + 1]
    step_count = 1
    weight *= run.factors[0]
    boost = max(run.boost, 1.0)
    has_own_clock = run.waking.period > 0
    max_exposure = weight * boost * run.x.sum()
    while entry < stop:
        entry, threshold = skip(edges.bound, entry, stop, max_exposure, rng)
        step_count += 1
        if entry >= stop:
            break
        target = edges.target[entry]
        needed = _needed(edges, entry, run, threshold)
        before = look_up_scaled(edges, table, entry, run.now - since)
        rise = look_up_scaled(edges, table, entry, run.until - since) - before
        frontier.fired[target] += needed < weight * rise * run.boost
        if has_own_clock:
            elapsed = own_delay(run.waking, target, run.cascade, since, run.now)
            max_delay = own_delay(run.waking, target, run.cascade, since, run.until)
            before = look_up_scaled(edges, table, entry, elapsed)
            rise = look_up_scaled(edges, table, entry, max_delay) - before
        if needed < weight * rise * boost:
            delay = np.inf
            if needed < weight * rise:
                level = (before + needed / weight) / edges.delay_norm[entry]
                delay = _when(table.values[DELAY], table.values[EDGE], level) / edges.inverse_scale[entry]
            _arrive(frontier, run, node, target, since, delay, has_own_clock and delay < np.inf)
        entry += 1
    return step_count


@inner
def _pull(
    edges: Edges,
    clock: Clock,
    frontier: Frontier,
    run: Run,
    node: int,
    since: float,
    weight: float,
    rng: np.random.Generator,
) -> int:
    """Schedule the arrivals along the edges of a node that adopted at `since`. Returns the steps taken."""
    entry, stop, steps = edges.offsets[node], edges.offsets[node + 1], 1
    if entry == stop:
        return steps
    if len(edges.inverse_scale):
        return _schedule_scaled_edges(edges, clock.cumulative, frontier, run, node, since, weight, rng)
    table, weight, own = clock.cumulative, weight * run.factors[0], run.waking.period > 0
    before, span = _left(table, EDGE, run, since, 0.0)
    common, boost = weight * span * run.boost, max(run.boost, 1.0)
    most = (
        weight * boost * run.x.sum() * (_left(table, EDGE, run, since, run.waking.period)[1] if own else span)
    )
    while entry < stop:
        entry, threshold = skip(edges.bound, entry, stop, most, rng)
        steps += 1
        if entry >= stop:
            break
        target, needed = edges.target[entry], _needed(edges, entry, run, threshold)
        entry += 1
        frontier.fired[target] += needed < common
        if own:
            before, span = _own_left(table.values[DELAY], table.values[EDGE], run, since, target)
        if needed < weight * span * boost:
            delay = look_up(clock.inverse, 0, before + needed / weight) if needed < weight * span else np.inf
            _arrive(frontier, run, node, target, since, delay, own and delay < np.inf)
    return steps


@inner
def _channel(
    edges: Edges,
    frontier: Frontier,
    run: Run,
    g: int,
    parent: int,
    times: Array,
    course: Array,
    since: float,
    before: float,
    common: float,
    widest: float,
    weight: float,
    rng: np.random.Generator,
) -> int:
    """`_pull` for a channel with this `course` from `since`, which has reached `before` and will add `common`.

    If it keeps the nodes' own clocks, it adds at most `widest`, which is otherwise 0.
    """
    row, steps, span, own = len(edges.busiest) + g, 0, common, widest > 0
    entry, stop = edges.offsets[row], edges.offsets[row + 1]
    weight *= run.peak if g < edges.tasted else run.factors[edges.factor[g - edges.tasted]]
    most = weight * max(common, widest)
    while entry < stop and most > 0:
        entry, threshold = skip(edges.bound, entry, stop, most, rng)
        steps += 1
        if entry >= stop:
            break
        target, taste = np.uint32(edges.target[entry]), 0.0 if g < edges.tasted else 1.0
        for k in range(len(run.taste) if g < edges.tasted else 0):
            taste += run.taste[k] * edges.mix[target, k]
        rate = (
            edges.bound[entry] * weight * taste * edges.activity[run.period, target] / edges.busiest[target]
        )
        entry += 1
        if threshold < rate * common:
            frontier.fired[target] += rate * common / -math.expm1(-rate * common)  # over the chance of this
        # A trace keeps the arrivals at nodes reached before, but no adopter pulls on itself.
        due = frontier.due[target]
        if threshold * weight >= rate * most or due == since or (due < since and not len(frontier.trace)):
            continue
        if own:
            before, span = _own_left(times, course, run, since, target)
        if threshold < rate * span:
            _arrive(
                frontier, run, parent, target, since, _when(times, course, before + threshold / rate), own
            )
    return steps


@inner
def _feed(
    edges: Edges,
    clock: Clock,
    frontier: Frontier,
    run: Run,
    node: int,
    since: float,
    w: float,
    rng: np.random.Generator,
) -> int:
    """`_pull` through the channels that this node's adoption feeds."""
    table, steps = clock.cumulative, 0
    for x in range(len(clock.fed)):
        g, weight = clock.fed[x], clock.strength[node, x] * clock.roles[x, int(since == 0)]
        if weight:
            weight *= w if g < edges.tasted else 1.0
            times, course = table.values[DELAY], table.values[FED + x]
            before, common = _left(table, FED + x, run, since, 0.0)
            widest = _left(table, FED + x, run, since, run.waking.period)[1] if run.waking.period else 0.0
            parent = node if clock.echoes[x] else -1
            steps += _channel(
                edges, frontier, run, g, parent, times, course, since, before, common, widest, weight, rng
            )
    return steps


@partial(compiled, _nrt=False)  # it allocates nothing, and counting references to views would slow it
def spread(
    edges: Edges,
    clock: Clock,
    starts: Starts,
    runs: Runs,
    source_effect: float,
    backward: bool,
    frontier: Frontier,
    first: int,
    sizes: Array,
    node: Array,
    time: Array,
    rng: np.random.Generator,
) -> tuple[int, int]:
    """Do runs from `first` on, while there is room and time.

    Returns the next run, and the events written or -1 for a runaway.
    """
    n, written, steps = len(edges.busiest), 0, 0
    own, boost = (1.0, source_effect) if backward else (source_effect, 1.0)
    # The fed channels' courses keep the common clock, and do not say who fed them.
    singly = starts.waking.period > 0 or len(frontier.trace) > 0
    for index in range(first, len(sizes)):
        if steps > STEPS or written + n > len(node) or (len(frontier.trace) and frontier.trace[0, 0] > ROOM):
            return index, written
        c, begin = runs.cascade[index], written
        run = Run(
            index, starts.features[c], runs.taste[index], runs.factors[index], runs.peak[index], runs.draw[index],
            starts.period[c], c, starts.waking, starts.grid[c, 0], starts.grid[c, -1], boost,
        )  # fmt: skip
        known = range(starts.offsets[c], starts.offsets[c + 1])
        for event in known:
            frontier.due[starts.node[event]] = -1.0
        for event in known:
            since = starts.time[event]
            steps += _pull(edges, clock, frontier, run, starts.node[event], since, 1.0 if since else own, rng)
            if singly:
                steps += _feed(edges, clock, frontier, run, starts.node[event], since, starts.weight[c], rng)
        for g, kind in enumerate(clock.kind):
            times, course, widest, weight = starts.grid[c], starts.courses[c, g], 0.0, 1.0
            common = course[-1]
            if singly and kind == FED:
                continue
            if starts.waking.period and kind == OWN:
                times, course = starts.own_grid[c], starts.own_courses[c, g]
                widest = course[-1] - _when(course, times, run.now - starts.waking.period)
                weight = starts.weight[c] if g < edges.tasted else 1.0
                common = common / weight if weight else 0.0
            steps += _channel(
                edges, frontier, run, g, -1, times, course, 0.0, 0.0, common, widest, weight, rng
            )
        while frontier.heap[0]:
            if steps > RUNAWAY + len(edges.target):
                return index, -1
            reached = _earliest(frontier)
            since = frontier.due[reached]
            node[written], time[written] = reached, since
            written += 1
            steps += _pull(edges, clock, frontier, run, reached, since, 1.0, rng)
            steps += _feed(edges, clock, frontier, run, reached, since, starts.weight[c], rng)
        for event in known:
            frontier.due[starts.node[event]] = np.inf
        for event in range(begin, written):
            frontier.due[node[event]] = np.inf
        if backward:
            written = _keep_fired(frontier, node, begin, written)
            for event in known:
                frontier.fired[starts.node[event]] = 0
        sizes[index] = written - begin
    return len(sizes), written


@inner
def _keep_fired(frontier: Frontier, node: Array, begin: int, stop: int) -> int:
    """Where sources pull less than others, some nodes pass a message on in time but could not start it."""
    for event in range(begin, stop):
        node[begin] = node[event]
        begin += frontier.fired[node[event]] > 0
        frontier.fired[node[event]] = 0
    return begin
