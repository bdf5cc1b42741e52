"""The built-in weights and mappings."""

import numpy as np

from tcascade.arrays import Array
from tcascade.registry.pairs import Mapping, Weight


def _dot(left: Array, right: Array) -> Array:
    return np.einsum("pk,pk->p", left, right)


class ExpDot(Weight):
    """exp(u_i · u_j)"""

    name = "exp-dot"

    def __call__(self, target: Array, source: Array) -> Array:
        return np.exp(_dot(target, source))


class Dot(Weight):
    """u_i · u_j"""

    name = "dot"

    def __call__(self, target: Array, source: Array) -> Array:
        return _dot(target, source)


class Cosine(Weight):
    """The cosine between u_i and u_j."""

    name = "cosine"

    def __call__(self, target: Array, source: Array) -> Array:
        return _dot(target, source) / np.sqrt(_dot(target, target) * _dot(source, source))


class Hadamard(Mapping):
    """u_i ∘ u_j"""

    name = "hadamard"

    def __call__(self, target: Array, source: Array) -> Array:
        return target * source


class GeometricMean(Mapping):
    """√(u_i ∘ u_j)"""

    name = "geometric-mean"

    def __call__(self, target: Array, source: Array) -> Array:
        return np.sqrt(target * source)


class Minimum(Mapping):
    """The smaller preference in each topic."""

    name = "minimum"

    def __call__(self, target: Array, source: Array) -> Array:
        return np.minimum(target, source)
