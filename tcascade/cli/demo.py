"""`tcascade demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import tcascade as tc
from tcascade.cli.options import Seed
from tcascade.progress import log


def demo(
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for the data, the fit and its report.")
    ] = Path("tcascade-demo"),
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier demo in DIR.")] = False,
    seed: Seed = 0,
) -> None:
    """Simulate a small data set with text, save it as ordinary inputs, fit it and score the fit."""
    from tcascade.data.write import refuse_replacing
    from tcascade.storage.fits import check_destination

    check_destination(out / "fit", overwrite)
    refuse_replacing([out / "fit" / "report.html"], overwrite)
    shape = {"nodes": 64, "edges": 150, "cascades": 1200, "n_topics": 3, "sharpness": 0.2, "window": 2.5}
    tc.simulate("core-periphery", model="topic-cascade", text=True, seed=seed, **shape).save(out, overwrite)
    cascades = tc.read_cascades(out / "events.csv", text=out / "text.csv")
    log.info("%s", cascades.describe())
    fit = tc.fit(cascades, seed=seed)
    fit.info["command"] = f"tcascade fit events.csv --text text.csv --seed {seed} --out fit"
    fit.save(out / "fit", overwrite)
    fit.report(out / "fit" / "report.html")
    scores = fit.evaluate(truth=out / "edges.csv").scores[["precision", "recall", "f1"]]
    echo(
        f"{fit.describe()}\n\nAgainst the true network, beside counting rules:\n{scores.round(3).to_string()}"
    )
    echo(f"\nOpen {out / 'fit' / 'report.html'}. For a file of your own: tcascade fit EVENTS --out DIR")
