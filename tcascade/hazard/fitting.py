"""Fitting a hazard model: declare it for the data, run the method, and state the result."""

from contextlib import closing
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from tcascade.components.priors import EdgePrior
from tcascade.data.cascades import Cascades
from tcascade.data.precision import on_its_clock
from tcascade.errors import InputError
from tcascade.hazard.estimate import build_estimate
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.limits import check_size
from tcascade.hazard.methods import fit_gibbs, fit_map
from tcascade.hazard.model.regressors import Regressors
from tcascade.hazard.model.spec import ModelSpec, Variant, slot
from tcascade.hazard.observation import default_window
from tcascade.hazard.options import prior_name, resolved
from tcascade.hazard.terms import declared_terms
from tcascade.hazard.variant import HazardModel
from tcascade.registry.lookup import find
from tcascade.registry.model import Estimate, Settings
from tcascade.registry.prior import SparsePrior
from tcascade.registry.term import Term
from tcascade.runtime.pool import Pool

AUTO_KERNEL = "power-weibull"
# With fewer events than this, chains spend their time in Python, and threads only wait for each other.
THREADED = 5_000


class Declared(NamedTuple):
    spec: ModelSpec
    variants: list[Variant]  # to choose among, plainest first
    settings: Settings
    chosen: dict[str, Any]


def fit_hazard(
    models: list[HazardModel], cascades: Cascades, settings: Settings
) -> tuple[HazardModel, Estimate]:
    """Fit the one of `models` that the data favours. The first must be the plainest."""
    with threadpool_limits(1, "blas"):  # the terms are set up on threads, beside which BLAS's own would spin
        spec, variants, settings, chosen = declared(models, cascades, resolved(settings))
    if settings.method in ("nuts", "svi"):
        from tcascade.hazard.numpyro_model.gradient_methods import fit_by_gradients as method
    else:
        method = fit_gibbs if settings.method == "gibbs" else fit_map
    with closing(_pool(settings, len(cascades.node))) as pool:
        result = method(spec, variants, settings, pool)
    result.info |= {
        "method": settings.method,
        "prior": prior_name(settings.prior),
        "priors": asdict(spec.priors),
    }
    model = next(model for model in models if model.name == result.spec.variant.name)
    if reason := result.info.pop("model_reason", None):
        chosen["model"] = {"value": model.name, "why": reason}
    return model, build_estimate(model, result, chosen, settings.seed)


def declared(models: list[HazardModel], cascades: Cascades, settings: Settings) -> Declared:
    """The model, and how the cascades are taken to have been observed."""
    chosen: dict[str, Any] = {}
    tick = settings.tick
    if tick is None:
        cascades, tick, why = on_its_clock(cascades)
        chosen["tick"] = {"value": tick, "why": why}
    if settings.penalty is None and not cascades.bounded and (window := default_window(cascades)):
        chosen["window"] = {
            "value": window,
            "why": "the longest cascade, or twice the time in which 99% of events fall",
        }
        cascades = cascades.until(window, "events after the chosen window")
    terms, asked = declared_terms(cascades, float(tick), settings)
    regressors = _regressors(cascades, terms, settings)
    steps = regressors.steps if slot(terms, "adoption") else ()
    risk = RiskSets(cascades, float(tick), terms).cut(np.union1d(steps, settings.eras))
    if not risk.spells.adopted.any():
        raise InputError(
            "no event is left to explain in the period studied; check --start, --end, --window and --nodes"
        )
    variants = [_variant(model, risk.whole, settings) for model in models]
    check_size(risk, str(settings.method), variants[0].features.shape[1])
    if settings.kernel == "auto":
        chosen["kernel"] = {
            "value": AUTO_KERNEL,
            "why": "its learned parameters cover the shapes of the other kernels",
        }
    kernel = find("kernel", AUTO_KERNEL if settings.kernel == "auto" else settings.kernel)
    prior = settings.prior if isinstance(settings.prior, SparsePrior) else find("prior", "spike-slab")
    spec = ModelSpec(
        risk=risk,
        variant=variants[0],
        kernel=kernel,
        terms=terms,
        prior=prior,
        regressors=regressors,
        priors=settings.priors,
        eras=settings.eras,
        requested_terms=asked,
        # Scaling the delay of a kernel with no time scale to learn would only scale the rate.
        allows_delay_scales=settings.method == "gibbs"
        and not isinstance(prior, EdgePrior)
        and any(parameter.duration for parameter in kernel.learned.values()),
        jobs=settings.jobs,
    )
    if not np.bincount(spec.era[risk.rows.cascade], risk.rows.adopted, len(settings.eras) + 1).all():
        raise InputError(
            "--eras leaves an era with no adoptions; each time must fall among the events' times"
        )
    return Declared(spec, variants, settings, chosen)


def _regressors(cascades: Cascades, terms: tuple[Term, ...], settings: Settings) -> Regressors:
    """Covariates that nothing in the model would read are refused."""
    sparse = isinstance(settings.prior, SparsePrior) and not isinstance(settings.prior, EdgePrior)
    read = {"node", "pair"} if sparse else set()
    read |= {"node", "cascade"} if slot(terms, "adoption") else set()
    given = cascades.covariates + ["pair"] * bool(settings.differences)
    for kind in (kind for kind in given if kind not in read):
        needs = (
            "--prior spike-slab"
            if kind == "pair"
            else "the term covariates and a background, and no --penalty"
        )
        raise InputError(f"covariates of {kind}s have no part in this model; they need {needs}")
    return Regressors(cascades, settings.differences)


def _variant(model: HazardModel, cascades: Cascades, settings: Settings) -> Variant:
    features = np.array(model.checked_features(cascades, cascades), order="C")
    w, h = model.w(find("weight", settings.weight)), model.h(find("mapping", settings.mapping))
    return Variant(model.name, features, w, h)


def _pool(settings: Settings, events: int) -> Pool:
    if settings.cluster:
        from tcascade.runtime.cluster import Cluster

        return Cluster(settings.cluster)
    return Pool(settings.jobs or (1 if events < THREADED else None))
