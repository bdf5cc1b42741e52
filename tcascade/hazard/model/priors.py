"""The numbers behind the priors of a hazard model, which users can set and `fit.json` records."""

from __future__ import annotations

import math
from dataclasses import dataclass, fields
from typing import Any

from tcascade.errors import InputError


@dataclass(frozen=True, kw_only=True)
class PriorConfig:
    """Priors of the edges, their delays, covariates and eras. A width is a normal's standard deviation.

    A rate here is the number of transmissions expected from one adoption to one target that stays at risk.
    The priors of a kernel's parameters and of a term's rates belong to those components.
    """

    edges_per_node: float = 2.0  # prior median
    median_rate: float = 0.3  # prior median of a sender's mean rate
    intercept_width: float = 1.5  # of the log odds of an edge and of the log mean rate
    spread_width: float = 1.0  # half-normal, of the standard deviation between nodes in each regression
    odds_coefficient_width: float = 3.0  # of a `SparsePrior` covariate's effect on the log odds
    rate_coefficient_width: float = 1.5  # of its effect on the log mean rate
    covariate_width: float = 2.5  # of a user covariate's effect, for two standard deviations or one category
    min_slab_shape: float = 1.5  # with less, many edges with rates near 0 could replace the crowd
    min_rate_ratio: float = 10.0  # floor of the mean rate, over the rate if all pairs shared the adoptions
    delay_spread_width: float = 1.0  # half-normal, of the standard deviation of log delay scales; 0 for none
    follower_odds: float = 0.05  # under the `origins` term, multiplies the odds of edges from other nodes
    single_event_odds: float = 0.05  # multiplies the odds of edges from a node that is seen in one cascade
    burst_exponent: float = 1.0  # the odds of edges are divided by this power of the factor for tied times
    era_start_odds: float = 2.0  # Beta(odds, 1): an edge that has never been on starts before a change of era
    era_stay_odds: float = 3.0  # Beta(1, odds): an edge stops, or restarts, at a change of era

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            allows_zero = name in ("min_slab_shape", "min_rate_ratio", "delay_spread_width", "burst_exponent")
            is_number = isinstance(value, int | float) and math.isfinite(value)
            if not (is_number and (value >= 0 if allows_zero else value > 0)):
                bound = "at least 0" if allows_zero else "above 0"
                raise InputError(f"the prior setting {name} must be a finite number {bound}, not {value!r}")


def parse_prior_config(settings: Any) -> PriorConfig:
    """Build a `PriorConfig` from None, an instance, a dict, or text such as `edges_per_node=5,median_rate=1`."""
    if isinstance(settings, PriorConfig):
        return settings
    values = _parse_assignments(settings) if isinstance(settings, str) else dict(settings or {})
    names = [field.name for field in fields(PriorConfig)]
    for name in values.keys() - names:
        raise InputError(f"there is no prior setting {name!r}; the settings are {', '.join(names)}")
    return PriorConfig(**values)


def _parse_assignments(text: str) -> dict[str, float]:
    values = {}
    for assignment in filter(None, text.split(",")):
        name, _, value = assignment.partition("=")
        try:
            values[name.strip().replace("-", "_")] = float(value)
        except ValueError:
            raise InputError(f"write each prior setting as name=number, not {assignment!r}") from None
    return values
