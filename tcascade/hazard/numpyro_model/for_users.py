"""The NumPyro model behind `tcascade.numpyro_model`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from tcascade.data.cascades import Cascades
from tcascade.hazard.fitting import declared
from tcascade.hazard.limits import check_size
from tcascade.hazard.methods import estimate_fixed_parts
from tcascade.hazard.numpyro_model.continuous_model import build_continuous_model
from tcascade.hazard.numpyro_model.model import NumPyroModel
from tcascade.hazard.numpyro_model.whole_model import build_whole_model
from tcascade.hazard.options import resolved
from tcascade.hazard.variant import HazardModel
from tcascade.registry.lookup import find
from tcascade.registry.model import Settings
from tcascade.registry.prior import SparsePrior
from tcascade.runtime.pool import Pool


def numpyro_model(models: list[HazardModel], cascades: Cascades, settings: Settings) -> NumPyroModel:
    """The whole model under a `SparsePrior`, and otherwise the model of NUTS and SVI."""
    is_whole = settings.prior is not None and isinstance(find("prior", settings.prior), SparsePrior)
    settings = resolved(replace(settings, method="gibbs" if is_whole else "svi"))
    spec, variants, _, _ = declared(models, cascades, settings)
    if is_whole:
        check_size(spec.risk, "svi", spec.variant.features.shape[1])  # JAX holds every co-occurrence
        return build_whole_model(spec, variants, settings.seed)
    with closing(Pool(settings.jobs)) as pool:
        fixed = estimate_fixed_parts(spec, variants, settings, pool)
    return build_continuous_model(fixed, settings.prior)[0]
