"""What a fitted network says happened: who reached whom, in which topics, and after how long."""

import numpy as np
import pandas as pd

from tcascade.arrays import Array, sum_by
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.likelihood.channels import width
from tcascade.hazard.likelihood.pairs import Spans
from tcascade.inference.intervals import interval
from tcascade.registry.term import Excitation

BINS = 24


def edge_shares(intensity: Intensity) -> tuple[Array, Array, Array]:
    """For each meeting: its row, its edge, and the probability that the edge caused the row's adoption."""
    met = intensity.edges[0].meetings
    share = met.rate * intensity.spans[0][met.span] * intensity.credit[met.row, 0]
    return met.row, intensity.used[met.edge], share


def parents(intensity: Intensity) -> pd.DataFrame:
    """For each adoption, under its cascade's index: its likeliest parent and the chance of each kind of cause."""
    data, rows, network = intensity.cascades, intensity.risk.rows, intensity.network
    row, edge, share = edge_shares(intensity)
    order = np.lexsort((-share, row))
    best = order[(np.diff(row[order], prepend=-1) > 0) & (share[order] > 0)]
    parent, probability = np.full(len(rows.node), "", object), np.zeros(len(rows.node))
    parent[row[best]], probability[row[best]] = data.nodes[network.source[edge[best]]], share[best]
    table = {"cascade": data.names[rows.cascade], "node": data.nodes[rows.node], "delay": rows.stop}
    table |= {"parent": parent, "probability": probability}
    plain, tasted = network.blocks(data)
    liked = np.einsum(
        "rk,rk->r", intensity.credit[:, : network.loadings.shape[1]], network.loadings[rows.node]
    )
    each = intensity.plain[0].channels.hazard * plain.rates[rows.node] * intensity.credit[:, plain.factor]
    fed = [
        np.array(
            [isinstance(term, Excitation) for term in block.terms for _ in range(width(term, data))], bool
        )
        for block in (plain, tasted)
    ]
    for name, (own, others) in {"crowd": fed, "background": [~mask for mask in fed]}.items():
        table[name] = each @ own + intensity.tasted[0].hazard(tasted.rates * others) * liked
    at = np.flatnonzero(rows.adopted)
    return pd.DataFrame(table, rows.cascade).iloc[at[np.lexsort((rows.stop[at], rows.cascade[at]))]]


def topic_edges(
    intensity: Intensity, extras: dict[str, Array], weights: Array, feature: int | None
) -> pd.DataFrame:
    """Each edge's transmissions in cascades with these `weights`, and its own rate in `feature` if it has one."""
    network, (row, edge, share) = intensity.network, edge_shares(intensity)
    weight = weights[intensity.risk.rows.cascade[row]]
    total, part, doubt, own_doubt = (
        sum_by(edge, share * each, len(network.source))
        for each in (1, weight, 1 - share, (1 - share) * weight**2)
    )
    part = np.divide(part, total, out=part, where=total > 0)
    table = {
        "source": network.source,
        "target": network.target,
        "transmissions": part * extras["transmissions"],
    }
    # Doubt about each event's parent adds up; doubt about the edge moves them together.
    if "variance" in extras:
        per_event = np.divide(
            np.minimum(doubt, extras["variance"]), doubt, out=np.zeros(len(doubt)), where=doubt > 0
        )
        table["variance"] = per_event * own_doubt + part**2 * np.maximum(extras["variance"] - doubt, 0)
    if feature is not None:
        table["rate"] = network.rates[:, feature] / network.probability
        if "spread" in extras:
            table["rate_low"], table["rate_high"] = interval(table["rate"], extras["spread"][:, feature])
    return pd.DataFrame(table)


def delay_curve(intensity: Intensity) -> pd.DataFrame:
    """By delay: transmissions over the rate-weighted time at risk, beside the kernel's own hazard.

    If the edges have delay scales, each delay is divided by its edge's scale, so that all share one curve.
    """
    network, (sums, spans), share = intensity.network, intensity.edges, edge_shares(intensity)[2]
    if not share.any():
        return pd.DataFrame(columns=["delay", "observed", "fitted", "transmissions"], dtype=float)
    if network.delay_scale is not None:
        return _compute_scaled_delay_curve(intensity, share)
    delay, share, half = spans.stop[sums.meetings.span][share > 0], share[share > 0], network.tick / 2
    cuts = np.quantile(delay, np.linspace(0, 1, BINS + 1)[1:], weights=share, method="inverted_cdf")
    cuts = np.append(0.0, np.unique(cuts) + half)
    shapes, scale = intensity.posterior
    frailty = shapes[:, 0] * scale[:, 0]
    weight = sums.span_exposure(len(spans.stop), frailty, network.levels, intensity.active)
    weight *= np.where(spans.from_source, network.source_effect, 1.0)
    stop = np.maximum(spans.stop + half * ~spans.reached, 0)
    start = np.clip(spans.start - half, 0, stop)
    upper, lower, at = (network.kernel.evaluate("cumulative_hazard", each) for each in (stop, start, cuts))
    expected = np.diff([weight @ (np.minimum(upper, level) - np.minimum(lower, level)) for level in at])
    counts = sum_by(np.clip(np.searchsorted(cuts, delay) - 1, 0, len(expected) - 1), share, len(expected))
    return _build_curve_table(cuts, at, counts, expected)


def _compute_scaled_delay_curve(intensity: Intensity, share: Array) -> pd.DataFrame:
    """Return `delay_curve` for edges with delay scales. `share` is each meeting's transmission probability."""
    network = intensity.network
    assert network.delay_scale is not None and network.delay_norm is not None
    delay_scale = network.delay_scale
    delay_norm = network.delay_norm
    sums, spans = intensity.edges
    meetings = sums.meetings
    meeting_edge = intensity.used[meetings.edge]
    half_tick = network.tick / 2
    shapes, scales = intensity.posterior
    frailty = shapes[:, 0] * scales[:, 0]

    def evaluate_kernel(delay: Array, edge: Array) -> Array:
        return network.kernel.evaluate("cumulative_hazard", delay / delay_scale[edge])

    is_transmission = share > 0
    share = share[is_transmission]
    edge = meeting_edge[is_transmission]
    delay = spans.stop[meetings.span[is_transmission]]
    scaled_delay = (delay + half_tick) / delay_scale[edge]
    quantiles = np.linspace(0, 1, BINS + 1)[1:]
    cuts = np.append(
        0.0, np.unique(np.quantile(scaled_delay, quantiles, weights=share, method="inverted_cdf"))
    )
    levels = network.kernel.evaluate("cumulative_hazard", cuts)

    def sum_by_bin(weight: Array, lower: Array, upper: Array) -> Array:
        """Return the weighted overlap of each bin with the intervals [lower, upper] of the cumulative kernel."""
        return np.diff([weight @ (np.minimum(upper, level) - np.minimum(lower, level)) for level in levels])

    def count_expected(selected: Spans, edge: Array, cascade: Array, rate: Array) -> Array:
        weight = rate * frailty[cascade] * delay_norm[edge]
        weight *= np.where(selected.from_source, network.source_effect, 1.0)
        stop = np.maximum(selected.stop + half_tick, 0)
        lower = evaluate_kernel(np.clip(selected.start - half_tick, 0, stop), edge)
        upper = evaluate_kernel(stop, edge)
        expected = sum_by_bin(weight, lower, upper)
        if network.tick:  # an adopter is exposed to half of the rise within its last tick
            expected -= sum_by_bin(
                weight * selected.reached / 2, evaluate_kernel(stop - network.tick, edge), upper
            )
        return expected

    rate = meetings.rate * intensity.active[meetings.row]
    expected = count_expected(spans.select_spans(meetings.span), meeting_edge, meetings.cascade, rate)
    expected -= count_expected(spans.select_spans(meetings.tail), meeting_edge, meetings.cascade, rate)
    for tails in intensity.iterate_tails(intensity.used):
        expected += count_expected(
            tails.spans, tails.edge, tails.cascade, intensity.compute_tail_rates(tails)
        )
    if network.tick:  # a scaled tick can span several bins, which share its transmission as the kernel does
        lower = evaluate_kernel(delay - half_tick, edge)
        upper = evaluate_kernel(delay + half_tick, edge)
        counts = sum_by_bin(share / (upper - lower), lower, upper)
    else:
        counts = sum_by(np.searchsorted(cuts[1:-1], scaled_delay), share, len(expected))
    return _build_curve_table(cuts, levels, counts, expected)


def _build_curve_table(cuts: Array, levels: Array, counts: Array, expected: Array) -> pd.DataFrame:
    """Tabulate the bins between `cuts`, at which the cumulative kernel has the values `levels`."""
    fitted = np.diff(levels) / np.diff(cuts)
    observed = fitted * np.divide(counts, expected, out=np.zeros(len(counts)), where=expected > 0)
    return pd.DataFrame(
        {"delay": (cuts[1:] + cuts[:-1]) / 2, "observed": observed, "fitted": fitted, "transmissions": counts}
    )
