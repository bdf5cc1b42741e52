"""The parts of a fit that are small enough to show."""

import heapq
from itertools import pairwise

import numpy as np
import pandas as pd

from tcascade.arrays import Array, offsets_of
from tcascade.questions.asking import ENDS
from tcascade.questions.eras import era_at
from tcascade.questions.times import Unit, unit_for, written
from tcascade.workflow.result import Fit

DOUBTFUL = 0.1  # less probable edges are never shown
NEGLIGIBLE = 0.01  # less than this is rounding error, and earns no place in a ranking
HEAD_START, NAMED, REGULAR = 3, 3, 10
MIN_VIEW_TRANSMISSIONS = 10  # a topic or an era with fewer has no interpretable network
MIN_RANKED_TRANSMISSIONS = 1  # the order of nodes that gave fewer is noise
# A topic labels a group only if it has this many cascades, and this share of the group's cascade count.
MIN_LABEL_CASCADE_COUNT, MIN_LABEL_CASCADE_SHARE = 10, 0.25


def has_network(fit: Fit) -> bool:
    return fit.estimate.candidates is not None


def has_probabilities(fit: Fit) -> bool:
    candidates = fit.estimate.candidates
    return candidates is not None and has(candidates, "probability")


def showable_edges(fit: Fit, topic: str | None = None, at: str | None = None) -> pd.DataFrame:
    """The chosen edges, and under a posterior the doubtful ones too. A topic has those that it used."""
    candidates = fit.estimate.candidates if at is None else era_at(fit, at)[0]
    assert candidates is not None
    chosen = candidates[candidates.chosen]
    least = chosen.probability.to_numpy().min(initial=DOUBTFUL) if has_probabilities(fit) else None
    edges, names = fit.edges(min_probability=least, topic=topic, at=at), pd.Index(fit.cascades.nodes)
    pairs = pd.MultiIndex.from_arrays([names.get_indexer(edges[end]) for end in ("source", "target")])
    edges["chosen"] = pairs.isin(pd.MultiIndex.from_frame(chosen[["source", "target"]]))
    return edges if topic is None else edges[edges.transmissions > 0]


def delay_curve(fit: Fit) -> pd.DataFrame | None:
    """`delay,observed,fitted,transmissions,expected` where there were transmissions, if the model has a kernel."""
    if (curve := fit.process.delay_curve(fit.cascades)) is None:
        return None
    curve = curve[(curve.transmissions >= 0.5) & (curve.observed > 0) & (curve.delay > 0)]
    return curve.assign(expected=curve.transmissions * curve.fitted / curve.observed)


def choose_delay_unit(fit: Fit) -> Unit:
    """Return the unit in which to display the edges' `median_delay`."""
    candidates = fit.estimate.candidates
    if candidates is None or not has(candidates[candidates.chosen], "median_delay"):
        return unit_for(fit.cascades)
    return unit_for(fit.cascades, float(candidates.median_delay[candidates.chosen].median()))


def mark_influence(fit: Fit, links: pd.DataFrame) -> pd.DataFrame:
    """Return `links` with the column `influence`, which is true where the link is also a chosen edge."""
    return links.assign(influence=links.set_index(ENDS).index.isin(fit.edges().set_index(ENDS).index))


def has_too_few_transmissions(edges: pd.DataFrame) -> bool:
    """Return whether a topic's or an era's chosen `edges` exist but carry too little to be interpreted."""
    return not edges.empty and edges.transmissions.sum() < MIN_VIEW_TRANSMISSIONS


def groups(fit: Fit) -> pd.DataFrame:
    """Return the groups that have a main node. `topic` is empty if that topic is too small to label the group."""
    table, data = fit.groups().query("nodes > 0"), fit.cascades
    if table.empty or data.topics is None:
        return table
    topic_sizes = table.topic.map(dict(zip(data.topic_names, data.topics.sum(axis=0), strict=True)))
    min_sizes = np.maximum(MIN_LABEL_CASCADE_COUNT, MIN_LABEL_CASCADE_SHARE * table.cascades)
    return table.assign(topic=table.topic.where(topic_sizes >= min_sizes, ""))


def eras(fit: Fit) -> pd.DataFrame:
    """Each `era`'s name, a time `at` which it holds, its `edges`, and those that `appeared` and `vanished`.

    `first_event` and `last_event` are the times of its first and last studied events, or empty if it has none.
    """
    if not (starts := fit.info.get("eras")):
        return pd.DataFrame(columns=["era", "at"])
    data, changes = fit.cascades, fit.changes()
    cuts = [written(data, each) for each in starts]
    names = [f"before {cuts[0]}", *(f"{a} to {b}" for a, b in pairwise(cuts)), f"from {cuts[-1]}"]
    bounds = [data.origin.min(), *starts, data.absolute_time.max()]
    within = [written(data, (a + b) / 2) for a, b in pairwise(bounds)]
    table = pd.DataFrame({"era": names, "at": within})
    event_times = pd.Series(data.absolute_time[data.studied])
    times_by_era = event_times.groupby(np.searchsorted(starts, event_times, side="right"))
    for column, times in (("first_event", times_by_era.min()), ("last_event", times_by_era.max())):
        table[column] = [written(data, times[index]) if index in times else "" for index in table.index]
    table["edges"] = [len(fit.edges(at=at)) for at in within]
    for change in ("appeared", "vanished"):
        table[change] = [np.nan, *(((changes.era == cut) & (changes.change == change)).sum() for cut in cuts)]
    return table


def strongest(edges: pd.DataFrame, count: int) -> pd.DataFrame:
    """The busiest edges between the busiest nodes, strongest first.

    A hub's further edges count less, so that one star cannot fill the picture.
    """
    edges = edges[edges.transmissions > 0].sort_values("transmissions", ascending=False, kind="stable")
    index, names = pd.factorize(pd.concat([edges.source, edges.target]))
    (source, target), weight = index.reshape(2, -1), edges.transmissions.to_numpy()
    busy = np.bincount(index, np.tile(weight, 2), len(names))
    crowding = 1 + pd.Series(source).groupby(source).cumcount().to_numpy() / 5
    score = weight * np.sqrt(busy[source] * busy[target]) / crowding
    # The findings name the first few leaders, so each gets its best edge in.
    givers, best_edge = np.unique(source, return_index=True)
    named = best_edge[np.argsort(-np.bincount(source, weight)[givers], kind="stable")[:NAMED]]
    score[named] = HEAD_START * score.max(initial=0)
    order = np.argsort(-score, kind="stable")
    return edges.iloc[order[_grown(source[order], target[order], score[order], count)]]


def _grown(source: Array, target: Array, score: Array, count: int) -> list[int]:
    """Edges by falling score, with a head start for those that touch what is already there.

    Without it, the best edges of a large network are scattered pairs.
    """
    ends = np.column_stack([source, target]).ravel()
    touching, offsets = np.argsort(ends, kind="stable") // 2, offsets_of(ends, ends.max(initial=0) + 1)
    waiting = [(-score[edge] / HEAD_START, edge) for edge in range(min(count, len(score)))]
    taken: dict[int, None] = {}
    shown: set[int] = set()
    while waiting and len(taken) < count:
        edge = heapq.heappop(waiting)[1]
        taken[edge] = None
        for node in {source[edge], target[edge]} - shown:
            shown.add(node)
            for other in touching[offsets[node] : offsets[node + 1]][:count].tolist():
                heapq.heappush(waiting, (-score[other], other))
    return list(taken)


def ranking(nodes: pd.DataFrame, column: str, count: int) -> pd.DataFrame:
    """The nodes with the most of `column`, as `value,low,high`; with no interval, all three are the same."""
    best = nodes[nodes[column] > NEGLIGIBLE]
    if column == "earliness":
        best = best[best.events >= regular(nodes)]
    ranked = column == "given" and has(nodes, "rank")
    best = (best.sort_values("rank", kind="stable") if ranked else best.nlargest(count, column))[:count]
    bounds = {end: best.get(f"{column}_{end}", best[column]).fillna(best[column]) for end in ("low", "high")}
    return best.assign(value=best[column], **bounds).reset_index(drop=True)


def has(table: pd.DataFrame, column: str) -> bool:
    return column in table and bool(table[column].notna().any())


def regular(nodes: pd.DataFrame) -> int:
    """How many cascades an early adopter must be in, since one lucky cascade would top the list."""
    return int(min(REGULAR, nodes.events.max()))


def ranked_columns(nodes: pd.DataFrame) -> list[str]:
    """What ranks leaders, followers and any early adopters. A model with no network has only the counts."""
    leading = ["given", "received"] if has(nodes, "given") else ["sources", "events"]
    return leading + ["earliness"] * has(nodes, "earliness")


def topics(fit: Fit, count: int) -> pd.DataFrame:
    """Each of the commonest `topic`s, with its `share` of the cascades and its `words`."""
    data, model = fit.cascades, fit.topic_model
    if data.topics is None:
        return pd.DataFrame(columns=["topic"])
    words = model.words(10).groupby("topic").word.agg(list) if model else {}
    table = pd.DataFrame({"topic": data.topic_names, "share": data.topics.mean(0)})
    table["words"] = [words.get(name, []) for name in data.topic_names]
    return table.sort_values("share", ascending=False, kind="stable", ignore_index=True)[:count]
