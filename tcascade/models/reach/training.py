"""Training an ensemble in JAX, with early stopping."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.example_libraries import optimizers

from tcascade.arrays import Array
from tcascade.inference.jit import jit
from tcascade.models.reach.ensemble import Ensemble, Layers, outputs_of, standardised
from tcascade.progress import track
from tcascade.runtime.threads import raise_if_abandoned, threaded

Batches = Callable[[Array], Iterator[tuple[Array, Any]]]
"""From some examples' indices to batches of inputs and targets. All have one shape, so all share a program."""
Loss = Callable[[Any, Any], Any]
"""From a batch's outputs and targets, in JAX."""

NOISE = 0.25  # on the standardised inputs in training, so that no node is known by its exact numbers
RATE, DECAY = 8e-3, 0.1
EPOCHS, PATIENCE = 20, 2
LEVEL = 0.03  # of all its gain so far: a network that adds less in PATIENCE epochs has finished

_begin, _adam, _position = optimizers.adam(RATE, b2=0.99, eps=1e-6)


@dataclass
class Trainer:
    """It keeps each network's losses on its held-out fold, before training and after each epoch."""

    rng: np.random.Generator
    jobs: int | None
    epochs: int | None
    curves: list[list[float]] = field(default_factory=list)

    def side_by_side(self, lessons: list[Callable[[Array, Trainer], Any]], fold: Array) -> list[Any]:
        """Each with a trainer of its own, so that no thread idles while one compiles or finishes."""
        trainers = [replace(self, rng=rng, curves=[]) for rng in self.rng.spawn(len(lessons))]
        learned = list(threaded(lambda k: lessons[k](fold, trainers[k]), range(len(lessons)), self.jobs))
        self.curves += [curve for trainer in trainers for curve in trainer.curves]
        return learned

    def train(
        self, ensemble: Ensemble, batches: Batches, loss: Loss, examples: Array, fold: Array
    ) -> Ensemble:
        """Network k learns from the examples outside fold k, until it no longer gains on that fold."""
        count, jitted = len(ensemble.networks), _jitted(loss)
        rngs, found = self.rng.spawn(count), []

        def one(k: int) -> tuple[Layers, list[float]]:
            used, held = examples[fold != k], examples[fold == k]
            if not (len(used) and len(held)):
                return ensemble.networks[k], []
            return self._descend(ensemble.networks[k], ensemble.scaling, batches, jitted, used, held, rngs[k])

        for each in track(threaded(one, range(count), self.jobs), "Training networks", count):
            raise_if_abandoned()
            found.append(each)
        self.curves += [curve for _, curve in found if curve]
        return replace(ensemble, networks=[layers for layers, _ in found])

    def verdict(self) -> dict[str, Any]:
        """For fit.json. A fit has converged if every network that could be checked has stopped gaining."""
        advice = None
        if not self.curves:
            advice = "no cascade could be held out, so the forecasts are plain counts; give more cascades"
        elif not all(map(_level, self.curves)):
            advice = "the networks were still gaining on held-out cascades; try a larger --max-iterations"
        figures = {"epochs": [len(curve) - 1 for curve in self.curves]}
        return {"converged": advice is None, "advice": advice, "diagnostics": figures}

    def _descend(
        self, best: Layers, scaling: Array, batches: Batches, jitted: Any, used: Array, held: Array, rng: Any
    ) -> tuple[Layers, list[float]]:
        loss, step = jitted

        def held_loss(layers: Layers) -> float:
            return sum(float(loss(layers, scaling, 0.0, *batch)) for batch in batches(held))

        noise = jax.device_put(
            rng.standard_normal((2048, len(best[0])), np.float32) * NOISE * (scaling[3] > 0)
        )
        state, curve = jax.device_put((np.int32(0), best, best, jax.jit(_begin)(best))), [held_loss(best)]
        for _ in range(self.epochs or EPOCHS):
            for inputs, targets in batches(rng.permutation(used)):
                picks = rng.integers(len(noise), size=len(inputs), dtype=np.int32)
                state = jax.block_until_ready(step(state, scaling, noise, picks, inputs, targets))
            curve.append(held_loss(average := jax.device_get(state[2])))
            if curve[-1] < min(curve[:-1]):
                best = average
            if _level(curve):
                break
        return best, curve


def _level(curve: list[float]) -> bool:
    earlier, best = np.min(curve[:-PATIENCE], initial=np.inf), np.min(curve)
    return bool(earlier - best <= LEVEL * (curve[0] - best))


@cache
def _jitted(loss: Loss) -> tuple[Any, Any]:
    return jit(partial(_loss, loss)), jit(partial(_step, loss))


def _loss(loss: Loss, layers: Layers, scaling: Any, noise: Any, inputs: Any, targets: Any) -> Any:
    return loss(outputs_of(layers, standardised(scaling, inputs, jnp) + noise, jax.nn.relu), targets)


def _step(loss: Loss, state: Any, scaling: Any, noise: Any, picks: Any, inputs: Any, targets: Any) -> Any:
    """Adam's move, with weight decay apart from it. A running average stands in for a falling rate."""
    done, layers, average, before = state
    slopes = jax.grad(_loss, 1)(loss, layers, scaling, noise[picks], inputs, targets)
    after, weight = _adam(done, slopes, before), jnp.maximum(0.005, 4 / (done + np.float32(4)))
    moves = jax.tree.map(jnp.subtract, _position(after), _position(before))
    layers = jax.tree.map(lambda layer, move: (1 - RATE * DECAY) * layer + move, layers, moves)
    return done + 1, layers, jax.tree.map(lambda old, new: old + weight * (new - old), average, layers), after
