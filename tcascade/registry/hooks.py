"""The hooks. Each returns a list, and built-ins use them exactly as plugins do."""

from typing import Any

import pluggy

hookspec = pluggy.HookspecMarker("tcascade")
hookimpl = pluggy.HookimplMarker("tcascade")


@hookspec
def tcascade_kernels() -> Any:
    """Subclasses of `tcascade.Kernel`."""


@hookspec
def tcascade_weights() -> Any:
    """Subclasses of `tcascade.Weight`."""


@hookspec
def tcascade_mappings() -> Any:
    """Subclasses of `tcascade.Mapping`."""


@hookspec
def tcascade_terms() -> Any:
    """Subclasses of `tcascade.Baseline` or `tcascade.Excitation`."""


@hookspec
def tcascade_priors() -> Any:
    """Subclasses of `tcascade.Prior` or `tcascade.SparsePrior`."""


@hookspec
def tcascade_solvers() -> Any:
    """Subclasses of `tcascade.Solver`."""


@hookspec
def tcascade_models() -> Any:
    """Subclasses of `tcascade.HazardModel`, `tcascade.GeneralModel` or `tcascade.Model`."""


@hookspec
def tcascade_recipes() -> Any:
    """`typer.Typer` programs, each made with a `name`."""
