"""The network of one era, and what changed from each era to the next."""

from bisect import bisect
from math import inf

import pandas as pd

from tcascade.data.durations import moment
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions.asking import ENDS, check_share, with_names
from tcascade.questions.times import written
from tcascade.questions.words import counted, listed, percent

CONFIDENT_PROBABILITY = 0.9


def era_at(fit: Fitted, at: object) -> tuple[pd.DataFrame | None, float, float]:
    """The candidates as they stood in the era that holds a time, best first, and that era's start and end."""
    time, table, eras = moment(at, fit.cascades, "--at"), fit.estimate.candidates, fit.process.era_edges()
    if table is None or eras is None:
        log.info("This fit has one network for all time; fit with --eras for one that changes")
        return table, -inf, inf
    era = bisect(fit.info["eras"], time)
    start, end = [-inf, *fit.info["eras"], inf][era : era + 2]
    own = eras[eras["era"] == start].set_index(ENDS)
    table = table.set_index(ENDS).assign(**own[["probability", "transmissions", "variance"]])
    table = table.assign(chosen=table["probability"] > 0.5).reset_index()
    return table.sort_values(["probability", "transmissions"], ascending=False, kind="stable"), start, end


def changes(fit: Fitted, min_probability: float = 0.5) -> pd.DataFrame:
    check_share("--min-probability", min_probability)
    if (eras := fit.process.era_edges()) is None:
        if "since" not in fit.info:
            raise InputError(
                "this fit has one network for all time; fit with --eras, or --from an earlier fit"
            )
        table = pd.DataFrame(fit.info["since"]["changes"], columns=[*ENDS, "era", "change", "probability"])
        return table[table["probability"] >= min_probability].assign(era="")
    later = eras[eras["era"] > -inf].drop(columns="probability")
    table = later.melt([*ENDS, "era"], ["appeared", "vanished"], "change", "probability")
    table = table[table["probability"] >= min_probability]
    table = table.sort_values(
        ["era", "probability"], ascending=[True, False], kind="stable", ignore_index=True
    )
    starts = table["era"].map({each: written(fit.cascades, each) for each in fit.info["eras"]}).astype(str)
    return with_names(fit, table).assign(era=starts, probability=table["probability"].clip(0, 1))


def changes_in_words(fit: Fitted) -> str:
    table, boundaries = changes(fit), format_era_boundaries(fit)
    if table.empty:
        return f"No edge is likely to have changed at {boundaries}."
    confident_count = (table["probability"] >= CONFIDENT_PROBABILITY).sum()
    return (
        f"{tally(table['change'].tolist())} at {boundaries}, more likely than not; "
        f"the probability reaches {percent(CONFIDENT_PROBABILITY)} for {confident_count:,} of them."
    )


def format_era_boundaries(fit: Fitted) -> str:
    """Return a phrase such as "the era boundaries 1960 and 1990"."""
    starts = [written(fit.cascades, start) for start in fit.info["eras"]]
    return f"the era {'boundary' if len(starts) == 1 else 'boundaries'} {listed(starts)}"


def tally(kinds: list[str]) -> str:
    return f"{counted(kinds.count('appeared'), 'edge')} appeared and {kinds.count('vanished'):,} vanished"
