"""The channels of some terms, worked out for some risk sets. No unknown changes them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array, batches
from tcascade.data.cascades import Cascades
from tcascade.errors import PluginError
from tcascade.hazard.likelihood.excitation import Spell, excitation
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.hazard.likelihood.waking import since_start
from tcascade.registry.term import Baseline, Channels, Excitation
from tcascade.runtime.threads import threaded

CHUNK = 20_000  # rows at a time, so that a term's temporaries stay in cache


class First(Channels):
    """Being among a cascade's first nodes. It has no hazard later, but shows which groups the cascade suits."""

    name, adopts = "first", False


class ChannelSums(NamedTuple):
    """At a rate of 1. A node's exposure is its cascade's `total`, less what its row `missed` if it has one."""

    hazard: Array  # (rows, G)
    missed: Array  # (rows, G)
    total: Array  # (C, G)

    def take(self, channels: Array) -> ChannelSums:
        return ChannelSums(*(each.take(channels, 1) for each in self))


def width(term: Channels, training: Cascades) -> int:
    """How many channels a term has."""
    if isinstance(term, Excitation):
        return len(term.kernels()) * (int(term.senders(len(training.nodes)).max()) + 1)
    return course(term, training, np.zeros(1, int), np.ones(1)).shape[1] if isinstance(term, Baseline) else 1


def course(
    term: Baseline, cascades: Cascades, cascade: Array, time: Array, of: str = "cumulative_hazard"
) -> Array:
    """A baseline's cumulative hazard or its hazard, checked."""
    values = np.asarray(getattr(term, of)(cascades, cascade, np.maximum(time, 0.0)), float)
    if values.ndim != 2 or len(values) != len(time) or not np.isfinite(values).all():
        raise PluginError(f"term {term!r}: {of} must be finite, with a row for each time")
    return values


def channel_sums(
    risk: RiskSets, terms: Sequence[Channels], weights: Array, jobs: int | None = None, dtype: type = float
) -> ChannelSums:
    """`weights` has a column for each term, which scales it in each cascade."""
    rows, data = risk.rows, risk.cascades
    bounds = np.cumsum([0, *(width(term, data) for term in terms)])
    by_row = np.zeros((2, len(rows.node), bounds[-1]), dtype)
    sums = ChannelSums(by_row[0], by_row[1], np.zeros((len(data), bounds[-1])))
    for term, weight, first, last in zip(terms, weights.T, bounds, bounds[1:], strict=False):
        if isinstance(term, Excitation):
            total, spell = excitation(risk, term)
        elif isinstance(term, Baseline):
            total, spell = _baseline(risk, term)
        else:
            sums.hazard[:, first] = rows.began
            sums.total[rows.cascade[rows.began], first] = 1.0
            continue
        _fill(ChannelSums(*(each[:, first:last] for each in sums)), risk, term, weight, total, spell, jobs)
    return sums


def _fill(
    sums: ChannelSums,
    risk: RiskSets,
    term: Channels,
    weight: Array,
    total: Array,
    spell: Spell,
    jobs: int | None,
) -> None:
    """One term's columns."""
    rows, lowest, allowed = risk.rows, total.min(initial=0), -1e-9 * total.max(initial=0)
    sums.total[:] = total * weight[:, None]

    def some(part: slice) -> None:
        (hazard, exposure), cascade = spell(part), rows.cascade[part]
        if min(hazard.min(), exposure.min(), lowest) < allowed:
            raise PluginError(f"term {term!r}: its cumulative hazard must never fall")
        scale = weight[cascade, None]
        sums.hazard[part] = np.maximum(hazard, 0) * (scale * rows.adopted[part, None])
        sums.missed[part] = (total.take(cascade, 0) - exposure) * scale

    work = 1 + np.minimum(rows.earlier - risk.cascades.offsets[rows.cascade], 500) / 50
    list(threaded(some, batches(work, CHUNK), jobs))


def _baseline(risk: RiskSets, term: Baseline) -> tuple[Array, Spell]:
    rows, data, half = risk.rows, risk.cascades, risk.tick / 2
    every = np.arange(len(data))
    before = course(term, data, every, data.begin - half)
    total = (course(term, data, every, data.end + half) - before) * (data.end >= data.begin)[:, None]

    def spell(part: slice) -> tuple[Array, Array]:
        cascade, at_risk = rows.cascade[part], rows.stop[part] > -np.inf
        start, stop, pace = rows.start[part], np.where(at_risk, rows.stop[part], 1.0), risk.pace[part, None]
        if term.own_clock and risk.waking.period:
            start, stop, pace = (
                *(since_start(risk.waking, rows.node[part], cascade, each) for each in (start, stop)),
                np.ones(1),
            )
        start = before[cascade] if data.presence is None else course(term, data, cascade, start - half)
        late = course(term, data, cascade, stop + half * rows.adopted[part])
        if half:
            early = course(term, data, cascade, stop - half * rows.adopted[part])
            hazard, late = (late - early) / risk.tick, (early + late) / 2
        else:
            hazard = course(term, data, cascade, stop, "hazard") / pace
        return hazard, (late - start) * at_risk[:, None]

    return total, spell
