"""The MAP estimate of one shard."""

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.optimization.attribution import attribute
from tcascade.hazard.optimization.design import build_design
from tcascade.hazard.optimization.scales import Conditions
from tcascade.registry.solver import Solver


def solve_shard(
    shared: tuple[RiskSets, Conditions, tuple[Solver, float, float, int]], shard: slice
) -> tuple[dict[str, Array], dict[str, Array], float]:
    """Columns by edge and by target, and the objective."""
    risk, conditions, (solver, penalty, tolerance, iterations) = shared
    design = build_design(risk, conditions, shard)
    alpha, levels, gaps = solver(design, penalty, tolerance, iterations)
    shares = attribute(design, alpha, levels)
    live = np.flatnonzero(shares.transmissions > 0)
    alpha, target = alpha[live], shard.start + design.candidate_offsets.searchsorted(live, "right") - 1
    exposure = (alpha * design.exposure[live]).sum() + (levels * design.baseline_exposure).sum()
    edges = {"source": design.source[live], "target": target, "alpha": alpha}
    targets = {
        "levels": levels,
        "baseline_events": shares.baseline,
        "explained": np.diff(design.row_offsets),
        "gap": gaps,
    }
    objective = exposure - shares.log_hazard + penalty * np.linalg.norm(alpha, axis=1).sum()
    return edges | {"transmissions": shares.transmissions[live]}, targets, objective
