"""The links that someone looked up: all those into a few targets."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import scipy  # which loads its parts when they are first used

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.graphs import EdgeSource, edge_table, report_unread_edge_columns
from tcascade.data.ids import Ids, match, read_ids
from tcascade.data.table import Dialect, brief, mask
from tcascade.errors import InputError
from tcascade.progress import log


class KnownLinks(NamedTuple):
    complete: Array  # (N,) whether all the links into a node are known
    links: scipy.sparse.csr_array  # 1 for each, by source and target


def read_known_links(source: EdgeSource, cascades: Cascades, dialect: Dialect) -> KnownLinks:
    """An edge list over the nodes of `cascades`. A row with no source names a target that has no links."""
    direction = "where the target is the node whose links were looked up"
    table, *ends = edge_table(source, dialect, cascades, "known links", direction)
    report_unread_edge_columns(table, ends)
    nodes, sources, targets = cascades.nodes, table[ends[0]], table[ends[1]]
    if not (linked := mask(sources.values.is_valid())).any():
        raise InputError(f"{table.source} has no links to learn from")
    ours = Ids("the fit", pa.array(nodes, pa.string()), np.arange(len(nodes)))
    named = read_ids(sources.take(np.flatnonzero(linked))), read_ids(targets)
    out_of, into = match(named[0], ours, "sources"), match(named[1], ours, "targets")
    unknown = np.union1d(
        *(ids.text()[ids.codes[at < 0]] for ids, at in zip(named, (out_of, into), strict=True))
    )
    if len(unknown):
        log.warning(
            "Left out of %s: nodes unknown to the fit (%s): %s", table.source, len(unknown), brief(unknown)
        )
    links, n = np.array([out_of, into[linked]]), len(nodes)
    links = links[:, (links >= 0).all(0) & (links[0] != links[1])]
    matrix = scipy.sparse.csr_array((np.ones(links.shape[1]), links), (n, n)).sign()
    return KnownLinks(np.isin(np.arange(n), into), matrix)
