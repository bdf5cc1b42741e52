"""The parameters that all targets share: the kernel, the prior on edges and the covariates' effects."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.components.priors import EdgePrior
from tcascade.hazard.model.regressors import Columns
from tcascade.hazard.model.spec import ModelSpec

MAX_DENSITY = 0.3  # the prior median of the share of pairs that are edges is at most this
# The standard normal of an edge's log delay scale, discretized. The step is a third of a standard deviation.
DELAY_CLASS_POSITIONS = np.linspace(-2.5, 2.5, 16)
DELAY_CLASS_PRIOR = np.exp(-(DELAY_CLASS_POSITIONS**2) / 2) / np.exp(-(DELAY_CLASS_POSITIONS**2) / 2).sum()


@dataclass(frozen=True, eq=False, kw_only=True)
class Regression:
    """effects ~ Normal(design @ coefficients, spread), with spread ~ HalfNormal(spread_width)."""

    names: tuple[str, ...]  # of the first coefficients; any others belong to the user's covariates
    design: Array  # (unit_count, coefficient_count)
    prior_mean: Array  # (coefficient_count,)
    prior_width: Array  # (coefficient_count,)
    spread_width: float
    coefficients: Array
    spread: float
    effects: Array  # (unit_count,)

    def shift_intercept(self, offset: float) -> Regression:
        coefficients = self.coefficients.copy()
        coefficients[0] += offset
        return replace(self, coefficients=coefficients, effects=self.effects + offset)


@dataclass(frozen=True, eq=False, kw_only=True)
class EdgePriorParameters:
    """The log odds of an edge j → i are sender_j + receiver_i + pair_coefficients · z_ji.

    Its mean rate is `ModelSpec.min_mean_rate` + exp(strength_j).
    """

    sender: Regression
    receiver: Regression
    strength: Regression
    shape_standard: Array  # (2,) see `compute_part_shapes`
    pair_coefficients: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class AdoptionEffects:
    """Regressions of the log baseline hazard. Each is None if it has no covariates."""

    node: Regression | None
    cascade: Regression | None
    change_coefficients: Array  # of the node covariates' changes over time


@dataclass(frozen=True, eq=False, kw_only=True)
class SharedParameters:
    standard: dict[str, Array]  # by kind of component: its learned parameters, in prior standard deviations
    delay_spread: float | None  # standard deviation of the edges' log delay scales; None for one shared scale
    source_effect: float | None  # None if the model has no such term
    edge_prior: EdgePriorParameters
    era_probabilities: Array  # (era_count - 1, 3): start, stop and restart, at each change of era
    adoption: AdoptionEffects | None

    @property
    def delay_scales(self) -> Array:
        """(class_count,)"""
        return np.ones(1) if self.delay_spread is None else np.exp(self.delay_spread * DELAY_CLASS_POSITIONS)

    @property
    def delay_class_prior(self) -> Array:
        return np.ones(1) if self.delay_spread is None else DELAY_CLASS_PRIOR


class Slab(NamedTuple):
    """The prior on edges as numbers. Part d of an edge's rate is Gamma(shape[d], scale[d] * strength[source])."""

    shape: Array  # (part_count,)
    scale: Array  # (part_count,)
    strength: Array  # (node_count,)
    sender_log_odds: Array  # (node_count,)
    receiver_log_odds: Array  # (node_count,)


def compute_part_shapes(standard: Any, part_count: int, min_shape: float, xp: Any = np) -> Any:
    """The Gamma shapes of a rate's parts, from two standard normals.

    The first sets their sum, and the second the share of it that belongs to single topics.
    """
    total = min_shape + xp.exp(standard[0])
    if part_count == 1:
        return total * xp.ones(1)
    own = 1 / (1 + xp.exp(-2 * standard[1]))
    return total * xp.concatenate([(1 - own) * xp.ones(1), own / (part_count - 1) * xp.ones(part_count - 1)])


def build_slab(spec: ModelSpec, prior: EdgePriorParameters) -> Slab:
    if isinstance(fixed := spec.prior, EdgePrior):
        shape = np.array(fixed.shape, float)
        return Slab(
            shape=shape,
            scale=fixed.mean / shape,
            strength=np.exp(fixed.scale),
            sender_log_odds=fixed.odds[0],
            receiver_log_odds=fixed.odds[1],
        )
    shape = compute_part_shapes(prior.shape_standard, spec.variant.part_count, spec.priors.min_slab_shape)
    return Slab(
        shape=shape,
        scale=np.full(len(shape), 1 / shape[:2].sum()),
        strength=spec.min_mean_rate + np.exp(prior.strength.effects),
        sender_log_odds=prior.sender.effects,
        receiver_log_odds=prior.receiver.effects,
    )


def get_era_prior(spec: ModelSpec) -> Array:
    """(3, 2): the Beta priors of the probabilities to start, to stop and to restart."""
    priors = spec.priors
    return np.array([[priors.era_start_odds, 1.0], [1.0, priors.era_stay_odds], [1.0, priors.era_stay_odds]])


def initialize_shared_parameters(spec: ModelSpec) -> SharedParameters:
    """Every parameter at the centre of its prior."""
    era_prior = get_era_prior(spec)
    has_delay_scales = spec.allows_delay_scales and spec.priors.delay_spread_width > 0
    return SharedParameters(
        standard={kind: np.zeros(len(component.learned)) for kind, component in spec.components.items()},
        delay_spread=spec.priors.delay_spread_width if has_delay_scales else None,
        source_effect=1.0 if spec.get_multiplier("source_effect") else None,
        edge_prior=_initialize_edge_prior(spec),
        era_probabilities=np.tile(era_prior[:, 0] / era_prior.sum(1), (len(spec.eras), 1)),
        adoption=_initialize_adoption(spec) if spec.get_multiplier("adoption") else None,
    )


def _initialize_edge_prior(spec: ModelSpec) -> EdgePriorParameters:
    priors = spec.priors
    node_count = spec.risk.n_nodes
    graph = spec.cascades.graph
    pair_count = node_count * (node_count - 1) if graph is None else len(graph)
    density = min(priors.edges_per_node * node_count / max(pair_count, 1), MAX_DENSITY)
    senders = spec.get_prior_covariates("senders")
    receivers = spec.get_prior_covariates("receivers")
    user_columns = spec.regressors.nodes
    log_odds = math.log(density / (1 - density))
    odds_width = priors.odds_coefficient_width
    log_rate = math.log(priors.median_rate)
    return EdgePriorParameters(
        sender=_build_regression(spec, node_count, log_odds, senders, odds_width, user_columns),
        receiver=_build_regression(spec, node_count, None, receivers, odds_width, user_columns),
        strength=_build_regression(spec, node_count, log_rate, senders, priors.rate_coefficient_width, None),
        shape_standard=np.zeros(2),
        pair_coefficients=np.zeros(len(spec.regressors.pairs.names)),
    )


def _initialize_adoption(spec: ModelSpec) -> AdoptionEffects:
    regressors = spec.regressors

    def build(columns: Columns) -> Regression | None:
        return _build_regression(spec, len(columns.values), 0.0, {}, 0.0, columns) if columns.names else None

    return AdoptionEffects(
        node=build(regressors.nodes),
        cascade=build(regressors.cascades),
        change_coefficients=np.zeros(len(regressors.changes.names)),
    )


def _build_regression(
    spec: ModelSpec,
    unit_count: int,
    intercept: float | None,
    covariates: dict[str, Array],
    covariate_width: float,
    user_columns: Columns | None,
) -> Regression:
    """The columns are the intercept (unless None), the model's own `covariates`, and the user's."""
    columns = [(values, 0.0, covariate_width) for values in covariates.values()]
    names = tuple(covariates)
    if intercept is not None:
        columns.insert(0, (np.ones(unit_count), intercept, spec.priors.intercept_width))
        names = ("intercept", *names)
    if user_columns is not None:
        columns += [(values, 0.0, spec.priors.covariate_width) for values in user_columns.values.T]
    design = np.array([values for values, _, _ in columns]).reshape(-1, unit_count).T
    prior_mean = np.array([mean for _, mean, _ in columns])
    return Regression(
        names=names,
        design=design,
        prior_mean=prior_mean,
        prior_width=np.array([width for _, _, width in columns]),
        spread_width=spec.priors.spread_width,
        coefficients=prior_mean,
        spread=0.3 * spec.priors.spread_width,
        effects=design @ prior_mean,
    )


def list_effects(spec: ModelSpec, shared: SharedParameters) -> dict[tuple[str, str], float]:
    """The effect of one unit of each user covariate, by what it acts on and its name."""
    regressors = spec.regressors
    prior = shared.edge_prior
    effects: dict[tuple[str, str], float] = {}

    def add(acts_on: str, columns: Columns, coefficients: Array, suffix: str = "", clashes: Any = ()) -> None:
        own = coefficients[len(coefficients) - len(columns.names) :] / columns.scale
        for name, value in zip(columns.names, own, strict=True):
            effects[acts_on, name + suffix * (name in clashes)] = float(value)

    add("edge", regressors.pairs, prior.pair_coefficients)
    add("sender", regressors.nodes, prior.sender.coefficients)
    add("receiver", regressors.nodes, prior.receiver.coefficients)
    if (adoption := shared.adoption) is not None:
        changing = regressors.changes.names
        if adoption.node:
            add("adoption", regressors.nodes, adoption.node.coefficients, " (node's mean)", changing)
        if adoption.cascade:
            node_names = regressors.nodes.names + changing
            add("adoption", regressors.cascades, adoption.cascade.coefficients, " (cascade's)", node_names)
        add("adoption", regressors.changes, adoption.change_coefficients)
    return effects


def list_kernel_scalars(spec: ModelSpec, shared: SharedParameters) -> dict[str, float]:
    """The learned parameters of the kernel, weight and mapping, the delay spread and the source effect."""
    scalars: dict[str, float] = {}
    for kind, template in spec.components.items():
        values = spec.build_component(kind, shared.standard).values
        scalars |= {name if kind == "kernel" else f"{kind}_{name}": values[name] for name in template.learned}
    optional = {"delay_spread": shared.delay_spread, "source_effect": shared.source_effect}
    return scalars | {name: value for name, value in optional.items() if value is not None}


def list_prior_scalars(spec: ModelSpec, shared: SharedParameters) -> dict[str, float]:
    """The scalar unknowns of the prior on edges, except the effects of the user's covariates."""
    if spec.has_fixed_prior:
        return {}
    prior = shared.edge_prior
    scalars = {"slab_shape": spec.priors.min_slab_shape + math.exp(prior.shape_standard[0])}
    for side in ("sender", "receiver", "strength"):
        regression = getattr(prior, side)
        for name, value in zip(regression.names, regression.coefficients, strict=False):
            scalars[f"{side}_{name}"] = float(value)
        scalars[f"{side}_spread"] = regression.spread
    return scalars
