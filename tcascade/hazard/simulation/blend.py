"""The blend of a forecast with counting, by weights from a backtest on the latest training cascades.

Edges are sparse by design, so a source's many weak ties are lost among the other terms, while counts keep
them. The blend moves probability among the nodes, and leaves the size of a cascade to the model.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
import scipy  # which loads its parts when they are first used

from tcascade.arrays import Array, sum_by
from tcascade.data.cascades import Cascades
from tcascade.hazard.explanation import edge_shares
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.simulation.forecast import forecast
from tcascade.models.counting import Counting
from tcascade.registry.model import Forecast

if TYPE_CHECKING:
    from tcascade.hazard.process import HazardProcess

RULES = ("same source", "source took part")
CASCADES, CELLS, FOLDS = 200, 4_000_000, 5  # of the backtest; cells are cascades times nodes
JEFFREYS = 0.5  # the events that a rate's prior is taken to be worth


@dataclass(frozen=True)
class Blend:
    counting: Counting
    weights: Array  # of the model, and then of each of the `RULES`

    def __call__(self, own: Forecast, begun: Cascades) -> Forecast:
        kept, counted = self.weights[0], np.tensordot(self.weights[1:], _counted(self.counting, begun), 1)
        added, first = (
            np.minimum(counted * each.sum(1, keepdims=True), 1 - kept) for each in (own.probability, own.next)
        )
        low, high = (None if each is None else kept * each + added for each in (own.low, own.high))
        return Forecast(kept * own.probability + added, kept * own.next + first, own.size, low, high)


def backtest(process: HazardProcess) -> Blend | None:
    """The mixture under which the nodes reached are likeliest, given the sources, if it is clearly better."""
    training = process.training.until(process.window or np.inf)
    rng, n = np.random.default_rng(0), len(training.nodes)
    # A node with no other event would be unknown in real use.
    scored = ~training.is_source & (np.bincount(training.node, minlength=n)[training.node] > 1)
    spread = np.unique(training.cascade[scored & (training.begin[training.cascade] <= 0)])
    latest = spread[np.argsort(training.origin[spread], kind="stable")][-max(len(spread) // 5, CASCADES) :]
    tested = np.sort(rng.permutation(latest)[: min(CASCADES, CELLS // n)])
    if len(tested) < 4 * FOLDS:
        return None
    begun, shares = training.select(tested).until(0.0), np.zeros((1 + len(RULES), len(tested), n))
    future = replace(begun, origin=begun.origin + np.ptp(training.origin))  # so it has no period of its own
    for which, stage in process.stages(begun.origin):
        hazard = stage.intensity(future.select(which))
        shares[0, which] = forecast(hazard, float(training.time.max()), rng, events=0).probability
    shares[0] = _normalised(shares[0] * (1 - _leverage(process.intensity(training))[tested].toarray()))
    plain = replace(training, text=None, topics=None)
    for fold in range(FOLDS):
        others = Counting(plain.select(~np.isin(np.arange(len(plain)), tested[fold::FOLDS])))
        shares[1:, fold::FOLDS] = _counted(others, begun.select(slice(fold, None, FOLDS)))
    event = np.flatnonzero(scored & np.isin(training.cascade, tested))
    row = np.searchsorted(tested, training.cascade[event])
    weights = _stacked(shares[:, row, training.node[event]], row)
    return None if weights is None else Blend(Counting(plain), weights)


def _normalised(chances: Array) -> Array:
    return chances / np.maximum(chances.sum(-1, keepdims=True), 1e-300)


def _counted(counting: Counting, begun: Cascades) -> Array:
    """(rules, cascades, nodes): shares among the nodes not yet reached."""
    rules = counting.probabilities(begun, np.inf)
    shares = np.array([rules[name] for name in RULES])
    shares[:, begun.cascade, begun.node] = 0.0
    return _normalised(shares)


def _leverage(intensity: Intensity) -> scipy.sparse.csr_array:
    """By cascade and node, the share of an adoption's hazard that the fit learned from that very adoption.

    A Gamma rate that explains T adoptions would be lower by s / (T + its shape) without one's share s. This
    gives leave-one-out forecasts with no second fit, where the fit's own would leave counting no weight.
    """
    rows, network, credit = intensity.risk.rows, intensity.network, intensity.credit
    (row, edge, share), (plain, tasted) = edge_shares(intensity), network.blocks(intensity.cascades)
    leverage = sum_by(
        row, share**2 / (sum_by(edge, share, len(network.source)) + JEFFREYS)[edge], len(credit)
    )
    by_group = network.loadings[rows.node] * intensity.tasted[0].hazard(tasted.rates)[:, None]
    by_channel = intensity.plain[0].channels.hazard * plain.rates[rows.node]
    share = np.hstack([by_group * credit[:, : by_group.shape[1]], by_channel * credit[:, plain.factor]])
    leverage += (share**2 / (sum_by(rows.node, share, network.n_nodes) + JEFFREYS)[rows.node]).sum(1)
    return scipy.sparse.csr_array(
        (leverage, (rows.cascade, rows.node)), (len(intensity.cascades), network.n_nodes)
    )


def _stacked(chances: Array, cascade: Array) -> Array | None:
    """The weights by EM, unless they gain under two standard errors on the first row of `chances`.

    Each cascade counts once, since its events are not independent.
    """
    weights, each = np.full(len(chances), 1 / len(chances)), 1 / np.bincount(cascade)[cascade]
    for _ in range(200):
        weights *= chances @ (each / (weights @ chances)) / each.sum()
    gains = np.bincount(cascade, each * np.log(weights @ chances / np.maximum(chances[0], 1e-12)))
    return weights if gains.mean() > 2 * gains.std() / np.sqrt(len(gains)) else None
