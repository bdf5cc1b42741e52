"""The posterior of the kernel's parameters, the spread of the delay scales and the source effect.

It conditions on which edges exist and on the adoptions' parents. Each edge's delay class and rates are summed out.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs
from tcascade.hazard.likelihood.delay_grid import KernelTable
from tcascade.hazard.mcmc.edge_tables import build_kernel_table
from tcascade.hazard.mcmc.state import ChainState, ModelData, TargetState
from tcascade.hazard.mcmc.steps.edge_prior import count_part_transmissions
from tcascade.hazard.mcmc.steps.target_context import normalize_log_weights
from tcascade.hazard.model.parameters import SharedParameters, build_slab
from tcascade.hazard.model.spec import ModelSpec
from tcascade.runtime.compiled import compiled, summing

MAX_OPTIMIZED_EDGES = 2000  # with more edges, `optimize_kernel` uses a random sample of this size
DIFFERENCE_STEP = 0.025  # in prior standard deviations, as are the next
MAX_NEWTON_STEP = 1.0
MAX_STANDARD_VALUE = 8.0
# With delay scales, the limit for a parameter that is no duration. A kernel much sharper than the step between two
# delay classes would give each edge a posterior mode in several classes.
MAX_SHAPE_STANDARD_VALUE = 2.5


def pack_kernel_parameters(shared: SharedParameters) -> Array:
    """The kernel's standard values, then the delay spread and the log source effect if the model has them."""
    spread = [] if shared.delay_spread is None else [shared.delay_spread]
    effect = [] if shared.source_effect is None else [math.log(shared.source_effect)]
    return np.concatenate([shared.standard["kernel"], spread, effect])


def unpack_kernel_parameters(shared: SharedParameters, point: Array) -> SharedParameters:
    count = len(shared.standard["kernel"])
    return replace(
        shared,
        standard=shared.standard | {"kernel": point[:count]},
        delay_spread=None if shared.delay_spread is None else abs(float(point[count])),
        source_effect=None if shared.source_effect is None else math.exp(point[-1]),
    )


class EdgeStatistics(NamedTuple):
    """Some edges, with histograms of their transmissions' delay bins."""

    pair: Array
    prior_scale: Array  # (edge_count, part_count)
    part_shape: Array
    part_counts: Array  # (edge_count, part_count)
    exposure_weight: Array  # (edge_count, era_count, topic_count)
    offsets: Array  # (edge_count + 1,) into the next two
    delay_bin: Array
    bin_count: Array


@dataclass(frozen=True, eq=False)
class KernelPosterior:
    """The conditional posterior of `pack_kernel_parameters`, from `edges` that each count `weight` times."""

    data: ModelData
    shared: SharedParameters
    edges: EdgeStatistics
    weight: float = 1.0

    @cached_property
    def bounds(self) -> Array:
        """The largest absolute value of each parameter."""
        bounds = np.full(len(pack_kernel_parameters(self.shared)), MAX_STANDARD_VALUE)
        if self.shared.delay_spread is not None:
            for index, parameter in enumerate(self.data.spec.kernel.learned.values()):
                bounds[index] = MAX_STANDARD_VALUE if parameter.duration else MAX_SHAPE_STANDARD_VALUE
        return bounds

    def compute_log_density(self, point: Array, rate_factor: float = 1.0) -> float:
        """`rate_factor` multiplies every sender's mean rate."""
        if (np.abs(point) > self.bounds).any():
            return -np.inf
        shared = unpack_kernel_parameters(self.shared, point)
        table = build_kernel_table(self.data, shared)
        log_class_prior = np.log(shared.delay_class_prior)
        likelihood = _sum_edge_evidence(self.data.pairs, self.edges, table, log_class_prior, rate_factor)
        return self.weight * likelihood + _compute_log_prior(self.data.spec, shared)


def build_kernel_posterior(
    data: ModelData, state: ChainState, rng: np.random.Generator | None = None
) -> KernelPosterior:
    """With an `rng`, it uses at most `MAX_OPTIMIZED_EDGES` edges."""
    edges = np.flatnonzero(state.targets.is_active)
    part_counts = count_part_transmissions(state.targets, edges)
    weight = 1.0
    if rng is not None and len(edges) > MAX_OPTIMIZED_EDGES:
        weight = len(edges) / MAX_OPTIMIZED_EDGES
        selected = np.sort(rng.choice(len(edges), MAX_OPTIMIZED_EDGES, replace=False))
        edges = edges[selected]
        part_counts = part_counts[selected]
    slab = build_slab(data.spec, state.shared.edge_prior)
    offsets, delay_bin, bin_count = _count_delay_bins(
        data.pairs, state.targets, edges, 2 * len(data.grid.bounds)
    )
    statistics = EdgeStatistics(
        pair=edges,
        prior_scale=np.outer(slab.strength[data.pairs.source[edges]], slab.scale),
        part_shape=slab.shape,
        part_counts=part_counts,
        exposure_weight=state.tables.exposure_weight[edges],
        offsets=offsets,
        delay_bin=delay_bin,
        bin_count=bin_count,
    )
    return KernelPosterior(data, state.shared, statistics, weight)


class KernelOptimum(NamedTuple):
    shared: SharedParameters
    log_density: float
    covariance: Array  # of `pack_kernel_parameters`, by the Laplace approximation


def optimize_kernel(posterior: KernelPosterior, held_index: int | None = None) -> KernelOptimum:
    """Take one Newton step with central differences, in all parameters but the one at `held_index`.

    A common factor on the rates is optimized too and then discarded, so that a kernel is not chosen for the
    mean rate that it implies.
    """
    is_fixed = posterior.data.spec.has_fixed_prior

    def evaluate(point: Array) -> float:
        return (
            posterior.compute_log_density(point[:-1], 1.0 if is_fixed else math.exp(point[-1]))
            - point[-1] ** 2
        )

    bounds = np.append(posterior.bounds, MAX_STANDARD_VALUE) - 1.001 * DIFFERENCE_STEP
    point = np.append(pack_kernel_parameters(posterior.shared), 0.0).clip(-bounds, bounds)
    steps = np.diag(np.where(np.arange(len(point)) == held_index, 0.0, DIFFERENCE_STEP))
    centre = evaluate(point)
    forward = np.array([evaluate(point + step) for step in steps])
    backward = np.array([evaluate(point - step) for step in steps])
    curvature = np.diag(2 * centre - forward - backward)
    for i, j in combinations(range(len(point)), 2):
        diagonal = 2 * centre - evaluate(point + steps[i] + steps[j]) - evaluate(point - steps[i] - steps[j])
        curvature[i, j] = curvature[j, i] = (diagonal - curvature[i, i] - curvature[j, j]) / 2
    if not np.isfinite(curvature).all():
        return KernelOptimum(posterior.shared, centre, np.eye(len(point) - 1))
    gradient = (forward - backward) / (2 * DIFFERENCE_STEP)
    eigenvalues, axes = np.linalg.eigh(curvature / DIFFERENCE_STEP**2)
    eigenvalues = np.maximum(np.abs(eigenvalues), 1.0)
    # A parameter that presses on its bound stays there, and the others take their own Newton step.
    is_free = (np.abs(point) < bounds) | (gradient * point < 0)
    free_values, free_axes = np.linalg.eigh(((axes * eigenvalues) @ axes.T)[np.ix_(is_free, is_free)])
    step = np.zeros(len(point))
    step[is_free] = free_axes @ (gradient[is_free] @ free_axes / free_values).clip(
        -MAX_NEWTON_STEP, MAX_NEWTON_STEP
    )
    best = centre
    for factor in (1.0, 0.4, 0.15, 0.05):
        proposed = (point + factor * step).clip(-bounds, bounds)
        if (value := evaluate(proposed)) > centre:
            point = proposed
            best = value
            break
    covariance = ((axes / eigenvalues) @ axes.T)[:-1, :-1]
    return KernelOptimum(unpack_kernel_parameters(posterior.shared, point[:-1]), best, covariance)


def _compute_log_prior(spec: ModelSpec, shared: SharedParameters) -> float:
    standard = shared.standard["kernel"]
    log_prior = -standard @ standard / 2
    if spec.risk.tick:
        log_prior += spec.compute_tick_log_prior(
            spec.build_component("kernel", shared.standard), shared.delay_scales[0]
        )
    if shared.delay_spread is not None:
        log_prior -= (shared.delay_spread / spec.priors.delay_spread_width) ** 2 / 2
    if shared.source_effect is not None:
        shape = spec.get_multiplier("source_effect").shape.median
        log_prior += shape * (math.log(shared.source_effect) - shared.source_effect)
    return float(log_prior)


@compiled
def _count_delay_bins(
    pairs: CandidatePairs, targets: TargetState, edges: Array, row_count: int
) -> tuple[Array, Array, Array]:
    offsets = np.zeros(len(edges) + 1, np.int64)
    delay_bin = np.empty(len(targets.parent), np.uint16)
    bin_count = np.zeros(len(targets.parent))
    position = np.full(row_count, -1)
    size = 0
    for index, pair in enumerate(edges):
        for entry in range(pairs.entry_offsets[pair], pairs.entry_offsets[pair + 1]):
            if targets.parent[pairs.entry_adoption[entry]] == pair:
                row = pairs.entry_bin[entry]
                if position[row] < offsets[index]:
                    position[row] = size
                    delay_bin[size] = row
                    size += 1
                bin_count[position[row]] += 1
        offsets[index + 1] = size
    return offsets, delay_bin, bin_count


@summing
def _sum_edge_evidence(
    pairs: CandidatePairs,
    edges: EdgeStatistics,
    table: KernelTable,
    log_class_prior: Array,
    rate_factor: float,
) -> float:
    """Σ_edges log Σ_classes prior · Π_transmissions ψ · Π_parts scale^n (1 + scale · exposure)^-(shape + n)."""
    class_count = len(log_class_prior)
    _, era_count, topic_count = edges.exposure_weight.shape
    part_count = len(edges.part_shape)
    exposure = np.empty((part_count, class_count))
    log_weight = np.empty(class_count)
    total = 0.0
    for index, pair in enumerate(edges.pair):
        for part in range(part_count):
            for d in range(class_count):
                exposure[part, d] = 0.0
        for n in range(np.uint64(pairs.exposure_offsets[pair]), np.uint64(pairs.exposure_offsets[pair + 1])):
            bound = pairs.exposure_bound[n]
            for k in range(topic_count):
                weight = 0.0
                for era in range(era_count):
                    weight += (
                        pairs.exposure_weight[n, era * topic_count + k] * edges.exposure_weight[index, era, k]
                    )
                part = part_count - topic_count + k
                for d in range(class_count):
                    exposure[part, d] += weight * table.cumulative[bound, d]
        for part in range(1, part_count):
            for d in range(class_count):
                exposure[0, d] += exposure[part, d]
        for d in range(class_count):
            log_weight[d] = log_class_prior[d]
        for n in range(np.uint64(edges.offsets[index]), np.uint64(edges.offsets[index + 1])):
            row = edges.delay_bin[n]
            for d in range(class_count):
                log_weight[d] += edges.bin_count[n] * table.log_hazard[row, d]
        for part in range(part_count):
            count = edges.part_counts[index, part]
            scale = edges.prior_scale[index, part] * rate_factor
            total += count * math.log(rate_factor)
            for d in range(class_count):
                log_weight[d] -= (edges.part_shape[part] + count) * math.log(
                    1 + scale * max(exposure[part, d], 0.0)
                )
        total += normalize_log_weights(log_weight)
    return total
