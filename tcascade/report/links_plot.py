"""The likeliest links as a matplotlib figure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from tcascade.questions.asking import ENDS
from tcascade.questions.words import counted
from tcascade.report import tables
from tcascade.report.colors import FOLLOWS, LEADS
from tcascade.report.style import canvas, caption, legend, plain
from tcascade.workflow.result import Fit

DRAWN = 60
CELL, LARGEST = 0.17, 40  # inches, for each node and for all


def links(fit: Fit, top: int = DRAWN, known: Any = None) -> Figure:
    """The `top` links of a `fit` as a matrix, with those that carry influence marked. `Fit.links` has `known`."""
    return matrix(tables.mark_influence(fit, fit.links(top, known=known)))


def matrix(table: pd.DataFrame) -> Figure:
    influence = table["influence"].to_numpy()
    index, names = pd.factorize(pd.concat([table.source, table.target]))
    linked = sparse.csr_array((np.ones(len(table)), index.reshape(2, -1)), (len(names), len(names)))
    # This order keeps linked nodes together, so that communities show as blocks.
    order = names[reverse_cuthill_mckee(linked)] if len(names) else names
    rows, columns = (order[order.isin(table[end])] for end in ENDS)
    figure, [ax] = canvas(*np.clip(2.2 + CELL * np.array([len(columns), len(rows)]), (6, 3), LARGEST))
    x, y = columns.get_indexer(table.target), rows.get_indexer(table.source)
    for which, colour, label in (
        (influence, LEADS, "also an edge of influence"),
        (~influence, FOLLOWS, "a link only"),
    ):
        ax.scatter(x[which], y[which], 60, colour, linewidths=0, label=label)
    ax.set_xticks(range(len(columns)), map(plain, columns), rotation=90)
    ax.set_yticks(range(len(rows)), map(plain, rows))
    ax.set(xlim=(-1, len(columns)), ylim=(len(rows), -1))
    caption(ax, f"The likeliest {counted(len(table), 'link')}", "target", "source")
    legend(figure, ncols=2)
    return figure
