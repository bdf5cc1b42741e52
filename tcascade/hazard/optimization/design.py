"""The sparse design of a shard of targets: all that solvers and samplers see of a model."""

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.edges import total_exposure
from tcascade.hazard.likelihood.risk_sets import Events, RiskSets, Spells
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.hazard.model.spec import pair_factors
from tcascade.hazard.optimization.scales import Conditions, Scales
from tcascade.hazard.optimization.steps import between
from tcascade.runtime.compiled import compiled, inner

CANCELLATION = 1e-6  # a difference this small beside its total has lost too many digits


class Design(NamedTuple):
    """A row is an event to explain, a candidate is a possible edge, and an entry joins the two.

    With rates α, row r has the hazard Σ value · (features[r] ∘ mapped[j]) · α_j over its entries, plus
    baseline[r] times its target's baseline rates; the exposure is Σ exposure[j] · α_j, plus the baseline one.
    """

    targets: Array  # (T,)
    candidate_offsets: Array  # (T + 1,)
    source: Array  # (J,)
    exposure: Array  # (J, K)
    mapped: Array  # (J, K)
    row_offsets: Array  # (T + 1,)
    spell: Array  # (R,)
    features: Array  # (R, K)
    entry_offsets: Array  # (R + 1,)
    candidate: Array  # (entries,)
    value: Array  # (entries,)
    baseline: Array  # (R, M)
    baseline_exposure: Array  # (T, M)


def candidate_targets(design: Design) -> Array:
    return np.repeat(design.targets, np.diff(design.candidate_offsets))


class Pairs(NamedTuple):
    """Each spell of some targets with each earlier event, before any kernel is applied."""

    candidate_offsets: Array
    source: Array
    offsets: Array  # by spell, in the order of `spells.by_node`
    candidate: Array
    event: Array
    delay: Array


class Own(NamedTuple):
    """By spell, in the same order. Gathered at once, these do not wait on memory one after another."""

    cascade: Array
    adopted: Array
    active: Array
    features: Array
    baseline: Array


def _pairs_of(risk: RiskSets, shard: slice) -> Pairs:
    targets, size = np.arange(shard.start, shard.stop), risk.predecessors[risk.spells_of(shard)].sum()
    return _pairs(risk.events, risk.spells, risk.waking, risk.parents, targets, size)


def count_candidates(risk: RiskSets) -> tuple[int, int]:
    """How many candidates and entries a design of all the targets would have, at most."""
    each = (_pairs_of(risk, shard) for shard in risk.shards)
    candidates, entries = np.sum([(len(pairs.source), len(pairs.delay)) for pairs in each], axis=0)
    return int(candidates), int(entries)


def build_design(risk: RiskSets, conditions: Conditions, shard: slice) -> Design:
    events, spells, own = risk.events, risk.spells, risk.spells_of(shard)
    targets, pairs = np.arange(shard.start, shard.stop), _pairs_of(risk, shard)
    start = None
    if risk.starts_late:
        start = np.repeat(spells.start[own], np.diff(pairs.offsets)) - events.time[pairs.event]
    hazard, exposure = (
        np.require(each, float, ["C", "W"]) for each in conditions.clock.spell(start, pairs.delay)
    )
    ends = (pairs.source, np.repeat(targets, np.diff(pairs.candidate_offsets)))
    width = conditions.scales.features.shape[1]
    count = 1.0 if conditions.baseline.shape[1] else None
    weight, mapped = pair_factors(risk.cascades, *ends, width, conditions.w, conditions.h, count)
    scales, cascade = conditions.scales, spells.cascade[own]
    active = scales.activity[spells.node[own], scales.period[cascade]]
    features, baseline = scales.features.take(cascade, 0), conditions.baseline.take(own, 0)
    own_spells = Own(cascade, spells.adopted[own], active, features, baseline)
    exposure = _exposures(events, spells.node_offsets, scales, targets, pairs, own_spells, exposure)
    if conditions.h:
        exposure *= mapped
    rows, entry_offsets, candidate, value = _rows(pairs, own_spells, scales.pull, hazard, weight, mapped)
    row_offsets = np.searchsorted(spells.node[own[rows]], np.append(targets, shard.stop))
    return Design(
        *(targets, pairs.candidate_offsets, pairs.source, exposure, mapped),
        *(row_offsets, own[rows], features.take(rows, 0), entry_offsets, candidate, value),
        *(baseline.take(rows, 0), conditions.baseline_exposure[targets]),
    )


@compiled
def _pairs(
    events: Events, spells: Spells, waking: Waking, graph: tuple[Array, Array], targets: Array, size: int
) -> Pairs:
    parent_offsets, parents = graph
    unseen, barred = -1, -2
    default = barred if len(parent_offsets) else unseen
    slot = np.full(len(spells.node_offsets) - 1, default, np.int32)
    source, candidate, event = np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.uint32)
    delay, candidate_offsets = np.empty(size), np.zeros(len(targets) + 1, np.int64)
    base = spells.node_offsets[targets[0]]
    offsets = np.zeros(spells.node_offsets[targets[-1] + 1] - base + 1, np.int64)
    n = found = np.uint64(0)
    for t, i in enumerate(targets):
        allowed = parents[parent_offsets[i] : parent_offsets[i + 1]] if default == barred else parents
        for j in allowed:
            slot[j] = unseen
        slot[i] = barred
        for at in range(spells.node_offsets[i], spells.node_offsets[i + 1]):
            s = spells.by_node[at]
            c, stop = spells.cascade[s], spells.stop[s]
            for e in range(np.uint64(events.offsets[c]), np.uint64(spells.earlier[s])):
                j = np.uint32(events.node[e])
                place = slot[j]
                new, source[found] = place == unseen, j  # written either way, and kept only if it counts
                slot[j] = place = np.int32(found) if new else place
                candidate[n], event[n], delay[n] = place, e, own_delay(waking, i, c, events.time[e], stop)
                found, n = found + np.uint64(new), n + np.uint64(place >= 0)
            offsets[at - base + 1] = n
        candidate_offsets[t + 1] = found
        for j in allowed if default == barred else source[candidate_offsets[t] : found]:
            slot[j] = default
        slot[i] = default
    return Pairs(candidate_offsets, source[:found], offsets, candidate[:n], event[:n], delay[:n])


@compiled
def _exposures(
    events: Events, bounds: Array, scales: Scales, targets: Array, pairs: Pairs, spells: Own, exposure: Array
) -> Array:
    """Each source's total, less its tails in the cascades that it shares with the target, plus the spells."""
    count, width, base = len(pairs.source), spells.features.shape[1], bounds[targets[0]]
    # Whoever is no candidate adds to a spare place, which is faster than asking.
    result, tails, met = np.empty((count, width)), np.zeros(count + 1), np.empty(count)
    slot = np.full(len(bounds) - 1, count, np.uint32)
    for t, i in enumerate(targets):
        candidates, own = between(pairs.candidate_offsets, t), range(bounds[i] - base, bounds[i + 1] - base)
        cascades = spells.cascade[own.start : own.stop]
        for j in candidates:
            slot[np.uint32(pairs.source[j])] = j
        for k in range(width):
            for j in candidates:
                source, tails[j], met[j] = np.uint32(pairs.source[j]), 0.0, 0.0
                result[j, k] = total_exposure(scales.totals, scales.activity, source, i, k)
            for s in own:
                scale = spells.active[s] * spells.features[s, k]
                for e in between(events.offsets, spells.cascade[s]):
                    tails[slot[np.uint32(events.node[e])]] += scale * scales.tail[e]
                for n in between(pairs.offsets, s):
                    met[np.uint32(pairs.candidate[n])] += scale * scales.pull[pairs.event[n]] * exposure[n]
            for j in candidates:
                rest = result[j, k] - tails[j]
                if rest < CANCELLATION * result[j, k]:
                    rest = _unshared(events, scales, cascades, pairs.source[j], i, k)
                result[j, k] = rest + met[j]
        for j in candidates:
            slot[np.uint32(pairs.source[j])] = count
    return result


@inner
def _unshared(events: Events, scales: Scales, own: Array, source: int, target: int, k: int) -> float:
    """The direct sum over the source's cascades that are not among the target's `own`, which are sorted."""
    total = 0.0
    for n in between(events.node_offsets, source):
        e = events.by_node[n]
        c = events.cascade[e]
        if own[min(np.searchsorted(own, c), len(own) - 1)] != c:
            total += scales.activity[target, scales.period[c]] * scales.tail[e] * scales.features[c, k]
    return total


@compiled
def _rows(
    pairs: Pairs, spells: Own, pull: Array, hazard: Array, weight: Array, mapped: Array
) -> tuple[Array, Array, Array, Array]:
    """Keep the entries with some hazard, and the spells whose events something can explain."""
    _, adopted, active, features, baseline = spells
    spell, entry_offsets = np.empty(len(adopted), np.int64), np.zeros(len(adopted) + 1, np.int64)
    candidate, value, rows, kept = np.empty(len(hazard), np.int32), np.empty(len(hazard)), 0, np.uint64(0)
    for s in range(len(adopted)):
        if not adopted[s]:
            continue
        for n in between(pairs.offsets, s):
            j = np.uint32(pairs.candidate[n])
            candidate[kept] = j
            value[kept] = entry = hazard[n] * pull[pairs.event[n]] * active[s] * weight[j]
            for k in range(mapped.shape[1]):
                if entry * features[s, k] * mapped[j, k] > 0:
                    kept += np.uint64(1)
                    break
        explained = np.int64(kept) > entry_offsets[rows]
        for m in range(baseline.shape[1]):
            explained |= baseline[s, m] > 0
        if explained:
            spell[rows], entry_offsets[rows + 1] = s, kept
            rows += 1
    return spell[:rows], entry_offsets[: rows + 1], candidate[:kept], value[:kept]
