"""`tcascade changes`."""

from typing import Annotated

from typer import Option

import tcascade as tc
from tcascade.cli.options import Folder, show
from tcascade.progress import log


def changes(
    folder: Folder,
    min_probability: Annotated[float, Option(metavar="P", help="All at least this probable.")] = 0.5,
) -> None:
    """Print the edges that appeared or vanished as CSV. era is the start of the era in which they did."""
    if (table := tc.load(folder).changes(min_probability)).empty:
        log.info("No change is that probable")
    show(table)
