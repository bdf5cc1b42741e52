"""`tcascade evaluate`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Folder, Horizon, Out, Overwrite, Seed, check_outputs
from tcascade.errors import InputError


@inputs.reads(inputs.CONTENT, inputs.WATCHING, inputs.UNIT)
def evaluate(
    folder: Folder,
    truth: Annotated[
        Path | None, Option(metavar="FILE", help="The true edges: source,target, and perhaps their rates.")
    ] = None,
    events: Annotated[
        Path | None, Option(metavar="FILE", help="Cascades that were not used in fitting.")
    ] = None,
    horizon: Horizon = None,
    next_events: Annotated[
        int | None,
        Option(min=0, metavar="N", help="Score next nodes on at most so many events. Default: 5000."),
    ] = None,
    out: Out = None,
    by_cascade: Annotated[Path | None, Option(metavar="FILE", help="For each cascade's own scores.")] = None,
    calibration: Annotated[
        Path | None, Option(metavar="FILE", help="For predicted against observed shares, by probability.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Score a fit against the true edges or held-out cascades, beside counting rules."""
    if (truth is None) == (events is None):
        raise InputError("give either --truth EDGES or --events FILE to score against")
    if truth and (by_cascade or calibration or any(value is not None for value in reading.values())):
        raise InputError("--by-cascade, --calibration and the options for reading cascades go with --events")
    outputs = [out, by_cascade, calibration]
    check_outputs(folder, outputs, overwrite, truth, events, *reading.values())
    fit, cascades = tc.load(folder), events and tc.read_cascades(events, **reading)
    found = fit.evaluate(truth=truth, events=cascades, horizon=horizon, next_events=next_events, seed=seed)
    echo(found)
    tables = found.scores.reset_index(), found.by_cascade, found.calibration
    for table, path in zip(tables, outputs, strict=True):
        if path:
            tc.write_csv(table, path)
