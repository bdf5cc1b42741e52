"""The benchmark's features. Run as a module, in a data folder, it times one of them through the API."""

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import tcascade as tc

NODES, TINY = 1000, 20  # TINY is for NUTS and SVI, whose work grows with the square of it
FEW = 200  # cascades for RUC and DRUC, whose work is cascades times the nodes within reach
COVARIATES = "node_covariates", "pair_covariates"


class Feature(NamedTuple):
    prepare: Callable[[], Callable[[], Any]]  # what is not timed; returns what is
    command: str | None


def _simulation(nodes: int, seed: int = 0) -> Any:
    shape = {"nodes": nodes, "edges": 3 * nodes, "cascades": max(4 * nodes, 200), "window": 13.0}
    return tc.simulate("random", text=True, seed=seed, **shape)


def write_data(folder: Path, factor: int, seed: int, quick: bool) -> list[dict[str, int]]:
    """Factor 0 is the data on which each case runs once before it is timed."""
    nodes = 64 if quick or not factor else NODES * factor
    data = _simulation(nodes, seed + factor)
    data.save(folder, overwrite=True)
    cascades = max(200 * factor, 50)
    tc.simulate(
        "random", nodes=TINY, edges=2 * TINY, cascades=cascades, model="netrate", window=2.0, seed=seed
    ).save(folder / "tiny", True)
    data.edges[["source", "target"]].to_csv(folder / "graph.csv", index=False)
    data.cascades.events().drop_duplicates("cascade")[:1000].to_csv(folder / "new.csv", index=False)
    data.cascades.select(slice(FEW)).events().to_csv(folder / "few.csv", index=False)
    (folder / "nodes.csv").write_text("\n".join(["node", *data.cascades.nodes]))
    tc.fit(data.cascades, "netrate", kernel="rayleigh").save(folder / "fit", overwrite=True)
    events, rng, names = data.cascades.events(), np.random.default_rng(seed), data.cascades.nodes
    older = data.cascades.select(slice(len(data.cascades) * 9 // 10))
    tc.fit(older.events()).save(folder / "older", overwrite=True)
    events.assign(time=events["time"] + data.cascades.cascade % 100).to_csv(folder / "dated.csv", index=False)
    events[events["time"] > 0][:5000].to_csv(folder / "missed.csv", index=False)
    known = data.edges[data.edges["target"].isin(names[::4])]
    known[["source", "target"]].to_csv(folder / "known.csv", index=False)
    covariates = pd.DataFrame(rng.normal(size=(len(names), 3)), columns=list("abc")).assign(node=names)
    covariates.to_csv(folder / "node_covariates.csv", index=False)
    ties = pd.DataFrame(rng.choice(names, (4 * nodes, 2)), columns=["source", "target"])
    ties.to_csv(folder / "pair_covariates.csv", index=False)
    rich = tc.read_cascades(folder / "dated.csv", **{name: folder / f"{name}.csv" for name in COVARIATES})
    tc.fit(rich, eras=50).save(folder / "rich", overwrite=True)
    return [{"nodes": nodes, "cascades": len(data.cascades), "events": len(data.cascades.node)}]


def _fitting(events: str = "events.csv", files: tuple[str, ...] = (), **options: Any) -> Feature:
    given = {name: f"{name}.csv" for name in files}
    flags = " ".join(
        f"--{'term' if name == 'terms' else name.replace('_', '-')} {value}"
        for name, value in (given | options).items()
        if value is not None
    )
    return Feature(
        lambda: partial(tc.fit, tc.read_cascades(events, **given), **options),
        f"fit {events} {flags} --out scratch --overwrite",
    )


def _asking(question: Callable[[Any], Any], command: str | None = None, of: str = "fit") -> Feature:
    return Feature(lambda: partial(question, tc.load(of)), command)


FEATURES = {
    "read": Feature(
        lambda: partial(tc.read_cascades, "events.csv", topics="topics.csv", text="text.csv"), None
    ),
    "topics": Feature(
        lambda: partial(tc.TopicModel.learn, tc.read_cascades("events.csv", text="text.csv").text),
        "topics events.csv --text text.csv --out learned --overwrite",
    ),
    "simulate": Feature(lambda: partial(_simulation, Path("nodes.csv").read_text().count("\n")), None),
    "default fit": _fitting(),
    "default fit with topics": _fitting(files=("topics",)),
    "groups, covariates and eras": _fitting("dated.csv", COVARIATES, eras=50, terms="groups"),
    "update": Feature(
        lambda: partial(tc.load("older").update, tc.read_cascades("events.csv")),
        "fit events.csv --from older --out scratch --overwrite",
    ),
    "map, choosing edges": _fitting(method="map"),
    **{
        f"{model} {name}": _fitting(
            files=("topics", "preferences"), model=model, kernel="rayleigh", penalty=penalty
        )
        for name, penalty in (("map", 0.4), ("gibbs", None))
        for model in ("netrate", "monet", "topic-cascade", "wtc", "ptc")
    },
    **{
        f"netrate {method}": _fitting("tiny/events.csv", kernel="rayleigh", method=method)
        for method in ("nuts", "svi")
    },
    **{f"{model} map": _fitting(files=("graph",), model=model, method="map") for model in ("ic", "asic")},
    **{
        f"{model} {method}": _fitting("few.csv", ("topics", "graph", "nodes"), model=model, method=method)
        for model, method in (("ruc", "map"), ("druc", "map"), ("druc", "svi"))
    },
    "reach": _fitting(files=("text",), model="reach"),
    "save": _asking(lambda fit: fit.save("scratch", overwrite=True)),
    "load": Feature(lambda: partial(tc.load, "fit"), "edges fit --top 1"),
    "predict": _asking(
        lambda fit: fit.predict("new.csv", top=100),
        "predict fit new.csv --top 100 --out predicted.csv --overwrite",
    ),
    "influence": _asking(lambda fit: fit.influence(10), "influence fit --budget 10"),
    "removal": _asking(lambda fit: fit.influence(10, remove=True), "influence fit --remove --budget 10"),
    "links": _asking(lambda fit: fit.links(), "links fit"),
    "links, some known": _asking(lambda fit: fit.links(known="known.csv"), "links fit --known known.csv"),
    "origin": _asking(lambda fit: fit.origin("missed.csv"), "origin fit missed.csv"),
    "contrast": _asking(
        lambda fit: fit.contrast(*fit.cascades.topic_names[:2]), "contrast fit --topic sport --versus cooking"
    ),
    "groups": _asking(lambda fit: fit.groups(), "groups fit"),
    "effects": _asking(lambda fit: fit.effects(), "effects rich", "rich"),
    "changes": _asking(lambda fit: fit.changes(), "changes rich", "rich"),
    "check": _asking(lambda fit: fit.check(), "check fit"),
    "report": _asking(lambda fit: fit.report("report.html"), "report fit"),
}
QUICK = ("read", "ptc map", "default fit")


def _time(name: str) -> float:
    """Imports and loading compiled code are paid once in a program, so they are paid on tiny data first."""
    here = Path.cwd()
    for folder in (here.parent / "warm", here):
        os.chdir(folder)
        work = FEATURES[name].prepare()
        start = time.perf_counter()
        work()
    return time.perf_counter() - start


if __name__ == "__main__":
    print(json.dumps([{"seconds": _time(sys.argv[1])}]))
