"""How precise the times are. An odd row, jitter or a crawl's order must not pass for the order of events."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.copies import find_duplicate_ties
from tcascade.data.rounds import MOST, POINT, Pile, day_lengths, piles, rounds
from tcascade.errors import InputError

TIED = 0.1  # the share of tied events from which a clock counts as coarse
MANY = 0.15  # the share of coarse times from which all go on the coarse clock
SOME = 0.05  # and the share that is enough where cascades are slow, so that little is lost


def on_its_clock(cascades: Cascades) -> tuple[Cascades, float, str]:
    """The cascades with their times on the clock where most pile up, its tick (0 if exact), and why.

    No event is added or left out, but events may change places within a cascade, and become its sources.
    """
    step, moved, notes = 0.0, cascades, []
    for pile in piles(cascades):
        slow = np.mean(cascades.time[~cascades.is_source] >= pile.steps.length) >= 0.25
        if pile.share >= (SOME if slow else MANY):
            step, before = pile.steps.length, moved
            moved = _snapped(moved, _by_date(pile, cascades).snap, pile.steps.relative, step * POINT)
            if moved is not before:
                notes.append(f"times pile up every {_spelled(step, cascades)}, so all were put on that clock")
            break
        if moved is cascades and _is_calendar(pile, cascades):
            moved, count = _centred(cascades, pile)
            notes.append(f"{count:,} times are coarser than the rest, so each went to its interval's middle")
    if not step and (snap := rounds(moved)) and (snapped := _snapped(moved, snap, False, 0.0)) is not moved:
        moved = snapped
        notes.append("times pile up in short rounds, so each went to its round's start")
    if moved is not cascades and moved.is_source.all():
        raise InputError(
            f"{notes[-1]}, on which no node follows its source; leave out the coarse rows, or give --tick 0"
        )
    is_gap = ~moved.is_source[1:] & (np.diff(moved.cascade) == 0)
    gaps = np.diff(moved.time)[is_gap]
    is_coarse = step > 0 and np.sum((gaps > 0) & (gaps < 1.5 * step)) >= TIED * len(gaps)
    if not is_coarse and np.sum(gaps == 0) >= max(1, TIED * len(gaps)):
        is_duplicate = find_duplicate_ties(moved)[is_gap]
        if is_duplicate.any():
            gaps = gaps[~is_duplicate]
            notes.append(f"{is_duplicate.sum():,} ties between nodes that always tie are not counted")
    tied = float(np.mean(gaps == 0)) if len(gaps) else 0.0
    reason = "; ".join([*notes, f"{tied:.0%} of the events repeat the time of the one before"])
    if tied < TIED:
        return moved, 0.0, reason
    # With no regular step, a short gap stands for one; the very shortest may be an odd row's.
    return moved, step or float(np.quantile(gaps[gaps > 1e-9 * gaps.max()], 0.05, method="lower")), reason


def _spelled(length: float, cascades: Cascades) -> str:
    return f"{length:,.9g} {cascades.unit or ''}".strip()


def _is_calendar(pile: Pile, cascades: Cascades) -> bool:
    """Whether the pile is of dates. One on the hour is as likely to be of scheduled posts, which are exact."""
    return not pile.steps.relative and bool(pile.steps.months or pile.steps.length in day_lengths(cascades))


def _by_date(pile: Pile, cascades: Cascades) -> Pile:
    """A date that was given the time 12:00 or 23:59 stands for the day around it, not for the 24 hours after."""
    filled_in = abs(pile.phase - 0.5) <= POINT or pile.phase > 0.999
    if filled_in and pile.share < MOST and _is_calendar(pile, cascades) and pile.phase < 1 - POINT / 100:
        return pile._replace(lead=pile.phase + POINT / 100)
    return pile


def _snapped(cascades: Cascades, snap: Callable[[Array], Array], relative: bool, slack: float) -> Cascades:
    """Every time of the data through `snap`, unless that makes no tie and moves no event by `slack`."""
    base = cascades.origin * (not relative)
    time = base[cascades.cascade] + cascades.time
    snapped, origin = snap(time), snap(base)
    tied = (np.diff(snapped) == 0) & (np.diff(cascades.cascade) == 0)
    if np.ptp(snapped - time) <= slack and not np.diff(cascades.time)[tied].any():
        return cascades

    begin = cascades.begin
    if begin.any():  # an era begins with the tick of its first event, which may be after the day's crawl
        ordered = np.sort(time)
        first = ordered[np.minimum(np.searchsorted(ordered, base + begin - slack), len(time) - 1)]
        begin = np.where(begin > 0, snap(first) - origin, 0)

    def finite(times: Array) -> Array:
        return np.where(np.isfinite(times), snap(np.where(np.isfinite(times), times, 0)), times)

    return _in_order(
        cascades,
        time=snapped - origin[cascades.cascade],
        origin=cascades.origin if relative else origin,
        begin=begin,
        end=finite(base + cascades.end) - origin,
        presence=cascades.presence if relative or cascades.presence is None else finite(cascades.presence),
    )


def _centred(cascades: Cascades, pile: Pile) -> tuple[Cascades, int]:
    """A date among exact times would come before everything else of its day, so it goes to the middle."""
    origin, count = cascades.origin[cascades.cascade], len(cascades)
    coarse = pile.holds(origin + cascades.time)
    middle = cascades.time + (0.5 - round(_by_date(pile, cascades).lead, 1)) * pile.steps.length
    time = np.where(coarse, np.minimum(middle, cascades.end[cascades.cascade]), cascades.time)
    shift = np.full(count, np.inf)
    np.minimum.at(shift, cascades.cascade, time)
    shift[cascades.sizes == 0] = 0
    moved = _in_order(
        cascades,
        time=time - shift[cascades.cascade],
        origin=cascades.origin + shift,
        begin=np.where(cascades.begin > 0, np.maximum(cascades.begin - shift, 0), 0),
        end=cascades.end - shift,
    )
    return moved, int(coarse.sum())


def _in_order(cascades: Cascades, time: Array, **others: Array | None) -> Cascades:
    order = np.lexsort((cascades.node, time, cascades.cascade))
    return replace(cascades, node=cascades.node[order], time=time[order], **others)  # type: ignore[arg-type]
