"""Figures from tidy tables."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

MARKERS = "os^Dv<>PX*"


def panels(rows: int, columns: int, **options: Any) -> tuple[Figure, Any]:
    from matplotlib.figure import Figure

    figure = Figure((max(1.4 + 3.3 * columns, 7.5), 0.5 + 2.7 * rows), layout="constrained")
    axes = figure.subplots(rows, columns, squeeze=False, **options)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
        ax.grid(alpha=0.25)
    return figure, axes


def lines(
    table: pd.DataFrame, x: str, measures: list[str], by: str, row: str, title: str, log: bool = False
) -> Figure:
    """A column of panels for each of `measures`, a row for each value of `row`, and a line for each of `by`."""
    groups, names = table.groupby(row, sort=False), list(table[by].unique())
    figure, axes = panels(len(groups), len(measures), sharex=True)
    handles = {}
    for (label, part), axes_of_row in zip(groups, axes, strict=True):
        for measure, ax in zip(measures, axes_of_row, strict=True):
            for name, line in part.sort_values(x).groupby(by):
                k = names.index(name)
                style = {"color": f"C{k}", "marker": MARKERS[k % len(MARKERS)], "fillstyle": "none"}
                (handles[name],) = ax.plot(line[x], line[measure], **style)
            ax.set_title(label, loc="left", fontsize=10)
            ax.ticklabel_format(axis="y", useOffset=False)
            ax.set(ylabel=measure, xscale="log" if log else "linear")
    ticks = sorted(table[x].dropna().unique())
    ticks = ticks[:: 1 + (len(ticks) - 1) // 5]
    for ax in axes[-1]:
        ax.set_xticks(ticks, [f"{tick:.4g}" for tick in ticks])
        ax.set_xticks([], minor=True)
        ax.set_xlabel(x)
    figure.legend([handles[name] for name in names], names, loc="outside right center", frameon=False)
    figure.suptitle(title)
    return figure
