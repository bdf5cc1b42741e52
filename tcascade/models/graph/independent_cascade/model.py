"""IC and ASIC: a reached node tries each out-neighbour once, and succeeds with the edge's `chance`."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.models.graph.contract import GeneralModel
from tcascade.models.graph.exposure import Exposures, exposures
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.values import Context, Data, Events, Outlook, Values
from tcascade.registry.model import Settings

RATE_SPREAD = 2.0  # of the prior on log delay rates


class _Tries(GeneralModel):
    """A try has arrived by some time with probability `chance` × F, where F is its delay's distribution."""

    runs = 200

    def _chance_prior(self, tries: Exposures, useful: Array, edges: int, settings: Settings) -> Context:
        """Beta(1, 1 + penalty), which for MAP defaults to flat. A posterior's default is fitted to all the edges."""
        if settings.penalty is not None and not 0 <= settings.penalty < np.inf:
            raise InputError(f"--penalty must be 0 or more, not {settings.penalty}")
        share = useful / np.maximum(np.bincount(tries.case, useful), 1)[tries.case]
        wins, count = sum_by(tries.edge, share, edges), np.bincount(tries.edge, minlength=edges)
        beta = np.array([1.0, 1.0 + (settings.penalty or 0.0)])
        if settings.penalty is None and settings.method != "map":
            beta = _fitted_beta(wins, count - wins)
        return {"beta": beta, "counted": (wins + (share.sum() + 1) / (len(share) + 2)) / (count + 1)}

    def prior(self, context: Context) -> None:
        import numpyro
        from numpyro.distributions import Beta

        numpyro.sample("chance", Beta(*context["beta"]).expand([len(context["graph"])]).to_event(1))

    def start(self, context: Context) -> Values:
        return {"chance": context["counted"]}

    def describe(self, context: Context) -> dict[str, Any]:
        return {"prior_beta": context["beta"].tolist()}

    def simulate(
        self, values: Values, context: Context, begun: Cascades, horizon: float, rng: np.random.Generator
    ) -> Events:
        from tcascade.models.graph.independent_cascade.simulation import simulate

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
        from tcascade.models.graph.independent_cascade.simulation import outlook

        return (outlook(values, context, begun, horizon, runs, rng) for values in draws)


def _fitted_beta(wins: Array, losses: Array) -> Array:
    """By beta-binomial likelihood. Where most edges fail and a few do not, this has the long tail that they need."""
    from scipy.optimize import minimize
    from scipy.special import betaln

    def loss(logs: Array) -> float:
        a, b = np.exp(logs)
        return logs @ logs / 2 - (betaln(a + wins, b + losses) - betaln(a, b)).sum()

    return np.exp(minimize(loss, np.zeros(2), bounds=[(np.log(0.2), np.log(2)), (np.log(0.5), 10)]).x)


def _by_cascade(values: Any, cascade: Any, data: Data) -> Any:
    import jax

    return jax.ops.segment_sum(values, cascade, data["cascades"], indices_are_sorted=True)


class IC(_Tries):
    """In steps: a try arrives in the step after its sender's."""

    name = "ic"
    reads = frozenset({"step", "penalty"})
    prior_name = "beta"

    def context(self, cascades: Cascades, settings: Settings) -> Context:
        assert cascades.graph is not None
        steps, tries = Steps.learn(cascades, settings.step), exposures(cascades, cascades.graph)
        return {"steps": steps.knots} | self._chance_prior(
            tries, _on_time(steps, tries), len(cascades.graph), settings
        )

    def prepare(self, context: Context, cascades: Cascades, training: bool) -> Data:
        steps, tries = Steps(context["steps"]), exposures(cascades, context["graph"])
        cases, sent = tries.cases, steps.of(tries.sent)
        # The part of the try's step that was watched.
        before, until = (
            np.clip(steps.position(time)[tries.case] - sent, 0, 1) for time in (cases.begin, cases.end)
        )
        hit = _on_time(steps, tries) & (until > before)
        miss = (steps.of(cases.time)[tries.case] > sent + 1) & (until > before)
        miss |= (cases.time > cases.end)[tries.case] & (until > before)
        events, event = np.unique(tries.case[hit], return_inverse=True)
        data = {"cascades": len(cascades), "explained": len(events), "event": event}
        data |= {"event_cascade": cases.cascade[events], "miss_cascade": cases.cascade[tries.case[miss]]}
        for kind, kept in ("hit", hit), ("miss", miss):
            data |= {kind: tries.edge[kept], f"{kind}_before": before[kept], f"{kind}_until": until[kept]}
        return data

    def log_likelihood(self, values: Values, data: Data) -> Any:
        import jax
        import jax.numpy as jnp

        def log_failure(kind: str) -> Any:
            chance, before = values["chance"][data[kind]], data[f"{kind}_before"]
            return jnp.log1p(-chance * (data[f"{kind}_until"] - before) / (1 - chance * before))

        all_fail = jax.ops.segment_sum(log_failure("hit"), data["event"], data["explained"])
        events = _by_cascade(jnp.log(-jnp.expm1(all_fail)), data["event_cascade"], data)
        return events + _by_cascade(log_failure("miss"), data["miss_cascade"], data)

    def edge_columns(self, values: Values, context: Context) -> dict[str, Array]:
        return {"rate": values["chance"]}

    def credit(self, values: Values, context: Context, tries: Exposures) -> Array:
        return values["chance"][tries.edge] * _on_time(Steps(context["steps"]), tries)

    def describe(self, context: Context) -> dict[str, Any]:
        return super().describe(context) | {"steps": Steps(context["steps"]).count}


def _on_time(steps: Steps, tries: Exposures) -> Array:
    """Whether each try's target was reached in the step after its sender's."""
    step = steps.of(tries.cases.time)
    return (tries.cases.reached & (step <= steps.count))[tries.case] & (
        step[tries.case] == steps.of(tries.sent) + 1
    )


class ASIC(_Tries):
    """In continuous time: a try arrives after an exponential delay."""

    name = "asic"
    reads = frozenset({"penalty"})
    prior_name = "beta and log-normal"

    def context(self, cascades: Cascades, settings: Settings) -> Context:
        assert cascades.graph is not None
        tries, edges = exposures(cascades, cascades.graph), len(cascades.graph)
        useful = tries.cases.reached[tries.case]
        delay = (tries.cases.time[tries.case] - tries.sent)[useful]
        typical = np.median(delay) if len(delay) else 1.0
        count = np.bincount(tries.edge[useful], minlength=edges)
        mean = (sum_by(tries.edge[useful], delay, edges) + typical) / (count + 1)
        rates = {"typical_log_rate": -np.log(typical), "counted_log_rate": -np.log(mean)}
        return rates | self._chance_prior(tries, useful, edges, settings)

    def prior(self, context: Context) -> None:
        import numpyro
        from numpyro.distributions import Normal

        super().prior(context)
        prior = Normal(context["typical_log_rate"], RATE_SPREAD)
        numpyro.sample("log_rate", prior.expand([len(context["graph"])]).to_event(1))

    def start(self, context: Context) -> Values:
        return super().start(context) | {"log_rate": context["counted_log_rate"]}

    def prepare(self, context: Context, cascades: Cascades, training: bool) -> Data:
        tries = exposures(cascades, context["graph"])
        cases = tries.cases
        before = np.maximum(cases.begin[tries.case] - tries.sent, 0)
        until = np.minimum(cases.time, cases.end)[tries.case] - tries.sent
        hit, waited = cases.reached[tries.case], until > before
        late = waited & (before > 0)  # watched only from some time after it was sent
        # An event with one try has that try's density, which is far cheaper than a hazard times a survival.
        lone = hit & (np.bincount(tries.case)[tries.case] == 1)
        events, event = np.unique(tries.case[hit & ~lone], return_inverse=True)
        data = {"cascades": len(cascades), "explained": int(cases.reached.sum()), "event": event}
        data["event_cascade"] = cases.cascade[events]
        for kind, kept in {"lone": lone, "hit": hit & ~lone, "waited": waited & ~lone, "late": late}.items():
            delay = before if kind == "late" else until
            data |= {kind: tries.edge[kept], f"{kind}_delay": delay[kept]}
            data[f"{kind}_cascade"] = cases.cascade[tries.case[kept]]
        return data

    def log_likelihood(self, values: Values, data: Data) -> Any:
        import jax
        import jax.numpy as jnp

        chance, rate = values["chance"], jnp.exp(values["log_rate"])

        def log_survival(kind: str) -> Any:
            own = chance[data[kind]]  # once, since each gather costs the gradient a scatter
            each = jnp.log(1 - own + own * jnp.exp(-rate[data[kind]] * data[f"{kind}_delay"]))
            return _by_cascade(each, data[f"{kind}_cascade"], data)

        # In logs, since a delay far past its edge's usual one has a hazard too small for a double.
        log_hazard = _log_hazard(chance[data["hit"]], values["log_rate"][data["hit"]], data["hit_delay"], jnp)
        event, count, lone = data["event"], len(data["event_cascade"]), data["lone"]
        peak = jax.ops.segment_max(jax.lax.stop_gradient(log_hazard), event, count)
        total = jax.ops.segment_sum(jnp.exp(log_hazard - peak[event]), event, count)
        density = (jnp.log(chance) + values["log_rate"])[lone] - rate[lone] * data["lone_delay"]
        events = _by_cascade(peak + jnp.log(total), data["event_cascade"], data)
        events += _by_cascade(density, data["lone_cascade"], data)
        return events + log_survival("waited") - log_survival("late")

    def edge_columns(self, values: Values, context: Context) -> dict[str, Array]:
        return {"rate": np.exp(values["log_rate"]), "chance": values["chance"]}

    def credit(self, values: Values, context: Context, tries: Exposures) -> Array:
        delay = tries.cases.time[tries.case] - tries.sent
        log_hazard = _log_hazard(values["chance"][tries.edge], values["log_rate"][tries.edge], delay, np)
        peak = np.full(len(tries.cases), -np.inf)
        np.maximum.at(peak, tries.case, log_hazard)
        return np.exp(log_hazard - peak[tries.case])


def _log_hazard(chance: Any, log_rate: Any, delay: Any, xp: Any) -> Any:
    decay = -xp.exp(log_rate) * delay
    return xp.log(chance) + log_rate + decay - xp.log(1 - chance + chance * xp.exp(decay))
