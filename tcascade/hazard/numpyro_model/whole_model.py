"""The sampler's own model as a NumPyro model, over every allowed pair."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from threadpoolctl import threadpool_limits

from tcascade.arrays import Array
from tcascade.errors import InputError
from tcascade.hazard.likelihood.pairs import pairs_of
from tcascade.hazard.mcmc.config import SamplerConfig
from tcascade.hazard.mcmc.model_data import (
    CandidateSet,
    EdgeList,
    build_model_data,
    extract_edges,
    list_allowed_pairs,
)
from tcascade.hazard.mcmc.pilot import run_pilot
from tcascade.hazard.mcmc.state import ModelData
from tcascade.hazard.mcmc.steps.kernel import MAX_SHAPE_STANDARD_VALUE
from tcascade.hazard.model.parameters import DELAY_CLASS_POSITIONS, initialize_shared_parameters
from tcascade.hazard.model.spec import ModelSpec, Variant
from tcascade.hazard.numpyro_model import sites
from tcascade.hazard.numpyro_model.likelihood import BinnedSpans, CascadeLikelihood, Values, bin_spans
from tcascade.hazard.numpyro_model.model import NumPyroModel
from tcascade.hazard.result import PointEstimate

MAX_PAIR_COUNT = 2_000_000


@dataclass(frozen=True, eq=False, kw_only=True)
class WholeModel(NumPyroModel):
    """Each unknown of the sampler's joint density is a sample site. `parts` is in the kernel's own units."""

    data: ModelData
    pilot_edges: EdgeList  # from which `SpikeSlabGibbs` starts

    def sample_prior(self) -> Values:
        spec = self.spec
        shared = self.point.shared
        pair_count = len(self.data.pairs.source)
        values: Values = {}
        scales: Any = np.ones(1)
        if shared.delay_spread is not None:
            values |= sites.sample_delay_classes(spec, pair_count)
            scales = jnp.exp(values["delay_spread"] * DELAY_CLASS_POSITIONS)
        kernel, standard, xp = self._sample_kernel({}, scales[0])
        values |= standard
        kernel_norm = spec.compute_kernel_norm(kernel, xp=xp)
        weight, mapped, mapping_norm = self._sample_pair_factors()
        exists, parts = sites.sample_edges(self.data, shared.edge_prior, kernel_norm * mapping_norm)
        rates = parts if spec.variant.part_count == 1 else parts[:, :1] + parts[:, 1:]
        values |= self._record_rates(exists[:, None] * rates, weight, mapped)
        values["channel_rates"] = sites.sample_channel_rates(self.data)
        if shared.source_effect is not None:
            values["source_effect"] = sites.sample_source_effect(spec)
        if spec.eras:
            values["is_on"] = sites.sample_eras(spec, pair_count)
        delays = xp.asarray(self.data.grid.bounds[1:, None] / scales)
        cumulative = (
            kernel.evaluate("cumulative_hazard", delays) if xp is np else kernel.cumulative_hazard(delays)
        )
        cumulative = cumulative * (spec.compute_kernel_norm(kernel, scales, xp) / kernel_norm)
        return values | {"cumulative_hazard": jnp.pad(cumulative, ((1, 0), (0, 0)))}

    def compute_log_likelihood(self, values: Values) -> Any:
        values = {name: jnp.asarray(value) for name, value in values.items()}
        cumulative = values["cumulative_hazard"]
        source_effect = values["source_effect"][0, 0] if "source_effect" in values else 1.0
        evaluate_spans = self._binned_spans.build_evaluator(cumulative, source_effect)
        return self.likelihood.compute(values, evaluate_spans, cumulative.shape[1])

    @cached_property
    def _binned_spans(self) -> BinnedSpans:
        return bin_spans(self.likelihood.spans, self.data.grid)

    def _sample_pair_factors(self) -> tuple[Any, ...]:
        """Return w, h and the mapping's norm. Those run in NumPy, so their parameters have no gradient."""
        spec = self.spec
        standard: Values = {}
        for kind in sorted(spec.components.keys() - {"kernel"}):
            standard |= sites.sample_component(spec, kind, {})[1]

        def compute_factors(standard: Values, dtype: Any = np.float32) -> tuple[Array, ...]:
            point = replace(self.point, shared=sites.apply_shared_sites(spec, self.point.shared, standard))
            norm = spec.compute_mapping_norm(point.build_component("mapping"))
            return tuple(np.asarray(factor, dtype) for factor in (*self._compute_pair_factors(point), norm))

        factors = compute_factors({}, float)
        if not standard:
            return factors
        # The callback may run on a thread without double precision.
        shapes = tuple(jax.ShapeDtypeStruct(factor.shape, np.float32) for factor in factors)
        factors = jax.pure_callback(compute_factors, shapes, standard, vmap_method="sequential")
        return tuple(factor.astype(float) for factor in factors)


def build_whole_model(spec: ModelSpec, variants: list[Variant], seed: int) -> WholeModel:
    """Run the pilot for the held features. It drops nothing, so the sites follow from the declaration alone."""
    node_count = spec.risk.n_nodes
    graph = spec.cascades.graph
    pair_count = node_count * (node_count - 1) if graph is None else len(graph)
    if pair_count > MAX_PAIR_COUNT:
        raise InputError(
            f"the whole model has a site for each of {pair_count:,} pairs, limit {MAX_PAIR_COUNT:,}; "
            "allow fewer with a graph"
        )
    spec = replace(spec, requested_terms=frozenset(term.name for term in spec.terms))
    with threadpool_limits(1, "blas"):
        pilot = run_pilot(spec, variants, SamplerConfig(seed=seed))
    spec = pilot.data.spec
    shared = pilot.state.shared
    edges = extract_edges(pilot.data, pilot.state.targets)
    initial_spread = initialize_shared_parameters(spec).delay_spread
    if shared.delay_spread is None and initial_spread is not None:
        shared = replace(shared, delay_spread=initial_spread / 10)
        is_truncated = np.isin(list(spec.kernel.learned), sites.list_truncated_parameters(spec, shared))
        bounds = np.where(is_truncated, 0.99 * MAX_SHAPE_STANDARD_VALUE, np.inf)
        kernel_standard = shared.standard["kernel"].clip(-bounds, bounds)
        shared = replace(shared, standard=shared.standard | {"kernel": kernel_standard})
        edges = edges._replace(delay_class=np.full_like(edges.delay_class, len(DELAY_CLASS_POSITIONS) // 2))
    keys = list_allowed_pairs(spec)
    probability = np.zeros(len(keys))
    probability[np.searchsorted(keys, pilot.data.keys)] = pilot.data.edge_probability
    candidates = CandidateSet(keys=keys, probability=probability, unlisted=None)
    baseline = pilot.data.baseline
    data = build_model_data(spec, pilot.sources, pilot.data.grid, baseline, pilot.data.features, candidates)
    pairs, spans = pairs_of(spec.risk, data.pairs.source, data.pairs.target)
    channel_rates = pilot.state.targets.channel_rates
    return WholeModel(
        likelihood=CascadeLikelihood(
            spec=spec, pairs=pairs, spans=spans, baseline=baseline, features=data.features
        ),
        point=PointEstimate(spec=spec, shared=shared, baseline=baseline, channel_rates=channel_rates),
        data=data,
        pilot_edges=edges,
    )
