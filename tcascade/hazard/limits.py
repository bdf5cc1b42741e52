"""Estimating the work before it starts, and refusing what would not finish."""

import numpy as np

from tcascade.errors import InputError
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.likelihood.screening import count_screened_entries
from tcascade.hazard.optimization.design import count_candidates
from tcascade.progress import log

PAIRS = {"map": 5e10, "gibbs": 5e9, "svi": 1e7, "nuts": 2e6}  # of an event and an earlier one, times topics
TARGET_PAIRS = 2e8  # one target's design has to fit in memory
NUTS_RATES = 20_000
LONG = 2e7
SMALLER = "shorten the cascades with --window, or study fewer nodes"


def check_size(risk: RiskSets, method: str, topics: int) -> None:
    pairs, gradients = float(risk.predecessors.sum()), method in ("nuts", "svi")
    if method == "gibbs":
        pairs = float(count_screened_entries(risk).sum())
    restricted = gradients and risk.cascades.graph is not None and pairs <= PAIRS["gibbs"]
    candidates, entries = (
        count_candidates(risk) if restricted or (gradients and pairs <= PAIRS[method]) else (0, pairs)
    )
    if entries * (topics if gradients else 1) > PAIRS[method]:
        instead = (
            "use --method gibbs"
            if gradients
            else "use --method map with a --penalty, or " * (method == "gibbs") + SMALLER
        )
        raise InputError(
            f"too large for {method}: {entries:,.0f} pairs of an event and an earlier one"
            f"{f' in {topics} topics' if gradients and topics > 1 else ''}, limit {PAIRS[method]:,.0f}; {instead}"
        )
    if method == "nuts" and candidates * topics > NUTS_RATES:
        raise InputError(
            f"too large for nuts: {candidates * topics:,} candidate rates, limit {NUTS_RATES:,}; "
            "use --method gibbs or svi, or allow fewer edges with --graph"
        )
    by_target = np.bincount(risk.spells.node, risk.predecessors)
    if by_target.max() * topics > TARGET_PAIRS:
        node = risk.cascades.nodes[by_target.argmax()]
        raise InputError(
            f"too large: node {node!r} follows {by_target.max():,.0f} events, "
            f"limit {TARGET_PAIRS / topics:,.0f}; {SMALLER}"
        )
    if pairs > LONG:
        log.info("There are %s pairs of an event and an earlier one to weigh", f"{pairs:,.0f}")
