"""Bringing new cascades into a fit's terms: its nodes, its unit of time and its topics."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.read import as_cascades
from tcascade.data.units import SECONDS
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted


def conform(fit: Fitted, cascades: Any) -> Cascades:
    new = as_cascades(cascades)
    known, given = fit.cascades.cascade_covariates, new.cascade_covariates
    given = known and given and given.like(known)
    new = replace(new, cascade_covariates=given)
    if known:
        unknown = np.isnan(given.values).any(1).sum() if given else len(new)
        new = new.noting(
            {"cascades with covariates missing or new to the fit, given the average for them": unknown}
        )
    return _with_topics(fit, _in_unit(new, fit.cascades)).aligned(fit.cascades.nodes)


def _in_unit(new: Cascades, training: Cascades) -> Cascades:
    if new.unit is None and training.dated:
        raise InputError(
            "the fit was made from dates, but these times are numbers; give dates, or a --time-unit"
        )
    if new.dated and training.unit is None:
        raise InputError(
            "these times are dates, but the fit was made from numbers in no stated unit; give numbers"
        )
    if new.unit is None or training.unit is None or new.unit == training.unit:
        return replace(new, unit=training.unit)
    factor = SECONDS[new.unit] / SECONDS[training.unit]
    times = {name: getattr(new, name) * factor for name in ("time", "origin", "begin", "end")}
    return replace(new, unit=training.unit, dated=training.dated, **times)


def _with_topics(fit: Fitted, new: Cascades) -> Cascades:
    training = fit.cascades
    if training.topics is None:
        return replace(new, topics=None, topic_names=())
    average = training.topics.mean(0)
    if new.topics is not None:
        index = pd.Index(training.topic_names).get_indexer(pd.Index(new.topic_names))
        if (index < 0).all():
            raise InputError(
                f"the fit has no topic {new.topic_names[0]!r}; it has: {', '.join(training.topic_names)}"
            )
        unknown = new.topics[:, index < 0].sum(1)
        topics = np.outer(unknown, average)
        topics[:, index[index >= 0]] += new.topics[:, index >= 0]
        new = new.noting(
            {"cascades with topics unknown to the fit, given the average mix for them": (unknown > 0).sum()}
        )
    elif new.text is not None and fit.topic_model is not None:
        topics = fit.topic_model.transform(new.text)
    else:
        topics = np.tile(average, (len(new), 1))
        new = new.noting({"cascades with no topics, given the average mix": len(new)})
    return replace(new, topics=topics, topic_names=training.topic_names)
