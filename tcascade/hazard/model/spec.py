"""A hazard model as it is declared for some data: its components, and what follows from them alone."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.components.multipliers import origin_chance
from tcascade.components.priors import EdgePrior
from tcascade.data.cascades import Cascades
from tcascade.errors import PluginError
from tcascade.hazard.likelihood.channels import First, width
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.model.priors import PriorConfig
from tcascade.hazard.model.regressors import Regressors
from tcascade.registry.component import Component
from tcascade.registry.kernel import Kernel
from tcascade.registry.pairs import Mapping, Weight
from tcascade.registry.prior import SparsePrior
from tcascade.registry.term import Channels, Excitation, Multiplier, Term
from tcascade.runtime.pool import SentLight

MIN_TICKS_PER_DELAY = 4  # from this typical delay on, `compute_tick_log_prior` applies
MAX_SAME_TICK_RATIO = 1.5
SAME_TICK_WIDTH = 0.05  # standard deviation of the log ratio beyond that limit
LEVEL_SAMPLE_SIZE = 2000  # random pairs over which a mapping is averaged


@dataclass(frozen=True)
class Variant:
    """One hazard model's `x`, `w` and `h` on the training data."""

    name: str
    features: Array  # (cascade_count, topic_count)
    w: Weight | None = None
    h: Mapping | None = None

    @property
    def part_count(self) -> int:
        """An edge's rate has a part common to all topics and, if there are several topics, one for each."""
        return self.features.shape[1] + (self.features.shape[1] > 1)


def slot(terms: tuple[Term, ...], name: str) -> Any:
    """The multiplier in this slot, if any."""
    return next((term for term in terms if isinstance(term, Multiplier) and term.slot == name), None)


def channel_terms(terms: tuple[Term, ...]) -> list[Channels]:
    """In the order of their columns."""
    return [term for term in terms if isinstance(term, Channels)] + [First()] * bool(slot(terms, "groups"))


def sum_rate_parts(parts: Array) -> Array:
    """Convert (..., part_count) to the rate in each topic: the common part plus the topic's own."""
    return parts if parts.shape[-1] == 1 else parts[..., :1] + parts[..., 1:]


def expand_to_parts(exposure: Array) -> Array:
    """Convert exposures (pairs, topic_count, ...) to (pairs, part_count, ...)."""
    if exposure.shape[1] == 1:
        return exposure
    return np.concatenate([exposure.sum(1, keepdims=True), exposure], axis=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class ModelSpec(SentLight):
    """Arrays by cascade refer to whole cascades. Arrays by piece refer to `risk.cascades`, which are cut."""

    risk: RiskSets
    variant: Variant
    kernel: Kernel  # with the parameters that the user gave
    terms: tuple[Term, ...]
    prior: SparsePrior
    regressors: Regressors
    priors: PriorConfig = field(default_factory=PriorConfig)
    eras: tuple[float, ...] = ()  # the times at which the network may change
    requested_terms: frozenset[str] = frozenset()  # these stay in the model whatever the data says
    allows_delay_scales: bool = False
    jobs: int | None = None

    @property
    def cascades(self) -> Cascades:
        return self.risk.whole

    @property
    def has_fixed_prior(self) -> bool:
        """Whether the prior on edges has no unknowns. Its rates are then in the kernel's own units."""
        return isinstance(self.prior, EdgePrior)

    @property
    def has_excitation(self) -> bool:
        return any(isinstance(term, Excitation) for term in self.terms)

    def get_multiplier(self, slot_name: str) -> Any:
        return slot(self.terms, slot_name)

    def is_requested(self, slot_name: str) -> bool:
        term = self.get_multiplier(slot_name)
        return term is not None and term.name in self.requested_terms

    @property
    def components(self) -> dict[str, Component]:
        """The kernel, and any weight and mapping, by kind."""
        kinds = {"kernel": self.kernel, "weight": self.variant.w, "mapping": self.variant.h}
        return {kind: component for kind, component in kinds.items() if component is not None}

    def build_component(self, kind: str, standard: dict[str, Array]) -> Any:
        """The component with its parameters at these standard normal values, or None if the model has none."""
        if kind not in self.components:
            return None
        return self.components[kind].at(standard[kind].tolist(), self.typical_delay)

    @cached_property
    def adoption_rows(self) -> Array:
        """Indices into `risk.rows` of the adoptions, which are sorted by node."""
        return np.flatnonzero(self.risk.rows.adopted)

    @cached_property
    def adoption_offsets(self) -> Array:
        """(node_count + 1,) into `adoption_rows`."""
        return np.searchsorted(self.adoption_rows, self.risk.rows.offsets)

    @cached_property
    def adoption_cascade(self) -> Array:
        return self.risk.owner[self.adoption_rows]

    @cached_property
    def typical_delay(self) -> float:
        """The median time from a cascade's start to an adoption."""
        return float(np.median(self.risk.rows.stop[self.adoption_rows]))

    @cached_property
    def remaining_times(self) -> Array:
        """Sixteen quantiles of the time from an event to the end of its cascade's observation."""
        data = self.cascades
        remaining = data.end[data.cascade] - data.time + self.risk.tick / 2
        return np.quantile(remaining[remaining > 0], (np.arange(16) + 0.5) / 16)

    @cached_property
    def min_mean_rate(self) -> float:
        """The floor of a sender's mean rate. Without it, many weak edges could replace an excitation term."""
        if not self.has_excitation:
            return 0.0
        sizes = self.cascades.sizes.astype(float)
        exposed_pair_count = sizes @ (self.risk.n_nodes - (sizes + 1) / 2)
        return float(self.priors.min_rate_ratio * len(self.adoption_rows) / exposed_pair_count)

    def compute_kernel_norm(self, kernel: Kernel, scales: Any = 1.0, xp: Any = np) -> Any:
        """The factor that gives Ψ(delay / scale) a mean of 1 over `remaining_times`, for each of `scales`."""
        if self.has_fixed_prior:
            return xp.ones_like(xp.asarray(scales))
        delays = self.remaining_times / xp.asarray(scales)[..., None]
        values = (
            kernel.evaluate("cumulative_hazard", delays) if xp is np else kernel.cumulative_hazard(delays)
        )
        return 1 / xp.maximum(values.mean(-1), 1e-30)

    def compute_mapping_norm(self, mapping: Mapping | None) -> float:
        """The factor that gives x · h a mean of 1.

        It follows the mapping's parameters. Otherwise `min_mean_rate` would bias them, since they would change
        the scale that the rates need.
        """
        if self.has_fixed_prior:
            return 1.0
        source, target = np.random.default_rng(0).integers(self.risk.n_nodes, size=(2, LEVEL_SAMPLE_SIZE))
        mapped = self.compute_pair_factors(source, target, None, mapping)[1]
        return 1 / (float(self.variant.features.mean(0) @ mapped.mean(0)) or 1.0)

    def compute_tick_log_prior(self, kernel: Kernel, min_scale: Any = 1.0, xp: Any = np) -> Any:
        """A log factor on the kernel's prior that limits its hazard in the parent's own tick.

        Where cascades last many ticks, a burst within one tick is a shock and carries no direction.
        The limit applies to the fastest edges, whose delay scale is `min_scale`.
        """
        tick = self.risk.tick
        is_coarse = tick and self.typical_delay >= MIN_TICKS_PER_DELAY * tick
        if not (is_coarse and self.kernel.learned and self.has_excitation):
            return 0.0
        ends = xp.asarray([0.5 * tick, 1.5 * tick]) / min_scale
        own, both = kernel.evaluate("cumulative_hazard", ends) if xp is np else kernel.cumulative_hazard(ends)
        excess = xp.log((2 * own + 1e-100) / (MAX_SAME_TICK_RATIO * (both - own) + 1e-100))
        return -((xp.maximum(excess, 0.0) / SAME_TICK_WIDTH) ** 2) / 2

    @cached_property
    def period(self) -> Array:
        """(piece_count,) the period of the `activity` term."""
        activity = self.get_multiplier("activity")
        pieces = self.risk.cascades
        return activity.periods(pieces) if activity else np.zeros(len(pieces), np.int32)

    @cached_property
    def era(self) -> Array:
        """(piece_count,)"""
        return self.risk.stage(self.eras)

    @cached_property
    def step(self) -> Array:
        """(piece_count,) the step of the node covariates that vary over time."""
        return self.risk.stage(self.regressors.steps if self.get_multiplier("adoption") else ())

    @cached_property
    def taste_weights(self) -> Array:
        """(cascade_count,) 0 where the `origins` term turns the tasted channels off, and otherwise 1."""
        origins = self.get_multiplier("origins")
        return origins.weights(self.cascades) if origins else np.ones(len(self.cascades))

    @cached_property
    def odds_factor(self) -> Array:
        """(node_count,) the factor on the posterior odds of each node's outgoing edges, which no regression absorbs.

        The apparent followers of a node with one event look exactly like a cascade with a large frailty.
        Adoptions in one tick are not independent evidence, so the odds are divided by half of any
        `mean_burst_size` above 2, the size of the burst that one transmission makes.
        """
        factor = np.ones(self.risk.n_nodes)
        if origins := self.get_multiplier("origins"):
            factor[origins.outside > 0] = self.priors.follower_odds
        elif self.has_excitation:
            event_counts = np.bincount(self.cascades.node, minlength=self.risk.n_nodes)
            factor[event_counts == 1] = self.priors.single_event_odds
        if self.has_excitation:
            factor /= max(self.mean_burst_size / 2, 1.0) ** self.priors.burst_exponent
        return factor

    @cached_property
    def mean_burst_size(self) -> float:
        """The mean, over adoptions, of the number of adoptions with the same cascade and time."""
        data = self.cascades
        is_first = (np.diff(data.cascade, prepend=-1) != 0) | (np.diff(data.time, prepend=0) != 0)
        sizes = np.bincount(np.cumsum(is_first), ~data.is_source)
        return float(sizes @ sizes / sizes.sum())

    @cached_property
    def topics(self) -> Array | None:
        """The topic mixes that inform the groups."""
        topics = self.cascades.topics
        return (
            topics if self.get_multiplier("groups") and topics is not None and topics.shape[1] > 1 else None
        )

    @cached_property
    def channel_owners(self) -> list[Channels]:
        """Each channel's term: the tasted channels first, and otherwise in the order of `terms`."""
        terms = sorted((term for term in self.terms if isinstance(term, Channels)), key=self.is_plain)
        return [term for term in terms for _ in range(width(term, self.cascades))]

    def is_plain(self, term: Channels) -> bool:
        """Whether the term's channels have frailties of their own in place of the taste."""
        return not (term.tasted and self.get_multiplier("groups"))

    def get_prior_covariates(self, side: str) -> dict[str, Array]:
        """The prior's `senders` or `receivers`, checked."""
        given = getattr(self.prior, side)(self.cascades)
        covariates = {name: np.asarray(values, float) for name, values in given.items()}
        if side == "senders" and self.get_multiplier("origins"):
            covariates["origin"] = origin_chance(self.cascades)
        for name, values in covariates.items():
            if values.shape != (self.risk.n_nodes,) or not np.isfinite(values).all():
                raise PluginError(f"prior {self.prior.name}: {name!r} must have a finite value for each node")
        return covariates

    def compute_pair_factors(self, source: Array, target: Array, w: Any, h: Any) -> tuple[Array, Array]:
        """`w` with shape (pair_count,) and `h` with shape (pair_count, topic_count)."""
        is_normalized = bool(self.channel_owners or (self.variant.w and self.variant.w.learned))
        topic_count = self.variant.features.shape[1]
        return pair_factors(self.cascades, source, target, topic_count, w, h, 1.0 if is_normalized else None)


def pair_factors(
    data: Cascades, source: Array, target: Array, width: int, w: Any, h: Any, count: Any
) -> tuple[Array, Array]:
    """Given a `count`, weights get a mean of 1 for each target: beside a baseline, their scale would not cancel."""
    mapped = np.ones((len(source), width))
    weight = mapped.ravel()[: len(source)]  # these are never written to, so they can share their ones
    if (w or h) and len(source):
        assert data.node_preferences is not None
        ends = data.node_preferences.take(target, 0), data.node_preferences.take(source, 0)
        mapped = _checked(h(*ends), mapped.shape, f"mapping {h!r}") if h else mapped
        weight = _checked(w(*ends), weight.shape, f"weight {w!r}") if w else weight
    if w and count is not None and len(source):
        total, pairs = (np.bincount(target, count * each)[target] for each in (weight, np.ones(len(source))))
        weight = np.divide(weight * pairs, total, out=np.zeros(len(source)), where=total > 0)
    return weight, mapped


def _checked(values: Array, shape: tuple[int, ...], name: str) -> Array:
    values = np.require(values, float, ["C", "W"])
    if values.shape != shape or not (values.min() >= 0 and values.max() < np.inf):
        raise PluginError(f"{name} must return finite, non-negative values of shape {shape}")
    return values
