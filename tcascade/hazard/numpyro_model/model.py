"""What the NumPyro models of a hazard fit share: the observed site, and simulating it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd

from tcascade.arrays import Array
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.model.spec import ModelSpec
from tcascade.hazard.network import Network
from tcascade.hazard.numpyro_model.likelihood import CascadeLikelihood, Values
from tcascade.hazard.numpyro_model.sites import (
    apply_shared_sites,
    list_truncated_parameters,
    sample_component,
)
from tcascade.hazard.point_estimate import build_network
from tcascade.hazard.result import PointEstimate
from tcascade.hazard.simulation.simulator import simulate
from tcascade.inference.arviz_groups import simulated_events
from tcascade.inference.observed_site import observe_events


@dataclass(frozen=True, eq=False, kw_only=True)
class NumPyroModel(ABC):
    """Call it with no arguments, under `jax.enable_x64(True)`: times often need double precision.

    Beside the sample sites there are the deterministic `rates` (by pair and topic) and `rate` (by pair, at the
    mean topic mix), and the observed `events`, by cascade.
    """

    likelihood: CascadeLikelihood
    point: PointEstimate  # the pilot's estimate, which supplies whatever has no site

    @property
    def spec(self) -> ModelSpec:
        return self.point.spec

    @property
    def edges(self) -> pd.DataFrame:
        """The pair that each rate belongs to."""
        nodes = self.spec.cascades.nodes
        pairs = self.likelihood.pairs
        return pd.DataFrame({"source": nodes[pairs.source], "target": nodes[pairs.target]})

    def __call__(self) -> None:
        values = self.sample_prior()
        observe_events(self.spec.risk.adoptions, values, self.compute_log_likelihood, self._simulate_counts)

    @abstractmethod
    def sample_prior(self) -> Values:
        """Declare every site but `events`, and return the arrays that the likelihood and the simulator need."""

    @abstractmethod
    def compute_log_likelihood(self, values: Values) -> Any:
        """By cascade, from the result of `sample_prior`."""

    def build_network(self, values: Values) -> Network:
        """The network at the result of `sample_prior`. Its edges are on in every era."""
        pairs = self.likelihood.pairs
        shared = apply_shared_sites(self.spec, self.point.shared, values)
        point = replace(self.point, shared=shared, channel_rates=values["channel_rates"])
        edges = np.flatnonzero(values["mapped_rates"].any(1))
        edges = edges[np.argsort(pairs.source[edges], kind="stable")]
        delay_scale = None
        if "delay_class" in values:
            delay_scale = shared.delay_scales[values["delay_class"][edges].astype(int)]
        rates = values["mapped_rates"][edges]
        return build_network(point, pairs.source[edges], pairs.target[edges], rates, delay_scale=delay_scale)

    def _simulate_counts(self, values: Values, rng: np.random.Generator) -> Array:
        network = self.build_network(values)
        features = self.spec.variant.features
        return simulated_events(
            self.spec.cascades,
            lambda partial_cascades, horizon: simulate(
                Intensity(network, features, partial_cascades), horizon, rng
            ),
        )

    def _sample_kernel(self, held: dict[str, float], min_scale: Any = 1.0) -> tuple[Any, Values, Any]:
        """Return the kernel, its standard values by site, and the array namespace in which to evaluate it."""
        truncated = list_truncated_parameters(self.spec, self.point.shared)
        kernel, standard = sample_component(self.spec, "kernel", held, truncated)
        xp = jnp if len(held) < len(standard) else np
        numpyro.factor("shared_tick", self.spec.compute_tick_log_prior(kernel, min_scale, xp))
        return kernel, standard, xp

    def _compute_pair_factors(self, point: PointEstimate) -> tuple[Array, Array]:
        pairs = self.likelihood.pairs
        weight = point.build_component("weight")
        return self.spec.compute_pair_factors(
            pairs.source, pairs.target, weight, point.build_component("mapping")
        )

    def _record_rates(self, rates: Any, weight: Any, mapped: Any) -> Values:
        numpyro.deterministic("rates", rates)
        numpyro.deterministic("rate", (rates * mapped) @ self.spec.variant.features.mean(0))
        return {"mapped_rates": rates * mapped, "weight": weight}
