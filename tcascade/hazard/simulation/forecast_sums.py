"""The compiled sums behind a forecast.

A row's exposure is the kernel's cumulative hazard over the time left, times the frailty. A spread is a
variance over the squared mean. If the edges have delay scales, each entry of a row has its own exposure.
"""

import math
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.tables import look_up
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.hazard.simulation.starts import Starts
from tcascade.hazard.simulation.tables import DELAY, EDGE, FED, Clock, Edges, edge_rate, look_up_scaled
from tcascade.runtime.compiled import compiled, inner

NEGLIGIBLE = (3e-5, 2e-7)  # a relayed chance of firing, in the first pass and in the second


class Doubt(NamedTuple):
    """For each entry of the nodes' rows."""

    rarity: Array  # one over the probability that the edge exists
    spread: Array  # of the rate, given that it does


class Tally(NamedTuple):
    """Sums over the runs, for each node but for the last."""

    reached: Array
    exposure: Array
    squares: Array
    fired: Array
    fed: Array  # (X, factors) what new events add to the fed channels, times the factors
    # (entries, 2) the exposure and its square for each entry of the nodes' rows. It has rows only if the edges
    # have delay scales, and `exposure` and `squares` then have the time left in place of the cumulative kernel.
    edge_moments: Array


@compiled
def tally_runs(
    tally: Tally,
    edges: Edges,
    clock: Clock,
    until: float,
    factors: Array,
    sizes: Array,
    node: Array,
    time: Array,
) -> None:
    first = 0
    is_scaled = len(edges.inverse_scale) > 0
    table_row = DELAY if is_scaled else EDGE
    for run, size in enumerate(sizes):
        for event in range(first, first + size):
            exposure = factors[run, 0] * look_up(clock.cumulative, table_row, until - time[event])
            tally.reached[node[event]] += 1
            tally.exposure[node[event]] += exposure
            tally.squares[node[event]] += exposure * exposure
            if is_scaled:
                for entry in range(edges.offsets[node[event]], edges.offsets[node[event] + 1]):
                    exposure = factors[run, 0] * look_up_scaled(
                        edges, clock.cumulative, entry, until - time[event]
                    )
                    tally.edge_moments[entry, 0] += exposure
                    tally.edge_moments[entry, 1] += exposure * exposure
        for x in range(len(clock.fed) if size else 0):
            load = 0.0
            for event in range(first, first + size):
                if clock.strength[node[event], x]:
                    load += clock.strength[node[event], x] * look_up(
                        clock.cumulative, FED + x, until - time[event]
                    )
            for k in range(factors.shape[1]):
                tally.fed[x, k] += load * clock.roles[x, 0] * factors[run, k]
        first += size


@inner
def mean_pace(waking: Waking, node: int, c: int, now: float, until: float) -> float:
    """Of a node's own clock. To first order, it multiplies an exposure by the common one."""
    return own_delay(waking, node, c, now, until) / (until - now) if waking.period and until > now else 1.0


@inner
def _add_entry(
    sums: Array,
    edges: Edges,
    doubt: Doubt,
    x: Array,
    period: int,
    entry: int,
    weight: float,
    weight_spread: float,
    exposure: float,
    spread: float,
) -> None:
    """Add the firings of one entry, whose source adopts `weight` times a run, each time with a Gamma exposure.

    The columns of `sums` are each target's firings, its cumulative hazard, and that hazard's variance across
    the posterior.
    """
    rarity, own, target = doubt.rarity[entry], doubt.spread[entry], np.uint32(edges.target[entry])
    expected, mixed = edge_rate(edges, entry, x, period) * exposure, (1 + spread) * (1 + own) - 1
    z = expected * rarity
    if z * (1 + mixed) < 0.2:
        elasticity = 1 / (1 + z * (1 + mixed) / 2)
        firings = weight * expected * elasticity
    else:
        fires = -math.expm1(-math.log1p(z * mixed) / mixed if mixed > 1e-9 else -z)
        elasticity, firings = z * (1 - fires) / ((1 + z * mixed) * fires), weight * fires / rarity
    hazard = odds = firings
    if firings > 0.02:
        missed = max(1 - firings, 1e-9)
        hazard, odds = -math.log(missed), firings / missed
    sums[target, 0] += firings
    sums[target, 1] += hazard
    sums[target, 2] += odds * odds * ((1 + weight_spread) * (1 + own * elasticity * elasticity) * rarity - 1)


@inner
def _add_row(
    sums: Array,
    edges: Edges,
    doubt: Doubt,
    x: Array,
    period: int,
    row: int,
    weight: float,
    weight_spread: float,
    exposure: float,
    spread: float,
    least: float,
) -> None:
    """Call `_add_entry` with one `exposure` for each entry of `row` whose bound on firings reaches `least`."""
    scale = weight * exposure * x.sum()
    for entry in range(edges.offsets[row], edges.offsets[row + 1]):
        if edges.bound[entry] * scale < least:
            break
        _add_entry(sums, edges, doubt, x, period, entry, weight, weight_spread, exposure, spread)


@compiled
def expected_firings(
    edges: Edges,
    clock: Clock,
    starts: Starts,
    c: int,
    source_effect: float,
    frailty: float,
    spread: float,
    channels: Array,
    doubt: Doubt,
    tally: Tally,
    runs: int,
    trusted: int,
) -> tuple[Array, Array]:
    """Each node's probability, and its cumulative hazard's coefficient of variation across the posterior.

    `channels` is the cumulative hazard that each node can expect of them.
    """
    n, x, period = len(edges.busiest), starts.features[c], starts.period[c]
    now = starts.grid[c, 0]
    until = starts.grid[c, -1]
    table = clock.cumulative
    count = tally.reached.sum() + 1
    is_scaled = len(edges.inverse_scale) > 0
    usual = frailty * look_up(table, DELAY if is_scaled else EDGE, (until - now) / 2)
    usual_square = (tally.squares.sum() + usual**2 * (1 + spread)) / count
    usual, direct = (tally.exposure.sum() + usual) / count, np.zeros((n, 3))
    for i in range(n):
        direct[i, 0] = direct[i, 1] = channels[i]
    for event in range(starts.offsets[c], starts.offsets[c + 1]):
        since = starts.time[event]
        if is_scaled:
            multiplier = frailty * (1.0 if since else source_effect)
            for entry in range(edges.offsets[starts.node[event]], edges.offsets[starts.node[event] + 1]):
                left = look_up_scaled(edges, table, entry, until - since)
                left -= look_up_scaled(edges, table, entry, now - since)
                _add_entry(direct, edges, doubt, x, period, entry, 1.0, 0.0, multiplier * left, spread)
            continue
        left = look_up(table, EDGE, until - since) - look_up(table, EDGE, now - since)
        exposure = frailty * (1.0 if since else source_effect) * left
        _add_row(direct, edges, doubt, x, period, starts.node[event], 1.0, 0.0, exposure, spread, 0.0)
    probability, doubted, variation = tally.reached / runs, np.zeros(n), np.zeros(n)
    for least in NEGLIGIBLE:  # the second pass relays through nodes that no run reached
        sums = direct.copy()
        for j in range(n):
            if probability[j] and usual and is_scaled:
                # As below, each node has one pseudo-observation, here at the mean time left of all events.
                time_left = min(usual / frailty, until - now)
                sample_count = tally.reached[j] + 1
                bound_factor = probability[j] * frailty * x.sum()
                for entry in range(edges.offsets[j], edges.offsets[j + 1]):
                    if edges.bound[entry] * bound_factor < least:
                        break
                    prior = frailty * look_up_scaled(edges, table, entry, time_left)
                    prior_square = prior**2 * usual_square / usual**2
                    exposure = (tally.edge_moments[entry, 0] + prior) / sample_count
                    if exposure**2 > 0:
                        mixed = (tally.edge_moments[entry, 1] + prior_square) / sample_count / exposure**2 - 1
                        _add_entry(
                            sums, edges, doubt, x, period, entry, probability[j], doubted[j], exposure, mixed
                        )
            elif probability[j] and usual:
                exposure = (tally.exposure[j] + usual) / (tally.reached[j] + 1)
                mixed = (tally.squares[j] + usual_square) / (tally.reached[j] + 1) / exposure**2 - 1
                _add_row(sums, edges, doubt, x, period, j, probability[j], doubted[j], exposure, mixed, least)
        for i in range(n):
            count = tally.reached[i]
            pace = mean_pace(starts.waking, i, c, now, until)
            smooth = min(sums[i, 0] * pace * (count + 1) / (tally.fired[i] * pace + 1), 1.0)
            trust = max(count / (count + trusted), (count / runs) ** 2)
            p = probability[i] = trust * count / runs + (1 - trust) * smooth
            variation[i] = math.sqrt(sums[i, 2]) / sums[i, 1] if sums[i, 1] > 0 else 0.0
            doubted[i] = min((variation[i] * (1 - p / 2)) ** 2, 1 / p - 1) if p else 0.0
        for event in range(starts.offsets[c], starts.offsets[c + 1]):
            probability[starts.node[event]] = 0.0
    return probability, variation
