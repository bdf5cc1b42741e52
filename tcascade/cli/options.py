"""What several commands have in common: their options, and how they write tables."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import tcascade as tc
from tcascade.errors import InputError

Folder = Annotated[Path, Argument(metavar="DIR", help="A saved fit.")]
Topic = Annotated[str | None, Option(metavar="NAME", help="One topic, by its name or a part of it.")]
At = Annotated[str | None, Option(metavar="T", help="For a fit with eras: the one that holds this time.")]
Top = Annotated[int | None, Option(metavar="N", min=0, help="Only the first N.")]
Seed = Annotated[int, Option(min=0, help="The random seed.")]
Out = Annotated[Path | None, Option(metavar="FILE", help="Also write the table as CSV.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files of the same names.")]
Horizon = Annotated[
    str | None, Option(metavar="T", help="How far ahead, as in 7d. Default: the longest training cascade.")
]


def show(table: Any, out: Path | None = None) -> None:
    tc.write_csv(table, out or sys.stdout)


def check_outputs(directory: Path, outputs: list[Path | None], overwrite: bool, *given: Any) -> None:
    """Refuse to replace a file without `overwrite`, and always a part of the fit, another output or an input.

    `given` are the command's other options, among which the paths are inputs.
    """
    from tcascade.data.write import refuse_replacing
    from tcascade.storage.fits import FILES

    inputs = [*(directory / name for name in FILES), *(value for value in given if isinstance(value, Path))]
    reserved = {path.expanduser().resolve() for path in inputs}
    paths = [path for path in outputs if path]
    for path in paths:
        if path.resolve() in reserved or path.is_dir():
            raise InputError(f"{path} is a directory, or a file that this command uses; choose another name")
        reserved.add(path.resolve())
    # A device such as /dev/stdout exists, but writing to it loses nothing.
    refuse_replacing([path for path in paths if path.is_file()], overwrite)
