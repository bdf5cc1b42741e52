"""`tcascade effects`."""

import tcascade as tc
from tcascade.cli.options import Folder, show


def effects(folder: Folder) -> None:
    """Print each covariate's effect as CSV, for one unit of it, with a 90% interval.

    An effect on edge, sender or receiver adds to the log odds that an edge exists.
    An effect on adoption adds to the log hazard of adopting with no particular parent.
    A category's effects are against its commonest level.
    """
    show(tc.load(folder).effects())
