"""Durations and moments that users type, in the unit and on the clock of their data."""

import re
from datetime import timedelta

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.clock import option_time
from tcascade.data.table import Dialect
from tcascade.data.units import SECONDS, unit_named
from tcascade.errors import InputError

Duration = str | float | timedelta | np.timedelta64


def _amount_and_unit(value: Duration) -> tuple[float, str | None]:
    if isinstance(value, timedelta | np.timedelta64):
        return pd.Timedelta(value).total_seconds(), "s"
    try:
        return float(value), None
    except ValueError:
        if found := re.fullmatch(
            r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)\s*([^\W\d]+)", str(value).strip()
        ):
            return float(found[1]), unit_named(found[2])
        raise InputError(
            f"{value!r} is not a duration; write a number, or one with a unit such as 7d"
        ) from None


def duration(value: Duration, unit: str | None) -> float:
    """A positive length of time in the data's `unit`, from a `value` that is a number or text such as "7d"."""
    amount, typed = _amount_and_unit(value)
    if not amount > 0:
        raise InputError(f"a duration must be above zero, not {value}")
    if typed is None or typed == unit:
        return amount
    if unit is None:
        raise InputError(f"the duration {value} needs --time-unit, to say what the file's times count")
    return amount * SECONDS[typed] / SECONDS[unit]


def moment(value: object, cascades: Cascades, option: str = "the time") -> float:
    """A `value` that is a date or a number, put on the file's clock as `cascades.origin` is.

    `option` is what an error calls it.
    """
    return float(option_time(value, option, cascades.dated, cascades.unit, Dialect()).floats()[0])
