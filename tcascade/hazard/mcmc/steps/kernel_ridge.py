"""Sampling the kernel's parameters along the ridge of their posterior.

Data identifies a kernel's curve far better than its parameters, so their posterior is a thin, curved ridge, on which
straight steps are short. The ridge is traced once, along the least identified parameter t. The others are then
centre(t) + factor(t) @ z, and slice steps update t and each element of z.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.mcmc.steps.kernel import (
    KernelPosterior,
    optimize_kernel,
    pack_kernel_parameters,
    unpack_kernel_parameters,
)
from tcascade.hazard.mcmc.steps.slice_sampling import sample_slice
from tcascade.hazard.model.parameters import SharedParameters

MAX_KNOT_SPACING = 0.4  # in prior standard deviations
MAX_KNOT_COUNT = 15  # on each side of the start
MAX_LOG_DENSITY_DROP = 6.0  # the trace ends where the marginal density of t has fallen this far
SLICE_WIDTH = 6.0  # in conditional standard deviations


@dataclass(frozen=True, eq=False, kw_only=True)
class KernelRidge:
    """Normal approximations to the other parameters at some values of t. They affect only the speed of mixing."""

    index: int  # of t in `pack_kernel_parameters`
    knots: Array  # (knot_count,) equally spaced and ascending values of t
    centres: Array  # (knot_count, other_count)
    factors: Array  # (knot_count, other_count, other_count) Cholesky factors of the covariance

    def interpolate(self, t: float) -> tuple[Array, Array]:
        """Return the centre and the factor, which are linear between the knots and constant beyond them."""
        position = min(max((t - self.knots[0]) / (self.knots[1] - self.knots[0]), 0.0), len(self.knots) - 1.0)
        low = min(int(position), len(self.knots) - 2)
        fraction = position - low
        return (
            (1 - fraction) * self.centres[low] + fraction * self.centres[low + 1],
            (1 - fraction) * self.factors[low] + fraction * self.factors[low + 1],
        )

    @cached_property
    def is_other(self) -> Array:
        return np.arange(self.centres.shape[1] + 1) != self.index

    def convert_to_coordinates(self, point: Array) -> Array:
        """From the parameters to t and z, with t at `index`."""
        centre, factor = self.interpolate(point[self.index])
        coordinates = point.copy()
        coordinates[self.is_other] = np.linalg.solve(factor, point[self.is_other] - centre)
        return coordinates

    def convert_to_point(self, coordinates: Array) -> tuple[Array, float]:
        """The inverse of `convert_to_coordinates`, with the log determinant of its Jacobian."""
        centre, factor = self.interpolate(coordinates[self.index])
        point = coordinates.copy()
        point[self.is_other] = centre + factor @ coordinates[self.is_other]
        return point, math.log(math.prod(factor.diagonal().tolist()))

    def average_points(self, points: list[Array]) -> Array:
        """The point with the mean t and z. Unlike the mean of the parameters, it lies on the ridge."""
        return self.convert_to_point(np.mean([self.convert_to_coordinates(point) for point in points], 0))[0]


def trace_ridge(posterior: KernelPosterior) -> KernelRidge:
    """Optimize the other parameters at successive values of t, outward from those of `posterior.shared`."""
    start = pack_kernel_parameters(posterior.shared)
    variances = np.diag(optimize_kernel(posterior).covariance)
    index = int(variances.argmax())
    spacing = min(math.sqrt(variances[index]), MAX_KNOT_SPACING)
    is_other = np.arange(len(start)) != index

    def optimize_others(point: Array) -> tuple[Array, Array, float]:
        shared = unpack_kernel_parameters(posterior.shared, point)
        for _ in range(2):
            optimum = optimize_kernel(replace(posterior, shared=shared), held_index=index)
            shared = optimum.shared
        factor = np.linalg.cholesky(optimum.covariance[np.ix_(is_other, is_other)])
        return pack_kernel_parameters(shared), factor, optimum.log_density + np.log(factor.diagonal()).sum()

    traced = {0: optimize_others(start)}
    for sign in (1, -1):
        for step in range(sign, sign * (MAX_KNOT_COUNT + 1), sign):
            previous = traced[step - sign][0]
            point = 2 * previous - traced.get(step - 2 * sign, traced[step - sign])[0]
            point[index] = start[index] + step * spacing
            traced[step] = optimize_others(point)
            if not traced[step][2] > max(knot[2] for knot in traced.values()) - MAX_LOG_DENSITY_DROP:
                break
    steps = sorted(traced)
    return KernelRidge(
        index=index,
        knots=start[index] + spacing * np.array(steps),
        centres=np.array([traced[step][0][is_other] for step in steps]),
        factors=np.array([traced[step][1] for step in steps]),
    )


def sample_kernel(
    posterior: KernelPosterior, ridge: KernelRidge, rng: np.random.Generator
) -> SharedParameters:
    """Take one slice step in t, and one in each element of z."""
    shared = posterior.shared
    spread_index = None if shared.delay_spread is None else len(shared.standard["kernel"])

    def compute_log_density(coordinates: Array) -> float:
        point, log_determinant = ridge.convert_to_point(coordinates)
        if spread_index is not None and point[spread_index] < 0:
            return -math.inf
        return posterior.compute_log_density(point) + log_determinant

    coordinates = ridge.convert_to_coordinates(pack_kernel_parameters(shared))
    log_density = compute_log_density(coordinates)
    for direction in np.diag(np.where(ridge.is_other, SLICE_WIDTH, np.ptp(ridge.knots))):
        coordinates, log_density = sample_slice(compute_log_density, coordinates, log_density, direction, rng)
    return unpack_kernel_parameters(shared, ridge.convert_to_point(coordinates)[0])
