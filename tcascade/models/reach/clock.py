"""How an average cascade grows with age, and the bands in which the future is forecast."""

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades

BANDS = 5


class Clock:
    """The mean number of events by each age, allowing for cascades that were not watched that long."""

    def __init__(self, training: Cascades) -> None:
        counted = training.adopted
        ages, events = np.unique(training.time[counted], return_counts=True)
        begun = np.searchsorted(np.sort(training.begin), ages, "right")
        watched = begun - np.searchsorted(np.sort(training.end), ages)
        # The last few cascades still watched would otherwise each stand for all the others.
        growth = np.cumsum(events / np.maximum(watched, max(1, len(training) / 20)))
        self._ages, self._growth = np.append(0.0, ages), np.append(0.0, growth)
        self._rest = 1 / len(training)  # one more event, some time after the oldest that was seen
        self.total = float(self._growth[-1] + self._rest)
        self.bounds = np.append(self.age(np.arange(BANDS) / BANDS), np.inf)

    def grown(self, age: Array | float) -> Array:
        oldest = self._ages[-1]
        return np.interp(age, self._ages, self._growth) + self._rest * (1 - oldest / np.maximum(age, oldest))

    def age(self, share: Array) -> Array:
        """The age by which this share of the events has happened."""
        return self._ages[np.searchsorted(self._growth, share * self._growth[-1])]

    def band(self, wait: Array) -> Array:
        return np.searchsorted(self.bounds, wait) - 1

    def exposure(self, age: Array, horizon: Array | float) -> Array:
        """(cascades, BANDS): an average cascade's events in each band, from `age` to the horizon."""
        return np.diff(self.grown(age[:, None] + np.minimum(self.bounds, np.reshape(horizon, (-1, 1)))))
