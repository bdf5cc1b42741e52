"""`tcascade predict`."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Folder, Horizon, Overwrite, Seed, check_outputs, show
from tcascade.errors import InputError
from tcascade.progress import log

Message = Annotated[str | None, Option(metavar="TEXT", help="What the new cascade says.")]
Topic = Annotated[str | None, Option(metavar="NAME", help="The new cascade's topic, or a part of its name.")]
AsOf = Annotated[
    str | None,
    Option(metavar="T", help="The present, on the file's clock. Default: each cascade's last event."),
]
SIZE = "Cascade {cascade}: {seen:,} so far, {size:,.1f} expected (90%: {size_low:,.0f} to {size_high:,.0f})"
TOLD = 5  # cascades described in words
SHOWN = 20  # rows for a reader at a terminal


@inputs.reads(inputs.CONTENT, inputs.UNIT)
def predict(
    folder: Folder,
    events: Annotated[
        Path | None, Argument(metavar="[EVENTS]", help="The cascades to continue, as far as they are known.")
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="For the probabilities; by default printed.")
    ] = None,
    sizes: Annotated[
        Path | None, Option(metavar="FILE", help="For each cascade's expected size and likeliest next node.")
    ] = None,
    horizon: Horizon = None,
    as_of: AsOf = None,
    top: Annotated[
        int | None, Option(min=1, help=f"Nodes for each cascade. Default: all, or {SHOWN} on a terminal.")
    ] = None,
    by: Annotated[
        str, Option(help="Sort by `probability` within the horizon, or by being `next`.")
    ] = "probability",
    source: Annotated[
        list[str] | None,
        Option(metavar="NODE", help="Instead of EVENTS, a new cascade's source; may be repeated."),
    ] = None,
    message: Message = None,
    topic: Topic = None,
    blend: Annotated[
        bool, Option(help="Mix a hazard model's chances with counting, as a backtest advises.")
    ] = True,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Whom cascades will reach: cascade,node,probability, likeliest first."""
    from tcascade.questions.prediction import predictions

    check_outputs(folder, [out, sizes], overwrite, events, *reading.values())
    nodes, by_cascade = predictions(
        tc.load(folder),
        to_continue(events, reading),
        horizon=horizon,
        as_of=as_of,
        top=top or (SHOWN if out is None and sys.stdout.isatty() else None),
        by=by,
        sources=source or None,
        message=message,
        topic=topic,
        blend=blend,
        seed=seed,
    )
    for row in by_cascade[:TOLD].to_dict("records"):
        log.info("%s", (SIZE + "; likeliest next: {next_node}" * bool(row["next_node"])).format_map(row))
    if sizes:
        tc.write_csv(by_cascade, sizes)
    elif len(by_cascade) > TOLD:
        log.info("--sizes FILE writes this for all %s cascades", f"{len(by_cascade):,}")
    show(nodes, out)


def to_continue(events: Path | None, reading: dict[str, Any]) -> Any:
    if events is None and any(reading[name] for name in inputs.CONTENT):
        raise InputError(
            "--text, --topics and --cascade-covariates describe EVENTS; without them, give --message or --topic"
        )
    return events and tc.read_cascades(events, **reading)
