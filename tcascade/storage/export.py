"""A fit's network in other tools' forms."""

from __future__ import annotations

import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.write import replacing
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.questions import tables

if TYPE_CHECKING:
    import networkx as nx

FORMATS = {".graphml": "graphml", ".txt": "snap"}
CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")  # XML has no way to write these


def to_networkx(fit: Fitted, **selection: Any) -> nx.DiGraph:
    """The rows of `fit.nodes()` and of `fit.edges(**selection)`; `weight` is an edge's transmissions."""
    import networkx as nx

    graph, edges = nx.DiGraph(), tables.edges(fit, **selection)
    nodes = tables.nodes(fit, selection.get("topic"), selection.get("at"))
    graph.add_nodes_from((row.pop("node"), row) for row in _records(nodes))
    edges = edges.assign(weight=edges.transmissions) if "transmissions" in edges else edges
    graph.add_edges_from((row.pop("source"), row.pop("target"), row) for row in _records(edges))
    return graph


def export(fit: Fitted, path: str | Path, format: str | None = None, **selection: Any) -> Path:
    """Write `fit.edges(**selection)` as "graphml" or "snap"; by default, as the path's ending says."""
    path = Path(path)
    format = format or FORMATS.get(path.suffix.lower())
    if format not in FORMATS.values():
        raise InputError(f"end {path.name} in .graphml or .txt, or give --format graphml or --format snap")
    with replacing(path) as partial:
        (_write_graphml if format == "graphml" else _write_snap)(fit, partial, selection)
    return path


def _records(table: pd.DataFrame) -> list[dict[Any, Any]]:
    return table.dropna(axis=1, how="all").to_dict("records")


def _refuse(names: Any, pattern: re.Pattern[str], format: str) -> None:
    for name in filter(pattern.search, names):
        raise InputError(f"{format} cannot hold the name {name!r}; `tcascade edges` writes CSV, which can")


def _write_graphml(fit: Fitted, path: Path, selection: dict[str, Any]) -> None:
    import networkx as nx

    _refuse([*fit.cascades.nodes, *fit.cascades.topic_names], CONTROL, "GraphML")
    graph = to_networkx(fit, **selection)
    nx.set_node_attributes(graph, {node: node for node in graph}, "label")  # Gephi shows this
    with path.open("wb") as file:
        nx.write_graphml(graph, file, named_key_ids=True)


def _assign_snap_ids(cascades: Cascades) -> pd.Series:
    """Return each node's id: the one in its SNAP input, or its name if that is one, or else an unused id.

    SNAP's tools join files by id, so the input's ids must not change.
    """
    text = pd.Series(cascades.nodes if cascades.numbers is None else cascades.numbers, cascades.nodes, str)
    is_id = text.str.fullmatch(r"0|[1-9]\d{0,8}" if cascades.numbers is None else r"\d{1,18}")
    ids = text.where(is_id, "-1").astype("int64")
    return ids.where(is_id, ids.max() + (~is_id).cumsum())


def _write_snap(fit: Fitted, path: Path, selection: dict[str, Any]) -> None:
    """`id,name` lines, a blank line, then `source,target,rate` over those ids."""
    nodes, edges = pd.Index(fit.cascades.nodes), tables.edges(fit, **selection)
    _refuse(nodes, re.compile("[\r\n]"), "SNAP's format")
    ids = _assign_snap_ids(fit.cascades)
    rows = zip(ids[edges.source], ids[edges.target], edges.rate.tolist(), strict=True)
    with path.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{snap_id},{name}\n" for name, snap_id in ids.sort_values().items())
        file.write("\n")
        file.writelines(f"{source},{target},{rate}\n" for source, target, rate in rows)
