"""A prior and a likelihood as one smooth function of a flat vector, for optimisers and samplers alike."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to, constraints
from numpyro.infer import init_to_median
from numpyro.infer.util import log_density

from tcascade.arrays import Array
from tcascade.errors import PluginError
from tcascade.inference.jit import jit

INSET = 1e-9  # from a bound, so that no likelihood is exactly 0

Likelihood = Callable[[dict[str, Any], dict[str, Any]], Any]


def partition(data: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arrays, on JAX's device, and the rest, which compiled code takes as constants."""
    arrays = {
        name: jax.device_put(value)
        for name, value in data.items()
        if isinstance(value, np.ndarray | jax.Array)
    }
    return arrays, {name: value for name, value in data.items() if name not in arrays}


def evaluate(log_likelihood: Likelihood, draws: list[dict[str, Any]], data: dict[str, Any]) -> Array:
    """The (draws, cascades) log-likelihoods."""
    with jax.enable_x64(True):
        arrays, constants = partition(data)
        # A cached program would keep larger constants alive.
        plain = all(each is None or np.isscalar(each) for each in constants.values())
        compiled = (_compiled if plain else _compiled.__wrapped__)(log_likelihood, tuple(constants.items()))
        return np.array([np.asarray(compiled(values, arrays)) for values in draws])


@lru_cache(64)
def _compiled(log_likelihood: Likelihood, constants: tuple[tuple[str, Any], ...]) -> Any:
    return jit(lambda values, arrays: log_likelihood(values, arrays | dict(constants)))


def values_in(trace: dict[str, Any]) -> dict[str, Any]:
    return {
        name: site["value"] for name, site in trace.items() if site["type"] in ("sample", "deterministic")
    }


def _box(support: Any) -> tuple[Any, Any] | None:
    """The bounds of a support that limits each number separately."""
    while isinstance(support, constraints.independent):
        support = support.base_constraint
    if support.event_dim:
        return None
    return getattr(support, "lower_bound", -np.inf), getattr(support, "upper_bound", np.inf)


class Potential:
    """Minus the log posterior. Use it under `jax.enable_x64`.

    With `bounded`, sites stay on their own scale between `lower` and `upper`, so an optimum can lie on a
    bound; only supports such as the simplex are transformed. Without it, all are, with their Jacobians.
    A site that `start` lacks begins by NumPyro's strategy `otherwise`.
    """

    def __init__(
        self,
        prior: Callable[[], None],
        log_likelihood: Likelihood,
        data: dict[str, Any],
        start: dict[str, Any],
        bounded: bool,
        otherwise: Any = init_to_median,
    ) -> None:
        self.prior, self.log_likelihood, self.bounded = prior, log_likelihood, bounded
        self.arrays, self.constants = partition(data)
        self.shapes: dict[str, tuple[int, ...]] = {}  # of the sites, in the vector's order
        point, lower, upper = np.array(jit(lambda: self._begin(start, otherwise))())
        self.lower, self.upper = lower + INSET, upper - INSET
        self.start = np.clip(point, self.lower, self.upper)
        self.energy, self.values = jax.jit(self._energy), jax.jit(lambda point: self._unpack(point)[1])
        self._both = jit(jax.value_and_grad(self.energy))

    def __call__(self, point: Array) -> tuple[float, Array]:
        value, gradient = self._both(point, self.arrays)
        return float(value), np.asarray(gradient)

    def _energy(self, point: Any, arrays: dict[str, Any]) -> Any:
        log_prior, values = self._unpack(point)
        return -log_prior - self.log_likelihood(values, arrays | self.constants).sum()

    def _transform(self, site: dict[str, Any]) -> tuple[Any, tuple[Any, Any]]:
        """From a site's part of the vector to its value, and that part's bounds."""
        if (support := site["fn"].support).is_discrete:
            raise PluginError(f"the site {site['name']!r} is discrete; unknowns must be continuous")
        box = _box(support) if self.bounded else None
        return biject_to(constraints.real if box else support), box or (-np.inf, np.inf)

    def _begin(self, start: dict[str, Any], otherwise: Any) -> Any:
        """The first point and its bounds, as three rows."""
        parts = []

        def initial(site: dict[str, Any]) -> Any:
            (transform, bounds), value = self._transform(site), _initial(site, start, otherwise)
            free = transform.inv(value)
            self.shapes[site["name"]] = jnp.shape(free)
            parts.append(jnp.stack(jnp.broadcast_arrays(free, *bounds), dtype=float).reshape(3, -1))
            return value

        _with_unknowns(handlers.seed(self.prior, 0), initial)()
        return jnp.hstack(parts)

    def _unpack(self, point: Any) -> tuple[Any, dict[str, Any]]:
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in self.shapes.values()])
        parts, jacobians = dict(zip(self.shapes, jnp.split(point, ends[:-1]), strict=True)), []

        def constrained(site: dict[str, Any]) -> Any:
            transform, free = self._transform(site)[0], parts[site["name"]].reshape(self.shapes[site["name"]])
            jacobians.append(transform.log_abs_det_jacobian(free, value := transform(free)).sum())
            return value

        log_prior, trace = log_density(_with_unknowns(self.prior, constrained), (), {}, {})
        return log_prior + (0.0 if self.bounded else sum(jacobians)), values_in(trace)


def _with_unknowns(model: Callable[[], None], value: Callable[[dict[str, Any]], Any]) -> Any:
    def substitute(site: dict[str, Any]) -> Any:
        return value(site) if site["type"] == "sample" and not site["is_observed"] else None

    return handlers.substitute(model, substitute_fn=substitute)


def _initial(site: dict[str, Any], start: dict[str, Any], otherwise: Any) -> Any:
    if site["name"] in start:
        return np.broadcast_to(np.asarray(start[site["name"]], float), site["fn"].shape())
    value = otherwise(site)
    # The medians of a simplex's parts do not sum to 1.
    return value / value.sum(-1, keepdims=True) if site["fn"].support is constraints.simplex else value
