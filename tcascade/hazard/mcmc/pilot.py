"""The pilot: one chain of stochastic EM, which estimates everything that the sampler then holds fixed.

It fits the groups and the channels with no edges first, so that edges have to win their adoptions from them. Each
later round screens the pairs, runs some passes, and re-estimates the baseline from the adoptions that edges left.
The groups are refitted only once, since each refit moves more adoptions to the edges.
"""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import sum_by
from tcascade.hazard.features.baseline import build_channels, filter_channels
from tcascade.hazard.features.filter import Timeline, build_timeline
from tcascade.hazard.features.groups import GroupOptions
from tcascade.hazard.likelihood.candidate_pairs import SourceEvents, build_source_events
from tcascade.hazard.likelihood.channels import ChannelSums
from tcascade.hazard.likelihood.delay_grid import build_delay_grid
from tcascade.hazard.mcmc import baseline_updates, model_selection
from tcascade.hazard.mcmc.config import PilotSchedule, SamplerConfig, plan_pilot
from tcascade.hazard.mcmc.edge_tables import build_edge_tables
from tcascade.hazard.mcmc.model_data import (
    CandidateSet,
    EdgeList,
    build_adoption_data,
    build_model_data,
    extract_edges,
    restore_targets,
    select_candidates,
)
from tcascade.hazard.mcmc.pilot_round import RoundResult, run_round
from tcascade.hazard.mcmc.refilter import RefilterInputs, calibrate_appeal_shapes, refilter_baseline
from tcascade.hazard.mcmc.state import ChainState, ModelData, initialize_targets
from tcascade.hazard.mcmc.steps import adoption
from tcascade.hazard.model.parameters import SharedParameters, initialize_shared_parameters
from tcascade.hazard.model.spec import ModelSpec, Variant
from tcascade.progress import log, track


class WarmStart(NamedTuple):
    shared: SharedParameters
    edges: EdgeList


@dataclass(frozen=True, eq=False, kw_only=True)
class PilotEstimate:
    data: ModelData
    state: ChainState
    sources: SourceEvents
    adoption_exposure: adoption.AdoptionExposure | None
    model_reason: str | None  # why the model was chosen, if there was a choice


class _Refiltered(NamedTuple):
    """A round's result with its baseline estimated again."""

    result: RoundResult
    channels: ChannelSums
    adoption_exposure: adoption.AdoptionExposure | None


def run_pilot(
    spec: ModelSpec, variants: list[Variant], config: SamplerConfig, warm_start: WarmStart | None = None
) -> PilotEstimate:
    """`variants` are the models to choose among, plainest first. That of `spec` is the first."""
    rng = np.random.default_rng([config.seed, 0])
    schedule = plan_pilot(spec)
    timeline = build_timeline(spec.risk)
    sources = build_source_events(spec.risk)
    log.info("Estimating the baseline")
    result, channels, adoption_exposure = _fit_baseline(spec, timeline, sources, schedule, rng)
    shared, edges = warm_start or (result.state.shared, extract_edges(result.data, result.state.targets))
    rounds = range(schedule.refit_round if warm_start else 0, schedule.round_count)
    model_reason = None
    for round_index in track(rounds, "Finding edges", len(rounds)):
        data, state = _list_candidates(result, sources, shared, edges)
        is_late = config.deadline is not None and time.monotonic() > config.deadline
        pass_count = 2 if is_late else schedule.pass_count
        # On a coarse clock the first edges found share a tick, and a kernel fitted to them would hide the rest.
        first_kernel_pass = pass_count // 2 if round_index == 0 and spec.risk.tick else 0
        result = run_round(data, state, adoption_exposure, pass_count, first_kernel_pass, rng)
        if round_index == rounds[-1]:
            break
        shared = result.state.shared
        edges = extract_edges(result.data, result.state.targets)
        if round_index == rounds[-2]:
            shared, edges = model_selection.drop_unsupported_parameters(result.data, result.state, edges, rng)
        is_refit = round_index == schedule.refit_round
        variant = spec.variant
        if is_refit and len(variants) > 1:
            variant, model_reason = model_selection.choose_variant(
                result.data, sources, result.state, variants
            )
        group_options = schedule.final_groups if is_refit else None
        result, channels, adoption_exposure = _update_baseline(
            result, channels, timeline, sources, group_options, round_index >= schedule.refit_round, rng
        )
        if variant is not spec.variant:
            spec = replace(spec, variant=variant)
            shared, edges = model_selection.convert_to_variant(spec, shared, edges)
            result = replace(result, data=replace(result.data, spec=spec))
    return PilotEstimate(
        data=result.data,
        state=result.state,
        sources=sources,
        adoption_exposure=adoption_exposure,
        model_reason=model_reason,
    )


def _fit_baseline(
    spec: ModelSpec,
    timeline: Timeline,
    sources: SourceEvents,
    schedule: PilotSchedule,
    rng: np.random.Generator,
) -> _Refiltered:
    """Fit the model with no edges."""
    channels, baseline = build_channels(spec)
    adoption_count = len(spec.adoption_rows)
    channel_count = len(baseline.channel_indices)
    all_adoptions = np.ones(adoption_count)
    baseline = baseline_updates.update_activity(spec, baseline, all_adoptions, 0.0)
    equal_counts = np.full(channel_count, adoption_count / max(channel_count, 1))
    pooled = baseline_updates.pool_channels(spec, channels, equal_counts)
    baseline = baseline_updates.update_groups(
        spec, baseline, pooled, all_adoptions, schedule.first_groups, rng
    )
    rates = np.tile(baseline.rate_mean, (spec.risk.n_nodes, 1))
    features = filter_channels(spec, timeline, channels, baseline, rates, np.zeros(adoption_count))
    no_candidates = CandidateSet(keys=np.empty(0, np.int64), probability=np.empty(0), unlisted=None)
    data = build_model_data(spec, sources, build_delay_grid(spec.risk), baseline, features, no_candidates)
    shared = initialize_shared_parameters(spec)
    targets = initialize_targets(spec, 0, rates)
    state = ChainState(shared=shared, targets=targets, tables=build_edge_tables(data, shared, targets.phase))
    fitted = _Refiltered(run_round(data, state, None, schedule.pass_count // 2, 0, rng), channels, None)
    if schedule.refilters_baseline:
        result, channels, exposure = _update_baseline(
            fitted.result, channels, timeline, sources, None, False, rng
        )
        result = run_round(result.data, result.state, exposure, schedule.pass_count // 2, 0, rng)
        fitted = _Refiltered(result, channels, exposure)
    return fitted


def _list_candidates(
    previous: RoundResult, sources: SourceEvents, shared: SharedParameters, edges: EdgeList
) -> tuple[ModelData, ChainState]:
    """Screen the pairs again. Edges with few transmissions are discounted, so that their rivals are listed too."""
    old = previous.data
    targets = previous.state.targets
    sibling_counts = np.append(targets.transmission_count, 0)[targets.parent]
    discount = np.maximum(sibling_counts - 1, 0) / (sibling_counts + 3)
    other_hazard = previous.means.baseline_hazard + discount * previous.means.edge_hazard
    candidates = select_candidates(old, shared, other_hazard, edges.keys[edges.transmission_count > 1])
    data = build_model_data(old.spec, sources, old.grid, old.baseline, old.features, candidates)
    targets = restore_targets(data, edges, targets.channel_rates)
    tables = build_edge_tables(data, shared, targets.phase, data.spec.jobs)
    return data, ChainState(shared=shared, targets=targets, tables=tables)


def _update_baseline(
    result: RoundResult,
    channels: ChannelSums,
    timeline: Timeline,
    sources: SourceEvents,
    group_options: GroupOptions | None,
    drops_channels: bool,
    rng: np.random.Generator,
) -> _Refiltered:
    """Re-estimate the multipliers, and with `group_options` the groups, and filter again."""
    data = result.data
    spec = data.spec
    state = result.state
    means = result.means
    baseline_share = 1 - means.edge_share
    edge_exposure = baseline_updates.compute_state_exposure(data, sources, state)
    by_cascade = spec.risk.gather(
        sum_by(sources.piece, edge_exposure.by_source_event, len(spec.risk.cascades))
    )
    baseline = baseline_updates.update_frailties(data, state.targets, means.edge_share, by_cascade)
    baseline = baseline_updates.update_activity(
        spec, baseline, baseline_share, edge_exposure.by_target_period
    )
    rates = means.channel_rates
    channel_counts = (rates * data.features.exposure).sum(0)
    fitted_counts = data.features.cascade_shares @ channel_counts
    if drops_channels:
        kept = model_selection.select_live_channels(spec, baseline, channel_counts)
        baseline = baseline.select_channels(kept)
        channels = channels.take(kept)
        rates = rates.take(kept, 1)
        channel_counts = channel_counts[kept]
    pooled = baseline_updates.pool_channels(spec, channels, channel_counts)
    adoption_exposure = None
    if (effects := state.shared.adoption) is not None:
        baseline = replace(
            baseline,
            step_levels=adoption.compute_step_levels(spec, effects),
            cascade_levels=adoption.compute_cascade_levels(spec, effects),
        )
        adoption_exposure = adoption.compute_adoption_exposure(spec, baseline, *pooled, fitted_counts)
    if group_options is not None:
        baseline = baseline_updates.update_groups(spec, baseline, pooled, baseline_share, group_options, rng)
    inputs = RefilterInputs(
        spec=spec,
        timeline=timeline,
        channels=channels,
        rates=rates,
        channel_counts=channel_counts,
        edge_hazard=means.edge_hazard,
    )
    has_new_groups = group_options is not None or not len(data.pairs.source)
    if baseline.groups and has_new_groups:
        baseline = calibrate_appeal_shapes(inputs, baseline)
    baseline, features, rates = refilter_baseline(inputs, baseline)
    data = replace(
        data, baseline=baseline, features=features, adoptions=build_adoption_data(spec, baseline, features)
    )
    state = replace(state, targets=state.targets._replace(channel_rates=rates))
    return _Refiltered(RoundResult(data=data, state=state, means=means), channels, adoption_exposure)
