"""Refusing the options that a model would ignore."""

from dataclasses import replace
from typing import Any

from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.registry.model import Model, Settings

ALWAYS = {"method", "seed", "jobs"}
GRAPH_INFERENCE = {"kernel", "cluster"}  # read by the hazard fit that finds a graph where none is given


def stated(options: dict[str, Any]) -> dict[str, Any]:
    """Without those that were left out, as None."""
    return {name: value for name, value in options.items() if value is not None}


def refuse_unread(model: Model, settings: Settings, options: dict[str, Any], cascades: Cascades) -> None:
    read = model.settings_read(settings)
    if read is None:
        return
    if "graph" in model.needs and cascades.graph is None:
        read |= GRAPH_INFERENCE
    unread = stated(options).keys() - read - ALWAYS
    if not unread:
        return
    by_method = {each: model.settings_read(replace(settings, method=each)) for each in model.methods}
    others = [each for each, names in by_method.items() if names is None or unread <= names]
    if others:
        raise InputError(f"{model.name} takes {_flags(unread)} only with --method {' or '.join(others)}")
    raise InputError(f"{model.name} takes no {_flags(unread)}; here it takes {_flags(read | ALWAYS)}")


def _flags(names: set[str] | frozenset[str]) -> str:
    return ", ".join(
        "--from" if name == "earlier" else f"--{name.replace('_', '-')}" for name in sorted(names)
    )
