"""A renderer-independent chart. check_plots.py draws it with matplotlib, and assets/charts.js with D3."""

from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from tcascade.arrays import Array


@dataclass(frozen=True)
class Axis:
    label: str
    is_logarithmic: bool = False


@dataclass(frozen=True)
class Series:
    """A "band" or "whiskers" spans `y` to `y_high`. A series with an empty `label` has no legend entry."""

    kind: Literal["points", "line", "trace", "band", "whiskers"]
    label: str
    color: str
    x: Array
    y: Array
    y_high: Array | None = None


@dataclass(frozen=True)
class Chart:
    title: str
    description: str  # what the chart shows, and what a good result looks like
    x_axis: Axis
    y_axis: Axis
    series: list[Series]  # in drawing order


def serialize_chart(chart: Chart) -> dict[str, Any]:
    """Return `chart` as JSON-compatible values, with None for each non-finite number."""

    def serialize_value(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            return [float(f"{number:.6g}") if np.isfinite(number) else None for number in value.tolist()]
        return value

    return asdict(chart, dict_factory=lambda items: {key: serialize_value(value) for key, value in items})
