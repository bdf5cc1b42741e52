"""Estimating the latent groups by collapsed variational inference (CVB0; Asuncion et al., 2009).

The events that no edge caused are Poisson with mean exposure_ic · Σ_k appeal_ck · loading_ik, where both
factors are Gamma. Each event is left out of the counts that predict it.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from tcascade.arrays import Array
from tcascade.hazard.features.gamma_prior import build_log_normal_prior, update_gamma_shape
from tcascade.hazard.model.spec import ModelSpec
from tcascade.runtime.compiled import summing
from tcascade.runtime.threads import raise_if_abandoned

SHAPE_UPDATE_INTERVAL = 4  # iterations; the shapes are held for the first third of a run


class GroupOptions(NamedTuple):
    restart_count: int  # independent estimates, whose features are averaged
    iteration_count: int
    min_loading_shape: float


class GroupData(NamedTuple):
    """A node's exposure in a cascade is activity * (total - missed), where only rows have a `missed` part."""

    row_weight: Array  # (row_count,) the probability that the row ends in an event which the groups explain
    piece_total: Array  # (piece_count,)
    row_missed: Array  # (row_count,)
    activity: Array  # (node_count, period_count)
    period: Array  # (piece_count,)


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupEstimate:
    """A cascade's appeal to group k is Gamma(shape[k]) with mean `mean[k] * (topics @ by_topic)[k]`."""

    loadings: Array  # (node_count, group_count) posterior means
    row_loadings: Array  # (row_count, group_count) the same with each row's own event left out
    shape: Array
    mean: Array
    by_topic: Array | None  # (topic_count, group_count)
    appeal: Array  # (cascade_count, group_count) posterior means
    event_counts: Array  # (group_count,)


def estimate_groups(
    spec: ModelSpec, data: GroupData, options: GroupOptions, rng: np.random.Generator
) -> GroupEstimate:
    """Run CVB0 from a random start."""
    term = spec.get_multiplier("groups")
    rows = spec.risk.rows
    cascade = spec.risk.owner
    group_count = term.count
    node_count = spec.risk.n_nodes
    cascade_count = len(spec.cascades)
    activity = data.activity.astype(np.float32)
    totals = sparse.csr_array(
        (data.piece_total.astype(np.float32), (spec.risk.split(np.arange(cascade_count)), data.period)),
        (cascade_count, activity.shape[1]),
    )
    missed_values = (data.row_missed * activity[rows.node, data.period[rows.cascade]]).astype(np.float32)
    missed = sparse.csr_array((missed_values, cascade, rows.offsets), (node_count, cascade_count))
    event_rows = np.flatnonzero(data.row_weight > 1e-3)
    event_cascade = cascade[event_rows]
    event_node = rows.node[event_rows]
    event_weight = data.row_weight[event_rows].astype(np.float32)
    responsibility = np.zeros((len(event_rows), group_count), np.float32)
    cascade_counts = np.zeros((cascade_count, group_count), np.float32)
    node_counts = np.zeros((node_count, group_count), np.float32)
    appeal_shape = np.full(group_count, 0.1, np.float32)
    loading_shape = np.full(group_count, 0.1, np.float32)
    appeal_scale = rng.standard_exponential((cascade_count, group_count), np.float32)
    loading_scale = rng.standard_exponential((node_count, group_count), np.float32)
    loadings = np.ones_like(node_counts)
    by_topic = None if spec.topics is None else np.ones((spec.topics.shape[1], group_count))
    topic_factor: Array | np.float32 = np.float32(1)
    for iteration in range(options.iteration_count):
        raise_if_abandoned()
        _update_responsibilities(
            event_cascade,
            event_node,
            event_weight,
            responsibility,
            _Factor(cascade_counts, appeal_shape, appeal_scale),
            _Factor(node_counts, loading_shape, loading_scale),
        )
        np.maximum(cascade_counts, 0, out=cascade_counts)
        np.maximum(node_counts, 0, out=node_counts)
        appeal_exposure = np.maximum(totals @ (activity.T @ loadings) - missed.T @ loadings, 0)
        mean = (cascade_counts.sum(0) + 1e-3) / ((appeal_exposure * topic_factor).sum(0) + 1e-3)
        prior_mean = mean * topic_factor
        appeal_scale = 1 / (appeal_shape / prior_mean + appeal_exposure)
        appeal = (appeal_shape + cascade_counts) * appeal_scale
        loading_exposure = np.maximum(activity @ (totals.T @ appeal) - missed @ appeal, 0)
        loading_scale = 1 / (loading_shape + loading_exposure)
        loadings = (loading_shape + node_counts) * loading_scale
        if 3 * iteration >= options.iteration_count and iteration % SHAPE_UPDATE_INTERVAL == 0:
            appeal_shape = update_gamma_shape(
                cascade_counts,
                prior_mean * appeal_exposure,
                appeal_shape,
                build_log_normal_prior([term.shape]),
            ).astype(np.float32)
            loading_shape = (
                update_gamma_shape(
                    node_counts, loading_exposure, loading_shape, build_log_normal_prior([term.membership])
                )
                .clip(options.min_loading_shape)
                .astype(np.float32)
            )
            if by_topic is not None and spec.topics is not None:
                expected = prior_mean * appeal_exposure
                weight = appeal_shape / (appeal_shape + expected) / topic_factor
                observed = by_topic * (spec.topics.T @ (weight * cascade_counts))
                by_topic = (term.topics.median + observed) / (
                    term.topics.median + spec.topics.T @ (weight * expected)
                )
                topic_factor = (spec.topics @ by_topic).astype(np.float32)
    row_loadings = loadings[rows.node]
    row_loadings[event_rows] = (
        loading_shape + np.maximum(node_counts[event_node] - responsibility, 0)
    ) * loading_scale[event_node]
    return GroupEstimate(
        loadings=loadings.astype(float),
        row_loadings=row_loadings.astype(float),
        shape=appeal_shape.astype(float),
        mean=mean.astype(float),
        by_topic=by_topic,
        appeal=appeal,
        event_counts=cascade_counts.sum(0, dtype=float),
    )


class _Factor(NamedTuple):
    """The Gamma posteriors of the appeal or the loadings, whose means are (shape + counts) * scale."""

    counts: Array
    shape: Array
    scale: Array


@summing
def _update_responsibilities(
    cascade: Array, node: Array, weight: Array, responsibility: Array, appeal: _Factor, loading: _Factor
) -> None:
    group_count = responsibility.shape[1]
    value = np.empty(group_count, np.float32)
    zero = np.float32(0)
    for event in range(len(node)):
        c = np.uint32(cascade[event])
        i = np.uint32(node[event])
        total = zero
        for k in range(group_count):
            own = responsibility[event, k]
            mean_appeal = (max(appeal.counts[c, k] - own, zero) + appeal.shape[k]) * appeal.scale[c, k]
            mean_loading = (max(loading.counts[i, k] - own, zero) + loading.shape[k]) * loading.scale[i, k]
            value[k] = mean_appeal * mean_loading + np.float32(1e-20)
            total += value[k]
        norm = weight[event] / total
        for k in range(group_count):
            change = value[k] * norm - responsibility[event, k]
            responsibility[event, k] += change
            appeal.counts[c, k] += change
            loading.counts[i, k] += change
