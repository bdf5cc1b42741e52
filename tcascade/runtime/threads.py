"""Running compiled or vectorised work on threads."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from threading import Event, local
from typing import Any

_worker = local()


def thread_count(jobs: int | None) -> int:
    return jobs or os.process_cpu_count() or 1


def threaded[T](function: Callable[[Any], T], items: Iterable[Any], jobs: int | None) -> Iterator[T]:
    """`map`, in order. The caller's thread only waits, so Ctrl-C reaches it even while a loop is running."""
    threads = thread_count(jobs)
    if threads == 1 and hasattr(
        _worker, "abandoned"
    ):  # already on a worker, so another would add only latency
        yield from map(function, items)
        return
    abandoned = Event()
    pool = ThreadPoolExecutor(threads, initializer=setattr, initargs=(_worker, "abandoned", abandoned))
    try:
        # The buffer bounds the finished results that wait their turn.
        yield from pool.map(function, items, buffersize=8 * threads)
    finally:
        abandoned.set()
        pool.shutdown(wait=False, cancel_futures=True)


def raise_if_abandoned() -> None:
    """For long tasks to call now and then, so that they end once nobody waits for them."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError
