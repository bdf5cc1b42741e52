"""Whether a node, or an edge, is stronger on one topic than on another."""

import numpy as np
import pandas as pd

from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.questions.asking import ENDS, at_least, with_names
from tcascade.questions.tables import topic_weights


def contrast(fit: Fitted, topic: str, versus: str, by: str, top: int | None) -> pd.DataFrame:
    if by not in ("node", "edge"):
        raise InputError(f"--by must be node or edge, not {by!r}")
    at_least(0, top=top)
    (first, one), (second, other) = topic_weights(fit, topic), topic_weights(fit, versus)
    if np.array_equal(first, second):
        raise InputError(f"{topic!r} and {versus!r} have the same cascades; name two different topics")
    if (one is None) != (other is None):
        raise InputError(f"only one of {topic!r} and {versus!r} has rates of its own; name two of a kind")
    candidates = fit.estimate.candidates
    assert candidates is not None
    table = fit.process.contrasts(
        candidates.loc[candidates["chosen"], ENDS], by == "node", np.column_stack([first, second]),
        None if one is None or other is None else [one, other],
    )  # fmt: skip
    clearness = np.maximum(table["low"], 1 / table["high"]).sort_values(ascending=False, kind="stable")
    table = with_names(fit, table.loc[clearness.index[:top]].reset_index(drop=True))
    return table.rename(columns={"source": "node"} if by == "node" else {})
