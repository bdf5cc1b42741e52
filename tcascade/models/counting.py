"""Counting rules for whom a cascade reaches."""

from __future__ import annotations

import numpy as np
import scipy  # which loads its parts when they are first used

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.models.reach.content import Content

NEIGHBOURS = 50


class Counting:
    """Each rule averages the outcomes of the training cascades that resemble a new one in some way."""

    def __init__(self, training: Cascades) -> None:
        self._training = training
        self._content = None if training.text is None and training.topics is None else Content(training)
        self._sources = members(training, training.is_source).T.tocsr()
        self._everyone = members(training, training.time >= 0).T.tocsr()
        self._followers = followers(training)

    def probabilities(self, begun: Cascades, horizon: float) -> dict[str, Array]:
        """By rule, a (cascades, nodes) array of the chance of being reached by the age of `horizon`."""
        training, sources = self._training, members(begun, begun.is_source)
        reached = members(training, ~training.is_source & (training.time <= horizon))
        popularity = (reached.sum(axis=0) + 0.5) / (len(training) + 1)
        weights = {"same source": sources @ self._sources, "source took part": sources @ self._everyone}
        for name, likeness in zip(
            ("text", "topics"), self._content.likeness(begun) if self._content else (), strict=False
        ):
            if getattr(training, name) is not None:
                weights[f"similar {name}"] = _nearest(likeness)
        rules = {"popularity": np.broadcast_to(popularity, (len(begun), len(popularity)))}
        for name, weight in weights.items():
            rules[name] = ((weight @ reached).toarray() + popularity) / (weight.sum(axis=1)[:, None] + 1)
        return rules | {"their mean": np.mean(list(rules.values()), axis=0)}

    def next_scores(self, begun: Cascades) -> dict[str, Array]:
        """The same rules as rankings of who is next, and one that knows the order so far."""
        rules = self.probabilities(begun, np.inf)
        latest = members(begun, begun.time == begun.end[begun.cascade])
        return rules | {"followed the latest": (latest @ self._followers).toarray() + rules["popularity"]}


def members(cascades: Cascades, weights: Array) -> scipy.sparse.csr_array:
    """By cascade and node, a weight for each event."""
    at = np.flatnonzero(weights)
    where, shape = (cascades.cascade[at], cascades.node[at]), (len(cascades), len(cascades.nodes))
    return scipy.sparse.csr_array((weights[at].astype(float), where), shape)


def followers(cascades: Cascades) -> scipy.sparse.csr_array:
    """By node, how often each other node came next."""
    follows = np.flatnonzero(np.diff(cascades.cascade) == 0)
    pairs, n = (cascades.node[follows], cascades.node[follows + 1]), len(cascades.nodes)
    return scipy.sparse.csr_array((np.ones(len(follows)), pairs), (n, n))


def _nearest(likeness: Array) -> scipy.sparse.csr_array:
    cut = max(likeness.shape[1] - NEIGHBOURS, 0)
    return scipy.sparse.csr_array(likeness**2 * (likeness >= np.partition(likeness, cut)[:, [cut]]))
