"""`tcascade export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import tcascade as tc
from tcascade.cli.edges import Best, Fdr, Probable
from tcascade.cli.options import Folder, Overwrite, Topic, check_outputs


def export(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="network.graphml for Gephi, or network.txt for SNAP.")],
    format: Annotated[str | None, Option(help="graphml or snap; by default from the file's ending.")] = None,
    top: Best = None,
    min_probability: Probable = None,
    fdr: Fdr = None,
    topic: Topic = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the network for another tool."""
    check_outputs(folder, [out], overwrite)
    tc.load(folder).export(out, format, top=top, min_probability=min_probability, fdr=fdr, topic=topic)
    echo(f"Wrote {out}")
