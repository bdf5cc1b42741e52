"""The registered model. Listing it imports nothing heavy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from tcascade.errors import InputError
from tcascade.registry.model import Estimate, Model, Process, Settings

if TYPE_CHECKING:
    from tcascade.arrays import Array
    from tcascade.data.cascades import Cascades

# Each rehearsal passes over all the events, nodes and cascades, and every text's n-grams are held in memory.
LIMITS = {"events": 20_000_000, "nodes": 2_000_000, "cascades": 1_000_000, "characters of text": 100_000_000}


class Reach(Model):
    """Predicts whom a cascade will reach, and uses text, topics and a graph where there are any."""

    name = "reach"

    def settings_read(self, settings: Settings) -> frozenset[str]:
        return frozenset({"n_topics", "max_iterations"})

    def fit(self, cascades: Cascades, settings: Settings) -> Estimate:
        import numpy as np

        from tcascade.models.reach.process import ReachProcess
        from tcascade.models.reach.training import Trainer

        if not cascades.adopted.any():
            raise InputError("no cascade spreads beyond its sources, so there is nothing to learn from")
        _check_size(cascades)
        trainer = Trainer(np.random.default_rng(settings.seed), settings.jobs, settings.max_iterations)
        process = ReachProcess.learn(cascades, trainer)
        used = [name for name in ("text", "topics", "graph") if getattr(cascades, name) is not None]
        info: dict[str, Any] = {
            "method": "map",
            "prior": "weight decay",
            **trainer.verdict(),
            "parameters": {},
            "inputs": used,
        }
        if process.history.calendar:
            why = "all cascades begin together, yet their nodes' events line up once they are slid in time"
            info["chosen"] = {"start dates": {"value": "estimated", "why": why}}
        return Estimate(process, info)

    def restore(self, arrays: dict[str, Array], info: dict[str, Any], cascades: Cascades) -> Process:
        from tcascade.models.reach.process import ReachProcess

        return ReachProcess.restore(arrays, cascades)


def _check_size(cascades: Cascades) -> None:
    from tcascade.models.reach.content import LONGEST_TEXT

    characters = 0 if cascades.text is None else sum(min(len(text), LONGEST_TEXT) for text in cascades.text)
    sizes = len(cascades.node), len(cascades.nodes), len(cascades), characters
    for size, (what, limit) in zip(sizes, LIMITS.items(), strict=True):
        if size > limit:
            raise InputError(
                f"too large for reach: {size:,} {what}, limit {limit:,}; "
                "keep the latest cascades, or study fewer nodes"
            )
