"""A term and a prior for adoptions within an organisation."""

import numpy as np

import tcascade as tc


class MonthEnd(tc.Baseline):
    """A rush in the last `days` of each month (3 unless given), as deadlines and budgets cause."""

    name = "month-end"
    parameters = {"days": tc.Parameter(median=3.0)}
    tasted = False  # a deadline presses on everyone, whatever their tastes

    def setup(self, training, tick):
        self.length = min(self.values.get("days", 3.0), 28.0)
        return training.dated

    def cumulative_hazard(self, cascades, cascade, time):
        """The days of rush since the cascade began."""
        start = cascades.origin[cascade]
        return (self._rush_until(start + time) - self._rush_until(start))[:, None]

    def knots(self, cascades, start, length):
        ends = _first_day(_month(cascades.origin + start)[:, None] + np.arange(1, int(length / 28) + 3))
        return np.hstack([ends - self.length, ends]) - cascades.origin[:, None]

    def _rush_until(self, day):
        month = _month(day)
        return month * self.length + np.maximum(day - _first_day(month + 1) + self.length, 0)


def _month(day):
    """Days and months both count from January 1970."""
    return np.floor(day).astype("datetime64[D]").astype("datetime64[M]").astype(np.int64)


def _first_day(month):
    return month.astype("datetime64[M]").astype("datetime64[D]").astype(float)


class Seniority(tc.SparsePrior):
    """The odds of an edge depend on how long its sender and its receiver have been there."""

    name = "seniority"

    def senders(self, training):
        """From −0.5 for the newest to 0.5 for the longest serving, by the `start` in the node list."""
        if training.presence is None or len(np.unique(start := training.presence[:, 0])) < 2:
            raise tc.InputError(
                "the seniority prior needs --nodes FILE, with a `start` that differs among nodes"
            )
        ordered = np.sort(start)
        rank = (np.searchsorted(ordered, start) + np.searchsorted(ordered, start, "right") - 1) / 2
        return {"seniority": 0.5 - rank / (len(start) - 1)}

    receivers = senders


@tc.hookimpl
def tcascade_terms():
    return [MonthEnd]


@tc.hookimpl
def tcascade_priors():
    return [Seniority]
