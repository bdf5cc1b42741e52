"""Whether the model can be trusted. Each verdict follows from the numbers that it quotes."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from tcascade.evaluation.predictive import Check
from tcascade.models.fitted import Fitted
from tcascade.questions.times import unit_for
from tcascade.questions.words import counted, listed, number, percent, sentence

# Outside its interval, a simulated statistic this near the data's is as good as right, or only slightly off.
SAME, CLOSE = 0.02, 0.15
DELAY_GAP, FEW_TRANSMISSIONS = 5, 50
KOLMOGOROV = 1.36  # over the root of the sample size, the gap that chance exceeds one time in twenty
POOR_RHAT = 1.1
SIMULATIONS = "Do simulated cascades look like the real ones?"


@dataclass(frozen=True)
class Verdict:
    question: str
    answer: str  # "yes", "partly", "no" or "unclear"
    finding: str
    figures: dict[str, Any] = field(default_factory=dict)


def not_applicable(question: str, reason: str) -> Verdict:
    return Verdict(question, "unclear", f"This check does not apply, because {reason}.", {"applies": False})


def saved(fit: Fitted) -> list[Verdict]:
    """What `tcascade check` found, if it was run."""
    checks = fit.info.get("checks") or {}
    return [Verdict(each["question"], each["verdict"], each["finding"]) for each in checks.values()]


def cumulative_shares(curve: pd.DataFrame) -> pd.DataFrame:
    """Up to each delay, the share of the `transmissions` and of those `expected` under the kernel."""
    totals = curve[["transmissions", "expected"]]
    return totals.cumsum() / totals.sum()


def delays(curve: pd.DataFrame) -> Verdict:
    """By the largest gap between the observed and the fitted distribution of delays."""
    question, count = "Does the delay kernel fit the data?", curve.transmissions.sum()
    if count < FEW_TRANSMISSIONS:
        amount = f"only about {counted(count, 'adoption')}" if count else "almost no adoptions"
        return Verdict(
            question, "unclear", f"The model attributes {amount} to edges, too few to judge the kernel."
        )
    if len(curve) < 3:
        return Verdict(question, "unclear", "The delays take too few distinct values to judge the kernel.")
    shares = cumulative_shares(curve)
    gaps = (shares.transmissions - shares.expected).to_numpy()
    gap = round(100 * abs(gaps).max())
    finding = (
        f"Over about {counted(count, 'transmission')}, the observed and fitted distributions of delays differ by "
        + (f"up to {counted(gap, 'percentage point')}. " if gap else "less than 1 percentage point. ")
    )
    if gap <= DELAY_GAP:
        return Verdict(question, "yes", finding + f"A gap of up to {DELAY_GAP} points counts as a good fit.")
    if gap <= 100 * KOLMOGOROV / np.sqrt(count):
        return Verdict(question, "unclear", finding + "With so few transmissions, that gap could be chance.")
    side = "shorter" if gaps[abs(gaps).argmax()] > 0 else "longer"
    finding += f"A good fit stays within {DELAY_GAP} points. "
    finding += f"Where the gap is widest, the real delays are {side} than the kernel predicts."
    return Verdict(question, "no", finding)


def comparison(fit: Fitted, checks: dict[str, Check]) -> pd.DataFrame:
    """`statistic,unit,data,simulated,low,high,answer,verdict`: the data beside the simulations."""
    unit = unit_for(fit.cascades, checks["delay"].observed[0])
    rows = []
    for name, statistic, measure, scale, sides in (
        ("mean", "mean cascade size", "nodes", 1.0, ("small", "large")),
        ("large", "90th percentile of cascade size", "nodes", 1.0, ("small", "large")),
        ("later", "number of adoptions in the period studied", "per cascade", 1.0, ("small", "large")),
        ("delay", "median time to adoption", f"{unit.name}s", unit.scale, ("short", "long")),
    ):
        if name == "later" and not fit.cascades.begin.any():  # otherwise it repeats the mean size
            continue
        # Judged as they are printed, so that the reader can check the verdict.
        data, low, middle, high = (
            float(number(scale * value).replace(",", ""))
            for value in (checks[name].observed[0], *checks[name].band[:, 0])
        )
        if low <= data <= high:
            answer, verdict = "yes", "matches"
        elif abs(middle - data) <= SAME * data:
            answer, verdict = "yes", f"within {SAME:.0%}"
        elif abs(middle - data) <= max(CLOSE * data, name == "large"):  # a percentile moves by whole nodes
            answer, verdict = "partly", f"slightly too {sides[middle > data]}"
        else:
            answer, verdict = "no", f"too {sides[middle > data]}"
        rows.append((statistic, measure, data, middle, low, high, answer, verdict))
    return pd.DataFrame(
        rows, columns=["statistic", "unit", "data", "simulated", "low", "high", "answer", "verdict"]
    )


def simulations(compared: pd.DataFrame) -> Verdict:
    """As good as the worst of the statistics."""
    question, missed = SIMULATIONS, compared[compared.answer != "yes"]
    if missed.empty:
        near = [f"the {name}" for name in compared.statistic[compared.verdict != "matches"]]
        if not near:
            finding = "The data's cascade sizes and delays lie within the simulations' 90% intervals."
            return Verdict(question, "yes", finding)
        finding = f"The data lies outside the simulations' 90% interval for {listed(near)}"
        return Verdict(question, "yes", f"{finding}, but differs from their median by {SAME:.0%} or less.")
    answer = "no" if (missed.answer == "no").any() else "partly"
    finding = " ".join(
        f"The simulated {row.statistic} is {row.verdict}: {number(row.simulated)} {row.unit}, "
        f"against {number(row.data)} in the data."
        for row in missed[missed.answer == answer].itertuples()
    )
    return Verdict(question, answer, finding)


def convergence(info: dict[str, Any]) -> Verdict:
    question, figures = "Has the fit converged?", info.get("diagnostics") or {}
    if not info.get("converged", True):
        advice = sentence(
            str(info.get("advice") or "the fit stopped before it met its convergence criterion")
        )
        return Verdict(question, "no", f"{advice} Until it converges, treat every estimate as rough.")
    if "probability_error" in figures:
        return _judge_sampler(question, figures)
    if figures.get("quantities") == 0:
        return Verdict(
            question, "unclear", "The sampler had no edges to monitor, so it has no R-hat for them."
        )
    if "share_mixed" not in figures:
        finding = "The fit met its stopping criterion."
        if info.get("gap") is not None:
            finding += f" The remaining optimality gap is {number(info['gap'])}."
        return Verdict(question, "yes", finding)
    finding = (
        f"The sampler monitored {counted(figures['quantities'], 'estimate')}, and "
        f"{percent(figures['share_mixed'])} of them meet the limits on R-hat and effective sample size."
    )
    if (figures.get("max_rhat") or 0) > POOR_RHAT:
        finding += f" The worst R-hat is {number(figures['max_rhat'])}, so a few estimates are less reliable."
        return Verdict(question, "partly", finding)
    return Verdict(question, "yes", finding)


def _judge_sampler(question: str, figures: dict[str, Any]) -> Verdict:
    """The verdict on a `gibbs` fit that says it converged. A fit in format 2 may say so despite a high R-hat."""
    error = figures["probability_error"]
    rhat = figures.get("max_rhat") or 1.0
    finding = (
        f"The largest R-hat is {rhat:.2f}, the smallest effective sample size is {figures.get('min_ess') or 0:,.0f}, "
        "and the Monte Carlo error of a likely edge's probability is "
        + (f"about {error:.2f}." if error >= 0.01 else "less than 0.01.")
    )
    if rhat > POOR_RHAT:
        return Verdict(question, "partly", f"{finding} The chains disagree on some parameters, so fit again.")
    return Verdict(question, "yes", finding)
