"""Format 1's networks, whose three fixed columns were a background, a crowd and a launch, in today's terms."""

from typing import Any

import numpy as np

from tcascade.hazard.network import Echo


class FormerCrowd(Echo):
    name = "format-1-crowd"


class Launch(Echo):
    """Only sources pull, as far as the cascades that they seem to begin come from outside."""

    name, of_others = "format-1-launch", 0.0


FORMER_TERMS = {term.name: term for term in (FormerCrowd, Launch)}


def from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    """With the hazard of its held-out likelihood, which added `novelty` to the crowd and had no `unlisted`."""
    everyone = np.ones(len(values["ambient"]))
    return {name: value for name, value in values.items() if name != "unlisted"} | {
        "ambient": values["ambient"] + [0.0, values["novelty"], 0.0],
        "terms": ["background", *FORMER_TERMS] + ["activity"] * ("activity" in values),
        "term.1.weight": everyone,
        "term.2.weight": values.get("outside", everyone),
        "term.3.bounds": values["periods"],
    }
