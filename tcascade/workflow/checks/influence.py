"""Whether a fit's edges are more than the same options find in data that has no influence."""

import math

import numpy as np

from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.evaluation.verdicts import Verdict, not_applicable
from tcascade.progress import log
from tcascade.questions.words import counted, percent
from tcascade.registry.model import Process
from tcascade.synthetic.replicas import replica
from tcascade.workflow.refitting import refit
from tcascade.workflow.result import Fit

QUESTION = "Is there any influence beyond the other terms?"
# A few refits cannot give a small p-value, so the real fit has to be far beyond the worst of them.
TIMES, MORE_EDGES, MORE_SHARE = 2, 3, 0.05
NEAR, TRIES, TOO_FAR = 0.03, 24, 2.0  # in matching the number of adoptions


def influence(fit: Fit, refits: int, seed: int, jobs: int | None) -> Verdict:
    if not fit.process.explains:
        return not_applicable(QUESTION, f"{fit.model.name} is not a hazard model")
    edges, share = _network(fit)
    if not edges:
        finding = "The fit has no edges, so it shows no influence of any particular node on any other."
        return Verdict(QUESTION, "no", finding, {"edges": 0, "share": 0.0})
    data, rng, found, adoptions = fit.watched, np.random.default_rng(seed), [], []
    null = _matched(fit.process, data, rng)
    for at in range(refits):
        log.info("Fitting data simulated without edges, %d of %d", at + 1, refits)
        simulated = replica(null, data, rng)
        # The simulated times are on the fit's clock, which a refit might not find again.
        again = refit(fit, simulated, tick=fit.info["parameters"].get("tick", 0.0), jobs=jobs)
        if not any(value for name, value in again.info["shares"].items() if name != "edges"):
            return not_applicable(
                QUESTION, "the fit's options leave it no other term with which to explain an adoption"
            )
        found.append(_network(again))
        adoptions.append(int(simulated.adopted.sum()))
    counts, shares = map(list, zip(*found, strict=True))
    answer, conclusion = judged(edges, share, max(counts), max(shares))
    finding = (
        f"The fit has {counted(edges, 'edge')}, carrying {percent(share)} of the adoptions. "
        f"In {counted(refits, 'data set')} simulated with no influence, the same options find "
        + (
            f"at most {counted(max(counts), 'edge')}, carrying {percent(max(shares))}. "
            if max(counts)
            else "no edges. "
        )
        + conclusion
    )
    figures = {"edges": edges, "share": share, "adoptions": int(data.adopted.sum())}
    figures |= {"null_edges": counts, "null_shares": shares, "null_adoptions": adoptions}  # type: ignore[dict-item]
    return Verdict(QUESTION, answer, finding, figures)


def judged(edges: int, share: float, null_edges: int, null_share: float) -> tuple[str, str]:
    """The verdict and its sentence, from the real fit's figures and the largest of the refits'."""
    many = edges >= TIMES * null_edges + MORE_EDGES and share > null_share
    if many or share >= TIMES * null_share + MORE_SHARE:
        return "yes", "The model's other terms and chance do not account for the network."
    if edges <= null_edges and share <= TIMES * null_share:
        return "no", "The model's other terms and chance can account for a network of this size."
    return "unclear", "The difference is too small to rule out chance."


def _network(fit: Fit) -> tuple[int, float]:
    """The chosen edges, and their share of the adoptions. The share of unlikely pairs shows no influence."""
    edges = fit.edges()
    return len(edges), float(edges["transmissions"].sum() / max(fit.watched.adopted.sum(), 1))


def _matched(process: Process, data: Cascades, rng: np.random.Generator) -> Process:
    """Without edges, and with the other terms raised until they give about as many adoptions as `data` has."""
    wanted, low, high, boost, tried = data.adopted.sum(), 0.0, math.inf, 1.0, []
    for _ in range(TRIES):
        null = process.without_edges(boost)
        ratio = max(replica(null, data, rng).adopted.sum(), 0.5) / wanted
        tried.append((abs(math.log(ratio)), null))
        if abs(ratio - 1) <= max(NEAR, wanted**-0.5):
            break
        low, high = (boost, high) if ratio < 1 else (low, boost)
        # A crowd feeds on itself, so a proportional step may overshoot, and bisection then takes over.
        boost = math.sqrt(low * high) if low and high < math.inf else boost / ratio
    miss, null = min(tried, key=lambda each: each[0])
    if miss > math.log(TOO_FAR):
        raise InputError("the fit's other terms cannot be made to give as many adoptions as the data has")
    return null
