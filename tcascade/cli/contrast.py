"""`tcascade contrast`."""

from typing import Annotated

from typer import Option

import tcascade as tc
from tcascade.cli.options import Folder, Top, show
from tcascade.progress import log


def contrast(
    folder: Folder,
    topic: Annotated[str, Option(metavar="NAME", help="One topic, by its name or a part of it.")],
    versus: Annotated[str, Option(metavar="NAME", help="The topic to compare it with.")],
    by: Annotated[
        str, Option(metavar="node|edge", help="Each node's edges together, or each edge.")
    ] = "node",
    top: Top = None,
) -> None:
    """Print how much stronger each node or edge is on one topic than on another as CSV, clearest first.

    ratio is the rate on --topic over the rate on --versus, and low to high is its 90% interval.
    probability is that of a ratio above 1. Among many rows, about one interval in ten misses 1 by chance.
    """
    if (table := tc.load(folder).contrast(topic, versus, by=by, top=top)).empty and top != 0:
        log.info("No edge of the network had a chance to transmit in both topics")
    show(table)
