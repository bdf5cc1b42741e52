"""MAP for general models: proximal quasi-Newton methods, whose proximal map is the prior's bounds."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy.optimize import Bounds, lsq_linear, minimize

from tcascade.arrays import Array
from tcascade.errors import TcascadeError
from tcascade.inference.potential import Potential
from tcascade.progress import log

MAX_ITERATIONS = 3000
FEW = 30  # up to this many unknowns, the whole Hessian is kept
ROUND = 60  # iterations between two looks at the curvature of many unknowns
PROBES = 6
FLAT = 1e-2  # the least curvature that is believed


@dataclass(frozen=True)
class Iterate:
    point: Array
    objective: float
    gap: float  # what one more proximal Newton step promises to gain: 0 exactly at a stationary point
    iterations: int


def minimise(
    potential: Potential, tolerance: float, max_iterations: int | None
) -> tuple[Iterate, str | None]:
    """The last iterate, and what to try if it is not an optimum to within `tolerance` of the objective."""
    limit = max_iterations or MAX_ITERATIONS
    value, gradient = potential(potential.start)
    if not (np.isfinite(value) and np.isfinite(gradient).all()):
        raise TcascadeError("the fit cannot start: the model's likelihood or its gradient is not finite")
    few = len(gradient) <= FEW
    for last in (
        _dense(potential, value, gradient) if few else _scaled(potential, value, gradient, tolerance, limit)
    ):
        progress = {"progress": ("MAP", last.iterations, limit)}
        log.debug("objective %.6f, gap %.2g", last.objective, last.gap, extra=progress)
        if last.gap <= tolerance * max(abs(last.objective), 1):
            return last, None
        if last.iterations >= limit:
            return last, f"it was still improving after {limit} iterations; try a larger --max-iterations"
    return last, "the search stalled short of an optimum; try a larger --tolerance, or --method svi"


def hessian_at(potential: Potential, point: Array, gradient: Array) -> Array:
    """By differences, and made positive definite."""
    shifts = [_inward(potential, point, 1e-6 * axis) for axis in np.eye(len(point))]
    hessian = np.array([(potential(point + shift)[1] - gradient) / shift.sum() for shift in shifts])
    curvatures, axes = np.linalg.eigh(np.nan_to_num(hessian + hessian.T) / 2)
    return axes * np.maximum(np.abs(curvatures), FLAT) @ axes.T


def _inward(potential: Potential, point: Array, shift: Array) -> Array:
    return np.where((point + shift < potential.lower) | (point + shift > potential.upper), -shift, shift)


def _dense(potential: Potential, value: float, gradient: Array) -> Iterator[Iterate]:
    """Proximal BFGS from the true Hessian, which needs the fewest passes over the data."""
    point, hessian = potential.start, hessian_at(potential, potential.start, gradient)
    for done in count():
        root = np.linalg.cholesky(hessian)
        bounds = potential.lower - point, potential.upper - point
        step = lsq_linear(root.T, -np.linalg.solve(root, gradient), bounds, method="bvls").x
        yield Iterate(point, value, float(-step @ (gradient + hessian @ step / 2)), done)
        for halvings in range(40):
            moved = np.clip(point + step / 2**halvings, potential.lower, potential.upper)
            lower, slope = potential(moved)
            if lower < value + 1e-4 * gradient @ (moved - point) and np.isfinite(slope).all():
                break
        else:
            return
        step, change = moved - point, slope - gradient
        point, value, gradient, image = moved, lower, slope, hessian @ step
        # An update from a step that the quadratic model described badly would spoil the gap.
        if 0.2 < (change @ step) / (image @ step) < 5 and halvings < 2:
            hessian += np.outer(change, change) / (change @ step) - np.outer(image, image) / (image @ step)
        else:
            hessian = hessian_at(potential, point, gradient)


def _scaled(
    potential: Potential, value: float, gradient: Array, tolerance: float, limit: int
) -> Iterator[Iterate]:
    """Rounds of L-BFGS-B, each in coordinates scaled by the curvature where the last one stopped."""
    point, done, previous, rng = potential.start, 0, np.inf, np.random.default_rng(0)
    curvature = _curvature(potential, point, gradient, np.full(len(point), 0.1), rng)
    while value < previous:
        previous, scale = value, curvature**-0.5
        point, value, gradient, used = _descend(potential, point, scale, tolerance, min(ROUND, limit - done))
        curvature, done = _curvature(potential, point, gradient, scale, rng), done + used
        step = np.clip(point - gradient / curvature, potential.lower, potential.upper) - point
        yield Iterate(point, value, float(-step @ (gradient + curvature * step / 2)), done)


def _descend(
    potential: Potential, point: Array, scale: Array, tolerance: float, limit: int
) -> tuple[Array, float, Array, int]:
    def at(shift: Array) -> Array:
        return np.clip(point + scale * shift, potential.lower, potential.upper)

    def scaled(shift: Array) -> tuple[float, Array]:
        value, gradient = potential(at(shift))
        return value, gradient * scale

    result = minimize(
        scaled,
        np.zeros(len(point)),
        jac=True,
        method="L-BFGS-B",
        bounds=Bounds((potential.lower - point) / scale, (potential.upper - point) / scale),
        options={"maxiter": limit, "ftol": tolerance / 100, "gtol": 0},
    )
    return at(result.x), *potential(at(result.x)), max(result.nit, 1)


def _curvature(
    potential: Potential, point: Array, gradient: Array, scale: Array, rng: np.random.Generator
) -> Array:
    """The size of each row of the Hessian, from a few random differences."""
    reach = 1e-4 * np.minimum(scale, potential.upper - potential.lower)
    shifts = (_inward(potential, point, signs * reach) for signs in rng.choice([-1, 1], (PROBES, len(point))))
    squares = [((potential(point + shift)[1] - gradient) / reach) ** 2 for shift in shifts]
    return np.fmax(np.sqrt(np.mean(squares, axis=0)), FLAT)
