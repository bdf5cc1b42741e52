"""Updating the eras in which each edge is on, and the probabilities of its Markov chain."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs, compute_pair_exposure
from tcascade.hazard.mcmc.edge_tables import build_edge_tables, compute_pair_weights
from tcascade.hazard.mcmc.state import AdoptionData, ChainState, ModelData, TargetState
from tcascade.hazard.mcmc.steps.target_sweep import compute_hazards
from tcascade.hazard.model.eras import NOT_STARTED, OFF, ON, build_era_transitions
from tcascade.hazard.model.parameters import get_era_prior
from tcascade.hazard.model.spec import sum_rate_parts
from tcascade.runtime.compiled import compiled


def update_eras(data: ModelData, state: ChainState, rng: np.random.Generator) -> ChainState:
    """Draw `state.targets.phase` in place, with the parents summed out. The next step must redraw the parents."""
    targets = state.targets
    edges = np.flatnonzero(targets.is_active)
    probabilities = _draw_probabilities(targets.phase[edges], get_era_prior(data.spec), rng)
    always_on = np.full((len(targets.phase), 1), ON)
    hazard_weight, exposure_weight = compute_pair_weights(data, state.shared, always_on)
    rates = sum_rate_parts(targets.rates[edges])
    exposure = compute_pair_exposure(data.pairs, edges, state.tables.kernel.cumulative)
    exposure = exposure[np.arange(len(edges)), :, targets.delay_class[edges]]
    exposure = exposure.reshape(len(edges), targets.phase.shape[1], rates.shape[1])
    baseline_hazard, hazard = compute_hazards(data, state)
    _draw_phases(
        data.pairs,
        data.adoptions,
        targets,
        state.tables.kernel.hazard,
        build_era_transitions(probabilities),
        rates * hazard_weight[edges, 0],
        np.einsum("jek,jk->je", exposure, rates * exposure_weight[edges, 0]),
        baseline_hazard,
        hazard,
        rng,
    )
    shared = replace(state.shared, era_probabilities=probabilities)
    return ChainState(shared=shared, targets=targets, tables=build_edge_tables(data, shared, targets.phase))


def _draw_probabilities(phase: Array, prior: Array, rng: np.random.Generator) -> Array:
    """Draw the conjugate Betas, given the (edge_count, era_count) phases of the edges that exist."""
    previous = np.column_stack([np.full(len(phase), NOT_STARTED), phase[:, :-1]])
    counts = np.empty((phase.shape[1] - 1, 3, 2))
    for outcome, is_counted in enumerate((phase != previous, phase == previous)):
        counts[:, 0, outcome] = (is_counted & (previous == NOT_STARTED)).sum(0)[:-1]
        counts[:, 1, outcome] = (is_counted & (previous == ON)).sum(0)[1:]
        counts[:, 2, outcome] = (is_counted & (previous == OFF)).sum(0)[1:]
    posterior = prior + counts
    return rng.beta(posterior[..., 0], posterior[..., 1]).clip(1e-9, 1 - 1e-9)


@compiled
def _draw_phases(
    pairs: CandidatePairs,
    adoptions: AdoptionData,
    targets: TargetState,
    kernel_hazard: Array,
    transitions: Array,
    rates: Array,
    expected_counts: Array,
    baseline_hazard: Array,
    hazard: Array,
    rng: np.random.Generator,
) -> None:
    """Forward filtering and backward sampling for each pair in turn. A pair that is no edge follows the prior.

    `rates` (by topic) and `expected_counts` (by era) have a row for each edge, and take it to be on.
    """
    era_count = len(transitions)
    phase = targets.phase
    log_ratio = np.empty(era_count)
    forward = np.zeros((era_count + 1, 3))
    forward[0, NOT_STARTED] = 1.0
    edge_hazard = np.empty(len(hazard))
    edge = 0
    for pair in range(len(phase)):
        is_active = targets.is_active[pair]
        entries = range(pairs.entry_offsets[pair], pairs.entry_offsets[pair + is_active])
        for era in range(era_count):
            log_ratio[era] = -expected_counts[edge, era] if is_active else 0.0
        for entry in entries:
            adoption = pairs.entry_adoption[entry]
            value = 0.0
            for k in range(rates.shape[1]):
                value += rates[edge, k] * adoptions.features[adoption, k]
            value *= kernel_hazard[pairs.entry_bin[entry], targets.delay_class[pair]]
            edge_hazard[adoption] = value
            if phase[pair, adoptions.era[adoption]] == ON:
                hazard[adoption] = max(hazard[adoption] - value, baseline_hazard[adoption])
            log_ratio[adoptions.era[adoption]] += math.log1p(value / hazard[adoption])
        for era in range(era_count):
            ratio = math.exp(min(max(log_ratio[era], -200.0), 200.0))
            total = 0.0
            for current in range(3):
                probability = 0.0
                for previous in range(3):
                    probability += forward[era, previous] * transitions[era, previous, current]
                forward[era + 1, current] = probability * (ratio if current == ON else 1.0)
                total += forward[era + 1, current]
            for current in range(3):
                forward[era + 1, current] /= total
        for era in range(era_count - 1, -1, -1):
            total = 0.0
            for current in range(3):
                following = (
                    transitions[era + 1, current, phase[pair, era + 1]] if era + 1 < era_count else 1.0
                )
                total += forward[era + 1, current] * following
                forward[era + 1, current] = total
            point = rng.random() * total
            phase[pair, era] = int(point >= forward[era + 1, 0]) + int(point >= forward[era + 1, 1])
        for entry in entries:
            adoption = pairs.entry_adoption[entry]
            if phase[pair, adoptions.era[adoption]] == ON:
                hazard[adoption] += edge_hazard[adoption]
        edge += is_active
