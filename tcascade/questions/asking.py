"""Questions put to a fit in words: these sources, this topic or message, this long."""

import re
from collections.abc import Iterable
from dataclasses import replace
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.durations import Duration, duration
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.synthetic.replicas import just_begun

ENDS = ["source", "target"]
ONE_RATE = "This fit has one rate an edge for all content, so %s. `--model topic-cascade` fits one a topic"


def node_indices(fit: Fitted, names: Any) -> Array:
    """The distinct nodes of one name or several, in the order given."""
    several = isinstance(names, Iterable) and not isinstance(names, str)
    wanted = pd.Index([str(name) for name in (names if several else [names])], dtype=object).unique()
    if wanted.empty:
        raise InputError("name at least one source")
    index = pd.Index(fit.cascades.nodes).get_indexer(wanted)
    for name in wanted[index < 0][:1]:
        like = get_close_matches(name, fit.cascades.nodes[:20_000].tolist(), 1)
        raise InputError(f"the fit has no node {name!r}" + (f"; is it {like[0]!r}?" if like else ""))
    return index


def topic_index(fit: Fitted, topic: str) -> int:
    """By its name in any letter case, or by the start of a word that no other has and that is not negated."""
    names = fit.cascades.topic_names
    if not names:
        raise InputError("this fit has no topics: fit with --topics or --text")
    typed, folded = topic.casefold(), [name.casefold() for name in names]
    for found in (
        [k for k, name in enumerate(names) if name == topic],
        [k for k, name in enumerate(folded) if name == typed],
    ):
        if len(found) == 1:
            return found[0]
    found = [k for k, name in enumerate(folded) if typed in name]
    if len(found) == 1 and _is_plain_part(typed, folded[found[0]]):
        log.info("Taking %r for the topic %r", topic, names[found[0]])
        return found[0]
    raise InputError(f"{topic!r} does not name one topic; the fit has: {', '.join(names)}")


def _is_plain_part(part: str, name: str) -> bool:
    """Not "rumor" of "non-rumor", "verified" of "unverified" or "smoke" of "smoke-free"."""
    before, _, after = name.partition(part)
    negated = re.search(r"(?<![^\W_])(non?|not|un|anti|without|never)[\W_]", before)
    return bool(part) and not (
        negated or re.search(r"[^\W_]$", before) or re.match(r"[\W_]?(free|less)\b", after)
    )


def new_cascade(
    fit: Fitted, sources: Array, topic: str | None = None, message: str | None = None
) -> Cascades:
    """A cascade that begins after the training data. With no topic or message, its content is the average."""
    training = fit.cascades
    known: dict[str, Any] = {}
    if topic is not None and message is not None:
        raise InputError("give a --topic or a --message, not both")
    if message is not None and training.text is None:
        raise InputError("this fit has seen no text, so it cannot read a --message: fit with --text")
    if message is not None and fit.process.reads() == "topics" and fit.topic_model is None:
        raise InputError("this fit's topics were given, not learned from text: ask with --topic")
    if training.topics is not None:
        mix = training.topics.mean(0, keepdims=True)
        if topic is not None:
            mix = np.eye(len(training.topic_names))[[topic_index(fit, topic)]]
        elif message is not None and fit.topic_model is not None:
            mix = fit.topic_model.transform([message])
        known = {"topic_names": training.topic_names, "topics": mix}
    elif topic is not None:
        topic_index(fit, topic)
    if training.text is not None:
        known["text"] = np.array([message or _typical_text(training, known.get("topics"), topic)], object)
    if message is not None and fit.topic_model and not fit.topic_model.vocabulary.counts([message]).nnz:
        log.warning("The fit's topics have none of the message's words, so it counts as an average one")
    origin = np.nextafter((training.origin + training.last_time).max(), np.inf)
    begun = just_begun(training.nodes, [sources], origin, unit=training.unit, dated=training.dated, **known)
    return replace(begun, names=np.array(["new"], object))


def _typical_text(training: Cascades, mix: Array | None, topic: str | None) -> str:
    """For models that read words, a topic is the texts that have most of it."""
    if topic is None or mix is None or training.topics is None or training.text is None:
        return ""
    return " ".join(training.text[np.argsort(-training.topics @ mix[0])[:20]])


def horizon_of(horizon: Duration | None, default: float, unit: str | None) -> float:
    length = default if horizon is None else duration(horizon, unit)
    if length == np.inf:
        raise InputError("the horizon must be a finite length of time")
    return length


def at_least(least: int, **options: int | None) -> None:
    for name, value in options.items():
        if value is not None and value < least:
            raise InputError(f"--{name} must be at least {least}, not {value}")


def check_share(option: str, value: float | None) -> None:
    if value is not None and not 0 <= value <= 1:
        raise InputError(f"{option} must be between 0 and 1, not {value}")


def with_names(fit: Fitted, table: pd.DataFrame) -> pd.DataFrame:
    """With ids in place of the indices of any `source` and `target`."""
    names = pd.array(fit.cascades.nodes, "str")
    return table.assign(**{end: names.take(table[end].to_numpy()) for end in ENDS if end in table})
