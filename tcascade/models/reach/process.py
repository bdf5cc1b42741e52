"""Forecasts from a fitted `reach`: how many, times each node's share."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.inference.intervals import interval
from tcascade.models.reach.audience import Audience
from tcascade.models.reach.dating import Calendar, find_calendar
from tcascade.models.reach.ensemble import Ensemble
from tcascade.models.reach.evidence import Evidence
from tcascade.models.reach.examples import rehearse
from tcascade.models.reach.growth import Growth
from tcascade.models.reach.history import History
from tcascade.registry.model import Forecast, Process

if TYPE_CHECKING:
    from tcascade.models.reach.training import Trainer

FOLDS, STRETCHES = 5, 40


@dataclass(frozen=True)
class ReachProcess(Process):
    history: History
    audience: Audience
    growth: Growth

    @classmethod
    def learn(cls, training: Cascades, trainer: Trainer) -> Self:
        history = History(training, find_calendar(training, trainer.rng))
        examples = rehearse(history, trainer.rng, trainer.jobs)
        # Folds are made of stretches of time, since neighbouring cascades are too alike to check each other.
        rank = np.argsort(np.argsort(training.origin, kind="stable"))
        fold = (rank * min(STRETCHES, len(training)) // len(training) % FOLDS)[examples.cascade]
        who, how_many = partial(Audience.learn, examples), partial(Growth.learn, examples, history.clock)
        return cls(history, *trainer.side_by_side([who, how_many], fold))

    def forecast(self, begun: Cascades, horizon: float, rng: np.random.Generator) -> Forecast:
        history, (expected, spread, following) = self.history, np.zeros((3, len(begun), len(begun.nodes)))
        exposure, size = history.clock.exposure(begun.end, horizon), np.zeros((len(begun), 2))
        for which, some in history.each(begun):
            evidence = Evidence(history, some, np.ones(some.by_text.shape, bool))
            waiting, context = history.waiting(some.cascades, horizon), evidence.of_cascades()
            # As for a rate that rests on so many events under Jeffreys's prior, beside the networks' doubt.
            spread[which] = waiting / (evidence.support() + 0.5)
            for row in np.flatnonzero(waiting.any(1)).tolist():
                c, nodes = which[row], np.flatnonzero(waiting[row])
                shares, doubt = self.audience.shares(evidence, row, context[row], nodes)
                expected[c, nodes] = shares[:, :-1] @ (exposure[c] * self.growth.multiples(context[row]))
                spread[c, nodes] += doubt
                following[c, nodes] = shares[:, -1]
                total = _saturated(expected[c]).sum()
                size[c] = np.minimum(self.growth.interval(total, begun.end[c]), len(nodes))
        probability, low, high = map(_saturated, (expected, *interval(expected, spread)))
        return Forecast(probability, following, size, low, high)

    def arrays(self) -> dict[str, Array]:
        arrays = self.audience.ensemble.arrays("audience") | self.growth.ensemble.arrays("growth")
        if self.history.calendar:
            arrays["calendar"] = self.history.calendar.origin
        return arrays | {"spread": self.growth.spread, "caution": self.audience.caution}

    @classmethod
    def restore(cls, arrays: dict[str, Array], training: Cascades) -> Self:
        history = History(training, Calendar(training, arrays["calendar"]) if "calendar" in arrays else None)
        growth = Growth(Ensemble.restore(arrays, "growth"), arrays["spread"])
        return cls(history, Audience(Ensemble.restore(arrays, "audience"), arrays["caution"]), growth)


def _saturated(expected: Array) -> Array:
    """A node is reached once at most: expectations above one half bend toward 1, and keep their order."""
    return np.where(expected < 0.5, expected, 1 - 0.25 / np.maximum(expected, 0.5))
