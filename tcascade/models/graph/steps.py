"""Time in steps, for the models that count it so."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError

QUANTILES = 10
KNOTS = 20  # within each quantile step, so that a part of a step means that part of its delays
MAX_STEPS = 200


@dataclass(frozen=True, eq=False)
class Steps:
    """A clock on which sources are at 0 and step t covers the positions above t − 1, up to t."""

    knots: Array  # (2, K): rising times, and their positions

    @classmethod
    def learn(cls, cascades: Cascades, width: float | None = None) -> Self:
        """Steps of equal `width`, or else cut at ten quantiles of the times since a cascade began."""
        delays = cascades.time[~cascades.is_source]
        return cls._quantiles(delays) if width is None else cls._equal(float(delays.max()), width)

    @classmethod
    def _equal(cls, latest: float, width: float) -> Self:
        if not 0 < width < np.inf:
            raise InputError(f"--step must be a positive duration, not {width}")
        count = np.ceil(latest / width) + 1  # one more, in which the last to adopt can be seen to fail
        if count > MAX_STEPS:
            raise InputError(
                f"--step {width:g} makes {count:,.0f} steps and the limit is {MAX_STEPS}; "
                "give a longer step or a --window, or leave it out to cut at quantiles"
            )
        return cls(np.array([[0, count * width], [0, count]], float))

    @classmethod
    def _quantiles(cls, delays: Array) -> Self:
        levels = np.arange(1, QUANTILES * KNOTS + 1) / (QUANTILES * KNOTS)
        fine = np.quantile(delays, levels, method="higher")
        times = np.unique(fine)
        before = np.searchsorted(np.unique(fine[KNOTS - 1 :: KNOTS]), times)
        rank = np.arange(1, len(times) + 1) - np.searchsorted(before, before)
        return cls(np.array([[0, *times], [0, *(before + rank / np.bincount(before)[before])]]))

    @property
    def count(self) -> int:
        return int(self.knots[1, -1])

    def position(self, time: Array) -> Array:
        """Where times lie on the clock, which stops at the end of the last step."""
        # Rounded, so that 3 × 0.1 lies in the step that ends at 0.3.
        position = np.round(np.interp(time, *self.knots), 9)
        return np.where(time > 0, np.maximum(position, 1e-9), 0.0)

    def of(self, time: Array) -> Array:
        """The step of each time: `count + 1` for any time past the last step."""
        late = time > self.knots[0, -1] * (1 + 1e-12)
        return np.ceil(self.position(time)).astype(np.int32) + late

    def time(self, position: Array) -> Array:
        return np.interp(position, *self.knots[::-1])
