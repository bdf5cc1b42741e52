"""`tcascade parents`."""

from typing import Annotated

from typer import Option

import tcascade as tc
from tcascade.cli.options import Folder, show
from tcascade.errors import InputError


def parents(
    folder: Folder,
    cascade: Annotated[str | None, Option(metavar="ID", help="Only this cascade.")] = None,
) -> None:
    """Print who most likely reached whom in each cascade, as CSV."""
    fit = tc.load(folder)
    if cascade is not None and cascade not in fit.cascades.names:
        raise InputError(f"the fit has no cascade {cascade!r}")
    table = fit.parents()
    show(table if cascade is None else table[table["cascade"] == cascade])
