"""The estimated baseline of a hazard model, and the features that the filter derives from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.features.filter import CONSTANT_SHAPE, FilterInputs, Timeline, run_filter
from tcascade.hazard.features.groups import GroupEstimate
from tcascade.hazard.likelihood.channels import ChannelSums, channel_sums
from tcascade.hazard.model.spec import ModelSpec
from tcascade.runtime.threads import threaded


@dataclass(frozen=True, eq=False, kw_only=True)
class BaselineEstimate:
    """Everything in the hazard that is held at a point estimate, and the prior of the nodes' channel rates.

    Arrays by channel cover `channel_indices`. A rate of 1 gives a channel an equal share of the adoptions.
    """

    channel_indices: Array  # into `ModelSpec.channel_owners`
    channel_units: Array  # converts a rate to its term's own units
    is_plain: Array  # the channel has its own frailty in place of the taste; these channels come last
    rate_shape: Array
    rate_mean: Array
    frailty_shape: Array  # of each plain channel's frailty
    groups: tuple[GroupEstimate, ...]  # independent estimates, whose features are averaged
    source_rate: float  # of being a source, at a taste of 1
    activity: Array  # (node_count, period_count); ones if `activity_shape` is None
    activity_shape: float | None
    edge_frailty: Array  # (cascade_count,) posterior means; ones if `edge_frailty_shape` is None
    adoption_frailty: Array  # (adoption_count,) the same with each adoption left out
    edge_frailty_shape: float | None
    step_levels: Array  # (node_count, step_count) factor from the changes of the node covariates
    cascade_levels: Array  # (cascade_count,) factor from the cascade covariates

    def select_channels(self, kept: Array) -> BaselineEstimate:
        by_channel = (
            "channel_indices",
            "channel_units",
            "is_plain",
            "rate_shape",
            "rate_mean",
            "frailty_shape",
        )
        groups = () if self.is_plain[kept].all() else self.groups
        return replace(self, groups=groups, **{name: getattr(self, name)[kept] for name in by_channel})


class BaselineFeatures(NamedTuple):
    """Node i has the baseline hazard activity * hazard @ rates[i], and the exposure exposure[i] @ rates[i]."""

    hazard: Array  # (adoption_count, channel_count) float32
    exposure: Array  # (node_count, channel_count)
    cascade_shares: Array  # (cascade_count, channel_count) each cascade's share of a channel's expected count
    frailty_exposure: Array  # (cascade_count, plain_count) adoptions expected at a frailty of its prior mean


def build_channels(spec: ModelSpec) -> tuple[ChannelSums, BaselineEstimate]:
    """Evaluate every channel before filtering, and return the baseline at its prior, with no groups yet."""
    risk = spec.risk
    owners = spec.channel_owners
    terms = list(dict.fromkeys(owners))
    weights = np.ones((len(risk.cascades), len(terms)))
    weights[:, [not spec.is_plain(term) for term in terms]] = risk.split(spec.taste_weights)[:, None]
    channels = channel_sums(risk, terms, weights, spec.jobs, np.float32)
    exposure = channels.total.sum(0) * risk.n_nodes - channels.missed.sum(0, dtype=float)
    equal_share = len(spec.adoption_rows) / max(len(owners), 1)
    units = np.divide(equal_share, exposure, out=np.zeros(len(owners)), where=exposure > 0)
    for values in channels:
        values *= units.astype(values.dtype)
    virality = spec.get_multiplier("frailty")
    cascade_count = len(spec.cascades)
    return channels, BaselineEstimate(
        channel_indices=np.arange(len(owners)),
        channel_units=units,
        is_plain=np.array([spec.is_plain(term) for term in owners], bool),
        rate_shape=np.array([term.shape.median for term in owners]),
        rate_mean=np.array([1.0 if term.mean.spread else term.mean.median for term in owners]),
        frailty_shape=np.full(len(owners), virality.channels.median if virality else CONSTANT_SHAPE),
        groups=(),
        source_rate=float(risk.rows.began.sum() / (cascade_count * risk.n_nodes)),
        activity=np.ones((risk.n_nodes, int(spec.period.max()) + 1)),
        activity_shape=None,
        edge_frailty=np.ones(cascade_count),
        adoption_frailty=np.ones(len(spec.adoption_rows)),
        edge_frailty_shape=None,
        step_levels=np.ones((risk.n_nodes, int(spec.step.max()) + 1)),
        cascade_levels=np.ones(cascade_count),
    )


def combine_node_levels(spec: ModelSpec, baseline: BaselineEstimate) -> tuple[Array, Array]:
    """Activity times step level, with shape (node_count, column_count), and each piece's column."""
    step_count = baseline.step_levels.shape[1]
    used, column = np.unique(spec.period * step_count + spec.step, return_inverse=True)
    levels = baseline.activity.take(used // step_count, 1) * baseline.step_levels.take(used % step_count, 1)
    return levels, column.astype(np.int32)


def filter_channels(
    spec: ModelSpec,
    timeline: Timeline,
    channels: ChannelSums,
    baseline: BaselineEstimate,
    rates: Array,
    edge_hazard: Array,
) -> BaselineFeatures:
    """Run the filter under each estimate of the groups, and average the results.

    `rates` is (node_count, channel_count), and `edge_hazard` is by adoption, at an activity of 1.
    """
    rows = spec.risk.rows
    adoptions = spec.adoption_rows
    node_count = spec.risk.n_nodes
    cascade_count = len(spec.cascades)
    plain_count = int(baseline.is_plain.sum())
    levels, column = combine_node_levels(spec, baseline)
    adoption_level = baseline.step_levels[rows.node[adoptions], spec.step[rows.cascade[adoptions]]]
    row_edge_hazard = np.zeros(len(rows.node))
    row_edge_hazard[adoptions] = edge_hazard / adoption_level

    def filter_with(groups: GroupEstimate | None) -> BaselineFeatures:
        mean = np.ones((cascade_count, plain_count))
        shape = baseline.frailty_shape[baseline.is_plain]
        if groups is not None:
            topic_factor = (
                np.ones((cascade_count, 1)) if spec.topics is None else spec.topics @ groups.by_topic
            )
            mean = np.hstack([groups.mean * topic_factor, mean])
            shape = np.append(groups.shape, shape)
        inputs = FilterInputs(
            tasted_count=len(baseline.is_plain) - plain_count,
            rates=np.ascontiguousarray(rates),
            loadings=groups.loadings if groups else np.empty((node_count, 0)),
            row_loadings=groups.row_loadings if groups else np.empty((0, 0)),
            activity=levels,
            period=column,
            source_rates=np.full(node_count, baseline.source_rate),
            shape=shape,
            mean=mean * baseline.cascade_levels[:, None],
            edge_hazard=row_edge_hazard,
            edge_shape=CONSTANT_SHAPE,
            edge_scale=np.full(cascade_count, 1 / CONSTANT_SHAPE),
        )
        result = run_filter(timeline, channels, inputs)
        return BaselineFeatures(
            hazard=result.features.take(adoptions, 0),
            exposure=result.exposure,
            cascade_shares=result.expected_counts / np.maximum(result.expected_counts.sum(0), 1e-300),
            frailty_exposure=(result.factor_exposure * inputs.mean)[:, len(shape) - plain_count :],
        )

    estimates = baseline.groups or (None,)
    results = threaded(filter_with, estimates, spec.jobs)
    average = next(results)
    for result in results:
        for total, values in zip(average, result, strict=True):
            total += values
    for total in average:
        total /= len(estimates)
    average.hazard[:] *= adoption_level[:, None].astype(np.float32)
    average.hazard[average.hazard < 1e-25] = 0  # products with subnormal numbers are slow
    return average
