"""What passes between a general model and the framework."""

from typing import Any, NamedTuple

from tcascade.arrays import Array

Context = dict[str, Array]
Values = dict[str, Any]
Data = dict[str, Any]
Events = tuple[Array, Array, Array]


class Outlook(NamedTuple):
    """What becomes of some cascades under one set of values."""

    probability: Array  # (cascades, nodes): of being newly reached
    next: Array  # (cascades, nodes): in proportion to the probability of being reached first
    sizes: Array  # (cascades, runs): how many were newly reached in each run
