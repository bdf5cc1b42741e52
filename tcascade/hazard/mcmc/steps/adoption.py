"""Updating the covariates' effects on adoption, given which adoptions the edges did not cause.

A node's loadings and channel rates, or a cascade's appeal, could absorb any such effect. So the effects come from
Poisson regressions of those adoptions on an exposure that is free of these factors, with a normal residual for each
node or cascade. Because the regressions follow each draw of the parents, their intervals include its uncertainty.
"""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.features.baseline import BaselineEstimate
from tcascade.hazard.mcmc.state import NO_PARENT, TargetState
from tcascade.hazard.mcmc.steps.regression import (
    Derivatives,
    UnitLikelihood,
    project_derivatives,
    update_coefficients,
    update_regression,
)
from tcascade.hazard.model.parameters import AdoptionEffects
from tcascade.hazard.model.spec import ModelSpec


class AdoptionExposure(NamedTuple):
    """The adoptions that the baseline is expected to cause."""

    by_node_step: Array  # (node_count, step_count) if the node were average, in the cascades as fitted
    by_cascade: Array  # (cascade_count,) if the cascade were average


def compute_adoption_exposure(
    spec: ModelSpec, baseline: BaselineEstimate, piece_total: Array, row_missed: Array, fitted_counts: Array
) -> AdoptionExposure:
    """`piece_total` and `row_missed` are from `pool_channels`, and `fitted_counts` is by cascade."""
    risk = spec.risk
    rows = risk.rows
    levels = baseline.step_levels
    row_step = spec.step[rows.cascade]
    by_piece = piece_total * levels.sum(0)[spec.step]
    by_piece -= sum_by(rows.cascade, row_missed * levels[rows.node, row_step], len(piece_total))
    by_cascade = risk.gather(np.maximum(by_piece, 0))
    piece_factor = risk.split(fitted_counts / np.maximum(by_cascade, 1e-12))
    cell = rows.node.astype(np.int64) * levels.shape[1] + row_step
    missed = sum_by(cell, row_missed * piece_factor[rows.cascade], levels.size).reshape(levels.shape)
    totals = sum_by(spec.step, piece_total * piece_factor, levels.shape[1])
    return AdoptionExposure(by_node_step=np.maximum(totals - missed, 0), by_cascade=by_cascade)


def update_adoption_effects(
    spec: ModelSpec,
    effects: AdoptionEffects,
    exposure: AdoptionExposure,
    targets: TargetState,
    rng: np.random.Generator,
    is_warmup: bool,
) -> AdoptionEffects:
    is_baseline = targets.parent == NO_PARENT
    rows = spec.adoption_rows[is_baseline]
    node_count, step_count = exposure.by_node_step.shape
    cell = spec.risk.rows.node[rows].astype(np.int64) * step_count + spec.step[spec.risk.rows.cascade[rows]]
    counts = np.bincount(cell, minlength=node_count * step_count).reshape(node_count, step_count)
    if len(effects.change_coefficients):
        coefficients = _update_change_coefficients(
            spec, effects, counts, exposure.by_node_step, rng, is_warmup
        )
        effects = replace(effects, change_coefficients=coefficients)
    if effects.node is not None:
        expected = (exposure.by_node_step * compute_step_levels(spec, effects)).sum(1)
        likelihood = _build_poisson_likelihood(counts.sum(1), expected)
        effects = replace(effects, node=update_regression(effects.node, likelihood, rng, is_warmup))
    if effects.cascade is not None:
        cascade_counts = np.bincount(spec.adoption_cascade[is_baseline], minlength=len(exposure.by_cascade))
        likelihood = _build_poisson_likelihood(cascade_counts, exposure.by_cascade)
        effects = replace(effects, cascade=update_regression(effects.cascade, likelihood, rng, is_warmup))
    return effects


def compute_step_levels(spec: ModelSpec, effects: AdoptionEffects) -> Array:
    """(node_count, step_count) the factor on each node's baseline from the changes of its covariates."""
    return np.exp(spec.regressors.changes.values @ effects.change_coefficients)


def compute_cascade_levels(spec: ModelSpec, effects: AdoptionEffects) -> Array:
    """(cascade_count,) the factor on each cascade's baseline from its covariates."""
    if effects.cascade is None:
        return np.ones(len(spec.cascades))
    return np.exp(spec.regressors.cascades.values @ effects.cascade.coefficients[1:])


def _build_poisson_likelihood(counts: Array, exposure: Array) -> UnitLikelihood:
    def compute_likelihood(effects: Array) -> Derivatives:
        mean = exposure * np.exp(effects)
        return Derivatives(counts * effects - mean, counts - mean, mean)

    return compute_likelihood


def _update_change_coefficients(
    spec: ModelSpec,
    effects: AdoptionEffects,
    counts: Array,
    exposure: Array,
    rng: np.random.Generator,
    is_warmup: bool,
) -> Array:
    """Condition on each node's total, which removes its level, and temper by Pearson's dispersion."""
    design = spec.regressors.changes.values
    totals = counts.sum(1, keepdims=True)

    def compute_shares(coefficients: Array) -> Array:
        weights = (exposure + 1e-12) * np.exp(design @ coefficients)
        return weights / weights.sum(1, keepdims=True)

    fitted = totals * compute_shares(effects.change_coefficients)
    dispersion = max(
        ((counts - fitted) ** 2).sum() / max((fitted * (1 - fitted / np.maximum(totals, 1))).sum(), 1), 1
    )

    def compute_likelihood(coefficients: Array) -> Derivatives:
        shares = compute_shares(coefficients)
        centred = design - np.einsum("ns,nsf->nf", shares, design)[:, None]
        by_cell = np.array([counts * np.log(shares), counts, totals * shares]).reshape(3, -1) / dispersion
        return project_derivatives(centred.reshape(counts.size, -1), Derivatives(*by_cell))

    point = effects.change_coefficients
    width = np.full(len(point), spec.priors.covariate_width)
    return update_coefficients(compute_likelihood, point, np.zeros(len(point)), width, rng, is_warmup)
