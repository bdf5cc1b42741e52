"""A fitted general model."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.inference.arviz_groups import observed_events
from tcascade.models.graph.forecast import forecast
from tcascade.models.graph.values import Context, Data, Events, Values
from tcascade.progress import log
from tcascade.registry.model import Forecast, Process

if TYPE_CHECKING:
    from tcascade.models.graph.contract import GeneralModel

HELD_OUT_DRAWS = 50


def unexplained(cascades: Cascades, data: Data) -> int:
    """How many of the events that could count have no term in the likelihood."""
    counted = int(observed_events(cascades).sum())
    return counted - int(data.get("explained", counted))


def spread_over(count: int, wanted: int) -> Array:
    """At most `wanted` evenly spaced indices below `count`."""
    kept = min(count, wanted)
    return np.arange(kept) * count // kept


@dataclass(frozen=True, eq=False)
class GeneralProcess(Process):
    model: GeneralModel
    context: Context
    draws: dict[str, Array]  # each value by draw; a point estimate is one draw

    def values(self, wanted: int) -> list[Values]:
        """Up to `wanted` of the draws."""
        count = len(next(iter(self.draws.values())))
        return [self._draw(index) for index in spread_over(count, wanted)]

    def _draw(self, index: int) -> Values:
        return {name: draws[index] for name, draws in self.draws.items()}

    def log_likelihood(self, cascades: Cascades) -> Array:
        """Averaged over the posterior, cascade by cascade."""
        from tcascade.inference.potential import evaluate

        data = self.model.prepare(self.context, cascades, False)
        if missed := unexplained(cascades, data):
            log.info(
                "%s cannot reach %s held-out events, and leaves them out", self.model.name, f"{missed:,}"
            )
        each = evaluate(self.model.log_likelihood, self.values(HELD_OUT_DRAWS), data)
        return np.logaddexp.reduce(each, axis=0) - np.log(len(each))

    def measure(self) -> str:
        name, *parts = self.model.measure(self.context)
        digest = hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in parts))
        return f"{name}, on the graph and steps {digest.hexdigest()[:8]}"

    def forecast(self, begun: Cascades, horizon: float, rng: np.random.Generator) -> Forecast:
        return forecast(self.model, self.values, self.context, begun, horizon, rng)

    def simulate(self, begun: Cascades, horizon: float, rng: np.random.Generator) -> Events:
        values = self._draw(int(rng.integers(len(next(iter(self.draws.values()))))))
        cascade, node, time = self.model.simulate(values, self.context, begun, horizon, rng)
        # A round trip through a model's own clock may land a hair outside the span asked for.
        end = begun.end[cascade]
        return cascade, node, np.clip(time, np.nextafter(end, np.inf), end + horizon)

    def arrays(self) -> dict[str, Array]:
        parts = {"context": self.context, "draws": self.draws}
        return {f"{part}.{name}": array for part, arrays in parts.items() for name, array in arrays.items()}

    @classmethod
    def restore(cls, model: GeneralModel, arrays: dict[str, Array]) -> Self:
        return cls(model, under("context.", arrays), under("draws.", arrays))


def under(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The arrays whose names begin with `prefix`, without it."""
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}
