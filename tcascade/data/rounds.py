"""Finding a clock from where the times pile up: at one point of every step, or in a few short rounds."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.units import DAY, SECONDS

SAMPLE = 5000  # events enough to show a clock
LEAST = 10  # separate occasions that make a pile more than chance
MOST = 0.9  # the share of times that makes the others odd rows
POINT = 1e-4  # of a step: times this close are the same
NARROW = 1 / 24  # of a step: no true order shows within a pile this narrow
WIDE = 0.42  # of a step: the widest jitter
WIDE_IN_A_DAY = 0.25  # less, since a working day is a pile too
USUAL_STEPS = [
    *(60 * minutes for minutes in (1, 5, 10, 15, 20, 30)),
    *(3600 * hours for hours in (1, 2, 3, 4, 6, 8, 12)),
    *(DAY * days for days in (1, 2, 3, 7, 14)),
    1,
]


@dataclass(frozen=True)
class Steps:
    """Equal steps, or calendar months, that turn times into counts of steps and back."""

    length: float
    months: int = 0
    relative: bool = False  # counted from each cascade's start, and not on the file's clock

    def count(self, time: Array) -> Array:
        if not self.months:
            return time / self.length
        whole = np.floor(time).astype("datetime64[D]").astype(f"datetime64[{self.months}M]").astype(np.int64)
        first, last = self._first_day(whole), self._first_day(whole + 1)
        return whole + (time - first) / (last - first)

    def time(self, whole: Array, phase: float) -> Array:
        if not self.months:
            return (whole + phase) * self.length
        return self._first_day(whole) + round(phase * self.length)

    def _first_day(self, whole: Array) -> Array:
        months = whole.astype(np.int64).astype(f"datetime64[{self.months}M]")
        return months.astype("datetime64[D]").astype(float)


class Pile(NamedTuple):
    """Where in each step the times pile up."""

    steps: Steps
    phase: float  # of the pile, as a share of the step
    lead: float  # how long before the pile a step begins
    share: float  # of the times that are in it

    def snap(self, time: Array) -> Array:
        return self.steps.time(np.floor(self.steps.count(time) - self.phase + self.lead), self.phase)

    def holds(self, time: Array) -> Array:
        return _apart(self.steps.count(time), self.phase) <= POINT


class _Sample(NamedTuple):
    cascade: Array
    other: Array  # another event of the same node, picked at random, or -1
    delay: Array
    time: Array  # on the file's clock


def _sample(cascades: Cascades) -> _Sample:
    """Whole cascades, evenly spaced."""
    some = cascades.select(slice(None, None, max(1, min(len(cascades.node) // SAMPLE, len(cascades) // 100))))
    order = np.lexsort((np.random.default_rng(0).random(len(some.node)), some.node))
    other = np.full(len(order), -1)
    other[order[1:]] = np.where(np.diff(some.node[order]) == 0, order[:-1], -1)
    return _Sample(some.cascade, other, some.time, some.absolute_time)


def _apart(count: Array, phase: float | Array) -> Array:
    return abs(count - phase - np.round(count - phase))


def day_lengths(cascades: Cascades) -> list[float]:
    """How long a day may be: in no stated unit, it is Unix seconds or milliseconds that have one."""
    if cascades.unit:
        return [DAY / SECONDS[cascades.unit]]
    return [DAY * scale for scale in (1, 1e3) if 3e8 < np.median(cascades.origin) / scale < 5e9]


def _candidates(cascades: Cascades, sample: _Sample, gaps: Array) -> list[Steps]:
    """The steps that people use and the commonest gaps, longest first."""
    units = [SECONDS[cascades.unit]] if cascades.unit else [1e-9, 1e-6, 1e-3, 1, 60, 3600, DAY]
    lengths = [seconds / unit for seconds in USUAL_STEPS for unit in units]
    low, high = np.quantile(gaps, 0.02) / 2, max([2 * sample.delay.max(), *day_lengths(cascades)])
    if not cascades.dated:
        powers = np.arange(np.floor(np.log10(low)), np.log10(high))
        lengths += [lead * 10.0**power for power in powers for lead in (1, 2.5, 5)]
    scale = 10.0 ** np.floor(np.log10(gaps))
    for digits in (1, 7):
        _, where, counts = np.unique(np.round(gaps / scale, digits) * scale, True, return_counts=True)
        if counts.max() >= LEAST:
            gap = where[counts.argmax()]
            lengths.append(gaps[gap] if digits > 1 else round(gaps[gap] / scale[gap], 1) * scale[gap])
    distinct = {f"{length:.5e}": float(length) for length in reversed(lengths)}
    found = [Steps(length) for length in distinct.values()]
    if cascades.dated:
        found += [Steps(months * SECONDS["mo"] / DAY, months) for months in (1, 3, 12)]
    # A step near the resolution of the floats would find piles in their rounding.
    low = max(low, np.spacing(abs(sample.time).max()) / POINT * 4)
    return sorted((steps for steps in found if low <= steps.length <= high), key=lambda steps: -steps.length)


def _narrowest(phases: Array, share: float) -> tuple[float, float]:
    """The start and the width of the shortest arc that holds a `share` of the sorted phases."""
    widths = np.append(phases, phases + 1)[int(np.ceil(share * len(phases))) - 1 :][: len(phases)] - phases
    return float(phases[widths.argmin()]), float(widths.min())


def _lasting(sample: _Sample, inside: Array, steps: Steps) -> bool:
    """Whether the pile holds in later steps too. Brief cascades that all begin at nine have no clock."""
    late = sample.delay >= steps.length / 2
    occasions = np.unique(
        sample.cascade[late & inside] + 1j * np.round(sample.delay[late & inside] / steps.length)
    )
    return len(occasions) >= LEAST and bool(inside[late].mean() >= 0.8)


def _unordered(sample: _Sample, place: Array, steps: Steps) -> bool:
    """Whether a cascade's events in one step lie as far apart as any two, as jitter does and spread does not."""
    group = np.cumsum(
        np.append(True, (np.diff(sample.cascade) != 0) | (np.diff(sample.delay) > steps.length / 2))
    )
    order = np.lexsort((np.random.default_rng(0).random(len(place)), group))
    gaps, same = abs(np.diff(place[order])), np.diff(group) == 0
    return bool(same.any() and (~same).any() and gaps[same].mean() > 0.8 * gaps[~same].mean())


def _all_in_one(sample: _Sample, count: Array, phases: Array, steps: Steps, widest: float) -> Pile | None:
    """Nearly every time at one point of the step, give or take jitter or the length of a crawl."""
    start, width = _narrowest(phases, MOST)
    if width > widest:
        return None
    margin = max(width / 4, POINT)
    place = (count - start + margin) % 1
    inside = place <= width + 2 * margin
    if not _lasting(sample, inside, steps):
        return None
    # Any times make one wide heap in a long enough step, so a wide pile must be clean-edged and crossed often.
    crossed = np.mean(sample.delay[sample.delay > 0] >= steps.length / 2)
    if width > NARROW and not (inside.mean() >= 0.97 and crossed >= 0.2 and _unordered(sample, place, steps)):
        return None
    # An odd row keeps its date, unless it only just misses the next one.
    lead = min(max(2 * width, 0.01), (1 - width) / 2)
    return Pile(steps, start, lead, float(inside.mean()))


def _one_for_each_node(sample: _Sample, count: Array, phases: Array, steps: Steps) -> Pile | None:
    """Each node at its own point of the step, as under a slow crawl."""
    again = (sample.other >= 0) & (abs(count - count[sample.other]) > 0.5)  # within one step, any are close
    inside = _apart(count, count[sample.other])[again] <= NARROW / 2
    if again.mean() < 0.25 or inside.mean() < MOST:
        return None
    if not _lasting(_Sample(*(values[again] for values in sample)), inside, steps):
        return None
    start, width = _narrowest(phases, 0.98)
    return Pile(steps, start, (1 - width) / 2, 1.0)


def _some_at_one_point(sample: _Sample, count: Array, phases: Array, steps: Steps) -> Pile | None:
    """Far more times at one point of the step than at any other, as dates are among times of day."""
    heights = np.searchsorted(np.append(phases, phases + 1), phases + POINT) - np.arange(len(phases))
    if heights.max() < LEAST:
        return None
    phase = float(phases[heights.argmax()])
    inside, later = _apart(count, phase) <= POINT, sample.delay > 0
    telling = np.ones(len(count), bool)
    if inside[~later].mean() > MOST:
        # That may be how cascades were started or counted. Only an uneven number of sources hints at dates.
        uneven = np.ptp(np.unique(sample.cascade[~later], return_counts=True)[1]) > 1
        telling = np.append(False, np.diff(sample.cascade) == 0) if uneven else later
    rival = heights[_apart(phases, phase) > 2 * POINT].max(initial=0)
    found = inside & telling
    if found.sum() < 4 * rival or len(np.unique(np.round(count[found] - phase))) < LEAST:
        return None
    return Pile(steps, phase, 2 * POINT, float(found.sum() / telling.sum()))


def piles(cascades: Cascades) -> Iterator[Pile]:
    """The steps on which the times pile up, longest first."""
    sample = _sample(cascades)
    gaps = np.diff(sample.delay)[np.diff(sample.cascade) == 0]
    if (gaps > 0).sum() < LEAST:
        return
    days = day_lengths(cascades)
    frames = [(False, sample.time)] + [(True, sample.delay)] * bool(np.ptp(cascades.origin))
    for each in _candidates(cascades, sample, gaps[gaps > 0]):
        widest = WIDE_IN_A_DAY if any(each.length in (day, 7 * day) for day in days) else WIDE
        for relative, time in frames[: 1 if each.months else 2]:
            steps = Steps(each.length, each.months, relative)
            count = steps.count(time)
            phases = np.sort(count - np.floor(count))
            pile = _all_in_one(sample, count, phases, steps, widest)
            if not relative:
                pile = pile or _one_for_each_node(sample, count, phases, steps)
            if pile := pile or _some_at_one_point(sample, count, phases, steps):
                yield pile
                break


def rounds(cascades: Cascades) -> Callable[[Array], Array] | None:
    """For a crawl at no fixed step: takes a time to the start of its round, if the rounds are short and shared."""
    time = cascades.absolute_time
    gaps = np.diff(cascades.time)[np.diff(cascades.cascade) == 0]
    ordered = np.sort(time)
    pauses = np.diff(ordered)
    # A typical pause between rounds is one that a typical moment falls in.
    by_length = np.sort(pauses)
    if len(gaps) < LEAST or not by_length[-1]:
        return None
    pause = min(by_length[np.searchsorted(by_length.cumsum(), by_length.sum() / 2)], np.quantile(gaps, MOST))
    first = np.flatnonzero(np.append(True, pauses > pause / 10))
    starts, sizes = ordered[first], np.diff(first, append=len(time))
    short = ordered[first + sizes - 1] - starts <= pause * NARROW
    if not pause or sizes[short & (sizes > 1)].sum() < 0.75 * len(time):
        return None
    which = np.searchsorted(starts, time, "right") - 1
    visits = np.append(True, (np.diff(which) != 0) | (np.diff(cascades.cascade) != 0))
    shared = np.bincount(which[visits], minlength=len(starts)) > 1
    if shared.sum() < LEAST or sizes[short & shared].sum() < 0.75 * len(time):
        return None
    return lambda moment: np.minimum(
        moment, starts[np.maximum(np.searchsorted(starts, moment, "right") - 1, 0)]
    )
