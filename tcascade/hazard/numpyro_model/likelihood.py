"""Each cascade's log-likelihood in JAX, given the features that the pilot holds fixed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax.ops import segment_sum

from tcascade.arrays import Array, sum_by
from tcascade.hazard.features.baseline import BaselineEstimate, BaselineFeatures
from tcascade.hazard.likelihood.delay_grid import BINS_PER_OCTAVE, DelayGrid
from tcascade.hazard.likelihood.pairs import Pairs, Spans
from tcascade.hazard.mcmc.model_data import MIN_HAZARD, build_exposure_weights
from tcascade.hazard.model.spec import ModelSpec

Values = dict[str, Any]
SpanEvaluator = Callable[[Array, Any], tuple[Any, Any]]
"""From span indices and delay classes, which broadcast, to the hazard and the exposure at a rate of 1."""


class Cooccurrences(NamedTuple):
    """The pieces that have both an event of a pair's source and a row of its target."""

    pair: Array
    piece: Array
    entries: Array  # indices of those in which the target adopted after the source
    entry_adoption: Array  # (entry_count,) indices into `ModelSpec.adoption_rows`


@dataclass(frozen=True, eq=False, kw_only=True)
class CascadeLikelihood:
    spec: ModelSpec
    pairs: Pairs
    spans: Spans
    baseline: BaselineEstimate
    features: BaselineFeatures

    def compute(self, values: Values, evaluate_spans: SpanEvaluator, class_count: int = 1) -> Any:
        """Return the log-likelihoods, with shape (cascade_count,).

        `values` has the `channel_rates` and each pair's `mapped_rates` and `weight`. It may have each pair's
        `delay_class`, and `is_on` by pair and era.
        """
        spec = self.spec
        pair_count = len(self.pairs.source)
        rates = values["mapped_rates"][:, None] * values.get("is_on", np.ones((1, 1)))[..., None]
        delay_class = values.get("delay_class", jnp.zeros(pair_count, int))
        channel_rates = values["channel_rates"]
        node = spec.risk.rows.node[spec.adoption_rows]
        hazard = (channel_rates[node] * self.features.hazard).sum(1) + MIN_HAZARD / spec.typical_delay
        hazard += self._compute_edge_hazard(
            rates * values["weight"][:, None, None], delay_class, evaluate_spans
        )
        expected_counts = self._compute_edge_counts(rates, delay_class, evaluate_spans, class_count)
        expected_counts += self.features.cascade_shares @ (channel_rates * self.features.exposure).sum(0)
        log_hazard = segment_sum(jnp.log(hazard), spec.adoption_cascade, len(spec.cascades))
        return log_hazard + self._log_activity - expected_counts

    @cached_property
    def cooccurrences(self) -> Cooccurrences:
        pairs = self.pairs
        entries = np.flatnonzero(self.spans.reached[pairs.span])
        return Cooccurrences(
            pair=np.repeat(np.arange(len(pairs.source), dtype=np.int32), np.diff(pairs.meetings)),
            piece=self.spec.risk.rows.cascade[pairs.row],
            entries=entries,
            entry_adoption=np.searchsorted(self.spec.adoption_rows, pairs.row[entries]).astype(np.int32),
        )

    @cached_property
    def row_activity(self) -> Array:
        rows = self.spec.risk.rows
        return self.baseline.activity[rows.node, self.spec.period[rows.cascade]]

    @cached_property
    def adoption_features(self) -> Array:
        """(adoption_count, topic_count) x, times the edge frailty."""
        spec = self.spec
        return spec.variant.features[spec.adoption_cascade] * self.baseline.adoption_frailty[:, None]

    @cached_property
    def _log_activity(self) -> Array:
        spec = self.spec
        factors = (self.row_activity * spec.risk.pace)[spec.adoption_rows]
        return sum_by(spec.adoption_cascade, np.log(factors), len(spec.cascades))

    def _compute_edge_hazard(self, rates: Any, delay_class: Any, evaluate_spans: SpanEvaluator) -> Any:
        """By adoption, at an activity of 1. `rates` is (pair_count, era_count, topic_count)."""
        pair, piece, entries, adoption = self.cooccurrences
        pair = pair[entries]
        rate = (rates[pair, self.spec.era[piece[entries]]] * self.adoption_features[adoption]).sum(1)
        kernel_hazard = evaluate_spans(self.pairs.span[entries], delay_class[pair])[0]
        return segment_sum(rate * kernel_hazard, adoption, len(self.adoption_features))

    def _compute_edge_counts(
        self, rates: Any, delay_class: Any, evaluate_spans: SpanEvaluator, class_count: int
    ) -> Any:
        """Each cascade's expected transmissions: as if no target ever left the risk set, plus corrections."""
        spec = self.spec
        risk = spec.risk
        pairs = self.pairs
        events = risk.events
        pair, piece, _, _ = self.cooccurrences
        features = build_exposure_weights(spec, self.baseline).features
        rates = rates.reshape(len(pairs.source), features.shape[1])
        by_period = rates[:, None] * self.baseline.activity[pairs.target, :, None]
        outgoing = segment_sum(
            by_period, pairs.source * class_count + delay_class, risk.n_nodes * class_count
        )
        outgoing = outgoing.reshape(risk.n_nodes, class_count, *by_period.shape[1:])
        event_rates = outgoing[events.node, :, spec.period[events.cascade]] * features[events.cascade, None]
        censored_exposure = evaluate_spans(pairs.tails[:, None], np.arange(class_count))[1]
        totals = (event_rates.sum(2) * censored_exposure).sum(1)
        classes = delay_class[pair]
        corrections = evaluate_spans(pairs.span, classes)[1] - evaluate_spans(pairs.tail, classes)[1]
        corrections *= (rates[pair] * features[piece]).sum(1) * self.row_activity[pairs.row]
        cascade_count = len(spec.cascades)
        cascade = risk.split(np.arange(cascade_count))
        return segment_sum(totals, cascade[events.cascade], cascade_count) + segment_sum(
            corrections, cascade[piece], cascade_count
        )


class BinnedSpans(NamedTuple):
    """The spans as positions on the sampler's `DelayGrid`. Each array but `bin_widths` is (span_count,)."""

    start_bin: Array
    start_fraction: Array
    stop_bin: Array
    stop_fraction: Array
    is_from_source: Array
    bin_widths: Array

    def build_evaluator(self, cumulative: Any, source_effect: Any) -> SpanEvaluator:
        """`cumulative` is the kernel at the grid's bounds, with shape (bound_count, class_count)."""
        increments = jnp.maximum(jnp.diff(cumulative, axis=0), 0.0)

        def interpolate(index: Array, fraction: Array, delay_class: Any) -> Any:
            return cumulative[index, delay_class] + fraction * increments[index, delay_class]

        def evaluate(span: Array, delay_class: Any) -> tuple[Any, Any]:
            factor = jnp.where(self.is_from_source[span], source_effect, 1.0)
            stop_bin = self.stop_bin[span]
            exposure = interpolate(stop_bin, self.stop_fraction[span], delay_class)
            if self.start_bin.any() or self.start_fraction.any():
                exposure -= interpolate(self.start_bin[span], self.start_fraction[span], delay_class)
            return factor * increments[stop_bin, delay_class] / self.bin_widths[stop_bin], factor * exposure

        return evaluate


def bin_spans(spans: Spans, grid: DelayGrid) -> BinnedSpans:
    bin_widths = np.diff(grid.bounds)

    def locate(delays: Array) -> tuple[Array, Array]:
        # This is the arithmetic of `locate_delay`, so that a delay on a bound falls in the same bin.
        coordinates = BINS_PER_OCTAVE + np.maximum(delays + grid.tick / 2, 0) / grid.unit
        mantissa, exponent = np.frexp(coordinates / BINS_PER_OCTAVE)
        fraction, index = np.modf((2 * mantissa - 1) * BINS_PER_OCTAVE)
        index = index.astype(np.int32) + (exponent - 1) * BINS_PER_OCTAVE
        return np.minimum(index, len(bin_widths) - 1), np.where(index < len(bin_widths), fraction, 1.0)

    stop = spans.stop + ~spans.reached * grid.tick / 2
    start_bin, start_fraction = locate(np.minimum(spans.start - grid.tick / 2, stop))
    stop_bin, stop_fraction = locate(stop)
    return BinnedSpans(
        start_bin=start_bin,
        start_fraction=start_fraction,
        stop_bin=stop_bin,
        stop_fraction=stop_fraction,
        is_from_source=spans.from_source,
        bin_widths=bin_widths,
    )
