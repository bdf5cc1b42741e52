"""What a general model says about each edge of its graph."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tcascade.arrays import Array, sum_by
from tcascade.data.cascades import Cascades
from tcascade.models.graph.exposure import Exposures, exposures
from tcascade.models.graph.process import GeneralProcess
from tcascade.models.graph.values import Context, Values

if TYPE_CHECKING:
    from tcascade.models.graph.contract import GeneralModel

DRAWS = 199
TRACE = 1e-3  # fewer transmissions than this are what is left of a rate of zero


def edge_draws(model: GeneralModel, draws: list[Values], context: Context, rows: Array) -> dict[str, Array]:
    """The model's columns for some rows of the graph, by draw."""
    each = [
        {name: column[rows] for name, column in model.edge_columns(values, context).items()}
        for values in draws
    ]
    return {name: np.array([columns[name] for columns in each]) for name in each[0]}


def edge_table(process: GeneralProcess, cascades: Cascades, posterior: bool) -> tuple[pd.DataFrame, Array]:
    """The candidates, best first, and each one's row in the graph.

    `probability` is that of having caused at least one observed event.
    """
    graph, draws = process.context["graph"], process.values(DRAWS)
    tries = _successful(exposures(cascades, graph))
    transmissions, probability = np.zeros(len(graph)), np.zeros(len(graph))
    for values in draws:
        credit = process.model.credit(values, process.context, tries)
        share = credit / np.maximum(sum_by(tries.case, credit, len(tries.cases)), 1e-300)[tries.case]
        transmissions += sum_by(tries.edge, share, len(graph)) / len(draws)
        probability -= np.expm1(sum_by(tries.edge, np.log1p(-share.clip(max=1 - 1e-16)), len(graph))) / len(
            draws
        )
    columns = edge_draws(process.model, draws, process.context, np.arange(len(graph)))
    rate = columns.pop("rate")
    table = pd.DataFrame({"source": graph[:, 0], "target": graph[:, 1]})
    table["probability"] = probability.clip(0, 1) if posterior else np.nan
    table["transmissions"], table["rate"] = transmissions, rate.mean(0)
    if posterior:
        table["rate_low"], table["rate_high"] = np.quantile(rate, [0.05, 0.95], axis=0)
    for name, column in columns.items():
        table[name] = column.mean(0)
    table["chosen"] = probability > 0.5 if posterior else transmissions > TRACE
    rows = np.lexsort((-transmissions.round(9), -probability.round(9) * posterior))
    return table.iloc[rows].reset_index(drop=True), rows


def _successful(tries: Exposures) -> Exposures:
    """The tries at nodes that were then reached."""
    reached = tries.cases.reached
    kept, cases = reached[tries.case], tries.cases.select(reached)
    return Exposures(cases, (np.cumsum(reached) - 1)[tries.case[kept]], tries.edge[kept], tries.sent[kept])
