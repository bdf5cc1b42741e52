"""Moves on the cause of each adoption of one target."""

from __future__ import annotations

import math

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.risk_sets import bisect
from tcascade.hazard.mcmc.state import NO_PARENT
from tcascade.hazard.mcmc.steps.target_context import (
    SweepContext,
    compute_rate,
    draw_index,
    get_entries,
    get_part_feature,
    normalize_log_weights,
)
from tcascade.runtime.compiled import inner


@inner
def draw_parents(context: SweepContext, target: int, rng: np.random.Generator) -> None:
    """Draw each adoption's parent, if any, and the part of its rate, given all the rates."""
    state = context.state
    workspace = context.workspace
    first = context.adoptions.offsets[target]
    remainder = workspace.values
    for index in range(context.adoptions.offsets[target + 1] - first):
        adoption = np.uint64(first + index)
        if state.parent[adoption] != NO_PARENT:
            state.transmission_count[state.parent[adoption]] = 0
        state.parent[adoption] = NO_PARENT
        has_edges = workspace.hazard[index] > workspace.baseline_hazard[index]
        remainder[index] = (
            rng.random() * workspace.hazard[index] - workspace.baseline_hazard[index] if has_edges else -1.0
        )
    for pair in workspace.active[1 : workspace.active[0] + 1]:
        parts = state.rates[pair]
        d = state.delay_class[pair]
        for entry in get_entries(context, pair):
            adoption = np.uint64(context.pairs.entry_adoption[entry])
            offset = np.uint32(context.pairs.entry_adoption[entry] - first)
            kernel = context.tables.kernel.hazard[context.pairs.entry_bin[entry], d]
            before = remainder[offset]
            remainder[offset] -= compute_rate(context, np.int64(adoption), pair, parts) * kernel
            if before >= 0 > remainder[offset]:
                state.parent[adoption] = pair
                state.parent_entry[adoption] = entry
                state.component[adoption] = _draw_part(context, np.int64(adoption), pair, parts, rng)
                state.transmission_count[pair] += 1


@inner
def _draw_part(
    context: SweepContext, adoption: int, pair: int, parts: Array, rng: np.random.Generator
) -> int:
    if len(parts) == 1:
        return 0
    weights = context.workspace.part_values
    total = 0.0
    for part in range(len(parts)):
        weights[part] = parts[part] * get_part_feature(context, adoption, pair, part)
        total += weights[part]
    return draw_index(weights, total, rng)


@inner
def redraw_single_parents(context: SweepContext, target: int, rng: np.random.Generator) -> None:
    """Move adoptions among the baseline and the pairs that have caused nothing else.

    The existence, delay class and rate of those pairs are summed out, so an edge that rests on one adoption
    appears, vanishes or changes its source in a single step.
    """
    state = context.state
    tables = context.tables
    pairs = context.pairs
    first = context.adoptions.offsets[target]
    for adoption in range(first, context.adoptions.offsets[target + 1]):
        parent = state.parent[adoption]
        if parent != NO_PARENT and state.transmission_count[parent] > 1:
            continue
        baseline = context.workspace.baseline_hazard[adoption - first]
        remainder = rng.random() * (baseline + tables.single_hazard[adoption]) - baseline
        proposed = NO_PARENT
        entry = 0
        if remainder >= 0:
            for index in range(pairs.adoption_offsets[adoption], pairs.adoption_offsets[adoption + 1]):
                entry = pairs.adoption_entry[index]
                remainder -= (
                    np.float64(tables.silent_probability[pairs.adoption_pair[index]])
                    * tables.entry_hazard[entry]
                )
                if remainder < 0:
                    proposed = pairs.adoption_pair[index]
                    break
        if proposed == parent or (proposed != NO_PARENT and state.transmission_count[proposed] > 0):
            continue
        if parent != NO_PARENT:
            state.transmission_count[parent] = 0
        state.parent[adoption] = proposed
        if proposed != NO_PARENT:
            state.transmission_count[proposed] = 1
            state.parent_entry[adoption] = entry
            state.component[adoption] = _draw_single_part(context, adoption, proposed, entry, rng)


@inner
def _draw_single_part(
    context: SweepContext, adoption: int, pair: int, entry: int, rng: np.random.Generator
) -> int:
    tables = context.tables
    if len(tables.part_shape) == 1:
        return 0
    weights = context.workspace.class_weight
    for d in range(len(weights)):
        weights[d] = tables.log_zero_count[pair, d]
    normalize_log_weights(weights)
    mean_rates = context.workspace.part_values
    for part in range(len(mean_rates)):
        mean_rates[part] = 0.0
        for d in range(len(weights)):
            kernel = tables.kernel.hazard[context.pairs.entry_bin[entry], d]
            mean_rates[part] += weights[d] * tables.part_shape[part] * tables.scale[pair, part, d] * kernel
    return _draw_part(context, adoption, pair, mean_rates, rng)


@inner
def link_children(context: SweepContext, target: int) -> None:
    """Fill `workspace.first_child` and `workspace.next_child`, for the pairs that have transmissions."""
    parents = context.state.parent
    workspace = context.workspace
    first = context.adoptions.offsets[target]
    stop = context.adoptions.offsets[target + 1]
    first_pair = context.pairs.offsets[target]
    for adoption in range(first, stop):
        if parents[adoption] != NO_PARENT:
            workspace.first_child[parents[adoption] - first_pair] = -1
    for adoption in range(stop - 1, first - 1, -1):
        if parents[adoption] != NO_PARENT:
            workspace.next_child[adoption - first] = workspace.first_child[parents[adoption] - first_pair]
            workspace.first_child[parents[adoption] - first_pair] = adoption - first


@inner
def weigh_classes(context: SweepContext, first_adoption: int, pair: int, child: int, entries: Array) -> float:
    """Set `class_weight` to the posterior of the pair's delay class, given the children linked from `child`.

    `entries` has the pair's entry for each child. The rates are summed out, and `part_values` gets the children's
    count in each part. Returns the log of the sum of the unnormalized weights.
    """
    tables = context.tables
    workspace = context.workspace
    weights = workspace.class_weight
    row = np.uint64(pair)
    for d in range(len(weights)):
        weights[d] = tables.log_zero_count[row, d]
    for part in range(len(workspace.part_values)):
        workspace.part_values[part] = 0.0
    while child >= 0:
        workspace.part_values[context.state.component[first_adoption + child]] += 1
        delay_bin = context.pairs.entry_bin[np.uint32(entries[child])]
        for d in range(len(weights)):
            weights[d] += tables.kernel.log_hazard[delay_bin, d]
        child = workspace.next_child[child]
    for part in range(len(workspace.part_values)):
        count = workspace.part_values[part]
        for d in range(len(weights) if count else 0):
            weights[d] += count * tables.log_scale[row, part, d]
    return normalize_log_weights(weights)


@inner
def swap_rivals(context: SweepContext, target: int, rng: np.random.Generator) -> int:
    """Propose to hand all of an edge's transmissions to a pair that has none and that preceded them all.

    Sources that nearly always adopt together cannot trade places one adoption at a time. Returns the number
    of accepted swaps.
    """
    state = context.state
    pairs = context.pairs
    workspace = context.workspace
    first = context.adoptions.offsets[target]
    first_pair = pairs.offsets[target]
    accepted_count = 0
    for adoption in range(first, context.adoptions.offsets[target + 1]):
        holder = state.parent[adoption]
        head = adoption - first
        if (
            holder == NO_PARENT
            or workspace.first_child[holder - first_pair] != head
            or workspace.next_child[head] < 0
        ):
            continue
        option_count = pairs.adoption_offsets[adoption + 1] - pairs.adoption_offsets[adoption]
        rival = pairs.adoption_pair[pairs.adoption_offsets[adoption] + int(rng.random() * option_count)]
        if state.transmission_count[rival] > 0:
            continue
        log_ratio = _match_rival_entries(context, first, head, holder, rival)
        if log_ratio == -np.inf:
            continue
        for is_rival in range(2):
            pair = rival if is_rival else holder
            entries = workspace.rival_entry if is_rival else state.parent_entry[first:]
            log_weight = weigh_classes(context, first, pair, head, entries)
            log_weight += context.tables.log_odds[pair] - context.tables.silent_hazard[pair]
            log_ratio += log_weight if is_rival else -log_weight
        if log_ratio > -rng.standard_exponential():
            accepted_count += 1
            state.transmission_count[rival] = state.transmission_count[holder]
            state.transmission_count[holder] = 0
            workspace.first_child[rival - first_pair] = head
            child = head
            while child >= 0:
                state.parent[first + child] = rival
                state.parent_entry[first + child] = workspace.rival_entry[child]
                child = workspace.next_child[child]
    return accepted_count


@inner
def _match_rival_entries(
    context: SweepContext, first_adoption: int, child: int, holder: int, rival: int
) -> float:
    """Fill `rival_entry`, and return the log ratio of the two pairs' features, or -inf if an entry is missing."""
    entry = context.pairs.entry_offsets[rival]
    stop = context.pairs.entry_offsets[rival + 1]
    log_ratio = 0.0
    while child >= 0:
        adoption = first_adoption + child
        entry = bisect(context.pairs.entry_adoption, entry, stop, adoption)
        if entry == stop or context.pairs.entry_adoption[entry] != adoption:
            return -np.inf
        part = context.state.component[adoption]
        ratio = get_part_feature(context, adoption, rival, part) / get_part_feature(
            context, adoption, holder, part
        )
        if ratio != 1:
            log_ratio += math.log(ratio)
        context.workspace.rival_entry[child] = entry
        child = context.workspace.next_child[child]
    return log_ratio
