"""The contracts for priors on edges."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from tcascade.registry.component import Component

if TYPE_CHECKING:
    from tcascade.arrays import Array
    from tcascade.data.cascades import Cascades


@dataclass(frozen=True, eq=False)
class Candidates:
    """The possible edges that a prior is asked about."""

    source: Array  # (J,) node ids
    target: Array  # (J,)
    topics: int  # K
    unit: float  # the rate at which a typical candidate would have caused one event
    silent: Array  # (N,) how many nodes each source exposed, but never preceded
    exposure: Array  # (N,) and how much


class Prior(Component):
    """A prior on the edges' rates. Give `name`, and `__call__` as NumPyro statements."""

    methods: ClassVar[tuple[str, ...]] = ("nuts", "svi")
    """The first is the default."""

    def __call__(self, edges: Candidates) -> Any:
        """Make NumPyro `sample` statements, and return the (edges, topics) rates."""
        raise NotImplementedError


class SparsePrior(Prior):
    """An edge exists or does not, which the compiled sampler can work with. Give `name` and covariates.

    An edge's log odds are a sender's effect plus a receiver's, and its rate is Gamma around a mean that
    belongs to its sender. Each of the three is a regression on the covariates, with a normal residual.
    """

    methods = ("gibbs", "map")

    def senders(self, training: Cascades) -> dict[str, Array]:
        """Covariates of a node's log odds as a sender and of its log mean rate, by name: a value for each node."""
        return {}

    def receivers(self, training: Cascades) -> dict[str, Array]:
        """Covariates of a node's log odds as a receiver."""
        return {}
