"""What every inference method returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.features.baseline import BaselineEstimate
from tcascade.hazard.model.parameters import SharedParameters
from tcascade.hazard.model.spec import ModelSpec


@dataclass(frozen=True, eq=False, kw_only=True)
class PointEstimate:
    """Everything in the hazard but the edges."""

    spec: ModelSpec
    shared: SharedParameters
    baseline: BaselineEstimate
    channel_rates: Array  # (node_count, channel_count)

    def build_component(self, kind: str) -> Any:
        return self.spec.build_component(kind, self.shared.standard)

    def list_held_baseline(self) -> list[str]:
        """The parts of the baseline that every method holds at the pilot's estimate."""
        is_held = {
            "groups": bool(self.baseline.groups),
            "channel_prior": len(self.baseline.channel_indices) > 0,
            "activity": self.baseline.activity_shape is not None,
            "frailty": self.baseline.edge_frailty_shape is not None,
        }
        return [name for name, held in is_held.items() if held]

    @cached_property
    def rate_unit(self) -> float:
        """Converts a rate with the mapping included from the sampler's units to the kernel's own."""
        return float(self.spec.compute_kernel_norm(self.build_component("kernel")))

    @cached_property
    def taste_share(self) -> float:
        """The share of the tasted channels' adoptions beyond those that one group with every node would give."""
        if not self.baseline.groups:
            return 0.0
        spec = self.spec
        groups = self.baseline.groups[0]
        is_tasted = spec.taste_weights[spec.adoption_cascade] > 0
        node = spec.risk.rows.node[spec.adoption_rows[is_tasted]]
        cascade = spec.adoption_cascade[is_tasted]
        mean_appeal = groups.appeal.mean(0)
        mean_loading = groups.loadings.mean(0)
        one_group = (groups.appeal @ mean_loading)[cascade] * (groups.loadings @ mean_appeal)[node]
        taste = np.einsum("rk,rk->r", groups.appeal[cascade], groups.loadings[node]) * (
            mean_appeal @ mean_loading
        )
        return float(np.maximum(1 - one_group / taste, 0).sum() / max(len(node), 1))


@dataclass(kw_only=True)
class PosteriorDraws:
    """Arrays are by chain and draw, unless they say otherwise."""

    rate: Array  # of each chosen edge, in the order of `InferenceResult.edges`
    scalars: dict[str, Array]
    log_likelihood: Array
    given: Array  # (draw_count, node_count) each node's transmissions
    sample_stats: dict[str, Array] | None = None


class Effects(NamedTuple):
    """Draws of the effects of the user's covariates."""

    names: list[tuple[str, str]]  # what each acts on, and its covariate
    values: Array  # (chain_count, draw_count, effect_count)

    def resample(self, chain_count: int, draw_count: int) -> Array:
        """Evenly spaced draws in another method's shape, or these draws if they have that shape."""
        values = self.values.reshape(-1, len(self.names))
        count = chain_count * draw_count
        return values[np.arange(count) * len(values) // count].reshape(chain_count, draw_count, -1)

    def summarize(self) -> list[dict[str, Any]]:
        """Each effect's mean and 90% interval."""
        values = self.values.reshape(-1, len(self.names))
        columns = zip(self.names, values.mean(0), *np.quantile(values, [0.05, 0.95], axis=0), strict=True)
        return [
            {"on": acts_on, "covariate": name, "mean": float(mean), "low": float(low), "high": float(high)}
            for (acts_on, name), mean, low, high in columns
        ]


@dataclass(kw_only=True)
class InferenceResult:
    point: PointEstimate
    edges: dict[str, Array]
    """`source`, `target`, `alpha` (given that the edge exists), `probability`, `fired` (the probability of having
    caused an adoption), `transmissions` and `chosen`. A posterior adds `variance` (of the transmissions) and `spread`
    (the rates' squared coefficients of variation). The sampler adds `median_delay`, perhaps `delay_scale`, and by
    era `on`, `appears` (both given that the edge exists) and `shares` (of its transmissions)."""
    channel_counts: Array  # the adoptions of each of `point.baseline.channel_indices`
    nodes: dict[str, Array]  # `given` and `received`, and under a posterior the `_variance` of each
    info: dict[str, Any] = field(default_factory=dict)
    unlisted_count: float = 0.0  # the transmissions of edges that are too unlikely to list
    posterior: PosteriorDraws | None = None
    effects: Effects | None = None

    @property
    def spec(self) -> ModelSpec:
        return self.point.spec
