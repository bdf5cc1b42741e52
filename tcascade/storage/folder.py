"""Putting a set of files into a folder, all or none, without touching anything else there.

Files are written to a hidden folder first. A new folder then appears by one rename. In an existing folder,
one rename marks the hidden one as complete; its files move into place after that, and if the process dies
among those moves, the next reader or writer finishes them.
"""

import glob
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tcascade.data.write import sync
from tcascade.errors import InputError

COMPLETE = ".tcascade-complete"
OBSOLETE = ".obsolete"  # an empty NAME.obsolete among the new files says that NAME goes


def check_writable(folder: Path) -> None:
    existing = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not existing.is_dir():
        raise InputError(f"{existing} is not a folder")
    if not os.access(existing, os.W_OK | os.X_OK):
        raise InputError(f"{existing} cannot be written to")


def settle(folder: Path) -> None:
    """Finish the moves of a write that was complete when it was cut short."""
    complete = folder / COMPLETE
    if complete.is_symlink() or not complete.is_dir():
        return
    with suppress(FileNotFoundError):  # another process is finishing them too
        for path in sorted(complete.iterdir()):
            if path.suffix == OBSOLETE:
                (folder / path.stem).unlink(missing_ok=True)
                path.unlink()
            else:
                path.replace(folder / path.name)
        sync(folder)
        complete.rmdir()


def _clear_abandoned(folder: Path, prefix: str) -> None:
    """Renaming comes first, so that a writer that is still alive fails rather than publish a part."""
    for place in (folder, folder.parent):
        for path in place.glob(glob.escape(prefix) + "[0-9a-f]" * 8):
            with suppress(OSError):
                shutil.rmtree(path.rename(place / f"{prefix}{secrets.token_hex(4)}"))


@contextmanager
def writing(folder: Path, obsolete: Iterable[str] = ()) -> Iterator[Path]:
    """A place for the new files. `obsolete` names old ones that go unless they are written again."""
    folder = folder.resolve()
    prefix = f".{folder.name}.tcascade-partial-"
    _clear_abandoned(folder, prefix)
    staging = (folder if folder.is_dir() else folder.parent) / f"{prefix}{secrets.token_hex(4)}"
    staging.mkdir(parents=True)
    try:
        yield staging
        for name in obsolete:
            if not (staging / name).exists():
                (staging / f"{name}{OBSOLETE}").touch()
        for path in [*staging.iterdir(), staging]:
            sync(path)
        settle(folder)
        staging.rename(folder / COMPLETE if staging.parent == folder else folder)
        sync(staging.parent)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        settle(folder)
