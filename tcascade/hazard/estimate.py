"""Stating the result of a hazard fit: its tables, its record and its draws."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array, sum_by
from tcascade.hazard.fit_summary import summarize_fit
from tcascade.hazard.history import ChangingProcess, History
from tcascade.hazard.point_estimate import build_network, compute_hazard_floor, estimate_unlisted_rates
from tcascade.hazard.process import HazardProcess
from tcascade.hazard.result import InferenceResult
from tcascade.hazard.variant import HazardModel
from tcascade.inference.arviz_groups import EDGE, arviz_groups
from tcascade.inference.intervals import count_interval, interval
from tcascade.registry.model import Estimate

EFFECT = "effect"
MAX_NETWORK_DRAWS = 200  # kept for forecasts


def build_estimate(
    model: HazardModel, result: InferenceResult, chosen: dict[str, Any], seed: int
) -> Estimate:
    spec = result.spec
    edges = result.edges
    mapping = result.point.build_component("mapping")
    rates = edges["alpha"] * spec.compute_pair_factors(edges["source"], edges["target"], None, mapping)[1]
    rate = rates @ spec.variant.features.mean(0)
    # Beyond the network, a pair that was seen to follow says more than one that only has a busy sender.
    score = np.where(edges["chosen"], edges["probability"], edges["fired"])
    ranking = np.lexsort((-edges["transmissions"], -score, ~edges["chosen"]))
    order = np.argsort(edges["source"], kind="stable")
    weight = edges.get("weight", edges["probability"])
    network = build_network(
        result.point,
        edges["source"][order],
        edges["target"][order],
        (rates * weight[:, None])[order],
        weight[order],
        edges["delay_scale"][order] if "delay_scale" in edges else None,
    )
    network = replace(
        network, floor=compute_hazard_floor(result.point), unlisted=estimate_unlisted_rates(result)
    )
    if network.tastes is not None:
        tasted_count = result.channel_counts[~result.point.baseline.is_plain].sum() * result.point.taste_share
        events = network.tastes.events * tasted_count / max(network.tastes.events.sum(), 1e-300)
        network = replace(network, tastes=replace(network.tastes, events=events))
    groups: tuple[Any, ...] = ()
    if result.posterior:
        selected = ranking[: edges["chosen"].sum()]
        draws = result.posterior.rate[..., np.cumsum(edges["chosen"])[selected] - 1]
        flat = draws.reshape(draws.shape[0] * draws.shape[1], len(selected))
        multiples = flat[:: -(-len(flat) // MAX_NETWORK_DRAWS)] / np.maximum(rate * weight, 1e-300)[selected]
        network = replace(
            network, drawn=np.argsort(order)[selected], draws=multiples.astype(np.float32, order="C")
        )
        groups = _build_arviz_groups(result, draws, selected, seed)
    extras: dict[str, Array] = {
        name: edges[name][order] for name in ("transmissions", "variance", "spread") if name in edges
    }
    data = spec.cascades
    window = chosen["window"]["value"] if "window" in chosen else None
    info = summarize_fit(result, network, chosen)
    info["window"] = window or (float(data.end.max()) if data.bounded else None)
    candidates = _candidates(result, rate, model.feature_names(data)).iloc[ranking].reset_index(drop=True)
    process = HazardProcess(model, network, data, extras, window)
    if spec.risk.pieces:
        process = ChangingProcess.of(process, _build_history(result, order))
    return Estimate(process, info, candidates, _nodes(result), *groups)


def _build_arviz_groups(
    result: InferenceResult, rate_draws: Array, selected: Array, seed: int
) -> tuple[Any, Any]:
    """`Estimate.groups` and `Estimate.coords`, with the `rate_draws` of the `selected` edges."""
    assert result.posterior is not None
    variables = {"rate": rate_draws} | result.posterior.scalars
    effect_coords = {}
    if result.effects:
        variables["effects"] = result.effects.resample(*rate_draws.shape[:2])
        effect_coords[EFFECT] = np.array(
            [f"{name} on {acts_on}" for acts_on, name in result.effects.names], object
        )
    groups, coords = arviz_groups(
        result.spec.cascades,
        variables,
        result.posterior.log_likelihood,
        sample_stats=result.posterior.sample_stats,
        edges=np.column_stack([result.edges["source"], result.edges["target"]])[selected],
        dims={"rate": (EDGE,), "effects": (EFFECT,)},
        seed=seed,
    )
    return groups, coords | effect_coords


def _build_history(result: InferenceResult, order: Array) -> History:
    spec = result.spec
    on, appears, shares = (
        result.edges[name][order] if spec.eras else np.empty((0, 0)) for name in ("on", "appears", "shares")
    )
    return History(
        eras=np.array(spec.eras),
        on=on,
        appears=appears,
        shares=shares,
        steps=spec.regressors.steps if spec.get_multiplier("adoption") else np.empty(0),
        levels=result.point.baseline.step_levels,
    )


def _candidates(result: InferenceResult, rate: Array, features: tuple[str, ...]) -> pd.DataFrame:
    edges = result.edges
    columns = {name: edges[name] for name in ("source", "target", "probability", "transmissions")} | {
        "rate": rate
    }
    if result.posterior:
        columns["rate_low"], columns["rate_high"] = interval(rate, edges["spread"][:, -1])
    else:
        columns["probability"] = np.full(len(rate), np.nan)
    if "median_delay" in edges:
        columns["median_delay"] = edges["median_delay"]
    columns |= {f"alpha_{name}": edges["alpha"][:, k] for k, name in enumerate(features)}
    return pd.DataFrame(columns | {"chosen": edges["chosen"]}, copy=False)


def _nodes(result: InferenceResult) -> pd.DataFrame:
    nodes, rows, n, table = result.nodes, result.spec.risk.rows, result.spec.risk.n_nodes, {}
    for name, most in (("given", np.inf), ("received", np.bincount(rows.node[rows.adopted], minlength=n))):
        table[name] = nodes[name]
        if result.posterior:
            low, high = count_interval(nodes[name], nodes[f"{name}_variance"])
            table |= {f"{name}_low": low, f"{name}_high": np.minimum(high, np.maximum(most, nodes[name]))}
    table["rank"] = _ranks(nodes["given"])[0]
    if result.posterior:
        best, worst = np.stack([_ranks(each) for each in result.posterior.given], axis=1)
        table["rank_low"] = np.minimum(np.quantile(best, 0.05, axis=0, method="lower"), table["rank"])
        table["rank_high"] = np.maximum(np.quantile(worst, 0.95, axis=0, method="higher"), table["rank"])
    return pd.DataFrame(table | {"earliness": _earliness(result)})


def _ranks(values: Array) -> tuple[Array, Array]:
    """From 1 for the largest: the best and the worst place that each can claim among its ties."""
    _, which, counts = np.unique(-values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts + 1)[which], np.cumsum(counts)[which]


def _earliness(result: InferenceResult) -> Array:
    """The mean share of a cascade's other nodes that come after a node, with a tie counting half."""
    data, n = result.spec.cascades, result.spec.risk.n_nodes
    run = np.cumsum(np.append(True, (np.diff(data.time) != 0) | (np.diff(data.cascade) != 0))) - 1
    place = (np.bincount(run, np.arange(len(run))) / np.bincount(run))[run] - data.offsets[data.cascade]
    others = data.sizes[data.cascade] - 1
    total, count = (
        sum_by(data.node, each * (others > 0), n) for each in (1 - place / np.maximum(others, 1), 1.0)
    )
    return np.divide(total, count, out=np.full(n, np.nan), where=count > 0)
