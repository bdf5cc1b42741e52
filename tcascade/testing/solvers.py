"""The check for solvers."""

from typing import Any

from tcascade.registry.solver import Solver
from tcascade.testing.promises import Promises
from tcascade.testing.sample import sample_cascades

TOLERANCE = 1e-4


def check_solver(solver: Any) -> None:
    """It reaches the optimum of a small problem with topics, and its duality gap bounds how far off it is."""
    from tcascade.workflow.fitting import fit

    must, data = Promises("solver", solver, Solver), sample_cascades()
    problem: dict[str, Any] = {"model": "topic-cascade", "kernel": "exponential", "penalty": 0.5}
    best = fit(data, **problem).info["objective"]
    with must.able("return the rates, the baseline rates and each target's duality gap"):
        found = fit(data, solver=must.component, tolerance=TOLERANCE, **problem).info
    must.hold(found["converged"], "converge on a small problem within its `iterations`")
    must.hold(
        found["objective"] - best <= found["gap"] + 1e-6 * abs(best),
        "report a duality gap no smaller than its distance from the optimum",
    )
