"""Checking the options of a hazard fit against each other, before any long work."""

from dataclasses import fields, replace
from typing import Any

from tcascade.components.priors import GroupLasso
from tcascade.errors import InputError
from tcascade.hazard.model.priors import parse_prior_config
from tcascade.hazard.terms import wanted_terms
from tcascade.registry.lookup import find
from tcascade.registry.model import Settings
from tcascade.registry.prior import Prior

USUAL = {"gibbs": "spike-slab", "map": "spike-slab", "nuts": "horseshoe", "svi": "horseshoe"}
ONLY = {
    "eras": {"gibbs"},
    "earlier": {"gibbs"},
    "target_ess": {"gibbs"},
    "time_limit": {"gibbs"},
    "differences": {"gibbs", "map"},
    "solver": {"map"},
    "tolerance": {"map"},
    "max_iterations": {"map", "svi"},
    "chains": {"gibbs", "nuts", "svi"},
    "draws": {"gibbs", "nuts", "svi"},
    "cluster": {"gibbs", "map"},
}


def prior_name(prior: Any) -> str:
    return prior.name if isinstance(prior, Prior) else "custom"


def resolved(settings: Settings) -> Settings:
    """With the method and the prior filled in. A penalty turns off all that was not asked for."""
    method, penalty = settings.method, settings.penalty
    prior = None if settings.prior is None else find("prior", settings.prior)
    if isinstance(prior, GroupLasso) and penalty is None:
        penalty = prior.values.get("penalty")
    if penalty is not None:
        if method == "gibbs" or not isinstance(prior, GroupLasso | None):
            raise InputError("--penalty is the group-lasso prior: use it with --method map, nuts or svi")
        method = method or "map"
        prior = GroupLasso(penalty=penalty)
        settings = replace(settings, tick=settings.tick or 0.0)
    prior = find("prior", USUAL[method or "gibbs"]) if prior is None else prior
    usable = prior.methods if isinstance(prior, Prior) else Prior.methods
    if (method := method or usable[0]) not in usable:
        raise InputError(
            f"--method {method} cannot use the {prior_name(prior)} prior; use --method {' or '.join(usable)}"
        )
    if method == "map" and isinstance(prior, GroupLasso) and penalty is None:
        raise InputError("--method map with --prior group-lasso needs a --penalty")
    if settings.draws is not None and settings.target_ess is not None:
        raise InputError("--draws fixes the length of the run, so give either that or --target-ess")
    if settings.step is not None:
        raise InputError("--step is for models that run in steps; for a coarse clock, give --tick")
    settings = replace(
        settings, method=method, prior=prior, penalty=penalty, priors=parse_prior_config(settings.priors)
    )
    (
        find("solver", settings.solver),
        find("weight", settings.weight),
        find("mapping", settings.mapping),
        wanted_terms(settings),
    )
    return settings


def settings_read(settings: Settings) -> frozenset[str]:
    """All but the weight and the mapping, which depend on the model."""
    try:
        method = resolved(settings).method
    except InputError:  # the fit will raise it, unless this method is only being considered
        method = settings.method
    read = (
        each.name for each in fields(Settings) if method is None or method in ONLY.get(each.name, {method})
    )
    return frozenset({*read, "n_topics"} - {"weight", "mapping"})
