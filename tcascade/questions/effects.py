"""The covariates' effects, as a table and in words."""

from typing import Any

import numpy as np
import pandas as pd

from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.questions.words import listed, number

NAMED = 3
TARGETS = {
    "edge": "an edge",
    "sender": "a sender's edges",
    "receiver": "a receiver's edges",
    "adoption": "adoption",
}
RATIO_NAMES = dict.fromkeys(TARGETS, "odds ratio") | {"adoption": "hazard ratio"}
RATIO_COLUMNS = {"ratio": "mean", "ratio_low": "low", "ratio_high": "high"}  # each is exp() of its column
MAX_LOG_RATIO = 700  # exp() overflows at 710
MAX_RATIO_DECIMALS = 12


def effects(fit: Fitted) -> pd.DataFrame:
    if not fit.info.get("effects"):
        raise InputError(
            "this fit has no covariates: fit with --node-covariates, --pair-covariates or --cascade-covariates"
        )
    return pd.DataFrame(fit.info["effects"])


def signs(table: pd.DataFrame) -> pd.Series:
    """1 where an interval lies above 0, −1 where it lies below, and 0 where the effect is not clear."""
    return (table["low"] > 0).astype(int) - (table["high"] < 0)


def compute_ratio(log_ratio: Any) -> Any:
    """Return the odds ratio or hazard ratio of each effect in `log_ratio`."""
    return np.exp(np.clip(log_ratio, -MAX_LOG_RATIO, MAX_LOG_RATIO))


def format_ratio(log_ratio: float) -> str:
    """Format exp(`log_ratio`) with three significant digits, or near 1 with two of its difference from 1."""
    ratio = float(compute_ratio(log_ratio))
    if not 0 < abs(ratio - 1) < 0.1:
        return number(ratio)
    decimals = min(1 - int(np.floor(np.log10(abs(ratio - 1)))), MAX_RATIO_DECIMALS)
    return f"{ratio:.{decimals}f}"


def format_ratio_interval(effect: dict[Any, Any]) -> str:
    """Format one row of `effects` as "ratio (low to high)"."""
    return "{} ({} to {})".format(*(format_ratio(effect[column]) for column in RATIO_COLUMNS.values()))


def clearest_effects(fit: Fitted) -> str:
    """One sentence on those that are the most widths of their interval away from 0."""
    table = effects(fit)
    table["distance"] = table["mean"].abs() / (table["high"] - table["low"])
    parts = [
        f"{row['covariate']} on {TARGETS[row['on']]} ({RATIO_NAMES[row['on']]} {format_ratio(row['mean'])}, "
        f"90% interval {format_ratio(row['low'])} to {format_ratio(row['high'])})"
        for row in table[signs(table) != 0].nlargest(NAMED, "distance").to_dict("records")
    ]
    if not parts:
        return "Every covariate's 90% interval includes a ratio of 1."
    subject = "The clearest effects are those" if len(parts) > 1 else "The one clear effect is that"
    return f"{subject} of {listed(parts)}."
