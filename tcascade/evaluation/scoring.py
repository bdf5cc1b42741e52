"""Scoring a fit against a true network or held-out cascades, beside counting rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.durations import Duration, duration
from tcascade.data.files import Source
from tcascade.data.read import as_cascades, read_edges
from tcascade.errors import InputError
from tcascade.evaluation.edge_scores import score_edges
from tcascade.evaluation.forecast_scores import score_audiences, score_next_nodes
from tcascade.evaluation.splits import seen_before
from tcascade.models.counting import Counting
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions.conforming import conform
from tcascade.registry.model import gives


@dataclass(frozen=True, repr=False)
class Evaluation:
    """What `evaluate` returns: `scores`, and for held-out events also `by_cascade` and `calibration`."""

    scores: pd.DataFrame  # a row for the model, first, and one for each counting rule
    by_cascade: pd.DataFrame | None = None  # for held-out events: a row for each method and cascade
    calibration: pd.DataFrame | None = None  # predicted against observed, by method and bin of probability

    def __repr__(self) -> str:
        return self.scores.T.rename_axis(columns=None).to_string(float_format="{:.4g}".format, na_rep="")


def evaluate(
    fit: Fitted,
    *,
    truth: Source | None = None,
    events: Cascades | Source | None = None,
    horizon: Duration | None = None,
    next_events: int | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score the network of a `fit` against the `truth`, or its forecasts against held-out `events`.

    Forecasts look `horizon` ahead of each cascade's start, by default as far as the training cascades went.
    Next nodes are scored on a sample of at most `next_events` events, by default 5,000, drawn from `seed`.
    """
    name = fit.model.name
    if (truth is None) == (events is None):
        raise InputError("give either the true edges (truth) or held-out cascades (events) to score against")
    if truth is not None:
        if horizon is not None or next_events is not None:
            raise InputError("--horizon and --next-events go with held-out --events")
        if fit.estimate.candidates is None:
            raise InputError(f"{name} infers no network; score it against held-out events instead")
        edges = read_edges(truth, cascades=fit.cascades)
        return Evaluation(score_edges(name, fit.estimate.candidates, edges, fit.cascades))

    (test,) = held_out([fit], events)
    span = float(fit.cascades.time.max()) if horizon is None else duration(horizon, fit.cascades.unit)
    if test.is_source.all() or not span:
        raise InputError(
            "there is nothing to score: no node known to the fit is reached after a cascade's start"
        )
    rules, rng = Counting(fit.cascades), np.random.default_rng(seed)
    by_cascade, calibration = score_audiences(name, fit.process, rules, test, min(span, test.end.max()), rng)
    scores = _summary(by_cascade, calibration)
    next_events = 5000 if next_events is None else next_events
    if next_events > 0:
        following = score_next_nodes(name, fit.process, rules, test, next_events, rng)
        scores = pd.concat([scores, following], axis=1)
    if gives(fit.process, "log_likelihood"):
        each = pd.Series(fit.process.log_likelihood(test), test.names)
        scores.loc[name, ["log_likelihood", "log_likelihood_se"]] = mean_and_error(each)
        by_cascade["log_likelihood"] = by_cascade["cascade"].map(each).where(by_cascade["method"] == name)
    return Evaluation(scores.rename_axis("method"), by_cascade, calibration)


def held_out(fits: Sequence[Fitted], events: Cascades | Source) -> list[Cascades]:
    """The same events for each of some fits over the same nodes: new to them all, in the shortest window."""
    cascades = as_cascades(events)
    conformed = [conform(fit, cascades) for fit in fits]
    seen = np.any(
        [seen_before(each, fit.cascades) for each, fit in zip(conformed, fits, strict=True)], axis=0
    )
    if seen.all():
        raise InputError("these cascades were used in training, so they test nothing; see `tcascade split`")
    if seen.any():
        log.warning("%s of these cascades were used in training, and are left out", f"{seen.sum():,}")
    window = min(fit.info.get("window") or np.inf for fit in fits)
    tests = [each.select(~seen).until(window, "events after the fit's window") for each in conformed]
    for reason, count in tests[0].dropped.items():
        log.info("Held-out %s: %s", reason, f"{count:,}")
    return tests


def mean_and_error(values: Any) -> tuple[Any, Any]:
    """Of a series, or of each column. The standard error is NaN for one value, or beside an infinite one."""
    with np.errstate(invalid="ignore"):
        return values.mean(skipna=False), values.sem(skipna=False)


def _summary(by_cascade: pd.DataFrame, calibration: pd.DataFrame) -> pd.DataFrame:
    means = by_cascade.drop(columns=["cascade", "horizon"]).groupby("method", sort=False).mean()
    error = (calibration["predicted"] - calibration["observed"]).abs() * calibration["pairs"]
    total = (calibration["predicted"] + calibration["observed"]) / 2 * calibration["pairs"]
    means["calibration_error"] = (
        error.groupby(calibration["method"]).sum() / total.groupby(calibration["method"]).sum()
    )
    return means.rename(columns={"average_precision": "mean_average_precision"})
