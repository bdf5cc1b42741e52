"""The contracts for functions of two nodes' preferences."""

from tcascade.arrays import Array
from tcascade.registry.component import Component


class Weight(Component):
    """How much alike two nodes are: the `w` of MoNet and WTC."""

    def __call__(self, target: Array, source: Array) -> Array:
        """One non-negative number for each row of two (pairs, topics) arrays."""
        raise NotImplementedError


class Mapping(Component):
    """What two nodes share in each topic: the `h` of PTC."""

    def __call__(self, target: Array, source: Array) -> Array:
        """A non-negative (pairs, topics) array from two such arrays."""
        raise NotImplementedError
