"""Running the checks, and recording their verdicts with the fit."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd

from tcascade.errors import TcascadeError
from tcascade.evaluation import verdicts
from tcascade.evaluation.predictive import predictive_checks
from tcascade.evaluation.verdicts import Verdict
from tcascade.progress import log
from tcascade.questions.asking import at_least
from tcascade.workflow.checks import influence, leaders
from tcascade.workflow.result import Fit

CHAINS = "Do the chains agree?"


def check(fit: Fit, refits: int, seed: int, jobs: int | None) -> pd.DataFrame:
    at_least(1, refits=refits, jobs=jobs or None)
    at_least(0, seed=seed)
    checks: dict[str, tuple[str, Callable[[], Verdict]]] = {
        "influence": (influence.QUESTION, lambda: influence.influence(fit, refits, seed, jobs)),
        "chains": (CHAINS, lambda: _chains(fit)),
        "simulation": (verdicts.SIMULATIONS, lambda: _simulation(fit, seed)),
        "leaders": (leaders.QUESTION, lambda: leaders.leaders(fit, jobs)),
    }
    found = {}
    for name, (question, run) in checks.items():
        try:
            verdict = run()
        except TcascadeError as error:  # one check's obstacle is no reason to withhold the others
            verdict = Verdict(question, "unclear", f"This check could not be run, because {error}.")
        found[name] = {
            "question": verdict.question,
            "verdict": "unclear" if verdict.answer == "partly" else verdict.answer,
            "finding": verdict.finding,
        } | verdict.figures
    fit.info["checks"] = found
    rows = [(name, each["verdict"], each["finding"]) for name, each in found.items()]
    return pd.DataFrame(rows, columns=["check", "verdict", "finding"])


def _chains(fit: Fit) -> Verdict:
    verdict, figures = verdicts.convergence(fit.info), fit.info.get("diagnostics") or {}
    if figures and fit.info["method"] != "svi":
        return replace(verdict, question=CHAINS, figures=figures)
    finding = f"The method {fit.info['method']} runs no chains, so only its convergence is checked."
    return replace(verdict, finding=f"{finding} {verdict.finding}")


def _simulation(fit: Fit, seed: int) -> Verdict:
    log.info("Simulating the cascades again from the fit")
    table = verdicts.comparison(fit, predictive_checks(fit, seed))
    statistics = table.drop(columns="answer").to_dict("records")
    return replace(verdicts.simulations(table), figures={"statistics": statistics})
