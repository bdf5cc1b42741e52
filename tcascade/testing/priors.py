"""The check for priors on edges."""

from typing import Any

import numpy as np

from tcascade.data.cascades import Cascades
from tcascade.registry.prior import Candidates, Prior, SparsePrior
from tcascade.testing.promises import Promises
from tcascade.testing.sample import dated_cascades

METHODS = {"gibbs", "map", "nuts", "svi"}


def check_prior(prior: Any, cascades: Cascades | None = None) -> None:
    """A sparse prior has a finite covariate for each node; any other gives rates, and a density with a gradient.

    A sparse prior's covariates are worked out on the `cascades`, by default a small data set with dates.
    """
    must = Promises("prior", prior, Prior)
    methods, sparse = set(must.component.methods), isinstance(must.component, SparsePrior)
    must.hold(bool(methods) and methods <= METHODS, f"have `methods` among {', '.join(sorted(METHODS))}")
    must.hold(sparse or "gibbs" not in methods, "be a tcascade.SparsePrior to offer the method gibbs")
    if sparse:
        for each in must.variants():
            _covariates(must, each, dated_cascades() if cascades is None else cascades)
    else:
        _density(must, must.variants()[0])


def _covariates(must: Promises, prior: SparsePrior, data: Cascades) -> None:
    for side in ("senders", "receivers"):
        with must.able(f"give its `{side}` as a dict of arrays"):
            found, again = (
                {name: np.asarray(each, float) for name, each in getattr(prior, side)(data).items()}
                for _ in range(2)
            )
        for name, values in found.items():
            usable = isinstance(name, str) and name not in ("", "intercept", "spread")
            must.hold(usable, "name its covariates with text other than 'intercept' and 'spread'")
            must.hold(values.shape == (len(data.nodes),), f"give {name!r} a value for each node")
            must.hold(np.isfinite(values), f"give {name!r} finite values")
            must.hold(np.array_equal(values, again.get(name, ())), f"give the same {name!r} each time")


def _density(must: Promises, prior: Prior) -> None:
    import jax
    from numpyro import handlers
    from numpyro.infer import init_to_uniform
    from numpyro.infer.util import log_density

    from tcascade.inference.jit import jit

    source, target = np.nonzero(~np.eye(4, dtype=bool))
    edges = Candidates(source[:7], target[:7], 3, 0.2, np.array([0, 0, 2, 3]), np.array([0, 0, 1.5, 4]))

    def run(key: Any) -> tuple[Any, Any, dict[str, Any]]:
        # Starting points, as NUTS would choose them, since an improper prior cannot be drawn from.
        with (
            handlers.trace() as sites,
            handlers.substitute(substitute_fn=init_to_uniform),
            handlers.seed(rng_seed=key),
        ):
            rates = prior(edges)
        drawn = {
            name: site for name, site in sites.items() if site["type"] == "sample" and not site["is_observed"]
        }
        must.hold(bool(drawn), "make at least one NumPyro `sample` statement")
        values = {name: site["value"] for name, site in drawn.items()}
        return rates, *jax.value_and_grad(lambda at: log_density(prior, (edges,), {}, at)[0])(values)

    with jax.enable_x64(True), must.able("run as NumPyro statements with continuous sites, under `jax.jit`"):
        rates, density, slopes = jax.device_get(jit(run)(jax.random.key(0)))
    must.hold(np.shape(rates) == (7, 3), f"return (edges, topics) rates, not shape {np.shape(rates)}")
    must.hold(np.isfinite(rates) & (rates >= 0), "return finite rates that are never negative")
    must.hold(np.isfinite(density), "have a finite log density")
    for name, slope in slopes.items():
        must.hold(np.isfinite(slope), f"have a log density with a finite derivative in {name}")
