"""An update needs the earlier events, observed in the same way."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.workflow import updating

# Two cascades begin on each of 20 days.
EVENTS = pd.DataFrame(
    [(cascade, node, cascade // 2 + node) for cascade in range(40) for node in range(4)],
    columns=["cascade", "node", "time"],
)
RELATIVE_EVENTS = EVENTS.assign(time=EVENTS.node + EVENTS.cascade / 100 * np.sign(EVENTS.node))


class FitStartedError(Exception):
    pass


@pytest.fixture
def update(fit, monkeypatch):
    """Update a Gibbs fit to `old`, as far as the start of the new fit."""

    def stop_fit(*arguments, **options):
        raise FitStartedError

    def run_update(old, new, **options):
        estimate = replace(fit.estimate, info=fit.info | {"method": "gibbs"})
        replace(fit, cascades=old, estimate=estimate).update(new, **options)

    monkeypatch.setattr(updating, "fit", stop_fit)
    return run_update


@pytest.mark.parametrize(
    "new",
    [EVENTS[EVENTS.cascade >= 15], EVENTS[EVENTS.node != 2], EVENTS.assign(time=EVENTS.time * 24)],
    ids=["fewer cascades", "fewer events", "other times"],
)
def test_missing_events_are_refused(update, new):
    with pytest.raises(tc.InputError, match="give the old events with the new"):
        update(tc.read_cascades(EVENTS), new)


@pytest.mark.parametrize("events", [EVENTS, RELATIVE_EVENTS], ids=["calendar", "relative"])
@pytest.mark.parametrize(
    ("old", "new"),
    [({"window": 2}, {"window": 3}), ({"window": 2}, {}), ({}, {"window": 2}), ({"start": 2}, {})],
)
def test_another_period_is_refused(update, events, old, new):
    with pytest.raises(tc.InputError, match="the same `window`"):
        update(tc.read_cascades(events, **old), events, **new)


@pytest.mark.parametrize(
    ("old", "new"), [({"end": 12}, {"end": 20}), ({"end": 12}, {}), ({"end": 12, "window": 2}, {"window": 2})]
)
def test_a_longer_observation_is_accepted(update, old, new):
    with pytest.raises(FitStartedError):
        update(tc.read_cascades(EVENTS, **old), EVENTS, **new)
