"""Who began a cascade: a conditional logit over the suspects, learned by hiding the starts of training cascades."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.data.read import as_cascades
from tcascade.errors import InputError
from tcascade.hazard.origin import shifted
from tcascade.models.counting import members
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions.asking import at_least
from tcascade.questions.conforming import conform
from tcascade.questions.suspects import KINDS, SEEN, SUSPECTS, UNLISTED, Suspects
from tcascade.questions.words import counted, percent

HELD_BACK = 1 / 3  # of the training cascades, the latest
BATCH = 30_000  # events
BAYES = ["starts", "network"]  # a prior and a likelihood, whose weights are 1 unless the data says otherwise
INTERCEPTS = ["seen", "newcomer", "unlisted"]


def origin(fit: Fitted, cascades: Any, top: int, missed: bool) -> pd.DataFrame:
    at_least(1, top=top)
    given = as_cascades(cascades)
    new, count = conform(fit, given), max(top, SUSPECTS)
    if not len(new.node):
        raise InputError("the fit knows none of the nodes in these events")
    if unknown := len(given.node) - len(new.node):
        log.warning("Left out: %s of nodes unknown to the fit", counted(unknown, "event"))
    weights, shares = _learn(fit)
    suspects, parts = Suspects(fit, fit.cascades), []
    for part in batches(new.sizes + 1, BATCH):
        scores = (suspects.table(new.select(part), count, missed=missed) @ weights).reset_index(name="score")
        parts.append(scores.assign(cascade=scores["cascade"] + part.start))
    table = pd.concat(parts, ignore_index=True)
    cascade, kind = table["cascade"].to_numpy(), table["kind"].to_numpy()
    odds = np.exp(_log_softmax(table["score"].to_numpy(), cascade)) / shares[kind]

    # Nothing is known of a first node that is new to the fit, but how often a first node is the origin.
    strange = given.is_source & (pd.Index(new.nodes).get_indexer(pd.Index(given.nodes)) < 0)[given.node]
    each = 1 / np.bincount(given.cascade, given.is_source)[given.cascade[strange]]
    strangeness = np.bincount(given.cascade[strange], each, len(new))
    by_kind = np.bincount(cascade * len(KINDS) + kind, odds, len(new) * len(KINDS)).reshape(len(new), -1)
    shares = _shares(by_kind[strangeness == 0], shares * (np.array(KINDS) != SEEN) if missed else shares)
    if not missed:
        log.info(
            "The start seems to have been seen in %s of these cascades; if it was in none, give --missed",
            percent(shares[SEEN]),
        )
    chance = odds * shares[kind] * ((1 - shares[SEEN] * strangeness) / (by_kind @ shares))[cascade]
    found = pd.DataFrame(
        {
            "cascade": np.append(cascade, given.cascade[strange]),
            "node": np.append(new.nodes[table["node"]], given.nodes[given.node[strange]]),
            "probability": np.append(chance * (table["node"] != UNLISTED), shares[SEEN] * each),
        }
    )
    found = found[found["probability"] > 0].sort_values(["cascade", "probability"], ascending=[True, False])
    found = found.groupby("cascade").head(top).reset_index(drop=True)
    return found.assign(cascade=new.names[found["cascade"]])


def _learn(fit: Fitted) -> tuple[pd.Series, Array]:
    """The features' weights, and the share of each kind of origin in the cascades that taught them."""
    data = fit.cascades
    order = np.argsort(data.origin, kind="stable")[::-1]
    order = order[np.bincount(data.cascade, ~data.is_source, len(data))[order] > 0]
    held = order[: int(len(order) * HELD_BACK) + 1]
    past = np.setdiff1d(np.arange(len(data)), held)
    held = held[:: data.sizes[held].sum() // BATCH + 1]
    twice = data.select(np.tile(held, 2))
    table = Suspects(fit, data.select(past)).table(_hidden(twice, len(held)), trained=True)
    cascade, node, kind = (table.index.get_level_values(name).to_numpy() for name in table.index.names)
    truth = members(twice, twice.is_source)[cascade, node] > 0
    truth[node == UNLISTED] = np.bincount(cascade, truth & (node != UNLISTED)) == 0
    truth = truth / np.bincount(cascade, truth)[cascade]
    features, centre = table.to_numpy(), table.columns.isin(BAYES).astype(float)

    def loss(weights: Array) -> tuple[float, Array]:
        logs, shift = _log_softmax(features @ weights, cascade), weights - centre
        return shift @ shift / 2 - truth @ logs, shift + (np.exp(logs) - truth) @ features

    # Free signs let like features cancel each other, in ways that do not last from one period to the next.
    bounds = [(None if name in INTERCEPTS else 0, None) for name in table.columns]
    weights = minimize(loss, centre, jac=True, bounds=bounds).x
    counts = np.bincount(kind, truth, len(KINDS)) + 1
    return pd.Series(weights, table.columns), counts / counts.sum()


def _hidden(cascades: Cascades, count: int) -> Cascades:
    """With the first `count` cascades as they would have been recorded without their sources."""
    rest = cascades.keep(~cascades.is_source | (cascades.cascade >= count), None)
    return shifted(rest, -rest.time[rest.offsets[:-1]])


def _log_softmax(scores: Array, cascade: Array) -> Array:
    """Within each `cascade`, which is sorted."""
    scores = scores - np.maximum.reduceat(scores, np.flatnonzero(np.diff(cascade, prepend=-1)))[cascade]
    return scores - np.log(np.bincount(cascade, np.exp(scores)))[cascade]


def _shares(likelihoods: Array, prior: Array) -> Array:
    """The share of each kind of origin in a file, by EM. The `prior` counts as one cascade of each kind would."""
    shares = prior = prior / prior.sum()
    for _ in range(200):
        counts = shares * ((1 / (likelihoods @ shares)) @ likelihoods) + len(prior) * prior
        shares = counts / counts.sum()
    return shares
