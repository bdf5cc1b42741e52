"""Fitting again as a fit was fitted, to other data or with an option changed."""

import logging
from typing import Any

from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.progress import quiet
from tcascade.registry.model import Settings
from tcascade.workflow.fitting import CUSTOM, fit
from tcascade.workflow.options import stated
from tcascade.workflow.result import Fit


def refit(fitted: Fit, cascades: Cascades, **changes: Any) -> Fit:
    """With the model that was chosen and the options that were given. A change of None is no change."""
    options = options_of(fitted) | stated(changes)
    # An option may have been for a rival model, and a change for another method.
    unread = options.keys() & {"weight", "mapping", "chains", "draws", "target_ess", "time_limit"}
    if unread:
        unread -= fitted.model.settings_read(Settings(method=fitted.info["method"])) or unread
    # Its messages, such as that it has not converged, would be taken for the real fit's.
    with quiet(logging.INFO, logging.WARNING):
        return fit(cascades, fitted.model, **{name: x for name, x in options.items() if name not in unread})


def options_of(fitted: Fit) -> dict[str, Any]:
    """As they were given, or else from their record, in which a component is the text that restores it."""
    given = fitted.info["options"] if fitted.options is None else fitted.options
    options = {name: value for name, value in given.items() if name not in ("model", "n_topics")}
    for name, value in options.items():
        if CUSTOM in map(str, value if isinstance(value, list) else [value]):
            raise InputError(
                f"this fit's `{name}` was an object that a saved fit cannot restore: "
                "fit again in Python, and use that fit without saving it first"
            )
    return options
