"""Filtering the channels again after the pilot has changed the baseline."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.features.baseline import BaselineEstimate, BaselineFeatures, filter_channels
from tcascade.hazard.features.filter import Timeline
from tcascade.hazard.likelihood.channels import ChannelSums
from tcascade.hazard.model.spec import ModelSpec
from tcascade.runtime.threads import threaded

APPEAL_SHAPE_FACTORS = (1.0, 0.5, 0.25)


@dataclass(frozen=True, eq=False, kw_only=True)
class RefilterInputs:
    spec: ModelSpec
    timeline: Timeline
    channels: ChannelSums
    rates: Array  # (node_count, channel_count)
    channel_counts: Array  # (channel_count,) the adoptions that each channel explains
    edge_hazard: Array  # (adoption_count,)


class FilteredBaseline(NamedTuple):
    baseline: BaselineEstimate
    features: BaselineFeatures
    rates: Array


def refilter_baseline(inputs: RefilterInputs, baseline: BaselineEstimate) -> FilteredBaseline:
    """The filter may change a channel's scale, so its rates are rescaled to expect as many adoptions as before."""
    features = filter_channels(
        inputs.spec, inputs.timeline, inputs.channels, baseline, inputs.rates, inputs.edge_hazard
    )
    expected_counts = (inputs.rates * features.exposure).sum(0)
    factor = ((inputs.channel_counts + 1e-9) / (expected_counts + 1e-9)).clip(1e-3, 1e3)
    return FilteredBaseline(
        baseline=replace(baseline, rate_mean=baseline.rate_mean * factor),
        features=features,
        rates=inputs.rates * factor,
    )


def calibrate_appeal_shapes(inputs: RefilterInputs, baseline: BaselineEstimate) -> BaselineEstimate:
    """Multiply the groups' appeal shapes by the one of `APPEAL_SHAPE_FACTORS` with the highest likelihood.

    CVB0's expected counts vary less than real counts, so it overestimates the shapes. The filter then reacts too
    little to an adoption, and edges from the most typical members of a group supply the difference.
    """
    spec = inputs.spec
    node = spec.risk.rows.node[spec.adoption_rows]

    def scale_shapes(factor: float, estimate_count: int) -> BaselineEstimate:
        groups = baseline.groups[:estimate_count]
        return replace(
            baseline, groups=tuple(replace(estimate, shape=estimate.shape * factor) for estimate in groups)
        )

    def compute_log_likelihood(factor: float) -> float:
        """The exposure is left out, since the rescaled rates make it equal for all factors."""
        _, features, rates = refilter_baseline(inputs, scale_shapes(factor, 1))
        hazard = np.einsum("ag,ag->a", features.hazard, rates.astype(np.float32)[node])
        return float(np.log(hazard + inputs.edge_hazard + 1e-300).sum())

    log_likelihoods = list(threaded(compute_log_likelihood, APPEAL_SHAPE_FACTORS, spec.jobs))
    return scale_shapes(APPEAL_SHAPE_FACTORS[int(np.argmax(log_likelihoods))], len(baseline.groups))
