"""Building the `EdgeTables`, which are all that the compiled sweep reads of the shared parameters."""

from __future__ import annotations

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs, compute_pair_exposure
from tcascade.hazard.likelihood.delay_grid import KernelTable, tabulate_kernel
from tcascade.hazard.mcmc.state import AdoptionData, EdgeTables, ModelData
from tcascade.hazard.model.eras import ON
from tcascade.hazard.model.parameters import SharedParameters, build_slab
from tcascade.hazard.model.spec import expand_to_parts
from tcascade.runtime.compiled import summing
from tcascade.runtime.threads import threaded

CELLS_PER_BATCH = 200_000  # pairs times parts times classes, so that temporaries stay in cache


def build_kernel_table(data: ModelData, shared: SharedParameters) -> KernelTable:
    kernel = data.spec.build_component("kernel", shared.standard)
    scales = shared.delay_scales
    norms = data.spec.compute_kernel_norm(kernel, scales)
    return tabulate_kernel(data.grid, kernel, scales, norms, shared.source_effect or 1.0)


def compute_pair_weights(data: ModelData, shared: SharedParameters, phase: Array) -> tuple[Array, Array]:
    """Return `EdgeTables.hazard_weight` and `EdgeTables.exposure_weight`."""
    spec = data.spec
    weight, mapping = (spec.build_component(kind, shared.standard) for kind in ("weight", "mapping"))
    w, h = spec.compute_pair_factors(data.pairs.source, data.pairs.target, weight, mapping)
    exposure_weight = (h * spec.compute_mapping_norm(mapping)).astype(np.float32)[:, None] * (phase == ON)[
        ..., None
    ]
    if weight is None:
        return exposure_weight, exposure_weight
    return exposure_weight * w.astype(np.float32)[:, None, None], exposure_weight


def compute_part_exposure(
    pairs: CandidatePairs, selected: Array, kernel: KernelTable, weight: Array
) -> Array:
    """(selected, part_count, class_count), where `weight` is the `exposure_weight` of the `selected` pairs."""
    exposure = compute_pair_exposure(pairs, selected, kernel.cumulative)
    exposure = exposure.reshape(*weight.shape, exposure.shape[2])
    exposure *= weight[..., None]
    return expand_to_parts(exposure[:, 0] if weight.shape[1] == 1 else exposure.sum(1))


def build_edge_tables(
    data: ModelData, shared: SharedParameters, phase: Array, jobs: int | None = 1
) -> EdgeTables:
    """The tables with the prior odds of `shared`. `apply_edge_odds` replaces those alone."""
    spec = data.spec
    pairs = data.pairs
    pair_count = len(pairs.source)
    kernel = build_kernel_table(data, shared)
    slab = build_slab(spec, shared.edge_prior)
    hazard_weight, exposure_weight = compute_pair_weights(data, shared, phase)
    class_count = kernel.hazard.shape[1]
    scale = np.empty((pair_count, len(slab.shape), class_count), np.float32)
    log_scale = np.empty_like(scale)
    log_zero_count = np.empty((pair_count, class_count), np.float32)
    zero_count_probability = np.empty(pair_count, np.float32)
    entry_hazard = np.empty(len(pairs.entry_bin), np.float32)
    log_class_prior = np.log(shared.delay_class_prior).astype(np.float32)
    prior_scales = np.outer(slab.strength, slab.scale).astype(np.float32)
    log_odds_factor = np.log(spec.odds_factor).astype(np.float32)
    batch_size = CELLS_PER_BATCH // (len(slab.shape) * class_count) + 1

    def fill_batch(first: int) -> None:
        batch = slice(first, min(first + batch_size, pair_count))
        source = pairs.source[batch]
        load = compute_part_exposure(
            pairs, np.arange(batch.start, batch.stop), kernel, exposure_weight[batch]
        )
        prior_scale = prior_scales[source, :, None]
        load *= prior_scale
        load += 1
        np.divide(prior_scale, load, out=scale[batch])
        np.log(load, out=load)
        np.subtract(np.log(prior_scale), load, out=log_scale[batch])
        log_zero = log_zero_count[batch]
        np.einsum("jpd,p->jd", load, -slab.shape.astype(np.float32), out=log_zero)
        log_zero += log_class_prior
        log_zero += log_odds_factor[source, None]
        class_weight = np.exp(np.maximum(log_zero, -60))
        _sum_entry_hazards(
            pairs,
            data.adoptions,
            kernel,
            slab.shape,
            hazard_weight,
            scale,
            class_weight,
            first,
            zero_count_probability,
            entry_hazard,
        )

    for _ in threaded(fill_batch, range(0, pair_count, batch_size), jobs):
        pass
    unset = np.empty(0, np.float32)
    tables = EdgeTables(
        kernel=kernel,
        part_shape=slab.shape,
        hazard_weight=hazard_weight,
        exposure_weight=exposure_weight,
        scale=scale,
        log_scale=log_scale,
        log_zero_count=log_zero_count,
        zero_count_probability=zero_count_probability,
        entry_hazard=entry_hazard,
        log_odds=unset,
        silent_probability=unset,
        silent_hazard=unset,
        single_hazard=unset,
    )
    return apply_edge_odds(data, shared, tables)


def apply_edge_odds(data: ModelData, shared: SharedParameters, tables: EdgeTables) -> EdgeTables:
    pairs = data.pairs
    slab = build_slab(data.spec, shared.edge_prior)
    log_odds = slab.sender_log_odds[pairs.source] + slab.receiver_log_odds[pairs.target]
    if data.pair_design.size:
        log_odds += data.pair_design @ shared.edge_prior.pair_coefficients
    log_odds = log_odds.clip(-60, 60).astype(np.float32)
    odds = np.exp(log_odds)
    odds *= tables.zero_count_probability
    odds[odds < 1e-20] = 0  # products with subnormal numbers are slow
    silent_probability = odds / (1 + odds)
    single_hazard = np.zeros(len(data.adoptions.era))
    _sum_single_hazards(pairs, silent_probability, tables.entry_hazard, single_hazard)
    return tables._replace(
        log_odds=log_odds,
        silent_probability=silent_probability,
        silent_hazard=np.log1p(odds),
        single_hazard=single_hazard,
    )


@summing
def _sum_entry_hazards(
    pairs: CandidatePairs,
    adoptions: AdoptionData,
    kernel: KernelTable,
    part_shape: Array,
    hazard_weight: Array,
    scale: Array,
    class_weight: Array,
    first_pair: int,
    zero_count_probability: Array,
    entry_hazard: Array,
) -> None:
    topic_count = hazard_weight.shape[2]
    class_count = class_weight.shape[1]
    mean_rate = np.empty((topic_count, class_count), np.float32)
    for index in range(len(class_weight)):
        pair = first_pair + index
        total = np.float32(0)
        for d in range(class_count):
            total += class_weight[index, d]
        zero_count_probability[pair] = total
        entries = range(np.uint64(pairs.entry_offsets[pair]), np.uint64(pairs.entry_offsets[pair + 1]))
        if total < 1e-20:
            for entry in entries:
                entry_hazard[entry] = 0
            continue
        for k in range(topic_count):
            own_shape = np.float32(part_shape[k + 1] if topic_count > 1 else 0.0)
            own_part = k + (topic_count > 1)
            for d in range(class_count):
                rate = np.float32(part_shape[0]) * scale[pair, 0, d] + own_shape * scale[pair, own_part, d]
                share = class_weight[index, d] / total
                mean_rate[k, d] = rate * share if share > np.float32(1e-8) else np.float32(0)
        for entry in entries:
            adoption = np.uint32(pairs.entry_adoption[entry])
            row = pairs.entry_bin[entry]
            hazard = np.float32(0)
            for k in range(topic_count):
                value = np.float32(0)
                for d in range(class_count):
                    value += mean_rate[k, d] * kernel.hazard[row, d]
                era = np.uint32(adoptions.era[adoption])
                hazard += value * adoptions.features[adoption, k] * hazard_weight[pair, era, k]
            entry_hazard[entry] = hazard


@summing
def _sum_single_hazards(pairs: CandidatePairs, probability: Array, entry_hazard: Array, sums: Array) -> None:
    for pair in range(len(probability)):
        if probability[pair] > 0:
            for entry in range(
                np.uint64(pairs.entry_offsets[pair]), np.uint64(pairs.entry_offsets[pair + 1])
            ):
                sums[np.uint32(pairs.entry_adoption[entry])] += (
                    np.float64(probability[pair]) * entry_hazard[entry]
                )
