"""The study of Lagnier et al.: who will be reached, in a sparse corpus and a dense one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tcascade as tc
from tcascade.recipes.extracts import most_active, only_with_events, text_of
from tcascade.recipes.figures import lines
from tcascade.recipes.study import Events, Jobs, Out, Quick, Seed, Study, Text, TimeUnit

if TYPE_CHECKING:
    import pandas as pd

MODELS = ("ic", "asic", "netrate", "ruc", "druc")
PAIRS = [*product(("ruc", "druc"), ("ic", "asic", "netrate")), ("druc", "ruc")]

app = typer.Typer(
    name="user-centric",
    help="Lagnier et al.: RUC and DRUC against IC, ASIC and NetRate.",
    add_completion=False,
)


@app.command(help=app.info.help)
def main(
    out: Out,
    events: Events = None,
    text: Text = None,
    graph: Annotated[
        Path | None, typer.Option(help="source,target. Left out, each fold infers its own from training.")
    ] = None,
    time_unit: TimeUnit = None,
    window: Annotated[str | None, typer.Option(help="How long each cascade is watched.")] = None,
    step: Annotated[str | None, typer.Option(help="Of IC, RUC and DRUC. Left out, ten quantiles.")] = None,
    sample: Annotated[float, typer.Option(min=0, max=1, help="Sparse: the share of cascades drawn.")] = 0.25,
    active: Annotated[float, typer.Option(min=0, max=1, help="Dense: the share of nodes kept.")] = 0.25,
    folds: Annotated[int, typer.Option(min=2, help="With --quick, only the first is run.")] = 5,
    quick: Quick = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    only_with_events(events, text=text, graph=graph, time_unit=time_unit, window=window)
    if events is None:
        size = {"nodes": 128, "cascades": 400} if quick else {"nodes": 512, "cascades": 3000}
        world = tc.simulate(**size, sharpness=0.5, text=True, seed=seed)
        raw, edges = world.cascades, world.edges
    else:
        raw = tc.read_cascades(events, text=text, time_unit=time_unit, window=window)
        edges = None if graph is None else tc.read_edges(graph)
    corpora = {"sparse": sparse(raw, edges, sample, seed), "dense": dense(raw, edges, active)}
    splits = {name: tc.folds(data, folds, seed=seed) for name, data in corpora.items()}
    files = {"events": events, "text": text, "graph": graph, "time_unit": time_unit}
    choices = {"window": window, "step": step, "sample": sample, "active": active, "folds": folds}
    length = None if step is None else tc.duration(step, raw.unit)
    study = Study(out, "user-centric", **files, **choices, quick=quick, seed=seed)
    training = cache(lambda corpus, fold: with_graph(splits[corpus][fold][0], seed, jobs))

    def scores(corpus: str, fold: int, model: str) -> pd.DataFrame:
        fit = fitted(training(corpus, fold), model, length, seed=seed, jobs=jobs)
        rows = fit.evaluate(events=splits[corpus][fold][1], next_events=0, seed=seed).by_cascade
        if model != "druc":  # the counting rules come with every evaluation, and are needed once
            rows = rows[rows.method == model]
        rows = rows.filter(regex="^(method|cascade|reached|average_precision|prp@.*)$")
        return rows.assign(corpus=corpus, fold=fold + 1, converged=fit.info["converged"])

    runs = product(corpora, range(1 if quick else folds), MODELS)
    steps = (study.step(f"{c}-{fold + 1}-{model}", scores, c, fold, model) for c, fold, model in runs)
    cascades = study.table("cascades", *steps)
    prp = study.table("prp", prp_table(cascades))
    tests = study.table("wilcoxon", wilcoxon_table(cascades))

    study.figure("prp", lines(prp, "point", ["precision"], "method", "corpus", "Precision at recall points"))
    for name, data in corpora.items():
        study.show(
            f"PRP, {name}: {data}",
            prp[prp.corpus == name].pivot_table("precision", "method", "point", sort=False),
        )
    study.show("Wilcoxon signed-rank tests", tests.set_index(["corpus", "first", "second"]))


def fitted(data: tc.Cascades, model: str, step: float | None, **options: Any) -> tc.Fit:
    if model == "netrate":  # given text, it would learn topics in vain
        return tc.fit(replace(data, text=None), model, kernel="exponential", penalty=0, **options)
    return tc.fit(data, model, method="map", step=None if model == "asic" else step, **options)


def _read(events: pd.DataFrame, raw: tc.Cascades, edges: pd.DataFrame | None) -> tc.Cascades:
    """Some of the events, with each cascade watched for as long as it was before."""
    if events.empty:
        raise tc.InputError("a corpus has no cascades; choose a larger --sample or --active")
    if raw.bounded:
        ends = replace(raw, time=raw.end[raw.cascade]).events().time
        events = events.assign(end=ends)
    return tc.read_cascades(events, text=text_of(raw), graph=edges, time_unit=None if raw.dated else raw.unit)


def sparse(raw: tc.Cascades, edges: pd.DataFrame | None, share: float, seed: int) -> tc.Cascades:
    """Cascades drawn at random, whether they spread or not."""
    events = raw.events()
    drawn = events.cascade.drop_duplicates().sample(frac=share, random_state=seed)
    return _read(events[events.cascade.isin(drawn)], raw, edges)


def dense(raw: tc.Cascades, edges: pd.DataFrame | None, share: float) -> tc.Cascades:
    """The most active nodes, in the cascades that spread among them."""
    events = most_active(raw, round(share * len(raw.nodes)))
    return _read(events[events.groupby("cascade").time.transform("nunique") > 1], raw, edges)


def with_graph(training: tc.Cascades, seed: int, jobs: int | None) -> tc.Cascades:
    """The same graph for every model: the given one, or else one that owes nothing to the test cascades."""
    if training.graph is not None:
        return training
    edges = tc.fit(replace(training, text=None), "netrate", method="map", seed=seed, jobs=jobs).edges()
    if edges.empty:
        raise tc.InputError(
            "a fold's cascades show no network; give a --graph, or a larger --sample or --active"
        )
    return replace(training, graph=_read(training.events(), training, edges).graph)


def prp_table(cascades: pd.DataFrame) -> pd.DataFrame:
    """The mean precision at each recall point, over the test cascades that reached so many nodes."""
    points = cascades.filter(like="prp@").columns
    long = cascades.melt(["corpus", "method"], points, "point", "precision").dropna()
    long["point"] = long.point.str.removeprefix("prp@").astype(int)
    grouped = long.groupby(["corpus", "method", "point"], sort=False).precision
    return grouped.agg(precision="mean", standard_error="sem", cascades="size").reset_index()


def wilcoxon_table(cascades: pd.DataFrame) -> pd.DataFrame:
    """Two-sided tests on average precision, paired by test cascade."""
    import pandas as pd
    from scipy.stats import wilcoxon

    def rows() -> Iterator[dict[str, Any]]:
        for (corpus, part), (first, second) in product(cascades.groupby("corpus", sort=False), PAIRS):
            each = part.pivot(index="cascade", columns="method", values="average_precision")
            gaps = (each[first] - each[second]).dropna()
            p_value = wilcoxon(gaps).pvalue if gaps.any() else 1.0
            names = {"corpus": corpus, "first": first, "second": second, "cascades": len(gaps)}
            counts = {"wins": (gaps > 0).sum(), "losses": (gaps < 0).sum()}
            yield names | counts | {"difference": gaps.mean(), "p_value": p_value}

    return pd.DataFrame(rows())
