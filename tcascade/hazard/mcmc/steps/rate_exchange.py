"""Moving hazard between two causes of one target, with the adoptions' causes summed out.

Causes that overlap trade adoptions slowly under Gibbs sampling, the more so the more adoptions they share. A cause
is a channel or an edge. Its *size* is its rate over its posterior scale, which is Gamma(shape) but for the log
hazards. A move keeps the sum of two sizes, and redraws the first one's fraction by slice sampling.
"""

from __future__ import annotations

import math

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.mcmc.steps.target_context import SweepContext, compute_rate, draw_index, get_entries
from tcascade.runtime.compiled import inner

ADOPTIONS_PER_EXCHANGE = 40  # a target with fewer adoptions mixes well without this move
MAX_EXCHANGE_COUNT = 4
MAX_SHRINK_STEPS = 20
PRODUCT_LENGTH = 16  # ratios that are multiplied before one logarithm is taken


@inner
def exchange_rates(context: SweepContext, target: int, rng: np.random.Generator) -> None:
    """Pick one cause by its size and one uniformly, so that a move does not change the probability of its pair."""
    workspace = context.workspace
    adoptions = context.adoptions
    first = adoptions.offsets[target]
    adoption_count = adoptions.offsets[target + 1] - first
    channel_count = len(workspace.channel_rates)
    sizes = workspace.cause_sizes[: channel_count + workspace.active[0]]
    if adoption_count < ADOPTIONS_PER_EXCHANGE or len(sizes) < 2:
        return
    total_size = 0.0
    for cause in range(len(sizes)):
        sizes[cause] = _compute_size(context, target, cause)
        total_size += sizes[cause]
    edge_shape = 0.0
    for shape in context.tables.part_shape:
        edge_shape += shape
    for _ in range(min(adoption_count // ADOPTIONS_PER_EXCHANGE, MAX_EXCHANGE_COUNT)):
        one = draw_index(sizes, total_size, rng)
        other = (one + 1 + int(rng.random() * (len(sizes) - 1))) % len(sizes)
        pair_size = sizes[one] + sizes[other]
        if min(sizes[one], sizes[other]) < 1e-200:
            continue
        for side in range(2):
            cause = other if side else one
            _fill_hazard(
                context,
                target,
                cause,
                pair_size / sizes[cause],
                workspace.cause_hazards[side, :adoption_count],
            )
        slopes = workspace.values[:adoption_count]
        for index in range(adoption_count):
            slopes[index] = (
                workspace.cause_hazards[0, index] - workspace.cause_hazards[1, index]
            ) / workspace.hazard[index]
        one_shape = adoptions.channel_shape[one] if one < channel_count else edge_shape
        other_shape = adoptions.channel_shape[other] if other < channel_count else edge_shape
        logit = _draw_logit(slopes, math.log(sizes[one] / sizes[other]), one_shape, other_shape, rng)
        for side in range(2):
            cause = other if side else one
            size = pair_size / (1 + math.exp(logit if side else -logit))
            _scale_cause(context, target, cause, size / sizes[cause])
            change = (size - sizes[cause]) / pair_size
            baseline_change = change * (cause < channel_count)
            sizes[cause] = size
            for index in range(adoption_count):
                workspace.hazard[index] += change * workspace.cause_hazards[side, index]
                workspace.baseline_hazard[index] += baseline_change * workspace.cause_hazards[side, index]
        for index in range(adoption_count):  # rounding may not make a hazard negative
            workspace.baseline_hazard[index] = max(workspace.baseline_hazard[index], adoptions.min_hazard)
            workspace.hazard[index] = max(workspace.hazard[index], workspace.baseline_hazard[index])


@inner
def _compute_size(context: SweepContext, target: int, cause: int) -> float:
    """Causes are numbered as the channels and then the active pairs."""
    state = context.state
    channel_count = len(context.workspace.channel_rates)
    if cause < channel_count:
        rate = context.adoptions.channel_prior_rate[cause] + context.adoptions.channel_exposure[target, cause]
        return state.channel_rates[target, cause] * rate
    pair = context.workspace.active[1 + cause - channel_count]
    size = 0.0
    for part in range(state.rates.shape[1]):
        size += state.rates[pair, part] / context.tables.scale[pair, part, state.delay_class[pair]]
    return size


@inner
def _fill_hazard(context: SweepContext, target: int, cause: int, factor: float, hazard: Array) -> None:
    """Set `hazard` to `factor` times the cause's hazard at each of the target's adoptions."""
    first = context.adoptions.offsets[target]
    channel_count = len(context.workspace.channel_rates)
    if cause < channel_count:
        rate = factor * context.state.channel_rates[target, cause]
        for index in range(len(hazard)):
            hazard[index] = (
                rate * context.adoptions.channel_hazard[np.uint64(first + index), np.uint64(cause)]
            )
        return
    pair = context.workspace.active[1 + cause - channel_count]
    d = context.state.delay_class[pair]
    for index in range(len(hazard)):
        hazard[index] = 0.0
    for entry in get_entries(context, pair):
        adoption = context.pairs.entry_adoption[entry]
        kernel = context.tables.kernel.hazard[context.pairs.entry_bin[entry], d]
        hazard[np.uint32(adoption - first)] = (
            factor * kernel * compute_rate(context, adoption, pair, context.state.rates[pair])
        )


@inner
def _scale_cause(context: SweepContext, target: int, cause: int, factor: float) -> None:
    state = context.state
    channel_count = len(context.workspace.channel_rates)
    if cause < channel_count:
        state.channel_rates[target, cause] *= factor
        context.workspace.channel_rates[cause] = max(state.channel_rates[target, cause], 1e-12)
        return
    for part in range(state.rates.shape[1]):
        state.rates[context.workspace.active[1 + cause - channel_count], part] *= factor


@inner
def _draw_logit(
    slopes: Array, logit: float, one_shape: float, other_shape: float, rng: np.random.Generator
) -> float:
    """One slice step on the logit of a fraction f with density Beta(f) * Π(1 + slope * (f - current f))."""
    fraction = 1 / (1 + math.exp(-logit))
    log_prior = -one_shape * math.log1p(math.exp(-logit)) - other_shape * math.log1p(math.exp(logit))
    threshold = log_prior - rng.standard_exponential()
    width = min(3 + 3 / min(one_shape, other_shape), 100.0)
    low = logit - width * rng.random()
    high = low + width
    for _ in range(MAX_SHRINK_STEPS):
        proposed = low + (high - low) * rng.random()
        odds = math.exp(proposed)
        change = odds / (1 + odds) - fraction
        log_density = one_shape * proposed - (one_shape + other_shape) * math.log1p(odds)
        for start in range(0, len(slopes), PRODUCT_LENGTH):
            product = 1.0
            for index in range(np.uint64(start), np.uint64(min(start + PRODUCT_LENGTH, len(slopes)))):
                product *= min(max(1 + change * slopes[index], 1e-18), 1e18)
            log_density += math.log(product)
        if log_density > threshold:
            return proposed
        if proposed < logit:
            low = proposed
        else:
            high = proposed
    return logit
