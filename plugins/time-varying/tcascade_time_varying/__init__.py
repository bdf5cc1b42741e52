"""A network whose rates change over time, for tcascade."""

import tcascade as tc
from tcascade_time_varying.model import TimeVarying, rates_over_time

__all__ = ["TimeVarying", "rates_over_time"]


@tc.hookimpl
def tcascade_models():
    return [TimeVarying]


@tc.hookimpl
def tcascade_recipes():
    from tcascade_time_varying.recipe import app

    return [app]
