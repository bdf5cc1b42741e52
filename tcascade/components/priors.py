"""The built-in priors on edges."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tcascade.arrays import Array
from tcascade.components.multipliers import origin_chance
from tcascade.registry.component import Parameter
from tcascade.registry.prior import Candidates, Prior, SparsePrior

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades


class SpikeSlab(SparsePrior):
    """An edge exists or does not, with odds and a strength learned for each sender and receiver."""

    name = "spike-slab"

    def senders(self, training: Cascades) -> dict[str, Array]:
        return {"origin": origin_chance(training)}


@dataclass(frozen=True, eq=False)
class EdgePrior(SparsePrior):
    """A spike and slab with its numbers fixed. An edge j → i exists with log odds `odds[0, j] + odds[1, i]`.

    Its rate in each topic is then a part common to all topics plus a part of the topic's own. Part d is Gamma
    with `shape[d]` and mean `mean[d] · exp(scale[j])`; with one topic there is one part.
    """

    name = SpikeSlab.name
    shape: Array  # (D,)
    mean: Array  # (D,)
    odds: Array  # (2, N)
    scale: Array  # (N,)


class Horseshoe(Prior):
    """Half-normal rates under a half-Cauchy scale for each edge, in units of an overall scale."""

    name = "horseshoe"

    def __call__(self, edges: Candidates) -> Any:
        import jax.numpy as jnp
        import numpyro
        import numpyro.distributions as dist

        overall = numpyro.sample("overall_scale", dist.HalfCauchy(1.0)) * edges.unit
        own = numpyro.sample("edge_scale", dist.HalfCauchy(1.0).expand([len(edges.source)]).to_event(1))
        seen = (edges.silent > 0) & (edges.exposure > 0)
        silence = jnp.interp(jnp.log(overall * edges.exposure[seen]), *_horseshoe_silence())
        numpyro.factor("silent_pairs", -edges.silent[seen] @ jnp.exp(silence))
        scale = overall * own[:, None] * np.ones(edges.topics)
        return numpyro.sample("alpha", dist.HalfNormal(scale).to_event(2))


def _horseshoe_silence() -> tuple[Array, Array]:
    """log(−log E exp(−s α)) against log s, for a standard horseshoe α."""
    from scipy.special import erfcx

    logs, scales = np.linspace(-20, 20, 401), np.exp(np.linspace(-35, 35, 561))
    weights = scales / (1 + scales**2)
    silence = erfcx(np.outer(np.exp(logs), scales) / np.sqrt(2)) @ weights / weights.sum()
    return logs, np.log(-np.log(silence))


class GroupLasso(Prior):
    """The papers' penalty as a density, ∝ exp(−λ‖α‖). With no `penalty`, λ is sampled."""

    name = "group-lasso"
    methods = ("nuts", "svi", "map")
    parameters = {"penalty": Parameter("real")}

    def __call__(self, edges: Candidates) -> Any:
        import jax.numpy as jnp
        import numpyro
        import numpyro.distributions as dist

        shape, penalty = (len(edges.source), edges.topics), self.values.get("penalty")
        alpha = numpyro.sample("alpha", dist.ImproperUniform(dist.constraints.positive, (), shape))
        if penalty is None:
            penalty = numpyro.sample("relative_penalty", dist.LogNormal(0.0, 3.0)) / edges.unit
            numpyro.factor("normaliser", alpha.size * jnp.log(penalty))
        numpyro.factor(
            "group_lasso", -penalty * edges.unit * jnp.linalg.norm(alpha / edges.unit, axis=1).sum()
        )
        return alpha
