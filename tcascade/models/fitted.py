"""What questions, scores and storage know of a fit. Users hold a `Fit`, which adds the methods."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tcascade.data.cascades import Cascades
from tcascade.registry.model import Estimate, Model, Process
from tcascade.text.topics import TopicModel


@dataclass(eq=False, repr=False)
class Fitted:
    cascades: Cascades  # the training data
    model: Model
    estimate: Estimate
    topic_model: TopicModel | None = None
    options: dict[str, Any] | None = None  # as they were given, which a saved fit has only as text

    @property
    def info(self) -> dict[str, Any]:
        """What fit.json holds."""
        return self.estimate.info

    @property
    def process(self) -> Process:
        return self.estimate.process

    @property
    def watched(self) -> Cascades:
        """The training cascades within the fit's window, if it has one."""
        return self.cascades.until(self.info.get("window") or np.inf)
