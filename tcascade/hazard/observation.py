"""For how long the cascades were observed, where the user does not say."""

import numpy as np

from tcascade.data.cascades import Cascades


def default_window(cascades: Cascades) -> float | None:
    """The longest cascade's length, or twice the time in which 99% of events fall if that is shorter.

    Watching for longer would add only silence, in which the few stragglers would set every rate.
    """
    delays = cascades.time[~cascades.is_source]
    window = float(min(delays.max(), 2 * np.quantile(delays, 0.99, method="higher")))
    return window if window < cascades.end.max() else None
