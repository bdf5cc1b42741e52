"""The kernel as a piecewise-constant hazard on a grid of delays, so that a change of kernel changes one table."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.registry.kernel import Kernel
from tcascade.runtime.compiled import inner

# A delay has the coordinate 8 + (delay + tick / 2) / unit, and its bin is the top bits of that double.
# The first 8 bins are one unit wide, and after them each octave has 8 bins.
BINS_PER_OCTAVE = 8
FRACTION_BITS = 52 - 3
FIRST_BIN_BITS = int(np.float64(BINS_PER_OCTAVE).view(np.int64)) >> FRACTION_BITS
MAX_OCTAVES = 28


class DelayGrid(NamedTuple):
    """Tables have a row for each bound, and then those rows again for parents that began their cascade."""

    bounds: Array  # (bin_count + 1,) delays; the first is -tick / 2
    unit: float
    tick: float


class KernelTable(NamedTuple):
    """Each array is (2 * bound_count, class_count), with a column for each delay scale."""

    cumulative: Array  # at each bound
    hazard: Array  # float32, in the bin that starts at each bound
    log_hazard: Array  # float32


def build_delay_grid(risk: RiskSets) -> DelayGrid:
    data = risk.cascades
    max_delay = float(data.end.max()) + risk.tick + risk.waking.period
    gaps = np.diff(data.time)
    unit = risk.tick or float(np.quantile(gaps[gaps > 0], 0.02)) / 2
    unit = max(unit, max_delay / 2.0**MAX_OCTAVES)
    last_bits = int(np.float64(BINS_PER_OCTAVE + (max_delay + risk.tick) / unit).view(np.int64))
    coordinates = (np.arange(FIRST_BIN_BITS, (last_bits >> FRACTION_BITS) + 2) << FRACTION_BITS).view(float)
    bounds = (coordinates - BINS_PER_OCTAVE) * unit - risk.tick / 2
    return DelayGrid(bounds=bounds, unit=unit, tick=float(risk.tick))


def tabulate_kernel(
    grid: DelayGrid, kernel: Kernel, scales: Array, norms: Array, source_effect: float
) -> KernelTable:
    """Tabulate norms[d] * Ψ(delay / scales[d]) for each delay class d."""
    bound_count = len(grid.bounds)
    cumulative = np.zeros((2 * bound_count, len(scales)))
    hazard = np.zeros_like(cumulative)
    cumulative[1:bound_count] = kernel.evaluate("cumulative_hazard", grid.bounds[1:, None] / scales) * norms
    increments = cumulative[1:bound_count] - cumulative[: bound_count - 1]
    hazard[: bound_count - 1] = increments / (grid.bounds[1:] - grid.bounds[:-1])[:, None]
    cumulative[bound_count:] = source_effect * cumulative[:bound_count]
    hazard[bound_count:] = source_effect * hazard[:bound_count]
    # The bounds keep products of these values away from subnormal numbers and from overflow.
    hazard = hazard.clip(1e-20 / grid.bounds[-1], 1e25).astype(np.float32)
    return KernelTable(cumulative=cumulative, hazard=hazard, log_hazard=np.log(hazard))


@inner
def locate_delay(grid: DelayGrid, delay: float) -> tuple[int, float]:
    """Return the bin of `delay` and the fraction of that bin below it, clipped to the grid."""
    coordinate = BINS_PER_OCTAVE + max(delay + grid.tick / 2, 0.0) / grid.unit
    bits = np.float64(coordinate).view(np.int64)
    index = (bits >> FRACTION_BITS) - FIRST_BIN_BITS
    if index >= len(grid.bounds) - 1:
        return len(grid.bounds) - 2, 1.0
    return index, (bits & ((1 << FRACTION_BITS) - 1)) * 2.0**-FRACTION_BITS  # type: ignore[return-value]
