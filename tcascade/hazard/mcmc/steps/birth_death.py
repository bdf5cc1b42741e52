"""Metropolis-Hastings moves that add or remove a whole edge, with the adoptions' causes summed out."""

from __future__ import annotations

import math

import numpy as np

from tcascade.hazard.mcmc.steps.target_context import (
    SweepContext,
    add_edge_hazard,
    compute_rate,
    draw_index,
    get_entries,
    normalize_log_weights,
)
from tcascade.runtime.compiled import inner

UNIFORM_CLASS_SHARE = 0.05  # of the proposal for a new edge's delay class
MAX_NEWTON_STEPS = 8
MAX_LOG_ODDS = 60.0


@inner
def propose_births_and_deaths(context: SweepContext, target: int, rng: np.random.Generator) -> int:
    """Visit each pair with its proposal probability, list the active pairs, and return how many changed."""
    state = context.state
    active = context.workspace.active
    first_adoption = context.adoptions.offsets[target]
    wait = rng.standard_exponential()
    active_count = 0
    accepted_count = 0
    for pair in range(np.uint64(context.pairs.offsets[target]), np.uint64(context.pairs.offsets[target + 1])):
        if state.is_active[pair]:
            is_proposed = context.birth_hazard[pair] > 0 and rng.random() < context.death_probability[pair]
        else:
            wait -= context.birth_hazard[pair]
            is_proposed = wait < 0
            if not is_proposed:
                continue
            wait = rng.standard_exponential()
        if is_proposed:
            accepted_count += _flip_edge(context, first_adoption, np.int64(pair), rng)
        if state.is_active[pair]:
            active_count += 1
            active[active_count] = pair
    active[0] = active_count
    return accepted_count


@inner
def _flip_edge(context: SweepContext, first_adoption: int, pair: int, rng: np.random.Generator) -> bool:
    """Propose the opposite of the pair's state, and return whether that was accepted.

    In units of their posterior scales, the parts of a rate sum to a Gamma(total_shape) *size* that is independent
    of their direction. A new edge takes its direction from that prior, and its size from a Gamma fitted to the
    mode of its conditional posterior.
    """
    state = context.state
    tables = context.tables
    workspace = context.workspace
    was_active = state.is_active[pair]
    if was_active:
        add_edge_hazard(context, first_adoption, pair, -1.0)
    total_shape = 0.0
    for shape in tables.part_shape:
        total_shape += shape
    _propose_classes(context, first_adoption, pair, total_shape)
    d = np.int64(state.delay_class[pair]) if was_active else draw_index(workspace.class_weight, 1.0, rng)
    direction = workspace.part_values
    size = 1e-300
    for part in range(len(direction)):
        if was_active:
            direction[part] = state.rates[pair, part] / tables.scale[pair, part, d]
        else:
            direction[part] = rng.standard_gamma(tables.part_shape[part]) if len(direction) > 1 else 1.0
        size += direction[part]
    for part in range(len(direction)):
        direction[part] *= tables.scale[pair, part, d] / size
    entry_count = 0
    for entry in get_entries(context, pair):
        adoption = context.pairs.entry_adoption[entry]
        value = (
            compute_rate(context, adoption, pair, direction)
            * tables.kernel.hazard[context.pairs.entry_bin[entry], d]
        )
        workspace.values[np.uint64(entry_count)] = (
            value / workspace.hazard[np.uint32(adoption - first_adoption)]
        )
        entry_count += 1
    ratios = workspace.values[:entry_count]
    proposal_shape, proposal_rate = _fit_size_proposal(ratios, total_shape)
    if not was_active:
        size = rng.standard_gamma(proposal_shape) / proposal_rate
    log_ratio = tables.log_odds[pair] + tables.log_zero_count[pair, d]
    log_ratio += (total_shape - proposal_shape) * math.log(size) + (proposal_rate - 1) * size
    log_ratio += (
        math.lgamma(proposal_shape) - math.lgamma(total_shape) - proposal_shape * math.log(proposal_rate)
    )
    product = 1 / workspace.class_weight[d]
    for ratio in ratios:
        product *= 1 + size * ratio
        if product > 1e100:
            log_ratio += math.log(product)
            product = 1.0
    log_ratio += math.log(product)
    average = state.flip_log_odds[pair]
    bounded = min(max(log_ratio, -MAX_LOG_ODDS), MAX_LOG_ODDS)
    state.flip_log_odds[pair] = bounded if math.isnan(average) else (average + bounded) / 2
    log_ratio += math.log(context.death_probability[pair] / context.birth_probability[pair])
    is_accepted = (-log_ratio if was_active else log_ratio) > -rng.standard_exponential()
    state.is_active[pair] = was_active != is_accepted
    if is_accepted and not was_active:
        state.delay_class[pair] = d
        for part in range(len(direction)):
            state.rates[pair, part] = direction[part] * size
    if state.is_active[pair]:
        add_edge_hazard(context, first_adoption, pair, 1.0)
    return is_accepted


@inner
def _propose_classes(context: SweepContext, first_adoption: int, pair: int, total_shape: float) -> None:
    """Set `workspace.class_weight` to approximate posterior probabilities, by filtering the rate in each class."""
    tables = context.tables
    workspace = context.workspace
    evidence = workspace.class_weight
    counts = workspace.class_counts
    class_count = len(evidence)
    for d in range(class_count):
        evidence[d] = 1.0
        counts[d] = total_shape
    if class_count == 1:
        return
    for part in range(len(tables.part_shape)):
        workspace.part_values[part] = tables.part_shape[part] / total_shape
    row = np.uint64(pair)
    for entry in get_entries(context, pair):
        adoption = context.pairs.entry_adoption[entry]
        weight = compute_rate(context, adoption, pair, workspace.part_values)
        weight /= workspace.hazard[np.uint32(adoption - first_adoption)]
        delay_bin = context.pairs.entry_bin[entry]
        for d in range(class_count):
            ratio = counts[d] * weight * tables.scale[row, 0, d] * tables.kernel.hazard[delay_bin, d]
            evidence[d] = min(evidence[d] * (1 + ratio), 1e250)
            counts[d] += ratio / (1 + ratio)
    for d in range(class_count):
        evidence[d] = math.log(evidence[d]) + tables.log_zero_count[row, d]
    normalize_log_weights(evidence)
    for d in range(class_count):
        evidence[d] = (1 - UNIFORM_CLASS_SHARE) * evidence[d] + UNIFORM_CLASS_SHARE / class_count


@inner
def _fit_size_proposal(ratios: np.ndarray, total_shape: float) -> tuple[float, float]:
    """The Gamma shape and rate that match size^total_shape * exp(-size) * Π(1 + size * ratio) at its mode."""
    mode = total_shape + len(ratios)  # Newton's method does not overshoot from above
    precision = total_shape
    for _ in range(MAX_NEWTON_STEPS):
        expected_count = 0.0
        precision = total_shape
        for ratio in ratios:
            share = 1 - 1 / (1 + mode * ratio)
            expected_count += share
            precision += share * share
        factor = precision / (mode - expected_count + precision - total_shape)
        mode *= factor
        if (1 - factor) ** 2 * precision < 0.25:
            break
    return precision, precision / mode
