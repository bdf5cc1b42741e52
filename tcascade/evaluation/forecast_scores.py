"""Forecasts against what held-out cascades went on to do, beside the counting rules."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import starmap

import numpy as np
import pandas as pd

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.evaluation.ranking import hits_at, precision_at_hits
from tcascade.models.counting import Counting, members
from tcascade.progress import track
from tcascade.registry.model import Forecast, Process

PRP_AT, HITS_AT = (1, 2, 3, 5, 10), np.array([1, 10, 50, 100])
BINS = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 1])
CELLS = 2e6  # of a (cascades, nodes) array held at once
SUREST = 1e-9  # log loss treats no probability as nearer to 0 or 1 than this


def score_audiences(
    name: str, process: Process, rules: Counting, test: Cascades, horizon: float, rng: np.random.Generator
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Forecasts from the sources: scores by method and cascade, and calibration by method and bin."""
    rows: list[dict] = []
    tallies: dict[str, Array] = defaultdict(lambda: np.zeros((3, len(BINS) - 1)))
    groups = list(_by_horizon(test, horizon))
    for some, span in track(groups, "Scoring forecasts", len(groups)):
        begun = some.until(0.0)
        forecasts = _forecasts(name, process, begun, span, rng)
        ours = {method: each.probability for method, each in forecasts.items()}
        reached, waiting = _grid(some), ~_grid(begun)
        for method, probability in (ours | rules.probabilities(begun, span)).items():
            for c, cascade in enumerate(some.names):
                chances, hits = probability[c, waiting[c]], reached[c, waiting[c]]
                rows.append({"method": method, "cascade": cascade, "horizon": span} | _scores(chances, hits))
                if method in forecasts:
                    low, high = forecasts[method].size[c]
                    rows[-1]["size_covered"] = float(low <= hits.sum() <= high)
                where = np.searchsorted(BINS[1:-1], chances, "right")
                tallies[method] += [np.bincount(where, each, len(BINS) - 1) for each in (None, chances, hits)]
    return pd.DataFrame(rows), pd.concat(starmap(_calibration, tallies.items()), ignore_index=True)


def score_next_nodes(
    name: str, process: Process, rules: Counting, test: Cascades, most: int, rng: np.random.Generator
) -> pd.DataFrame:
    """Hits@k by method, for each of at most `most` events given all strictly earlier ones in its cascade."""
    events = np.flatnonzero(~test.is_source)
    events = np.sort(rng.permutation(events)[:most])
    found = defaultdict(list)
    parts = batches(np.full(len(events), len(test.nodes)), CELLS)
    for part in track(parts, "Scoring next nodes", len(parts)):
        some = events[part]
        begun = test.select(test.cascade[some]).until(np.nextafter(test.time[some], 0))
        begun = begun.until(begun.last_time)
        waiting = ~_grid(begun)
        forecasts = _forecasts(name, process, begun, float(test.end.max()), rng)
        for method, scores in (
            {method: each.next for method, each in forecasts.items()} | rules.next_scores(begun)
        ).items():
            for row, open_, node in zip(scores, waiting, test.node[some], strict=True):
                found[method].append(hits_at(row[open_], np.flatnonzero(open_) == node, HITS_AT)[0])
    means = {method: np.mean(values, axis=0) for method, values in found.items()}
    return pd.DataFrame.from_dict(means, orient="index", columns=[f"hits@{k}" for k in HITS_AT])


def _forecasts(
    name: str, process: Process, begun: Cascades, horizon: float, rng: np.random.Generator
) -> dict[str, Forecast]:
    own = process.forecast(begun, horizon, rng)
    blended = process.blended(own, begun)
    return {name: own} if blended is own else {name: blended, f"{name} alone": own}


def _by_horizon(test: Cascades, horizon: float) -> Iterator[tuple[Cascades, float]]:
    """A cascade not watched to the horizon gets a shorter one: silence after its end proves nothing."""
    ladder = horizon / np.sqrt(2) ** np.arange(40)
    rung = np.searchsorted(-ladder, -test.end)
    for k in np.unique(rung[rung < len(ladder)]):
        group = test.select(rung == k).until(ladder[k])
        for part in batches(np.full(len(group), len(test.nodes)), CELLS):
            yield group.select(part), float(ladder[k])


def _grid(cascades: Cascades) -> Array:
    return members(cascades, cascades.time >= 0).astype(bool).toarray()


def _scores(chances: Array, hits: Array) -> dict[str, float]:
    precisions = precision_at_hits(chances, hits)
    return {
        "reached": int(hits.sum()),
        "expected": chances.sum(),
        "average_precision": precisions.mean() if len(precisions) else np.nan,
        **{f"prp@{k}": precisions[k - 1] if k <= len(precisions) else np.nan for k in PRP_AT},
        "log_loss": -np.log(np.maximum(np.where(hits, chances, 1 - chances), SUREST)).sum(),
    }


def _calibration(method: str, tally: Array) -> pd.DataFrame:
    pairs, expected, reached = tally
    columns = {"low": BINS[:-1], "high": BINS[1:], "pairs": pairs.astype(int)}
    shares = {"predicted": expected / np.maximum(pairs, 1), "observed": reached / np.maximum(pairs, 1)}
    return pd.DataFrame({"method": method} | columns | shares)[pairs > 0]
