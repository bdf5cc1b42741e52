"""The built-in solvers."""

from importlib import import_module
from typing import Any, ClassVar

import numpy as np

from tcascade.arrays import Array
from tcascade.registry.solver import Solver


class _Compiled(Solver):
    module: ClassVar[str]  # imported on use, since listing the solvers must not load Numba

    def __call__(
        self, design: Any, penalty: float, tolerance: float, iterations: int
    ) -> tuple[Array, Array, Array]:
        alpha, levels = np.zeros_like(design.exposure), np.zeros_like(design.baseline_exposure)
        rates = alpha, levels, np.zeros(len(design.targets))
        solve = import_module(f"{__package__}.{self.module}").solve
        solve(design, float(penalty), float(tolerance), int(iterations), rates)
        return rates


class WorkingSet(_Compiled):
    """Newton steps on a few candidates at a time, adding others until the duality gap closes."""

    name, module = "working-set", "working_set"


class BlockGradient(_Compiled):
    """The first paper's algorithm: block coordinate proximal gradient over every candidate."""

    name, module, iterations = "block-gradient", "block_gradient", 5000
