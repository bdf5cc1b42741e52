"""Telling the user what is going on. The library only logs; the command line shows it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

log = logging.getLogger("tcascade")


def track[T](items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Yield `items`, logging a debug record with `progress=(label, done, total)` after each."""
    for done, item in enumerate(items, 1):
        yield item
        log.debug("%s: %d of %d", label, done, total, extra={"progress": (label, done, total)})


@contextmanager
def quiet(*levels: int) -> Iterator[None]:
    """Keep the log free of what inner steps would say at these levels."""

    def shown(record: logging.LogRecord) -> bool:
        return record.levelno not in levels

    log.addFilter(shown)
    try:
        yield
    finally:
        log.removeFilter(shown)
