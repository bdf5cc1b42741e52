"""Neal's slice sampler along a line."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from tcascade.arrays import Array

MAX_SHRINK_STEPS = 50


def sample_slice(
    log_density: Callable[[Array], float],
    point: Array,
    current: float,
    direction: Array,
    rng: np.random.Generator,
) -> tuple[Array, float]:
    """Return a new point and its log density. The initial interval has the length of `direction`.

    `current` is `log_density(point)`. The interval only shrinks, so `direction` should be several posterior
    standard deviations long.
    """
    threshold = current - rng.standard_exponential()
    low = -rng.random()
    high = low + 1
    for _ in range(MAX_SHRINK_STEPS):
        step = rng.uniform(low, high)
        proposed = point + step * direction
        value = log_density(proposed)
        if value > threshold:
            return proposed, value
        if step < 0:
            low = step
        else:
            high = step
    return point, current
