"""A fitted hazard model: its likelihood, its forecasts, its explanations and its saved form."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.hazard import explanation
from tcascade.hazard.contrast import contrasts
from tcascade.hazard.groups import group_table
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.network import Network
from tcascade.hazard.origin import origin_log_odds
from tcascade.hazard.saving import network_from, network_values
from tcascade.hazard.simulation import influence
from tcascade.hazard.simulation.blend import Blend, backtest
from tcascade.hazard.simulation.forecast import forecast
from tcascade.hazard.simulation.simulator import arrivals, simulate
from tcascade.hazard.variant import HazardModel
from tcascade.progress import log
from tcascade.registry.lookup import find
from tcascade.registry.model import Arrivals, Forecast, Process

MAX_BACKTEST_EVENTS = 300_000  # with more, a forecast is not blended with counting
EXTRAS: tuple[str, ...] = ("transmissions", "variance", "spread")


@dataclass(frozen=True, eq=False)
class HazardProcess(Process):
    model: HazardModel
    network: Network
    training: Cascades
    extras: dict[str, Array]  # by edge: transmissions, and under a posterior their variance and rates' spread
    window: float | None = None  # if the fit chose one

    explains = True

    def features(self, cascades: Cascades) -> Array:
        return self.model.checked_features(cascades, self.training)

    def without_edges(self, boost: float) -> Process:
        old = self.network.select_edges(slice(0))
        # The floor is all that is left where edges explained everything.
        rest: dict[str, Any] = {
            "ambient": old.ambient * boost,
            "floor": old.floor * boost,
            "unlisted": None,
            "drawn": old.drawn[:0],
            "draws": np.empty((0, 0)),
        }
        return replace(self, network=replace(old, **rest), extras={})

    def measure(self) -> str:
        return f"times on a clock of tick {self.network.tick:g}" if self.network.tick else "continuous time"

    def intensity(self, cascades: Cascades, windowed: bool = True) -> Intensity:
        """The hazard over these cascades, within the fit's window unless they are to be continued."""
        cascades = cascades.until(self.window) if windowed and self.window else cascades
        present = replace(cascades, presence=self.training.presence)
        return Intensity(self.network, self.features(cascades), present)

    @cached_property
    def _training_intensity(self) -> Intensity:
        return self.intensity(self.training)

    def stages(self, times: Array) -> Iterator[tuple[Array, HazardProcess]]:
        """The places of the `times` that share a network, earliest first, and the process that has it throughout."""
        yield np.arange(len(times)), self

    def _runs(self, begun: Cascades) -> Iterator[tuple[Array, Intensity]]:
        """The cascades that go on under each network, which is the one in force now, and its hazard so far."""
        for which, stage in self.stages(begun.origin + begun.end):
            yield which, stage.intensity(begun.select(which), windowed=False)

    def log_likelihood(self, cascades: Cascades) -> Array:
        """At the posterior mean rates, with a model's `w` at 1, and each cascade's own factors filtered out."""
        logs = np.empty(len(cascades))
        for which, stage in self.stages(cascades.origin + cascades.begin):
            logs[which] = stage.intensity(cascades.select(which)).log_likelihood()
        return logs

    def forecast(self, begun: Cascades, horizon: float, rng: np.random.Generator) -> Forecast:
        parts = []
        for which, intensity in self._runs(begun):
            found = vars(forecast(intensity, horizon, rng)).values()
            parts.append((which, *(each for each in found if each is not None)))
        return Forecast(*_joined(parts)[1:])

    def blended(self, forecast: Forecast, begun: Cascades) -> Forecast:
        return self._blend(forecast, begun) if self._blend else forecast

    @cached_property
    def _blend(self) -> Blend | None:
        """Point estimates and bare networks are left as the papers have them."""
        if len(self.training.node) > MAX_BACKTEST_EVENTS or not (
            self.network.is_uncertain and self.network.ambient.any()
        ):
            return None
        if blend := backtest(self):
            log.info("By a backtest, counting gets a weight of %.2f in who is reached", 1 - blend.weights[0])
        return blend

    def simulate(
        self, begun: Cascades, horizon: float, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        parts = []
        for which, intensity in self._runs(begun):
            cascade, node, time = simulate(intensity, horizon, rng)
            parts.append((which.astype(np.int32)[cascade], node, time))
        return _joined(parts)

    def arrivals(self, begun: Cascades, cascade: Array, horizon: float, rng: np.random.Generator) -> Arrivals:
        """Crowds and shocks mostly stand for outside attention, which adoptions reveal, so they have no parent."""
        parts = []
        for runs, stage in self.stages((begun.origin + begun.end)[cascade]):
            which, own = np.unique(cascade[runs], return_inverse=True)
            found = arrivals(stage.intensity(begun.select(which), windowed=False), own, horizon, rng)
            parts.append(found._replace(run=runs[found.run]))
        return Arrivals(*_joined(parts))

    def reads(self, edges_only: bool = False) -> Literal["nothing", "topics"]:
        tastes = None if edges_only else self.network.tastes
        return (
            "topics"
            if self.network.rates.shape[1] > 1 or (tastes and tastes.by_topic is not None)
            else "nothing"
        )

    def delay_curve(self, cascades: Cascades) -> pd.DataFrame:
        is_training = cascades is self.training
        return explanation.delay_curve(self._training_intensity if is_training else self.intensity(cascades))

    def groups(self) -> pd.DataFrame | None:
        data, tastes = self.training, self.network.tastes
        adopted = data.adopted & (data.time <= (self.window or np.inf))
        return group_table(tastes, data, adopted) if tastes else None

    def memberships(self) -> Array | None:
        if (tastes := self.network.tastes) is None:
            return None
        return tastes.membership * tastes.events / tastes.membership.sum(0).clip(1e-300)

    def origin_odds(
        self, cascades: Cascades, cascade: Array, node: Array, seen: Array, trained: bool
    ) -> Array:
        odds = np.empty(len(node))
        for at, stage in self.stages(cascades.origin[cascade]):
            which, own = np.unique(cascade[at], return_inverse=True)
            odds[at] = origin_log_odds(stage, cascades.select(which), own, node[at], seen[at], trained)
        return odds

    def parents(self, cascades: Cascades) -> pd.DataFrame:
        """Each adoption is explained by the network of its own time."""
        tables = []
        for events, stage in self.stages(times := cascades.absolute_time):
            which = np.union1d(0, cascades.cascade[events])  # an intensity needs a cascade
            table = explanation.parents(stage.intensity(cascades.select(which)))
            table.index = which[table.index]
            tables.append(table[np.isin(cascades.origin[table.index] + table["delay"], times[events])])
        return pd.concat(tables).sort_index(kind="stable", ignore_index=True)

    def rate_features(self) -> dict[str, Array]:
        return dict(
            zip(self.model.feature_names(self.training), self.features(self.training).T, strict=False)
        )

    def topic_edges(self, weights: Array, feature: int | None) -> pd.DataFrame:
        return explanation.topic_edges(self._training_intensity, self.extras, weights, feature)

    def contrasts(
        self, edges: pd.DataFrame, by_source: bool, weights: Array, features: list[int] | None
    ) -> pd.DataFrame:
        return contrasts(self.intensity(self.training), self.extras, edges, by_source, weights, features)

    def best_sources(
        self, question: Cascades, budget: int, horizon: float, allowed: Array, rng: np.random.Generator
    ) -> Array:
        return influence.best_sources(self._through_edges(question), budget, horizon, allowed, rng)

    def reach_of(
        self, question: Cascades, sources: Array, horizon: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        if self.network.ambient.any():
            log.info("Only reach through edges counts: shared taste, background and crowd are left out")
        return influence.reach_of(self._through_edges(question), sources, horizon, rng)

    def _through_edges(self, question: Cascades) -> Network:
        [(_, intensity)] = self._runs(question)
        return influence.through_edges(intensity.network, intensity.features[0])

    def arrays(self) -> dict[str, Array]:
        values = network_values(self.network) | {"window": self.window} | self.extras
        return {name: np.asarray(value) for name, value in values.items() if value is not None}

    @classmethod
    def restore(
        cls, model: HazardModel, arrays: dict[str, Array], info: dict[str, Any], cascades: Cascades
    ) -> HazardProcess:
        values: dict[str, Any] = {
            name: value if value.ndim else value.item() for name, value in arrays.items()
        }
        network = network_from(values, find("kernel", info["kernel"]).given(**info["kernel_parameters"]))
        extras = {name: arrays[name] for name in EXTRAS if name in arrays}
        return cls(model, network, cascades, extras, values.get("window"))


def _joined(parts: Sequence[Any]) -> Any:
    """The stages' tuples of arrays end to end, sorted by their first array."""
    if len(parts) == 1:
        return parts[0]
    columns = [np.concatenate(each) for each in zip(*parts, strict=True)]
    order = np.argsort(columns[0], kind="stable")
    return tuple(each[order] for each in columns)
