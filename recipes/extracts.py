"""Taking a study's data from a user's files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import tcascade as tc

if TYPE_CHECKING:
    import pandas as pd


def only_with_events(events: Path | None, **options: Any) -> None:
    """Refuse options that simulated data would silently ignore."""
    given = [name for name, value in options.items() if value is not None]
    if events is None and given:
        raise tc.InputError(f"--{given[0].replace('_', '-')} is for your own data: give EVENTS too")


def most_active(cascades: tc.Cascades, count: int) -> pd.DataFrame:
    """The events of the `count` nodes that have the most. Ties go to the earlier id."""
    events = cascades.events()
    return events[events.node.isin(events.groupby("node").size().nlargest(count).index)]


def text_of(cascades: tc.Cascades) -> pd.DataFrame | None:
    import pandas as pd

    return None if cascades.text is None else pd.DataFrame({"cascade": cascades.names, "text": cascades.text})
