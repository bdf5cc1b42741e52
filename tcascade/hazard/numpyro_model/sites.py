"""The priors of a hazard model as NumPyro sample sites, and conversions between sites and `SharedParameters`."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from tcascade.arrays import Array
from tcascade.hazard.mcmc.state import ModelData
from tcascade.hazard.mcmc.steps.kernel import MAX_SHAPE_STANDARD_VALUE
from tcascade.hazard.model.eras import NOT_STARTED, ON, build_era_transitions
from tcascade.hazard.model.parameters import (
    DELAY_CLASS_PRIOR,
    EdgePriorParameters,
    Regression,
    SharedParameters,
    build_slab,
    compute_part_shapes,
    get_era_prior,
)
from tcascade.hazard.model.spec import ModelSpec
from tcascade.hazard.numpyro_model.likelihood import Values

REGRESSION_NAMES = ("sender", "receiver", "strength")
REGRESSION_FIELDS = ("coefficients", "spread", "effects")


def format_site_name(kind: str, parameter: str) -> str:
    return parameter if kind == "kernel" else f"{kind}_{parameter}"


def list_standard_names(spec: ModelSpec, kind: str) -> list[str]:
    """The sample sites of the learned parameters of the kernel, the weight or the mapping."""
    return [f"{format_site_name(kind, name)}_standard" for name in spec.components[kind].learned]


def list_truncated_parameters(spec: ModelSpec, shared: SharedParameters) -> list[str]:
    """The kernel's parameters whose standard values the sampler limits to `MAX_SHAPE_STANDARD_VALUE`."""
    if shared.delay_spread is None:
        return []
    return [name for name, parameter in spec.kernel.learned.items() if not parameter.duration]


def sample_component(
    spec: ModelSpec, kind: str, held: dict[str, float], truncated: Container[str] = ()
) -> tuple[Any, Values]:
    """Return the component and its standard values by site. `held` has those that are not sampled, by parameter."""
    template = spec.components[kind]
    bound = MAX_SHAPE_STANDARD_VALUE

    def sample_standard(name: str, site: str) -> Any:
        prior = dist.TruncatedNormal(low=-bound, high=bound) if name in truncated else dist.Normal()
        return numpyro.sample(site, prior)

    standard = {
        site: held[name] if name in held else sample_standard(name, site)
        for name, site in zip(template.learned, list_standard_names(spec, kind), strict=True)
    }
    is_sampled = len(held) < len(standard)
    component = template.at(list(standard.values()), spec.typical_delay, jnp if is_sampled else np)
    for name in template.learned:
        if name not in held:
            numpyro.deterministic(format_site_name(kind, name), component.values[name])
    return component, standard


def sample_edges(data: ModelData, prior: EdgePriorParameters, rate_unit: Any) -> tuple[Any, Any]:
    """Return whether each pair is an edge, and the parts of its rate. `prior` gives the regressions' designs."""
    spec = data.spec
    pairs = data.pairs
    strength: Any
    if spec.has_fixed_prior:
        shape, scale, strength, sender, receiver = build_slab(spec, prior)
    else:
        sender = _sample_regression("sender", prior.sender)
        receiver = _sample_regression("receiver", prior.receiver)
        strength = spec.min_mean_rate + jnp.exp(_sample_regression("strength", prior.strength))
        standard = _sample_normal("slab_standard", (2,))
        shape = compute_part_shapes(standard, spec.variant.part_count, spec.priors.min_slab_shape, jnp)
        scale = rate_unit / shape[:2].sum()
    logits = sender[pairs.source] + receiver[pairs.target]
    if len(prior.pair_coefficients):
        width = spec.priors.covariate_width
        logits += data.pair_design @ _sample_normal("pair_coefficients", prior.pair_coefficients.shape, width)
    with numpyro.plate("pair", len(pairs.source)):
        exists = numpyro.sample("exists", dist.Bernoulli(logits=logits))
        parts = numpyro.sample(
            "parts", dist.Gamma(shape, 1 / (scale * strength[pairs.source, None])).to_event(1)
        )
    if (spec.odds_factor != 1).any():
        numpyro.factor("doubt", exists @ np.log(spec.odds_factor)[pairs.source])
    return exists, parts


def sample_delay_classes(spec: ModelSpec, pair_count: int) -> Values:
    spread = numpyro.sample("delay_spread", dist.HalfNormal(spec.priors.delay_spread_width))
    with numpyro.plate("pair", pair_count):
        delay_class = numpyro.sample("delay_class", dist.Categorical(DELAY_CLASS_PRIOR))
    return {"delay_spread": spread, "delay_class": delay_class}


def sample_source_effect(spec: ModelSpec) -> Any:
    shape = spec.get_multiplier("source_effect").shape.median
    return numpyro.sample("source_effect", dist.Gamma(shape, shape).expand((1, 1)).to_event(2))


def sample_eras(spec: ModelSpec, pair_count: int) -> Any:
    """Return whether each pair would be on in each era if it were an edge."""
    prior = dist.Beta(*get_era_prior(spec).T).expand((len(spec.eras), 3)).to_event(2)
    phases = [np.full(pair_count, NOT_STARTED)]
    for era, transitions in enumerate(build_era_transitions(numpyro.sample("era_chances", prior), jnp)):
        phases.append(numpyro.sample(f"phase_{era}", dist.Categorical(transitions[phases[-1]]).to_event(1)))
    return jnp.stack(phases[1:], 1) == ON


def list_channel_sites(data: ModelData) -> dict[str, Array]:
    """The columns of the channel rates that each site holds, in the order of the columns."""
    is_plain = data.baseline.is_plain
    columns = {"habits": np.flatnonzero(~is_plain), "ambient": np.flatnonzero(is_plain)}
    return {name: indices for name, indices in columns.items() if len(indices)}


def sample_channel_rates(data: ModelData) -> Any:
    """(node_count, channel_count)"""
    node_count = data.spec.risk.n_nodes
    blocks = [np.empty((node_count, 0))]
    for name, columns in list_channel_sites(data).items():
        shape = data.baseline.rate_shape[columns]
        prior = dist.Gamma(shape, shape / data.baseline.rate_mean[columns])
        blocks.append(numpyro.sample(name, prior.expand((node_count, len(columns))).to_event(2)))
    return jnp.hstack(blocks)


def _sample_normal(name: str, shape: tuple[int, ...], width: float = 1.0) -> Any:
    return numpyro.sample(name, dist.Normal(0.0, width).expand(shape).to_event())


def _sample_regression(name: str, regression: Regression) -> Any:
    mean = np.zeros(len(regression.design))
    if len(regression.prior_mean):
        prior = dist.Normal(regression.prior_mean, regression.prior_width).to_event(1)
        mean = regression.design @ numpyro.sample(f"{name}_coefficients", prior)
    spread = numpyro.sample(f"{name}_spread", dist.HalfNormal(regression.spread_width))
    return numpyro.sample(f"{name}_effects", dist.Normal(mean, spread).to_event(1))


def extract_shared_sites(spec: ModelSpec, shared: SharedParameters) -> dict[str, Array]:
    """The values of the sample sites that belong to no pair and no channel."""
    sites: Values = {"era_chances": shared.era_probabilities}
    for kind in spec.components:
        sites |= dict(zip(list_standard_names(spec, kind), shared.standard[kind], strict=True))
    if shared.delay_spread is not None:
        sites["delay_spread"] = shared.delay_spread
    if shared.source_effect is not None:
        sites["source_effect"] = [[shared.source_effect]]
    if not spec.has_fixed_prior:
        prior = shared.edge_prior
        sites |= {"slab_standard": prior.shape_standard, "pair_coefficients": prior.pair_coefficients}
        for name in REGRESSION_NAMES:
            sites |= {f"{name}_{field}": getattr(getattr(prior, name), field) for field in REGRESSION_FIELDS}
    return {name: np.array(value, float) for name, value in sites.items() if np.size(value)}


def apply_shared_sites(spec: ModelSpec, shared: SharedParameters, sites: Values) -> SharedParameters:
    """The inverse of `extract_shared_sites`. A parameter that `sites` lacks keeps its value in `shared`."""

    def get_array(name: str, default: Any) -> Any:
        return np.array(sites.get(name, default), float)[()]

    def get_scalar(name: str, default: float | None) -> float | None:
        return None if default is None else get_array(name, default).item()

    def apply_regression(name: str, regression: Regression) -> Regression:
        fields = {
            field: get_array(f"{name}_{field}", getattr(regression, field)) for field in REGRESSION_FIELDS
        }
        return replace(regression, **fields)

    prior = shared.edge_prior
    return replace(
        shared,
        standard={
            kind: np.array(
                list(map(get_array, list_standard_names(spec, kind), shared.standard[kind], strict=True))
            )
            for kind in spec.components
        },
        delay_spread=get_scalar("delay_spread", shared.delay_spread),
        source_effect=get_scalar("source_effect", shared.source_effect),
        era_probabilities=get_array("era_chances", shared.era_probabilities),
        edge_prior=EdgePriorParameters(
            sender=apply_regression("sender", prior.sender),
            receiver=apply_regression("receiver", prior.receiver),
            strength=apply_regression("strength", prior.strength),
            shape_standard=get_array("slab_standard", prior.shape_standard),
            pair_coefficients=get_array("pair_coefficients", prior.pair_coefficients),
        ),
    )
