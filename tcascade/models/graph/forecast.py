"""Prediction for any general model, from its simulator."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.models.graph.values import Context, Outlook, Values
from tcascade.registry.model import Forecast

if TYPE_CHECKING:
    from tcascade.models.graph.contract import GeneralModel

FEW_CASCADES = 50  # fewer than this share the runs that this many would get
DRAWS = (39, 199)  # the 5% and 95% points of 20 k − 1 draws are the k-th from each end
CELLS = 20_000_000  # draws × cascades × nodes held at once
COPIES = 20_000  # cascades handed to a simulator at once


def forecast(
    model: GeneralModel,
    values: Callable[[int], list[Values]],
    context: Context,
    begun: Cascades,
    horizon: float,
    rng: np.random.Generator,
) -> Forecast:
    """Average the outlooks of the draws. Their spread gives the intervals, simulation noise included."""
    total = model.runs * max(1, FEW_CASCADES // max(len(begun), 1))
    draws = values(DRAWS[total > 10 * DRAWS[1]])
    runs, shape = -(-total // len(draws)), (len(begun), len(begun.nodes))
    probability, first, size = np.zeros(shape), np.zeros(shape), np.zeros((len(begun), 2))
    low, high = (np.zeros(shape), np.zeros(shape)) if len(draws) > 1 else (None, None)
    for batch in batches(np.full(len(begun), len(draws) * shape[1]), CELLS):
        each, sizes = [], []
        for outlook in model.outlooks(draws, context, begun.select(batch), horizon, runs, rng):
            probability[batch] += outlook.probability / len(draws)
            first[batch] += outlook.next
            each.append(outlook.probability.astype(np.float32))
            sizes.append(outlook.sizes)
        size[batch] = np.quantile(np.hstack(sizes), [0.05, 0.95], axis=1, method="inverted_cdf").T
        if low is not None and high is not None:
            low[batch], high[batch] = _interval(each, probability[batch])
    np.minimum(probability, 1, out=probability)
    first /= np.maximum(first.sum(1, keepdims=True), 1e-300)
    return Forecast(probability, first, size, low, high)


def _interval(each: list[Array], mean: Array) -> tuple[Array, Array]:
    """Widened to hold the mean, which a rare large draw can pull outside."""
    possible, tail = mean > 0, max((len(each) + 1) // 20, 1)
    ordered = np.sort(np.column_stack([probability[possible] for probability in each]), axis=1)
    low, high = np.zeros(mean.shape), np.zeros(mean.shape)
    low[possible], high[possible] = ordered[:, tail - 1], ordered[:, -tail]
    return np.minimum(low, mean).clip(max=1), np.maximum(high, mean).clip(max=1)


def count_runs(
    model: GeneralModel,
    values: Values,
    context: Context,
    begun: Cascades,
    horizon: float,
    runs: int,
    rng: np.random.Generator,
) -> Outlook:
    """An outlook by counting. Events that tie for first share the place."""
    shape = (len(begun), len(begun.nodes))
    reached, first, sizes = np.zeros(shape), np.zeros(shape), np.zeros(len(begun) * runs)
    for copies in _copies(len(sizes)):
        copy, node, time = model.simulate(values, context, begun.select(copies // runs), horizon, rng)
        earliest = np.full(len(copies), np.inf)
        np.minimum.at(earliest, copy, time)
        leads = time == earliest[copy]
        np.add.at(reached, (copies[copy] // runs, node), 1.0)
        np.add.at(
            first, (copies[copy[leads]] // runs, node[leads]), 1 / np.bincount(copy[leads])[copy[leads]]
        )
        sizes[copies] = np.bincount(copy, minlength=len(copies))
    return Outlook(reached / runs, first / runs, sizes.reshape(len(begun), runs))


def _copies(count: int) -> Iterator[Array]:
    return (np.arange(start, min(start + COPIES, count)) for start in range(0, count, COPIES))
