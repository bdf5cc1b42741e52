"""Assembling the `ModelData` of a chain: choosing the candidate pairs, and moving a state on to them."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.features.baseline import BaselineEstimate, BaselineFeatures
from tcascade.hazard.likelihood.candidate_pairs import ExposureWeights, SourceEvents, build_candidate_pairs
from tcascade.hazard.likelihood.delay_grid import DelayGrid
from tcascade.hazard.likelihood.screening import ScreeningModel, screen_pairs
from tcascade.hazard.mcmc.edge_tables import build_kernel_table
from tcascade.hazard.mcmc.state import AdoptionData, ModelData, TargetState, UnlistedPairs, initialize_targets
from tcascade.hazard.model.parameters import SharedParameters, build_slab
from tcascade.hazard.model.spec import ModelSpec

MIN_HAZARD = 1e-9  # in adoptions for each typical delay
MAX_UNSCREENED_PAIRS = 20_000  # with at most this many allowed pairs, all are candidates
# A target's share of the candidates follows its adoptions. In all there are at most the larger of these numbers.
MAX_CANDIDATES = 250_000
MAX_CANDIDATES_PER_ADOPTION = 1.5


class CandidateSet(NamedTuple):
    keys: Array  # sorted values of target * node_count + source
    probability: Array  # approximate, that each is an edge
    unlisted: UnlistedPairs | None


def list_allowed_pairs(spec: ModelSpec) -> Array:
    """The sorted keys of every pair that may be an edge."""
    data = spec.cascades
    if data.graph is not None:
        return np.sort(data.pair_keys(*data.graph[data.graph[:, 0] != data.graph[:, 1]].T))
    return np.flatnonzero(~np.eye(spec.risk.n_nodes, dtype=bool))


def build_exposure_weights(spec: ModelSpec, baseline: BaselineEstimate) -> ExposureWeights:
    features = spec.risk.split(spec.variant.features * baseline.edge_frailty[:, None])
    by_era = np.eye(len(spec.eras) + 1)[spec.era, :, None] * features[:, None]
    return ExposureWeights(
        features=by_era.reshape(len(features), -1), activity=baseline.activity, period=spec.period
    )


def select_candidates(
    data: ModelData, shared: SharedParameters, other_hazard: Array, required_keys: Array
) -> CandidateSet:
    """Screen the pairs, given each adoption's hazard of other causes. The `required_keys` are always listed."""
    spec = data.spec
    risk = spec.risk
    node_count = risk.n_nodes
    model = _build_screening_model(data, shared, other_hazard)
    lists_all = spec.cascades.graph is not None or node_count * (node_count - 1) <= MAX_UNSCREENED_PAIRS
    required_keys = (
        list_allowed_pairs(spec) if lists_all else np.union1d(required_keys, spec.regressors.listed)
    )
    per_adoption = max(MAX_CANDIDATES / len(spec.adoption_rows), MAX_CANDIDATES_PER_ADOPTION)
    max_counts = np.ceil(per_adoption * np.diff(spec.adoption_offsets))
    result = screen_pairs(risk, data.grid, model, required_keys, max_counts, spec.jobs)
    if lists_all or spec.has_fixed_prior:
        return CandidateSet(keys=result.keys, probability=result.probability, unlisted=None)
    target, source = np.divmod(result.keys, node_count)
    receiver_total = model.receiver_odds.sum() - model.receiver_odds
    unlisted_odds = np.maximum(receiver_total - sum_by(source, model.receiver_odds[target], node_count), 0)
    exposure = model.source_exposure @ data.baseline.activity.mean(0)
    transmits = -np.expm1(-model.shape * np.log1p(model.scale * exposure))
    expected = model.sender_odds / spec.odds_factor * unlisted_odds * (1 - (1 - transmits) * spec.odds_factor)
    design = spec.regressors.pairs.values
    if len(spec.regressors.pairs.names):
        sample = np.random.default_rng(0).integers(node_count**2, size=MAX_UNSCREENED_PAIRS)
        design = spec.regressors.of_pairs(sample[~np.isin(sample, spec.regressors.listed)])
    unlisted = UnlistedPairs(
        weight=1 - np.minimum(result.omitted_probability / np.maximum(expected, 1e-300), 0.9),
        exposure=exposure,
        receiver_odds=float(model.receiver_odds.mean()),
        design=design if design.size else np.zeros((1, 0)),
    )
    return CandidateSet(keys=result.keys, probability=result.probability, unlisted=unlisted)


def _build_screening_model(data: ModelData, shared: SharedParameters, other_hazard: Array) -> ScreeningModel:
    spec = data.spec
    risk = spec.risk
    baseline = data.baseline
    slab = build_slab(spec, shared.edge_prior)
    table = build_kernel_table(data, shared)
    feature_sum = spec.variant.features.sum(1)
    feature_sum = feature_sum if spec.has_fixed_prior else feature_sum / feature_sum.mean()
    piece_weight = risk.split(feature_sum * baseline.edge_frailty)
    pieces = risk.cascades
    bounds = data.grid.bounds
    mean_cumulative = table.cumulative[: len(bounds)] @ shared.delay_class_prior
    start, stop = (
        np.interp(time[pieces.cascade] - pieces.time, bounds, mean_cumulative)
        for time in (pieces.begin - risk.tick / 2, pieces.end + risk.tick / 2)
    )
    event_exposure = np.maximum(stop - start, 0) * piece_weight[pieces.cascade]
    event_exposure[pieces.is_source] *= shared.source_effect or 1.0
    period_count = baseline.activity.shape[1]
    cell = pieces.node.astype(np.int64) * period_count + spec.period[pieces.cascade]
    row_hazard = np.ones(len(risk.rows.node))
    row_hazard[spec.adoption_rows] = other_hazard
    shape = float(slab.shape[:2].sum())
    covariate_factor = spec.regressors.usual_lift(shared.edge_prior.pair_coefficients)
    return ScreeningModel(
        table=table,
        class_prior=shared.delay_class_prior,
        shape=shape,
        scale=slab.strength * (slab.shape * slab.scale)[:2].sum() / shape,
        sender_odds=np.exp(slab.sender_log_odds) * spec.odds_factor * covariate_factor,
        receiver_odds=np.exp(slab.receiver_log_odds),
        piece_weight=piece_weight,
        activity=baseline.activity,
        period=spec.period,
        event_exposure=event_exposure,
        source_exposure=sum_by(cell, event_exposure, risk.n_nodes * period_count).reshape(-1, period_count),
        other_hazard=row_hazard,
    )


def build_model_data(
    spec: ModelSpec,
    sources: SourceEvents,
    grid: DelayGrid,
    baseline: BaselineEstimate,
    features: BaselineFeatures,
    candidates: CandidateSet,
) -> ModelData:
    weights = build_exposure_weights(spec, baseline)
    return ModelData(
        spec=spec,
        grid=grid,
        pairs=build_candidate_pairs(spec.risk, sources, grid, candidates.keys, weights, spec.jobs),
        pair_design=spec.regressors.of_pairs(candidates.keys),
        unlisted=candidates.unlisted,
        baseline=baseline,
        features=features,
        adoptions=build_adoption_data(spec, baseline, features),
        edge_probability=candidates.probability,
    )


def build_adoption_data(
    spec: ModelSpec, baseline: BaselineEstimate, features: BaselineFeatures
) -> AdoptionData:
    edge_features = spec.variant.features[spec.adoption_cascade] * baseline.adoption_frailty[:, None]
    return AdoptionData(
        offsets=spec.adoption_offsets,
        channel_hazard=features.hazard,
        channel_exposure=features.exposure,
        channel_shape=baseline.rate_shape,
        channel_prior_rate=baseline.rate_shape / baseline.rate_mean,
        features=edge_features.astype(np.float32),
        era=spec.era[spec.risk.rows.cascade[spec.adoption_rows]],
        min_hazard=MIN_HAZARD / spec.typical_delay,
    )


def replace_rate_prior(data: ModelData, shape: Array, mean: Array) -> ModelData:
    """The same data with another Gamma prior on the channel rates."""
    return replace(
        data,
        baseline=replace(data.baseline, rate_shape=shape, rate_mean=mean),
        adoptions=data.adoptions._replace(channel_shape=shape, channel_prior_rate=shape / mean),
    )


class EdgeList(NamedTuple):
    """Edges by key, in the sampler's units, from which a chain can continue on any `ModelData`."""

    keys: Array
    rates: Array  # (edge_count, part_count)
    delay_class: Array
    phase: Array
    transmission_count: Array


def extract_edges(data: ModelData, targets: TargetState) -> EdgeList:
    edges = np.flatnonzero(targets.is_active)
    return EdgeList(
        keys=data.keys[edges],
        rates=targets.rates[edges],
        delay_class=targets.delay_class[edges],
        phase=targets.phase[edges],
        transmission_count=targets.transmission_count[edges],
    )


def restore_targets(data: ModelData, edges: EdgeList, channel_rates: Array) -> TargetState:
    """A state with those of the `edges` that are candidates, and with no parents until the next sweep."""
    keys = data.keys
    targets = initialize_targets(data.spec, len(keys), channel_rates)
    index = np.searchsorted(keys, edges.keys)
    is_listed = np.append(keys, -1)[index] == edges.keys
    index = index[is_listed]
    targets.is_active[index] = True
    targets.rates[index] = edges.rates[is_listed]
    targets.delay_class[index] = edges.delay_class[is_listed]
    targets.phase[index] = edges.phase[is_listed]
    return targets
