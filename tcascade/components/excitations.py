"""The built-in excitations: adoptions follow adoptions, without any one of them being the parent."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from tcascade.arrays import Array
from tcascade.components.kernels import Decay, LogLogistic
from tcascade.components.multipliers import count_events_per_node
from tcascade.registry.kernel import Kernel
from tcascade.registry.term import Excitation

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades

TIME_SCALES = 5
MOST_COMMUNITIES = 16
CLEAR = 3.0  # a ratio of eigenvalues
MEMBERS, LEAST_MEMBERS = 6, 4  # on average and at all; a smaller community could not be told from a few edges


class Crowd(Excitation):
    """Any adoption makes every node likelier for a while, so that edges need not stand in for mere exposure."""

    name, tasted = "crowd", False

    def setup(self, training: Cascades, tick: float) -> bool:
        gaps = np.diff(training.time)[~training.is_source[1:]]
        shortest = tick / 8 or np.quantile(gaps[gaps > 0], 0.1)
        self.scales = np.geomspace(
            shortest,
            np.quantile(training.time[~training.is_source], 0.95),
            TIME_SCALES,
        )
        return True

    def kernels(self) -> list[Kernel]:
        # The last one rises, or a web of edges with a rising kernel would have a shape that the crowd lacks.
        return [
            *(Decay(scale=float(scale)) for scale in self.scales),
            LogLogistic(scale=float(self.scales[-1]), shape=2.5),
        ]


class Shocks(Crowd):
    """Bursts of attention from outside, which adoptions reveal, and which reach the nodes with a taste for them."""

    name, tasted = "shocks", True


class Peers(Excitation):
    """A crowd for each community of nodes that adopt close together, for shocks that reach only one of them.

    On a coarse clock such a shock looks just like edges that act within a tick. So each community then has a
    quick crowd and a slow one, and communities that shade into each other are cut finer.
    """

    name, cause = "peers", "shocks"
    coarse = False

    def setup(self, training: Cascades, tick: float) -> bool:
        self.coarse, self.community = tick > 0, _communities(training, finer=tick > 0)
        if self.community.max() < 1:
            return False
        label = self.community[training.node]
        order = np.lexsort((label, training.cascade))
        same = (
            (np.diff(label[order]) == 0) & (np.diff(training.cascade[order]) == 0) & (label[order][1:] >= 0)
        )
        if not same.any():
            return False
        self.scale = max(float(np.median(np.diff(training.time[order])[same])), tick / 8)
        return self.scale > 0

    def kernels(self) -> list[Kernel]:
        if self.coarse:
            return [Decay(scale=self.scale / 2), Decay(scale=self.scale * 4)]
        return [LogLogistic(scale=self.scale, shape=1.0)]

    def senders(self, nodes: int) -> Array:
        return self.community


def _communities(data: Cascades, finer: bool) -> Array:
    """Spectral clustering of the graph that joins each event's node to those of the two events before it."""
    from scipy import sparse

    n, rng = len(data.nodes), np.random.default_rng(0)  # a summary of the data, so no seed may change it
    most = min(MOST_COMMUNITIES, n // MEMBERS, count_events_per_node(data))
    if most < 2:
        return np.full(n, -1, np.int32)
    node = data.node[np.lexsort((rng.random(len(data.node)), data.time, data.cascade))]
    later = [np.flatnonzero(data.cascade[back:] == data.cascade[:-back]) + back for back in (1, 2)]
    ends = node[np.concatenate(later)], node[np.concatenate([later[0] - 1, later[1] - 2])]
    graph = sparse.csr_array((np.ones(len(ends[0]), np.float32), ends), (n, n))
    degree = (graph := graph + graph.T).sum(1)
    # Regularised, as in Qin and Rohe, or the leading vectors would pick out single rare nodes.
    scale = sparse.diags_array(1 / np.sqrt(degree + degree.mean()))
    graph = scale @ graph @ scale
    vectors = rng.standard_normal((n, min(most + 4, n)), np.float32)
    for _ in range(4):
        for _ in range(6):
            vectors = graph @ vectors + vectors / 4
        vectors = np.linalg.qr(vectors)[0]
    values, turn = np.linalg.eigh(vectors.T @ (graph @ vectors))
    noise = 2 * np.sqrt(degree @ degree / degree.sum()) / (degree @ degree / degree.sum() + degree.mean())
    count = int((values > noise).sum())
    # Communities that stand well clear of the next direction are the real ones, and splitting them only adds noise.
    blurred = 1 < count < len(values) and values[-count] < CLEAR * values[-count - 1]
    count = min(2 * count + 2 if finer and blurred else count, most)
    points = vectors @ turn[:, len(values) - max(count, 1) :]
    label = _k_means(points / np.maximum(np.linalg.norm(points, axis=1, keepdims=True), 1e-30), rng)
    large = np.bincount(label, degree > 0) >= LEAST_MEMBERS
    return np.where(large[label] & (degree > 0), np.cumsum(large)[label] - 1, -1).astype(np.int32)


def _k_means(points: Array, rng: np.random.Generator) -> Array:
    """As many clusters as dimensions. Points are of unit length, and start from the most unlike among them."""
    centres = points[[rng.integers(len(points))]]
    while len(centres) < points.shape[1]:
        centres = np.vstack([centres, points[np.abs(points @ centres.T).max(1).argmin()]])
    for _ in range(12):
        label = (points @ centres.T).argmax(1)
        centres = np.column_stack([np.bincount(label, each, len(centres)) for each in points.T])
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-30)
    return label
