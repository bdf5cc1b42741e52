"""Running one function over some tasks, which are a fit's chains or its shards of targets."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

from tcascade.runtime.threads import threaded


@dataclass(frozen=True, eq=False)
class SentLight:
    """Only the fields go to a worker. What follows from them is far larger, and quicker to work out than to send."""

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}


class Pool:
    """On this machine's threads. A function depends on its arguments alone, so where it runs changes no result."""

    shares_memory = True

    def __init__(self, jobs: int | None = None) -> None:
        self.jobs = jobs

    def map[T](self, function: Callable[[Any, Any], T], shared: Any, tasks: Sequence[Any]) -> Iterator[T]:
        """`function(shared, task)` for each task, in order."""
        return threaded(partial(function, shared), tasks, self.jobs)

    def close(self) -> None:
        pass
