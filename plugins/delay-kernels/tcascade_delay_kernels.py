"""Weibull and log-normal kernels for tcascade."""

from importlib import import_module

import numpy as np

import tcascade as tc


class Weibull(tc.Kernel):
    """The pull fades if `shape` is under 1, and grows if it is over."""

    name = "weibull"
    # A scale would only multiply every rate, so it could not be learned.
    parameters = {"shape": tc.Parameter("positive", median=1.0, spread=0.7)}

    def cumulative_hazard(self, delay):
        return delay**self.shape

    def hazard(self, delay):
        return self.shape * delay ** (self.shape - 1)

    def inverse(self, value):
        return value ** (1 / self.shape)


class LogNormal(tc.Kernel):
    """The pull rises to a peak and then fades; at rate 1, delays are log-normal."""

    name = "log-normal"
    parameters = {
        "median": tc.Parameter("positive", median=1.0, spread=1.5, duration=True),
        "sigma": tc.Parameter("positive", median=1.0, spread=0.7),
    }

    def _score(self, delay):
        return delay.__array_namespace__().log(delay / self.median) / self.sigma

    def cumulative_hazard(self, delay):
        # JAX is slow to import, and only NUTS and SVI pass its arrays.
        special = import_module("scipy.special" if isinstance(delay, np.ndarray) else "jax.scipy.special")
        return -special.log_ndtr(-self._score(delay))

    def hazard(self, delay):
        log_ratio = self.cumulative_hazard(delay) - self._score(delay) ** 2 / 2
        return delay.__array_namespace__().exp(log_ratio) / (np.sqrt(2 * np.pi) * self.sigma * delay)

    def inverse(self, value):
        from scipy.special import ndtri_exp

        with np.errstate(over="ignore"):
            return self.median * np.exp(-self.sigma * ndtri_exp(-value))


@tc.hookimpl
def tcascade_kernels():
    return [Weibull, LogNormal]
