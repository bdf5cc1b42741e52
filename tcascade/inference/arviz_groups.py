"""A posterior in the groups that ArviZ expects, from plain arrays. Every family of models builds them here."""

from collections.abc import Callable, Mapping

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades

Groups = dict[str, dict[str, tuple[tuple[str, ...], Array]]]
Simulator = Callable[[Cascades, float], tuple[Array, Array, Array]]
"""From begun cascades and a horizon to the new events' cascade, node and time."""

EVENTS, CASCADE, EDGE = "events", "cascade", "edge"
TIE_BREAK = 1e-8


def arviz_groups(
    cascades: Cascades,
    posterior: Mapping[str, Array],
    log_likelihood: Array,
    *,
    sample_stats: Mapping[str, Array] | None = None,
    posterior_predictive: Array | None = None,
    prior: Mapping[str, Array] | None = None,
    prior_predictive: Array | None = None,
    constant_data: Mapping[str, Array | float] | None = None,
    edges: Array | None = None,
    dims: Mapping[str, tuple[str, ...]] | None = None,
    seed: int = 0,
) -> tuple[Groups, dict[str, Array]]:
    """The `groups` and `coords` of an `Estimate`. A group with nothing in it is left out.

    All but `constant_data` are by chain and draw, and the log-likelihood and the predicted counts then by
    cascade. `posterior_predictive` may cover just the first draws of each chain. `dims` names a variable's
    further axes, and `edges` has the source and target of each place on the axis "edge".
    """

    def named(variables: Mapping[str, Array | float] | None, *leading: str) -> dict:
        found = {}
        for name, value in (variables or {}).items():
            numbered = (f"{name}_{axis}" for axis in range(np.ndim(value) - len(leading)))
            found[name] = (*leading, *(dims or {}).get(name, numbered)), np.asarray(value)
        return found

    def by_cascade(values: Array | None) -> dict:
        return {} if values is None else {EVENTS: (("chain", "draw", CASCADE), values)}

    # ArviZ's LOO fails on a cascade whose draws tie, as they do where it touches no edge that varies.
    noise = np.random.default_rng(seed).uniform(-TIE_BREAK, TIE_BREAK, log_likelihood.shape)
    groups = {
        "posterior": named(posterior, "chain", "draw"),
        "sample_stats": named(sample_stats, "chain", "draw"),
        "log_likelihood": by_cascade(log_likelihood + noise),
        "posterior_predictive": by_cascade(posterior_predictive),
        "prior": named(prior, "chain", "draw"),
        "prior_predictive": by_cascade(prior_predictive),
        "observed_data": {EVENTS: ((CASCADE,), observed_events(cascades))},
        "constant_data": named(constant_data),
    }
    coords = {CASCADE: cascades.names}
    if edges is not None:
        coords[EDGE] = np.array([f"{j}->{i}" for j, i in cascades.nodes[edges]], object)
    return {name: group for name, group in groups.items() if group}, coords


def observed_events(cascades: Cascades) -> Array:
    """How many events each cascade has to explain: those after its observation began."""
    counted = cascades.time > cascades.begin[cascades.cascade]
    return np.bincount(cascades.cascade[counted], minlength=len(cascades)).astype(np.int32)


def simulated_events(cascades: Cascades, simulate: Simulator) -> Array:
    """The same count once each cascade has run again, from the same beginning and for as long."""
    begun = cascades.until(cascades.begin)
    cascade, _, time = simulate(begun, float((cascades.end - begun.end).max()))
    return np.bincount(cascade[time <= cascades.end[cascade]], minlength=len(cascades)).astype(np.int32)
