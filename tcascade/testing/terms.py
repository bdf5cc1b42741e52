"""The check for terms."""

from copy import copy
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.registry.kernel import Kernel
from tcascade.registry.term import Baseline, Excitation, Multiplier, Term
from tcascade.testing.components import check_course
from tcascade.testing.promises import Promises
from tcascade.testing.sample import dated_cascades

POINTS, STEP = 400, 1e-6
SLOTS = {
    "groups": ("count", "membership", "topics"),
    "frailty": ("channels",),
    "activity": ("periods",),
    "source_effect": (),
    "adoption": ("weights",),
    "origins": ("outside", "weights"),
}


def check_term(term: Any, cascades: Cascades | None = None) -> None:
    """Its channels never fall, are known when a cascade starts, and are the same once saved and restored.

    The term must apply to the `cascades`, which by default are a small data set with dates.
    """
    must, data = Promises("term", term, Term), dated_cascades() if cascades is None else cascades
    must.hold(
        isinstance(must.component, Baseline | Excitation | Multiplier),
        "be a subclass of tcascade.Baseline or tcascade.Excitation",
    )
    for blank in must.variants():
        each = copy(blank)
        with must.able("be set up on the training cascades"):
            applies = each.setup(data, 0.0)
        must.hold(isinstance(applies, bool | np.bool_), "return True or False from `setup`")
        must.hold(applies, "apply to the cascades that it is checked on; give `cascades` that suit it")
        if isinstance(each, Multiplier):
            must.hold(each.slot in SLOTS, f"have one of the slots {', '.join(SLOTS)}")
            for member in SLOTS[each.slot]:
                must.hold(hasattr(each, member), f"have `{member}`, as its slot needs")
            continue
        check = _baseline if isinstance(each, Baseline) else _excitation
        found = check(must, each, data)
        promise = "keep what `setup` notes as numbers or arrays, since nothing else is saved with a fit"
        must.hold([np.asarray(value).dtype != object for value in each.known.values()], promise)
        vars(blank).update(each.known)
        try:
            again = check(must, blank, data)
        except AssertionError:
            again = None
        must.hold(again is not None and all(map(np.array_equal, found, again, strict=True)), promise)


def _baseline(must: Promises, term: Any, data: Cascades) -> list[Array]:
    rng = np.random.default_rng(0)
    cascade = rng.integers(len(data), size=POINTS)
    time = np.quantile(data.time[~data.is_source], rng.random(POINTS)) * rng.uniform(0.5, 2, POINTS)

    def course(
        time: Array, cascade: Array = cascade, data: Cascades = data, of: str = "cumulative_hazard"
    ) -> Array:
        with must.able(f"give its {of} for arrays of cascades and times"):
            values = np.asarray(getattr(term, of)(data, cascade.copy(), time.copy()), float)
        must.hold(values.ndim == 2 and len(values) == len(time), f"give its {of} as (points, channels)")
        must.hold(np.isfinite(values), f"have a finite {of}")
        return values

    total, start = course(time), course(np.zeros(POINTS))
    path = np.array([start, *(course(time * share) for share in np.linspace(0.1, 1, 10))])
    slack = 1e-9 * np.abs(path).max()
    must.hold(np.diff(path, axis=0) >= -slack, "have a cumulative_hazard that never falls")
    must.hold((total > start).any(), "have a cumulative_hazard that rises somewhere")
    slope = (course(time * (1 + STEP)) - course(time * (1 - STEP))) / (2 * STEP)
    close = np.isclose(course(time, of="hazard") * time[:, None], slope, rtol=1e-3, atol=10 * slack + 1e-12)
    # A point or two may fall on a corner.
    must.hold(close.all(1).mean() > 0.99, "have a hazard that is the derivative of its cumulative_hazard")
    alone = [course(time[[at]], np.zeros(1, int), data.select(cascade[[at]]))[0] for at in range(8)]
    must.hold(
        np.shape(alone) == total[:8].shape and np.allclose(alone, total[:8]),
        "treat each cascade on its own, and take anything learned from `setup`",
    )
    must.hold(
        np.allclose(course(time, data=data.until(0.0)), total), "use only what is known when a cascade starts"
    )
    with must.able("give its `knots` for the start of each cascade"):
        knots = np.asarray(term.knots(data, np.zeros(len(data)), float(time.max())), float)
    must.hold(knots.ndim == 2 and len(knots) == len(data), "give a row of `knots` for each cascade")
    must.hold(~np.isnan(knots), "give `knots` that are times")
    return [total, knots]


def _excitation(must: Promises, term: Any, data: Cascades) -> list[Array]:
    n = len(data.nodes)
    with must.able("give its `kernels`, `senders` and `strength`"):
        kernels = list(term.kernels())
        senders = np.asarray(term.senders(n))
        strength = np.asarray(term.strength(n))
    must.hold(
        [bool(kernels), *(isinstance(each, Kernel) for each in kernels)],
        "give one or more instances of tcascade.Kernel",
    )
    must.hold(
        senders.shape == (n,) and senders.dtype.kind == "i", "give each node a whole number in `senders`"
    )
    must.hold(senders.min() >= -1 and senders.max() >= 0, "number its `senders` from 0, with −1 for none")
    must.hold(strength.shape == (n,), "give each node a `strength`")
    must.hold(np.isfinite(strength) & (strength >= 0), "have a finite `strength` that is never negative")
    return [senders, strength, *(check_course(must, each)["cumulative_hazard"] for each in kernels)]
