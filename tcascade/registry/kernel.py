"""The kernel contract: how the pull of a parent depends on the delay since it adopted."""

import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.errors import PluginError
from tcascade.registry.component import Component

STEP = 2.0**-17  # balances truncation against rounding in a central difference
_USES_JAX: dict[type, bool] = {}


class Kernel(Component):
    """Give `name` and `cumulative_hazard`; the rest is derived unless you override it.

    Methods receive an array of positive delays, from NumPy or JAX. Use plain arithmetic, the namespace
    `delay.__array_namespace__()`, or `jax.numpy`.
    """

    def cumulative_hazard(self, delay: Any) -> Any:
        """Ψ, which starts from 0 and never falls."""
        raise NotImplementedError

    def hazard(self, delay: Any) -> Any:
        """ψ = Ψ′."""
        if isinstance(delay, np.ndarray):
            rise = self.cumulative_hazard(delay * (1 + STEP)) - self.cumulative_hazard(delay * (1 - STEP))
            return rise / (2 * STEP * delay)
        import jax

        return jax.jvp(self.cumulative_hazard, (delay,), (jax.numpy.ones_like(delay),))[1]

    def inverse(self, value: Array) -> Array:
        """The delay at which Ψ reaches `value`, infinite if it never does."""
        low, high = np.full(value.shape, -70.0), np.full(value.shape, 70.0)
        with np.errstate(over="ignore"):
            for _ in range(55):
                middle = (low + high) / 2
                below = self._run(self.cumulative_hazard, np.exp(middle)) < value
                low, high = np.where(below, middle, low), np.where(below, high, middle)
        return np.where(high < 70.0, np.exp(high), np.inf)

    def evaluate(self, method: str, delay: Array) -> Array:
        """`cumulative_hazard` or `hazard` in NumPy doubles: 0 where the delay is not positive, and checked."""
        positive, values = delay > 0, np.zeros(delay.shape)
        if not (count := np.count_nonzero(positive)):
            return values
        if count == delay.size:
            values = self._run(getattr(self, method), delay)
        else:
            values[positive] = self._run(getattr(self, method), delay[positive])
        if not (values.min() >= 0 and values.max() < np.inf):
            at = np.flatnonzero(~((values >= 0) & np.isfinite(values)))[0]
            raise PluginError(
                f"kernel {self!r} has {method} {values.flat[at]:g} at delay {delay.flat[at]:g}; "
                "it must be finite and never negative"
            )
        return values

    @property
    def _uses_jax(self) -> bool:
        """Found once for each class, since the sampler makes a kernel for every value that it tries."""
        if type(self) not in _USES_JAX:
            probe = self.cumulative_hazard(np.ones(1))
            _USES_JAX[type(self)] = "jax" in sys.modules and isinstance(probe, sys.modules["jax"].Array)
        return _USES_JAX[type(self)]

    def _run(self, function: Callable[[Any], Any], delay: Array) -> Array:
        if not self._uses_jax:
            return np.asarray(function(delay), float)
        import jax

        # JAX compiles anew for each shape, so it sees only a few.
        padded = np.ones(max(1024, 4 ** -(-delay.size.bit_length() // 2)))
        padded[: delay.size] = delay.ravel()
        with jax.enable_x64(True):
            return np.array(function(jax.numpy.asarray(padded)))[: delay.size].reshape(delay.shape)
