"""`tcascade report`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import tcascade as tc
from tcascade.cli.options import Folder, Overwrite, check_outputs

REPORT_MARKER = b"tcascade report"  # in the header of every report


def report(
    folder: Folder,
    out: Annotated[Path | None, Option(metavar="FILE", help="Default: report.html in DIR.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Write one page that shows the findings, the network and the checks, and works offline."""
    path = out or folder.expanduser() / "report.html"
    # The fit's own report is renewed without --overwrite.
    is_own_report = out is None and path.is_file() and REPORT_MARKER in path.read_bytes()
    check_outputs(folder, [path], overwrite or is_own_report)
    echo(f"Wrote {tc.load(folder).report(path)}")
