"""Graphs: the edges that a fit may use, or the truth that it is scored against."""

import sys
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.files import Source, read_table
from tcascade.data.ids import Ids, as_text, match, read_ids
from tcascade.data.numbers import matches, read_numbers
from tcascade.data.snap import Listing, edge_lines, netinf_edges, snap_network
from tcascade.data.table import Column, Dialect, Table, mask, plain
from tcascade.data.unread import get_unread_indices, report_unread_columns
from tcascade.errors import InputError
from tcascade.progress import log

if TYPE_CHECKING:
    import networkx as nx

type EdgeSource = Source | nx.Graph
WEIGHT_NAMES = ("weight", "value", "count", "strength", "column3")


def edge_table(
    source: EdgeSource,
    dialect: Dialect,
    cascades: Cascades | None,
    label: str = "graph",
    direction: str = "with influence flowing from the first to the second",
) -> tuple[Table, int, int]:
    """Read any edge list. Return its table, with a row for each direction, and its source and target columns."""
    if _is_networkx_graph(source):
        source, dialect = _convert_networkx_graph(source, dialect)
    wanted = {"source": None, "target": None}
    found = read_table(source, label, wanted, dialect, netinf_edges, snap_network, edge_lines)
    table = found.table if isinstance(found, Listing) else found
    advice = f"; head the columns source,target, {direction}"
    ends = table.need("source", advice=advice), table.need("target", advice=advice)
    if cascades is not None and cascades.numbers is not None:
        table = _by_name(table, ends, cascades, isinstance(found, Listing) and found.numbers is not None)
    return _both_ways(table, *ends), *ends


def _is_networkx_graph(source: object) -> bool:
    """NetworkX is slow to import, and a caller that holds a graph has imported it already."""
    return "networkx" in sys.modules and isinstance(source, sys.modules["networkx"].Graph)


def _convert_networkx_graph(graph: nx.Graph, dialect: Dialect) -> tuple[pd.DataFrame, Dialect]:
    """Return the edges with a column for each attribute, and a dialect that says whether they are directed."""
    rows = [
        attributes | {"source": source, "target": target}
        for source, target, attributes in graph.edges(data=True)
    ]
    edges = pd.DataFrame(rows, dtype=object) if rows else pd.DataFrame(columns=["source", "target"])
    return edges, replace(dialect, undirected=dialect.undirected or not graph.is_directed())


def _by_name(table: Table, ends: tuple[int, int], cascades: Cascades, bare: bool) -> Table:
    """NetInf writes its network over the nodes' numbers. `bare` says that the file lists no other names."""
    names, numbers = pa.array(cascades.nodes, pa.string()), pa.array(cascades.numbers, pa.string())
    cells = {k: as_text(table[k]) for k in ends}
    by_name, by_number = (
        sum(mask(pc.is_in(c, ids)).sum() for c in cells.values()) for ids in (names, numbers)
    )
    if by_number + bare <= by_name:
        return table
    cells = {k: pc.coalesce(names.take(pc.index_in(values, numbers)), values) for k, values in cells.items()}
    return replace(table, cells=[cells.get(k, values) for k, values in enumerate(table.cells)])


def is_direction(column: Column) -> bool:
    """Whether it is Gephi's `Type` column."""
    return bool(matches(as_text(column), "(?i)^((un)?directed|mutual)$").any())


def _both_ways(table: Table, source: int, target: int) -> Table:
    """With the reverse of every edge under `undirected`, and of each whose Gephi `Type` is `Undirected`."""
    kind, is_mutual = table.find("type"), np.full(len(table), table.dialect.undirected)
    if kind is not None:
        is_mutual |= matches(as_text(table[kind]), "(?i)^(undirected|mutual)$")
    both = np.flatnonzero(is_mutual & mask(table.cells[source].is_valid()))
    if not len(both):
        return table
    cells = [as_text(table[k]) if k in (source, target) else values for k, values in enumerate(table.cells)]
    other = {source: target, target: source}
    cells = [
        pa.chunked_array(v.chunks + cells[other.get(k, k)].take(both).chunks) for k, v in enumerate(cells)
    ]
    return replace(table, cells=cells, rows=np.append(table.rows, table.rows[both]), separator=None)


def read_edges(
    source: EdgeSource, dialect: Dialect | None = None, cascades: Cascades | None = None
) -> pd.DataFrame:
    """`source` and `target` as text, then the other columns, as numbers where they hold numbers.

    With `cascades` from a SNAP file, a network over the nodes' numbers gets their names. `dialect` settles
    what the file leaves ambiguous, such as its encoding.
    """
    table, *ends = edge_table(source, dialect or Dialect(), cascades)
    columns = {
        name: as_text(table[k].require()).to_pandas()
        for name, k in zip(("source", "target"), ends, strict=True)
    }
    for k, name in enumerate(table.header):
        if plain(name) == "rate":
            columns["rate"] = read_numbers(table[k], fractions=True)
        elif k not in ends and name and name not in columns:
            columns[name] = table.cells[k].to_pandas()
            with suppress(InputError):
                columns[name] = read_numbers(table[k], fractions=True)
    return pd.DataFrame(columns)


def node_pairs(table: Table, ends: list[int], nodes: Ids) -> Array:
    """(2, rows): each row's source and target among the `nodes`, or -1. Some row must join two of them."""
    if not len(table):
        raise InputError(f"{table.source} has no edges")
    both = pa.chunked_array([chunk for k in ends for chunk in as_text(table[k].require()).chunks])
    pairs = match(read_ids(replace(table[ends[0]], values=both, separator=None)), nodes, "nodes").reshape(
        2, -1
    )
    if not ((pairs >= 0).all(0) & (pairs[0] != pairs[1])).any():
        raise InputError(f"{table.source} has no edge between two nodes of {nodes.source}")
    return pairs


def report_unread_edge_columns(table: Table, ends: list[int]) -> list[str]:
    """For a list in which every row is an edge, warn of a weight, refuse a weight of 0, and name the unread columns."""
    kind = table.find("type")
    read_indices = [*ends, kind] if kind is not None and is_direction(table[kind]) else ends
    for column in (table[index] for index in get_unread_indices(table, read_indices)):
        if plain(column.name) in WEIGHT_NAMES:
            column.refuse(
                matches(column.values.cast(pa.string()), r"^0([.,]0+)?$"),
                "says that there is no edge, but every row counts as one; remove such rows, "
                "or leave the column out with --ignore-column",
            )
            log.warning(
                "%s: the weights in %r are not used, and every row counts as an edge; see --pair-covariates",
                table.source,
                column.name,
            )
    return report_unread_columns(table, read_indices)


def read_graph(source: EdgeSource, nodes: Ids, dialect: Dialect, cascades: Cascades) -> Cascades:
    """Return `cascades` with the distinct edges among `nodes`, sorted, and a count of those left out."""
    table, *ends = edge_table(source, dialect, cascades)
    cascades = cascades.with_unread_columns("graph", report_unread_edge_columns(table, ends))
    pairs, count = node_pairs(table, ends, nodes), len(nodes.names)
    known, loop = (pairs >= 0).all(0), pairs[0] == pairs[1]
    keys = np.unique((pairs[0].astype(np.int64) * count + pairs[1])[known & ~loop])
    dropped = {
        "edges with an unknown node": (~known).sum(),
        "edges from a node to itself": (known & loop).sum(),
    }
    return replace(cascades, graph=np.column_stack(np.divmod(keys, count)).astype(np.int32)).noting(dropped)
