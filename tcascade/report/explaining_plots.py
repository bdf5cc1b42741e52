"""Figures that explain a network: its covariates' effects, and what changed between eras."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from tcascade.errors import InputError
from tcascade.questions.effects import RATIO_NAMES, TARGETS, compute_ratio, format_ratio_interval, signs
from tcascade.questions.words import capital
from tcascade.report import tables
from tcascade.report.colors import INK, MUTED
from tcascade.report.row_charts import EFFECT_SIGN_STYLES, ERA_COUNT_COLORS
from tcascade.report.style import canvas, caption, legend, logarithmic, name_rows, plain
from tcascade.workflow.result import Fit

MAX_PLOTTED_LOG_RATIO = 30


def effects(fit: Fit) -> Figure:
    """A forest plot of a `fit`'s effects as ratios, with a panel for each thing that covariates act on."""
    panels = fit.effects().assign(sign=signs).groupby("on", sort=False)
    heights = panels.size() + 0.6
    figure, axes = canvas(
        8, 0.5 + 0.6 * len(panels) + 0.27 * heights.sum(), rows=len(panels), height_ratios=heights
    )
    for ax, (on, rows) in zip(axes, panels, strict=True):
        row_indices, colors = np.arange(len(rows)), [EFFECT_SIGN_STYLES[sign][0] for sign in rows["sign"]]
        log_ratios = rows[["mean", "low", "high"]].clip(-MAX_PLOTTED_LOG_RATIO, MAX_PLOTTED_LOG_RATIO)
        ratio, low, high = (compute_ratio(log_ratios[column]) for column in log_ratios)
        logarithmic(ax, "x")
        ax.axvline(1, color=INK, linewidth=0.8)
        ax.hlines(row_indices, low, high, colors, linewidth=4, alpha=0.4)
        ax.scatter(ratio, row_indices, 25, colors, zorder=3)
        name_rows(ax, rows["covariate"], 40)
        # Units differ, so an effect may be too small to read off an axis that it shares.
        for y, effect in enumerate(rows.to_dict("records")):
            text, transform = format_ratio_interval(effect), ax.get_yaxis_transform()
            ax.text(1.02, y, text, transform=transform, va="center", color=MUTED, fontsize=9)
        caption(ax, capital(f"{RATIO_NAMES[str(on)]} for {TARGETS[str(on)]}"))
    axes[-1].set_xlabel("ratio for one unit of the covariate; 1 means no effect")
    keys = [
        Line2D([], [], color=color, marker="o", label=label) for color, label in EFFECT_SIGN_STYLES.values()
    ]
    legend(figure, handles=keys, ncols=3)
    return figure


def eras(fit: Fit, top: int = 6) -> Figure:
    """The edges of each era of a `fit`, those that changed as it began, and the `top` leaders' part in each."""
    table = tables.eras(fit)
    if table.empty:
        raise InputError("this fit has no eras: fit with --eras")
    figure, (counts, leaders) = canvas(max(10, 2.4 * len(table)), 4.2, 2)
    for shift, (column, color) in enumerate(ERA_COUNT_COLORS.items(), -1):
        known = table[column].dropna()
        bars = counts.bar(known.index + 0.27 * shift, known, 0.25, color=color, label=column)
        counts.bar_label(bars, fmt="{:,.0f}", padding=2, color=MUTED, fontsize=9)
    counts.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    caption(counts, "What changed as each era began", y="edges")

    given = pd.DataFrame([fit.nodes(at=at).set_index("node")["given"] for at in table["at"]], table.index)
    shares = 100 * given.div(given.sum(axis=1).clip(lower=1), axis=0)
    best = shares.max().nlargest(top).index
    lines = [leaders.plot(shares[node], marker="o")[0] for node in best]
    leaders.set_ylim(bottom=0)
    caption(leaders, "The leaders", y="% of the era's transmissions")
    for ax in (counts, leaders):
        ax.set_xticks(table.index, [name.replace(" ", "\n", 1) for name in table["era"]])
        ax.set_xlim(-0.5, len(table) - 0.5)
    beside = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    legend(counts, **beside)
    legend(leaders, handles=lines, labels=list(map(plain, best)), **beside)
    return figure
