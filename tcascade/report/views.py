"""What the page shows for the whole fit, for each topic and for each era."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from tcascade.errors import InputError
from tcascade.progress import quiet, track
from tcascade.report import findings, tables
from tcascade.workflow.result import Fit

# Of edges and of nodes for the whole fit. The topics share two thirds as many, and so do the eras.
ROWS = 30_000
TOPIC_ROWS, DRAWN, RANKED = 1000, 1500, 15
COUNTS = [name + end for name in ("given", "received") for end in ("", "_low", "_high")]


@dataclass(frozen=True)
class View:
    topic: str | None
    era: str | None
    findings: list[findings.Finding]
    leaders: list[str]  # those worth naming
    data: dict[str, Any]  # for the scripts


def views(fit: Fit, topics: list[str], eras: pd.DataFrame) -> list[View]:
    """The whole fit first. Topics have no views if the model cannot tell them apart."""
    found = [_view(fit, ROWS)]
    for era, at in zip(eras["era"], eras["at"], strict=True):
        found.append(_view(fit, max(2 * ROWS // 3 // len(eras), TOPIC_ROWS), era=era, at=at))
    if len(topics) > 1:
        rows = max(2 * ROWS // 3 // len(topics), TOPIC_ROWS)
        # The findings say once what each topic's tables would say again.
        with quiet(logging.INFO), suppress(InputError):
            found += [_view(fit, rows, name) for name in track(topics, "Ranking nodes", len(topics))]
    return found


def packed(table: pd.DataFrame) -> dict[str, Any]:
    """A table as compact JSON, with five significant digits."""

    def cell(value: Any) -> Any:
        if not isinstance(value, float):
            return None if value is pd.NA else value
        if not math.isfinite(value):
            return None
        return int(short) if (short := float(f"{value:.5g}")).is_integer() else short

    return {"columns": list(table), "rows": [list(map(cell, row)) for row in table.astype(object).to_numpy()]}


def _view(
    fit: Fit, rows: int, topic: str | None = None, era: str | None = None, at: str | None = None
) -> View:
    kind, name = ("topic", topic) if era is None else ("era", era)
    nodes = fit.nodes(topic=topic, at=at).dropna(axis=1, how="all")
    columns = tables.ranked_columns(nodes)
    rankings = {column: tables.ranking(nodes, column, RANKED) for column in columns}
    every = tables.showable_edges(fit, topic, at) if tables.has_network(fit) else None
    chosen = None if every is None else every[every.chosen]
    edges = pd.DataFrame(columns=["source", "target"]) if every is None else _kept_edges(every, rows)
    found = findings.of_view(fit, nodes, chosen, "" if name is None else f" in the {kind} “{name}”")
    if chosen is not None:  # so that the page knows when it holds only some of a node's edges
        for column, end in (("edges_out", "source"), ("edges_in", "target")):
            nodes[column] = nodes.node.map(chosen[end].value_counts()).fillna(0).astype(int)
    needed = nodes.node.isin(
        pd.concat([edges.source, edges.target, *(each.node for each in rankings.values())])
    )
    present = needed | (name is None) | (nodes.events > 0)
    kept = nodes[needed | (present & (present.cumsum() <= rows))]
    place = pd.Index(kept.node).get_indexer
    has_too_little = name is not None and chosen is not None and tables.has_too_few_transmissions(chosen)
    data = {
        "kind": kind,
        "name": name,
        "nodes": packed(kept.round(dict.fromkeys(COUNTS, 4))),
        "edges": packed(edges.assign(source=place(edges.source), target=place(edges.target))),
        "rankings": {column: place(best.node).tolist() for column, best in rankings.items()},
        "nodeCount": int(present.sum()),
        "edgeCount": 0 if chosen is None else len(chosen),
        "complete": every is None or len(edges) == len(every),
        "regular": tables.regular(nodes),
        "hasTooFewTransmissions": bool(has_too_little),
        "transmissionCount": 0 if chosen is None else float(chosen.transmissions.sum()),
    } | _summarize_ranks(nodes)
    best = rankings[columns[0]]
    leaders = best.node[best.value >= 1][:3].tolist() if data["edgeCount"] and not has_too_little else []
    return View(topic, era, found, leaders, data)


def _summarize_ranks(nodes: pd.DataFrame) -> dict[str, Any]:
    """Return the number of nodes that gave too little to be ranked, and the size of each tie among the others."""
    if "rank" not in nodes:
        return {}
    is_ranked = nodes["given"] >= tables.MIN_RANKED_TRANSMISSIONS
    counts = nodes["rank"][is_ranked].value_counts()
    return {
        "minRankedTransmissions": tables.MIN_RANKED_TRANSMISSIONS,
        "unrankedCount": int((~is_ranked).sum()),
        "tieSizes": {int(rank): int(count) for rank, count in counts[counts > 1].items()},
    }


def _kept_edges(every: pd.DataFrame, rows: int) -> pd.DataFrame:
    """In the order of drawing. After the drawable part, chosen edges come before doubtful ones."""
    first = tables.strongest(every, min(DRAWN, rows))
    rest = every.drop(first.index).sort_values(["chosen", "transmissions"], ascending=False, kind="stable")
    room = max(rows - len(first), min(rows - first.chosen.sum(), rest.chosen.sum()))
    edges = pd.concat([first, rest[:room]]).filter(regex="^(?!alpha_)")
    edges = edges.drop(columns=[name for name in edges if len(edges) and edges[name].isna().all()])
    return edges.astype({"chosen": int})
