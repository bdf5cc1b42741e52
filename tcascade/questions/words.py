"""Numbers and lists as a reader would write them."""

from collections.abc import Iterable
from typing import Any

import numpy as np


def number(value: Any) -> str:
    """Three digits of a number, and anything else as it reads."""
    if isinstance(value, dict):
        return ", ".join(f"{key} {number(each)}" for key, each in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(number, value))
    if value is None:
        return "none"
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, int | float | np.number):
        return f"{value:,.0f}" if 100 <= abs(float(value)) < 1e9 else f"{value:.3g}"
    return str(value)


def percent(share: float) -> str:
    """Rounding never turns some into none, or most into all."""
    if 0 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'s' * (round(count) != 1)}"


def listed(items: Iterable[str]) -> str:
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def sentence(text: str) -> str:
    return capital(text) + "." * (not text.endswith((".", "?", "!")))


def named(node: str) -> str:
    """A bare number at the start of a sentence would read as a count."""
    return f"Node {node}" if node.isdigit() else node


def called(node: str) -> str:
    """The same within a sentence, beside counts and ranks."""
    return f"node {node}" if node.isdigit() else node
