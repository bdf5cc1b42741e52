"""The latent groups as a table: how much each explains, and who and what belongs to it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.hazard.network import Tastes

TOP = 5
ALIKE = 0.8  # the correlation from which two groups are shown as one
RAISED = 1.5  # times the appeal of the average topic mix, for a topic to be named


def group_table(tastes: Tastes, training: Cascades, adopted: Array) -> pd.DataFrame:
    """`adopted` marks the events that the fit explains. A group that explains less than one has died out."""
    tastes = _merged(tastes)
    alive = np.argsort(-tastes.events, kind="stable")[: np.count_nonzero(tastes.events >= 1)]
    table = {"group": np.arange(1, len(alive) + 1), "share": tastes.events[alive] / max(adopted.sum(), 1)}
    members = {
        "nodes": _members(tastes.membership, tastes.events, training.node[adopted], training.nodes, alive),
        "cascades": _members(tastes.appeal, tastes.events, training.cascade[adopted], training.names, alive),
    }
    table |= {name: np.array([len(each) for each in ids], int) for name, ids in members.items()}
    table |= {
        f"top_{name}": np.array(["; ".join(each[:TOP]) for each in ids], object)
        for name, ids in members.items()
    }
    table["topic"] = np.full(len(alive), "", object)
    if tastes.by_topic is not None and training.topics is not None:
        lift = tastes.by_topic[:, alive] / (training.topics.mean(0) @ tastes.by_topic[:, alive])
        # The appeal to a group cannot be many times its average in a topic that most cascades have.
        named = lift.max(0) >= np.minimum(
            RAISED, (1 + 1 / training.topics.mean(0).clip(0.01, 0.9)[lift.argmax(0)]) / 2
        )
        table["topic"][named] = np.array(training.topic_names, object)[lift.argmax(0)][named]
    return pd.DataFrame(table)


def _merged(tastes: Tastes) -> Tastes:
    """A chain can split one group in two, which then have the same nodes or the same cascades."""
    from scipy.sparse.csgraph import connected_components

    with np.errstate(invalid="ignore", divide="ignore"):
        alike = (
            np.fmax(*(np.corrcoef(np.sqrt(each).T) for each in (tastes.membership, tastes.appeal))) > ALIKE
        )
    count, label = connected_components(np.atleast_2d(alike))
    into = np.eye(count)[label] * tastes.events[:, None]

    def joined(values: Array) -> Array:
        return values / np.maximum(values.mean(0), 1e-300) @ into

    membership, appeal = joined(tastes.membership), joined(tastes.appeal)
    by_topic = None if tastes.by_topic is None else joined(tastes.by_topic)
    return replace(tastes, membership=membership, appeal=appeal, by_topic=by_topic, events=into.sum(0))


def _members(weights: Array, events: Array, owners: Array, ids: Array, groups: Array) -> list[Array]:
    """For each group, those that owe it more of their adoptions than any other, by how many they owe it."""
    owed = weights * (events / np.maximum(weights.sum(0), 1e-300))
    count = np.bincount(owners, minlength=len(ids)) * owed.max(1) / np.maximum(owed.sum(1), 1e-300)
    order = np.argsort(-count, kind="stable")[: np.count_nonzero(count)]
    main = owed.argmax(1)[order]
    return [ids[order[main == k]] for k in groups]
