"""Whether the leaders stay on top under other reasonable kernels and ticks."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.precision import on_its_clock
from tcascade.errors import TcascadeError
from tcascade.evaluation.verdicts import Verdict, not_applicable
from tcascade.progress import log
from tcascade.questions.tables import ranked_leaders
from tcascade.questions.times import spoken
from tcascade.questions.words import called, capital, listed
from tcascade.workflow.refitting import refit
from tcascade.workflow.result import Fit

QUESTION = "Do the leaders survive other reasonable kernels and ticks?"
# The first two that the fit does not have. Each can fade: `exponential` cannot, and so loses even a true network
# whose delays are short beside the window. `decay` becomes it where the data asks for that.
KERNELS = ("lomax", "decay", "power-weibull")
MOST, NODES_EACH = 5, 6  # in a small network, staying near the top five would be no test
SHORT = {"chains": 2}


def leaders(fit: Fit, jobs: int | None) -> Verdict:
    if not fit.process.explains:
        return not_applicable(QUESTION, f"{fit.model.name} is not a hazard model")
    top = list(ranked_leaders(fit).node[: min(MOST, max(len(fit.cascades.nodes) // NODES_EACH, 1))])
    if not top:
        return not_applicable(QUESTION, "the fit has no leaders")
    ranks, failed = {}, {}
    for label, data, changes in _alternatives(fit):
        log.info("Fitting again with %s", label)
        try:
            order = pd.Index(ranked_leaders(refit(fit, data, jobs=jobs, **SHORT, **changes)).node)
        except TcascadeError as error:
            log.warning("The refit with %s failed: %s", label, error)
            failed[label] = str(error)
            continue
        ranks[label] = [int(at) + 1 if at >= 0 else None for at in order.get_indexer(pd.Index(top))]
    answer, finding = judged(top, ranks) if ranks else ("unclear", "")
    if failed:
        answer = "no" if answer == "no" else "unclear"
        finding = f"{finding} The data could not be fitted with {listed(failed)}.".strip()
    return Verdict(QUESTION, answer, finding, {"leaders": top, "ranks": ranks, "failed": failed})


def _alternatives(fit: Fit) -> Iterator[tuple[str, Cascades, dict[str, Any]]]:
    for kernel in [each for each in KERNELS if each != fit.info["kernel"]][:2]:
        yield f"the {kernel} kernel", fit.cascades, {"kernel": kernel}
    if tick := fit.info["parameters"].get("tick"):
        # Giving a tick turns off the mending of odd rows and jitter, which is not what is being varied.
        data = on_its_clock(fit.cascades)[0] if "tick" in fit.info["chosen"] else fit.cascades
        yield "times taken as exact", data, {"tick": 0.0}
        yield f"a tick of {spoken(data, 2 * tick)}", data, {"tick": 2 * tick}


def judged(top: list[str], ranks: dict[str, list[int | None]]) -> tuple[str, str]:
    """`ranks` has the rank of each of `top` in each refit, or None where it is no leader at all."""
    within = 2 * len(top)
    fallen = {
        label: [(node, rank) for node, rank in zip(top, each, strict=True) if rank is None or rank > within]
        for label, each in ranks.items()
    }
    who = f"the top {len(top)} nodes ({listed(top)})" if len(top) > 1 else f"the top node ({top[0]})"
    stay = f"{who} {'stay' if len(top) > 1 else 'stays'} among the top {within} with"
    kept = [label for label, each in fallen.items() if not each]
    if len(kept) == len(ranks):
        return "yes", capital(f"{stay} {listed(kept)}.")
    sentences = [
        capital(f"{stay} {listed(kept)}.")
        if kept
        else f"Every refit displaces {'some of ' * (len(top) > 1)}{who}."
    ]
    sentences += [f"With {label}, {_moves(each)}." for label, each in fallen.items() if each]
    most_fall = max(map(len, fallen.values())) > len(top) / 2
    return "no" if most_fall else "unclear", " ".join(sentences)


def _moves(fallen: list[tuple[str, int | None]]) -> str:
    moves = [f"{called(node)} falls to rank {rank}" for node, rank in fallen if rank is not None]
    if gone := [called(node) for node, rank in fallen if rank is None]:
        moves.append(f"{listed(gone)} {'lead' if len(gone) > 1 else 'leads'} nobody")
    return listed(moves)
