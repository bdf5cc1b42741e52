"""Updates of the parameters of the weight and the mapping, given the parents, with the rates summed out."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.candidate_pairs import compute_pair_exposure
from tcascade.hazard.mcmc.edge_tables import compute_pair_weights
from tcascade.hazard.mcmc.state import NO_PARENT, ChainState, ModelData
from tcascade.hazard.mcmc.steps.edge_prior import count_part_transmissions
from tcascade.hazard.mcmc.steps.slice_sampling import sample_slice
from tcascade.hazard.model.parameters import SharedParameters, build_slab
from tcascade.hazard.model.spec import expand_to_parts


def update_pair_functions(data: ModelData, state: ChainState, rng: np.random.Generator) -> SharedParameters:
    """Take a slice step on each learned parameter."""
    shared = state.shared
    kinds = [kind for kind in ("weight", "mapping") if len(shared.standard.get(kind, ()))]
    if not kinds:
        return shared
    targets = state.targets
    edges = np.flatnonzero(targets.is_active)
    children = np.flatnonzero(targets.parent != NO_PARENT)
    slab = build_slab(data.spec, shared.edge_prior)
    prior_scale = np.outer(slab.strength[data.pairs.source[edges]], slab.scale)
    posterior_shape = slab.shape + count_part_transmissions(targets, edges)
    exposure = compute_pair_exposure(data.pairs, edges, state.tables.kernel.cumulative)
    exposure = exposure[np.arange(len(edges)), :, targets.delay_class[edges]]
    exposure = exposure.reshape(len(edges), *state.tables.exposure_weight.shape[1:])
    width = min(4.0, 100 / math.sqrt(len(children) + 1))

    def compute_log_density(kind: str, standard: Array) -> float:
        changed = replace(shared, standard=shared.standard | {kind: standard})
        hazard_weight, exposure_weight = compute_pair_weights(data, changed, targets.phase)
        by_topic = hazard_weight[targets.parent[children], data.adoptions.era[children]]
        by_part = expand_to_parts(by_topic * data.adoptions.features[children])
        with np.errstate(divide="ignore"):
            log_hazard = np.log(by_part[np.arange(len(children)), targets.component[children]]).sum(
                dtype=float
            )
        load = prior_scale * expand_to_parts((exposure * exposure_weight[edges]).sum(1))
        return log_hazard - (posterior_shape * np.log1p(load)).sum() - standard @ standard / 2

    for kind in kinds:
        point = shared.standard[kind]
        log_density = compute_log_density(kind, point)
        for direction in width * np.eye(len(point)):
            point, log_density = sample_slice(
                lambda standard, kind=kind: compute_log_density(kind, standard),  # type: ignore[misc]
                point,
                log_density,
                direction,
                rng,
            )
        shared = replace(shared, standard=shared.standard | {kind: point})
    return shared
