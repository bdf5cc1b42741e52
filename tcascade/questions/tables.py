"""A fit's tables of edges, nodes, groups and parents."""

from typing import Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array, sum_by
from tcascade.errors import InputError
from tcascade.inference.intervals import count_interval
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions.asking import ENDS, at_least, check_share, topic_index, with_names
from tcascade.questions.conforming import conform
from tcascade.questions.eras import era_at
from tcascade.registry.model import Process

COLUMNS = ["source", "target", "probability", "transmissions", "rate"]
GROUP_COLUMNS = ["group", "share", "nodes", "cascades", "top_nodes", "top_cascades", "topic"]


def edges(
    fit: Fitted,
    top: int | None = None,
    *,
    min_probability: float | None = None,
    fdr: float | None = None,
    topic: str | None = None,
    at: object = None,
) -> pd.DataFrame:
    at_least(0, top=top)
    table = _era(fit, topic, at)[0]
    if table is None:
        return pd.DataFrame(columns=COLUMNS)
    if min_probability is not None or fdr is not None:
        table = _surest(table, min_probability, fdr)
    elif top is None:
        table = table[table["chosen"]]
    if topic is not None:
        own = _topic_edges(fit, topic).set_index(ENDS)
        table = table.filter(regex="^(?!alpha_)").set_index(ENDS).assign(**own).reset_index()
        table = table.sort_values(["chosen", "transmissions"], ascending=False, kind="stable")
    if top is not None and top > len(table) and min_probability is None and fdr is None:
        log.info("There are only %s candidate edges", f"{len(table):,}")
    table = table[:top].drop(columns=["chosen", "variance"], errors="ignore").reset_index(drop=True)
    return with_names(fit, table)


def _era(fit: Fitted, topic: str | None, at: object) -> tuple[pd.DataFrame | None, float, float]:
    if at is None:
        return fit.estimate.candidates, -np.inf, np.inf
    if topic is not None:
        raise InputError("give --topic or --at, not both")
    return era_at(fit, at)


def _surest(table: pd.DataFrame, min_probability: float | None, fdr: float | None) -> pd.DataFrame:
    check_share("--min-probability", min_probability)
    check_share("--fdr", fdr)
    if table["probability"].isna().any():
        raise InputError("this fit gives its edges no probabilities; use --top, or fit with --method gibbs")
    # Sure edges leave room under an `fdr`, which edges that are probably false must not fill.
    least = 0.5 if min_probability is None else min_probability
    table = table[table["probability"] >= least].sort_values("probability", ascending=False, kind="stable")
    false = np.cumsum(1 - table["probability"].to_numpy()) / np.arange(1, len(table) + 1)
    return table if fdr is None else table[false <= fdr]


def _explaining(fit: Fitted, what: str) -> Process:
    if not fit.process.explains:
        raise InputError(f"only hazard models tell {what}, and {fit.model.name} is not one")
    return fit.process


def topic_weights(fit: Fitted, topic: str) -> tuple[Array, int | None]:
    """Each cascade's share of a topic or of a plugin's own feature, and the rate that belongs to it, if any."""
    features, data = _explaining(fit, "topics apart").rate_features(), fit.cascades
    if topic in features:
        return features[topic], list(features).index(topic)
    k = topic_index(fit, topic)
    if data.topics is None:
        raise InputError("this fit has preferences but no topics: fit with --topics or --text")
    return data.topics[:, k], k if tuple(features) == data.topic_names else None


def _topic_edges(fit: Fitted, topic: str) -> pd.DataFrame:
    weights, feature = topic_weights(fit, topic)
    if feature is None:
        log.info("Each edge has the same rate in every topic, so only the transmissions depend on the topic")
    return fit.process.topic_edges(weights, feature)


def nodes(fit: Fitted, topic: str | None = None, at: object = None) -> pd.DataFrame:
    data, n = fit.cascades, len(fit.cascades.nodes)
    links, start, end = _era(fit, topic, at)
    time = data.absolute_time
    counted = data.studied & (time >= start) & (time < end)
    weights = counted if topic is None else counted * topic_weights(fit, topic)[0][data.cascade]
    counts = {
        "events": sum_by(data.node, weights, n),
        "sources": sum_by(data.node, weights * data.is_source, n),
    }
    table = pd.DataFrame(
        {"node": data.nodes} | {name: x if topic else x.astype(int) for name, x in counts.items()}
    )
    if topic is None and links is fit.estimate.candidates and fit.estimate.nodes is not None:
        table = pd.concat([table, fit.estimate.nodes], axis=1)
    links = links if topic is None else _topic_edges(fit, topic)
    for name, side in (("given", "source"), ("received", "target")):
        if name not in table and links is not None:
            table[name] = sum_by(links[side].to_numpy(), links["transmissions"].fillna(0).to_numpy(float), n)
            if "variance" in links:
                variance = sum_by(links[side].to_numpy(), links["variance"].to_numpy(), n)
                table[f"{name}_low"], table[f"{name}_high"] = count_interval(table[name].to_numpy(), variance)
    return table.sort_values(
        "given" if "given" in table else "events", ascending=False, kind="stable", ignore_index=True
    )


def ranked_leaders(fit: Fitted) -> pd.DataFrame:
    """The rows of `Fit.nodes` that have an edge of their own, and caused at least one adoption."""
    table, links = nodes(fit), fit.estimate.candidates
    if "given" not in table or links is None:
        return table[:0]
    senders = pd.Index(fit.cascades.nodes[links["source"][links["chosen"]].unique()])
    has_edge = senders.get_indexer(pd.Index(table["node"])) >= 0  # `isin` is far slower on text
    return table[has_edge & (table["given"] >= 1)].reset_index(drop=True)


def parents(fit: Fitted, cascades: Any) -> pd.DataFrame:
    return _explaining(fit, "who reached whom").parents(
        fit.cascades if cascades is None else conform(fit, cascades)
    )


def groups(fit: Fitted) -> pd.DataFrame:
    table = fit.process.groups()
    if table is None or table.empty:
        return pd.DataFrame(columns=GROUP_COLUMNS)
    return table
