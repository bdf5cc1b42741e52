"""Thematic interest and activity, counted in the training cascades."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from tcascade.arrays import Array, batches, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.models.graph.exposure import Cases, exposures, keys_of
from tcascade.models.graph.process import under
from tcascade.models.graph.values import Context
from tcascade.text.words import Vocabulary

THETA_W = 0.5
THETA_S_STEP = 0.05


def learn(cascades: Cascades, graph: Array) -> Context:
    context: Context = {}
    if cascades.text is not None and any(cascades.text):
        context = {f"words.{name}": array for name, array in Vocabulary.learn(cascades.text).arrays().items()}
    elif cascades.topics is not None:
        context = {"n_topics": np.array(cascades.topics.shape[1])}
    n = len(cascades.nodes)
    took_part = sparse.csr_matrix(
        (np.ones(len(cascades.node)), (cascades.node, cascades.cascade)), (n, len(cascades))
    )
    sums = took_part @ _content(context, cascades)  # a cosine does not tell a sum from a mean
    context |= {"profile_data": sums.data, "profile_indices": sums.indices, "profile_indptr": sums.indptr}
    context["profile_shape"] = np.array(sums.shape)
    cases = exposures(cascades, graph).cases
    context["exposed"] = np.bincount(cases.node, _was_exposed(cases), n)
    context["passed"] = np.bincount(cases.node, _passed_on(cases), n)
    interest = Features(context, cascades).interest(cases, True)[_was_exposed(cases)]
    context["theta_s"] = np.array(search_theta_s(interest, _passed_on(cases)[_was_exposed(cases)]))
    context["mean_interest"] = np.array(interest.mean() if len(interest) else 0.0)
    return context


def _passed_on(cases: Cases) -> Array:
    return np.isfinite(cases.time)


def _was_exposed(cases: Cases) -> Array:
    """A node that was never there to be reached did not refuse."""
    return (cases.end > cases.begin) | _passed_on(cases)


def search_theta_s(interest: Array, passed: Array) -> float:
    """The first threshold above which most pass on; if there is none, the one with the largest share."""
    thresholds = np.arange(round(1 / THETA_S_STEP) + 1) * THETA_S_STEP
    above = [passed[interest >= threshold] for threshold in thresholds]
    shares = np.array([each.mean() if len(each) else 0.0 for each in above])
    return round(float(thresholds[np.argmax(shares > 0.5 if shares.max() > 0.5 else shares)]), 2)


def _content(context: Context, cascades: Cascades) -> sparse.csr_matrix:
    """The kind of content that the fit was trained on; a cascade without it has an empty vector."""
    if words := under("words.", context):
        text = np.full(len(cascades), "") if cascades.text is None else cascades.text
        return sparse.csr_matrix(Vocabulary.restore(words).counts(text), dtype=float)
    if "n_topics" in context and cascades.topics is not None:
        return sparse.csr_matrix(cascades.topics)
    return sparse.csr_matrix((len(cascades), int(context.get("n_topics", 0))))


def _squares(matrix: sparse.csr_matrix) -> Array:
    return np.asarray(matrix.multiply(matrix).sum(1)).ravel()


def _cosine(dot: Array, profile: Array, content: Array) -> Array:
    return (dot / np.sqrt(np.maximum(profile * content, 1e-300))).clip(0, 1)


def activity(context: Context) -> Array:
    exposed, passed = context["exposed"], context["passed"]
    return np.where(exposed > 0, passed / np.maximum(exposed, 1), passed.sum() / max(exposed.sum(), 1))


@dataclass(frozen=True, eq=False)
class Features:
    """The features of some cascades. Those of a training cascade leave its own outcome out."""

    context: Context
    cascades: Cascades

    @cached_property
    def content(self) -> sparse.csr_matrix:
        return _content(self.context, self.cascades)

    @cached_property
    def profiles(self) -> sparse.csr_matrix:
        parts = tuple(self.context[f"profile_{part}"] for part in ("data", "indices", "indptr"))
        return sparse.csr_matrix(parts, tuple(self.context["profile_shape"]))

    def of(self, cases: Cases, training: bool) -> tuple[Array, Array]:
        """Each case's interest less θs, and its activity less θw."""
        interest = self.interest(cases, training) - self.context["theta_s"]
        return interest, self.activity(cases, training) - THETA_W

    def of_all_nodes(self) -> tuple[Array, Array]:
        """The same for new cascades, by cascade and node, and by node."""
        dot = (self.content @ self.profiles.T).toarray()
        interest = _cosine(dot, _squares(self.profiles), _squares(self.content)[:, None])
        return interest - self.context["theta_s"], activity(self.context) - THETA_W

    def interest(self, cases: Cases, training: bool) -> Array:
        dot, offsets = np.zeros(len(cases)), offsets_of(cases.cascade, len(self.cascades))
        if not self.content.nnz:
            return dot
        for batch in batches(np.diff(offsets) + 1000, 200_000):  # at most 200 cascades, by their own nodes
            rows = slice(offsets[batch.start], offsets[batch.stop])
            nodes, node = np.unique(cases.node[rows], return_inverse=True)
            dot[rows] = (self.profiles[nodes] @ self.content[batch].T).toarray()[
                node, cases.cascade[rows] - batch.start
            ]
        profile, content = _squares(self.profiles)[cases.node], _squares(self.content)[cases.cascade]
        if training:
            own = _passed_on(cases)
            rest = profile[own] - 2 * dot[own] + content[own]
            dot[own] = np.where(rest > 1e-12 * profile[own], dot[own] - content[own], 0)
            profile[own] = rest
        return _cosine(dot, profile, content)

    def activity(self, cases: Cases, training: bool) -> Array:
        if not training:
            return activity(self.context)[cases.node]
        own = exposures(self.cascades, self.context["graph"]).cases
        keys, own_keys = (keys_of(self.cascades, each.cascade, each.node) for each in (cases, own))
        counts, totals = [], []
        for name, added in ("passed", _passed_on(own)), ("exposed", _was_exposed(own)):
            counts.append(self.context[name][cases.node] - np.isin(keys, own_keys[added]))
            totals.append(self.context[name].sum() - np.bincount(own.cascade, added, len(self.cascades)))
        pooled = (totals[0] / np.maximum(totals[1], 1))[cases.cascade]
        return np.where(counts[1] > 0, counts[0] / np.maximum(counts[1], 1), pooled)
