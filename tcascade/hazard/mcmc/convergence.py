"""Whether the chains have converged: ArviZ's diagnostics of the saved scalars, and the edges' Monte Carlo error."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from tcascade.arrays import Array
from tcascade.errors import TcascadeError
from tcascade.inference.diagnostics import compute_diagnostics

MAX_PROBABILITY_ERROR = 0.025  # two runs with this error differ by about 0.03 in a likely edge's probability
MIN_JUDGED_EDGES = 10  # the errors of fewer likely edges are averaged as if there were this many


@dataclass(frozen=True, kw_only=True)
class Convergence:
    is_converged: bool
    shortfall: float  # about the factor by which the run would have to grow
    advice: str | None
    diagnostics: dict[str, float]


def compute_probability_error(probabilities: Array) -> float:
    """The mean standard error of the edges that any run finds likely, from (run_count, pair_count) estimates."""
    likely = probabilities[:, probabilities.max(0) > 0.5]
    errors = likely.std(0, ddof=1) / np.sqrt(len(likely))
    return float(errors.sum() / max(len(errors), MIN_JUDGED_EDGES))


def assess_convergence(
    scalars: dict[str, Array], probabilities: Array, min_ess: float, max_rhat: float
) -> Convergence:
    """`scalars` are (chain_count, draw_count). A scalar that never varies is not judged."""
    for name, draws in scalars.items():
        if not np.isfinite(draws).all():
            raise TcascadeError(f"the sampler drew a value of {name} that is not finite")
    names = list(scalars)
    rhat, ess = compute_diagnostics(np.stack(list(scalars.values()), axis=-1))
    is_varying = np.array([np.ptp(draws) > 0 for draws in scalars.values()])
    ess = np.where(is_varying, ess, ess.max())
    error = compute_probability_error(probabilities)
    problems = []
    if rhat.max() > max_rhat:
        problems.append(f"R-hat is {min(rhat.max(), 99):.2f} for {names[rhat.argmax()]} (limit {max_rhat})")
    if ess.min() < min_ess:
        problems.append(
            f"the effective sample size is {ess.min():.0f} for {names[ess.argmin()]} (limit {min_ess})"
        )
    if error > MAX_PROBABILITY_ERROR:
        problems.append(
            f"the edges' probabilities have a Monte Carlo error of {error:.3f} (limit {MAX_PROBABILITY_ERROR})"
        )
    shortfall = max(
        min_ess / ess.min(), (rhat.max() - 1) / (max_rhat - 1), (error / MAX_PROBABILITY_ERROR) ** 2
    )
    return Convergence(
        is_converged=not problems,
        shortfall=float(shortfall),
        advice=f"{', and '.join(problems)}; sample for longer with --time-limit or --draws"
        if problems
        else None,
        diagnostics={
            "quantities": int(is_varying.sum()),
            "max_rhat": float(min(rhat.max(), 99)),
            "min_ess": float(ess.min()),
            "probability_error": error,
        },
    )
