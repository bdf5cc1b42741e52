"""What every kernel, weight, mapping and model has: a name and parameters."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from tcascade.errors import InputError

BOUNDS = {"positive": (0.0, math.inf), "real": (-math.inf, math.inf), "unit": (0.0, 1.0)}


@dataclass(frozen=True)
class Parameter:
    """A number that the user may give, as in `lomax:scale=2`, and that is otherwise learned.

    The prior is normal on the unconstrained scale (log for `positive`, logit for `unit`), centred on
    `median` with standard deviation `spread`. The median of a `duration` counts in typical delays of the
    data, so that a change of time unit changes nothing. With a `spread` of 0, the median is the value.
    """

    support: Literal["positive", "real", "unit"] = "positive"
    median: float = 1.0
    spread: float = 1.0
    duration: bool = False
    smooth: bool = True  # if the likelihood jumps with it, NUTS and SVI keep it at its estimate

    def value(self, standard: Any, typical_delay: float, xp: Any = math) -> Any:
        """The value that lies `standard` prior standard deviations from the median."""
        median, shift = self.median * (typical_delay if self.duration else 1.0), standard * self.spread
        if self.support == "real":
            return median + shift * (typical_delay if self.duration else 1.0)
        if self.support == "positive":
            return median * xp.exp(shift)
        return 1 / (1 + (1 / median - 1) * xp.exp(-shift))

    def allows(self, value: float) -> bool:
        low, high = BOUNDS[self.support]
        return math.isfinite(value) and low < value <= high


class Component:
    """Parameter values are attributes: `Lomax(scale=2).scale`."""

    name: ClassVar[str]
    parameters: ClassVar[dict[str, Parameter]] = {}

    def __init__(self, **values: Any) -> None:
        for key, value in values.items():
            if key not in self.parameters:
                known = ", ".join(self.parameters) or "none"
                raise InputError(f"{self.name} has no parameter {key!r}; its parameters: {known}")
            if isinstance(value, int | float) and not self.parameters[key].allows(value):
                support = self.parameters[key].support.replace("unit", "above 0 and at most 1")
                raise InputError(f"{self.name}: {key} must be finite and {support}, not {value}")
        self.__dict__.update(values)

    def __getattr__(self, key: str) -> Any:
        if key in self.parameters:
            raise InputError(f"{self.name} needs a value for {key} here, as in {self.name}:{key}=1")
        raise AttributeError(f"{type(self).__name__} has no attribute {key!r}")

    def __repr__(self) -> str:
        """The form that users type, which `find` reads back."""
        given = ",".join(f"{key}={value}" for key, value in self.values.items())
        return f"{self.name}:{given}" if given else self.name

    @property
    def values(self) -> dict[str, Any]:
        return {key: self.__dict__[key] for key in self.parameters if key in self.__dict__}

    @property
    def free(self) -> dict[str, Parameter]:
        """The parameters that have no value yet."""
        return {key: parameter for key, parameter in self.parameters.items() if key not in self.__dict__}

    @property
    def learned(self) -> dict[str, Parameter]:
        """Those of them that their prior leaves open."""
        return {key: parameter for key, parameter in self.free.items() if parameter.spread}

    def at(self, standard: Any, typical_delay: float, xp: Any = math) -> Self:
        """With the `learned` parameters at these `standard` values, and any other at its median."""
        shifts = dict(zip(self.learned, standard, strict=True))
        return self.given(
            **{key: each.value(shifts.get(key, 0.0), typical_delay, xp) for key, each in self.free.items()}
        )

    def given(self, **values: Any) -> Self:
        return type(self)(**self.values | values)
