"""A general model with its training data."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import jax
import numpy as np
import numpyro
from numpyro.distributions import Normal

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.inference.arviz_groups import observed_events, simulated_events
from tcascade.inference.observed_site import observe_events
from tcascade.inference.potential import Potential, values_in
from tcascade.models.graph.values import Context, Data, Values
from tcascade.registry.model import Settings

if TYPE_CHECKING:
    from tcascade.models.graph.contract import GeneralModel

HIDDEN = "_standard"  # the suffix of a parameter's site on its prior's own scale


@dataclass(frozen=True, eq=False)
class Problem:
    model: GeneralModel
    cascades: Cascades
    context: Context
    data: Data

    @classmethod
    def of(cls, model: GeneralModel, cascades: Cascades, settings: Settings) -> Self:
        shared = {}
        if "graph" in model.needs:
            if cascades.graph is None or not len(cascades.graph):
                raise InputError(f"{model.name} runs on a graph, and there is no edge; give one with --graph")
            shared["graph"] = cascades.graph[cascades.graph[:, 0] != cascades.graph[:, 1]]
            cascades = replace(cascades, graph=shared["graph"])
        context = shared | {
            name: np.asarray(value) for name, value in model.context(cascades, settings).items()
        }
        data = model.prepare(context, cascades, True)
        if data.get("explained") == 0:
            raise InputError(
                f"{model.name} can explain no event: none follows an earlier one along the graph; "
                "check the direction of --graph (source, then target) and the --step"
            )
        return cls(model, cascades, context, data | {"jobs": settings.jobs} if "jobs" in data else data)

    def prior(self) -> None:
        self.model.prior(self.context)
        for name, value in self.model.values.items():
            numpyro.deterministic(name, jax.numpy.asarray(value, float))
        for name, parameter in self.model.free.items():
            typical_delay = float(np.median(self.cascades.time[~self.cascades.is_source]))
            standard = numpyro.sample(name + HIDDEN, Normal())
            numpyro.deterministic(name, parameter.value(standard, typical_delay, jax.numpy))

    def numpyro_model(self) -> None:
        with numpyro.handlers.trace() as trace:
            self.prior()
        data = {
            name: jax.numpy.asarray(v) if isinstance(v, np.ndarray) else v for name, v in self.data.items()
        }
        observe_events(
            observed_events(self.cascades),
            values_in(trace),
            lambda values: self.model.log_likelihood(values, data),
            self.simulated_events,
        )

    def simulated_events(self, values: Values, rng: np.random.Generator) -> Array:
        return simulated_events(
            self.cascades,
            lambda begun, horizon: self.model.simulate(values, self.context, begun, horizon, rng),
        )

    def potential(self, bounded: bool) -> Potential:
        start = {name + HIDDEN: 0.0 for name in self.model.free} | self.model.start(self.context)
        return Potential(self.prior, self.model.log_likelihood, self.data, start, bounded)
