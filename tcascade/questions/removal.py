"""The nodes that prevent the most events if they stop passing things on."""

import numpy as np
import pandas as pd

from tcascade.arrays import Array, systematic
from tcascade.data.cascades import Cascades
from tcascade.data.durations import Duration
from tcascade.errors import InputError
from tcascade.hazard.simulation.cover import best_cover
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions.asking import horizon_of
from tcascade.questions.prediction import looking_ahead
from tcascade.questions.stopping import Stopping
from tcascade.registry.model import Process

ARRIVALS = 500_000  # in the runs that choose the nodes, and again in those that judge them
FIRST_RUNS = 32  # these show how large a run is


def stop_overall(
    fit: Fitted, nodes: int | Array, topics: Array | None, horizon: Duration | None, rng: np.random.Generator
) -> pd.DataFrame:
    """In the training cascades run again, each weighted by how much of it is on any (1, K) `topics`."""
    training = fit.watched
    begun, weights = training.until(np.maximum(training.begin, 0.0)), np.ones(len(training))
    if topics is not None and not (weights := training.topics @ topics[0]).any():
        raise InputError("no training cascade is on this topic")
    lengths = training.end - begun.end
    if horizon is not None:
        lengths[:] = horizon_of(horizon, 0.0, training.unit)
    nodes, prevented, new = removal(fit.process, begun, weights, lengths, nodes, rng)
    return _table(begun.nodes[nodes], prevented, new + np.average(begun.sizes, weights=weights))


def stop_under_way(
    fit: Fitted, nodes: int | Array, begun: Cascades, horizon: Duration | None, rng: np.random.Generator
) -> pd.DataFrame:
    lengths = np.full(len(begun), looking_ahead(fit.watched, horizon))
    nodes, prevented, new = removal(fit.process, begun, np.ones(len(begun)), lengths, nodes, rng)
    return _table(begun.nodes[nodes], prevented, new)


def _table(names: Array, prevented: Array, whole: float) -> pd.DataFrame:
    log.info(
        "They prevent %s of the %s events expected of a cascade", f"{prevented[-1]:,.1f}", f"{whole:,.1f}"
    )
    return pd.DataFrame({"node": names, "prevented": prevented / (whole or 1)})


def removal(
    process: Process,
    begun: Cascades,
    weights: Array,
    lengths: Array,
    nodes: int | Array,
    rng: np.random.Generator,
) -> tuple[Array, Array, float]:
    """The given `nodes`, or the best so many; the new events that those so far prevent; and all new events.

    Both are means over the cascades, by their `weights`, when each goes on for its time in `lengths`.
    """

    def simulated(runs: int) -> tuple[Stopping, int, int]:
        cascade = systematic(weights, runs, rng)
        some, copy = np.unique(cascade, return_inverse=True)
        arrivals = process.arrivals(begun.select(some), copy, float(lengths[some].max()), rng)
        known = begun.select(cascade)
        events = known.cascade.astype(np.int64), known.node
        stopping = Stopping(arrivals, events, lengths[cascade], len(begun.nodes))
        return stopping, len(known.node), len(arrivals.run)

    runs = max(ARRIVALS * FIRST_RUNS // (sum(simulated(FIRST_RUNS)[1:]) + FIRST_RUNS), FIRST_RUNS)
    if isinstance(nodes, int):
        nodes = best_cover(simulated(runs)[0], nodes, np.ones(len(begun.nodes), bool))
    # The runs that chose the nodes would flatter them.
    stopping, known, _ = simulated(runs)
    whole, left = stopping.sizes.sum(), []
    for node in nodes:
        stopping.change(node, 1)
        left.append(stopping.sizes.sum())
    return nodes, (whole - np.array(left)) / runs, (whole - known) / runs
