"""Fitting any general model by MAP, NUTS or SVI."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from tcascade.data.cascades import Cascades
from tcascade.inference.preconditioning import sample_posterior
from tcascade.inference.quasi_newton import minimise
from tcascade.models.graph.edges import edge_table
from tcascade.models.graph.posterior import KEPT_NUMBERS, groups_of
from tcascade.models.graph.problem import HIDDEN, Problem
from tcascade.models.graph.process import GeneralProcess, spread_over, unexplained
from tcascade.progress import log
from tcascade.registry.model import Estimate, Settings

if TYPE_CHECKING:
    from tcascade.models.graph.contract import GeneralModel

KEPT_DRAWS = (39, 199)  # with the fit, for prediction


def fit_general(model: GeneralModel, cascades: Cascades, settings: Settings) -> Estimate:
    settings = replace(settings, method=settings.method or model.methods[0])
    problem = Problem.of(model, cascades, settings)
    info: dict[str, Any] = {"method": settings.method, "prior": model.prior_name, "chosen": {}, "dropped": {}}
    if missed := unexplained(cascades, problem.data):
        info["dropped"]["events that the graph cannot reach in time"] = missed
        log.info(
            "%s cannot reach %s events along the graph in time, and leaves them out",
            model.name,
            f"{missed:,}",
        )
    with jax.enable_x64(True):
        chains, stats, outcome = _infer(problem, settings)
    chains = {name: np.asarray(value) for name, value in chains.items() if not name.endswith(HIDDEN)}
    # Rounded so that a value on its bound reads as the bound.
    scalars = {name: round(float(value.mean()), 8) for name, value in chains.items() if value.ndim == 2}
    info |= outcome | {"parameters": scalars | model.describe(problem.context)}
    size = sum(value[0, 0].size for value in chains.values())
    kept = KEPT_DRAWS[size * KEPT_DRAWS[1] <= KEPT_NUMBERS]
    draws = {name: value.reshape(-1, *value.shape[2:]) for name, value in chains.items()}
    process = GeneralProcess(
        model, problem.context, {n: v[spread_over(len(v), kept)] for n, v in draws.items()}
    )
    estimate, chosen = Estimate(process, info), np.empty(0, int)
    if "graph" in problem.context:
        estimate.candidates, rows = edge_table(process, cascades, settings.method != "map")
        chosen = rows[estimate.candidates.chosen.to_numpy()]
    if settings.method != "map":
        estimate.groups, estimate.coords = groups_of(problem, chains, stats, chosen, settings.seed)
    return estimate


def _infer(problem: Problem, settings: Settings) -> tuple[dict[str, Any], dict[str, Any], dict[str, Any]]:
    """The values and the sampler's statistics by chain and draw, and what fit.json says about the search."""
    potential = problem.potential(bounded=settings.method == "map")
    outcome: dict[str, Any]
    if settings.method != "map":
        draws = sample_posterior(potential, settings)
        outcome = {"converged": draws.converged, "advice": draws.advice, "diagnostics": draws.diagnostics}
        return draws.values, draws.sample_stats, outcome
    found, advice = minimise(potential, settings.tolerance, settings.max_iterations)
    values = {name: np.asarray(value)[None, None] for name, value in potential.values(found.point).items()}
    outcome = {"objective": found.objective, "gap": found.gap, "iterations": found.iterations}
    return values, {}, outcome | {"converged": advice is None, "advice": advice}
