import math
from pathlib import Path

import jax
import pytest


@pytest.fixture(scope="module", autouse=True)
def _quick_compiling(request):
    """Most of these data are so small that optimising a program takes longer than running it."""
    jax.config.update("jax_disable_most_optimizations", request.path.parent.name != "reach")
    yield
    jax.config.update("jax_disable_most_optimizations", False)


@pytest.fixture
def optimised():
    """For a test whose chains run for longer than they take to compile."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


QUICK_FIT_PATHS = (
    "cli",
    "data",
    "spread",
    "storage",
    "runtime",
    "test_docs.py",
    "general/test_conformance.py",
)


@pytest.fixture(scope="module", autouse=True)
def hold_shared_parameters(request):
    """Tests that only need some fit take the sampler's path for larger data, which is quicker on small data."""
    with pytest.MonkeyPatch.context() as patch:
        if any(request.path.is_relative_to(Path(__file__).parent / path) for path in QUICK_FIT_PATHS):
            patch.setattr("tcascade.hazard.mcmc.sampler.MIN_SHARED_SWEEPS", math.inf)
        yield
