"""The pilot's choices of structure: the model of the edges' rates, the channels, and the optional parameters."""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.hazard.features.baseline import BaselineEstimate
from tcascade.hazard.likelihood.candidate_pairs import (
    SourceEvents,
    build_candidate_pairs,
    compute_pair_exposure,
)
from tcascade.hazard.mcmc.baseline_updates import MIN_SCORE
from tcascade.hazard.mcmc.model_data import EdgeList, build_exposure_weights
from tcascade.hazard.mcmc.state import NO_PARENT, ChainState, ModelData
from tcascade.hazard.mcmc.steps.kernel import build_kernel_posterior, optimize_kernel
from tcascade.hazard.model.eras import ON
from tcascade.hazard.model.parameters import (
    SharedParameters,
    build_slab,
    compute_part_shapes,
    initialize_shared_parameters,
)
from tcascade.hazard.model.spec import ModelSpec, Variant, expand_to_parts
from tcascade.runtime.compiled import compiled

# Each step to a richer model must raise the log marginal likelihood by this much, plus this for each transmission.
MIN_GAIN = 20.0
MIN_GAIN_PER_TRANSMISSION = 0.005
MAX_SCORED_TRANSMISSIONS = 30_000
MIN_CHANNEL_SHARE = 0.03  # of an equal share of the adoptions; a channel with less is dropped


def select_live_channels(spec: ModelSpec, baseline: BaselineEstimate, channel_counts: Array) -> Array:
    """The channels that explain enough adoptions, and those of `background` and of requested terms."""
    kept_terms = spec.requested_terms | {"background"}
    is_required = np.array(
        [spec.channel_owners[g].name in kept_terms for g in baseline.channel_indices], bool
    )
    if spec.is_requested("groups") and not baseline.is_plain.all():
        is_required[np.argmax(channel_counts * ~baseline.is_plain)] = True
    min_count = MIN_CHANNEL_SHARE * len(spec.adoption_rows) / max(len(spec.channel_owners), 1)
    return np.flatnonzero(is_required | (channel_counts >= min_count))


def drop_unsupported_parameters(
    data: ModelData, state: ChainState, edges: EdgeList, rng: np.random.Generator
) -> tuple[SharedParameters, EdgeList]:
    """Drop the delay scales and the source effect unless the transmissions favour them by `MIN_SCORE`."""
    shared = state.shared
    if shared.delay_spread is None and shared.source_effect is None:
        return shared, edges
    posterior = build_kernel_posterior(data, state, rng)
    full = optimize_kernel(posterior)
    if shared.delay_spread is not None:
        reduced = full._replace(shared=replace(shared, delay_spread=None))
        for _ in range(3):
            reduced = optimize_kernel(replace(posterior, shared=reduced.shared))
        if 2 * (full.log_density - reduced.log_density) / posterior.weight < MIN_SCORE**2:
            shared = reduced.shared
            edges = edges._replace(delay_class=np.zeros_like(edges.delay_class))
    if full.shared.source_effect is not None and not data.spec.is_requested("source_effect"):
        standard_error = np.sqrt(full.covariance[-1, -1] * posterior.weight)
        if abs(np.log(full.shared.source_effect)) < MIN_SCORE * standard_error:
            shared = replace(shared, source_effect=None)
    return shared, edges


def convert_to_variant(
    spec: ModelSpec, shared: SharedParameters, edges: EdgeList
) -> tuple[SharedParameters, EdgeList]:
    """Convert from one rate for each edge to the parts of the richer model of `spec`."""
    standard = initialize_shared_parameters(spec).standard | {"kernel": shared.standard["kernel"]}
    shape = compute_part_shapes(
        shared.edge_prior.shape_standard, spec.variant.part_count, spec.priors.min_slab_shape
    )
    return replace(shared, standard=standard), edges._replace(rates=edges.rates * shape / shape[:2].sum())


class ModelChoice(NamedTuple):
    variant: Variant
    reason: str


def choose_variant(
    data: ModelData, sources: SourceEvents, state: ChainState, variants: list[Variant]
) -> ModelChoice:
    """`variants` run from the plainest, which is the one of `data`, to the richest."""
    targets = state.targets
    edges = np.flatnonzero(targets.transmission_count)
    edges = edges[
        : np.searchsorted(np.cumsum(targets.transmission_count[edges]), MAX_SCORED_TRANSMISSIONS) + 1
    ]
    children = np.flatnonzero((targets.parent != NO_PARENT) & (targets.parent <= edges.max(initial=-1)))
    children = children[np.argsort(targets.parent[children], kind="stable")]
    scores = np.array(
        [
            _score_variant(replace(data.spec, variant=variant), data, sources, state, edges, children)
            for variant in variants
        ]
    )
    gains = scores - scores[0]
    listed = ", ".join(
        f"{variant.name} {gain:+,.0f}" for variant, gain in zip(variants[1:], gains[1:], strict=True)
    )
    costs = np.arange(len(gains)) * (MIN_GAIN + MIN_GAIN_PER_TRANSMISSION * len(children))
    return ModelChoice(
        variant=variants[int(np.argmax(gains - costs))],
        reason=f"against {variants[0].name}, the log marginal likelihood of the transmissions is: {listed}",
    )


def _score_variant(
    spec: ModelSpec, data: ModelData, sources: SourceEvents, state: ChainState, edges: Array, children: Array
) -> float:
    """The log marginal likelihood of the `children`, at the best of a few shapes of the slab."""
    if not len(edges):
        return 0.0
    targets = state.targets
    part_count = spec.variant.part_count
    weights = build_exposure_weights(spec, data.baseline)
    pairs = build_candidate_pairs(spec.risk, sources, data.grid, data.keys[edges], weights, spec.jobs)
    standard = {kind: np.zeros(len(component.learned)) for kind, component in spec.components.items()}
    mapped = spec.compute_pair_factors(
        pairs.source, pairs.target, None, spec.build_component("mapping", standard)
    )[1]
    mapped = mapped * build_slab(data.spec, state.shared.edge_prior).strength[pairs.source, None]
    exposure = compute_pair_exposure(pairs, np.arange(len(edges)), state.tables.kernel.cumulative)
    exposure = exposure[np.arange(len(edges)), :, targets.delay_class[edges]].reshape(
        len(edges), -1, mapped.shape[1]
    )
    exposure = expand_to_parts((exposure * (targets.phase[edges] == ON)[..., None]).sum(1) * mapped)
    edge = np.searchsorted(edges, targets.parent[children])
    hazard = (
        expand_to_parts(spec.variant.features[data.spec.adoption_cascade[children]] * mapped[edge]) + 1e-300
    )
    offsets = offsets_of(edge, len(edges))
    scores = []
    total_standards = state.shared.edge_prior.shape_standard[0] + np.array([0, 1.5])
    for shape_standard in product(total_standards, (-1.5, 0, 1.5)[:part_count]):
        shape = compute_part_shapes(shape_standard, part_count, spec.priors.min_slab_shape)
        scale = len(children) / max((exposure @ shape).sum(), 1e-300)
        load = scale * exposure
        log_hazard = _sum_log_predictive(offsets, hazard * (scale / (1 + load))[edge], shape)
        scores.append(log_hazard - (shape * np.log1p(load)).sum())
    return float(max(scores))


@compiled
def _sum_log_predictive(offsets: Array, hazard: Array, shape: Array) -> float:
    """Sum out the parts of each edge's rate by assumed-density filtering. `hazard` includes their posterior scales."""
    counts = np.empty(len(shape))
    log_density = 0.0
    for edge in range(len(offsets) - 1):
        for part in range(len(shape)):
            counts[part] = shape[part]
        for child in range(offsets[edge], offsets[edge + 1]):
            total = 0.0
            for part in range(len(shape)):
                total += counts[part] * hazard[child, part]
            log_density += np.log(total)
            for part in range(len(shape)):
                counts[part] += counts[part] * hazard[child, part] / total
    return log_density
