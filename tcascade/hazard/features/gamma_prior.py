"""Empirical-Bayes estimates of the Gamma prior of a factor on Poisson counts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from tcascade.arrays import Array
from tcascade.registry.component import Parameter

MAX_CELLS = 60_000  # a larger table is estimated from evenly spaced rows
LOG_SHAPE_STEP = 0.2  # of the finite differences


class LogNormalPrior(NamedTuple):
    """For each column. A `spread` of 0 fixes the value at its median."""

    log_median: Array
    spread: Array


def build_log_normal_prior(parameters: Sequence[Parameter]) -> LogNormalPrior:
    return LogNormalPrior(
        log_median=np.log([parameter.median for parameter in parameters]),
        spread=np.array([max(parameter.spread, 1e-6) for parameter in parameters]),
    )


def update_gamma_shape(counts: Array, expected: Array, shape: Array, prior: LogNormalPrior) -> Array:
    """Take one Newton step on each column's log shape, under the negative binomial likelihood.

    `counts` and `expected` are (unit_count, column_count). A count below 1 is the probability of one event.
    """
    stride = 1 + counts.size // MAX_CELLS
    counts = counts[::stride]
    expected = expected[::stride]
    row, column = np.nonzero(counts > 1)
    large_counts = counts[row, column]
    later_counts = np.maximum(counts - 1, 0).sum(0)

    def compute_log_density(log_shape: Array) -> Array:
        value = np.exp(log_shape)
        rising = gammaln(value[column] + large_counts) - gammaln(value + 1)[column]
        likelihood = np.bincount(column, rising, len(value)) - later_counts * log_shape
        likelihood -= ((value + counts) * np.log1p(expected / value)).sum(0)
        return stride * likelihood - ((log_shape - prior.log_median) / prior.spread) ** 2 / 2

    low, middle, high = (compute_log_density(np.log(shape) + step * LOG_SHAPE_STEP) for step in (-1, 0, 1))
    gradient = (high - low) / (2 * LOG_SHAPE_STEP)
    precision = (2 * middle - low - high) / LOG_SHAPE_STEP**2
    return shape * np.exp(gradient / np.maximum(precision, np.abs(gradient) + 1e-12))


def estimate_gamma_shape(counts: Array, expected: Array, prior: Parameter) -> float:
    """The posterior mode of one shape for all cells of `counts`."""
    shape = np.array([prior.median])
    for _ in range(8):
        shape = update_gamma_shape(
            counts.reshape(-1, 1), expected.reshape(-1, 1), shape, build_log_normal_prior([prior])
        )
    return float(shape[0])


def update_gamma_mean(
    counts: Array, exposure: Array, shape: Array, mean: Array, prior: LogNormalPrior
) -> Array:
    """Take one Fisher scoring step on each column's log mean, under the negative binomial likelihood."""
    expected = mean * exposure
    weight = shape / (shape + expected)
    information = (weight * expected).sum(0)
    gradient = (weight * counts).sum(0) - information - (np.log(mean) - prior.log_median) / prior.spread**2
    return mean * np.exp(np.clip(gradient / (information + prior.spread**-2), -1, 1))


def compute_overdispersion_score(counts: Array, expected: Array) -> float:
    """Dean's score statistic, which is standard normal for Poisson counts."""
    expected = expected * counts.sum() / max(expected.sum(), 1e-300)
    return float(((counts - expected) ** 2 - counts).sum() / np.sqrt(2 * (expected**2).sum() + 1))
