"""The contract for a general model: give a prior, a likelihood and a simulator, and inherit the rest."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from tcascade.arrays import Array
from tcascade.models.graph.values import Context, Data, Events, Outlook, Values
from tcascade.registry.model import Estimate, Model, Process, Settings

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades
    from tcascade.models.graph.exposure import Exposures

READ_BY_METHOD = {
    "map": {"tolerance", "max_iterations"},
    "nuts": {"chains", "draws"},
    "svi": {"chains", "draws", "max_iterations"},
}


class GeneralModel(Model):
    """Give `prior`, `prepare`, `log_likelihood` and `simulate`. The other methods are optional.

    `context` holds what was counted in the training cascades, and `values` holds the prior's sites and
    the model's `parameters`, each by name. Import JAX and NumPyro inside the methods that use them: every
    command that names a model imports every model's module.
    """

    needs = frozenset({"graph"})
    methods = ("map", "nuts", "svi")
    reads: ClassVar[frozenset[str]] = frozenset()
    """The fields of `Settings` that `context` reads, such as "step" and "penalty"."""
    edge_claim = "have caused at least one of the events"
    prior_name: ClassVar[str] = "the model's own"
    runs: ClassVar[int] = 400
    """The fewest continuations of each cascade behind a forecast."""

    def context(self, cascades: Cascades, settings: Settings) -> Context:
        """Arrays of numbers or text to keep with the fit. `graph` is added for a model that needs one."""
        return {}

    def prior(self, context: Context) -> None:
        """Declare the unknowns with `numpyro.sample`, and anything derived with `numpyro.deterministic`."""
        raise NotImplementedError

    def prepare(self, context: Context, cascades: Cascades, training: bool) -> Data:
        """What `log_likelihood` reads. NumPy arrays reach it as JAX arrays, and plain numbers as they are.

        A model that cannot explain every event gives the number that it does under "explained".
        One that runs threads of its own gives "jobs": None, which a fit replaces with that setting.
        """
        raise NotImplementedError

    def log_likelihood(self, values: Values, data: Data) -> Any:
        """Each cascade's log-likelihood given its sources, in JAX."""
        raise NotImplementedError

    def simulate(
        self, values: Values, context: Context, begun: Cascades, horizon: float, rng: np.random.Generator
    ) -> Events:
        """Continue each cascade from its `end` for `horizon`: the new events' cascade, node and time."""
        raise NotImplementedError

    def start(self, context: Context) -> Values:
        """Where the search for the optimum begins. Sites left out begin at their prior's median."""
        return {}

    def edge_columns(self, values: Values, context: Context) -> dict[str, Array]:
        """Columns of edges.csv, with a row for each edge of the graph. `rate` is how strong the edge is."""
        return {"rate": np.ones(len(context["graph"]))}

    def credit(self, values: Values, context: Context, tries: Exposures) -> Array:
        """How well each try explains its target's adoption, relative to the others at that target."""
        return self.edge_columns(values, context)["rate"][tries.edge]

    def measure(self, context: Context) -> list[Any]:
        """Fits can be compared by likelihood only where these texts, numbers and arrays are all equal."""
        return [self.name, *(context[key] for key in ("graph", "steps") if key in context)]

    def describe(self, context: Context) -> dict[str, Any]:
        """Numbers for the `parameters` of fit.json, beside the scalar values."""
        return {}

    def outlooks(
        self,
        draws: list[Values],
        context: Context,
        begun: Cascades,
        horizon: float,
        runs: int,
        rng: np.random.Generator,
    ) -> Iterator[Outlook]:
        """An outlook for each of `draws`. This counts `runs` simulations; a model may know better."""
        from tcascade.models.graph.forecast import count_runs

        for values in draws:
            yield count_runs(self, values, context, begun, horizon, runs, rng)

    def settings_read(self, settings: Settings) -> frozenset[str]:
        topics = {"n_topics"} if set(self.needs) - {"graph"} else set()
        return frozenset({*self.reads, *topics, *READ_BY_METHOD[settings.method or self.methods[0]]})

    def numpyro_model(self, cascades: Cascades, settings: Settings | None = None) -> Callable[[], None]:
        """The posterior's NumPyro model for these training cascades. It takes no arguments."""
        from tcascade.models.graph.problem import Problem

        return Problem.of(self, cascades, settings or Settings(method="nuts")).numpyro_model

    def fit(self, cascades: Cascades, settings: Settings) -> Estimate:
        from tcascade.models.graph.fitting import fit_general

        return fit_general(self, cascades, settings)

    def restore(self, arrays: dict[str, Array], info: dict[str, Any], cascades: Cascades) -> Process:
        from tcascade.models.graph.process import GeneralProcess

        return GeneralProcess.restore(self, arrays)
