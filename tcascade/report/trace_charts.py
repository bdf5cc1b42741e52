"""Trace plots of the posterior draws."""

from dataclasses import dataclass

import numpy as np

from tcascade.arrays import Array
from tcascade.questions.causes import KNOWN
from tcascade.questions.times import unit_for
from tcascade.questions.words import capital
from tcascade.report.chart import Axis, Chart, Series
from tcascade.report.colors import FOLLOWS, GREEN, LEADS, PURPLE
from tcascade.workflow.result import Fit

MAX_TRACE_COUNT, MAX_POINTS_PER_CHAIN = 6, 250
CHAIN_COLORS = (LEADS, FOLLOWS, GREEN, PURPLE)
ALWAYS_SHOWN = ("edges_share", "active_edges")
GOOD_TRACE = "In a converged fit, the chains overlap and show no trend."


@dataclass(frozen=True)
class TraceLabel:
    title: str
    y_label: str
    quantity: str  # completes the sentence "This shows the draws of ..."
    scale: float = 1.0


LABELS = {
    "edges_share": TraceLabel(
        "The network's share", "% of adoptions", "the share of adoptions that edges explain", 100
    ),
    "active_edges": TraceLabel(
        "Edges in each draw", "edges", "the number of pairs with a transmission, however uncertain each is"
    ),
    "shape": TraceLabel("Kernel shape", "shape", "the delay kernel's shape parameter"),
    "power": TraceLabel("Kernel power", "exponent", "the delay kernel's power-law exponent"),
    "delay_spread": TraceLabel("Spread of delays", "spread", "how much the edges' delays differ"),
    "slab_shape": TraceLabel("Shape of the rates' prior", "shape", "how alike the edges' rates are"),
    "source_effect": TraceLabel(
        "Source effect", "rate ratio", "the factor on an edge's rate when its influencer started the cascade"
    ),
    "virality_shape": TraceLabel("Shape of virality", "shape", "how alike the cascades are in virality"),
    "activity_shape": TraceLabel("Shape of activity", "shape", "how steady a node's activity is over time"),
}
# The regressions whose coefficients are named `<prefix>_<coefficient>`.
REGRESSION_RESPONSES = {
    "sender": "the log odds of a node's outgoing edges",
    "receiver": "the log odds of a node's incoming edges",
    "strength": "the log rate of a node's outgoing edges",
}


def count_draws(fit: Fit) -> int:
    """Return the number of posterior draws per chain, or 0 if `fit` has no posterior."""
    posterior = fit.estimate.groups.get("posterior", {})
    return next((values.shape[1] for _, values in posterior.values()), 0)


def build_trace_charts(fit: Fit) -> dict[str, Chart]:
    """Return charts of `ALWAYS_SHOWN`, then of the scalars that mix worst, then of vectors' first elements."""
    posterior = fit.estimate.groups.get("posterior", {})
    scalars = {
        name: values for name, (dims, values) in posterior.items() if len(dims) == 2 and np.ptp(values) > 0
    }
    names = [name for name in ALWAYS_SHOWN if name in scalars]
    names += sorted(scalars.keys() - names, key=lambda name: (-_measure_disagreement(scalars[name]), name))
    traces = [(_label_scalar(fit, name), scalars[name]) for name in names]
    for name, (dims, values) in posterior.items():
        if len(dims) == 3 and dims[2] in fit.estimate.coords:
            for index, coordinate in enumerate(fit.estimate.coords[dims[2]][:MAX_TRACE_COUNT]):
                traces.append((_label_element(name, str(coordinate)), values[..., index]))
    return {
        f"trace-{number}": _build_trace_chart(label, chains)
        for number, (label, chains) in enumerate(traces[:MAX_TRACE_COUNT], start=1)
    }


def _measure_disagreement(chains: Array) -> float:
    """Return the variance between the means of half chains, as a share of the variance of all draws."""
    means = [half.mean() for chain in chains for half in np.array_split(chain, 2) if len(half)]
    return float(np.var(means) / chains.var())


def _label_scalar(fit: Fit, name: str) -> TraceLabel:
    if name in LABELS:
        return LABELS[name]
    if name == "scale":
        unit = unit_for(fit.cascades)
        return TraceLabel("Kernel time scale", f"{unit.name}s", "the delay kernel's time scale")
    words = name.replace("_", " ")
    if name.endswith("_events"):
        cause = name.removesuffix("_events")
        label = KNOWN[cause][0] if cause in KNOWN else f"“{cause.replace('_', ' ')}”"
        quantity = f"the number of adoptions attributed to {label}"
        has_groups = (fit.info.get("shares") or {}).get("groups")
        if has_groups and "groups_events" not in fit.estimate.groups["posterior"]:
            quantity += ", including any that act through groups"
        return TraceLabel(f"Adoptions due to {label}", "adoptions", quantity)
    prefix, _, coefficient = words.partition(" ")
    if prefix in REGRESSION_RESPONSES and coefficient:
        quantity = f"the “{coefficient}” parameter of {REGRESSION_RESPONSES[prefix]}"
        return TraceLabel(capital(words), "log rate" if prefix == "strength" else "log odds", quantity)
    return TraceLabel(capital(words), "value", f"the parameter “{name}”")


def _label_element(name: str, coordinate: str) -> TraceLabel:
    words, coordinate = name.replace("_", " "), coordinate.replace("->", " → ")
    return TraceLabel(f"{capital(words)} of {coordinate}", words, f"“{name}” for {coordinate}")


def _build_trace_chart(label: TraceLabel, chains: Array) -> Chart:
    chain_count, draw_count = chains.shape
    indices = np.arange(0, draw_count, draw_count // MAX_POINTS_PER_CHAIN + 1)
    series = [
        Series("trace", f"chain {number}", color, indices + 1, label.scale * chain[indices])
        for number, (chain, color) in enumerate(zip(chains, CHAIN_COLORS, strict=False), start=1)
    ]
    subset = f", in the first {len(series)} of {chain_count} chains" if len(series) < chain_count else ""
    description = f"This shows the draws of {label.quantity}{subset}. {GOOD_TRACE}"
    return Chart(label.title, description, Axis("draw"), Axis(label.y_label), series)
