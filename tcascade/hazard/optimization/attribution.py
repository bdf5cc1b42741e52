"""Sharing each event out among its possible causes, at given rates."""

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.optimization.design import Design
from tcascade.hazard.optimization.steps import between
from tcascade.runtime.compiled import compiled


class Attribution(NamedTuple):
    transmissions: Array  # (J,) the expected number of events caused
    variance: Array  # (J,) of that number
    silent: Array  # (J,) the probability of having caused none
    baseline: Array  # (T, M) the expected number of events from each baseline term
    log_hazard: float


@compiled
def attribute(design: Design, alpha: Array, baseline: Array) -> Attribution:
    transmissions, variance, silent = np.zeros(len(alpha)), np.zeros(len(alpha)), np.ones(len(alpha))
    counts, log_hazard, live = np.zeros_like(baseline), 0.0, np.zeros(len(alpha), np.bool_)
    for k in range(alpha.shape[1]):
        for at in range(len(alpha)):
            live[at] |= alpha[at, k] > 0
    parent, hazard = np.empty(len(alpha), np.uint32), np.empty(len(alpha))  # of one event
    for t in range(len(design.targets)):
        for r in between(design.row_offsets, t):
            found, total = 0, 0.0
            for n in between(design.entry_offsets, r):
                j, rate = np.uint32(design.candidate[n]), 0.0
                if live[j]:
                    for k in range(alpha.shape[1]):
                        rate += alpha[j, k] * design.features[r, k] * design.mapped[j, k] * design.value[n]
                    parent[found], hazard[found], found, total = j, rate, found + (rate > 0), total + rate
            for m in range(baseline.shape[1]):
                total += baseline[t, m] * design.baseline[r, m]
            for m in range(baseline.shape[1]):
                counts[t, m] += baseline[t, m] * design.baseline[r, m] / total
            for at in range(found):
                j, share = parent[at], hazard[at] / total
                transmissions[j] += share
                variance[j] += share * (1 - share)
                silent[j] *= 1 - share
            log_hazard += np.log(total)
    return Attribution(transmissions, variance, silent, counts, log_hazard)
