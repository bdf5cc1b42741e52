"""Merging the chains of a run into one `InferenceResult`."""

from __future__ import annotations

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.mcmc.accumulator import IterationSums
from tcascade.hazard.mcmc.chain import Transition
from tcascade.hazard.mcmc.edge_tables import build_edge_tables
from tcascade.hazard.mcmc.sampler import SamplingRun, estimate_shared_parameters
from tcascade.hazard.mcmc.state import EdgeTables, ModelData
from tcascade.hazard.model.eras import ON
from tcascade.hazard.model.parameters import list_kernel_scalars, list_prior_scalars
from tcascade.hazard.model.spec import sum_rate_parts
from tcascade.hazard.result import Effects, InferenceResult, PointEstimate, PosteriorDraws

MIN_REPORTED_PROBABILITY = 1e-3  # of having caused an adoption
MIN_REPORTED_PER_NODE = 5  # less probable candidates are reported until there are this many
NODE_SIDES = {"given": "source", "received": "target"}
MIN_FREQUENCY = 0.1  # below it, the probability of a single transmission is computed rather than counted
MAX_RANK_VALUES = 4_000_000  # in the draws of the nodes' transmissions


def merge_chains(run: SamplingRun) -> InferenceResult:
    data = run.transition.data
    spec = data.spec
    accumulators = run.accumulators
    iteration_count = sum(accumulator.iteration_count for accumulator in accumulators)
    by_field = zip(*(accumulator.sums for accumulator in accumulators), strict=True)
    means = IterationSums(*(np.sum(sums, 0) / iteration_count for sums in by_field))
    point = PointEstimate(
        spec=spec,
        shared=estimate_shared_parameters(run),
        baseline=data.baseline,
        channel_rates=means.channel_rates,
    )
    tables = run.chains[0].state.tables
    if run.transition.samples_odds or spec.eras:
        tables = build_edge_tables(
            data, point.shared, np.full_like(run.chains[0].state.targets.phase, ON), spec.jobs
        )
    listed, edges = _summarize_edges(data, tables, point, means, iteration_count)
    nodes = {}
    for (name, side), (mean, square) in zip(NODE_SIDES.items(), means.node_counts, strict=True):
        nodes[name] = sum_by(edges[side], edges["transmissions"], spec.risk.n_nodes)
        nodes[f"{name}_variance"] = np.maximum(square - mean**2, 0)
    parameters = list_kernel_scalars(spec, point.shared) | list_prior_scalars(spec, point.shared)
    parameters |= {name: float(np.median(draws)) for name, draws in run.scalars.items()}
    convergence = run.convergence
    return InferenceResult(
        point=point,
        edges=edges,
        channel_counts=means.channel_counts,
        nodes=nodes,
        info={
            "converged": convergence.is_converged,
            "advice": convergence.advice,
            "diagnostics": convergence.diagnostics,
            "parameters": parameters,
            "held_fixed": point.list_held_baseline() + _list_held_shared(run.transition, point),
        },
        unlisted_count=means.transmissions.sum() - edges["transmissions"].sum(),
        posterior=_collect_draws(run, listed[edges["chosen"]], point.rate_unit),
        effects=Effects(list(run.effects), np.stack(list(run.effects.values()), -1)) if run.effects else None,
    )


def _list_held_shared(transition: Transition, point: PointEstimate) -> list[str]:
    spec = point.spec
    held = []
    if not transition.samples_functions:
        held += [kind for kind, component in spec.components.items() if component.learned]
        held += [
            name for name in ("delay_spread", "source_effect") if getattr(point.shared, name) is not None
        ]
    if not (spec.has_fixed_prior or transition.samples_strength):
        held.append("edge_strength" if transition.samples_odds else "edge_prior")
    return held


def _summarize_edges(
    data: ModelData, tables: EdgeTables, point: PointEstimate, means: IterationSums, iteration_count: int
) -> tuple[Array, dict[str, Array]]:
    """Return the indices of the reported pairs, and `InferenceResult.edges` for them."""
    spec = data.spec
    pairs = data.pairs
    entry_pair = np.repeat(np.arange(len(pairs.source), dtype=np.int32), np.diff(pairs.entry_offsets))
    # Counting cannot resolve small probabilities, so theirs come from the weights of `redraw_single_parents`.
    node = spec.risk.rows.node[spec.adoption_rows]
    baseline_hazard = np.einsum(
        "rg,rg->r", data.features.hazard, means.channel_rates.astype(np.float32)[node]
    )
    adoption_weight = (means.free_weight + 1e-3) / (
        baseline_hazard + data.adoptions.min_hazard + tables.single_hazard
    )
    entry_probability = (
        tables.silent_probability[entry_pair] * tables.entry_hazard * adoption_weight[pairs.entry_adoption]
    )
    single = -np.expm1(-sum_by(entry_pair, entry_probability, len(pairs.source)))
    repeats = means.transmissions - means.transmitted
    is_rare = means.transmitted < min(MIN_FREQUENCY, 50 / iteration_count)  # 50 occurrences can be counted
    rare_probability = np.minimum(single + np.minimum(repeats, means.transmitted), MIN_FREQUENCY)
    transmitted = np.where(is_rare, rare_probability, means.transmitted)
    silent_probability = tables.silent_probability
    probability = np.where(
        is_rare, transmitted + (1 - transmitted) * silent_probability, means.edge_probability
    )
    count = min(MIN_REPORTED_PER_NODE * spec.risk.n_nodes, len(transmitted))
    threshold = min(MIN_REPORTED_PROBABILITY, np.partition(transmitted, -count)[-count]) if count else 0.0
    listed = np.flatnonzero((transmitted >= threshold) & (transmitted > 0))
    source = pairs.source[listed]
    target = pairs.target[listed]
    # One draw from the prior of an edge that caused nothing stands in for pairs that were seldom active.
    class_count = tables.scale.shape[2]
    idle_rates = (
        sum_rate_parts(tables.part_shape * tables.scale[listed, :, class_count // 2])
        * tables.exposure_weight[listed, 0]
    )
    idle_rates = np.column_stack([idle_rates, idle_rates @ spec.variant.features.mean(0)])
    idle_weight = (means.active[listed, None] * iteration_count < 5) / iteration_count
    active = means.active[listed, None] + idle_weight
    rates = (means.rates[listed] + idle_weight * idle_rates) / active
    squares = (
        means.rate_squares[listed] + idle_weight * idle_rates**2 * (1 + 1 / tables.part_shape[:2].sum())
    ) / active
    mapped = spec.compute_pair_factors(source, target, None, point.build_component("mapping"))[1]
    transmissions = (transmitted + repeats)[listed]
    level_variance = _compute_level_variance(data)
    entry_weight = means.entry_counts + 1e-3 / iteration_count * entry_probability
    edges = {
        "source": source,
        "target": target,
        "alpha": np.divide(
            rates[:, :-1] * point.rate_unit, mapped, out=np.zeros(mapped.shape), where=mapped > 0
        ),
        "spread": np.maximum(squares / np.maximum(rates, 1e-150) ** 2, 1) * (1 + level_variance) - 1,
        "probability": np.minimum(probability[listed], 1),
        "fired": np.minimum(transmitted[listed], 1).astype(float),
        "transmissions": transmissions,
        "variance": np.maximum(means.transmission_squares[listed] - means.transmissions[listed] ** 2, 0)
        + is_rare[listed] * np.maximum(transmitted - means.transmitted, 0)[listed],
        "chosen": probability[listed] > 0.5,
        "median_delay": _compute_median_delays(entry_pair, pairs.entry_delay, entry_weight, listed),
    }
    if class_count > 1:
        position = (means.class_position[listed] + idle_weight[:, 0] * (class_count - 1) / 2) / active[:, 0]
        edges["delay_scale"] = np.exp(
            np.interp(position, np.arange(class_count), np.log(point.shared.delay_scales))
        )
    if spec.eras:
        on, appears, caused = means.by_era[:, listed]
        edges["on"] = (on + idle_weight) / active
        edges["appears"] = appears / active
        caused = caused + 1e-6 * edges["on"]
        edges["shares"] = caused / caused.sum(1, keepdims=True)
    return listed, edges


def _compute_level_variance(data: ModelData) -> float:
    """The variance of a node's mean activity over the periods, or 0 if the model has no activity.

    Data identifies only the product of that mean and the node's incoming rates. The sampler holds the activity, so
    this variance is added to the rates afterwards.
    """
    baseline = data.baseline
    return (
        0.0 if baseline.activity_shape is None else 1 / (baseline.activity_shape * baseline.activity.shape[1])
    )


def _compute_median_delays(entry_pair: Array, delay: Array, weight: Array, listed: Array) -> Array:
    """The weighted median of each `listed` pair's delays."""
    totals = sum_by(entry_pair, weight, int(listed.max(initial=0)) + 1)
    is_listed = np.zeros(len(totals), bool)
    is_listed[listed] = True
    entries = np.flatnonzero(is_listed[entry_pair] & (weight > 1e-6 * totals[entry_pair]))
    entries = entries[np.lexsort((delay[entries], entry_pair[entries]))]
    pair = entry_pair[entries]
    cumulative = np.cumsum(weight[entries] / sum_by(pair, weight[entries], len(totals))[pair])
    has_entries = np.isin(listed, pair)
    medians = np.full(len(listed), np.nan)
    medians[has_entries] = delay[entries[np.searchsorted(cumulative, np.arange(has_entries.sum()) + 0.5)]]
    return medians


def _collect_draws(run: SamplingRun, chosen: Array, rate_unit: float) -> PosteriorDraws:
    """`chosen` are the indices of the pairs whose rates are saved."""
    chains = [accumulator.draws for accumulator in run.accumulators]
    column = np.full(len(run.transition.data.pairs.source), len(chosen))
    column[chosen] = np.arange(len(chosen))
    rate = np.zeros((len(chains), len(chains[0]), len(chosen) + 1), np.float32)
    for chain_index, draws in enumerate(chains):
        for draw_index, draw in enumerate(draws):
            rate[chain_index, draw_index, column[draw.edges]] = draw.edge_rates * rate_unit
    data = run.transition.data
    if level_variance := _compute_level_variance(data):
        size = (*rate.shape[:2], data.spec.risk.n_nodes)
        levels = run.chains[0].rng.standard_gamma(1 / level_variance, size, np.float32) * level_variance
        rate[..., :-1] *= levels[..., data.pairs.target[chosen]]
    given = [draw.given for draws in chains for draw in draws]
    return PosteriorDraws(
        rate=rate[..., :-1],
        scalars=run.scalars,
        log_likelihood=np.array([[draw.log_likelihood for draw in draws] for draws in chains]),
        given=np.array(given[:: 1 + max(len(given) // 400, len(given) * len(given[0]) // MAX_RANK_VALUES)]),
    )
