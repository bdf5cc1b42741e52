"""A few small neural networks. They predict in NumPy, which imports and compiles nothing more."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np

from tcascade.arrays import Array

Layers = list[Array]
"""One network: weights and biases in turn."""

LEAST_SPREAD = 0.2  # inputs are logs or shares; one that barely varies is not blown up


@dataclass(frozen=True)
class Ensemble:
    """Inputs are clipped to the range met in training and standardised, so the networks never extrapolate."""

    scaling: Array  # (4, inputs): lowest, highest, mean, and one over the standard deviation
    networks: list[Layers]

    @classmethod
    def untrained(cls, inputs: Array, widths: tuple[int, ...], count: int, rng: np.random.Generator) -> Self:
        """Every output is 0, which leaves the plain estimate that the networks correct as it is."""
        low, high = inputs.min(0), inputs.max(0)
        scale = (high > low) / np.maximum(inputs.std(0, dtype=float), LEAST_SPREAD)
        scaling = np.array([low, high, inputs.mean(0, dtype=float), scale], np.float32)
        return cls(scaling, [_random_layers((len(low), *widths), rng) for _ in range(count)])

    def __call__(self, inputs: Array) -> Array:
        """(networks, rows, outputs)"""
        standard = standardised(self.scaling, inputs)
        return np.array([outputs_of(layers, standard) for layers in self.networks])

    def arrays(self, name: str) -> dict[str, Array]:
        stacked = map(np.stack, zip(*self.networks, strict=True))
        return {f"{name}_{k}": array for k, array in enumerate([self.scaling, *stacked])}

    @classmethod
    def restore(cls, arrays: dict[str, Array], name: str) -> Self:
        count = sum(key.startswith(f"{name}_") for key in arrays)
        scaling, *stacked = (arrays[f"{name}_{k}"] for k in range(count))
        return cls(scaling, [list(layers) for layers in zip(*stacked, strict=True)])


def standardised(scaling: Any, inputs: Any, xp: Any = np) -> Any:
    standard = xp.maximum(xp.minimum(inputs, scaling[1]), scaling[0])
    standard -= scaling[2]
    standard *= scaling[3]
    return standard


def outputs_of(layers: Layers, values: Any, relu: Any = lambda x: np.maximum(x, 0, out=x)) -> Any:
    for depth in range(0, len(layers), 2):
        values = (relu(values) if depth else values) @ layers[depth]
        values += layers[depth + 1]
    return values


def _random_layers(widths: tuple[int, ...], rng: np.random.Generator) -> Layers:
    layers = []
    for before, after in pairwise(widths):
        layers += [rng.normal(0, before**-0.5, (before, after)), np.zeros(after)]
    layers[-2] *= 0
    return [layer.astype(np.float32) for layer in layers]
