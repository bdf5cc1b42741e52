"""The synthetic study of Hu et al.: five models on two Kronecker graphs, as cascades accumulate."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tcascade as tc
from tcascade.recipes.figures import lines
from tcascade.recipes.protocols import MEASURES, MODELS, PAPER_PENALTIES, best_penalties, edge_scores
from tcascade.recipes.study import Jobs, Out, Quick, Seed, Study

if TYPE_CHECKING:
    import pandas as pd

GRAPHS = ("core-periphery", "hierarchical")
PENALTIES = (*PAPER_PENALTIES, *(0.8 * 2**k for k in range(1, 14)))
PROTOCOLS = {
    "paper": "The paper's protocol: the best penalty from 0.05 to 0.8",
    "own-best": "Each model at its own best penalty",
    "default": "The default fit, told nothing but the model",
}

app = typer.Typer(
    name="synthetic",
    help="Hu et al. on simulated graphs: five models by number of cascades.",
    add_completion=False,
)


@app.command(help=app.info.help)
def main(
    out: Out,
    quick: Quick = False,
    cascades: Annotated[
        list[int] | None, typer.Option(min=10, help="A number of cascades; repeatable.")
    ] = None,
    window: Annotated[float, typer.Option(help="How long each cascade is watched.")] = 10.0,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    nodes, penalties = (64, (0.2, 0.8, 6.4, 25.6)) if quick else (512, PENALTIES)
    counts = sorted(set(cascades or ([100, 300] if quick else [250, 500, 1000, 2000, 4000])))
    size = {"nodes": nodes, "cascades": counts[-1], "window": window, "seed": seed}
    worlds = {graph: tc.simulate(graph, **size, drop_single=True) for graph in GRAPHS}
    study = Study(out, "synthetic", **size | {"cascades": counts}, penalties=penalties)
    sweeps, defaults = [], []
    for graph, count, model in product(GRAPHS, counts, MODELS):
        data, truth = worlds[graph].cascades.select(slice(count)), worlds[graph].edges
        rows = study.step(f"{graph}-{count}-{model}", fits, data, truth, model, penalties, seed, jobs)
        rows.insert(0, "graph", graph)
        sweeps.append(rows[rows.penalty.notna()])
        defaults.append(rows[rows.penalty.isna()].assign(protocol="default"))
    sweep = study.table("penalties", *sweeps)
    scores = study.table("scores", *best_penalties(sweep, ["graph", "cascades"]), *defaults)

    for protocol, title in PROTOCOLS.items():
        rows, measures = scores[scores.protocol == protocol], [*MEASURES, "mae", "mae_effective"]
        study.figure(protocol, lines(rows, "cascades", measures, "model", "graph", title, log=True))
    most, title = sweep[sweep.cascades == counts[-1]], f"By penalty, with {counts[-1]:,} cascades"
    study.figure("penalties", lines(most, "penalty", MEASURES, "model", "graph", title, log=True))
    study.show("F1", scores.pivot_table("f1", ["graph", "protocol", "cascades"], "model", sort=False))


def fits(
    data: tc.Cascades,
    truth: pd.DataFrame,
    model: str,
    penalties: tuple[float, ...],
    seed: int,
    jobs: int | None,
) -> Iterator[dict[str, Any]]:
    """A row for each penalty, and one with none for the default method. All are given the true kernel."""
    for penalty in (*penalties, None):
        fit = tc.fit(data, model, kernel="rayleigh", penalty=penalty, seed=seed, jobs=jobs)
        row = {"cascades": len(data), "model": model, "kernel": fit.info["kernel"], "penalty": penalty}
        yield row | edge_scores(fit, truth) | rate_errors(fit, truth)


def rate_errors(fit: tc.Fit, truth: pd.DataFrame) -> dict[str, float]:
    """Mean absolute errors over N·N·K: of α as in the paper, and of the rates that reach the hazard.

    Only PTC multiplies α by both nodes' preferences, so only the second means the same for every model.
    """
    data, edges = fit.cascades, fit.edges()
    taste = data.mix_tables()[1].set_index("node").add_prefix("alpha_")
    edges = edges.assign(**{column: edges.rate for column in taste if column not in edges})
    alpha, true = (each.set_index(["source", "target"])[taste.columns] for each in (edges, truth))

    def mapped(rates: pd.DataFrame) -> pd.DataFrame:
        source, target = (taste.loc[rates.index.get_level_values(end)].to_numpy() for end in (0, 1))
        return rates * source * target

    def error(ours: pd.DataFrame, theirs: pd.DataFrame) -> float:
        return ours.sub(theirs, fill_value=0).abs().to_numpy().sum() / (len(data.nodes) * taste.size)

    effective = mapped(alpha) if fit.model.name == "ptc" else alpha
    return {"mae": error(alpha, true), "mae_effective": error(effective, mapped(true))}
