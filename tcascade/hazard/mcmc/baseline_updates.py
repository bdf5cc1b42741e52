"""The pilot's updates of the point estimates in a `BaselineEstimate`, given a state of the chain."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.components.multipliers import origin_chance
from tcascade.hazard.features.baseline import BaselineEstimate, combine_node_levels
from tcascade.hazard.features.gamma_prior import (
    build_log_normal_prior,
    compute_overdispersion_score,
    estimate_gamma_shape,
    update_gamma_mean,
    update_gamma_shape,
)
from tcascade.hazard.features.groups import GroupData, GroupOptions, estimate_groups
from tcascade.hazard.likelihood.candidate_pairs import EdgeExposure, SourceEvents, compute_edge_exposure
from tcascade.hazard.likelihood.channels import ChannelSums
from tcascade.hazard.mcmc.model_data import build_exposure_weights, replace_rate_prior
from tcascade.hazard.mcmc.state import NO_PARENT, ChainState, ModelData, TargetState
from tcascade.hazard.model.spec import ModelSpec, sum_rate_parts
from tcascade.registry.component import Parameter
from tcascade.runtime.threads import threaded

MIN_SCORE = 3.0  # standard deviations of evidence that an optional multiplier needs
MIN_FRAILTY_SHAPE = 1.0  # with less, a rare huge frailty would send a simulated crowd through every node
MIN_RATE_MEAN = 1e-4  # so that a channel can recover
LEVEL_ITERATIONS = 6
MAX_LEVEL_ADOPTIONS = 30_000
FRAILTY_GRID = np.geomspace(0.004, 60, 64)
MAX_FRAILTY_CASCADES = 3000


def count_channel_adoptions(targets: TargetState, unit: Array, unit_count: int) -> Array:
    """(unit_count, channel_count) the adoptions that each channel caused, where `unit` is by adoption."""
    channel_count = targets.channel_rates.shape[1]
    selected = np.flatnonzero((targets.parent == NO_PARENT) & (targets.component >= 0))
    cells = unit[selected].astype(np.int64) * channel_count + targets.component[selected]
    return (
        np.bincount(cells, minlength=unit_count * channel_count)
        .reshape(unit_count, channel_count)
        .astype(float)
    )


def update_rate_prior(
    data: ModelData, targets: TargetState, edge_hazard: Array, rng: np.random.Generator
) -> ModelData:
    """Re-estimate the Gamma prior of the channel rates, and rescale `targets.channel_rates` in place with it.

    Overlapping channels trade adoptions slowly under Gibbs sampling. So EM steps with the causes summed out also
    move each channel's rates together.
    """
    spec = data.spec
    baseline = data.baseline
    owners = [spec.channel_owners[g] for g in baseline.channel_indices]
    if not owners:
        return data
    node = spec.risk.rows.node[spec.adoption_rows]
    exposure = data.features.exposure
    counts = count_channel_adoptions(targets, node, spec.risk.n_nodes)
    mean_prior = build_log_normal_prior([term.mean for term in owners])
    shape_prior = build_log_normal_prior([term.shape for term in owners])
    shape = update_gamma_shape(counts, baseline.rate_mean * exposure, baseline.rate_shape, shape_prior)
    mean = update_gamma_mean(counts, exposure, shape, baseline.rate_mean, mean_prior)
    stride = 1 + len(node) // MAX_LEVEL_ADOPTIONS
    sample = slice(int(rng.integers(stride)), None, stride)
    hazard = data.features.hazard[sample] * np.maximum(targets.channel_rates[node[sample]], 1e-12).astype(
        np.float32
    )
    other_hazard = (edge_hazard[sample] + data.adoptions.min_hazard).astype(np.float32)
    expected = (targets.channel_rates * exposure).sum(0) / stride
    levels = np.ones(len(owners), np.float32)
    # The prior of the log mean acts like this many adoptions at its median.
    prior_count = mean_prior.spread**-2.0
    prior_exposure = prior_count * np.minimum(mean / np.exp(mean_prior.log_median), 1e3)
    for _ in range(LEVEL_ITERATIONS):
        attributed = levels * ((1 / (hazard @ levels + other_hazard)) @ hazard)
        levels = ((attributed + prior_count) / (expected + prior_exposure)).clip(0.1, 10).astype(np.float32)
    targets.channel_rates[:] *= levels
    return replace_rate_prior(data, shape, np.maximum(mean * levels, MIN_RATE_MEAN))


class PooledChannels(NamedTuple):
    """All channels together before filtering, at the rates of an average node."""

    piece_total: Array
    row_missed: Array


def pool_channels(spec: ModelSpec, channels: ChannelSums, channel_counts: Array) -> PooledChannels:
    """Weight each channel so that it explains its `channel_counts` of adoptions."""
    exposure = channels.total.sum(0) * spec.risk.n_nodes - channels.missed.sum(0, dtype=float)
    rates = np.divide(channel_counts + 1e-3, exposure, out=np.zeros(len(exposure)), where=exposure > 0)
    return PooledChannels(channels.total @ rates, channels.missed @ rates.astype(np.float32))


def update_groups(
    spec: ModelSpec,
    baseline: BaselineEstimate,
    pooled: PooledChannels,
    baseline_share: Array,
    options: GroupOptions,
    rng: np.random.Generator,
) -> BaselineEstimate:
    """Estimate the groups from each adoption's `baseline_share`, the probability that no edge caused it."""
    if baseline.is_plain.all():
        return baseline
    rows = spec.risk.rows
    row_weight = rows.began * (1 - origin_chance(spec.cascades))[rows.node]
    row_weight[spec.adoption_rows] = baseline_share
    row_weight *= spec.taste_weights[spec.risk.owner]
    first_pieces = np.diff(spec.risk.split(np.arange(len(spec.cascades))), prepend=-1) > 0
    levels, column = combine_node_levels(spec, baseline)
    piece_weight = spec.risk.split(spec.taste_weights * baseline.cascade_levels)
    data = GroupData(
        row_weight=row_weight,
        piece_total=(pooled.piece_total + baseline.source_rate * first_pieces) * piece_weight,
        row_missed=pooled.row_missed * piece_weight[rows.cascade],
        activity=levels,
        period=column,
    )
    generators = rng.spawn(options.restart_count)
    groups = threaded(
        lambda generator: estimate_groups(spec, data, options, generator), generators, spec.jobs
    )
    return replace(baseline, groups=tuple(groups))


def compute_state_exposure(data: ModelData, sources: SourceEvents, state: ChainState) -> EdgeExposure:
    """The transmissions that the state's edges are expected to cause."""
    targets = state.targets
    edges = np.flatnonzero(targets.is_active)
    rates = sum_rate_parts(targets.rates[edges])[:, None] * state.tables.exposure_weight[edges]
    weights = build_exposure_weights(data.spec, data.baseline)
    return compute_edge_exposure(
        sources,
        data.spec.risk.rows,
        data.spec.risk.waking,
        data.grid,
        weights,
        state.tables.kernel,
        data.pairs.source[edges],
        data.pairs.target[edges],
        targets.delay_class[edges],
        rates.reshape(len(edges), weights.features.shape[1]),
    )


def update_activity(
    spec: ModelSpec, baseline: BaselineEstimate, baseline_share: Array, edge_exposure: Array | float
) -> BaselineEstimate:
    """Estimate each node's activity by period. `edge_exposure` is `EdgeExposure.by_target_period`."""
    term = spec.get_multiplier("activity")
    if term is None:
        return baseline
    rows = spec.risk.rows
    activity = baseline.activity
    cell = rows.cells(spec.period, activity.shape[1])
    weight = rows.began.astype(float)
    counts = sum_by(cell, weight + rows.adopted, activity.size).reshape(activity.shape)
    weight[spec.adoption_rows] = baseline_share
    baseline_counts = sum_by(cell, weight, activity.size).reshape(activity.shape)
    period_share = baseline_counts.sum(0) + 1e-9
    expected = (
        np.outer(baseline_counts.sum(1) / (activity @ period_share), period_share) + edge_exposure / activity
    )
    if compute_overdispersion_score(counts, expected) < MIN_SCORE and not spec.is_requested("activity"):
        return replace(baseline, activity=np.ones_like(activity), activity_shape=None)
    shape = estimate_gamma_shape(counts, expected, term.shape)
    return replace(baseline, activity=(shape + counts) / (shape + expected), activity_shape=shape)


def update_frailties(
    data: ModelData, targets: TargetState, edge_share: Array, cascade_exposure: Array
) -> BaselineEstimate:
    """Estimate the shapes of the plain channels' frailties, and each cascade's frailty along edges.

    `edge_share` is by adoption, and `cascade_exposure` the transmissions expected at the current frailties.
    """
    spec = data.spec
    baseline = data.baseline
    term = spec.get_multiplier("frailty")
    if term is None:
        return baseline
    cascade = spec.adoption_cascade
    cascade_count = len(spec.cascades)
    shapes = baseline.frailty_shape.copy()
    plain_counts = count_channel_adoptions(targets, cascade, cascade_count)[:, baseline.is_plain]
    prior = build_log_normal_prior([term.channels])
    for _ in range(2):
        updated = update_gamma_shape(
            plain_counts, data.features.frailty_exposure, shapes[baseline.is_plain], prior
        )
        shapes[baseline.is_plain] = np.maximum(updated, MIN_FRAILTY_SHAPE)
    baseline = replace(baseline, frailty_shape=shapes)
    counts = np.bincount(cascade[targets.parent != NO_PARENT], minlength=cascade_count).astype(float)
    expected = cascade_exposure / baseline.edge_frailty
    expected *= (counts.sum() + 1) / (cascade_exposure.sum() + 1)
    if compute_overdispersion_score(counts, expected) < MIN_SCORE and not spec.is_requested("frailty"):
        ones = np.ones(cascade_count)
        return replace(baseline, edge_frailty=ones, adoption_frailty=ones[cascade], edge_frailty_shape=None)
    shape = max(term.least_shape, _estimate_frailty_shape(data, edge_share, expected, term.shape))
    posterior_shape = shape + sum_by(cascade, edge_share, cascade_count)
    return replace(
        baseline,
        edge_frailty=posterior_shape / (shape + expected),
        adoption_frailty=(posterior_shape[cascade] - edge_share) / (shape + expected)[cascade],
        edge_frailty_shape=shape,
    )


def _estimate_frailty_shape(data: ModelData, edge_share: Array, expected: Array, prior: Parameter) -> float:
    """The posterior mode, with the adoptions' causes summed out and the frailties integrated on `FRAILTY_GRID`.

    Causes that were drawn under the current shape would pull the estimate toward it.
    """
    stride = 1 + len(expected) // MAX_FRAILTY_CASCADES
    cascade, remainder = np.divmod(data.spec.adoption_cascade, stride)
    selected = np.flatnonzero((remainder == 0) & (edge_share > 1e-3))
    share = edge_share[selected]
    slope = share / data.baseline.adoption_frailty[selected]
    log_likelihood = -np.outer(FRAILTY_GRID, expected[::stride])
    for row, frailty in zip(log_likelihood, FRAILTY_GRID, strict=True):
        row += sum_by(cascade[selected], np.log(np.maximum(1 - share, 0) + slope * frailty), len(row))
    likelihood = np.exp(log_likelihood - log_likelihood.max(0))
    shapes = np.geomspace(0.25, 64, 65)
    log_weight = np.outer(shapes, np.log(FRAILTY_GRID) - FRAILTY_GRID)
    weight = np.exp(log_weight - log_weight.max(1, keepdims=True))
    log_density = np.log((weight / weight.sum(1, keepdims=True)) @ likelihood + 1e-300).sum(1)
    log_density -= (np.log(shapes / prior.median) / max(prior.spread, 1e-3)) ** 2 / 2
    return float(shapes[log_density.argmax()])
