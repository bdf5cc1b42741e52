"""`tcascade links`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import tcascade as tc
from tcascade.cli.inputs import Encoding
from tcascade.cli.options import Folder, show


def links(
    folder: Folder,
    top: Annotated[
        int | None, Option(metavar="N", min=1, help="The best N. Default: two for each node.")
    ] = None,
    known: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="source,target: every link into the targets that it names. An empty source means none.",
        ),
    ] = None,
    undirected: Annotated[
        bool, Option("--undirected", help="Each row of --known holds in both directions.")
    ] = False,
    encoding: Encoding = None,
) -> None:
    """Who is connected to whom, with or without influence: source,target,score, best first."""
    from tcascade.data.table import Dialect
    from tcascade.questions.links import links

    show(links(tc.load(folder), top, known, Dialect(encoding=encoding, undirected=undirected)))
