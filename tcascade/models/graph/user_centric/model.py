"""RUC and DRUC. MAP fits the paper's unfolding; a posterior fits the proper, one-step likelihood."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.models.graph.contract import GeneralModel
from tcascade.models.graph.exposure import Exposures
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.values import Context, Data, Events, Outlook, Values
from tcascade.registry.component import Parameter
from tcascade.registry.model import Settings

SPREAD = 10.0  # of the priors on the weights


class UserCentric(GeneralModel):
    """A node under pressure adopts with a logistic probability of its interest, activity and pressure."""

    needs = frozenset({"graph", "content"})
    reads = frozenset({"step"})
    prior_name = "normal"
    runs = 100

    def settings_read(self, settings: Settings) -> frozenset[str]:
        return super().settings_read(settings) - {"n_topics"}  # given text, it counts words and not topics

    def context(self, cascades: Cascades, settings: Settings) -> Context:
        from tcascade.models.graph.user_centric import features

        assert cascades.graph is not None
        steps = Steps.learn(cascades, settings.step)
        return features.learn(cascades, cascades.graph) | {
            "steps": steps.knots,
            "unfolded": np.array(settings.method == "map"),
        }

    def prior(self, context: Context) -> None:
        import numpyro
        from numpyro.distributions import HalfNormal, Normal

        numpyro.sample("lambda0", Normal(0.0, SPREAD))
        for name in ("lambda1", "lambda2", "lambda3"):
            numpyro.sample(name, HalfNormal(SPREAD))

    def start(self, context: Context) -> Values:
        """About the right number of adoptions, from activity alone."""
        share = (context["passed"].sum() + 1) / (context["exposed"].sum() + 2) / Steps(context["steps"]).count
        return {"lambda0": np.log(share), "lambda1": 0.1, "lambda2": 1.0, "lambda3": 0.1}

    def prepare(self, context: Context, cascades: Cascades, training: bool) -> Data:
        from tcascade.models.graph.user_centric import transitions, unfolding

        return (unfolding.prepare if context["unfolded"] else transitions.prepare)(
            context, cascades, training
        )

    def log_likelihood(self, values: Values, data: Data) -> Any:
        from tcascade.models.graph.user_centric import transitions, unfolding

        return (unfolding.log_likelihood if "recount" in data else transitions.log_likelihood)(values, data)

    def simulate(
        self, values: Values, context: Context, begun: Cascades, horizon: float, rng: np.random.Generator
    ) -> Events:
        from tcascade.models.graph.user_centric import simulation, unfolding

        simulate = unfolding.simulate if context["unfolded"] else simulation.simulate
        return simulate(values, context, begun, horizon, rng)

    def outlooks(
        self,
        draws: list[Values],
        context: Context,
        begun: Cascades,
        horizon: float,
        runs: int,
        rng: np.random.Generator,
    ) -> Iterator[Outlook]:
        from tcascade.models.graph.user_centric import simulation, unfolding

        if context["unfolded"]:
            return (unfolding.outlook(values, context, begun, horizon, runs, rng) for values in draws)
        return simulation.outlooks(draws, context, begun, horizon, runs, rng)

    def edge_columns(self, values: Values, context: Context) -> dict[str, Array]:
        """The target's chance in the step after this source alone adopted, at the mean interest."""
        from tcascade.models.graph.user_centric.features import THETA_W, activity
        from tcascade.models.graph.user_centric.transitions import own_pull

        features = {
            "interest": context["mean_interest"] - context["theta_s"],
            "activity": activity(context) - THETA_W,
        }
        logit = (own_pull(values, features) + values["lambda3"])[context["graph"][:, 1]]
        return {"rate": np.exp(-np.logaddexp(0, -logit))}

    def credit(self, values: Values, context: Context, tries: Exposures) -> Array:
        steps = Steps(context["steps"])
        age = steps.of(tries.cases.time)[tries.case] - steps.of(tries.sent) - 1
        return (age >= 0) * values["delta"] ** np.maximum(age, 0)

    def measure(self, context: Context) -> list[Any]:
        kind = "unfolded" if context["unfolded"] else "one-step"
        return [f"{kind} user-centric", context["graph"], context["steps"]]

    def describe(self, context: Context) -> dict[str, Any]:
        from tcascade.models.graph.user_centric.features import THETA_W

        return {
            "theta_s": float(context["theta_s"]),
            "theta_w": THETA_W,
            "steps": Steps(context["steps"]).count,
        }


class RUC(UserCentric):
    """Pressure never fades."""

    name = "ruc"

    def prior(self, context: Context) -> None:
        import numpyro

        super().prior(context)
        numpyro.deterministic("delta", np.array(1.0))


class LearnedDRUC(UserCentric):
    """Pressure fades by a factor `delta` in each step, which is learned."""

    name = "druc-learned"
    parameters = {"delta": Parameter("unit", median=0.8, spread=1.5)}


class DRUC(LearnedDRUC):
    """Pressure fades by a factor `delta` in each step: 0.9, as in the paper, unless it is given."""

    name = "druc"

    def __init__(self, delta: float = 0.9, **values: Any) -> None:
        super().__init__(delta=delta, **values)
