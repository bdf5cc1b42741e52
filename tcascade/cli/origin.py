"""`tcascade origin`."""

from typing import Annotated, Any

from typer import Option

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Folder, show


@inputs.reads(inputs.CONTENT, inputs.WATCHING, inputs.UNIT)
def origin(
    folder: Folder,
    events: inputs.Events,
    top: Annotated[int, Option(metavar="N", min=1, help="Nodes for each cascade.")] = 5,
    missed: Annotated[
        bool, Option("--missed", help="Every start was missed, so no origin is among the events.")
    ] = False,
    **reading: Any,
) -> None:
    """Who began each cascade, even if its start was missed: cascade,node,probability, likeliest first."""
    show(tc.load(folder).origin(tc.read_cascades(events, **reading), top, missed=missed))
