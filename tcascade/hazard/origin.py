"""The likelihood of a cascade under each of several origins, when its start may have been missed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import scipy  # which loads its parts when they are first used

from tcascade.arrays import Array, batches, ranges, sum_by
from tcascade.data.cascades import Cascades
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.network import Network

if TYPE_CHECKING:
    from tcascade.hazard.process import HazardProcess

LEADS = 24  # points of the quadrature over the time from the start to the first event
EDGE_BATCH_SIZE = 200_000  # pairs of a candidate and one of its edges that are evaluated at once


def origin_log_odds(
    process: HazardProcess, cascades: Cascades, cascade: Array, node: Array, seen: Array, trained: bool
) -> Array:
    """For each `node` as the origin of its `cascade`, the log likelihood ratio to an origin with no edges.

    A node that was `seen` is among the cascade's first. Any other started at an earlier time, which has a flat
    prior and is integrated out. The events' other causes are as the fit has them after a usual lead.
    If the fit was `trained` on these cascades, each edge loses the one transmission that it may owe to them.
    """
    network, leads = process.network, _leads(process.training)
    usual, n = leads[LEADS // 2], network.n_nodes
    intensity = process.intensity(shifted(cascades, np.full(len(cascades), usual)))
    rows, credit = intensity.risk.rows, intensity.credit[:, 0]
    time, end = rows.stop - usual, intensity.cascades.end - usual
    rates = network.rates
    if trained and "transmissions" in process.extras:
        rates = rates * (1 - 1 / process.extras["transmissions"].clip(1))[:, None]

    # Each candidate meets each event of its cascade.
    events = np.flatnonzero(rows.adopted)
    cells, shape = (rows.cascade[events], events), (len(cascades), len(time))
    candidate, met = scipy.sparse.csr_array((np.ones(len(events)), cells), shape)[cascade].nonzero()
    index = scipy.sparse.csr_array((np.arange(len(rates)) + 1, (network.source, network.target)), (n, n))

    def along_edges(source: Array, target: Array) -> tuple[Array, Array, Array, Clock]:
        """The rows, the candidates, the rates and the kernels of those meetings."""
        edge = index[source, target] - 1 if len(met) else met  # SciPy gives no array for no cells
        at = np.flatnonzero(edge >= 0)
        rate = (rates[edge[at]] * intensity.features[cascade[candidate[at]]]).sum(1)
        return met[at], candidate[at], rate, network.get_edge_clock(edge[at])

    # An origin was never at risk: an unseen one did not withstand the events, and a seen one needs no cause.
    row, who, rate, clock = along_edges(rows.node[met], node[candidate])
    withstood = sum_by(who, rate * clock.through(end[cascade[who]] - time[row]), len(node))
    own = sum_by(candidate, credit[met] * (rows.node[met] == node[candidate]), len(node))

    row, who, rate, clock = along_edges(node[candidate], rows.node[met])
    sum_outgoing_exposure = _build_outgoing_exposure(network, rates, node, cascade, intensity.features, end)
    pull = np.maximum(network.source_effect - seen, 0)  # a seen node already pulls as any adopter does

    def log_odds(lead: float) -> Array:
        hazard, exposure = clock.at(time[row] + lead)
        spared = sum_by(who, rate * (clock.through(end[cascade[who]] + lead) - exposure), len(node))
        gain = np.log1p(pull[who] * rate * hazard * credit[row])
        return sum_by(who, gain, len(node)) - pull * (sum_outgoing_exposure(lead) - spared)

    # The trapezoid rule in the logarithm of the lead.
    weights = _quiet(process, cascades, leads) + np.log(leads * np.log(leads[1] / leads[0]))
    missed = scipy.special.logsumexp(
        [log_odds(each) + weight for each, weight in zip(leads, weights, strict=True)], axis=0
    )
    first = log_odds(0.0) + np.log(np.where(own > 0, own, 1))
    return np.where(seen, first, missed + withstood) - scipy.special.logsumexp(weights)


def _build_outgoing_exposure(
    network: Network, rates: Array, node: Array, cascade: Array, features: Array, end: Array
) -> Callable[[float], Array]:
    """Return a function from a lead time to each candidate's exposure of its targets, if none is reached.

    Candidate i is `node[i]` in `cascade[i]`, and its edges act for `end[cascade[i]]` plus the lead time.
    """
    if network.delay_scale is None:
        clock = Clock(network.kernel, network.tick)
        total_rate = (sum_by(network.source, rates, network.n_nodes)[node] * features[cascade]).sum(1)
        return lambda lead: total_rate * clock.through(end + lead)[cascade]

    # Candidates with the same node and end share their sums, which is common under a fixed window.
    keys, key_index = np.unique(np.column_stack([node, end[cascade]]), axis=0, return_inverse=True)
    key_node = keys[:, 0].astype(np.int64)
    first = network.offsets[key_node]
    last = network.offsets[key_node + 1]

    def sum_exposure(lead: float) -> Array:
        totals = np.empty((len(keys), rates.shape[1]))
        for batch in batches(last - first, EDGE_BATCH_SIZE):
            edge = ranges(first[batch], last[batch])
            key = np.repeat(np.arange(batch.stop - batch.start), last[batch] - first[batch])
            exposure = network.get_edge_clock(edge).through(keys[batch, 1][key] + lead)
            totals[batch] = sum_by(key, rates[edge] * exposure[:, None], batch.stop - batch.start)
        return (totals[key_index] * features[cascade]).sum(1)

    return sum_exposure


def _leads(training: Cascades) -> Array:
    """Evenly spaced in the logarithm, over and beyond the training cascades' times to their second events."""
    later = np.flatnonzero(~training.is_source)
    gaps = training.time[later[training.is_source[later - 1]]]
    return np.geomspace(np.quantile(gaps, 0.02) / 10, gaps.max() * 2, LEADS)


def _quiet(process: HazardProcess, like: Cascades, leads: Array) -> Array:
    """The log chance that no other cause reaches anybody within each lead."""
    copies = like.select(np.zeros(len(leads), int))
    return process.log_likelihood(replace(copies.keep(copies.time < 0, None), end=leads))


def shifted(cascades: Cascades, lead: Array) -> Cascades:
    """The same events, in cascades that each began this much earlier."""
    time, end = cascades.time + lead[cascades.cascade], cascades.end + lead
    return replace(cascades, time=time, origin=cascades.origin - lead, begin=np.zeros(len(lead)), end=end)
