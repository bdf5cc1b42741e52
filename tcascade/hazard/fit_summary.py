"""What fit.json says of a hazard fit: its model, what explains the events, and what was chosen."""

from collections import defaultdict
from typing import Any

import numpy as np

from tcascade.hazard.network import Network
from tcascade.hazard.result import InferenceResult
from tcascade.registry.term import Multiplier

WHY = {
    "groups": (
        "nodes adopt for other reasons than edges",
        "edges and the crowd explain nearly every adoption",
    ),
    "frailty": (
        "cascades differ in how catching they are",
        "cascades differ no more than chance would make them",
    ),
    "activity": ("nodes are more active in some periods", "no node's periods differ by more than chance"),
    "source_effect": (
        "an edge's rate differs when its source began the cascade",
        "beginning a cascade does not change a node's edges",
    ),
    "adoption": ("covariates of the nodes or the cascades were given", "edges explain nearly every adoption"),
    "origins": ("a few accounts begin most cascades, so their audiences count as edges (a heuristic)", ""),
}


def summarize_fit(result: InferenceResult, network: Network, chosen: dict[str, Any]) -> dict[str, Any]:
    spec, kernel = result.spec, network.kernel
    parameters: dict[str, Any] = result.info.get("parameters", {}) | kernel.values
    for kind in spec.components.keys() - {"kernel"}:
        parameters[kind] = repr(result.point.build_component(kind))
    parameters |= {"tick": network.tick} if network.tick else {}
    parameters |= {"source_effect": network.source_effect} if network.source_effect != 1 else {}
    parameters |= {"virality_shape": network.virality} if np.isfinite(network.virality) else {}
    shares, adoptions = _shares(result), int(spec.risk.adoptions.sum())
    unexplained = {"events that no earlier node can explain": round(adoptions * (1 - sum(shares.values())))}
    dropped = {why: count for why, count in (spec.cascades.dropped | unexplained).items() if count > 0}
    info = result.info | ({"eras": list(spec.eras)} if spec.eras else {})
    info |= {"effects": result.effects.summarize()} if result.effects else {}
    return info | {
        "kernel": kernel.name,
        "terms": [repr(term) for term in network.terms],
        "parameters": parameters,
        "kernel_parameters": kernel.values,
        "chosen": chosen | _terms(result, network),
        "shares": shares,
        "dropped": dropped,
    }


def _shares(result: InferenceResult) -> dict[str, float]:
    spec = result.spec
    transmission_count = result.nodes["received"].sum() + result.unlisted_count
    counts = defaultdict(float, {"edges": transmission_count, "crowd": 0.0, "background": 0.0})
    baseline = result.point.baseline
    for g, is_plain, count in zip(
        baseline.channel_indices, baseline.is_plain, result.channel_counts, strict=True
    ):
        term = spec.channel_owners[g]
        by_taste = 0.0 if is_plain else count * result.point.taste_share
        counts[term.cause or term.name] += count - by_taste
        counts["groups"] += by_taste
    return {
        name: float(count / spec.risk.adoptions.sum())
        for name, count in counts.items()
        if count or name != "groups"
    }


def _terms(result: InferenceResult, network: Network) -> dict[str, dict[str, Any]]:
    """Whether each term that the user left open is in the model, and why."""
    spec, found = result.spec, {}
    for term in (each for each in spec.terms if each.name not in spec.requested_terms):
        # The channels may keep their own frailties where the edges have none.
        used = (
            bool(np.isfinite(network.virality))
            if term is spec.get_multiplier("frailty")
            else term in network.terms
        )
        if isinstance(term, Multiplier):
            why = WHY[term.slot][not used]
        elif term.sets_clocks:
            why = "nodes keep to parts of this cycle, so delays are measured on each node's own clock"
        else:
            events = result.channel_counts[
                [spec.channel_owners[g] is term for g in result.point.baseline.channel_indices]
            ].sum()
            share = events / spec.risk.adoptions.sum()
            why = f"it explains {share:.1%} of the adoptions" if used else "it explains next to no adoptions"
        found[term.name.replace("-", "_")] = {"value": used, "why": why}
    return found
