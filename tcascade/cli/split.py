"""`tcascade split`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Overwrite, Seed
from tcascade.errors import InputError


@inputs.reads(inputs.CONTENT, inputs.WATCHING, inputs.UNIT)
def split(
    events: inputs.Events,
    out: Annotated[Path, Option(metavar="DIR", help="For train/ and test/, or fold-1/train/ and so on.")],
    test: Annotated[
        float | None, Option(metavar="SHARE", help="Test on this share of the latest cascades. Default: 0.2.")
    ] = None,
    overlap: Annotated[
        bool,
        Option("--overlap", help="Keep training cascades' events from after the first test cascade began."),
    ] = False,
    folds: Annotated[int | None, Option(metavar="K", help="Make K random folds instead.")] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Split cascades for training and testing, by time or into folds, as ordinary input files."""
    from tcascade.data.write import refuse_replacing

    if folds is not None and (test is not None or overlap):
        raise InputError("--folds are drawn at random; --test and --overlap are for a split by time")
    cascades = tc.read_cascades(events, **reading)
    if folds is None:
        pairs = {out: tc.split(cascades, 0.2 if test is None else test, overlap=overlap)}
    else:
        pairs = {out / f"fold-{k}": pair for k, pair in enumerate(tc.folds(cascades, folds, seed=seed), 1)}
    parts = {
        home / name: part
        for home, pair in pairs.items()
        for name, part in zip(("train", "test"), pair, strict=True)
    }
    files = {home / name: table for home, part in parts.items() for name, table in part.tables().items()}
    refuse_replacing(files, overwrite, events, *reading.values())
    for path, table in files.items():
        tc.write_csv(table, path)
    for home, part in parts.items():
        echo(f"{home}: {len(part):,} cascades, {len(part.node):,} events")
