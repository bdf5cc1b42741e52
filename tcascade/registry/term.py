"""The contracts for terms: the parts of a hazard other than the edges.

With `a` for activity, `f` for frailty, `s` for the source effect and `z` for covariates, node i's hazard in
cascade c is

    a_ic · [ f_c Σ_j s_j (α_ji · x_c) ψ(t − t_j)  +  exp(γ · z) Σ_g m_icg ρ_ig b_g(c, t) ]

A `Baseline` or an `Excitation` adds *channels* b_g, at a learned rate ρ_ig for each node. m_icg is the taste
w_c (θ_c · u_i) if the channel is `tasted` and there are groups, and otherwise its own frailty. Any other term fills
one of the `Multiplier` slots. Every method, likelihood, forecast and simulation reads these statements.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Literal

import numpy as np

from tcascade.arrays import Array
from tcascade.registry.component import Component, Parameter
from tcascade.registry.kernel import STEP, Kernel

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades


class Term(Component):
    """A part of the hazard. Its unknowns are Gamma, with a shape and a mean that have the priors below."""

    shape: ClassVar[Parameter] = Parameter(median=1.0, spread=1.5)
    mean: ClassVar[Parameter] = Parameter(median=1.0, spread=0.0)
    least_shape: ClassVar[float] = 0.0
    """The shape is this much more than a draw from its prior."""

    def setup(self, training: Cascades, tick: float) -> bool:
        """Note what is needed of the training data, and say whether the term applies to it.

        Numbers and arrays that this sets as attributes are saved with the fit. `tick` is 0 for exact times.
        """
        return True

    @property
    def sets_clocks(self) -> bool:
        """Whether it gives each node a clock of its own, and so matters even if it explains no event."""
        return False

    @property
    def known(self) -> dict[str, Any]:
        """What `setup` noted."""
        return {
            key: value
            for key, value in vars(self).items()
            if key not in self.parameters and isinstance(value, np.ndarray | np.number | int | float)
        }


class Channels(Term):
    """Ways to adopt with no particular parent. A mean of 1 would give a channel an equal share of the events."""

    mean: ClassVar[Parameter] = Parameter(median=0.1, spread=4.0)
    tasted: ClassVar[bool] = True
    """Whether a node's taste for the cascade multiplies it, rather than the cascade's frailty."""
    cause: ClassVar[str | None] = None
    """What `shares` calls the events that it explains, if not by the term's name."""
    adopts: ClassVar[bool] = True
    """Whether its events are adoptions. Those of the channel for being a source are not."""


class Baseline(Channels):
    """Channels whose course is known when a cascade starts. Give `name` and `cumulative_hazard`."""

    own_clock: ClassVar[bool] = False
    """Whether its time is a delay, to be measured like an edge's on each node's own clock where there is one."""

    def cumulative_hazard(self, cascades: Cascades, cascade: Array, time: Array) -> Array:
        """A (points, channels) array that never falls with `time`, the time since each `cascade` began."""
        raise NotImplementedError

    def hazard(self, cascades: Cascades, cascade: Array, time: Array) -> Array:
        """The derivative of `cumulative_hazard`, at positive times."""
        early, late = (self.cumulative_hazard(cascades, cascade, time * (1 + s * STEP)) for s in (-1, 1))
        return (late - early) / (2 * STEP * time[:, None])

    def knots(self, cascades: Cascades, start: Array, length: float) -> Array:
        """(cascades, any): times at which the hazard jumps, within `length` of each `start` or beyond.

        The simulator tabulates the course at these too, and so misses no narrow step.
        """
        return np.empty((len(cascades), 0))


class Excitation(Channels):
    """Channels that each adopter feeds: one for each of `kernels` and each class of senders."""

    hears_sources: ClassVar[bool] = False
    """Whether a cascade's first nodes feed it too. Their pull is a function of time alone, which a `Baseline` has."""

    @property
    def roles(self) -> tuple[float, float]:
        """What multiplies the `strength` of a later adopter, and of a source."""
        return 1.0, float(self.hears_sources)

    def kernels(self) -> list[Kernel]:
        """How an adoption's pull fades."""
        raise NotImplementedError

    def senders(self, nodes: int) -> Array:
        """Each node's class, from 0, or −1 if its adoptions do not count."""
        return np.zeros(nodes, np.int32)

    def strength(self, nodes: int) -> Array:
        """How much each node's adoptions count."""
        return np.ones(nodes)


class Multiplier(Term):
    """A factor of the hazard. A model has at most one term in each `slot`."""

    slot: ClassVar[Literal["groups", "frailty", "activity", "source_effect", "origins", "adoption"]]
