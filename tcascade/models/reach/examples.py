"""Forecasts rehearsed on the training cascades, each from what could have been known at the time."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from tcascade.arrays import Array, batches, ranges, systematic
from tcascade.models.reach.clock import BANDS
from tcascade.models.reach.evidence import Evidence
from tcascade.models.reach.history import Begun, History
from tcascade.progress import track
from tcascade.runtime.threads import raise_if_abandoned, threaded

FEWEST, MOST = 3000, 12_000  # rehearsals, where the data has that many moments
EVENTS_EACH = 10  # with fewer, rehearsals mostly repeat each other's outcomes
MISSED, REACHED = 80, 30  # about so many nodes of each kind are sampled for one rehearsal
BATCH = 32  # rehearsals in one step of training
TASK = 200  # rehearsals that a thread takes at once
HINDSIGHT = 0.1  # the share of rehearsals that also see later cascades, as in cross-validation


@dataclass(frozen=True)
class Examples:
    cascade: Array  # (Q,)
    context: Array  # (Q, features)
    age: Array  # (Q,)
    watched: Array  # (Q,) for how much longer
    counts: Array  # (Q, BANDS) of the nodes reached afterwards
    offsets: Array  # (Q + 1,) into the sampled nodes
    features: Array  # (R, features), of which the first is the log of the plain guess
    weight: Array  # (R,) how many nodes this one stands for
    band: Array  # (R,) when it was reached; -1 if never
    is_next: Array  # (R,)

    def rows(self, which: Array) -> tuple[Array, Array, Array]:
        """Some rehearsals' rows, where among those each rehearsal starts, and whose each row is."""
        lengths = self.offsets[which + 1] - self.offsets[which]
        rows = ranges(self.offsets[which], self.offsets[which + 1])
        return rows, np.cumsum(lengths) - lengths, np.repeat(np.arange(len(which)), lengths)


def padded(values: Array, length: int) -> Array:
    return np.concatenate([values, np.zeros((length - len(values), *values.shape[1:]), values.dtype)])


def rehearse(history: History, rng: np.random.Generator, jobs: int | None = None) -> Examples:
    cascade, age = _moments(history, rng)
    order = np.argsort(cascade, kind="stable")  # so that a cascade's rehearsals share the work on its text
    cascade, age, parts = cascade[order], age[order], batches(np.ones(len(order)), TASK)

    def task(given: tuple[slice, np.random.Generator]) -> list[tuple[Array, ...]]:
        (part, rng), training = given, history.cascades
        begun = history.each(training.select(cascade[part]).until(age[part]))
        return [_rehearsed(history, cascade[part][which], some, rng) for which, some in begun]

    tasks = zip(parts, rng.spawn(len(parts)), strict=True)
    done = track(threaded(task, tasks, jobs), "Rehearsing forecasts", len(parts))
    context, counts, lengths, *columns = map(np.concatenate, zip(*chain.from_iterable(done), strict=True))
    watched = history.cascades.end[cascade] - age
    return Examples(cascade, context, age, watched, counts, np.append(0, np.cumsum(lengths)), *columns)


def _rehearsed(history: History, cascade: Array, begun: Begun, rng: np.random.Generator) -> tuple[Array, ...]:
    """By rehearsal the context, the counts and how many nodes were sampled, and then the columns by node."""
    raise_if_abandoned()
    whole, age = history.cascades.select(cascade), begun.cascades.end
    evidence = Evidence(history, begun, _usable(history, cascade, rng))
    # A node that only hidden cascades reached would be unknown in real use.
    open_ = (evidence.count > 0) & history.waiting(begun.cascades, whole.end - age)
    later = whole.keep(open_[whole.cascade, whole.node], None)
    row, at = later.cascade, (later.cascade, later.node)
    band, first = np.full(open_.shape, -1, np.int8), np.zeros_like(open_)
    band[at] = history.clock.band(later.time - age[row])
    first[at] = later.time == later.time[later.offsets[row]]
    # Nodes are drawn by their guess, with weights by which their sums estimate sums over all nodes.
    guess = evidence.guess * open_ * (later.sizes > 0)[:, None]
    chance = guess * (MISSED / np.maximum(guess.sum(1, keepdims=True), 1e-300))
    chance[at] = np.maximum(chance[at], REACHED / np.where(first[at], first.sum(1)[row], later.sizes[row]))
    sample = np.nonzero(rng.random(chance.shape) < chance)
    counts = np.bincount(row * BANDS + band[at], minlength=len(age) * BANDS).reshape(-1, BANDS)
    weight = np.maximum(1 / chance[sample], 1).astype(np.float32)
    columns = evidence.of_nodes(*sample), weight, band[sample], first[sample]
    return evidence.of_cascades(), counts, np.bincount(sample[0], minlength=len(age)), *columns


def _moments(history: History, rng: np.random.Generator) -> tuple[Array, Array]:
    """Cascades and ages to forecast from. The choice never looks ahead, which would bias the sizes."""
    training = history.cascades
    half = int(np.clip(len(training.node) // EVENTS_EACH, FEWEST, MOST)) // 2
    favour = history.place.astype(float) ** 3  # later cascades have a history more like the one in use
    fresh = systematic(favour, min(half, 4 * len(training)), rng)
    chances = favour[training.cascade] / np.sqrt(training.place + 1) * ~training.is_source
    events = systematic(chances, min(half, int(np.count_nonzero(chances))), rng)
    cascade = np.append(fresh, training.cascade[events])
    age = np.maximum(np.append(np.zeros(len(fresh)), training.time[events]), training.begin[cascade])
    waited = age + history.clock.age(rng.random(len(age))) * (rng.random(len(age)) < 0.15)
    return cascade, np.minimum(np.where(waited < training.end[cascade], waited, age), training.end[cascade])


def _usable(history: History, cascade: Array, rng: np.random.Generator) -> Array:
    """Mostly, the cascades begun some while before each: in use, a fit is older than what it predicts."""
    own, others = np.arange(len(cascade)), len(history.place)
    usable = history.place <= (history.place[cascade] * (1 - 0.3 * rng.random(len(own)) ** 2))[:, None]
    usable[own, cascade] = False
    # Were a cascade alone hidden, totals over the rest would give its outcome away.
    any_time = np.flatnonzero((rng.random(len(own)) < HINDSIGHT) | ~usable.any(1))
    share = rng.uniform(0.8, 1, (len(any_time), 1))
    usable[any_time] = rng.random((len(any_time), others), np.float32) < share
    usable[own, cascade] = False
    return usable
