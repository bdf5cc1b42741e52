"""How many: the number of new events in each band of time, and how far off that tends to be."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.models.reach.clock import BANDS, Clock
from tcascade.models.reach.ensemble import Ensemble
from tcascade.models.reach.examples import BATCH, Examples, padded

if TYPE_CHECKING:
    from tcascade.models.reach.training import Trainer

WIDTHS = (24, BANDS + 1)
SHAPE = 2.0  # of a negative binomial loss: it estimates the mean, yet one huge cascade cannot rule it
KNOTS = 25


@dataclass(frozen=True)
class Growth:
    ensemble: Ensemble  # gives log multiples of an average cascade's events
    spread: Array  # (2, 3, knots): an expected number, and the 5% and 95% points of what then happened;
    # for forecasts from the start, and for the surer ones that are made later

    @classmethod
    def learn(cls, examples: Examples, clock: Clock, fold: Array, trainer: Trainer) -> Self:
        """One network for each fold left out, so that the spread is that of forecasts for unseen cascades."""
        exposure = clock.exposure(examples.age, examples.watched)
        ensemble = Ensemble.untrained(examples.context, WIDTHS, fold.max() + 1, trainer.rng)
        each = np.arange(len(fold))
        ensemble = trainer.train(ensemble, partial(_batches, examples, exposure), _loss, each, fold)
        expected = exposure * _multiples(ensemble(examples.context)[fold, each])
        expected, counts, later = expected.cumsum(1), examples.counts.cumsum(1), examples.age[:, None] > 0
        kinds = [(exposure > 0) & (later == kind) for kind in (False, True)]
        spreads = [_spread(expected[kind], counts[kind], examples.cascade[kind.any(1)]) for kind in kinds]
        return cls(ensemble, np.array(spreads))

    def multiples(self, context: Array) -> Array:
        return _multiples(self.ensemble(context[None])[:, 0]).mean(0)

    def interval(self, expected: float, age: float) -> Array:
        """Between the knots the bounds are interpolated, and beyond them they keep their proportion."""
        knots, *bounds = self.spread[int(age > 0)]
        scale = expected / np.clip(expected, knots[0], knots[-1])
        return np.round([np.interp(expected, knots, bound) * scale for bound in bounds])


def _multiples(outputs: Any, xp: Any = np) -> Any:
    return xp.exp(xp.clip(outputs[:, :1] + outputs[:, 1:], -20, 20))


def _batches(examples: Examples, exposure: Array, which: Array) -> Iterator[tuple[Array, Any]]:
    """The padding has no exposure and no events, so it adds nothing to the loss."""
    size, columns = len(which) + -len(which) % BATCH, (examples.context, exposure, examples.counts)
    parts = (np.split(padded(each[which].astype(np.float32), size), size // BATCH) for each in columns)
    return ((inputs, targets) for inputs, *targets in zip(*parts, strict=True))


def _loss(outputs: Any, targets: Any) -> Any:
    import jax.numpy as jnp

    exposure, counts = targets
    mean = exposure * _multiples(outputs, jnp)
    return ((counts + SHAPE) * jnp.log1p(mean / SHAPE) - counts * jnp.log(mean + 1e-12)).sum()


def _spread(expected: Array, counts: Array, cascades: Array) -> Array:
    if not len(expected):
        return np.tile([[1.0], [0.0], [3.0]], KNOTS)  # with nothing to go on, a geometric count's
    # Rehearsals of one cascade share its luck, so a group needs that many more of them.
    least = 200 * len(cascades) // len(np.unique(cascades))
    order, width = np.argsort(expected), min(len(expected), max(least, len(expected) // KNOTS))
    groups = order[np.linspace(0, len(order) - width, KNOTS).astype(int)[:, None] + np.arange(width)]
    return np.vstack([expected[groups].mean(1), np.quantile(counts[groups], [0.05, 0.95], axis=1)])
