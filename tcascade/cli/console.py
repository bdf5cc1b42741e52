"""Showing the library's log on standard error: a progress bar on a terminal, and plain lines elsewhere."""

import logging
import sys
import time
from typing import Any

from tcascade.progress import log

PATIENCE = 10.0  # seconds between progress lines where no bar can be drawn


class Console(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.bar: Any = None
        self.spoke = time.monotonic()

    def emit(self, record: logging.LogRecord) -> None:
        progress = getattr(record, "progress", None)
        if progress and sys.stderr.isatty():
            self._draw(*progress)
        elif record.levelno > logging.DEBUG or (progress and time.monotonic() - self.spoke > PATIENCE):
            self.clear()
            print("Warning: " * (record.levelno >= logging.WARNING) + record.getMessage(), file=sys.stderr)
            self.spoke = time.monotonic()

    def _draw(self, label: str, done: int, total: int) -> None:
        if done >= total:
            return self.clear()
        if self.bar is None:
            import rich.console
            import rich.progress

            self.bar = rich.progress.Progress(
                console=rich.console.Console(stderr=True), transient=True, redirect_stdout=False
            )
            self.bar.add_task(label)
            self.bar.start()
        self.bar.update(self.bar.task_ids[0], description=label, completed=done, total=total)

    def clear(self) -> None:
        if self.bar is not None:
            self.bar.stop()
            self.bar = None


def show_log() -> Console:
    console = Console()
    log.handlers, log.propagate = [console], False
    log.setLevel(logging.DEBUG)
    return console
