"""One iteration of the compiled sampler as a NumPyro kernel."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.infer.mcmc import MCMCKernel

from tcascade.arrays import Array
from tcascade.errors import InputError
from tcascade.hazard.mcmc.chain import advance_chain
from tcascade.hazard.mcmc.steps.target_sweep import sweep_targets
from tcascade.hazard.numpyro_model.chain_state import (
    build_transition,
    extract_sites,
    initialize_state,
    restore_state,
)
from tcascade.hazard.numpyro_model.whole_model import WholeModel

Sites = dict[str, Array]
HostStep = Callable[[Sites, np.random.Generator], Sites]
INITIAL_EDGE_SHARE = 0.5  # of the pilot's edges, so that chains agree on an edge only if each finds it again


class GibbsState(NamedTuple):
    z: dict[str, Any]
    rng_key: Any


class SpikeSlabGibbs(MCMCKernel):
    """For `numpyro.infer.MCMC`, on `tcascade.numpyro_model(..., prior="spike-slab")`. It updates every site.

    `init_params` may give the values of any sample sites, on their own scales. A step depends on its `GibbsState`
    alone, so one kernel can serve any number of chains and runs.
    """

    sample_field = "z"
    default_fields = ("z",)

    def __init__(self, model: WholeModel) -> None:
        if not isinstance(model, WholeModel):
            raise InputError('SpikeSlabGibbs needs a hazard model made with prior="spike-slab"')
        rng = np.random.default_rng(0)
        state = initialize_state(model, rng)
        self._model = model
        self._transition = build_transition(model, state)
        self._example_sites = extract_sites(model, state, rng)

    @property
    def model(self) -> WholeModel:
        return self._model

    def init(
        self, rng_key: Any, num_warmup: int, init_params: Any, model_args: Any, model_kwargs: Any
    ) -> GibbsState:
        if jnp.zeros(()).dtype != np.float64:
            raise InputError("run SpikeSlabGibbs under `with jax.enable_x64(True)`")
        chain_shape = _get_chain_shape(rng_key)
        given = self._validate_initial_values(dict(init_params or {}), chain_shape)
        sites = {
            name: jnp.broadcast_to(value, chain_shape + value.shape)
            for name, value in self._example_sites.items()
        }
        state = _step_chains(self._draw_initial_sites, GibbsState(z=sites, rng_key=rng_key))
        return state._replace(z=state.z | given)

    def sample(self, state: GibbsState, model_args: Any, model_kwargs: Any) -> GibbsState:
        return _step_chains(self._advance_sites, state)

    def postprocess_fn(self, model_args: Any, model_kwargs: Any) -> Any:
        return self._add_deterministic_sites

    def _add_deterministic_sites(self, sites: dict[str, Any]) -> dict[str, Any]:
        trace = handlers.trace(handlers.substitute(self._model.sample_prior, sites)).get_trace()
        return sites | {
            name: site["value"] for name, site in trace.items() if site["type"] == "deterministic"
        }

    def _validate_initial_values(
        self, values: dict[str, Any], chain_shape: tuple[int, ...]
    ) -> dict[str, Any]:
        """Deterministic sites are ignored, so that a draw from `get_samples` can start a chain."""
        examples = self._example_sites
        if values.keys() - examples.keys():
            for name in values.keys() - jax.eval_shape(self._add_deterministic_sites, examples).keys():
                raise InputError(
                    f"init_params has no site {name!r}; the sites are {', '.join(sorted(examples))}"
                )
        given = {
            name: jnp.asarray(values[name], examples[name].dtype) for name in values.keys() & examples.keys()
        }
        for name, value in given.items():
            expected_shape = chain_shape + examples[name].shape
            if value.shape != expected_shape:
                raise InputError(f"init_params[{name!r}] must have shape {expected_shape}, not {value.shape}")
        return given

    def _draw_initial_sites(self, _: Sites, rng: np.random.Generator) -> Sites:
        state = initialize_state(self._model, rng, INITIAL_EDGE_SHARE)
        return extract_sites(self._model, advance_chain(self._transition, state, rng), rng)

    def _advance_sites(self, sites: Sites, rng: np.random.Generator) -> Sites:
        transition = self._transition
        state = restore_state(self._model, sites)
        sweep_targets(
            transition.data, state, transition.proposals, rng
        )  # draws the parents, which have no site
        return extract_sites(self._model, advance_chain(transition, state, rng), rng)


def _get_chain_shape(rng_key: Any) -> tuple[int, ...]:
    """(chain_count,) for vectorized chains, and otherwise ()."""
    return tuple(rng_key.shape[:-1] if rng_key.dtype == np.uint32 else rng_key.shape)


def _step_chains(step: HostStep, state: GibbsState) -> GibbsState:
    step_chain = partial(_step_chain, step)
    return jax.vmap(step_chain)(state) if _get_chain_shape(state.rng_key) else step_chain(state)


def _step_chain(step: HostStep, state: GibbsState) -> GibbsState:
    """The callback may run on a thread without double precision, so the sites are passed as raw bits."""
    dtypes = {name: value.dtype for name, value in state.z.items()}

    def run_on_host(seed: Array, bits: Sites) -> Sites:
        sites = {name: np.array(value).view(dtypes[name])[..., 0] for name, value in bits.items()}
        sites = step(sites, np.random.default_rng(np.asarray(seed)))
        return {name: np.ascontiguousarray(value[..., None]).view(np.uint32) for name, value in sites.items()}

    next_key, seed_key = jax.random.split(state.rng_key)
    seed = jax.random.bits(seed_key, (4,), np.uint32)
    bits = {name: jax.lax.bitcast_convert_type(value, np.uint32) for name, value in state.z.items()}
    bits = jax.pure_callback(run_on_host, bits, seed, bits, vmap_method="sequential")
    sites = {name: jax.lax.bitcast_convert_type(value, dtypes[name]) for name, value in bits.items()}
    return GibbsState(z=sites, rng_key=next_key)
