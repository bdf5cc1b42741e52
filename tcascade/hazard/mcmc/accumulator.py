"""What is kept of one chain: sums over all its iterations, and thinned draws."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.likelihood.candidate_pairs import CandidatePairs
from tcascade.hazard.mcmc.state import NO_PARENT, AdoptionData, ChainState, EdgeTables, ModelData, TargetState
from tcascade.hazard.mcmc.steps.target_sweep import compute_hazards
from tcascade.hazard.model.eras import ON
from tcascade.hazard.model.parameters import SharedParameters
from tcascade.runtime.compiled import compiled


class IterationSums(NamedTuple):
    """Sums over iterations. A rate includes the mapping and is in the sampler's units."""

    edge_probability: Array  # (pair_count,) with the existence of a pair that caused nothing summed out
    transmitted: Array  # iterations in which the pair caused an adoption
    transmissions: Array
    transmission_squares: Array
    active: Array  # iterations in which the edge existed; the next three sum over those
    rates: Array  # (pair_count, topic_count + 1) by topic, and then at the mean topic mix
    rate_squares: Array
    class_position: Array  # the index of the delay class
    by_era: Array  # (3, pair_count, era_count) it is on, it has just come on, and its transmissions
    entry_counts: Array  # (entry_count,) iterations in which the entry was the adoption's cause
    free_weight: Array  # (adoption_count,) iterations in which its parent, if any, caused nothing else
    node_counts: Array  # (2, 2, node_count) transmissions given and received, and their squares
    channel_counts: Array  # (channel_count,)
    channel_rates: Array  # (node_count, channel_count)


class Draw(NamedTuple):
    shared: SharedParameters
    active_edge_count: int  # edges with at least one transmission
    transmission_count: int
    channel_counts: Array
    edges: Array  # the pairs that exist
    edge_rates: Array  # theirs at the mean topic mix
    given: Array  # (node_count,) transmissions
    log_likelihood: Array  # (cascade_count,)


class ExposureShares(NamedTuple):
    """Splits a draw's expected transmissions among the cascades, in the proportions of the pilot's last state."""

    source: Array  # (event_count,)
    cascade: Array
    share: Array  # of its source's expected transmissions
    log_activity: Array  # (cascade_count,) the log activity and pace of its adoptions


@dataclass(eq=False, kw_only=True)
class PosteriorAccumulator:
    sums: IterationSums
    max_draw_count: int
    iteration_count: int = 0
    thinning: int = 1  # doubles whenever the draws would exceed `max_draw_count`
    draws: list[Draw] = field(default_factory=list)
    first_half: Array | None = None  # `sums.edge_probability` over `first_half_count` iterations
    first_half_count: int = 0

    def add(self, data: ModelData, state: ChainState, shares: ExposureShares) -> None:
        targets = state.targets
        node_count, channel_count = targets.channel_rates.shape
        given = np.zeros(node_count, np.float32)
        channel_counts = np.zeros(channel_count)
        edge_rates = np.zeros(len(targets.is_active), np.float32)
        mix = data.spec.variant.features.mean(0)
        _add_iteration(
            self.sums,
            data.pairs.source,
            data.adoptions,
            state.tables,
            targets,
            mix,
            given,
            channel_counts,
            edge_rates,
        )
        if self.iteration_count % self.thinning == 0:
            edges = np.flatnonzero(targets.is_active)
            draw = Draw(
                shared=state.shared,
                active_edge_count=int(np.count_nonzero(targets.transmission_count[edges])),
                transmission_count=int(targets.transmission_count[edges].sum()),
                channel_counts=channel_counts,
                edges=edges.astype(np.int32),
                edge_rates=edge_rates[edges],
                given=given,
                log_likelihood=compute_log_likelihood(data, state, shares),
            )
            self.draws.append(draw)
            if len(self.draws) > self.max_draw_count:
                self.draws = self.draws[::2]
                self.thinning *= 2
        self.iteration_count += 1

    def mark_half(self) -> None:
        """Note the sums so far, from which a lone chain's Monte Carlo error is estimated."""
        self.first_half = self.sums.edge_probability.copy()
        self.first_half_count = self.iteration_count


def create_accumulator(data: ModelData, max_draw_count: int) -> PosteriorAccumulator:
    pair_count = len(data.pairs.source)
    node_count, channel_count = data.features.exposure.shape
    rate_shape = (pair_count, data.adoptions.features.shape[1] + 1)
    era_count = len(data.spec.eras) + 1 if data.spec.eras else 0
    sums = IterationSums(
        edge_probability=np.zeros(pair_count),
        transmitted=np.zeros(pair_count, np.float32),
        transmissions=np.zeros(pair_count),
        transmission_squares=np.zeros(pair_count),
        active=np.zeros(pair_count, np.float32),
        rates=np.zeros(rate_shape),
        rate_squares=np.zeros(rate_shape),
        class_position=np.zeros(pair_count, np.float32),
        by_era=np.zeros((3, pair_count, era_count)),
        entry_counts=np.zeros(len(data.pairs.entry_bin), np.float32),
        free_weight=np.zeros(len(data.adoptions.era), np.float32),
        node_counts=np.zeros((2, 2, node_count)),
        channel_counts=np.zeros(channel_count),
        channel_rates=np.zeros((node_count, channel_count)),
    )
    return PosteriorAccumulator(sums=sums, max_draw_count=max_draw_count)


def compute_log_likelihood(data: ModelData, state: ChainState, shares: ExposureShares) -> Array:
    """By cascade. The sum is exact, and the expected counts are split by `shares` and the channels' own shares."""
    spec = data.spec
    targets = state.targets
    cascade_count = len(shares.log_activity)
    log_likelihood = shares.log_activity + sum_by(
        spec.adoption_cascade, np.log(compute_hazards(data, state)[1]), cascade_count
    )
    log_likelihood -= data.features.cascade_shares @ np.einsum(
        "ng,ng->g", targets.channel_rates, data.features.exposure
    )
    by_source = _sum_expected_transmissions(data.pairs, state.tables, targets)
    return log_likelihood - sum_by(shares.cascade, by_source[shares.source] * shares.share, cascade_count)


@compiled
def _sum_expected_transmissions(pairs: CandidatePairs, tables: EdgeTables, targets: TargetState) -> Array:
    _, era_count, topic_count = tables.exposure_weight.shape
    by_source = np.zeros(len(pairs.offsets) - 1)
    for pair in range(len(pairs.source)):
        if not targets.is_active[pair]:
            continue
        for k in range(topic_count):
            rate = targets.rates[pair, 0] + (targets.rates[pair, k + 1] if topic_count > 1 else 0.0)
            for era in range(era_count):
                exposure = 0.0
                for n in range(pairs.exposure_offsets[pair], pairs.exposure_offsets[pair + 1]):
                    cumulative = tables.kernel.cumulative[pairs.exposure_bound[n], targets.delay_class[pair]]
                    exposure += pairs.exposure_weight[n, era * topic_count + k] * cumulative
                by_source[pairs.source[pair]] += rate * tables.exposure_weight[pair, era, k] * exposure
    return by_source


@compiled
def _add_iteration(
    sums: IterationSums,
    source: Array,
    adoptions: AdoptionData,
    tables: EdgeTables,
    targets: TargetState,
    mix: Array,
    given: Array,
    channel_counts: Array,
    edge_rates: Array,
) -> None:
    """Add to `sums`, and fill the last three arguments for this iteration."""
    topic_count = len(mix)
    era_count = sums.by_era.shape[2]
    for pair in range(len(source)):
        count = targets.transmission_count[pair]
        sums.edge_probability[pair] += 1.0 if count else tables.silent_probability[pair]
        if not targets.is_active[pair]:
            continue
        given[source[pair]] += count
        sums.transmitted[pair] += count > 0
        sums.transmissions[pair] += count
        sums.transmission_squares[pair] += float(count) ** 2
        sums.active[pair] += 1
        sums.class_position[pair] += targets.delay_class[pair]
        overall = 0.0
        for k in range(topic_count):
            mapped = 0.0
            for era in range(tables.exposure_weight.shape[1]):
                mapped = max(mapped, tables.exposure_weight[pair, era, k])
            rate = mapped * (
                targets.rates[pair, 0] + (targets.rates[pair, k + 1] if topic_count > 1 else 0.0)
            )
            sums.rates[pair, k] += rate
            sums.rate_squares[pair, k] += rate**2
            overall += rate * mix[k]
        sums.rates[pair, topic_count] += overall
        sums.rate_squares[pair, topic_count] += overall**2
        edge_rates[pair] = overall
        for era in range(era_count):
            is_on = targets.phase[pair, era] == ON
            sums.by_era[0, pair, era] += is_on
            sums.by_era[1, pair, era] += is_on and era > 0 and targets.phase[pair, era - 1] != ON
    for node in range(len(given)):
        received = 0.0
        for adoption in range(adoptions.offsets[node], adoptions.offsets[node + 1]):
            parent = targets.parent[adoption]
            if parent == NO_PARENT:
                sums.free_weight[adoption] += 1
                if targets.component[adoption] >= 0:
                    channel_counts[targets.component[adoption]] += 1
                continue
            received += 1
            sums.entry_counts[targets.parent_entry[adoption]] += 1
            sums.free_weight[adoption] += targets.transmission_count[parent] == 1
            if era_count:
                sums.by_era[2, parent, adoptions.era[adoption]] += 1
        sums.node_counts[0, 0, node] += given[node]
        sums.node_counts[0, 1, node] += float(given[node]) ** 2
        sums.node_counts[1, 0, node] += received
        sums.node_counts[1, 1, node] += received**2
        for g in range(len(channel_counts)):
            sums.channel_rates[node, g] += targets.channel_rates[node, g]
    for g in range(len(channel_counts)):
        sums.channel_counts[g] += channel_counts[g]
