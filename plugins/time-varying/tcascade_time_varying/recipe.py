"""`tcascade recipe rates-over-time`."""

from pathlib import Path
from typing import Annotated

import typer

import tcascade as tc
from tcascade.recipes.figures import panels
from tcascade.recipes.study import Jobs, Out, Quick, Seed, Study
from tcascade_time_varying.model import TimeVarying, rates_over_time

app = typer.Typer(
    name="rates-over-time", help="Each edge's rate over time, from a time-varying fit.", add_completion=False
)


@app.command(help=app.info.help)
def main(
    out: Out,
    folder: Annotated[
        Path | None, typer.Argument(metavar="FIT", help="Left out, simulated data is fitted and scored.")
    ] = None,
    quick: Quick = False,
    seed: Seed = 0,
    jobs: Jobs = None,
):
    if folder is None:
        study = Study(out, app.info.name, fit=None, quick=quick, seed=seed)
        rates, truth = _simulated(study, quick, seed, jobs)
    else:
        rates, truth = rates_over_time(tc.load(folder)), None
        study = Study(out, app.info.name, fit=folder / "edges.csv")
    study.figure("rates", _figure(study.table("rates", rates), truth))


def _simulated(study, quick, seed, jobs):
    import pandas as pd

    from tcascade_time_varying import example

    cascades, truth = example.simulate(16, 900, seed) if quick else example.simulate(seed=seed)

    def fitted(model, rates):
        return rates(tc.fit(cascades, model, kernel="exponential", seed=seed, jobs=jobs), example.MIDDLES)

    models = {"time-varying": (TimeVarying, rates_over_time), "netrate": ("netrate", example.held_constant)}
    rates = {name: study.step(name, fitted, *arguments) for name, arguments in models.items()}
    scores = pd.DataFrame({"model": name} | example.score(each, truth) for name, each in rates.items())
    study.show("Edges and rates in each era", study.table("scores", scores).set_index("model"))
    return rates["time-varying"], study.table("truth", truth)


def _figure(rates, truth):
    """The six edges whose rates vary the most."""
    edges = rates.groupby(["source", "target"])
    figure, axes = panels(2, 3, sharex=True, sharey=True)
    for (source, target), ax in zip(edges.rate.std().nlargest(6).index, axes.flat, strict=False):
        ax.plot("time", "rate", "o-", data=edges.get_group((source, target)), label="fitted")
        if truth is not None:
            true = truth[(truth.source == source) & (truth.target == target)]
            ax.step(true.time, true.rate, where="mid", color="grey", label="true")
        ax.set_title(f"{source} → {target}", loc="left", fontsize=10, parse_math=False)
    if len(rates):
        axes[0, 0].legend()
    figure.autofmt_xdate()
    figure.supxlabel("start of the cascade")
    figure.supylabel("rate")
    return figure
