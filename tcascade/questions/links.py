"""Who is connected to whom. Shared taste counts as evidence here, though it is no sign of influence."""

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.graphs import EdgeSource
from tcascade.data.known_links import read_known_links
from tcascade.data.table import Dialect
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions.asking import at_least
from tcascade.questions.link_evidence import Evidence
from tcascade.questions.words import counted, percent

PER_NODE = 2  # links that are listed by default, and so the depth at which measures are put on one scale
MOST_SHARE = 0.9  # of the adoptions that edges explain; it keeps their odds finite


def links(
    fit: Fitted, top: int | None, known: EdgeSource | None, dialect: Dialect | None = None
) -> pd.DataFrame:
    at_least(1, top=top)
    nodes, evidence = fit.cascades.nodes, Evidence(fit)
    given = None if known is None else read_known_links(known, fit.cascades, dialect or Dialect())
    pairs = evidence.candidates()
    source, target = (pairs if given is None else pairs + given.links.T).tocsr().sorted_indices().nonzero()
    table = evidence.table(source, target)
    table["score"] = _score(table, fit)
    if given is None:
        listed, score = np.arange(len(source)), table["score"].to_numpy()
    else:
        from tcascade.questions.link_learning import learn

        if not len(listed := np.flatnonzero(~given.complete[target])):
            raise InputError("the links into every node are known, so none is left to find")
        score, probability, held_out = learn(evidence, given, source, target, table)
    if top is not None and top > len(listed):
        log.info("There are only %s candidate links", f"{len(listed):,}")
    best = listed[np.argsort(-score[listed], kind="stable")[: top or PER_NODE * len(nodes)]]
    found = pd.DataFrame({"source": nodes[source[best]], "target": nodes[target[best]], "score": score[best]})
    if given is not None:
        found["probability"] = probability[best]
        found.attrs["precision"] = _precision(held_out, len(best), given.complete)
    return found


def _score(table: pd.DataFrame, fit: Fitted) -> Array:
    """Shared credit leads, so that thin data falls back on counting. docs/links.md judges the weights."""
    depth = PER_NODE * len(fit.cascades.nodes)

    def scaled(values: pd.Series, least: float = 1e-9) -> Array:
        """From 0 to 1, and a half for the last pair that this measure alone would list."""
        ranked = np.sort(values[values > 0])[-depth:]
        return (values / (values + max([least, *ranked[:1]]))).to_numpy()

    shares = fit.info.get("shares") or {}
    # Edges that had no rival explain everything, which says nothing of them.
    rivalled = any(share for cause, share in shares.items() if cause not in ("edges", "unexplained"))
    share = min(shares.get("edges") or 0.0, MOST_SHARE) if rivalled else 0.5
    return (
        scaled(table["credit"])
        + table["edge"].to_numpy() * (share / (1 - share)) ** 2
        + scaled(table["transmissions"] + table["transmissions_back"], least=1) / 2
        + scaled(table["share"] + table["share_back"]) / 2
        + scaled(table["excess"]) / 2
        + scaled(table["common"]) / 4
    )


def _precision(held_out: Array, listed: int, complete: Array) -> float:
    """Among as many of the known targets' best pairs, for each target, as are listed for the others."""
    best = held_out[: max(round(listed * complete.sum() / (~complete).sum()), 1)]
    log.info(
        "Cross-validated precision: %s, among the best %s into the %s",
        percent(best.mean()),
        counted(len(best), "pair"),
        counted(complete.sum(), "known target"),
    )
    return float(best.mean())
