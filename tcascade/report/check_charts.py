"""Charts that compare a fit with its data: the delays and the predictive checks."""

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.evaluation.predictive import Check
from tcascade.evaluation.verdicts import DELAY_GAP, cumulative_shares
from tcascade.questions.times import unit_for
from tcascade.report.chart import Axis, Chart, Series
from tcascade.report.colors import INK, LEADS
from tcascade.workflow.result import Fit

MAX_NODE_POINT_COUNT = 600
NORMAL_95TH_PERCENTILE = 1.645
GOOD_BAND_FIT = "In a good fit, about nine in ten dots lie inside the band."


def build_delay_charts(fit: Fit, curve: pd.DataFrame) -> dict[str, Chart]:
    """Return the charts of `curve`, which comes from `tables.delay_curve`, by name."""
    unit = unit_for(fit.cascades, float(np.average(curve.delay, weights=curve.transmissions)))
    delay, observed, fitted, counts = curve[["delay", "observed", "fitted", "transmissions"]].to_numpy().T
    delay = unit.scale * delay
    delay_axis = Axis(f"delay after the parent ({unit.name}s)", is_logarithmic=True)
    error_factor = np.exp(NORMAL_95TH_PERCENTILE / np.sqrt(counts))
    # The edge rates determine the level of the hazard, so only the kernel's shape is compared.
    level = counts.sum() / curve.expected.sum()
    percentages = 100 * cumulative_shares(curve)
    return {
        "delay-hazard": Chart(
            "Hazard by delay",
            "This shows how strongly a parent acts at each delay after it adopted. In a good fit, the dots "
            "follow the line closely at short and long delays alike.",
            delay_axis,
            Axis("relative hazard", is_logarithmic=True),
            [
                Series("whiskers", "", INK, delay, observed / error_factor, observed * error_factor),
                Series("line", "fitted kernel", LEADS, delay, level * _mask_zeros(fitted)),
                Series("points", "data, with 90% intervals", INK, delay, observed),
            ],
        ),
        "delay-distribution": Chart(
            "Distribution of delays",
            "This shows the share of transmissions that happen within each delay. In a good fit, the dots "
            f"stay within {DELAY_GAP} percentage points of the line.",
            delay_axis,
            Axis("cumulative % of transmissions"),
            [
                Series("line", "fitted kernel", LEADS, delay, percentages.expected.to_numpy()),
                Series("points", "data", INK, delay, percentages.transmissions.to_numpy()),
            ],
        ),
    }


def build_predictive_charts(fit: Fit, checks: dict[str, Check]) -> dict[str, Chart]:
    """Return the charts of `checks`, which come from `predictive_checks`, by name."""
    unit = unit_for(fit.cascades, float(np.median(checks["timing"].at)))
    return {
        "cascade-sizes": Chart(
            "Cascade sizes",
            f"This shows how many real and simulated cascades reach each size. {GOOD_BAND_FIT}",
            Axis("size (nodes)", is_logarithmic=True),
            Axis("% of cascades at least this large", is_logarithmic=True),
            _build_band_series(checks["sizes"], x_scale=1, y_scale=100),
        ),
        "cascade-growth": Chart(
            "Cascade growth",
            f"This shows how the average cascade grows, in the data and in the simulations. {GOOD_BAND_FIT}",
            Axis(f"time since the start ({unit.name}s)", is_logarithmic=True),
            Axis("mean adoptions per cascade"),
            _build_band_series(checks["timing"], x_scale=unit.scale, y_scale=1),
        ),
        "node-adoptions": Chart(
            "Adoptions by each node",
            "This shows how often each node adopts, in the data and in the simulations. In a good fit, the "
            "dots scatter evenly around the line.",
            Axis("mean adoptions in the simulations"),
            Axis("adoptions in the data"),
            _build_node_series(checks["nodes"]),
        ),
    }


def _mask_zeros(values: Array) -> Array:
    return np.where(values > 0, values, np.nan)


def _build_band_series(check: Check, x_scale: float, y_scale: float) -> list[Series]:
    x, (low, median, high) = x_scale * check.at, y_scale * check.band
    return [
        Series("band", "90% interval", LEADS, x, low, high),
        Series("line", "simulated median", LEADS, x, _mask_zeros(median)),
        Series("points", "data", INK, x, _mask_zeros(y_scale * check.observed)),
    ]


def _build_node_series(check: Check) -> list[Series]:
    observed, expected = check.observed, check.replicated.mean(axis=0)
    indices = np.argsort(-(observed + expected), kind="stable")[: np.count_nonzero(observed + expected)]
    if len(indices) > MAX_NODE_POINT_COUNT:  # keep the most active nodes, and subsample the rest
        ranks = np.unique(np.geomspace(1, len(indices), 2 * MAX_NODE_POINT_COUNT).astype(int))
        indices = indices[ranks - 1]
    diagonal = np.array([0, max(observed.max(), expected.max())])
    return [
        Series("line", "perfect agreement", LEADS, diagonal, diagonal),
        Series("points", "one node", INK, expected[indices], observed[indices]),
    ]
