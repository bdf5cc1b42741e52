"""Units of time."""

from tcascade.errors import InputError

DAY = 86400.0
SECONDS = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": DAY, "w": 7 * DAY}
SECONDS |= {"mo": 365.25 * DAY / 12, "y": 365.25 * DAY}
SPELLINGS = {
    "ns": "nanosecond",
    "us": "µs microsecond",
    "ms": "millisecond",
    "s": "sec second",
    "min": "m minute",
    "h": "hr hour",
    "d": "day",
    "w": "wk week",
    "mo": "month",
    "y": "yr year",
}


def unit_named(name: str) -> str:
    """The short name of a unit: "d" for "days"."""
    typed = name.strip().lower()
    for unit, spellings in SPELLINGS.items():
        names = [unit, *spellings.split()]
        if name.strip() != "M" and (typed in names or (len(typed) > 2 and typed.removesuffix("s") in names)):
            return unit
    raise InputError(f"{name!r} is not a unit of time; use one of {', '.join(SECONDS)}")
