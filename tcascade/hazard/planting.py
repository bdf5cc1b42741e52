"""A hazard model on a network whose rates are given, for simulated data."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.hazard.network import Network
from tcascade.hazard.process import HazardProcess
from tcascade.hazard.variant import HazardModel
from tcascade.registry.lookup import find


def planted(
    model: HazardModel,
    begun: Cascades,
    pairs: Array,
    alphas: Callable[[list[str]], Array],
    kernel: Any,
    mapping: Any,
) -> tuple[HazardProcess, dict[str, Array]]:
    """A model's `w` plays no part: its survival function has none."""
    h = model.h(find("mapping", mapping or "hadamard"))
    preferences = begun.preferences
    (source, target) = pairs
    if h is None and mapping is not None:
        raise InputError(f"{model.name} has no mapping, so leave out --mapping")
    assert preferences is not None
    columns = [f"alpha_{name}" for name in model.feature_names(begun)]
    alpha = alphas(columns)
    rates = alpha if h is None else alpha * h(preferences[target], preferences[source])
    network = Network(kernel, source, target, rates, np.ones(len(source)), np.zeros((len(begun.nodes), 0)))
    truth = {"rate": rates @ model.features(begun, begun).mean(0)} | dict(zip(columns, alpha.T, strict=False))
    return HazardProcess(model, network, begun, {}), truth
