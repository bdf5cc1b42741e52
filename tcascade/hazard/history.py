"""A fitted hazard that changes with the calendar: by era, or as the nodes' covariates do."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.hazard.network import Network
from tcascade.hazard.process import HazardProcess
from tcascade.hazard.saving import under
from tcascade.registry.model import Process


@dataclass(frozen=True, eq=False)
class History:
    """Arrays by edge are in the network's order, have a column for each era, and take it that the edge exists."""

    eras: Array  # when each but the first begins
    on: Array
    appears: Array  # the probability of being on after being off
    shares: Array  # of its transmissions
    steps: Array  # like `eras`, for the covariates
    levels: Array  # (N, steps) their factors on the baseline

    def at(self, network: Network, time: float) -> Network:
        era, step = (np.searchsorted(each, time, "right") for each in (self.eras, self.steps))
        on = np.maximum(self.on[:, era], 1e-12) if len(self.eras) else np.ones(len(network.source))
        ambient = network.ambient * self.levels[:, step, None]
        return replace(
            network, rates=network.rates * on[:, None], probability=network.probability * on, ambient=ambient
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class ChangingProcess(HazardProcess):
    """Its `network` has every edge on, and the covariates' changes at their mean."""

    history: History
    _stages: dict[int, HazardProcess] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, overall: HazardProcess, history: History) -> Self:
        return cls(*(getattr(overall, each.name) for each in fields(HazardProcess)), history=history)

    def stages(self, times: Array) -> Iterator[tuple[Array, HazardProcess]]:
        starts = np.union1d(-np.inf, np.append(self.history.eras, self.history.steps))
        stage = np.searchsorted(starts, times, "right") - 1
        for each in np.unique(stage) if len(stage) else [0]:
            if each not in self._stages:
                network = self.history.at(self.network, starts[each])
                self._stages[each] = HazardProcess(
                    self.model, network, self.training, self.extras, self.window
                )
            yield np.flatnonzero(stage == each), self._stages[each]

    def without_edges(self, boost: float) -> Process:
        bare, none = super().without_edges(boost), np.empty((0, 0))
        assert isinstance(bare, HazardProcess)
        return self.of(bare, replace(self.history, eras=np.empty(0), on=none, appears=none, shares=none))

    def era_edges(self) -> pd.DataFrame | None:
        return self._era_edges if len(self.history.eras) else None

    @cached_property
    def _era_edges(self) -> pd.DataFrame:
        network, history, extras = self.network, self.history, self.extras
        on, appears = (each * network.probability[:, None] for each in (history.on, history.appears))
        caused = extras["transmissions"][:, None] * history.shares
        columns: dict[str, Any] = {"source": network.source[:, None], "target": network.target[:, None]}
        columns |= {"era": np.append(-np.inf, history.eras), "probability": on, "transmissions": caused}
        columns |= {"variance": extras["variance"][:, None] * history.shares, "appeared": appears}
        columns["vanished"] = appears - np.diff(on, axis=1, prepend=on[:, :1])
        return pd.DataFrame({name: np.broadcast_to(each, on.shape).ravel() for name, each in columns.items()})

    def arrays(self) -> dict[str, Array]:
        return super().arrays() | {f"history.{name}": each for name, each in vars(self.history).items()}


def restored(process: HazardProcess, arrays: dict[str, Array]) -> HazardProcess:
    saved = under("history.", arrays)
    return ChangingProcess.of(process, History(**saved)) if saved else process
