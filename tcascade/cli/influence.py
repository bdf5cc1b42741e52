"""`tcascade influence`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Folder, Overwrite, Seed, check_outputs, show
from tcascade.cli.predict import AsOf, Message, Topic, to_continue


@inputs.reads(inputs.CONTENT, inputs.UNIT)
def influence(
    folder: Folder,
    events: Annotated[
        Path | None,
        Argument(metavar="[EVENTS]", help="With --remove, the cascades under way to be cut short."),
    ] = None,
    budget: Annotated[
        int | None, Option(min=1, metavar="N", help="How many nodes to choose. Default: 10.")
    ] = None,
    source: Annotated[
        list[str] | None,
        Option("--source", "--node", metavar="NODE", help="Judge these nodes instead; may be repeated."),
    ] = None,
    remove: Annotated[
        bool, Option("--remove", help="Choose the nodes that prevent most if they pass nothing on.")
    ] = False,
    topic: Topic = None,
    message: Message = None,
    horizon: Annotated[
        str | None,
        Option(
            metavar="T",
            help="The time to spread, as in 7d. Default: a typical cascade's, or with --remove all of it.",
        ),
    ] = None,
    as_of: AsOf = None,
    out: Annotated[Path | None, Option(metavar="FILE", help="For the table; by default printed.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """The sources that together reach the most, or the nodes to stop so as to cut the spread most."""
    check_outputs(folder, [out], overwrite, events, *reading.values())
    table = tc.load(folder).influence(
        budget, sources=source or None, topic=topic, message=message, horizon=horizon,
        remove=remove, cascades=to_continue(events, reading), as_of=as_of, seed=seed,
    )  # fmt: skip
    show(table.round(4 if remove else 2), out)
