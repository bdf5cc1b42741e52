"""Running the chains from a pilot's estimate until they converge or the budget is spent."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.mcmc.accumulator import Draw, ExposureShares, PosteriorAccumulator, create_accumulator
from tcascade.hazard.mcmc.baseline_updates import compute_state_exposure
from tcascade.hazard.mcmc.chain import Chain, ChainTask, Transition, run_chain
from tcascade.hazard.mcmc.config import SamplerConfig, estimate_sweep_work, estimate_table_work
from tcascade.hazard.mcmc.convergence import Convergence, assess_convergence
from tcascade.hazard.mcmc.edge_tables import build_edge_tables
from tcascade.hazard.mcmc.model_data import EdgeList, extract_edges, restore_targets
from tcascade.hazard.mcmc.pilot import PilotEstimate
from tcascade.hazard.mcmc.state import ChainState
from tcascade.hazard.mcmc.steps.kernel import (
    build_kernel_posterior,
    pack_kernel_parameters,
    unpack_kernel_parameters,
)
from tcascade.hazard.mcmc.steps.kernel_ridge import trace_ridge
from tcascade.hazard.mcmc.steps.target_sweep import build_proposals, sweep_targets
from tcascade.hazard.model.parameters import (
    SharedParameters,
    list_effects,
    list_kernel_scalars,
    list_prior_scalars,
)
from tcascade.progress import log
from tcascade.runtime.pool import Pool

STEP_OVERHEAD = 1e6  # work of one shared step's Python code, whatever the size of the data
MIN_SHARED_SWEEPS = 16_000  # that the budget must allow for the kernel and the prior to be sampled
MAX_REMOVED_TRANSMISSIONS = 10  # a chain starts with every edge of the pilot that has more
MAX_BUDGET_FACTOR = 3  # a run may exceed its budget by this factor if it is predicted to converge by then
MIN_SAVED_CAUSE_SHARE = 0.005  # the count of a rarer cause mixes slowly and rounds to 0%, so it is not saved
MIN_DRAW_COUNT = 8
MAX_DRAW_COUNT = 1000  # saved for each chain, unless more are asked for
MAX_SAVED_VALUES = 20_000_000  # in the edges' draws, and in the cascades' log-likelihoods


@dataclass(frozen=True, eq=False, kw_only=True)
class SamplingRun:
    transition: Transition
    chains: list[Chain]
    scalars: dict[str, Array]  # (chain_count, draw_count)
    effects: dict[tuple[str, str], Array]  # likewise, for the user's covariates
    convergence: Convergence

    @property
    def accumulators(self) -> list[PosteriorAccumulator]:
        return [chain.accumulator for chain in self.chains]


def sample_posterior(pilot: PilotEstimate, config: SamplerConfig, pool: Pool) -> SamplingRun:
    """Sample the kernel and the prior on edges too where the budget lets them converge, and otherwise hold them."""
    generators = np.random.default_rng([config.seed, 1]).spawn(config.chain_count)
    shares = _build_exposure_shares(pilot)
    conditional, work = _build_transition(pilot, samples_shared=False)
    sweep_work = estimate_sweep_work(pilot.data, pilot.state, conditional.proposals)
    if config.target_ess or config.work_budget / sweep_work >= MIN_SHARED_SWEEPS:
        full, full_work = _build_transition(pilot, samples_shared=True)
        may_fall_back = not (config.target_ess or config.draw_count)
        first_config = replace(config, stops_early=may_fall_back)
        if may_fall_back and config.deadline is not None:
            first_config = replace(first_config, deadline=(time.monotonic() + 3 * config.deadline) / 4)
        run = _run_until_converged(pilot.state, full, full_work, shares, generators, first_config, pool)
        if run.convergence.is_converged or not may_fall_back:
            return run
        log.info("The kernel and the prior on edges have not converged, so they are held at their estimates")
        pilot = replace(pilot, state=_select_central_state(run))
        generators = [chain.rng for chain in run.chains]
    return _run_until_converged(pilot.state, conditional, work, shares, generators, config, pool)


def _build_transition(pilot: PilotEstimate, samples_shared: bool) -> tuple[Transition, float]:
    """Return the steps of one iteration and their work. The covariates' effects are always sampled."""
    data = pilot.data
    spec = data.spec
    shared = pilot.state.shared
    proposals = build_proposals(data.pairs, data.edge_probability)
    has_covariates = bool(spec.regressors.pairs.names or spec.regressors.nodes.names)
    samples_odds = not spec.has_fixed_prior and (samples_shared or has_covariates)
    samples_strength = not spec.has_fixed_prior and samples_shared
    kernel_ridge = None
    if samples_shared and len(pack_kernel_parameters(shared)):
        kernel_ridge = trace_ridge(build_kernel_posterior(data, pilot.state, np.random.default_rng(0)))
    step_count = (
        samples_odds + samples_strength + samples_shared + bool(spec.eras) + (shared.adoption is not None)
    )
    table_count = samples_shared + bool(spec.eras) + samples_odds / 4
    shared_work = (step_count + 0.25) * STEP_OVERHEAD + table_count * estimate_table_work(data, pilot.state)
    sweep_work = estimate_sweep_work(data, pilot.state, proposals)
    # An iteration has as many sweeps as cost half as much as the rest of it, within limits.
    sweep_count = int(np.clip(shared_work / sweep_work / 2, 1, 4))
    transition = Transition(
        data=data,
        proposals=proposals,
        sweep_count=sweep_count,
        samples_odds=samples_odds,
        samples_strength=samples_strength,
        samples_functions=samples_shared,
        kernel_ridge=kernel_ridge,
        adoption_exposure=pilot.adoption_exposure,
    )
    return transition, shared_work + (sweep_count + 0.5) * sweep_work


def _run_until_converged(
    start: ChainState,
    transition: Transition,
    iteration_work: float,
    shares: ExposureShares,
    generators: list[np.random.Generator],
    config: SamplerConfig,
    pool: Pool,
) -> SamplingRun:
    """The stopping rule: extend the run, at most doubling it each time, until it converges or the budget is spent."""
    data = transition.data
    values_per_draw = max(int(start.targets.is_active.sum()), len(data.spec.cascades), data.spec.risk.n_nodes)
    affordable_draws = max(MAX_SAVED_VALUES // (config.chain_count * values_per_draw), MIN_DRAW_COUNT)
    max_draw_count = min(config.draw_count or MAX_DRAW_COUNT, affordable_draws)
    max_draw_count = max(max_draw_count, 4 * (config.target_ess or 0))
    chains = [
        Chain(_disperse_state(transition, start, rng), rng, create_accumulator(data, max_draw_count))
        for rng in generators
    ]
    affordable_count = max(config.work_budget // iteration_work, MIN_DRAW_COUNT)
    count = config.draw_count or int(min(config.min_ess, affordable_count))
    warmup_count = max(count // 4, 2)
    if config.deadline is not None:
        count = warmup_count = MIN_DRAW_COUNT  # a short first run measures the time of an iteration
    context = (transition, shares)
    total = 0
    while True:
        log.info("Sampling %d chains for %d%s iterations", len(chains), count, " more" * (total > 0))
        start_time = time.monotonic()
        chains = list(
            pool.map(run_chain, context, [ChainTask(chain, warmup_count, count) for chain in chains])
        )
        seconds_per_iteration = (time.monotonic() - start_time) / (warmup_count + count)
        total += count
        warmup_count = 0
        run = _summarize_run(transition, chains, config)
        predicted_total = total * run.convergence.shortfall
        remaining = affordable_count - total
        if config.deadline is not None:
            remaining = (config.deadline - time.monotonic()) // seconds_per_iteration
        elif not config.stops_early and predicted_total <= MAX_BUDGET_FACTOR * affordable_count:
            remaining = MAX_BUDGET_FACTOR * affordable_count - total
        needed = total * np.clip(run.convergence.shortfall - 1, 0.15, 1.0)
        if config.draw_count:
            needed = min(config.draw_count - total, total)
        count = int(min(needed, remaining))
        # The estimate of the ESS is too noisy to stop on until a chain has twice the target's iterations.
        exceeds_budget = total >= 2 * config.min_ess and predicted_total > total + remaining
        if config.stops_early and exceeds_budget:
            return run
        if count < 1 or (run.convergence.is_converged and not config.draw_count):
            return run


def _disperse_state(transition: Transition, start: ChainState, rng: np.random.Generator) -> ChainState:
    """Remove a random half of the weaker edges, so that chains agree on one only if each finds it again."""
    data = transition.data
    edges = extract_edges(data, start.targets)
    is_kept = (rng.random(len(edges.keys)) < 0.5) | (edges.transmission_count > MAX_REMOVED_TRANSMISSIONS)
    targets = restore_targets(
        data, EdgeList(*(values[is_kept] for values in edges)), start.targets.channel_rates
    )
    targets.phase[:] = start.targets.phase
    state = replace(start, targets=targets)
    sweep_targets(data, state, transition.proposals, rng)
    return state


def _summarize_run(transition: Transition, chains: list[Chain], config: SamplerConfig) -> SamplingRun:
    spec = transition.data.spec
    accumulators = [chain.accumulator for chain in chains]
    scalars = _stack_draws(
        [[_list_scalars(transition, draw) for draw in accumulator.draws] for accumulator in accumulators]
    )
    min_count = MIN_SAVED_CAUSE_SHARE * len(spec.adoption_rows)
    scalars = {
        name: draws
        for name, draws in scalars.items()
        if not name.endswith("_events") or draws.mean() >= min_count
    }
    effects = {}
    if spec.cascades.covariates:
        effects = _stack_draws(
            [[list_effects(spec, draw.shared) for draw in accumulator.draws] for accumulator in accumulators]
        )
    probabilities = np.array(
        [accumulator.sums.edge_probability / accumulator.iteration_count for accumulator in accumulators]
    )
    if len(chains) == 1:
        accumulator = accumulators[0]
        assert accumulator.first_half is not None
        second_half = (accumulator.sums.edge_probability - accumulator.first_half) / (
            accumulator.iteration_count - accumulator.first_half_count
        )
        probabilities = np.array([accumulator.first_half / accumulator.first_half_count, second_half])
    judged = scalars | {f"{name} on {acts_on}": draws for (acts_on, name), draws in effects.items()}
    convergence = assess_convergence(judged, probabilities, config.min_ess, config.max_rhat)
    convergence.diagnostics["sweeps"] = accumulators[0].iteration_count * transition.sweep_count
    return SamplingRun(
        transition=transition, chains=chains, scalars=scalars, effects=effects, convergence=convergence
    )


def _stack_draws[Key](draws: list[list[dict[Key, float]]]) -> dict[Key, Array]:
    values = np.array([[list(draw.values()) for draw in chain] for chain in draws], float)
    return {name: values[..., index] for index, name in enumerate(draws[0][0])}


def _list_scalars(transition: Transition, draw: Draw) -> dict[str, float]:
    """The scalars that are saved: the network's size and share, each cause's adoptions, and the sampled parameters."""
    spec = transition.data.spec
    scalars = {
        "active_edges": draw.active_edge_count,
        "edges_share": draw.transmission_count / len(spec.adoption_rows),
    }
    for g, count in zip(transition.data.baseline.channel_indices, draw.channel_counts.tolist(), strict=True):
        term = spec.channel_owners[g]
        name = f"{term.cause or term.name}_events"
        scalars[name] = scalars.get(name, 0.0) + count
    if transition.samples_functions:
        scalars |= list_kernel_scalars(spec, draw.shared)
    for name, value in list_prior_scalars(spec, draw.shared).items() if transition.samples_odds else ():
        if transition.samples_strength or name.startswith(("sender", "receiver")):
            scalars[name] = value
    return scalars


def estimate_shared_parameters(run: SamplingRun) -> SharedParameters:
    """The draw whose scalars have the ranks nearest to their medians, with the kernel averaged over all draws."""
    values = np.array([draws.ravel() for draws in run.scalars.values()])
    ranks = values.argsort(1).argsort(1) / values.shape[1] - 0.5
    draws = [draw for accumulator in run.accumulators for draw in accumulator.draws]
    shared = draws[int((ranks**2).sum(0).argmin())].shared
    if (ridge := run.transition.kernel_ridge) is None:
        return shared
    points = [pack_kernel_parameters(draw.shared) for draw in draws]
    return unpack_kernel_parameters(shared, ridge.average_points(points))


def _select_central_state(run: SamplingRun) -> ChainState:
    shared = estimate_shared_parameters(run)
    targets = run.chains[0].state.targets
    return ChainState(
        shared=shared, targets=targets, tables=build_edge_tables(run.transition.data, shared, targets.phase)
    )


def _build_exposure_shares(pilot: PilotEstimate) -> ExposureShares:
    data = pilot.data
    spec = data.spec
    risk = spec.risk
    source = np.repeat(np.arange(risk.n_nodes), np.diff(pilot.sources.offsets))
    expected = compute_state_exposure(data, pilot.sources, pilot.state).by_source_event + 1e-9
    rows = spec.adoption_rows
    activity = data.baseline.activity[risk.rows.node[rows], spec.period[risk.rows.cascade[rows]]]
    return ExposureShares(
        source=source,
        cascade=risk.split(np.arange(len(spec.cascades)))[pilot.sources.piece],
        share=expected / sum_by(source, expected, risk.n_nodes)[source],
        log_activity=sum_by(spec.adoption_cascade, np.log(activity * risk.pace[rows]), len(spec.cascades)),
    )
