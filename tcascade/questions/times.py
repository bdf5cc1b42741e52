"""The unit in which times are stated to a reader."""

from dataclasses import dataclass

import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.units import SECONDS, SPELLINGS
from tcascade.questions.words import number

YEARS = (1400, 2200)
USUAL = ("ms", "s", "min", "h", "d", "y")


@dataclass(frozen=True)
class Unit:
    name: str
    scale: float = 1.0  # how many of it make one of the data's own unit


def look_like_years(data: Cascades) -> bool:
    """No unit was given, and every time is a whole number that could be a calendar year."""
    if data.unit is not None:
        return False
    times = data.absolute_time
    return bool(((times >= YEARS[0]) & (times <= YEARS[1]) & (times % 1 == 0)).all())


def unit_for(data: Cascades, typical: float | None = None) -> Unit:
    """The unit that suits a `typical` length of time; without one, the data's own."""
    own = "y" if look_like_years(data) else data.unit
    if own is None:
        return Unit("time unit")
    best = own if typical is None else _suited(typical, own)
    if SECONDS[best] < SECONDS[own] and not (data.time % 1).any():  # whole years are not 365 days
        best = own
    return Unit(SPELLINGS[best].split()[-1], SECONDS[own] / SECONDS[best])


def _suited(length: float, unit: str) -> str:
    """The largest usual unit of which it is at least two."""
    fitting = [name for name in USUAL if length * SECONDS[unit] >= 2 * SECONDS[name]]
    return max(fitting, key=SECONDS.__getitem__, default=unit)


def spoken(data: Cascades, length: float) -> str:
    unit = unit_for(data, length)
    amount = number(length * unit.scale)
    return f"{amount} {unit.name}{'s' * (amount != '1')}"


def written(data: Cascades, time: float) -> str:
    """A time on the data's clock, as its file would have it."""
    if not data.dated:
        return f"{time:.12g}"
    return str(pd.to_datetime(time, unit="D").round("s")).removesuffix(" 00:00:00")


def period_start(data: Cascades) -> str | None:
    """When events begin to count, if some came earlier."""
    return written(data, (data.origin + data.begin)[data.begin.argmax()]) if data.begin.any() else None
