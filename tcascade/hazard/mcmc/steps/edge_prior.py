"""Updates of the prior on edges, given the transmissions of each candidate pair."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.mcmc.edge_tables import compute_part_exposure
from tcascade.hazard.mcmc.state import NO_PARENT, ChainState, EdgeTables, ModelData, TargetState
from tcascade.hazard.mcmc.steps.regression import (
    Derivatives,
    project_derivatives,
    sample_intercept,
    update_coefficients,
    update_regression,
)
from tcascade.hazard.mcmc.steps.slice_sampling import sample_slice
from tcascade.hazard.model.parameters import EdgePriorParameters, compute_part_shapes
from tcascade.runtime.compiled import compiled
from tcascade.runtime.prefetch import ahead, prefetch


def count_part_transmissions(targets: TargetState, edges: Array) -> Array:
    """(len(edges), part_count) for the sorted pairs `edges`, which include every parent."""
    part_count = targets.rates.shape[1]
    if part_count == 1:
        return targets.transmission_count[edges, None].astype(float)
    children = np.flatnonzero(targets.parent != NO_PARENT)
    cells = np.searchsorted(edges, targets.parent[children]) * part_count + targets.component[children]
    return np.bincount(cells, minlength=len(edges) * part_count).reshape(-1, part_count).astype(float)


def compute_unlisted_zero_probability(
    data: ModelData, strength_effects: Array, shape_standard: Array
) -> Array:
    """(node_count,) the probability that an unlisted edge of each source causes nothing, with its odds factor."""
    assert data.unlisted is not None
    spec = data.spec
    shape = spec.priors.min_slab_shape + math.exp(shape_standard[0])
    load = (spec.min_mean_rate + np.exp(strength_effects)) * data.unlisted.exposure / shape
    return np.exp(-shape * np.log1p(load)) * spec.odds_factor


def count_unlisted_pairs(data: ModelData, prior: EdgePriorParameters) -> Array:
    """(node_count,) each source's unlisted pairs, counted in receivers of the reference odds."""
    assert data.unlisted is not None
    odds = np.exp(prior.receiver.effects)
    listed = np.bincount(data.pairs.source, odds[data.pairs.target], len(odds))
    return data.unlisted.weight * np.maximum(odds.sum() - odds - listed, 0) / data.unlisted.receiver_odds


def compute_unlisted_odds_factor(data: ModelData, pair_coefficients: Array) -> float:
    """What multiplies a sender's odds for an unlisted pair: the reference receiver and the mean covariate factor."""
    assert data.unlisted is not None
    return data.unlisted.receiver_odds * float(np.exp(data.unlisted.design @ pair_coefficients).mean())


def update_strength(
    data: ModelData, state: ChainState, rng: np.random.Generator, is_warmup: bool
) -> EdgePriorParameters:
    """Update the senders' mean rates and the slab's shape, given the edges and their classes but not their rates."""
    spec = data.spec
    prior = state.shared.edge_prior
    edges = np.flatnonzero(state.targets.is_active)
    source = data.pairs.source[edges]
    counts = count_part_transmissions(state.targets, edges)
    exposure = compute_part_exposure(
        data.pairs, edges, state.tables.kernel, state.tables.exposure_weight[edges]
    )
    exposure = exposure[np.arange(len(edges)), :, state.targets.delay_class[edges]]
    part_count = counts.shape[1]
    if data.unlisted is not None:
        unlisted_count = count_unlisted_pairs(data, prior)
        unlisted_odds = np.exp(prior.sender.effects) * compute_unlisted_odds_factor(
            data, prior.pair_coefficients
        )

    def compute_likelihood(effects: Array, standard: Array = prior.shape_standard) -> Derivatives:
        shape = compute_part_shapes(standard, part_count, spec.priors.min_slab_shape)
        excess = np.exp(effects)
        mean_rate = spec.min_mean_rate + excess
        sums = _sum_rate_likelihood(mean_rate / shape[:2].sum(), source, shape, counts, exposure)
        if data.unlisted is not None:
            silent_odds = unlisted_odds * compute_unlisted_zero_probability(data, effects, standard)
            load = mean_rate * data.unlisted.exposure
            expected = unlisted_count * silent_odds / (1 + silent_odds) * load / (1 + load / shape.sum())
            sums += (unlisted_count * np.log1p(silent_odds), -expected, expected / (1 + load))
        slope = excess / mean_rate
        return Derivatives(sums[0], sums[1] * slope, sums[2] * slope**2)

    strength = update_regression(prior.strength, compute_likelihood, rng, is_warmup)
    slice_width = min(3.0, 60 / math.sqrt(len(edges) + 1))
    if (
        not is_warmup
    ):  # the floor on the mean rate skews this posterior, which Newton proposals explore slowly
        strength = sample_intercept(strength, compute_likelihood, slice_width, rng)
    # exceeding[part, n] is the number of edges with more than n transmissions in that part.
    max_count = int(counts.max(initial=0))
    histograms = np.array([np.bincount(column, minlength=max_count + 1) for column in counts.T.astype(int)])
    exceeding = histograms[:, :0:-1].cumsum(1)[:, ::-1]

    def compute_shape_density(standard: Array) -> float:
        shape = compute_part_shapes(standard, part_count, spec.priors.min_slab_shape)
        rising = (exceeding * np.log(shape[:, None] + np.arange(max_count))).sum()
        return (
            compute_likelihood(strength.effects, standard).log_density.sum()
            + rising
            - standard @ standard / 2
        )

    standard = prior.shape_standard
    log_density = compute_shape_density(standard)
    for direction in np.eye(2)[: min(part_count, 2)] * slice_width:
        standard, log_density = sample_slice(compute_shape_density, standard, log_density, direction, rng)
    return replace(prior, strength=strength, shape_standard=standard)


def update_odds(
    data: ModelData,
    prior: EdgePriorParameters,
    targets: TargetState,
    tables: EdgeTables,
    rng: np.random.Generator,
    is_warmup: bool,
) -> EdgePriorParameters:
    """Update the log odds of edges, with the existence of every pair that caused nothing summed out."""
    pairs = data.pairs
    node_count = data.spec.risk.n_nodes
    nodes = np.arange(node_count, dtype=np.int32)
    # A negative value marks a pair with transmissions.
    zero_probability = np.where(targets.transmission_count > 0, np.float32(-1), tables.zero_count_probability)
    covariate_factor = np.exp(data.pair_design @ prior.pair_coefficients) if data.pair_design.size else 1.0
    has_unlisted = data.unlisted is not None
    if has_unlisted:
        unlisted_zero = compute_unlisted_zero_probability(data, prior.strength.effects, prior.shape_standard)
        unlisted_zero = unlisted_zero.astype(np.float32)
        unlisted_count = count_unlisted_pairs(data, prior)
        unlisted_factor = np.full(node_count, compute_unlisted_odds_factor(data, prior.pair_coefficients))
    receiver_factor = np.exp(prior.receiver.effects)[pairs.target] * covariate_factor

    def compute_sender_likelihood(effects: Array) -> Derivatives:
        odds = np.exp(effects)
        sums = _sum_odds_likelihood(odds, pairs.source, receiver_factor, zero_probability)
        if has_unlisted:
            sums += unlisted_count * _sum_odds_likelihood(odds, nodes, unlisted_factor, unlisted_zero)
        return Derivatives(*sums)

    sender = update_regression(prior.sender, compute_sender_likelihood, rng, is_warmup)
    sender_odds = np.exp(sender.effects)
    sender_factor = sender_odds[pairs.source] * covariate_factor
    unlisted_cost = np.zeros(node_count)
    if data.unlisted is not None:
        cost = -_sum_odds_likelihood(sender_odds, nodes, unlisted_factor, unlisted_zero)[0]
        cost *= data.unlisted.weight / data.unlisted.receiver_odds
        unlisted_cost = np.maximum(
            cost.sum() - cost - np.bincount(pairs.target, cost[pairs.source], node_count), 0
        )

    def compute_receiver_likelihood(effects: Array) -> Derivatives:
        odds = np.exp(effects)
        sums = _sum_odds_likelihood(odds, pairs.target, sender_factor, zero_probability)
        expected = odds * unlisted_cost
        return Derivatives(sums[0] - expected, sums[1] - expected, sums[2] + expected)

    receiver = update_regression(prior.receiver, compute_receiver_likelihood, rng, is_warmup)
    prior = replace(prior, sender=sender, receiver=receiver)
    if not len(prior.pair_coefficients):
        return prior
    return _update_pair_coefficients(data, prior, zero_probability, rng, is_warmup)


def _update_pair_coefficients(
    data: ModelData,
    prior: EdgePriorParameters,
    zero_probability: Array,
    rng: np.random.Generator,
    is_warmup: bool,
) -> EdgePriorParameters:
    """Move the pairs' coefficients together with the senders', which hold the intercept."""
    pairs = data.pairs
    sender = prior.sender
    count = len(prior.pair_coefficients)
    residual = sender.effects - sender.design @ sender.coefficients
    design = np.hstack([data.pair_design, sender.design[pairs.source]])
    other_odds = np.exp(residual[pairs.source] + prior.receiver.effects[pairs.target])
    if data.unlisted is not None:
        unlisted_zero = compute_unlisted_zero_probability(data, prior.strength.effects, prior.shape_standard)
        unlisted_count = count_unlisted_pairs(data, prior)

    def evaluate_units(log_odds: Array, factor: Array, zero: Array) -> Array:
        units = np.arange(len(log_odds), dtype=np.int32)
        return _sum_odds_likelihood(np.exp(log_odds), units, factor, zero.astype(np.float32, copy=False))

    def compute_likelihood(point: Array) -> Derivatives:
        listed = project_derivatives(
            design, Derivatives(*evaluate_units(design @ point, other_odds, zero_probability))
        )
        if data.unlisted is None:
            return listed
        sample = data.unlisted.design
        tilt = np.exp(sample @ point[:count])
        tilt /= tilt.sum()
        mean = tilt @ sample
        factor = np.exp(residual) * compute_unlisted_odds_factor(data, point[:count])
        sums = unlisted_count * evaluate_units(sender.design @ point[count:], factor, unlisted_zero)
        unlisted_design = np.hstack([np.tile(mean, (len(factor), 1)), sender.design])
        unlisted = project_derivatives(unlisted_design, Derivatives(*sums))
        unlisted.precision[:count, :count] -= sums[1].sum() * ((sample - mean).T * tilt) @ (sample - mean)
        return Derivatives(*(first + second for first, second in zip(listed, unlisted, strict=True)))

    point = update_coefficients(
        compute_likelihood,
        np.append(prior.pair_coefficients, sender.coefficients),
        np.append(np.zeros(count), sender.prior_mean),
        np.append(np.full(count, data.spec.priors.covariate_width), sender.prior_width),
        rng,
        is_warmup,
    )
    sender = replace(sender, coefficients=point[count:], effects=residual + sender.design @ point[count:])
    return replace(prior, sender=sender, pair_coefficients=point[:count])


@compiled
def _sum_odds_likelihood(unit_odds: Array, unit: Array, other_odds: Array, zero_probability: Array) -> Array:
    """The rows of `Derivatives` for each unit's log odds, summed over the pairs that belong to it.

    A pair with odds o adds log(o / (1 + o)) if it has transmissions, which a negative `zero_probability` z marks.
    Otherwise it adds log((1 + o z) / (1 + o)).
    """
    sums = np.zeros((len(unit_odds), 4))
    for row in range(len(unit_odds)):
        sums[row, 3] = unit_odds[row]  # beside the unit's sums, so that one memory access brings both
    for pair in range(len(unit)):
        prefetch(sums, ahead(unit, pair))
        i = np.uint32(unit[pair])
        odds = sums[i, 3] * other_odds[pair]
        if zero_probability[pair] < 0:
            sums[i, 0] += math.log(odds / (1 + odds))
            sums[i, 1] += 1 / (1 + odds)
            sums[i, 2] += odds / (1 + odds) ** 2
            continue
        silent_odds = odds * zero_probability[pair]
        difference = (odds - silent_odds) / (
            1 + (odds + silent_odds) / 2
        )  # the logarithm to 4 digits, if small
        sums[i, 0] -= difference if difference < 0.03 else math.log((1 + odds) / (1 + silent_odds))
        expected = (odds - silent_odds) / ((1 + odds) * (1 + silent_odds))
        sums[i, 1] -= expected
        sums[i, 2] += expected / (1 + odds)
    return sums.T[:3]


@compiled
def _sum_rate_likelihood(scale: Array, source: Array, shape: Array, counts: Array, exposure: Array) -> Array:
    """The rows of `Derivatives` for each source's log `scale`: negative binomials without their Gamma functions."""
    sums = np.zeros((3, len(scale)))
    for edge in range(len(source)):
        j = source[edge]
        log_scale = math.log(scale[j])
        for part in range(len(shape)):
            load = scale[j] * exposure[edge, part]
            weight = shape[part] + counts[edge, part]
            sums[0, j] += counts[edge, part] * log_scale - weight * math.log(1 + load)
            sums[1, j] += counts[edge, part] - weight * load / (1 + load)
            sums[2, j] += weight * load / (1 + load) ** 2
    return sums
