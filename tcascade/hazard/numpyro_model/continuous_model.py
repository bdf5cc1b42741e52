"""The model that NUTS and SVI fit: a continuous prior on the candidate pairs' rates."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

from tcascade.errors import InputError
from tcascade.hazard.likelihood.pairs import pairs_of
from tcascade.hazard.methods import FixedEstimates
from tcascade.hazard.numpyro_model.likelihood import CascadeLikelihood, Values
from tcascade.hazard.numpyro_model.model import NumPyroModel
from tcascade.hazard.numpyro_model.summed_likelihood import SummedLikelihood
from tcascade.hazard.optimization.design import Design, build_design, candidate_targets
from tcascade.hazard.optimization.scales import Conditions
from tcascade.inference.arviz_groups import EVENTS
from tcascade.registry.prior import Candidates

LEVEL_SHAPE = 4.0  # of the Gamma prior of a node's level of a term, whose mean is the pilot's estimate


@dataclass(frozen=True, eq=False, kw_only=True)
class ContinuousModel(NumPyroModel):
    """Of the baseline, only `ambient` is free: each node's level of each term that has channels."""

    candidates: Candidates
    prior: Any
    conditions: Conditions

    def summed(self) -> None:
        """The same posterior with `events` as one factor, which makes its gradient several times faster."""
        numpyro.factor(EVENTS, self._summed_likelihood.compute(self.sample_prior()))

    @cached_property
    def _summed_likelihood(self) -> SummedLikelihood:
        return SummedLikelihood(self.likelihood, self.conditions)

    @cached_property
    def held_parameters(self) -> dict[str, float]:
        """The standard values of the kernel's parameters in which the likelihood is discontinuous."""
        learned = zip(self.spec.kernel.learned.items(), self.point.shared.standard["kernel"], strict=True)
        return {name: float(standard) for (name, parameter), standard in learned if not parameter.smooth}

    def sample_prior(self) -> Values:
        shape = (len(self.candidates.source), self.candidates.topics)
        kernel, values, xp = self._sample_kernel(self.held_parameters)
        if isinstance(self.prior, dist.Distribution):
            rates = numpyro.sample("alpha", self.prior.expand(shape).to_event(2))
        else:
            rates = jnp.broadcast_to(self.prior(self.candidates), shape)
        levels: Any = np.ones(self.conditions.baseline_exposure.shape)
        if levels.size:
            levels = numpyro.sample(
                "ambient", dist.Gamma(LEVEL_SHAPE, LEVEL_SHAPE).expand(levels.shape).to_event(2)
            )
        hazard, exposure = self.likelihood.spans.under(kernel, self.point.shared.source_effect or 1.0, xp)
        values |= self._record_rates(rates, *self._compute_pair_factors(self.point))
        channel_rates = self.point.channel_rates * levels[:, self.conditions.owner]
        return values | {
            "levels": levels,
            "channel_rates": channel_rates,
            "hazard": hazard,
            "exposure": exposure,
        }

    def compute_log_likelihood(self, values: Values) -> Any:
        values = {name: jnp.asarray(value) for name, value in values.items()}
        return self.likelihood.compute(
            values, lambda span, _: (values["hazard"][span], values["exposure"][span])
        )


def build_continuous_model(fixed: FixedEstimates, prior: Any) -> tuple[ContinuousModel, Design]:
    """Return the model, and the design of the same likelihood at the pilot's kernel."""
    point = fixed.point
    spec = point.spec
    cascades = spec.cascades
    node_count = spec.risk.n_nodes
    conditions = Conditions.of(point, fixed.features)
    design = build_design(spec.risk, conditions, slice(0, node_count))
    if not len(design.value):
        raise InputError(
            "no event has an earlier node that could explain it; check --graph and the kernel's dead time"
        )
    exposure = design.exposure.sum(1)
    target = candidate_targets(design)
    graph = cascades.graph
    allowed_counts = node_count - 1 if graph is None else np.bincount(graph[:, 0], minlength=node_count)
    candidates = Candidates(
        source=cascades.nodes[design.source],
        target=cascades.nodes[target],
        topics=design.exposure.shape[1],
        unit=1 / float(np.median(exposure[exposure > 0])),
        silent=allowed_counts - np.bincount(design.source, minlength=node_count),
        exposure=conditions.scales.totals.sum(1) @ design.mapped.mean(0),
    )
    rounding_unit = (spec.risk.tick or spec.typical_delay) if spec.kernel.learned else None
    pairs, spans = pairs_of(spec.risk, design.source, target, rounding_unit)
    # As in the design, a cascade has the same frailty in its hazards as in its exposure.
    baseline = replace(point.baseline, adoption_frailty=point.baseline.edge_frailty[spec.adoption_cascade])
    likelihood = CascadeLikelihood(
        spec=spec, pairs=pairs, spans=spans, baseline=baseline, features=fixed.features
    )
    model = ContinuousModel(
        likelihood=likelihood, point=point, candidates=candidates, prior=prior, conditions=conditions
    )
    return model, design
