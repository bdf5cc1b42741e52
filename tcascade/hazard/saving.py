"""A network as named arrays and numbers, and back."""

from dataclasses import fields
from typing import Any

import numpy as np

from tcascade.hazard.migration import FORMER_TERMS, from_format_1
from tcascade.hazard.network import Echo, Network, Tastes
from tcascade.registry.kernel import Kernel
from tcascade.registry.lookup import find

PLAIN = [each.name for each in fields(Network) if each.name not in ("kernel", "terms", "tastes")]


def network_values(network: Network) -> dict[str, Any]:
    """All but the kernel, which fit.json states."""
    values = {name: getattr(network, name) for name in PLAIN}
    values["terms"] = np.array([repr(term) for term in network.terms], str)
    for at, term in enumerate(network.terms):
        values |= {f"term.{at}.{name}": value for name, value in term.known.items()}
    if network.tastes is not None:
        values |= {f"tastes.{name}": value for name, value in vars(network.tastes).items()}
    return values


def under(prefix: str, values: dict[str, Any]) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in values.items() if name.startswith(prefix)}


def network_from(values: dict[str, Any], kernel: Kernel) -> Network:
    if "novelty" in values:
        values = from_format_1(values)
    terms = [
        FORMER_TERMS[text]() if text in FORMER_TERMS else find("term", str(text)) for text in values["terms"]
    ]
    for at, term in enumerate(terms):
        vars(term).update(
            under(f"term.{at}.", values), **({"kernel": kernel} if isinstance(term, Echo) else {})
        )
    saved = under("tastes.", values)
    tastes = Tastes(by_topic=saved.pop("by_topic", None), **saved) if saved else None
    plain = {name: values[name] for name in PLAIN if name in values}
    return Network(kernel, terms=tuple(terms), tastes=tastes, **plain)
