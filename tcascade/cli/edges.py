"""`tcascade edges`."""

from typing import Annotated

from typer import Option

import tcascade as tc
from tcascade.cli.options import At, Folder, Topic, show
from tcascade.progress import log

Best = Annotated[
    int | None, Option(metavar="N", min=0, help="The best N, past the chosen network if need be.")
]
Probable = Annotated[float | None, Option(metavar="P", help="All at least this probable.")]
Fdr = Annotated[
    float | None, Option(metavar="Q", help="As many likely edges as keep the expected false share under Q.")
]


def edges(
    folder: Folder,
    top: Best = None,
    min_probability: Probable = None,
    fdr: Fdr = None,
    topic: Topic = None,
    at: At = None,
) -> None:
    """Print the network as CSV, best first."""
    fit = tc.load(folder)
    table = fit.edges(top, min_probability=min_probability, fdr=fdr, topic=topic, at=at)
    if fit.estimate.candidates is None:
        log.warning("%s infers no network", fit.model.name)
    elif table.empty:
        log.info("No edge passes; --top N ranks the candidates")
    show(table)
