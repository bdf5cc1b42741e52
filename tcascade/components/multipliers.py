"""The built-in multipliers. `registry.term` shows where each stands in the hazard."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tcascade.arrays import Array
from tcascade.data.shuffling import traded
from tcascade.registry.component import Parameter
from tcascade.registry.term import Multiplier

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades

MOST_GROUPS = 40
PERIODS = 12
ORIGIN_LEAD = 30.0  # a node that is first this many times as often as chance allows is an origin at even odds
ORIGIN_CHANCE = 0.1  # where origins lead most cascades, this much is enough to count as one


class Groups(Multiplier):
    """Shared taste: latent groups of nodes, and how much each cascade appeals to each group.

    `shape` and `mean` are the priors of a group's appeal. Groups that the data does not need die out, so
    `most` only has to be well above their number.
    """

    name = slot = "groups"
    parameters = {"most": Parameter()}
    shape = Parameter(median=0.3, spread=1.5)
    mean = Parameter(median=0.3, spread=3.0)
    membership = Parameter(median=0.5, spread=1.5)
    """The shape of the nodes' memberships, whose mean is 1."""
    topics = Parameter(median=3.0, spread=2.0)
    """The shape of the factor, of mean 1, by which a topic raises its cascades' appeal to a group."""

    def setup(self, training: Cascades, tick: float) -> bool:
        nodes, cascades = len(training.nodes), len(training)
        most = max(int(min(MOST_GROUPS, nodes / 3, cascades / 10, count_events_per_node(training))), 1)
        self.count = int(self.values.get("most", 0)) or (
            most if most <= 4 else min(2 + 2 * _directions(training, most), most)
        )
        return True


class Virality(Multiplier):
    """Cascades differ in how catching they are: a frailty on their edges' hazards."""

    name, slot = "virality", "frailty"
    least_shape = (
        1.0  # with less, a few cascades could carry an edge, and all the others not count against it
    )
    channels = Parameter(median=2.0, spread=1.5)
    """The shape of the frailty that each channel has for itself, unless the taste multiplies it."""
    shape = Parameter(median=10.0, spread=2.0)


class Activity(Multiplier):
    """Each node is more active in some periods than in others."""

    name = slot = "activity"
    shape = Parameter(median=10.0, spread=2.0)

    def setup(self, training: Cascades, tick: float) -> bool:
        origins = training.origin[training.cascade[~training.is_source]]
        self.bounds = np.unique(np.quantile(origins, np.linspace(0, 1, PERIODS + 1), method="lower"))
        self.bounds[-1] = training.origin.max()
        return len(self.bounds) > 2

    def periods(self, cascades: Cascades) -> Array:
        """By the cascades' starts. One that begins after all the training data is one past the last."""
        inside = np.searchsorted(self.bounds[1:-1], cascades.origin, "right")
        return (inside + (cascades.origin > self.bounds[-1])).astype(np.int32)


class SourceEffect(Multiplier):
    """One factor on a node's edges in the cascades that it began."""

    name, slot = "source-effect", "source_effect"
    shape = Parameter(median=2.0, spread=0.0)


class Adoption(Multiplier):
    """The covariates of nodes and of cascades raise or lower the hazard of adopting with no particular parent."""

    name, slot = "covariates", "adoption"
    centre: Array = np.empty(0)  # of the cascades' covariates
    effects: Array = np.empty(0)

    def setup(self, training: Cascades, tick: float) -> bool:
        return bool({"node", "cascade"} & set(training.covariates))

    def weights(self, cascades: Cascades) -> Array:
        """Of each cascade's baseline. A covariate that is unknown counts as average."""
        if cascades.cascade_covariates is None or not len(self.effects):
            return np.ones(len(cascades))
        values = np.column_stack(list(cascades.cascade_covariates.expanded().values()))
        return np.exp(np.nan_to_num(values - self.centre) @ self.effects)


class Origins(Multiplier):
    """A heuristic for data in which a few accounts begin most of the cascades, as news outlets do.

    Such an origin's audience looks just like a group with a taste for its cascades, and no likelihood can tell
    the two apart. So tastes are turned off in its cascades, and the audience counts as edges. That leaves
    nothing to absorb what its followers have in common, so an edge from any other node has its odds cut by
    `PriorConfig.follower_odds`.
    """

    name = slot = "origins"

    def setup(self, training: Cascades, tick: float) -> bool:
        origin, later = origin_chance(training) >= ORIGIN_CHANCE, ~training.is_source
        self.outside = 1.0 - origin
        led = self.weights(training)[training.cascade] == 0
        # Nodes that are merely quick turn up in each other's cascades as often as chance has it, and origins do not.
        share = np.bincount(training.node, minlength=len(origin)) * origin / len(later)
        own = np.bincount(training.cascade, share[training.node] * ~later, len(training))
        by_chance = (share.sum() - own)[training.cascade][led & later].sum()
        apart = origin[training.node[led & later]].sum() <= by_chance / 3 + 1e-9
        counted = later & (training.cascade != training.sizes.argmax())  # so that no one cascade decides
        return bool(apart and (led & counted).sum() > counted.sum() / 2)

    def weights(self, cascades: Cascades) -> Array:
        """Of each cascade's baseline: the least among its sources'."""
        weights, first = np.ones(len(cascades)), cascades.is_source
        np.minimum.at(weights, cascades.cascade[first], self.outside[cascades.node[first]])
        return weights


def count_events_per_node(data: Cascades) -> int:
    """The limit on a term's unknowns for each node, so that they never outnumber the events."""
    return len(data.node) // int(np.count_nonzero(np.bincount(data.node)))


def _directions(data: Cascades, most: int) -> int:
    """Horn's parallel analysis: the singular values of who took part in what that shuffled data does not reach."""
    from scipy import sparse

    rng, shape = np.random.default_rng(0), (len(data), len(data.nodes))  # a summary, so no seed may change it
    sizes, counts = data.sizes, np.bincount(data.node, minlength=shape[1])

    def spectrum(node: Array) -> Array:
        weight = ((sizes[data.cascade] + sizes.mean()) * (counts[node] + counts.mean())) ** -0.5
        matrix = sparse.csr_array((weight.astype(np.float32), node, data.offsets), shape)
        vectors = rng.standard_normal((shape[1], min(most // 2 + 6, *shape)), np.float32)
        for _ in range(3):
            vectors = np.linalg.qr(matrix.T @ (matrix @ (matrix.T @ (matrix @ vectors))))[0]
        return np.sqrt(np.abs(np.linalg.eigvalsh((reduced := matrix @ vectors).T @ reduced)))[::-1]

    # A plain shuffle is quicker, but puts a node in a cascade twice unless cascades are small.
    small = sizes @ sizes / len(data.node) < shape[1] / 200
    real, shuffled = spectrum(data.node), spectrum(rng.permutation(data.node) if small else traded(data, rng))
    return int((real[1:] > shuffled[1:2]).sum())


def origin_chance(data: Cascades) -> Array:
    """From 0 to 1: how plainly each node is an origin of content, and not just a quick follower.

    Its *lead* is the Mantel-Haenszel odds ratio of its being first, against any other node of the same
    cascades, with one more cascade of its usual size in which it was not.
    """
    n, sizes, first = len(data.nodes), data.sizes[data.cascade], data.is_source
    chance = np.bincount(data.cascade, first, len(data))[data.cascade] / sizes
    ahead, behind, events, followers = (
        np.bincount(data.node, each, n)
        for each in (first * (1 - chance), ~first * chance, chance < 1, 1 / chance)
    )
    lead = ahead / (behind + np.minimum(np.maximum(events, 1) / np.maximum(followers, 1), 1))
    return lead**2 / (lead**2 + ORIGIN_LEAD**2)
