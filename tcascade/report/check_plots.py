"""Matplotlib figures that test a fit: its delays, its simulations and its chains."""

import textwrap
from typing import Any

from matplotlib.figure import Figure

from tcascade.errors import InputError
from tcascade.evaluation.predictive import Check, predictive_checks
from tcascade.report import tables
from tcascade.report.chart import Chart, Series
from tcascade.report.check_charts import build_delay_charts, build_predictive_charts
from tcascade.report.colors import MUTED
from tcascade.report.style import canvas, caption, legend, logarithmic, plain
from tcascade.report.trace_charts import build_trace_charts
from tcascade.workflow.result import Fit

PANEL_WIDTH_INCHES, PANEL_HEIGHT_INCHES, MAX_COLUMN_COUNT = 3.9, 4.0, 3
DESCRIPTION_LINE_LENGTH, MAX_TITLE_LENGTH = 52, 38


def delays(fit: Fit) -> Figure:
    """The delay kernel of a `fit`, against the hazard that the data shows at each delay."""
    curve = tables.delay_curve(fit)
    if curve is None:
        raise InputError("only a hazard model has a delay curve")
    if curve.empty:
        raise InputError("this fit has no transmissions to draw a delay curve from")
    return _draw_charts(build_delay_charts(fit, curve))


def checks(fit: Fit, found: dict[str, Check] | None = None) -> Figure:
    """The data beside simulations from a `fit`: cascade sizes, growth and each node's adoptions."""
    return _draw_charts(build_predictive_charts(fit, found or predictive_checks(fit)))


def traces(fit: Fit) -> Figure:
    """Each chain's draws of the network's share and size in a `fit`, and of the parameters that mix worst."""
    if not (charts := build_trace_charts(fit)):
        raise InputError("this fit has no posterior draws; fit with a --method other than map")
    return _draw_charts(charts)


def _draw_charts(charts: dict[str, Chart]) -> Figure:
    column_count = min(len(charts), MAX_COLUMN_COUNT)
    row_count = -(-len(charts) // column_count)
    figure, axes = canvas(
        PANEL_WIDTH_INCHES * column_count, PANEL_HEIGHT_INCHES * row_count, column_count, row_count
    )
    for ax, chart in zip(axes, charts.values(), strict=False):
        _draw_chart(ax, chart)
    for ax in axes[len(charts) :]:
        ax.remove()
    return figure


def _draw_chart(ax: Any, chart: Chart) -> None:
    for series in chart.series:
        _draw_series(ax, series)
    caption(ax, chart.title, chart.x_axis.label, plain(chart.y_axis.label, 60), MAX_TITLE_LENGTH)
    # With an offset, the ticks of a nearly constant quantity are differences, and can be negative.
    ax.ticklabel_format(useOffset=False)
    logarithmic(ax, "x" * chart.x_axis.is_logarithmic + "y" * chart.y_axis.is_logarithmic)
    if chart.series[0].kind == "trace":
        ax.margins(y=0.2)
        legend(ax, loc="upper center", ncols=4, handlelength=0.8, handletextpad=0.3, columnspacing=0.7)
    else:
        legend(ax, loc="best")
    lines = textwrap.wrap(chart.description, DESCRIPTION_LINE_LENGTH)
    ax.annotate(
        "\n".join(plain(line, DESCRIPTION_LINE_LENGTH) for line in lines),
        xy=(0, 0),
        xycoords=(ax.transAxes, ax.xaxis.label),
        xytext=(0, -6),
        textcoords="offset points",
        va="top",
        fontsize=8,
        color=MUTED,
    )


def _draw_series(ax: Any, series: Series) -> None:
    style = {"color": series.color, "label": series.label}
    match series.kind:
        case "points":
            ax.plot(series.x, series.y, "o", markersize=2.5, **style)
        case "line":
            ax.plot(series.x, series.y, linewidth=1.8, **style)
        case "trace":
            ax.plot(series.x, series.y, linewidth=0.7, alpha=0.8, **style)
        case "band":
            ax.fill_between(series.x, series.y, series.y_high, alpha=0.25, linewidth=0, **style)
        case "whiskers":
            ax.vlines(series.x, series.y, series.y_high, alpha=0.3, **style)
