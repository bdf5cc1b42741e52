"""Save the fit in NEW over copies of OLD, killing the writer at each of its file operations in turn."""

import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import tcascade as tc


def save_until(fit, folder, last):
    steps = itertools.count()

    def hook(event, arguments):
        on_disk = event in ("open", "os.rename", "os.remove", "os.mkdir", "os.rmdir")
        if on_disk and str(folder.parent) in str(arguments[0]) and next(steps) == last:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(hook)
    fit.save(folder, overwrite=True)
    os._exit(0)


if __name__ == "__main__":
    new, old, out = map(Path, sys.argv[1:])
    fit = tc.load(new)
    fit.save(new, overwrite=True)  # so that each child starts with everything imported
    for last in itertools.count():
        if old.exists():
            shutil.copytree(old, out / f"{last:03}")
        if not (child := os.fork()):
            save_until(fit, out / f"{last:03}", last)
        if not os.WIFSIGNALED(status := os.waitpid(child, 0)[1]):
            print(last + 1)
            sys.exit(os.waitstatus_to_exitcode(status))
