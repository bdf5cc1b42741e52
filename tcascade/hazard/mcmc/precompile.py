"""Compiling the sweep in a second process, on the first run, while the first process compiles the rest."""

from __future__ import annotations

import numpy as np

from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs
from tcascade.hazard.likelihood.delay_grid import KernelTable
from tcascade.hazard.mcmc.state import AdoptionData, EdgeTables, TargetState
from tcascade.hazard.mcmc.steps.target_context import SweepContext, allocate_workspace
from tcascade.hazard.mcmc.steps.target_sweep import sweep_target_range
from tcascade.runtime.compiled import compile_aside


def start_precompilation() -> None:
    compile_aside(sweep_target_range, compile_sweep)


def compile_sweep() -> None:
    """Sweep no targets. Only the arrays' types and dimensions matter, and they must be those of a real fit."""
    offsets = np.zeros(2, np.int64)
    indices = np.zeros(0, np.int32)
    bins = np.zeros(0, np.uint16)
    single = {dimension: np.zeros((0,) * dimension, np.float32) for dimension in (1, 2, 3)}
    double = {dimension: np.zeros((0,) * dimension) for dimension in (1, 2)}
    pairs = CandidatePairs(
        offsets=offsets,
        source=indices,
        target=indices,
        entry_offsets=offsets,
        entry_adoption=indices,
        entry_bin=bins,
        entry_delay=single[1],
        adoption_offsets=offsets,
        adoption_entry=indices,
        adoption_pair=indices,
        exposure_offsets=offsets,
        exposure_bound=bins,
        exposure_weight=single[2],
    )
    adoptions = AdoptionData(
        offsets=offsets,
        channel_hazard=single[2],
        channel_exposure=double[2],
        channel_shape=double[1],
        channel_prior_rate=double[1],
        features=single[2],
        era=indices,
        min_hazard=0.0,
    )
    tables = EdgeTables(
        kernel=KernelTable(cumulative=double[2], hazard=single[2], log_hazard=single[2]),
        part_shape=double[1],
        hazard_weight=single[3],
        exposure_weight=single[3],
        scale=single[3],
        log_scale=single[3],
        log_zero_count=single[2],
        zero_count_probability=single[1],
        entry_hazard=single[1],
        log_odds=single[1],
        silent_probability=single[1],
        silent_hazard=single[1],
        single_hazard=double[1],
    )
    state = TargetState(
        is_active=np.zeros(0, bool),
        delay_class=np.zeros(0, np.uint8),
        rates=double[2],
        phase=np.zeros((0, 0), np.int8),
        transmission_count=indices,
        flip_log_odds=single[1],
        parent=indices,
        parent_entry=indices,
        component=indices,
        channel_rates=double[2],
    )
    workspace = allocate_workspace(pairs, adoptions, tables)
    context = SweepContext(pairs, adoptions, tables, state, workspace, single[1], single[1], single[1])
    sweep_target_range(context, 0, 0, 0, False, np.random.default_rng(0))
