"""The real-data study of Hu et al., on any cascades with text and a known network."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tcascade as tc
from tcascade.recipes.extracts import most_active, only_with_events, text_of
from tcascade.recipes.figures import lines
from tcascade.recipes.protocols import MEASURES, MODELS, PAPER_PENALTIES, best_penalties, edge_scores
from tcascade.recipes.study import Events, Jobs, Out, Quick, Seed, Study, Text, TimeUnit, Truth

if TYPE_CHECKING:
    import pandas as pd

PENALTIES = (*PAPER_PENALTIES, *(0.8 * 4**k for k in range(1, 11)))

app = typer.Typer(
    name="real-data", help="Hu et al. on your files: five models by number of topics.", add_completion=False
)


@app.command(help=app.info.help)
def main(
    out: Out,
    events: Events = None,
    text: Text = None,
    truth: Truth = None,
    time_unit: TimeUnit = None,
    active: Annotated[int, typer.Option(min=2, help="How many of the most active nodes to keep.")] = 1000,
    window: Annotated[str, typer.Option(help="How long a cascade must have been watched.")] = "7d",
    per: Annotated[str, typer.Option(help="The unit of time of rates, and so of penalties.")] = "1d",
    kernel: Annotated[str, typer.Option(help="For the penalised fits.")] = "rayleigh",
    n_topics: Annotated[list[int] | None, typer.Option(min=1, help="A number of topics; repeatable.")] = None,
    quick: Quick = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    only_with_events(events, text=text, truth=truth, time_unit=time_unit)
    if events is None:
        size = {"nodes": 64, "cascades": 500} if quick else {"nodes": 512, "cascades": 3000}
        world = tc.simulate(**size, n_topics=3, sharpness=0.5, window=7, span=30, text=True, seed=seed)
        raw, edges = replace(world.cascades, unit="d"), world.edges
    elif text is None or truth is None:
        raise tc.InputError("this study needs the cascades' --text, and the --truth to score against")
    else:
        raw, edges = tc.read_cascades(events, text=text, time_unit=time_unit), tc.read_edges(truth)
    data = extract(raw, active, tc.duration(window, raw.unit), tc.duration(per, raw.unit))
    edges = edges[edges.source.isin(data.nodes) & edges.target.isin(data.nodes)]
    edges = edges[edges.source != edges.target].drop_duplicates(["source", "target"])
    if edges.empty:
        raise tc.InputError("no true edge joins two of the most active nodes")
    typer.echo(f"{data}, {len(edges):,} true edges", err=True)

    sizes = sorted(set(n_topics or ([2, 3] if quick else [2, 3, 4, 5, 6])))
    penalties = (0.2, 0.8, 12.8) if quick else PENALTIES
    files = {"events": events, "text": text, "truth": truth, "time_unit": time_unit}
    choices = {"active": active, "window": window, "per": per, "kernel": kernel, "n_topics": sizes}
    study = Study(out, "real-data", **files, **choices, penalties=penalties, seed=seed)
    topical = cache(lambda k: with_topics(data, k, seed))

    def fits(k: int, model: str) -> Iterator[dict[str, Any]]:
        for penalty in penalties:
            fit = tc.fit(topical(k), model, kernel=kernel, penalty=penalty, seed=seed, jobs=jobs)
            yield {"topics": k, "model": model, "penalty": penalty} | edge_scores(fit, edges)

    def step(k: int, model: str) -> pd.DataFrame:
        run = sizes[0] if model == "netrate" else k  # it has no use for topics
        return study.step(f"{model}-{run}", fits, run, model).assign(topics=k)

    sweep = study.table("penalties", *(step(k, model) for k, model in product(sizes, MODELS)))
    scores = study.table("scores", *best_penalties(sweep, ["topics"]))
    default = study.table("default", study.step("default", default_fit, data, edges, seed, jobs))

    study.figure("topics", lines(scores, "topics", MEASURES, "model", "protocol", "By number of topics"))
    sweep["panel"] = sweep.topics.map("{} topics".format)
    study.figure("penalties", lines(sweep, "penalty", MEASURES, "model", "panel", "By penalty", log=True))
    study.show("F1", scores.pivot_table("f1", ["protocol", "topics"], "model", sort=False))
    study.show("The default fit, and counting rules told the true edge count", default.set_index("method"))


def extract(raw: tc.Cascades, active: int, window: float, per: float) -> tc.Cascades:
    """The most active nodes, in the cascades that were watched for the whole window, with time in `per`."""
    counted = replace(raw, dated=False)
    events = most_active(counted, active)
    stop = events.cascade.map(dict(zip(raw.names, raw.origin + raw.end, strict=True)))
    watched = events.groupby("cascade").time.transform("min") + window <= stop
    if not watched.any():
        raise tc.InputError("no cascade was watched for the whole --window; choose a shorter one")
    events = events.assign(time=events.time / per, end=stop / per)[watched]
    return tc.read_cascades(events, text=text_of(raw), window=window / per)


def with_topics(data: tc.Cascades, count: int, seed: int) -> tc.Cascades:
    """LDA's mix for each cascade's text, and for each node's pooled text."""
    model = tc.TopicModel.learn(data.text, count, seed)
    pooled = data.events().assign(text=data.text[data.cascade]).groupby("node").text.agg(" ".join)
    return replace(model.apply(data), preferences=model.transform(pooled.reindex(data.nodes).to_numpy()))


def default_fit(data: tc.Cascades, truth: pd.DataFrame, seed: int, jobs: int | None) -> pd.DataFrame:
    fit = tc.fit(data, seed=seed, jobs=jobs)
    scores = fit.evaluate(truth=truth[["source", "target"]]).scores
    return scores.rename({fit.model.name: f"default ({fit.model.name}, {fit.info['kernel']})"}).reset_index()
