"""The one way that loops are compiled."""

import hashlib
import os
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from tcascade.progress import log


class _FirstRun(event.Listener):
    """Says, once, why nothing seems to be happening."""

    told = False

    def on_start(self, started: event.Event) -> None:
        if not self.told and started.data["dispatcher"].py_func.__module__.startswith("tcascade."):
            self.told = True
            log.info("Compiling for this machine; later runs will not need to")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _FirstRun())


@cache
def _sources_digest() -> bytes:
    """Of every file of the package that can define a compiled function, whether imported yet or not."""
    sources = (path.read_bytes() for path in sorted(Path(__file__).parents[1].rglob("*.py")))
    return hashlib.sha256(b"".join(s for s in sources if b"runtime.compiled" in s or b"numba" in s)).digest()


class _Cache(caching.FunctionCache):
    """Numba watches only a function's own file, so a caller would keep the old code of a changed callee."""

    filler: subprocess.Popen | None = None  # see `compile_aside`

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp(), _sources_digest()
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        if self.filler:
            self.filler.wait()
        # Numba's own method first loads all that it would need to compile, which takes a third of a second.
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def compiled(function: Callable[..., Any], **extra: Any) -> Any:
    """Compile with Numba, free of the GIL so that threads can share the work.

    There is no `fastmath`: it turns a zero hazard into a wrong answer instead of an infinity.
    """
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, **extra}
    dispatcher = numba.njit(**options)(function)
    with suppress(RuntimeError):  # a read-only install with no writable cache folder compiles on each run
        dispatcher._cache = _Cache(function)
    return dispatcher


def summing(function: Callable[..., Any], **extra: Any) -> Any:
    """Compile with sums and products in any order, which lets them use vector instructions."""
    return compiled(function, fastmath={"reassoc", "contract"}, **extra)


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, to be inlined in the compiled code that calls it.

    Counting references to tuples of arrays, and passing them, would cost several times a small call's work.
    """
    dispatcher = compiled(function, _nrt=False, no_cpython_wrapper=True, forceinline=True)
    template = dispatcher.get_call_template

    def for_any_integers(arguments: Any, named: Any) -> Any:
        """Otherwise each width of integer, and each literal, is compiled by itself."""
        return template([numba.int64 if _fits_int64(each) else each for each in arguments], named)

    dispatcher.get_call_template = for_any_integers
    return dispatcher


def _fits_int64(kind: Any) -> bool:
    return isinstance(kind, numba.types.Integer) and kind != numba.uint64


def compile_aside(dispatcher: Any, rehearse: Callable[[], None]) -> None:
    """If the loop is not in the cache, have another process put it there, by calling `rehearse`.

    Numba compiles one function at a time in each process. The loop's first call waits for the other process,
    and compiles it after all if that failed.
    """
    own = dispatcher._cache
    if dispatcher.signatures or not isinstance(own, _Cache) or own.filler or own._cache_file._load_index():
        return
    own.filler = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {rehearse.__module__} import {rehearse.__name__} as run; run()"],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
