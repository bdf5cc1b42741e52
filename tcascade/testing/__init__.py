"""Conformance checks, which built-in components and plugins alike pass.

Each takes a name, a class or an instance, and raises `ConformanceError` at the first broken promise.
"""

from tcascade.testing.components import check_kernel, check_mapping, check_weight
from tcascade.testing.models import check_model
from tcascade.testing.priors import check_prior
from tcascade.testing.promises import ConformanceError
from tcascade.testing.solvers import check_solver
from tcascade.testing.terms import check_term

__all__ = [
    "ConformanceError",
    "check_kernel",
    "check_mapping",
    "check_model",
    "check_prior",
    "check_solver",
    "check_term",
    "check_weight",
]
