"""Who: how a cascade's new events are shared among the nodes, in each band of time and for the next one."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.models.reach.clock import BANDS
from tcascade.models.reach.ensemble import Ensemble, outputs_of, standardised
from tcascade.models.reach.evidence import Evidence
from tcascade.models.reach.examples import BATCH, Examples, padded

if TYPE_CHECKING:
    from tcascade.models.reach.training import Trainer

NETWORKS, WIDTHS = 3, (64, 32, BANDS + 2)
SHORTLIST, SAMPLE = 600, 80
OWN = 0.3  # the scale of each band's own correction, which leans it toward the common one


@dataclass(frozen=True)
class Audience:
    ensemble: Ensemble
    caution: Array  # the power that tempers the bands' shares, and the part that goes to all nodes alike

    @classmethod
    def learn(cls, examples: Examples, fold: Array, trainer: Trainer) -> Self:
        useful = np.flatnonzero(np.diff(examples.offsets))
        if len(useful):
            inputs = _inputs_of(examples, trainer.rng.permutation(useful)[:1000])
        else:
            inputs = _inputs(np.zeros((1, examples.features.shape[1])), examples.context[0])
        ensemble = Ensemble.untrained(inputs, WIDTHS, NETWORKS, trainer.rng)
        ensemble = trainer.train(ensemble, partial(_batches, examples), _loss, useful, fold[useful])
        return cls(ensemble, _caution(ensemble, examples, useful, fold[useful]))

    def shares(self, evidence: Evidence, row: int, context: Array, nodes: Array) -> tuple[Array, Array]:
        """(nodes, BANDS + 1), each column summing to 1, and the variance of their logs among the networks.

        The networks score a shortlist. The rest keep their guess, corrected as a sample of them is.
        """
        guess = evidence.guess[row, nodes]
        order = np.argpartition(-guess, min(SHORTLIST, len(nodes) - 1))
        best, rest = order[:SHORTLIST], np.sort(order[SHORTLIST:])
        sample = rest[:: len(rest) // SAMPLE + 1]
        features = evidence.of_nodes(np.full(len(best) + len(sample), row), nodes[np.append(best, sample)])
        outputs = self.ensemble(_inputs(features, context))
        score = _scores(outputs.mean(0), features[:, 0])
        # A softmax ignores a shift that is common to all nodes.
        common = outputs[..., 0] + OWN * outputs[..., 1:-1].mean(2)
        variance = (common - common.mean(1, keepdims=True)).var(0, ddof=1)
        doubt = np.full(len(nodes), variance.mean())
        doubt[best] = variance[: len(best)]
        score[:, :-1] *= self.caution[0]
        scored = np.exp(np.maximum(score - score.max(0), -40))
        guess = guess ** self.caution[0]
        shares = np.outer(guess, scored[len(best) :].sum(0) / (guess[sample].sum() or 1))
        shares[best] = scored[: len(best)]
        return shares * ((1 - self.caution[1]) / shares.sum(0)) + self.caution[1] / len(nodes), doubt


def _scores(outputs: Array, log_guess: Array) -> Array:
    """(nodes, BANDS + 1) log shares up to a constant: the guess, a common correction, and each one's own."""
    return (log_guess + outputs[:, 0])[:, None] + OWN * outputs[:, 1:]


def _inputs(features: Array, context: Array) -> Array:
    return np.hstack([features, np.broadcast_to(context, (len(features), context.shape[-1]))])


def _inputs_of(examples: Examples, which: Array) -> Array:
    rows, _, owner = examples.rows(which)
    return _inputs(examples.features[rows], examples.context[which[owner]])


def _batches(examples: Examples, which: Array) -> Iterator[tuple[Array, Any]]:
    """Up to BATCH rehearsals each, padded with rows of no weight to about the usual number."""
    lengths = np.diff(examples.offsets)
    room = -(-int(max(BATCH * lengths[lengths > 0].mean(), lengths.max())) // 256) * 256
    while len(which):
        some, which = np.split(which, [int(np.sum(lengths[which[:BATCH]].cumsum() <= room))])
        rows, _, owner = examples.rows(some)
        weight, rows, owner = (padded(each, room) for each in (examples.weight[rows], rows, owner))
        inputs = _inputs(examples.features.take(rows, 0), examples.context.take(some[owner], 0))
        sizes = padded(examples.counts[some].sum(1, dtype=np.float32), BATCH)
        yield inputs, (inputs[:, 0].copy(), owner, weight, examples.band[rows], examples.is_next[rows], sizes)


def _loss(outputs: Any, targets: Any) -> Any:
    """A softmax over each rehearsal's nodes, so that luck in a cascade's size teaches nothing about who."""
    import jax
    import jax.numpy as jnp

    log_guess, owner, weight, band, is_next, sizes = targets
    total = partial(jax.ops.segment_sum, segment_ids=owner, num_segments=BATCH)
    # A large cascade counts for more than a small one, but far less than its events would separately.
    in_band = (band[:, None] == np.arange(BANDS)) * (weight / jnp.sqrt(jnp.maximum(sizes, 1))[owner])[:, None]
    hits = jnp.column_stack([in_band, is_next * weight / jnp.maximum(total(is_next * weight), 1)[owner]])
    score = jnp.where(weight[:, None] > 0, _scores(outputs, log_guess), -1e4)
    score -= jax.ops.segment_max(jax.lax.stop_gradient(score), owner, BATCH)[owner]
    mass = total(jnp.exp(jnp.maximum(score, -40)) * weight[:, None])
    return (total(hits) * jnp.log(mass + 1e-12)).sum() - (hits * score).sum()


def _caution(ensemble: Ensemble, examples: Examples, useful: Array, fold: Array) -> Array:
    """The tempering under which unseen rehearsals are likeliest, now that every event counts in full."""
    powers, floors = np.linspace(1, 0.5, 11), np.array([0.002, 0.01, 0.02, 0.04, 0.08, 0.16])
    fits = np.zeros((len(powers), len(floors)))
    for k in np.unique(fold[fold < NETWORKS]):
        for which in np.array_split(useful[fold == k], np.sum(fold == k) // 256 + 1):
            (rows, starts, owner), inputs = examples.rows(which), _inputs_of(examples, which)
            outputs = outputs_of(ensemble.networks[k], standardised(ensemble.scaling, inputs))
            score, weight = _scores(outputs, inputs[:, 0])[:, :-1], examples.weight[rows]
            score = np.maximum(score - np.maximum.reduceat(score, starts)[owner], -40)
            hit = np.flatnonzero(examples.band[rows] >= 0)
            band, even = examples.band[rows[hit]], 1 / np.add.reduceat(weight, starts)[owner[hit]]
            for row, each in enumerate(powers):
                mass = np.exp(np.float32(each) * score)
                share = mass[hit, band] / np.add.reduceat(mass * weight[:, None], starts)[owner[hit], band]
                fits[row] += weight[hit] @ np.log(np.outer(share, 1 - floors) + np.outer(even, floors))
    power, floor = np.unravel_index(fits.argmax(), fits.shape)
    return np.array([powers[power], floors[floor]])
