"""R-hat and effective sample size."""

from importlib import import_module
from threading import Thread
from typing import Any

import numpy as np

from tcascade.arrays import Array

MAX_RHAT = 1.05
MIN_ESS = 100.0
MIN_SHARE = 0.95  # among thousands of quantities, a few miss either limit by chance alone


def mixing_of(draws: Array) -> tuple[Array, Array]:
    """Split R-hat and Geyer's effective sample size of each quantity in a (chains, draws, ...) array.

    A constant has mixed.
    """
    n, m = draws.shape[1] // 2, 2 * len(draws)
    halves = np.subtract(draws[:, : 2 * n], draws[0, 0], dtype=float).reshape(m, n, -1)
    means = halves.mean(1, keepdims=True)
    halves -= means

    def covariance(lag: int) -> Array:
        return np.einsum("mtq,mtq->q", halves[:, : n - lag], halves[:, lag:]) / (m * n)

    variance = covariance(0)
    within, total = variance * n / (n - 1), variance + means[:, 0].var(0, ddof=1)
    time, active = np.where(total == 0, 1.0, -1.0), np.flatnonzero(total)
    halves, pair = halves[..., active], np.full(len(active), 2.0)
    for lag in range(0, n - 1, 2):
        even, odd = (1 - (within[active] - covariance(each)) / total[active] for each in (lag, lag + 1))
        pair = np.minimum((even if lag else 1.0) + odd, pair)
        if not (going := pair > 0).all():
            halves, active, pair = halves[..., going], active[going], pair[going]
        if not len(active):
            break
        time[active] += 2 * pair
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(total == 0, 1.0, np.sqrt(total / within)), m * n / np.maximum(time, 0.5)


def compute_diagnostics(draws: Array) -> tuple[Array, Array]:
    """ArviZ's rank-normalized split R-hat and bulk ESS of each quantity in a (chains, draws, quantities) array.

    A lone chain is judged by its two halves. A constant has an R-hat of 1 and as many effective draws as draws.
    """
    from arviz_stats.base import array_stats

    chain_count, draw_count, quantity_count = draws.shape
    rhat = np.ones(quantity_count)
    ess = np.full(quantity_count, float(chain_count * draw_count))
    is_varying = np.ptp(draws, axis=(0, 1)) > 0
    if is_varying.any():
        varying = np.moveaxis(draws[..., is_varying], -1, 0)
        chains = (
            varying if chain_count > 1 else varying[..., : draw_count // 2 * 2].reshape(len(varying), 2, -1)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            rhat[is_varying] = np.nan_to_num(array_stats.rhat(chains), nan=np.inf)
            ess[is_varying] = np.nan_to_num(array_stats.ess(varying), nan=1.0)
    return rhat, ess


def preload_arviz() -> None:
    """Start importing ArviZ on another thread, so that its second of loading overlaps compiled work."""
    Thread(target=import_module, args=["arviz_stats.base"]).start()


def verdict(rhat: Array, ess: Array) -> tuple[bool, dict[str, Any]]:
    """Whether the chains have converged, and the figures behind that."""
    if not len(rhat):
        return True, {"quantities": 0}
    share = float(np.mean((rhat <= MAX_RHAT) & (ess >= MIN_ESS)))
    return share >= MIN_SHARE, {
        "quantities": len(rhat),
        "share_mixed": share,
        "median_rhat": float(np.median(np.minimum(rhat, 99))),
        "max_rhat": float(min(rhat.max(), 99)),
        "median_ess": float(np.median(ess)),
        "min_ess": float(ess.min()),
    }


def advice(diagnostics: dict[str, Any]) -> str:
    return (
        f"{1 - diagnostics['share_mixed']:.0%} of the quantities have R-hat above {MAX_RHAT} or under "
        f"{MIN_ESS:.0f} effective draws; try more --draws"
    )
