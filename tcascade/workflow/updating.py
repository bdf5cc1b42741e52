"""Fitting from an earlier fit, once more events have arrived, and saying which edges have changed."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.read import read_with_options
from tcascade.errors import InputError
from tcascade.progress import log
from tcascade.workflow.fitting import fit
from tcascade.workflow.options import stated
from tcascade.workflow.refitting import options_of
from tcascade.workflow.result import Fit

SHARED = 0.5  # of the new events must be among the earlier ones for a start to help
MAX_REVISED_SHARE = 0.01  # of the earlier events or cascades, which a new export may have corrected
CHANGED = 0.5  # a probability that moves this much is far beyond what another seed would do


def update(earlier: Fit, cascades: Any, model: Any, options: dict[str, Any]) -> Fit:
    if earlier.info.get("method") != "gibbs":
        raise InputError("--from needs a hazard fit made by --method gibbs, which is the default")
    (data, options), old = read_with_options(cascades, options), earlier.cascades
    if (data.unit, data.dated) != (old.unit, old.dated):
        raise InputError(
            "these times are not in the earlier fit's unit; give the same --time-unit and kind of time"
        )
    shared = _count_shared_events(old, data)
    _require_same_observation(old, data)
    options = options_of(earlier) | stated(options)
    same_topics = data.topics is None and data.text is not None and "n_topics" not in options
    topics = earlier.topic_model if same_topics else None
    data = topics.apply(data) if topics else data
    for name in ("topics", "graph", *(f"{kind}_covariates" for kind in old.covariates)):
        if getattr(old, name) is not None and getattr(data, name) is None and "n_topics" not in options:
            flags = "--topics or --text" if name == "topics" else f"--{name.replace('_', '-')}"
            raise InputError(f"the earlier fit was given {flags}; give that again, or fit without --from")
    if old.presence is not None and data.presence is None:
        raise InputError("the earlier fit had nodes' lifetimes; give --nodes again, or fit without --from")
    if shared < SHARED * len(data.node):
        log.info("Most of the events are new, so the fit starts afresh")
    else:
        options["earlier"] = earlier.process
    result = fit(data, earlier.model if model == "auto" else model, **options)
    result.info["since"] = {"events": len(data.node) - len(old.node), "changes": _changes(earlier, result)}
    return replace(result, topic_model=result.topic_model or topics)


def _require_same_observation(old: Cascades, new: Cascades) -> None:
    """Refuse another window, end or start, since edges would then change for that reason alone."""
    index = pd.Index(new.names).get_indexer(pd.Index(old.names))
    is_shared = index >= 0
    old_end, new_end = old.end[is_shared], new.end[index[is_shared]]
    has_other_end = ~np.isclose(old_end, new_end, rtol=1e-6, atol=0)
    # Under the same window, a cascade may have been observed for longer since the earlier fit.
    has_other_window = (
        old.window is not None and new.window is not None and not np.isclose(old.window, new.window)
    )
    has_other_start = ~np.isclose(old.begin[is_shared], new.begin[index[is_shared]], rtol=1e-6, atol=0)
    differing_count = (has_other_end & ((new_end < old_end) | has_other_window) | has_other_start).sum()
    if differing_count > MAX_REVISED_SHARE * len(old):
        raise InputError(
            f"{differing_count:,} of the earlier fit's {len(old):,} cascades are now observed over another period; "
            "give the same --window, --start and --session-gap and no earlier --end, or fit without --from"
        )


def _count_shared_events(old: Cascades, new: Cascades) -> int:
    """Return how many events of `old` are in `new` at the same time, and refuse if that is not nearly all."""
    cascade = pd.Index(new.names).get_indexer(pd.Index(old.names))[old.cascade].astype(np.int64)
    node = pd.Index(new.nodes).get_indexer(pd.Index(old.nodes))[old.node]
    keys = np.where((cascade >= 0) & (node >= 0), cascade << 32 | node, -1)
    index = pd.Index(new.cascade.astype(np.int64) << 32 | new.node).get_indexer(pd.Index(keys))
    # The tolerance allows for times that were written to a file with fewer digits.
    tolerance = 1e-4 * old.time.mean()
    is_shared = (index >= 0) & np.isclose(
        new.absolute_time[index], old.absolute_time, rtol=1e-15, atol=tolerance
    )
    missing_count = int((~is_shared).sum())
    finding = (
        f"{missing_count:,} of the earlier fit's {len(old.node):,} events are missing or have another time"
    )
    if missing_count > MAX_REVISED_SHARE * len(old.node):
        raise InputError(
            f"{finding}; give the old events with the new and the same --window, or fit without --from"
        )
    if missing_count:
        log.warning("%s", finding)
    return len(old.node) - missing_count


def _changes(earlier: Fit, later: Fit) -> list[dict[str, Any]]:
    """The gap between an edge's two probabilities is the least that the chance of a change can be."""
    old, new = (
        each.edges(min_probability=0).set_index(["source", "target"]).probability for each in (earlier, later)
    )
    gap = new.sub(old, fill_value=0.0).sort_values(key=abs, ascending=False, kind="stable")
    gap = gap[gap.abs() >= CHANGED]
    table = pd.DataFrame(
        {"change": np.where(gap > 0, "appeared", "vanished"), "probability": gap.abs()}, gap.index
    )
    return table.reset_index().to_dict("records")  # type: ignore[return-value]
