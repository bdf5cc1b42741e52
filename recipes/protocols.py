"""The first paper's models, and the ways of picking a penalty for them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

    import tcascade as tc

MODELS = ("netrate", "monet", "topic-cascade", "wtc", "ptc")
PAPER_PENALTIES = (0.05, 0.1, 0.2, 0.4, 0.8)
MEASURES = ["precision", "recall", "f1"]


def edge_scores(fit: tc.Fit, truth: pd.DataFrame) -> dict[str, Any]:
    """The first figures of `fit.evaluate(truth=...)`, without recounting its baselines for every fit."""
    found, true = (set(zip(each.source, each.target, strict=True)) for each in (fit.edges(), truth))
    right = len(found & true)
    return {
        "edges": len(found),
        "precision": right / max(len(found), 1),
        "recall": right / len(true),
        "f1": 2 * right / (len(found) + len(true)),
        "converged": fit.info["converged"],
    }


def best_penalties(sweep: pd.DataFrame, keys: list[str]) -> list[pd.DataFrame]:
    """Each model at its best F1, judged on the truth: within the paper's grid, and over all penalties tried."""
    grids = {"paper": sweep[sweep.penalty.isin(PAPER_PENALTIES)], "own-best": sweep}
    return [
        rows.loc[rows.groupby([*keys, "model"], sort=False).f1.idxmax()].assign(protocol=protocol)
        for protocol, rows in grids.items()
    ]
