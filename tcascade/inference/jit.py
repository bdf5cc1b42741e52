"""Compiling a JAX function that is used for one fit only."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import jax

# A sum that is rewritten as a tree becomes several kernels, and each takes as long to compile as any other.
OPTIONS: dict[str, Any] = {"xla_disable_hlo_passes": "tree_reduction_rewriter"}


def jit(function: Callable[..., Any]) -> Any:
    """`jax.jit`, for a function that no other compiled one calls."""
    return jax.jit(function, compiler_options=_known_options())


def jit_aside(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """For later calls with arguments of these shapes. It compiles on another thread, and the first call waits."""
    pool = ThreadPoolExecutor(1)
    compiled = pool.submit(jit(function).lower(*examples).compile)
    pool.shutdown(wait=False)
    return lambda *arguments: compiled.result()(*arguments)


@cache
def _known_options() -> dict[str, Any]:
    try:
        jax.jit(lambda: None).lower().compile(dict(OPTIONS))
    except jax.errors.JaxRuntimeError:  # XLA's options come and go
        return {}
    return OPTIONS
