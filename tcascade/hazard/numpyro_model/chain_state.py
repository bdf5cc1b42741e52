"""Conversions between the whole model's sample sites and the compiled sampler's `ChainState`."""

from __future__ import annotations

import numpy as np

from tcascade.arrays import Array
from tcascade.errors import InputError
from tcascade.hazard.mcmc.chain import Transition
from tcascade.hazard.mcmc.edge_tables import build_edge_tables
from tcascade.hazard.mcmc.model_data import EdgeList, restore_targets
from tcascade.hazard.mcmc.state import ChainState, initialize_targets
from tcascade.hazard.mcmc.steps.kernel import build_kernel_posterior, pack_kernel_parameters
from tcascade.hazard.mcmc.steps.kernel_ridge import trace_ridge
from tcascade.hazard.mcmc.steps.target_sweep import build_proposals, sweep_targets
from tcascade.hazard.model.parameters import SharedParameters, build_slab
from tcascade.hazard.model.spec import ModelSpec
from tcascade.hazard.numpyro_model.sites import apply_shared_sites, extract_shared_sites, list_channel_sites
from tcascade.hazard.numpyro_model.whole_model import WholeModel

MIN_RATE = 1e-300  # keeps a draw that has underflowed inside the Gamma's support


def initialize_state(model: WholeModel, rng: np.random.Generator, kept_share: float = 1.0) -> ChainState:
    """The state after one sweep from the pilot's estimate, with each edge kept with probability `kept_share`."""
    data = model.data
    shared = model.point.shared
    is_kept = rng.random(len(model.pilot_edges.keys)) < kept_share
    edges = EdgeList(*(values[is_kept] for values in model.pilot_edges))
    targets = restore_targets(data, edges, model.point.channel_rates)
    state = ChainState(shared=shared, targets=targets, tables=build_edge_tables(data, shared, targets.phase))
    sweep_targets(data, state, build_proposals(data.pairs, np.full(len(data.pairs.source), 0.5)), rng)
    return state


def build_transition(model: WholeModel, state: ChainState) -> Transition:
    """The steps that update every site. The kernel's ridge is traced from `state`."""
    data = model.data
    kernel_ridge = None
    if len(pack_kernel_parameters(state.shared)):
        kernel_ridge = trace_ridge(build_kernel_posterior(data, state))
    return Transition(
        data=data,
        proposals=build_proposals(data.pairs, data.edge_probability),
        sweep_count=1,
        samples_odds=not data.spec.has_fixed_prior,
        samples_strength=not data.spec.has_fixed_prior,
        samples_functions=True,
        kernel_ridge=kernel_ridge,
        adoption_exposure=None,
    )


def extract_sites(model: WholeModel, state: ChainState, rng: np.random.Generator) -> dict[str, Array]:
    """The value of every sample site. A pair that is no edge draws its parts and delay class from their prior."""
    spec = model.spec
    shared = state.shared
    targets = state.targets
    source = model.data.pairs.source
    slab = build_slab(spec, shared.edge_prior)
    prior_parts = rng.gamma(slab.shape, slab.scale * slab.strength[source, None])
    parts = np.where(targets.is_active[:, None], targets.rates, prior_parts) * _compute_rate_unit(
        spec, shared
    )
    sites = extract_shared_sites(spec, shared)
    sites |= {"exists": targets.is_active.astype(np.int64), "parts": np.maximum(parts, MIN_RATE)}
    if "slab_standard" in sites and spec.variant.part_count == 1:
        sites["slab_standard"][1] = (
            rng.standard_normal()
        )  # it divides a rate among topics, so here it has no effect
    for name, columns in list_channel_sites(model.data).items():
        sites[name] = np.maximum(targets.channel_rates[:, columns], MIN_RATE)
    if shared.delay_spread is not None:
        prior_class = rng.choice(len(shared.delay_class_prior), len(source), p=shared.delay_class_prior)
        sites["delay_class"] = np.where(targets.is_active, targets.delay_class, prior_class).astype(np.int64)
    if spec.eras:
        sites |= {f"phase_{era}": phase.astype(np.int64) for era, phase in enumerate(targets.phase.T)}
    return sites


def restore_state(model: WholeModel, sites: dict[str, Array]) -> ChainState:
    """A new state at the value of every sample site. It has no parents until the next sweep."""
    spec = model.spec
    data = model.data
    shared = apply_shared_sites(spec, model.point.shared, sites)
    delay_class = np.asarray(sites.get("delay_class", 0))
    if (
        not 0 <= delay_class.min() <= delay_class.max() < len(shared.delay_scales)
    ):  # compiled code indexes with it
        raise InputError(f"delay_class must be from 0 to {len(shared.delay_scales) - 1}")
    targets = initialize_targets(spec, len(data.pairs.source), model.point.channel_rates)
    targets.is_active[:] = sites["exists"] > 0
    targets.rates[:] = sites["parts"] / _compute_rate_unit(spec, shared)
    targets.delay_class[:] = delay_class
    for name, columns in list_channel_sites(data).items():
        targets.channel_rates[:, columns] = sites[name]
    if spec.eras:
        targets.phase[:] = np.column_stack([sites[f"phase_{era}"] for era in range(len(spec.eras) + 1)])
    return ChainState(shared=shared, targets=targets, tables=build_edge_tables(data, shared, targets.phase))


def _compute_rate_unit(spec: ModelSpec, shared: SharedParameters) -> float:
    """The factor from the sampler's rates to the site `parts`."""
    kernel_norm = spec.compute_kernel_norm(spec.build_component("kernel", shared.standard))
    return float(kernel_norm * spec.compute_mapping_norm(spec.build_component("mapping", shared.standard)))
