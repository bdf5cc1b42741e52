"""`tcascade compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, echo

import tcascade as tc
from tcascade.cli import inputs
from tcascade.cli.options import Out, Overwrite, check_outputs


@inputs.reads(inputs.CONTENT, inputs.WATCHING, inputs.UNIT)
def compare(
    folders: Annotated[list[Path], Argument(metavar="DIR DIR ...", help="Two or more saved fits.")],
    events: Annotated[Path, Option(metavar="FILE", help="Cascades that none of them was fitted to.")],
    out: Out = None,
    overwrite: Overwrite = False,
    **reading: Any,
) -> None:
    """Rank fits by the likelihood of the same held-out events, with standard errors."""
    for folder in folders:
        check_outputs(folder, [out], overwrite, events, *reading.values())
    fits = {str(folder): tc.load(folder) for folder in folders}
    table = tc.compare(fits, tc.read_cascades(events, **reading)).reset_index()
    echo(table.to_string(index=False, float_format="{:.4g}".format, na_rep=""))
    if out:
        tc.write_csv(table, out)
