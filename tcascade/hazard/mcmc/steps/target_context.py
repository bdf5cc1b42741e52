"""The arguments and the small operations that the compiled moves on one target share."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs
from tcascade.hazard.mcmc.state import AdoptionData, EdgeTables, TargetState
from tcascade.runtime.compiled import inner


class Workspace(NamedTuple):
    """Scratch arrays for the largest target. Those by adoption or by pair start at the target's first."""

    baseline_hazard: Array  # by adoption
    hazard: Array  # by adoption, of all causes
    values: Array  # by adoption
    next_child: Array  # by adoption: the next one with the same parent, or -1
    rival_entry: Array  # by adoption
    first_child: Array  # by pair
    active: Array  # the number of active pairs, and then those pairs
    class_weight: Array  # (class_count,)
    class_counts: Array  # (class_count,)
    part_values: Array  # (part_count,)
    channel_rates: Array  # (channel_count,) float32
    channel_counts: Array  # (channel_count,)
    cause_sizes: Array  # by channel and then by active pair
    cause_hazards: Array  # two rows by adoption


class SweepContext(NamedTuple):
    pairs: CandidatePairs
    adoptions: AdoptionData
    tables: EdgeTables
    state: TargetState
    workspace: Workspace
    birth_probability: Array  # (pair_count,) of proposing an absent edge in a sweep
    birth_hazard: Array  # -log(1 - birth_probability)
    death_probability: Array  # (pair_count,) of proposing to remove an edge


def allocate_workspace(pairs: CandidatePairs, adoptions: AdoptionData, tables: EdgeTables) -> Workspace:
    adoption_count = int(np.diff(adoptions.offsets).max())
    pair_count = int(np.diff(pairs.offsets).max())
    _, part_count, class_count = tables.scale.shape
    channel_count = len(adoptions.channel_shape)
    return Workspace(
        baseline_hazard=np.empty(adoption_count),
        hazard=np.empty(adoption_count),
        values=np.empty(adoption_count),
        next_child=np.empty(adoption_count, np.int32),
        rival_entry=np.empty(adoption_count, np.int32),
        first_child=np.empty(pair_count, np.int32),
        active=np.empty(pair_count + 1, np.int32),
        class_weight=np.empty(class_count),
        class_counts=np.empty(class_count),
        part_values=np.empty(part_count),
        channel_rates=np.empty(channel_count, np.float32),
        channel_counts=np.empty(channel_count),
        cause_sizes=np.empty(channel_count + pair_count),
        cause_hazards=np.empty((2, adoption_count)),
    )


@inner
def get_part_feature(context: SweepContext, adoption: int, pair: int, part: int) -> float:
    """What multiplies one part of the pair's rate at this adoption, beside the kernel."""
    features = context.adoptions.features
    weight = context.tables.hazard_weight
    row = np.uint64(adoption)
    era = np.uint32(context.adoptions.era[row])
    if part:
        return features[row, part - 1] * weight[pair, era, part - 1]
    total = 0.0
    for k in range(features.shape[1]):
        total += features[row, k] * weight[np.uint64(pair), era, k]
    return total


@inner
def compute_rate(context: SweepContext, adoption: int, pair: int, parts: Array) -> float:
    """The pair's rate at this adoption's features, if its parts have these values."""
    features = context.adoptions.features
    weight = context.tables.hazard_weight
    row = np.uint64(adoption)
    era = np.uint32(context.adoptions.era[row])
    if len(parts) == 1:
        return parts[0] * features[row, 0] * weight[np.uint64(pair), era, 0]
    total = 0.0
    for k in range(features.shape[1]):
        total += (parts[0] + parts[k + 1]) * features[row, k] * weight[np.uint64(pair), era, k]
    return total


@inner
def get_entries(context: SweepContext, pair: int) -> range:
    offsets = context.pairs.entry_offsets
    return range(np.uint64(offsets[pair]), np.uint64(offsets[pair + 1]))


@inner
def add_edge_hazard(context: SweepContext, first_adoption: int, pair: int, sign: float) -> None:
    """Add `sign` times an edge's hazard to `workspace.hazard`, which stays at least the baseline's."""
    workspace = context.workspace
    parts = context.state.rates[pair]
    d = context.state.delay_class[pair]
    for entry in get_entries(context, pair):
        adoption = context.pairs.entry_adoption[entry]
        index = np.uint32(adoption - first_adoption)
        value = (
            compute_rate(context, adoption, pair, parts)
            * context.tables.kernel.hazard[context.pairs.entry_bin[entry], d]
        )
        workspace.hazard[index] = max(
            workspace.hazard[index] + sign * value, workspace.baseline_hazard[index]
        )


@inner
def normalize_log_weights(weights: Array) -> float:
    """Replace log weights by probabilities, and return the log of their sum."""
    if len(weights) == 1:
        log_total = weights[0]
        weights[0] = 1.0
        return log_total
    largest = weights[0]
    for weight in weights:
        largest = max(largest, weight)
    total = 0.0
    for index in range(len(weights)):
        difference = weights[index] - largest
        weights[index] = math.exp(difference) if difference > -25 else 0.0
        total += weights[index]
    for index in range(len(weights)):
        weights[index] /= total
    return largest + math.log(total)


@inner
def draw_index(weights: Array, total: float, rng: np.random.Generator) -> int:
    """Draw in proportion to `weights`, which sum to `total`."""
    if len(weights) == 1:
        return 0
    remainder = rng.random() * total
    chosen = 0
    for index in range(len(weights)):
        if weights[index] > 0:
            chosen = index
            remainder -= weights[index]
            if remainder < 0:
                break
    return chosen
