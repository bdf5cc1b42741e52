"""Holding a component to its promises."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from tcascade.errors import PluginError
from tcascade.registry.component import Component, Parameter
from tcascade.registry.lookup import find


class ConformanceError(PluginError, AssertionError):
    """A component broke its contract."""


class Promises:
    """The component under test. A failure names it, and says what it must do."""

    def __init__(self, kind: str, wanted: Any, base: type[Component]) -> None:
        self.component = find(kind, wanted)
        name = getattr(type(self.component), "name", None)
        self.label = f"{kind} {name or type(self.component).__name__!r}"
        self.hold(isinstance(self.component, base), f"be a subclass of tcascade.{base.__name__}")
        usable = isinstance(name, str) and name not in ("", "auto") and ":" not in name
        self.hold(usable, "have a `name` that is text, has no colon and is not 'auto'")
        for key, parameter in self.component.parameters.items():
            usable = isinstance(parameter, Parameter) and parameter.spread >= 0
            self.hold(usable, f"declare {key} as a tcascade.Parameter whose spread is not negative")
            self.hold(parameter.allows(parameter.median), f"give {key} a median within its support")

    def hold(self, kept: Any, promise: str) -> None:
        if not np.all(kept):
            raise ConformanceError(f"{self.label} must {promise}")

    @contextmanager
    def able(self, promise: str) -> Iterator[None]:
        """Any error within is a breach of `promise`."""
        try:
            yield
        except ConformanceError:
            raise
        except Exception as error:
            raise ConformanceError(
                f"{self.label} must {promise} ({type(error).__name__}: {error})"
            ) from error

    def variants(self) -> list[Any]:
        """The component with its free parameters at their prior's median, and on either side of it."""
        shifts = (0.0, -1.0, 1.0) if self.component.free else (0.0,)
        with self.able("take its parameters as keywords"):
            return [self.component.at([shift] * len(self.component.learned), 1.0) for shift in shifts]
