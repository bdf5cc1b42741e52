"""NUTS and SVI for general models, in coordinates that make the posterior close to round."""

from dataclasses import replace

import numpy as np

from tcascade.errors import InputError
from tcascade.inference.numpyro_runs import SPREAD, Draws, draw
from tcascade.inference.potential import Potential
from tcascade.inference.quasi_newton import FEW, hessian_at, minimise
from tcascade.registry.model import Settings

NUTS_UNKNOWNS = 10_000
NUTS_TERMS = 1_000_000
ROUNDED_SVI_STEPS = 600  # it starts at the answer's doorstep


def sample_posterior(potential: Potential, settings: Settings) -> Draws:
    """Draws of the prior's sites. Call it under `jax.enable_x64`."""
    if settings.method == "nuts":
        _refuse_if_large(potential)
    if len(potential.start) > FEW:
        return draw(potential, settings)
    centre = minimise(potential, 1e-7, None)[0].point
    curvatures, axes = np.linalg.eigh(hessian_at(potential, centre, potential(centre)[1]))
    settings = replace(settings, max_iterations=settings.max_iterations or ROUNDED_SVI_STEPS)
    return draw(potential, settings, (centre, axes / np.sqrt(curvatures) / SPREAD))


def _refuse_if_large(potential: Potential) -> None:
    terms = max((array.size for array in potential.arrays.values()), default=0)
    sizes = {"unknowns": (len(potential.start), NUTS_UNKNOWNS), "likelihood terms": (terms, NUTS_TERMS)}
    for what, (size, limit) in sizes.items():
        if size > limit:
            raise InputError(f"{size:,} {what} are past NUTS's limit of {limit:,}; use --method svi or map")
