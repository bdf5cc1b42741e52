"""Ranking fits by the likelihood of the same held-out events."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.files import Source
from tcascade.errors import InputError
from tcascade.evaluation.scoring import held_out, mean_and_error
from tcascade.models.fitted import Fitted
from tcascade.registry.model import gives


def compare(fits: Mapping[str, Fitted] | Sequence[Fitted], cascades: Cascades | Source) -> pd.DataFrame:
    """The `fits`, by name or in a list, best first by their mean log-likelihood of the held-out `cascades`.

    `difference` is from the best fit. Its standard error comes from differences cascade by cascade, so it is
    the one to judge by: what makes a cascade hard for every fit cancels in it.
    """
    named = dict(fits) if isinstance(fits, Mapping) else {f"fit {k}": fit for k, fit in enumerate(fits, 1)}
    _check_comparable(named)
    tests = held_out(list(named.values()), cascades)
    each = [fit.process.log_likelihood(test) for fit, test in zip(named.values(), tests, strict=True)]
    logs = pd.DataFrame(np.column_stack(each), columns=list(named))
    order = logs.mean(skipna=False).sort_values(ascending=False, kind="stable").index
    if not np.isfinite(best := logs[order[0]]).all():
        raise InputError("every fit finds some held-out event impossible; fit them with --background")
    rows = [(fit.model.name, fit.info.get("kernel"), len(best)) for fit in named.values()]
    table = pd.DataFrame(rows, logs.columns, ["model", "kernel", "cascades"])
    table["log_likelihood"], table["log_likelihood_se"] = mean_and_error(logs)
    table["difference"], table["difference_se"] = mean_and_error(logs.sub(best, axis=0))
    return table.loc[order].rename_axis("fit")


def _check_comparable(fits: dict[str, Fitted]) -> None:
    if len(fits) < 2:
        raise InputError("a comparison needs two or more different fits")
    first_name, first = next(iter(fits.items()))
    for name, fit in fits.items():
        if not gives(fit.process, "log_likelihood"):
            raise InputError(
                f"{name} ({fit.model.name}) has no likelihood to compare; `evaluate` scores its forecasts"
            )
        refusal = f"{first_name} and {name} cannot be compared"
        if not np.array_equal(fit.cascades.nodes, first.cascades.nodes):
            raise InputError(f"{refusal}: they were fitted to different nodes; give both the same --nodes")
        if fit.cascades.unit != first.cascades.unit:
            units = " and ".join(each.cascades.unit or "no stated unit" for each in (first, fit))
            raise InputError(f"{refusal}: their times are in {units}")
        if fit.process.measure() != first.process.measure():
            measures = f"{first.process.measure()}; {fit.process.measure()}"
            raise InputError(f"{refusal}: their likelihoods are of different things ({measures})")
