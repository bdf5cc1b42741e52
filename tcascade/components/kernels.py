"""The built-in kernels, written on the array API so that NumPy and JAX both run them."""

from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.registry.component import Parameter
from tcascade.registry.kernel import Kernel


class Exponential(Kernel):
    """A parent pulls as hard however long ago it adopted."""

    name = "exponential"

    def cumulative_hazard(self, delay: Any) -> Any:
        return delay

    def hazard(self, delay: Any) -> Any:
        return delay.__array_namespace__().ones_like(delay)

    def inverse(self, value: Array) -> Array:
        return value


class Rayleigh(Kernel):
    """The pull grows with the delay, so delays bunch around a typical value."""

    name = "rayleigh"

    def cumulative_hazard(self, delay: Any) -> Any:
        return delay * delay / 2

    def hazard(self, delay: Any) -> Any:
        return delay

    def inverse(self, value: Array) -> Array:
        return np.sqrt(2 * value)


class PowerLaw(Kernel):
    """Nothing happens within `delta`; after it the pull fades as one over the delay."""

    name = "power-law"
    parameters = {"delta": Parameter(median=0.05, spread=2.0, duration=True, smooth=False)}

    def cumulative_hazard(self, delay: Any) -> Any:
        xp = delay.__array_namespace__()
        return xp.log(xp.maximum(delay / self.delta, 1.0))

    def hazard(self, delay: Any) -> Any:
        return (delay > self.delta) / delay

    def inverse(self, value: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.delta * np.exp(value)


class Lomax(Kernel):
    """A power law with no dead time: the pull halves by the delay `scale`."""

    name = "lomax"
    parameters = {"scale": Parameter(median=0.5, spread=2.0, duration=True)}

    def cumulative_hazard(self, delay: Any) -> Any:
        return delay.__array_namespace__().log1p(delay / self.scale)

    def hazard(self, delay: Any) -> Any:
        return 1 / (self.scale + delay)

    def inverse(self, value: Array) -> Array:
        with np.errstate(over="ignore"):
            return self.scale * np.expm1(value)


class LogLogistic(Kernel):
    """The pull dies out: half of it is spent by the delay `scale`, and a lower `shape` spreads it wider."""

    name = "log-logistic"
    parameters = {"scale": Parameter(spread=2.0, duration=True), "shape": Parameter(median=0.8, spread=0.6)}

    def cumulative_hazard(self, delay: Any) -> Any:
        odds = (delay / self.scale) ** self.shape
        return odds / (1 + odds)

    def hazard(self, delay: Any) -> Any:
        odds = (delay / self.scale) ** self.shape
        return odds / (1 + odds) * self.shape / ((1 + odds) * delay)

    def inverse(self, value: Array) -> Array:
        with np.errstate(divide="ignore", over="ignore"):
            return self.scale * (value / np.maximum(1 - value, 0)) ** (1 / self.shape)


class PowerWeibull(Kernel):
    """One family that holds the exponential, Rayleigh, Lomax and log-logistic kernels.

    The pull starts as delay^(shape − 1), and from `scale` on it goes as delay^(shape · power − 1). Ψ is 1 at
    `span`, so an edge of rate α transmits within that time with probability 1 − exp(−α).
    """

    name = "power-weibull"
    parameters = {
        "scale": Parameter(median=0.5, spread=1.5, duration=True),
        "shape": Parameter(spread=0.5),
        "power": Parameter("real", median=0.0, spread=1.0),
        "span": Parameter(spread=0.0, duration=True),
    }

    def _odds(self, delay: Any, xp: Any) -> Any:
        # Capped so that a spike, as tied delays ask for, stays finite.
        return xp.exp(xp.minimum(self.shape * xp.log(delay / self.scale), 60.0))

    def _box_cox(self, delay: Any, xp: Any) -> Any:
        power = self.power + 1e-30  # exactly 0 is a limit, which this matches to the last digit
        return xp.expm1(power * xp.log1p(self._odds(delay, xp))) / power + 1e-150

    def cumulative_hazard(self, delay: Any) -> Any:
        xp = delay.__array_namespace__()
        return self._box_cox(delay, xp) / self._box_cox(self.span, xp)

    def hazard(self, delay: Any) -> Any:
        xp = delay.__array_namespace__()
        odds = self._odds(delay, xp)
        rise = (1 + odds) ** (self.power - 1) * odds * (odds < 1e26)
        return rise / delay * (self.shape / self._box_cox(self.span, xp))

    def inverse(self, value: Array) -> Array:
        power = self.power + 1e-30
        with np.errstate(divide="ignore", over="ignore"):
            logs = np.log1p(np.maximum(power * value * self._box_cox(self.span, np), -1)) / power
            return self.scale * np.expm1(logs) ** (1 / self.shape)


class Decay(Kernel):
    """The pull falls by a factor of e in each `scale`, and adds up to 1."""

    name = "decay"
    parameters = {"scale": Parameter(spread=2.0, duration=True)}

    def cumulative_hazard(self, delay: Any) -> Any:
        return -delay.__array_namespace__().expm1(-delay / self.scale)

    def hazard(self, delay: Any) -> Any:
        return delay.__array_namespace__().exp(-delay / self.scale) / self.scale

    def inverse(self, value: Array) -> Array:
        with np.errstate(divide="ignore"):
            return -self.scale * np.log1p(-np.minimum(value, 1))
