"""The contract for a solver of the convex problem behind `--method map`."""

from typing import Any, ClassVar

from tcascade.arrays import Array
from tcascade.registry.component import Component


class Solver(Component):
    """Minimises each target's exposure, less the logs of its events' hazards, plus `penalty` · Σ ‖α‖."""

    iterations: ClassVar[int] = 2000
    """Unless the user gives `--max-iterations`."""

    def __call__(
        self, design: Any, penalty: float, tolerance: float, iterations: int
    ) -> tuple[Array, Array, Array]:
        """The rates, shaped as `design.exposure` and `design.baseline_exposure`, and each target's duality gap."""
        raise NotImplementedError
