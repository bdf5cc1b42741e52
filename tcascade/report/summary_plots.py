"""Figures of what a fit found: leaders, causes, groups and topics."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tcascade.errors import InputError
from tcascade.questions.causes import causes as cause_table
from tcascade.questions.words import capital, percent
from tcascade.report import tables
from tcascade.report.colors import FOLLOWS, GREEN, LEADS, MUTED
from tcascade.report.style import canvas, caption, legend, name_rows, plain
from tcascade.workflow.result import Fit

RANKINGS = {
    "given": ("Leaders", "transmissions given", LEADS),
    "received": ("Followers", "transmissions received", FOLLOWS),
    "sources": ("Leaders", "cascades started", LEADS),
    "events": ("Followers", "cascades joined", FOLLOWS),
    "earliness": ("Early adopters", "share of other adopters preceded", GREEN),
}


def leaders(fit: Fit, topic: str | None = None, top: int = 15) -> Figure:
    """The `top` leaders, followers and early adopters of a `fit`, in one `topic` or in all."""
    nodes = fit.nodes(topic=topic)
    columns = tables.ranked_columns(nodes)
    figure, axes = canvas(4 + 3 * len(columns), 1.4 + 0.25 * min(top, len(nodes)), len(columns))
    for ax, column in zip(axes, columns, strict=True):
        best, (title, meaning, colour) = tables.ranking(nodes, column, top), RANKINGS[column]
        ax.plot(best.value, best.index, "o", color=colour, markersize=5, label="estimate", clip_on=best.empty)
        if (best.high > best.low).any():
            ax.hlines(best.index, best.low, best.high, colour, linewidth=4, alpha=0.35, label="90% interval")
        if best.empty:
            ax.text(0.5, 0.5, f"No node has any {meaning}.", color=MUTED, ha="center", transform=ax.transAxes)
        ax.set_yticks(best.index, map(plain, best.node))
        ax.set(xlim=(0, None), ylim=(len(best), -1))
        caption(ax, f"{title} in {topic}" if topic else title, meaning)
    legend(figure, handles=axes[0].get_legend_handles_labels()[0], ncols=2)
    return figure


def causes(fit: Fit) -> Figure:
    """The share of the adoptions that a `fit` attributes to each cause."""
    table = cause_table(fit)
    if table.empty:
        raise InputError("this model does not attribute adoptions to causes")
    figure, [ax] = canvas(7, 1.3 + 0.35 * len(table))
    network = table.cause == "edges"
    for rows, colour, label in (
        (network, LEADS, "influence between nodes"),
        (~network, FOLLOWS, "other causes"),
    ):
        if rows.any():
            bars = ax.barh(table.index[rows], 100 * table.share[rows], 0.6, color=colour, label=label)
            ax.bar_label(bars, list(map(percent, table.share[rows])), padding=4, color=MUTED, fontsize=9)
    name_rows(ax, table.label.map(capital))
    ax.set_xlim(0, 100)
    caption(ax, "What explains the adoptions", "% of adoptions")
    legend(figure, ncols=2)
    return figure


def groups(fit: Fit, top: int = 20) -> Figure:
    """The `top` largest groups of a `fit`: their share of the events, their main nodes and their sizes."""
    table = tables.groups(fit)
    if table.empty:
        raise InputError("this fit has no groups")
    table = table.nlargest(top, "share").reset_index(drop=True)
    figure, (shares, sizes) = canvas(11, 1.5 + 0.4 * len(table), 2, width_ratios=(3, 1))
    names = [f"Group {row.group}" + f": {row.topic}" * bool(row.topic) for row in table.itertuples()]
    _annotated_bars(shares, names, table.share, table.top_nodes, "share of all events, beside the main nodes")
    caption(shares, "Groups", "% of all events")
    for column, shift, colour in (("nodes", -0.17, LEADS), ("cascades", 0.17, GREEN)):
        sizes.barh(table.index + shift, table[column], 0.32, color=colour, label=f"{column} in the group")
    sizes.set(yticks=[], ylim=shares.get_ylim())
    sizes.xaxis.set_major_locator(MaxNLocator(4, integer=True))
    caption(sizes, "Their sizes", "count")
    legend(figure, ncols=3)
    return figure


def topics(fit: Fit, top: int = 20) -> Figure:
    """The `top` commonest topics of a `fit`, with their words if they were learned from text."""
    found = tables.topics(fit, top)
    if found.empty:
        raise InputError("this fit has no topics: fit with --topics or --text")
    figure, [ax] = canvas(10, 1.2 + 0.3 * len(found))
    _annotated_bars(ax, found.topic, found.share, found.words.map(" ".join))
    caption(ax, "Topics", "% of the cascades")
    return figure


def _annotated_bars(ax: Any, names: Any, shares: pd.Series, notes: pd.Series, label: str = "") -> None:
    bars = ax.barh(range(len(shares)), 100 * shares, 0.6, color=FOLLOWS, label=label)
    ax.bar_label(bars, [plain(note, 50) for note in notes], padding=5, color=MUTED, fontsize=9)
    name_rows(ax, names)
    room = 2.2 if notes.str.len().any() else 1.05
    ax.set_xlim(0, 100 * room * shares.max() or 1)
    ax.grid(False)
