"""One iteration of the Markov chain, and running a chain for some iterations."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tcascade.hazard.mcmc.accumulator import ExposureShares, PosteriorAccumulator
from tcascade.hazard.mcmc.edge_tables import apply_edge_odds, build_edge_tables
from tcascade.hazard.mcmc.state import ChainState, ModelData
from tcascade.hazard.mcmc.steps.adoption import AdoptionExposure, update_adoption_effects
from tcascade.hazard.mcmc.steps.edge_prior import update_odds, update_strength
from tcascade.hazard.mcmc.steps.eras import update_eras
from tcascade.hazard.mcmc.steps.kernel import build_kernel_posterior
from tcascade.hazard.mcmc.steps.kernel_ridge import KernelRidge, sample_kernel
from tcascade.hazard.mcmc.steps.pair_functions import update_pair_functions
from tcascade.hazard.mcmc.steps.target_sweep import Proposals, sweep_targets
from tcascade.runtime.threads import raise_if_abandoned


@dataclass(frozen=True, eq=False, kw_only=True)
class Transition:
    """The steps of one iteration. A shared parameter whose step is left out is held fixed."""

    data: ModelData
    proposals: Proposals
    sweep_count: int
    samples_odds: bool
    samples_strength: bool
    samples_functions: bool  # the kernel, the weight and the mapping
    kernel_ridge: KernelRidge | None  # None if the kernel has no parameter to sample
    adoption_exposure: AdoptionExposure | None  # None holds the effects on adoption


def advance_chain(transition: Transition, state: ChainState, rng: np.random.Generator) -> ChainState:
    """Run one iteration. `state.targets` changes in place, and must have its parents drawn.

    The order matters: each shared step may sum out only what the later steps draw again or also sum out.
    """
    data = transition.data
    targets = state.targets
    if transition.samples_strength:
        state = replace(
            state, shared=replace(state.shared, edge_prior=update_strength(data, state, rng, False))
        )
    if transition.samples_functions:
        paired = update_pair_functions(data, state, rng)
        if paired is not state.shared:
            state = ChainState(
                shared=paired, targets=targets, tables=build_edge_tables(data, paired, targets.phase)
            )
        if transition.kernel_ridge is not None:
            state = replace(
                state, shared=sample_kernel(build_kernel_posterior(data, state), transition.kernel_ridge, rng)
            )
    shared = state.shared
    tables = state.tables
    changes_tables = transition.samples_strength or transition.samples_functions
    if changes_tables:
        tables = build_edge_tables(data, shared, targets.phase)
    if transition.samples_odds:
        shared = replace(shared, edge_prior=update_odds(data, shared.edge_prior, targets, tables, rng, False))
        tables = apply_edge_odds(data, shared, tables)
    if transition.adoption_exposure is not None and shared.adoption is not None:
        effects = update_adoption_effects(
            data.spec, shared.adoption, transition.adoption_exposure, targets, rng, False
        )
        shared = replace(shared, adoption=effects)
    state = ChainState(shared=shared, targets=targets, tables=tables)
    redraws_edges = changes_tables or transition.samples_odds
    if data.spec.eras:
        sweep_targets(data, state, transition.proposals, rng, sweep_count=0, redraws_edges=redraws_edges)
        state = update_eras(data, state, rng)
        redraws_edges = False
    sweep_targets(
        data,
        state,
        transition.proposals,
        rng,
        sweep_count=transition.sweep_count,
        redraws_edges=redraws_edges,
    )
    return state


class Chain(NamedTuple):
    state: ChainState
    rng: np.random.Generator
    accumulator: PosteriorAccumulator


class ChainTask(NamedTuple):
    chain: Chain
    warmup_count: int
    iteration_count: int


def run_chain(shared: tuple[Transition, ExposureShares], task: ChainTask) -> Chain:
    """Continue a chain. The result depends on the arguments alone, so it can run on any worker."""
    transition, shares = shared
    state, rng, accumulator = task.chain
    first_half_count = accumulator.iteration_count or task.iteration_count // 2
    for iteration in range(-task.warmup_count, task.iteration_count):
        raise_if_abandoned()
        state = advance_chain(transition, state, rng)
        if iteration >= 0:
            if accumulator.iteration_count == first_half_count:
                accumulator.mark_half()
            accumulator.add(transition.data, state, shares)
    return Chain(state=state, rng=rng, accumulator=accumulator)
