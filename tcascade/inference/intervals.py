"""90% intervals for positive quantities, from a Gamma with the posterior's mean and variance."""

import numpy as np

from tcascade.arrays import Array


def interval(mean: Array, spread: Array) -> tuple[Array, Array]:
    """`spread` is the variance over the squared mean."""
    from scipy.special import gammaincinv

    logs = np.linspace(-18, 4, 400)
    shape, at = np.exp(-logs), np.log(np.maximum(np.nan_to_num(spread), 1e-30))
    low, high = (mean * np.interp(at, logs, gammaincinv(shape, level) / shape) for level in (0.05, 0.95))
    return low, np.maximum(high, mean)


def count_interval(mean: Array, variance: Array) -> tuple[Array, Array]:
    return interval(mean, variance / np.maximum(mean, 1e-100) ** 2)
