"""The built-in components, registered through the same entry point and hooks as any plugin."""

from tcascade.registry.hooks import hookimpl


@hookimpl
def tcascade_kernels() -> list[type]:
    from tcascade.components.kernels import (
        Decay,
        Exponential,
        LogLogistic,
        Lomax,
        PowerLaw,
        PowerWeibull,
        Rayleigh,
    )

    return [Exponential, PowerLaw, Rayleigh, Lomax, LogLogistic, Decay, PowerWeibull]


@hookimpl
def tcascade_weights() -> list[type]:
    from tcascade.components.pairs import Cosine, Dot, ExpDot

    return [ExpDot, Dot, Cosine]


@hookimpl
def tcascade_mappings() -> list[type]:
    from tcascade.components.pairs import GeometricMean, Hadamard, Minimum

    return [Hadamard, GeometricMean, Minimum]


@hookimpl
def tcascade_terms() -> list[type]:
    from tcascade.components.baselines import Background, Delays, Hours, Lags, Weekdays
    from tcascade.components.excitations import Crowd, Peers, Shocks
    from tcascade.components.multipliers import Activity, Adoption, Groups, Origins, SourceEffect, Virality

    channels = [Background, Delays, Lags, Hours, Weekdays, Crowd, Peers, Shocks]
    return [*channels, Groups, Origins, Adoption, Activity, Virality, SourceEffect]


@hookimpl
def tcascade_priors() -> list[type]:
    from tcascade.components.priors import GroupLasso, Horseshoe, SpikeSlab

    return [SpikeSlab, Horseshoe, GroupLasso]


@hookimpl
def tcascade_solvers() -> list[type]:
    from tcascade.hazard.optimization.solvers import BlockGradient, WorkingSet

    return [WorkingSet, BlockGradient]


@hookimpl
def tcascade_models() -> list[type]:
    from tcascade.hazard.family import PTC, WTC, MoNet, NetRate, TopicCascade
    from tcascade.models.graph.independent_cascade.model import ASIC, IC
    from tcascade.models.graph.user_centric.model import DRUC, RUC, LearnedDRUC
    from tcascade.models.reach.model import Reach

    return [NetRate, MoNet, TopicCascade, WTC, PTC, RUC, DRUC, LearnedDRUC, IC, ASIC, Reach]
