"""Metropolis-Hastings updates of a `Regression`, with proposals from Newton steps."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.mcmc.steps.slice_sampling import sample_slice
from tcascade.hazard.model.parameters import Regression

MAX_STEP = 1.0


class Derivatives(NamedTuple):
    """A log-likelihood, its gradient, and a positive approximation of minus its curvature."""

    log_density: Array
    gradient: Array
    precision: Array


UnitLikelihood = Callable[[Array], Derivatives]
"""From the units' effects to each unit's own derivatives."""


def update_regression(
    regression: Regression, likelihood: UnitLikelihood, rng: np.random.Generator, is_warmup: bool
) -> Regression:
    """Update the effects, then the regression with the effects held, and again with the residuals held.

    The centred update is efficient where units have much data, and the non-centred one where they have little.
    """
    effects, derivatives = _update_effects(regression, likelihood, rng)
    coefficients, spread = _update_centred(regression, effects, rng)
    design = np.column_stack([regression.design, (effects - regression.design @ coefficients) / spread])
    point = update_coefficients(
        lambda point: project_derivatives(design, likelihood(design @ point)),
        np.append(coefficients, spread),
        np.append(regression.prior_mean, 0.0),
        np.append(regression.prior_width, regression.spread_width),
        rng,
        is_warmup,
        project_derivatives(design, derivatives),
        np.minimum(np.abs(design).max(0), 1.0),
    )
    return replace(
        regression, effects=design @ point, coefficients=point[:-1], spread=max(abs(point[-1]), 1e-6)
    )


def sample_intercept(
    regression: Regression, likelihood: UnitLikelihood, width: float, rng: np.random.Generator
) -> Regression:
    """Shift the first coefficient and all the effects together, by a slice step of this `width`."""
    offset = regression.coefficients[0] - regression.prior_mean[0]

    def compute_log_density(shift: Array) -> float:
        log_prior = -(((offset + shift[0]) / regression.prior_width[0]) ** 2) / 2
        return float(likelihood(regression.effects + shift).log_density.sum() + log_prior)

    start = np.zeros(1)
    shift, _ = sample_slice(compute_log_density, start, compute_log_density(start), np.array([width]), rng)
    coefficients = regression.coefficients.copy()
    coefficients[0] += shift[0]
    return replace(regression, coefficients=coefficients, effects=regression.effects + shift)


def project_derivatives(design: Array, by_unit: Derivatives) -> Derivatives:
    """The derivatives with respect to the coefficients, where the effects are `design @ coefficients`."""
    return Derivatives(
        by_unit.log_density.sum(), by_unit.gradient @ design, (design.T * by_unit.precision) @ design
    )


def update_coefficients(
    likelihood: Callable[[Array], Derivatives],
    point: Array,
    prior_mean: Array,
    prior_width: Array,
    rng: np.random.Generator,
    is_warmup: bool,
    current: Derivatives | None = None,
    column_sizes: Array | float = 1.0,
) -> Array:
    """One step under a normal prior. `current` is `likelihood(point)`, if that is known.

    A coefficient whose covariate has a small `column_sizes` may move further than `MAX_STEP`.
    """
    prior_precision = prior_width**-2.0

    def build_proposal(point: Array, derivatives: Derivatives) -> tuple[float, Array, Array, Array]:
        offset = point - prior_mean
        eigenvalues, axes = np.linalg.eigh(derivatives.precision + np.diag(prior_precision))
        step = axes @ ((derivatives.gradient - prior_precision * offset) @ axes / eigenvalues)
        step /= max(np.abs(step * column_sizes).max() / MAX_STEP, 1.0)
        return (
            float(derivatives.log_density - prior_precision @ offset**2 / 2),
            point + step,
            axes,
            eigenvalues,
        )

    log_density, mean, axes, eigenvalues = build_proposal(point, current or likelihood(point))
    noise = rng.standard_normal(len(point))
    proposed = mean + axes @ (noise / np.sqrt(eigenvalues))
    new_log_density, new_mean, new_axes, new_eigenvalues = build_proposal(proposed, likelihood(proposed))
    reverse_distance = new_eigenvalues @ ((point - new_mean) @ new_axes) ** 2
    correction = (noise @ noise - reverse_distance + np.log(new_eigenvalues / eigenvalues).sum()) / 2
    # Far from the mode a Newton step is hard to reverse, so the warm-up accepts any step that climbs.
    log_ratio = new_log_density - log_density + (max(correction, 0) if is_warmup else correction)
    return proposed if log_ratio > -rng.standard_exponential() else point


def _update_effects(
    regression: Regression, likelihood: UnitLikelihood, rng: np.random.Generator
) -> tuple[Array, Derivatives]:
    prior_mean = regression.design @ regression.coefficients
    prior_precision = regression.spread**-2

    def build_proposal(effects: Array, derivatives: Derivatives) -> tuple[Array, Array, Array]:
        residual = effects - prior_mean
        precision = derivatives.precision + prior_precision
        step = (derivatives.gradient - prior_precision * residual) / precision
        log_density = derivatives.log_density - prior_precision / 2 * residual**2
        return log_density, effects + np.minimum(np.maximum(step, -MAX_STEP), MAX_STEP), precision

    effects = regression.effects
    derivatives = likelihood(effects)
    log_density, mean, precision = build_proposal(effects, derivatives)
    noise = rng.standard_normal(len(effects))
    proposed = mean + noise / np.sqrt(precision)
    new_derivatives = likelihood(proposed)
    new_log_density, new_mean, new_precision = build_proposal(proposed, new_derivatives)
    correction = (
        noise**2 - new_precision * (effects - new_mean) ** 2 + np.log(new_precision / precision)
    ) / 2
    is_accepted = new_log_density - log_density + correction > -rng.standard_exponential(len(effects))
    return np.where(is_accepted, proposed, effects), Derivatives(
        *np.where(is_accepted, new_derivatives, derivatives)
    )


def _update_centred(regression: Regression, effects: Array, rng: np.random.Generator) -> tuple[Array, float]:
    design = regression.design
    spread = regression.spread
    prior_precision = regression.prior_width**-2.0
    # The posterior mean of perturbed data and a perturbed prior is a draw from the posterior.
    noisy_effects = effects + spread * rng.standard_normal(len(effects))
    noisy_mean = regression.prior_mean + regression.prior_width * rng.standard_normal(len(prior_precision))
    coefficients = np.linalg.solve(
        design.T @ design / spread**2 + np.diag(prior_precision),
        noisy_effects @ design / spread**2 + prior_precision * noisy_mean,
    )
    residual = effects - design @ coefficients
    proposed = float(np.sqrt(residual @ residual / rng.chisquare(max(len(residual) - 1, 1))))
    if (spread**2 - proposed**2) / (2 * regression.spread_width**2) > -rng.standard_exponential():
        spread = max(proposed, 1e-6)
    return coefficients, spread
