"""`tcascade check`."""

import shutil
import sys
import textwrap
from typing import Annotated, Any

from typer import Option, echo

import tcascade as tc
from tcascade.cli.options import Folder, Seed, show
from tcascade.errors import InputError
from tcascade.progress import log


def check(
    folder: Folder,
    refits: Annotated[
        int, Option(min=1, metavar="N", help="How many data sets with no influence to simulate and fit.")
    ] = 3,
    seed: Seed = 0,
    jobs: Annotated[int | None, Option(min=1, metavar="N", help="Threads. Default: as for the fit.")] = None,
) -> None:
    """Say whether there is influence, the chains agree, simulations look real and the leaders are stable.

    It fits up to seven more times, and saves the verdicts with the fit. When piped, it prints CSV.
    """
    from tcascade.storage.fits import SUMMARY, save_checks

    fit, summary = tc.load(folder), folder.expanduser() / SUMMARY
    before = summary.read_bytes()
    table = fit.check(refits=refits, seed=seed, jobs=jobs)
    if sys.stdout.isatty():
        echo("\n\n".join(map(_paragraph, fit.info["checks"].values())))
    else:
        show(table)
    if summary.read_bytes() != before:
        raise InputError(
            f"{folder} changed during the checks, so the verdicts were not saved; check it again"
        )
    save_checks(fit, folder)
    log.info("The verdicts are saved in %s", folder)


def _paragraph(check: dict[str, Any]) -> str:
    width = min(shutil.get_terminal_size().columns, 100)
    finding = textwrap.fill(check["finding"], width, initial_indent="  ", subsequent_indent="  ")
    return f"{check['question']} {check['verdict'].capitalize()}.\n{finding}"
