"""The sources that reach the most, under any model, and the nodes that are best stopped."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.data.durations import Duration
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions import tables
from tcascade.questions.asking import ONE_RATE, horizon_of, new_cascade, node_indices
from tcascade.questions.greedy import forecast_reach, lazy_sources
from tcascade.questions.prediction import CELLS, under_way
from tcascade.questions.removal import stop_overall, stop_under_way
from tcascade.questions.times import spoken
from tcascade.synthetic.replicas import just_begun

SHORTLIST = 300  # of the most active nodes, where each candidate costs a forecast


def influence(
    fit: Fitted,
    budget: int | None = None,
    *,
    sources: Any = None,
    topic: str | None = None,
    message: str | None = None,
    horizon: Duration | None = None,
    remove: bool = False,
    cascades: Any = None,
    as_of: object = None,
    seed: int = 0,
) -> pd.DataFrame:
    """The `budget` sources (by default 10) that together reach most within `horizon`, or given `sources`.

    A row has the nodes that a source is expected to add (`gain`) to those above it, their joint `reach`, and
    its reach `alone`, all counting the sources themselves; hazard models add 90% intervals. The other columns
    are the node's record in the training data, from `fit.nodes(topic)`.

    With `remove`, the nodes still adopt but pass nothing on. A row has the share that those so far have
    `prevented`: of all events in cascades like the training ones, or of those still to come in `cascades`.
    """
    if budget is not None and (budget < 1 or sources is not None):
        raise InputError("give a --budget of at least 1 to choose nodes, or --source to judge your own")
    if (cascades is not None and not remove) or (as_of is not None and cascades is None):
        raise InputError("EVENTS go with --remove, and --as-of with EVENTS")
    if cascades is not None and (topic is not None or message is not None):
        raise InputError("--message and --topic are for new cascades; for EVENTS, give --text or --topics")
    training, rng = fit.watched, np.random.default_rng(seed)
    given = None if sources is None else node_indices(fit, sources)
    question = new_cascade(fit, np.zeros(1, int), topic, message)
    if remove:
        nodes = _within(budget, len(training.nodes)) if given is None else given
        if cascades is None:
            return stop_overall(fit, nodes, question.topics if topic or message else None, horizon, rng)
        return stop_under_way(fit, nodes, under_way(fit, cascades, as_of)[0], horizon, rng)
    length = horizon_of(horizon, _typical_duration(training), training.unit)
    why = ", a typical cascade's duration" * (horizon is None)
    log.info("Reach within %s%s", spoken(training, length), why)
    record = tables.nodes(fit, topic if fit.process.explains else None).set_index("node")
    record = record.filter(regex="^(events|sources|given)").reindex(training.nodes)
    events = record.events.to_numpy()
    if fit.process.explains:
        allowed, chosen = np.ones(len(events), bool), given
        if chosen is None:
            if fit.process.reads(edges_only=True) == "nothing" and (topic or message):
                allowed = _in_spite_of_topics(fit, topic, events)
            chosen = fit.process.best_sources(question, _within(budget, allowed.sum()), length, allowed, rng)
        table = fit.process.reach_of(question, chosen, length, rng)
    else:
        reach = partial(_forecast_reach, fit, question, length, seed)
        candidates = np.argsort(-(events + 3 * record.sources.to_numpy()), kind="stable")[
            : max(SHORTLIST, 2 * (budget or 0))
        ]
        chosen = lazy_sources(reach, candidates, _within(budget, len(candidates))) if given is None else given
        table = forecast_reach(reach, chosen)
    table.insert(0, "node", training.nodes[chosen])
    return table.join(record, on="node")


def _within(budget: int | None, available: int) -> int:
    if budget is not None and budget > available:
        log.warning("There are only %s nodes to choose from", f"{available:,}")
    return int(min(budget or 10, available))


def _typical_duration(training: Cascades) -> float:
    lasted = training.last_time
    return float(np.median(lasted[lasted > 0]) if lasted.any() else training.end.max())


def _in_spite_of_topics(fit: Fitted, topic: str | None, on_topic: Array) -> Array:
    """Whom to choose from where one network serves all content."""
    if topic is None:
        log.warning(ONE_RATE, "the message changes nothing")
        return np.ones(len(on_topic), bool)
    log.warning(ONE_RATE, "sources are chosen among the nodes that take this topic up more than most")
    events = tables.nodes(fit).set_index("node").events.reindex(fit.cascades.nodes).to_numpy()
    keen = on_topic * events.sum() >= (1 - 1e-9) * events * on_topic.sum()
    return keen & (on_topic >= min(1.0, on_topic[keen].max()))


def _forecast_reach(fit: Fitted, question: Cascades, horizon: float, seed: int, sets: list[Array]) -> Array:
    reaches = []
    for part in batches(np.full(len(sets), len(question.nodes)), CELLS):
        shape = just_begun(question.nodes, sets[part])
        copies = question.select(np.zeros(len(shape), int))
        begun = replace(copies, names=shape.names, offsets=shape.offsets, node=shape.node, time=shape.time)
        forecast = fit.process.forecast(begun, horizon, np.random.default_rng(seed))
        reaches.append(begun.sizes + forecast.probability.sum(1))
    return np.concatenate(reaches)
