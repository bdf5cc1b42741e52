"""The look that all figures share. Matplotlib's global settings are left alone."""

import io
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, Locator, LogLocator, MaxNLocator, NullLocator

from tcascade.report.colors import INK, MUTED, RULE

LONGEST = 28


class Picture(Figure):
    """A figure that shows in a notebook even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def canvas(
    width: float, height: float, columns: int = 1, rows: int = 1, **grid: Any
) -> tuple[Picture, list[Any]]:
    figure = Picture((width, height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **grid).flat)
    for ax in axes:
        ax.spines[["top", "right"]].set_visible(False)
        ax.spines[["left", "bottom"]].set_color(RULE)
        ax.tick_params(which="both", color=RULE, labelcolor=MUTED, labelsize=9)
        ax.grid(color=RULE, linewidth=0.5, alpha=0.7)
        ax.set_axisbelow(True)
    return figure, axes


def caption(ax: Any, title: str, x: str = "", y: str = "", max_title_length: int = 60) -> None:
    ax.set_title(plain(title, max_title_length), loc="left", fontsize=10.5, color=INK, fontweight="bold")
    ax.set_xlabel(x, color=MUTED, fontsize=9.5)
    ax.set_ylabel(y, color=MUTED, fontsize=9.5)


def legend(holder: Any, **options: Any) -> None:
    """Within some axes, or under a whole figure."""
    where = {"loc": "outside lower center"} if isinstance(holder, Figure) else {}
    holder.legend(frameon=False, fontsize=8.5, labelcolor=INK, **where, **options)


def name_rows(ax: Any, names: Any, longest: int = LONGEST) -> None:
    """For the rows 0, 1, 2 and so on, from the top down."""
    ax.set_yticks(range(len(names)), [plain(name, longest) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)


class LogTicks(Locator):
    """Three ticks or more, however little of a decade the axis spans."""

    def __call__(self) -> Any:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        for steps in ((1,), (1, 3), (1, 2, 5)):
            ticks = np.asarray(
                LogLocator(subs=steps, numticks=5 if len(steps) == 1 else 20).tick_values(low, high)
            )
            if len(ticks := ticks[(ticks >= low) & (ticks <= high)]) >= 3:
                return ticks[:: 1 + len(ticks) // 8]
        ticks = np.asarray(MaxNLocator(5, min_n_ticks=3).tick_values(low, high))
        return ticks[(ticks >= low) & (ticks <= high)]


def logarithmic(ax: Any, which: str) -> None:
    for name in which:
        getattr(ax, f"set_{name}scale")("log")
        axis = getattr(ax, f"{name}axis")
        axis.set_major_locator(LogTicks())
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
        axis.set_minor_locator(NullLocator())


def plain(text: str, longest: int = LONGEST) -> str:
    """A user's text as a label: short, printable, and never read as mathematics."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= longest else text[: longest - 1] + "…").replace("$", r"\$")
