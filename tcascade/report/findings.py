"""What a fit found, in plain words."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.questions import times
from tcascade.questions.causes import MINOR, causes
from tcascade.questions.effects import clearest_effects, signs
from tcascade.questions.eras import CONFIDENT_PROBABILITY, format_era_boundaries, tally
from tcascade.questions.words import capital, counted, listed, named, percent
from tcascade.report import tables
from tcascade.workflow.result import Fit


@dataclass(frozen=True)
class Finding:
    headline: str
    detail: str = ""


def of_view(fit: Fit, nodes: pd.DataFrame, edges: pd.DataFrame | None, where: str = "") -> list[Finding]:
    """The findings that follow the topic or the era that `where` names, from its `nodes` and chosen `edges`."""
    if where and edges is not None and tables.has_too_few_transmissions(edges):
        detail = (
            f"The chosen edges carry {_about(edges.transmissions.sum(), 'transmission')} in all. Describing a "
            f"network or naming a leader takes at least {tables.MIN_VIEW_TRANSMISSIONS}."
        )
        return [Finding(f"There is too little to show{where}.", detail)]
    found = (_edges(fit, edges, where), _leader(fit, nodes, edges, where), _earliest(nodes, where))
    return [finding for finding in found if finding]


def overall(fit: Fit) -> list[Finding]:
    """The findings that are about the whole fit."""
    return [finding for part in (_causes, _effects, _changes, _topics, _pace) if (finding := part(fit))]


def _edges(fit: Fit, edges: pd.DataFrame | None, where: str) -> Finding:
    if edges is None:
        return Finding(
            "This model makes predictions and has no network.",
            "The command tcascade predict says which nodes a cascade is likely to reach.",
        )
    if edges.empty and where:
        return Finding(f"No edge is used{where}.", "None of its adoptions is attributed to a chosen edge.")
    if edges.empty:
        detail = "The data does not show that any particular node follows any other. "
        table = causes(fit)
        others = table[(table.cause != "edges") & (table.share >= MINOR)]
        if len(others):
            detail += f"The model explains the adoptions by {listed(others.label)} instead. "
        return Finding(
            "No edge stands out.", detail + "Weak influence could still show up with more cascades."
        )
    best = edges.nlargest(1, "transmissions").iloc[0]
    linked = pd.concat([edges.source, edges.target]).nunique()
    detail = f"The busiest edge is {best.source} → {best.target}, with {_about(best.transmissions, 'transmission')}. "
    if where and len(edges) > 1:
        detail = (
            f"They carry {_about(edges.transmissions.sum(), 'transmission')} in all, and the count is at least "
            f"one for {(edges.transmissions >= 1).sum():,} of them. {detail}"
        )
    if tables.has_probabilities(fit):
        chance = percent(edges.probability.mean())
        detail += (
            f"If the model is right, {chance} of these edges are expected to be real."
            if len(edges) > 1
            else f"Its posterior probability is {chance}."
        )
    else:
        detail += "This fit is a point estimate, so it does not say how certain each edge is."
    verb = "links" if len(edges) == 1 else "link"
    total = f" of the {len(fit.cascades.nodes):,}" * (linked < len(fit.cascades.nodes))
    return Finding(f"{counted(len(edges), 'edge')} {verb} {linked:,}{total} nodes{where}.", detail)


def _about(count: float, noun: str) -> str:
    return f"about {counted(count, noun)}" if count >= 1 else f"less than one {noun}"


def _leader(fit: Fit, nodes: pd.DataFrame, edges: pd.DataFrame | None, where: str) -> Finding | None:
    column = tables.ranked_columns(nodes)[0]
    best = tables.ranking(nodes, column, 3)
    if column == "given" and (best.empty or best.value[0] < 1 or (edges is not None and edges.empty)):
        return Finding(
            f"No node stands out as a leader{where}.",
            "The data does not single out any node as a cause of other nodes' adoptions.",
        )
    if best.empty:
        return None
    first = best.iloc[0]
    name, after = named(first.node), ""
    if len(best) > 1:
        after = f" It is followed in the ranking by {listed(best.node[1:])}."
    if column == "sources":
        return Finding(
            f"{name} starts the most cascades{where}.", f"It started {first.value:,.0f} of them.{after}"
        )
    detail = f"The model attributes {_about(first.value, 'adoption')} to it"
    detail += (
        f" (90% interval {first.low:,.0f} to {first.high:,.0f})" * bool(first.high > first.low) + "." + after
    )
    if doubt := _doubt(nodes, first) or _unconfirmed(fit):
        return Finding(f"{name} ranks first{where}, but its lead is uncertain.", f"{detail} {doubt}")
    return Finding(f"{name} is the leader{where}.", detail)


def _doubt(nodes: pd.DataFrame, first: pd.Series) -> str:
    """Why the first node may not truly be first."""
    if tables.has(nodes, "rank_high"):
        interval = f"The 90% interval of its rank is {first.rank_low:,.0f} to {first.rank_high:,.0f}."
        return interval if first.rank_high >= 1.5 else ""
    rivals = int((nodes.given_high > first.low).sum()) - 1 if first.high > first.low else 0
    return f"Its interval overlaps with that of {counted(rivals, 'other node')}." if rivals > 0 else ""


def _unconfirmed(fit: Fit) -> str:
    check = (fit.info.get("checks") or {}).get("leaders")
    doubted = check and check["verdict"] != "yes"
    return "The check of the leaders does not confirm the ranking." if doubted else ""


def _earliest(nodes: pd.DataFrame, where: str) -> Finding | None:
    if not tables.has(nodes, "earliness") or (best := tables.ranking(nodes, "earliness", 1)).empty:
        return None
    first = best.iloc[0]
    regular_nodes = nodes[nodes.events >= tables.regular(nodes)]
    if (tie_size := (regular_nodes.earliness == first.value).sum()) > 1:
        return Finding(
            f"{tie_size:,} nodes tie as the earliest adopter{where}.",
            f"On average each adopts before {percent(first.value)} of a cascade's other adopters. "
            "Adopting early is not the same as causing adoptions.",
        )
    detail = f"On average it adopts before {percent(first.value)} of a cascade's other adopters. "
    detail += "Adopting early is not the same as causing adoptions"
    if first.get("given", 0) >= tables.MIN_RANKED_TRANSMISSIONS and pd.notna(first.get("rank")):
        tied_count = (nodes["rank"] == first["rank"]).sum() - 1
        phrase = f"ties with {counted(tied_count, 'other node')} for rank" if tied_count else "ranks number"
        detail += f": by adoptions caused, it {phrase} {first['rank']:,.0f}"
    return Finding(f"{named(first.node)} adopts earliest{where}.", detail + ".")


def _causes(fit: Fit) -> Finding | None:
    table = causes(fit)
    network, others = table.share[table.cause == "edges"].sum(), table[table.cause != "edges"]
    if others.empty:
        return None
    parts = listed(f"{percent(row.share)} to {row.label}" for row in table.itertuples())
    detail = f"Of all adoptions, the model attributes {parts}."
    if network >= MINOR and fit.edges().empty:
        detail += " The network's share is spread over many pairs, none of which is a likely edge by itself."
    if table.cause[0] in ("edges", "unexplained"):
        return Finding(f"The network explains {percent(network)} of adoptions.", detail)
    return Finding(capital(f"more adoptions are due to {table.label[0]} than to the network."), detail)


def _effects(fit: Fit) -> Finding | None:
    if not fit.info.get("effects"):
        return None
    if not (clear := signs(fit.effects()).abs().sum()):
        return Finding("No covariate has a clear effect.", clearest_effects(fit))
    return Finding(
        f"The covariates have {counted(clear, 'clear effect')}.",
        f"An effect is clear if its 90% interval leaves out a ratio of 1. {clearest_effects(fit)}",
    )


def _changes(fit: Fit) -> Finding | None:
    if not fit.info.get("eras"):
        return None
    changes, boundaries = fit.changes(), format_era_boundaries(fit)
    if changes.empty:
        return Finding(f"No edge is likely to have changed at {boundaries}.")
    confident = changes.change[changes.probability >= CONFIDENT_PROBABILITY].tolist()
    threshold = f"a probability of at least {percent(CONFIDENT_PROBABILITY)}"
    if confident:
        headline = f"{tally(confident)} at {boundaries}, with {threshold}."
    else:
        headline = f"No change at {boundaries} has {threshold}."
    low, high = _compute_count_interval(changes.probability.to_numpy())
    return Finding(
        headline,
        f"Counting every change that is at least as likely as not, {tally(changes.change.tolist())}. "
        f"The expected number of real changes among these is {changes.probability.sum():,.0f} "
        f"(90% interval {low:,} to {high:,} if they are independent, and wider if they are correlated).",
    )


def _compute_count_interval(probabilities: Array) -> tuple[int, int]:
    """Return the normal 90% interval of a sum of independent Bernoulli variables with these `probabilities`."""
    margin = NormalDist().inv_cdf(0.95) * np.sqrt((probabilities * (1 - probabilities)).sum())
    low, high = np.clip(probabilities.sum() + np.array([-margin, margin]), 0, len(probabilities)).round()
    return int(low), int(high)


def _topics(fit: Fit) -> Finding | None:
    candidates, count = fit.estimate.candidates, len(fit.cascades.topic_names)
    if candidates is None or count < 2 or not candidates.chosen.any():
        return None
    if any(f"alpha_{name}" in candidates for name in fit.cascades.topic_names):
        return Finding(
            f"Each edge has its own rate in each of the {count} topics.",
            "The network and its leaders can therefore differ from one topic to another.",
        )
    return Finding(
        f"All {count} topics share one network.",
        "An edge has the same rate in every topic. Topics differ only in how often their cascades use each edge.",
    )


def _pace(fit: Fit) -> Finding | None:
    data = fit.watched
    delays = data.time[data.adopted]
    if not len(delays):
        return None
    half, most = (times.spoken(data, time) for time in np.quantile(delays, [0.5, 0.9]))
    return Finding(
        f"Half of the adoptions come within {half}.",
        f"That time is measured from the start of each cascade. Nine in ten adoptions come within {most}.",
    )
