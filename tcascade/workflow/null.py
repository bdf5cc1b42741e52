"""How many edges turn up once the nodes are shuffled."""

from dataclasses import replace

import numpy as np

from tcascade.data.shuffling import traded
from tcascade.errors import InputError
from tcascade.workflow.refitting import refit
from tcascade.workflow.result import Fit


def shuffled_edges(fitted: Fit, within: bool, seed: int) -> int:
    if not fitted.process.explains:
        raise InputError(f"the shuffled null is for hazard models, and {fitted.model.name} is not one")
    data, rng = fitted.cascades, np.random.default_rng(seed)
    node = data.node[np.lexsort((rng.random(len(data.node)), data.cascade))] if within else traded(data, rng)
    shuffled = replace(data, node=node[np.lexsort((node, data.time, data.cascade))])
    return len(refit(fitted, shuffled).edges())
