"""The log-likelihood of all the cascades at once, with everything that is held fixed summed beforehand."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.ops import segment_sum
from scipy import sparse

from tcascade.arrays import Array
from tcascade.hazard.mcmc.model_data import MIN_HAZARD, build_exposure_weights
from tcascade.hazard.numpyro_model.likelihood import CascadeLikelihood, Values
from tcascade.hazard.optimization.scales import Conditions

SPARSE_ENTRY_COST = 15  # in entries of a dense matrix


class SummedLikelihood:
    """The sum of a `CascadeLikelihood` with one era and one delay class, up to a constant."""

    def __init__(self, likelihood: CascadeLikelihood, conditions: Conditions) -> None:
        spec = likelihood.spec
        pairs = likelihood.pairs
        events = spec.risk.events
        pair, piece, entries, adoption = likelihood.cooccurrences
        features, activity, period = build_exposure_weights(spec, likelihood.baseline)
        period_count = activity.shape[1]
        topic_count = features.shape[1]

        def sum_by_span(group: Array, group_count: int, span: Array, weights: Array) -> Any:
            row = (group[:, None] * topic_count + np.arange(topic_count)).ravel()
            shape = (group_count * topic_count, len(likelihood.spans.stop))
            return sparse.csr_array((weights.ravel(), (row, span.repeat(topic_count))), shape)

        # A pair's exposure is its source's censored exposure times the target's activity, plus a correction
        # for each co-occurrence.
        cell = events.node * period_count + period[events.cascade]
        cell_count = spec.risk.n_nodes * period_count
        self.censored_weights = sum_by_span(cell, cell_count, pairs.tails, features[events.cascade])
        weights = features[piece] * likelihood.row_activity[pairs.row, None]
        self.correction_weights = sum_by_span(pair, len(pairs.source), pairs.span, weights)
        self.correction_weights -= sum_by_span(pair, len(pairs.source), pairs.tail, weights)
        self.source = pairs.source
        self.target_activity = activity[pairs.target, :, None]

        rows = spec.adoption_rows
        self.entry_pair = pair[entries]
        self.entry_span = pairs.span[entries]
        self.entry_adoption = adoption
        self.entry_features = likelihood.adoption_features[adoption]
        self.adoption_node = spec.risk.rows.node[rows]
        self.min_hazard = MIN_HAZARD / spec.typical_delay
        self.term_hazard = (
            conditions.baseline[spec.risk.spells.by_node[rows]] / likelihood.row_activity[rows, None]
        )
        self.term_exposure = conditions.baseline_exposure

    def compute(self, values: Values) -> Any:
        """`values` has `mapped_rates`, `weight`, the spans' `hazard` and `exposure`, and the terms' `levels`.

        A fixed kernel's values are NumPy arrays, so whatever follows from them alone is computed only once.
        """
        rates = values["mapped_rates"]
        levels = values["levels"]
        totals = _multiply(self.censored_weights, values["exposure"]).reshape(len(levels), -1, rates.shape[1])
        exposure = (totals[self.source] * self.target_activity).sum(1).ravel()
        exposure = exposure + _multiply(self.correction_weights, values["exposure"])
        kernel_hazard = values["weight"][self.entry_pair] * values["hazard"][self.entry_span]
        entry_hazard = (rates[self.entry_pair] * (self.entry_features * kernel_hazard[:, None])).sum(1)
        hazard = segment_sum(entry_hazard, self.entry_adoption, len(self.adoption_node))
        hazard += (levels[self.adoption_node] * self.term_hazard).sum(1) + self.min_hazard
        return jnp.log(hazard).sum() - rates.ravel() @ exposure - (levels * self.term_exposure).sum()


def _multiply(matrix: Any, vector: Any) -> Any:
    if isinstance(vector, np.ndarray):
        return matrix @ vector
    if SPARSE_ENTRY_COST * matrix.nnz > np.prod(matrix.shape):
        return matrix.toarray() @ vector
    return segment_sum(matrix.data * vector[matrix.indices], matrix.tocoo().row, matrix.shape[0])
