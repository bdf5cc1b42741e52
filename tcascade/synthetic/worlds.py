"""Simulated data sets, whose true network is known."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.write import refuse_replacing, write_csv
from tcascade.errors import InputError
from tcascade.models.graph.independent_cascade.simulation import final_sizes
from tcascade.progress import log
from tcascade.registry.lookup import find
from tcascade.synthetic.graphs import SHAPES, kronecker, numbered, numbers_in, users_graph
from tcascade.synthetic.replicas import grown, just_begun, replica
from tcascade.synthetic.text import WORDS, made_up_text

if TYPE_CHECKING:
    from tcascade.workflow.result import Fit

MOST_TRIES = 200  # for each cascade that must get past its source


@dataclass(frozen=True)
class Simulation:
    cascades: Cascades
    edges: pd.DataFrame  # the true network: source, target, rate, alpha_<topic>

    def tables(self) -> dict[str, pd.DataFrame]:
        """The data as the files that `fit` reads, by file name."""
        tables = self.cascades.tables() | {"edges.csv": self.edges}
        if np.ptp(self.cascades.origin + self.cascades.end) == 0:  # the file's latest time says it
            tables["events.csv"] = tables["events.csv"][["cascade", "node", "time"]]
        if self.cascades.topics is not None:
            tables["preferences.csv"] = self.cascades.mix_tables()[1]
        return tables

    def save(self, folder: str | Path, overwrite: bool = False) -> Path:
        folder, tables = Path(folder), self.tables()
        refuse_replacing([folder / name for name in tables], overwrite)
        for name, table in tables.items():
            write_csv(table, folder / name)
        for name in sorted({"topics.csv", "preferences.csv", "text.csv"} - set(tables)):
            if (folder / name).exists():
                log.warning("%s is not of this simulation, and was left as it is", folder / name)
        return folder


def simulate(
    graph: Any = None,
    *,
    nodes: int | None = None,
    edges: int | None = None,
    cascades: int = 1000,
    model: Any = None,
    kernel: Any = None,
    mapping: Any = None,
    n_topics: int | None = None,
    sharpness: float | None = None,
    window: float | None = None,
    span: float | None = None,
    drop_single: bool = False,
    text: bool = False,
    fit: Fit | None = None,
    seed: int = 0,
) -> Simulation:
    """Cascades from one random source each, watched for `window`, on a network with known rates.

    `graph` is "core-periphery", "hierarchical" or "random", for a Kronecker graph of `nodes` and `edges`;
    or a file or data frame of `source,target`, with its own `alpha_<topic>` or `rate` columns if it has any.
    Other rates are uniform on [0, 1). `model` is "ptc", or "netrate" for a graph with just a `rate`.
    Mixes and preferences over `n_topics` are uniform numbers scaled to sum to 1, or Dirichlet(`sharpness`).
    Cascades begin between 0 and `span`. `drop_single` replaces those that never leave their source, which
    biases fitted rates upward. `text` makes up a message for each.

    With `fit`, that model runs again from the sources and content of training cascades picked at random,
    and only `cascades` and `seed` apply. Otherwise the defaults are a core-periphery graph of 512 nodes, the
    rayleigh kernel, the hadamard mapping, 5 topics, a window of 10 and a span of 0.
    """
    given = {name for name, value in locals().items() if value is not None and value is not False}
    rng = np.random.default_rng(seed)
    for name, value in {
        "cascades": cascades,
        "n_topics": n_topics,
        "window": window,
        "sharpness": sharpness,
    }.items():
        if value is not None and not 0 < value < np.inf:
            raise InputError(f"{name} must be above 0, not {value}")
    if fit is not None:
        _refuse(
            given - {"fit", "cascades", "seed"},
            "a simulation from a fit runs the fit's own model, network and window",
        )
        return _from_fit(fit, cascades, rng)
    graph, window = "core-periphery" if graph is None else graph, window or 10.0
    if isinstance(graph, str) and graph in SHAPES:
        nodes = 512 if nodes is None else nodes
        pairs = kronecker(graph, nodes, edges, rng)
        ids = numbered("n", nodes)
    else:
        _refuse(given & {"nodes", "edges"}, "a graph of your own has its size")
        ids, pairs = users_graph(graph)
    own = tuple(name.removeprefix("alpha_") for name in pairs if str(name).startswith("alpha_"))
    if own and n_topics not in (None, len(own)):
        _refuse({"n_topics"}, f"the graph has rates for {len(own)} topics")
    n_topics = n_topics or 5
    names = own or (tuple(WORDS)[:n_topics] if text else tuple(f"t{k}" for k in range(n_topics)))
    if text and max(len(names), n_topics) > len(WORDS):
        raise InputError(f"text can be made up for at most {len(WORDS)} topics")
    model = find("model", model or ("netrate" if "rate" in pairs and not own else "ptc"))
    preferences = _mixes(len(ids), len(names), sharpness, rng)

    def begin(count: int) -> Cascades:
        known = {
            "topic_names": names,
            "topics": _mixes(count, len(names), sharpness, rng),
            "preferences": preferences,
        }
        return just_begun(
            ids, rng.integers(len(ids), size=(count, 1)), rng.uniform(0, span or 0.0, count), **known
        )

    begun = begin(cascades * (1 + drop_single))
    ends = pairs[["source", "target"]].to_numpy(np.int32).T.copy()
    kernel = _kernel(kernel or "rayleigh", window)
    process, rates = model.planted(begun, ends, partial(_alphas, pairs, rng), kernel, mapping)
    truth = pd.DataFrame({"source": ids[ends[0]], "target": ids[ends[1]]} | rates)
    while True:
        events = process.simulate(begun, window, rng)
        data = grown(begun, events, np.full(len(begun), float(window)))
        kept = np.flatnonzero(data.sizes > drop_single)
        if len(kept) >= cascades:
            break
        if len(begun) > MOST_TRIES * cascades:
            raise InputError("hardly any cascade gets past its source: use a longer window or higher rates")
        begun = begin(len(begun) * 3)
    data = replace(data.select(kept[:cascades]) if drop_single else data, names=numbered("c", cascades))
    assert data.topics is not None
    return Simulation(replace(data, text=made_up_text(data.topics, rng)) if text else data, truth)


def _refuse(options: set[str], why: str) -> None:
    if options:
        flags = ", ".join(f"--{name.replace('_', '-')}" for name in sorted(options))
        raise InputError(f"{why}, so leave out {flags}")


def ic_sizes(graph: Any, sources: Iterable[Any], runs: int = 1000, seed: int = 0) -> Array:
    """How many nodes, sources included, each of `runs` independent cascades reaches in the end.

    `graph` is a file or data frame of `source,target,probability`: each edge gets one try, drawn from `seed`.
    """
    nodes, edges = users_graph(graph)
    if {"probability", "transmissions"} <= set(edges):
        raise InputError(
            "in a fit's edges, `probability` is the chance that an edge exists, not that it fires: use fit.predict, "
            "or pass only source, target and a `probability` of your own"
        )
    if "probability" not in edges:
        raise InputError("the graph needs a column `probability`: the chance that an edge's one try succeeds")
    wanted = pd.Index([str(source) for source in sources]).unique()
    index = pd.Index(nodes).get_indexer(wanted)
    if (index < 0).any() or runs < 1:
        raise InputError(
            f"the graph has no node {wanted[index.argmin()]!r}" if runs > 0 else "runs must be above 0"
        )
    pairs = edges.source.to_numpy(), edges.target.to_numpy(), numbers_in(edges, ["probability"], 1)[:, 0]
    return final_sizes(len(nodes), *pairs, index, runs, np.random.default_rng(seed))


def _mixes(count: int, n_topics: int, sharpness: float | None, rng: np.random.Generator) -> Array:
    weights = rng.dirichlet([sharpness] * n_topics, count) if sharpness else rng.random((count, n_topics))
    return weights / weights.sum(1, keepdims=True)


def _kernel(wanted: Any, window: float) -> Any:
    """A parameter left out takes its prior median, as if a typical delay were a tenth of the window."""
    kernel = find("kernel", wanted)
    return kernel.at([0.0] * len(kernel.learned), window / 10)


def _alphas(pairs: pd.DataFrame, rng: np.random.Generator, columns: list[str]) -> Array:
    if columns and set(columns) <= set(pairs):
        return numbers_in(pairs, columns)
    count = max(len(columns), 1)
    return (
        numbers_in(pairs, ["rate"]).repeat(count, 1) if "rate" in pairs else rng.random((len(pairs), count))
    )


def _from_fit(fit: Fit, count: int, rng: np.random.Generator) -> Simulation:
    picked = fit.watched.select(rng.integers(len(fit.cascades), size=count))
    data = replace(replica(fit.process, picked, rng), names=numbered("c", count), dropped={})
    edges = fit.edges() if fit.estimate.candidates is not None else pd.DataFrame(columns=["source", "target"])
    return Simulation(data, edges)
