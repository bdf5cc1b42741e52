"""The `Network` that a method's result stands for."""

from __future__ import annotations

from copy import copy

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.hazard.features.filter import CONSTANT_SHAPE
from tcascade.hazard.likelihood.channels import First, width
from tcascade.hazard.model.parameters import build_slab
from tcascade.hazard.model.spec import channel_terms
from tcascade.hazard.network import Network, Tastes
from tcascade.hazard.result import InferenceResult, PointEstimate
from tcascade.registry.term import Multiplier, Term

# Of the transmissions of edges that caused just one, the share that unseen edges would cause in as much new data.
UNSEEN_SHARE = 0.75


def list_used_terms(point: PointEstimate) -> tuple[Term, ...]:
    """The terms that the fit has not dropped."""
    spec = point.spec
    baseline = point.baseline
    live_names = {spec.channel_owners[g].name for g in baseline.channel_indices}
    is_used = {
        "groups": bool(baseline.groups),
        "frailty": baseline.edge_frailty_shape is not None or bool(baseline.is_plain.any()),
        "activity": baseline.activity_shape is not None,
        "source_effect": point.shared.source_effect is not None,
    }
    return tuple(
        term
        for term in spec.terms
        if (
            is_used.get(term.slot, True)
            if isinstance(term, Multiplier)
            else term.name in live_names or term.sets_clocks
        )
    )


def build_network(
    point: PointEstimate,
    source: Array,
    target: Array,
    rates: Array,
    probability: Array | None = None,
    delay_scale: Array | None = None,
) -> Network:
    """The network with these edges, which are sorted by source. `rates` are in the shared kernel's units."""
    spec = point.spec
    baseline = point.baseline
    terms = _attach_cascade_effects(point, list_used_terms(point))
    owners = [term for term in channel_terms(terms) for _ in range(width(term, spec.cascades))]
    first_column = {term.name: index for index, term in reversed(list(enumerate(owners)))}
    names = [term.name for term in spec.channel_owners]
    columns = [first_column[names[g]] + g - names.index(names[g]) for g in baseline.channel_indices]
    ambient = np.zeros((spec.risk.n_nodes, len(owners)))
    ambient[:, columns] = point.channel_rates * baseline.channel_units
    frailties = np.full(len(owners), np.inf)
    frailties[columns] = np.where(
        baseline.is_plain & (baseline.frailty_shape < CONSTANT_SHAPE), baseline.frailty_shape, np.inf
    )
    tastes = None
    if baseline.groups:
        groups = baseline.groups[0]
        ambient[:, first_column[First.name]] = baseline.source_rate
        tastes = Tastes(
            membership=groups.loadings,
            shape=groups.shape,
            mean=groups.mean,
            by_topic=groups.by_topic,
            appeal=groups.appeal,
            events=groups.event_counts,
        )
    kernel = point.build_component("kernel")
    has_activity = baseline.activity_shape is not None
    return Network(
        kernel=kernel,
        source=source.astype(np.int32),
        target=target.astype(np.int32),
        rates=rates,
        probability=np.ones(len(source)) if probability is None else probability,
        ambient=ambient,
        terms=terms,
        tastes=tastes,
        source_effect=point.shared.source_effect or 1.0,
        virality=baseline.edge_frailty_shape or np.inf,
        activity=baseline.activity if has_activity else None,
        tick=spec.risk.tick,
        frailties=frailties,
        persistence=_estimate_persistence(baseline.activity) if has_activity else 0.5,
        delay_scale=delay_scale,
        delay_norm=None
        if delay_scale is None
        else spec.compute_kernel_norm(kernel, delay_scale) / point.rate_unit,
    )


def _attach_cascade_effects(point: PointEstimate, terms: tuple[Term, ...]) -> tuple[Term, ...]:
    """Give the `covariates` term the effects of the cascades' covariates, which it applies to new cascades."""
    adoption = point.shared.adoption
    if adoption is None or adoption.cascade is None:
        return terms
    columns = point.spec.regressors.cascades
    fitted = copy(point.spec.get_multiplier("adoption"))
    fitted.centre = columns.centre
    # The channel rates were fitted beside `cascade_levels`, so forecasts use the effects behind those.
    coefficients = np.linalg.lstsq(columns.values, np.log(point.baseline.cascade_levels))[0]
    fitted.effects = coefficients / columns.scale
    return tuple(fitted if term.name == fitted.name else term for term in terms)


def _estimate_persistence(activity: Array) -> float:
    """The slope of a period's activity on that of the period before."""
    before = activity[:, :-1] - 1
    after = activity[:, 1:] - 1
    return float(np.clip((before * after).sum() / max((before**2).sum(), 1e-300), 0, 1))


def estimate_unlisted_rates(result: InferenceResult) -> Array | None:
    """`Network.unlisted`: the mean rates of the edges that are too unlikely to list."""
    spec = result.spec
    point = result.point
    node_count = spec.risk.n_nodes
    tails = spec.risk.tails(point.build_component("kernel"), point.shared.source_effect or 1.0)
    exposure = sum_by(spec.risk.cascades.node, tails, node_count)
    sender = receiver = np.ones(node_count)
    count = max(result.unlisted_count, 0.0)  # Monte Carlo error can make it slightly negative
    if result.info["method"] == "gibbs":
        slab = build_slab(spec, point.shared.edge_prior)
        shape = slab.shape[:2].sum()
        load = (slab.shape * slab.scale)[:2].sum() / shape * slab.strength * point.rate_unit * exposure
        sender = np.exp(slab.sender_log_odds) * spec.odds_factor * slab.strength * (1 + load) ** -(shape + 1)
        receiver = np.exp(slab.receiver_log_odds)
    elif not result.posterior:  # the Good-Turing estimate
        transmissions = result.edges["transmissions"]
        count = UNSEEN_SHARE * float(transmissions @ (transmissions < 1.5))
    expected = sender @ exposure * receiver.sum()
    if count > 0 and expected > 0 and spec.cascades.graph is None:
        return np.array([sender * count / expected, receiver])
    return None


def compute_hazard_floor(point: PointEstimate) -> float:
    """`Network.floor`: the constant hazard that would cause one adoption in all the training data."""
    data = point.spec.cascades
    return float(1 / (np.maximum(data.end - data.begin + point.spec.risk.tick, 0).sum() * len(data.nodes)))
