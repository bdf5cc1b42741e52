"""What the training cascades say about a few begun cascades, as features of each and of the nodes.

Every array here has a first axis for the begun cascades, so that NumPy's calls are few and long enough for threads.
"""

import numpy as np

from tcascade.arrays import Array, offsets_of, ranges, sum_by
from tcascade.models.reach import loops
from tcascade.models.reach.history import Begun, History, quantile

MEMORIES = np.array([[0.15], [0.03], [0.005]], np.float32)  # as shares of the training cascades
LATEST = 12  # the nodes reached last, whose pressure is followed event by event
SHARED = 3  # the row of likeness by the nodes reached so far
SMALL = 0.02  # a vote of this weight is about the least that tells anything


class Evidence:
    """Each usable training cascade votes for its nodes, by its likeness to a begun one and by an emphasis.

    In training, `usable` hides the cascade itself and, mostly, all that began after some earlier moment.
    """

    def __init__(self, history: History, begun: Begun, usable: Array) -> None:
        self._history, self._begun, self._usable = history, begun, usable.astype(np.float32)
        data, clock, self.count = begun.cascades, history.clock, history.votes(self._usable)
        self._known = known = data.keep(self.count[data.cascade, data.node] > 0, None)
        self._uses, origin = self.count[known.cascade, known.node], data.origin
        self._sources = sum_by(known.cascade, known.is_source, len(known))
        if history.calendar:
            own = (np.split(each, known.offsets[1:-1]) for each in (known.node, known.time))
            origin = np.array(list(map(history.calendar.start, *own, usable, strict=True)))
        # Past the last usable event every date looks the same, in a rehearsal as in real use.
        date = np.minimum(origin + data.end, np.where(usable, history.last, -np.inf).max(1))
        self._now = np.column_stack([clock.grown(data.end) / clock.total, quantile(history.dates, date)])

        self._emphasis, self._likeness = self._emphases(), self._likenesses()
        self._weights = self._blend(self._likeness[:, :-1])
        first = history.votes(self._weights)
        self._likeness[:, -1] = self._alike_in_audience(first)
        self._totals = self._emphasis @ self._likeness.mT
        self._pressure, self._links = self._pressures(), self._graph_links()

        guess = first + history.votes(self._blend(self._likeness[:, [0, -1]])) + 0.05 * self._links[0]
        self.guess = guess + 0.3 * self._active() + 0.05 * self._pressure[..., 1, -1] + 0.01 / usable.shape[1]
        """A plain sum of counts: it picks the nodes worth scoring, and the score corrects it."""

    def of_nodes(self, row: Array, node: Array) -> Array:
        """For nodes in begun cascades: the guess, votes as shares of all cast, pressure, links and habits."""
        history = self._history
        by_node = row.astype(np.int64), node.astype(np.int64), history.starts, history.cascade
        votes = loops.votes(*by_node, self._likeness, self._emphasis)
        pressure = self._pressure.reshape(*self.count.shape, -1)[row, node]
        counts = np.log(np.hstack([votes, pressure, self._links[:, row, node].T]) + np.float32(SMALL))
        counts[:, : votes.shape[1]] -= np.log(self._totals.reshape(len(self.count), -1) + 1)[row]
        habits = loops.habits(*by_node, history.marks, self._likeness, SHARED, self._now)
        return np.hstack([np.log(self.guess[row, node, None]), counts, habits], dtype=np.float32)

    def of_cascades(self) -> Array:
        """How much evidence there is, how like cascades fared, how this one has, and how stale the fit is."""
        history, known, clock, usable = self._history, self._known, self._history.clock, self._usable
        outcomes = np.vstack([history.outcomes, np.ones_like(usable[0])]).T
        sums = np.hstack([self._likeness @ outcomes, self._emphasis[:, 1:3] * usable[:, None] @ outcomes])
        joined, usual, lateness, excess, weight = np.moveaxis(sums, 2, 0)
        sources, stop = self._sources, known.offsets[1:, None]
        later, back = known.sizes - sources, np.array([1, 3])
        lately = np.where(known.sizes[:, None] >= back, stop - back, -1)  # the last event, and the third last
        span = history.origins[-1] - history.origins[0] or 1.0
        gap = np.abs(ahead := history.cascades.origin - known.origin[:, None])
        columns = [
            np.log(self._totals[:, [0, 2]].reshape(len(known), -1) + 0.1),
            np.log((joined + clock.total) / (usual + clock.total)),
            excess / (weight + 1),
            ((lateness + 1) / (joined + 2))[:, :4],
            np.log1p([sources, later, self._links[0].sum(1)]).T,
            np.log((later + 1) / (clock.grown(known.end) + 1)),
            np.log1p(np.append(self._uses, 0)[lately[:, 0]]),
            self._now[:, 0],
            known.end > 0,
            clock.grown(known.end[:, None] - np.append(known.time, 0)[lately]) / clock.total,
            np.log(np.where(usable > 0, gap, span).min(1, initial=span) / span + 1e-4),
            (usable * (ahead > 0)).any(1),
            (self._begun.by_text * usable).max(1),
        ]
        return np.column_stack(columns).astype(np.float32)

    def support(self) -> Array:
        """How many events each node's votes are worth, given their unequal weights (Kish's effective number)."""
        votes, squares = (self._history.votes(self._weights**power) for power in (1, 2))
        return votes**2 / np.maximum(squares, 1e-30)

    def _emphases(self) -> Array:
        """All cascades alike; those that began nearest in time, on three scales; the small ones."""
        history, emphasis = self._history, np.ones((len(self.count), 5, self._usable.shape[1]), np.float32)
        place = quantile(history.origins, self._known.origin).astype(np.float32)
        distance = np.abs(history.place - place[:, None])
        distance -= (distance + (1 - self._usable)).min(1, keepdims=True, initial=1)
        np.exp(np.clip(distance[:, None] / -MEMORIES, -20, 0), out=emphasis[:, 1:-1])
        emphasis[:, -1] = (history.clock.total + 1) / (history.outcomes[0] + history.clock.total / 4 + 1)
        return emphasis

    def _likenesses(self) -> Array:
        """A row for each way of being like a begun cascade, and a column for each training cascade."""
        history, known, usable = self._history, self._known, self._usable
        by_source = known.is_source / np.maximum(self._sources, 1)[known.cascade]
        rarity = np.log1p(usable.shape[1] / self._uses) * ~known.is_source
        started, took_part = history.shared(known, by_source, True), history.shared(known, by_source) * usable
        shared = history.shared(known, rarity) / np.sqrt(history.outcomes[0] + 2) * usable
        text = self._begun.by_text * usable
        rows: list[Array] = [
            usable,
            started * usable,
            took_part - started * usable,
            _relative(shared) ** 2,  # row SHARED
            text * text,
            np.square(_relative(text) ** 2),
            np.square(self._begun.by_topics**2) * usable,
            _latest(took_part, history.cascades.origin, known.origin),
            usable,  # to be filled by `_alike_in_audience`, which rests on all the others
        ]
        return np.stack(rows, axis=1)

    def _blend(self, likeness: Array) -> Array:
        """Weights on the cascades that average all these votes, each shrunk where it rests on little."""
        emphasis = self._emphasis[:, 1] + 0.1
        return ((1 / (likeness @ emphasis[..., None] + 0.5)).mT @ likeness)[:, 0] * emphasis

    def _alike_in_audience(self, expected: Array) -> Array:
        """Cascades that reached the nodes that stand out in a first guess."""
        lift = expected * expected / (self.count + 2)
        return _relative(self._usable * (lift @ self._history.members) / (self._history.outcomes[0] + 5)) ** 2

    def _active(self) -> Array:
        """How often each node acts, for each cascade's worth of the events that lie nearest to now."""
        history, size, counts = self._history, len(self._history.node), np.zeros(self.count.shape)
        windows = np.clip(self._now[:, 1:] + np.array([-0.01, 0.02]), 0, 1) * size
        for found, usable, (start, stop) in zip(counts, self._usable, windows.astype(int), strict=True):
            events = history.by_date[start:stop]
            found += np.bincount(history.node[events], usable[history.owner[events]], len(found))
        return counts * (size / len(history.cascades) / (counts.sum(1, keepdims=True) + size / 100))

    def _pressures(self) -> Array:
        """From the sources; and from the latest nodes alike, by rarity, and by how lately they came."""
        history, known, row = self._history, self._known, self._known.cascade
        order = np.arange(len(row)) - known.offsets[row]
        back, waited = known.sizes[row] - 1 - order, known.end[row] - known.time
        pulls = np.column_stack([known.is_source, back < LATEST, 3 / self._uses, 0.6**back])
        followed = np.flatnonzero((back < LATEST) | (known.is_source & (order < LATEST)))
        pace = sum_by(row, waited * (back < 5), len(known)) / 10
        pace[pace == 0] = history.clock.bounds[2]
        starts, stops = (history.starts[known.node[followed] + side] for side in (0, 1))
        whose = np.repeat(followed, stops - starts)
        pulls /= np.sqrt(self._uses[:, None])
        given = history.events[ranges(starts, stops)], row[whose], pulls[whose], waited[whose]
        training = history.owner, history.offsets, history.node, history.time
        return loops.pressure(given, pace, training, self._usable, len(known.nodes))

    def _graph_links(self) -> Array:
        """Edges of a given graph: from the nodes reached, from the latest most, to them, and two steps on."""
        graph, data = self._history.graph, self._begun.cascades
        links, at = np.zeros((4, *self.count.shape), np.float32), (data.cascade, data.node)
        if graph.nnz:
            back = data.offsets[data.cascade + 1] - 1 - np.arange(len(data.node))
            reached, latest = np.zeros_like(links[:2])
            reached[at], latest[at] = 1, 0.6**back
            links[0], links[1], links[2] = reached @ graph, latest @ graph, reached @ graph.T
            links[3] = links[0] @ graph / (links[0].sum(1, keepdims=True) + 1)
        return links


def _relative(likeness: Array) -> Array:
    """To the best, so that squaring makes the nearest cascades stand out."""
    return likeness / (likeness.max(1, keepdims=True) + 1e-12)


def _latest(likeness: Array, origins: Array, origin: Array) -> Array:
    """Fading with the number of like cascades that are nearer in time, however long ago they were."""
    row, column = np.divmod(np.flatnonzero(likeness > 0), len(origins))
    column = column[np.lexsort((np.abs(origins[column] - origin[row]), row))]
    nearer, faded = np.append(0, np.cumsum(likeness[row, column], dtype=float)), np.zeros_like(likeness)
    nearer = nearer[1:] - nearer[offsets_of(row, len(origin))[row]]
    faded[row, column] = likeness[row, column] * np.exp(-np.minimum(nearer / 6, 20))
    return faded
