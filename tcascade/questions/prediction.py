"""Whom cascades will reach, under any model."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.data.durations import Duration, moment
from tcascade.data.read import as_cascades
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.progress import log, track
from tcascade.questions.asking import ONE_RATE, horizon_of, new_cascade, node_indices
from tcascade.questions.conforming import conform
from tcascade.questions.times import spoken
from tcascade.registry.model import Forecast

CELLS = 2_000_000  # cascades times nodes in one batch
ROWS = 10_000_000  # the most that are returned unless `top` asks for more


def predictions(
    fit: Fitted,
    cascades: Any = None,
    *,
    horizon: Duration | None = None,
    as_of: object = None,
    top: int | None = None,
    by: str = "probability",
    sources: Any = None,
    message: str | None = None,
    topic: str | None = None,
    blend: bool = True,
    seed: int = 0,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Continue `cascades` (or a file or data frame of events), or one new cascade from `sources`.

    The first table has each node's `probability` of being reached within `horizon`, given that it was not by
    `as_of`; its 90% interval under a posterior; and its chance of being `next`. It holds each cascade's `top`
    nodes, sorted `by` either chance. The second has each cascade's expected size, with a 90% interval.
    Without `blend`, a hazard model's chances are its own, and not mixed with counting.
    """
    if by not in ("probability", "next") or (top is not None and top < 1):
        raise InputError("--top must be at least 1, and --by either probability or next")
    if (cascades is None) == (sources is None):
        raise InputError("give either EVENTS to continue, or the --source of a new cascade")
    if cascades is None:
        if as_of is not None:
            raise InputError("--as-of is for EVENTS; a new cascade starts now")
        begun = new_cascade(fit, node_indices(fit, sources), topic, message)
        seen = begun.sizes
        if fit.process.reads() == "nothing" and (topic or message):
            log.warning(ONE_RATE, "the content changes nothing")
    elif message is not None or topic is not None:
        raise InputError("--message and --topic go with --source; for EVENTS, give --text or --topics")
    else:
        begun, seen = under_way(fit, cascades, as_of)
    training = fit.watched
    length = looking_ahead(training, horizon)
    n = len(training.nodes)
    if top is None and len(begun) * n > ROWS:
        top = max(ROWS // len(begun), 1)
        log.warning("Only each cascade's top %s nodes are listed; --top changes that", f"{top:,}")
    nodes, sizes, rng = [], [], np.random.default_rng(seed)
    parts = batches(np.full(len(begun), n), CELLS)
    for part in track(parts, "Predicting", len(parts)):
        some = begun.select(part)
        forecast = fit.process.forecast(some, length, rng)
        forecast = fit.process.blended(forecast, some) if blend else forecast
        nodes.append(_node_rows(forecast, some, part.start, min(top or n, n), by))
        sizes.append(_size_rows(forecast, some, seen[part]))
    table = pd.DataFrame(
        {name: np.concatenate([rows.pop(name) for rows in nodes]) for name in list(nodes[0])}
    )
    for column, ids in (("cascade", begun.names), ("node", training.nodes)):
        table[column] = pd.Series(ids, dtype="str").array.take(table[column].to_numpy())
    by_cascade = pd.concat(sizes, ignore_index=True)
    if stuck := int((by_cascade.expected_new == 0).sum()):
        log.warning("%s cascades can reach no further node under this fit", f"{stuck:,}")
    return table, by_cascade


def under_way(fit: Fitted, cascades: Any, as_of: object) -> tuple[Cascades, Array]:
    """The `cascades` at that moment in the fit's terms, and their sizes with the nodes that it does not know."""
    known = _as_of(as_cascades(cascades), as_of)
    begun = conform(fit, known)
    counts = begun.dropped | {"cascades with no node known to the fit (kept)": int((begun.sizes == 0).sum())}
    for reason, count in counts.items():
        if count:
            log.warning("%s %s", f"{count:,}", reason)
    return begun, known.sizes


def looking_ahead(training: Cascades, horizon: Duration | None) -> float:
    length = horizon_of(horizon, float(training.time.max() or training.end.max()), training.unit)
    why = ", as long as any training cascade" * (horizon is None)
    log.info("Looking %s ahead%s", spoken(training, length), why)
    return length


def _as_of(cascades: Cascades, as_of: object) -> Cascades:
    """What was known at that moment; by default, at each cascade's own last event."""
    if as_of is None:
        return replace(cascades, end=cascades.last_time, bounded=True)
    now = moment(as_of, cascades)
    end, rounding = now - cascades.origin, 2 * np.spacing(abs(now))
    started = end >= -rounding
    if not started.any():
        raise InputError(f"no cascade had begun by --as-of {as_of}, which is a time on the file's own clock")
    begun = replace(cascades, end=end + rounding).select(started).until(np.inf, "events after --as-of")
    end = np.maximum(end[started], begun.last_time)
    return replace(begun, end=end, bounded=True).noting({"cascades begun after --as-of": (~started).sum()})


def _node_rows(forecast: Forecast, begun: Cascades, first: int, top: int, by: str) -> dict[str, Array]:
    key = -getattr(forecast, by)
    key[begun.cascade, begun.node] = np.inf
    if top < key.shape[1] // 2:
        best = np.argpartition(key, top, axis=1)[:, :top]
        best = np.take_along_axis(best, np.argsort(np.take_along_axis(key, best, 1), axis=1), 1)
    else:
        best = np.argsort(key, axis=1)[:, :top]
    waiting = np.take_along_axis(key, best, 1) < np.inf
    cascade, node = np.nonzero(waiting)[0], best[waiting]
    columns = {
        "probability": forecast.probability,
        "probability_low": forecast.low,
        "probability_high": forecast.high,
        "next": forecast.next,
    }
    chances = {
        name: values[cascade, node].astype(np.float32)
        for name, values in columns.items()
        if values is not None
    }
    return {"cascade": (first + cascade).astype(np.int32), "node": node.astype(np.int32)} | chances


def _size_rows(forecast: Forecast, begun: Cascades, seen: Array) -> pd.DataFrame:
    new, likeliest, chance = forecast.probability.sum(1), forecast.next.argmax(1), forecast.next.max(1)
    return pd.DataFrame(
        {
            "cascade": begun.names,
            "seen": seen,
            "unknown": seen - begun.sizes,
            "expected_new": new,
            "size": seen + new,
            "size_low": seen + forecast.size[:, 0],
            "size_high": seen + forecast.size[:, 1],
            "next_node": np.where(chance > 0, begun.nodes[likeliest], ""),
            "next_probability": chance,
        }
    )
