"""How long the sampler runs: the convergence limits, and the budget of work.

Work is counted from the sizes of the arrays that a step visits, so it does not depend on the machine. One unit takes
about a nanosecond on a core of 2024.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tcascade.hazard.features.groups import GroupOptions
from tcascade.hazard.mcmc.state import ChainState, ModelData
from tcascade.hazard.mcmc.steps.target_sweep import Proposals
from tcascade.hazard.model.spec import ModelSpec
from tcascade.registry.model import Settings

DEFAULT_ESS = 100
DEFAULT_RHAT = 1.05
STRICT_RHAT = 1.01  # under `target_ess`
WORK_BUDGET = 8e9  # for each chain; `target_ess` raises it with the square of its ratio to `DEFAULT_ESS`
MAX_PASS_COUNT = 14  # in a round of the pilot
PASS_BUDGET = 500_000  # adoptions times passes in a round
GROUP_BUDGET = 100_000_000  # events times groups times iterations in one estimate of the groups
GROUP_RESTART_COUNT = 4
SPARSE_EVENTS_PER_NODE = 15  # up to this, the first groups' loadings have a Gamma shape of at least 1


@dataclass(frozen=True, kw_only=True)
class SamplerConfig:
    chain_count: int = 2
    draw_count: int | None = None  # for each chain; it replaces the stopping rule
    target_ess: int | None = None
    deadline: float | None = None  # by `time.monotonic`; it replaces the budget of work
    stops_early: bool = False  # stop once the ESS so far predicts that the budget will not suffice
    seed: int = 0

    @property
    def min_ess(self) -> int:
        return self.target_ess or DEFAULT_ESS

    @property
    def max_rhat(self) -> float:
        return STRICT_RHAT if self.target_ess else DEFAULT_RHAT

    @property
    def work_budget(self) -> float:
        return WORK_BUDGET * (2 * max(self.target_ess / DEFAULT_ESS, 1) ** 2 if self.target_ess else 1)


def build_sampler_config(settings: Settings, start_time: float) -> SamplerConfig:
    return SamplerConfig(
        chain_count=settings.chains or 2,
        draw_count=settings.draws,
        target_ess=settings.target_ess,
        deadline=None if settings.time_limit is None else start_time + settings.time_limit,
        seed=settings.seed,
    )


@dataclass(frozen=True, kw_only=True)
class PilotSchedule:
    round_count: int
    refit_round: int  # the groups are refitted and the model is chosen after this round
    pass_count: int  # in each round
    refilters_baseline: bool  # once before any edge is proposed
    first_groups: GroupOptions
    final_groups: GroupOptions


def plan_pilot(spec: ModelSpec) -> PilotSchedule:
    """The pilot's length, which shrinks as the data grows. Each pass then has more data to learn from."""
    affordable_passes = PASS_BUDGET / len(spec.adoption_rows)
    groups = spec.get_multiplier("groups")
    affordable_iterations = GROUP_BUDGET / (len(spec.cascades.node) * (groups.count if groups else 1))
    iteration_count = int(np.clip(affordable_iterations, 15, 100))
    restart_count = int(np.clip(affordable_passes // 2, 1, GROUP_RESTART_COUNT))
    min_shape = min(1.0, SPARSE_EVENTS_PER_NODE * spec.risk.n_nodes / len(spec.cascades.node))
    return PilotSchedule(
        round_count=4 if affordable_passes >= 2 else 3,
        refit_round=1,
        pass_count=int(np.clip(affordable_passes, 4, MAX_PASS_COUNT)),
        refilters_baseline=affordable_passes >= 2,
        # The first estimate sees the edges' adoptions too. A node with few events would then get a group to suit
        # its parents, and its edges could never win them back. So the loadings are kept more even on sparse data.
        first_groups=GroupOptions(
            restart_count=1, iteration_count=iteration_count, min_loading_shape=min_shape
        ),
        final_groups=GroupOptions(
            restart_count=restart_count, iteration_count=iteration_count, min_loading_shape=0.0
        ),
    )


def estimate_sweep_work(data: ModelData, state: ChainState, proposals: Proposals) -> float:
    """The work of one sweep over all targets."""
    _, part_count, class_count = state.tables.scale.shape
    node_count, channel_count = state.targets.channel_rates.shape
    entry_counts = np.diff(data.pairs.entry_offsets)
    is_active = state.targets.is_active
    proposed = np.where(is_active, proposals.death_probability, proposals.birth_probability) * (
        entry_counts > 1
    )
    return float(
        len(state.targets.parent) * (60 + channel_count)
        + node_count * channel_count * 40
        + len(is_active) * 5
        + is_active @ (100 + 20 * class_count + 40 * part_count + (10 + 2 * part_count) * entry_counts)
        + proposed @ (300 + 20 * class_count + (25 + 2 * class_count) * entry_counts)
    )


def estimate_table_work(data: ModelData, state: ChainState) -> float:
    """The work of updating the prior on edges and rebuilding the `EdgeTables`."""
    _, _, class_count = state.tables.scale.shape
    pairs = data.pairs
    by_class = pairs.exposure_weight.size + len(pairs.entry_bin) * data.adoptions.features.shape[1]
    return float(8 * state.tables.scale.size + by_class * (3 + class_count / 3) + 100 * len(pairs.source))
