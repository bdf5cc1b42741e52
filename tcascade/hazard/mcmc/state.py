"""What a chain reads (`ModelData`) and what it changes (`ChainState`)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.features.baseline import BaselineEstimate, BaselineFeatures
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs
from tcascade.hazard.likelihood.delay_grid import DelayGrid, KernelTable
from tcascade.hazard.model.eras import ON
from tcascade.hazard.model.parameters import SharedParameters
from tcascade.hazard.model.spec import ModelSpec

NO_PARENT = -1


class UnlistedPairs(NamedTuple):
    """The pairs that are not candidates, which enter the likelihood of the prior as pairs that caused nothing.

    The pair j → i contributes weight_j * receiver_i / r * log((1 + sender_j * r * z_j) / (1 + sender_j * r)).
    Here r is `receiver_odds`, and z_j is the probability that an edge with `exposure[j]` causes nothing. This is
    exact if the odds are small or the receivers are alike.
    """

    weight: Array  # (node_count,) below 1 as far as the screen expects these pairs to have caused adoptions
    exposure: Array  # (node_count,)
    receiver_odds: float
    design: Array  # (sample_size, covariate_count) the pair covariates of a random sample of them


class AdoptionData(NamedTuple):
    """The adoptions, sorted by node, as the compiled sweep reads them."""

    offsets: Array  # (node_count + 1,)
    channel_hazard: Array  # (adoption_count, channel_count)
    channel_exposure: Array  # (node_count, channel_count)
    channel_shape: Array  # (channel_count,) of the Gamma prior of the channel rates
    channel_prior_rate: Array  # (channel_count,) its rate parameter
    features: Array  # (adoption_count, topic_count) x, times the edge frailty
    era: Array  # (adoption_count,)
    min_hazard: float  # explains the adoptions that nothing else can


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelData:
    spec: ModelSpec
    grid: DelayGrid
    pairs: CandidatePairs
    pair_design: Array  # (pair_count, covariate_count)
    unlisted: UnlistedPairs | None  # None if every allowed pair is a candidate
    baseline: BaselineEstimate
    features: BaselineFeatures
    adoptions: AdoptionData
    edge_probability: Array  # (pair_count,) a pilot estimate, which only tunes how often a pair is proposed

    @property
    def keys(self) -> Array:
        return self.spec.cascades.pair_keys(self.pairs.source, self.pairs.target)


class TargetState(NamedTuple):
    """The unknowns that belong to single targets. The compiled sweep updates these arrays in place."""

    is_active: Array  # (pair_count,) the edge exists
    delay_class: Array  # (pair_count,) valid where it exists, like `rates`
    rates: Array  # (pair_count, part_count)
    phase: Array  # (pair_count, era_count)
    transmission_count: Array  # (pair_count,)
    flip_log_odds: (
        Array  # (pair_count,) moving average of the log odds that births and deaths found; NaN before any
    )
    parent: Array  # (adoption_count,) the pair that caused the adoption, or NO_PARENT
    parent_entry: Array  # (adoption_count,) that pair's entry for it
    component: (
        Array  # (adoption_count,) the part of the parent's rate, or else the channel, or -1 for neither
    )
    channel_rates: Array  # (node_count, channel_count)

    def copy(self) -> TargetState:
        return TargetState(*(values.copy() for values in self))


class EdgeTables(NamedTuple):
    """What the shared parameters and the phases imply for each candidate pair. All but `kernel` are float32."""

    kernel: KernelTable
    part_shape: Array  # (part_count,) float64
    hazard_weight: (
        Array  # (pair_count, era_count, topic_count) w * h, and 0 in an era in which the pair is off
    )
    exposure_weight: Array  # the same without w
    scale: Array  # (pair_count, part_count, class_count) of the Gamma posterior of a part's rate
    log_scale: Array
    log_zero_count: (
        Array  # (pair_count, class_count) log P(class, no transmission | edge), with the odds factor
    )
    zero_count_probability: Array  # (pair_count,) its sum over the classes
    entry_hazard: Array  # (entry_count,) an edge's mean hazard at each entry, given that it caused nothing
    log_odds: Array  # (pair_count,) prior
    silent_probability: Array  # (pair_count,) P(edge | transmission_count = 0)
    silent_hazard: Array  # (pair_count,) -log(1 - silent_probability)
    single_hazard: Array  # (adoption_count,) float64: the sum of silent_probability * entry_hazard


@dataclass(frozen=True, eq=False, kw_only=True)
class ChainState:
    shared: SharedParameters
    targets: TargetState
    tables: EdgeTables  # consistent with `shared` and `targets.phase`


def initialize_targets(spec: ModelSpec, pair_count: int, channel_rates: Array) -> TargetState:
    """A state with no edges."""
    adoption_count = len(spec.adoption_rows)
    return TargetState(
        is_active=np.zeros(pair_count, bool),
        delay_class=np.zeros(pair_count, np.uint8),
        rates=np.zeros((pair_count, spec.variant.part_count)),
        phase=np.full((pair_count, len(spec.eras) + 1), ON, np.int8),
        transmission_count=np.zeros(pair_count, np.int32),
        flip_log_odds=np.full(pair_count, np.nan, np.float32),
        parent=np.full(adoption_count, NO_PARENT, np.int32),
        parent_entry=np.zeros(adoption_count, np.int32),
        component=np.full(adoption_count, -1, np.int32),
        channel_rates=np.array(channel_rates, order="C"),
    )
