"""The model: each edge has a rate at a few knots in time, and glides from one to the next."""

import numpy as np

import tcascade as tc

MOST_KNOTS = 100


class TimeVarying(tc.HazardModel):
    """A rate for each edge that changes smoothly with the time at which a cascade starts."""

    name = "time-varying"
    parameters = {"knots": tc.Parameter(median=8)}

    def knot_times(self, training):
        """Quantiles of the starts, so that each knot has about as many cascades to learn from."""
        count = self.values.get("knots", np.clip(round(len(training) ** (1 / 3)), 2, 12))
        if count != int(count) or not 2 <= count <= MOST_KNOTS:
            raise tc.InputError(f"{self.name}: knots must be a whole number from 2 to {MOST_KNOTS}")
        times = np.unique(np.quantile(training.origin, (np.arange(count) + 0.5) / count))
        if len(times) < 2:
            raise tc.InputError(
                f"{self.name} needs cascades that start at different times, but these all start together"
            )
        return times

    def basis(self, starts, training):
        """Raised cosines that sum to 1. Before the first knot and after the last, rates stay as they are there."""
        knots = self.knot_times(training)
        index = np.arange(len(knots))
        distance = np.abs(np.interp(starts, knots, index)[:, None] - index)
        return (1 + np.cos(np.pi * np.minimum(distance, 1))) / 2

    def features(self, cascades, training):
        return self.basis(cascades.origin, training)

    def feature_names(self, training):
        return tuple(f"knot{k + 1}" for k in range(len(self.knot_times(training))))


def rates_over_time(fit, times=None):
    """`source,target,time,rate` for the chosen edges: at the knots, or at `times` on the file's clock."""
    import pandas as pd

    model, training = fit.model, fit.cascades
    if not isinstance(model, TimeVarying):
        raise tc.InputError(f"rates over time need a fit with --model time-varying, not {model.name}")
    at = model.knot_times(training) if times is None else np.array([tc.moment(t, training) for t in times])
    edges = fit.edges()
    alpha = edges[[f"alpha_{name}" for name in model.feature_names(training)]].to_numpy()
    clock = pd.to_datetime(np.round(at * 864e5), unit="ms") if training.dated else at
    table = edges[["source", "target"]].merge(pd.DataFrame({"time": clock}), how="cross")
    return table.assign(rate=(alpha @ model.basis(at, training).T).ravel())
