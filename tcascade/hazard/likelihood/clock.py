"""A kernel as seen through a clock that may tick coarsely."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.registry.kernel import Kernel


@dataclass(frozen=True)
class Clock:
    """With a `tick`, a time stands for an interval: the parent acts from its middle, and the child's
    hazard and exposure are averaged across it. A parent may then share its child's tick.

    With a `delay_scale`, the cumulative kernel is delay_norm * Ψ(delay / delay_scale). Both broadcast against
    the delays, and the tick is in unscaled time.
    """

    kernel: Kernel
    tick: float = 0.0
    delay_scale: Array | None = None
    delay_norm: Array | float = 1.0

    def _evaluate(self, method: str, delay: Any) -> Any:
        if self.delay_scale is None:
            return self._evaluate_unscaled(method, delay)
        values = self._evaluate_unscaled(method, delay / self.delay_scale) * self.delay_norm
        return values / self.delay_scale if method == "hazard" else values

    def _evaluate_unscaled(self, method: str, delay: Any) -> Any:
        if isinstance(delay, np.ndarray):
            return self.kernel.evaluate(method, delay)
        xp, positive = delay.__array_namespace__(), delay > 0
        return xp.where(positive, getattr(self.kernel, method)(xp.where(positive, delay, 1.0)), 0.0)

    def through(self, delay: Any) -> Array:
        """Exposure up to the end of the tick at `delay`."""
        return self._evaluate("cumulative_hazard", delay + self.tick / 2)

    def before(self, delay: Any) -> Array:
        """Exposure up to the start of the tick at `delay`."""
        return self._evaluate("cumulative_hazard", delay - self.tick / 2)

    def at(self, delay: Any) -> tuple[Array, Array]:
        """The hazard and the exposure of a node that is reached at `delay`."""
        if not self.tick:
            return self._evaluate("hazard", delay), self._evaluate("cumulative_hazard", delay)
        early, late = self.before(delay), self.through(delay)
        return (late - early) / self.tick, (early + late) / 2

    def spell(self, start: Any, stop: Any) -> tuple[Array, Array]:
        """`at` for a node that was at risk only from the delay `start` on."""
        hazard, exposure = self.at(stop)
        if start is not None:
            exposure = exposure - self.before(start)
            exposure = exposure * (exposure > 0)
        return hazard, exposure

    def tail(self, start: Any, stop: Any) -> Array:
        """The exposure of a node that was at risk from `start` to `stop`, and never reached."""
        exposure = self.through(stop) - self.before(start)
        return exposure * (exposure > 0)
