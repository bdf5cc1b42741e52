"""A hazard model with all its numbers filled in."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.components.baselines import Background
from tcascade.data.cascades import Cascades
from tcascade.hazard.likelihood.channels import width
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.model.spec import channel_terms, slot
from tcascade.registry.kernel import Kernel
from tcascade.registry.term import Channels, Excitation, Term


class Echo(Excitation):
    """Each adopter pulls on every node with the edges' own kernel, as hard as its `weight`."""

    name, tasted = "echo", False
    kernel: Kernel
    weight: Array
    of_sources: float = 1.0
    of_others: float = 1.0

    @property
    def roles(self) -> tuple[float, float]:
        return self.of_others, self.of_sources

    def of(self, kernel: Kernel, weight: Array, source_effect: float = 1.0) -> Self:
        self.kernel, self.weight, self.of_sources = kernel, weight, source_effect
        return self

    def kernels(self) -> list[Kernel]:
        return [self.kernel]

    def strength(self, nodes: int) -> Array:
        return self.weight


class Block(NamedTuple):
    terms: list[Channels]
    rates: Array  # (N, their channels)
    factor: Array = np.empty(
        0, np.int64
    )  # which of a cascade's factors multiplies each, unless the taste does
    shapes: Array = np.empty(0)  # of those that are a channel's own


@dataclass(frozen=True, eq=False)
class Tastes:
    """The latent groups. A cascade's appeal to group k is Gamma, times its topic mix · `by_topic[:, k]`."""

    membership: Array  # (N, K)
    shape: Array  # (K,)
    mean: Array  # (K,)
    by_topic: Array | None  # (T, K)
    appeal: Array  # (C, K) the posterior means in the training cascades, with their topics' factor
    events: (
        Array  # (K,) the adoptions there that each group explains, beyond those that no taste is needed for
    )


@dataclass(frozen=True, eq=False)
class Network:
    """In a cascade with features `x`, begun at time 0, the hazard of node i at time t is

        activity[i, period] · [ f · (floor + Σ_j s_j (rates_ji · x + unlisted[0, j] unlisted[1, i]) ψ(t − t_j))
                                + Σ_g m_ig ambient_ig b_g(t) ]

    over the nodes j reached so far. s_j is `source_effect` for a source and otherwise 1. The channels b_g and
    the weight w come from the `terms`. The frailty f is Gamma with mean 1 and shape `virality`, or 1 where that
    is infinite, and θ is the cascade's appeal. m_ig is w · (θ · membership_i) if the channel's term is `tasted`
    and there are `tastes`, and otherwise a frailty of the channel's own, or f if there are no `frailties`.

    With a `delay_scale`, edge m has ψ(t) replaced by delay_norm[m] ψ(t / delay_scale[m]) / delay_scale[m]. Ticks
    and own clocks apply to the delay before it is scaled, and `unlisted` keeps the shared kernel.

    If a rhythm among the terms gives nodes clocks of their own (`likelihood.waking`), the delays of edges,
    excitations and baselines with `own_clock` are on the target's clock, and their hazards are times its pace.
    """

    kernel: Kernel
    source: Array  # (M,) int32, sorted
    target: Array  # (M,) int32
    rates: Array  # (M, K) posterior means, so already times `probability`, and times any mapping
    probability: Array  # (M,) that the edge exists; 1 where every rate is taken as given
    ambient: Array  # (N, G) in the terms' own units, with columns in the order of `channel_terms(terms)`
    terms: tuple[Term, ...] = ()
    tastes: Tastes | None = None
    source_effect: float = 1.0
    virality: float = np.inf
    activity: Array | None = None  # (N, P), about 1, by the periods of the term in that slot
    tick: float = 0.0  # the width of a coarse clock's tick
    floor: float = 0.0  # keeps any event possible
    unlisted: Array | None = None  # (2, N) the mean rates of the edges that are not listed, as a product
    drawn: Array = field(default_factory=lambda: np.empty(0, np.int64))  # (D,) the edges with posterior draws
    draws: Array = field(default_factory=lambda: np.empty((0, 0)))  # (S, D) multiples of `rates`; 0 if absent
    frailties: Array | None = None  # (G,) like `virality`, for each column of `ambient` that is not tasted
    persistence: float = 0.5  # of the `activity`, from one period to the next
    # (M,) each, or None if all edges share the kernel. An edge's cumulative kernel is then
    # delay_norm * Ψ(delay / delay_scale), where `delay_norm` keeps `rates` comparable between edges.
    delay_scale: Array | None = None
    delay_norm: Array | None = None

    def __post_init__(self) -> None:
        if self.delay_scale is None and self.delay_norm is None:
            return
        for name in ("delay_scale", "delay_norm"):
            values = getattr(self, name)
            if values is None or np.shape(values) != self.source.shape:
                raise ValueError(f"{name} must have shape {self.source.shape}, with one value for each edge")
            if not (np.isfinite(values) & (values > 0)).all():
                raise ValueError(f"{name} must be positive and finite")

    def get_edge_clock(self, edge: Array | slice) -> Clock:
        """Return the kernel of the edges with indices `edge`, to be evaluated at one delay for each index."""
        if self.delay_scale is None or self.delay_norm is None:
            return Clock(self.kernel, self.tick)
        return Clock(self.kernel, self.tick, self.delay_scale[edge], self.delay_norm[edge])

    def select_edges(self, edge: Array | slice) -> Self:
        """Return the network with only the edges `edge`, in that order. The caller must update `drawn`."""
        names = ("source", "target", "rates", "probability", "delay_scale", "delay_norm")
        columns = {name: values[edge] for name in names if (values := getattr(self, name)) is not None}
        return replace(self, **columns)

    @property
    def n_nodes(self) -> int:
        return len(self.ambient)

    @cached_property
    def offsets(self) -> Array:
        """Node j's edges are offsets[j]:offsets[j + 1]."""
        return offsets_of(self.source, self.n_nodes)

    @cached_property
    def by_target(self) -> Array:
        return np.argsort(self.target, kind="stable")

    @property
    def is_uncertain(self) -> bool:
        return self.draws.size > 0 or bool((self.probability < 1).any())

    @cached_property
    def levels(self) -> Array:
        """The `activity`, and then the future's, which keeps a part of the last period's departure from 1."""
        if self.activity is None:
            return np.ones((self.n_nodes, 1))
        return np.column_stack(
            [self.activity, 1 + self.persistence * (self.activity[:, -1].astype(float) - 1)]
        )

    def periods(self, cascades: Cascades) -> Array:
        """Each cascade's column of `levels`."""
        term = None if self.activity is None else slot(self.terms, "activity")
        return term.periods(cascades) if term else np.zeros(len(cascades), np.int32)

    def weights(self, cascades: Cascades) -> Array:
        """Each cascade's w."""
        term = slot(self.terms, "origins")
        return (term.weights(cascades) if term else 1.0) * self._by_covariates(cascades)

    def _by_covariates(self, cascades: Cascades) -> Array:
        term = slot(self.terms, "adoption")
        return term.weights(cascades) if term else np.ones(len(cascades))

    def blocks(self, cascades: Cascades) -> tuple[Block, Block]:
        """The channels that a frailty multiplies, `floor` and `unlisted` last, and those that the taste does.

        Any `cascades` will do: they only show how many channels each term has.
        """
        if "_blocks" not in vars(self):
            owners = [term for term in channel_terms(self.terms) for _ in range(width(term, cascades))]
            tasted = np.array([term.tasted and self.tastes is not None for term in owners], bool)
            plain, liked = (list(dict.fromkeys(compress(owners, own))) for own in (~tasted, tasted))
            unseen: list[tuple[Channels, Array]] = [(Background(), np.full(self.n_nodes, float(self.floor)))]
            if self.unlisted is not None:
                unseen.append(
                    (Echo().of(self.kernel, self.unlisted[0], self.source_effect), self.unlisted[1])
                )
            own = ~tasted & self.ambient.any(0) & (self.frailties is not None)
            factor = (own * (self.loadings.shape[1] - 1 + np.cumsum(own)))[~tasted]
            rates = np.column_stack([self.ambient[:, ~tasted], *(each for _, each in unseen)])
            shapes = np.empty(0) if self.frailties is None else self.frailties[own]
            vars(self)["_blocks"] = (
                Block(
                    plain + [term for term, _ in unseen],
                    np.require(rates, float, "C"),
                    np.pad(factor, (0, len(unseen))),
                    shapes,
                ),
                Block(liked, np.require(self.ambient[:, tasted], float, "C")),
            )
        return vars(self)["_blocks"]

    @cached_property
    def loadings(self) -> Array:
        """(N, 1 + K): what the tasted channels take of a cascade's first factors, f and θ."""
        return np.column_stack([np.zeros(self.n_nodes), *([self.tastes.membership] if self.tastes else [])])

    def factor_priors(self, cascades: Cascades) -> tuple[Array, Array]:
        """The shapes of f, θ and the channels' own frailties, and their means in each cascade."""
        tastes, own = self.tastes, self.blocks(cascades)[0].shapes
        shape = np.concatenate([[self.virality], tastes.shape if tastes else [], own])
        mean = np.ones((len(cascades), len(shape)))
        mean[:, len(shape) - len(own) :] = self._by_covariates(cascades)[:, None]
        if tastes is not None:
            topics, by_topic = cascades.topics, tastes.by_topic
            lift = 1.0 if topics is None or by_topic is None else topics @ by_topic
            mean[:, 1 : len(shape) - len(own)] = tastes.mean * lift
        return shape, mean
