"""The observed site of a NumPyro model of cascades, as ArviZ and `Predictive` expect it."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np
import numpyro
from numpyro.distributions import Distribution, constraints

from tcascade.arrays import Array
from tcascade.inference.arviz_groups import CASCADE, EVENTS

Values = dict[str, Any]


def observe_events(
    observed: Array,
    values: Values,
    log_likelihood: Callable[[Values], Any],
    simulate: Callable[[Values, np.random.Generator], Array],
) -> None:
    """Declare `events` in the plate `cascade`, given the model's `values`.

    `log_likelihood` is each observed cascade's, in JAX. `simulate` counts each one's events anew, in NumPy.
    """
    # `Predictive` masks the model, and a model with no arguments has no other way to learn of it.
    predicting = numpyro.get_mask() is False
    with numpyro.plate(CASCADE, len(observed)):
        events = _Events(len(observed), values, log_likelihood, simulate)
        numpyro.sample(EVENTS, events, obs=None if predicting else observed)


class _Events(Distribution):
    """A count stands for its whole cascade, so the density is that of the observed nodes and times."""

    support = constraints.nonnegative_integer
    pytree_data_fields = ("values",)
    pytree_aux_fields = ("log_likelihood", "simulate")

    def __init__(self, count: int, values: Values, log_likelihood: Any, simulate: Any) -> None:
        self.values, self.log_likelihood, self.simulate = values, log_likelihood, simulate
        super().__init__((count,))

    def log_prob(self, value: Any, intermediates: Any = None) -> Any:
        return self.log_likelihood(self.values)

    def sample(self, key: Any, sample_shape: tuple[int, ...] = ()) -> Any:
        def counts(seed: Any, values: Values) -> Array:
            rng = np.random.default_rng(np.asarray(seed))
            values = {name: np.array(value, float) for name, value in values.items()}
            runs = [self.simulate(values, rng) for _ in np.ndindex(sample_shape)]
            return np.array(runs, np.int32).reshape(shape.shape)

        shape = jax.ShapeDtypeStruct(self.shape(sample_shape), np.int32)
        seed = jax.random.bits(key, (4,), np.uint32)
        return jax.pure_callback(counts, shape, seed, self.values, vmap_method="sequential")
