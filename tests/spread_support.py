"""Small networks, and a slow simulator written straight from the definition of the hazard."""

from dataclasses import replace

import numpy as np

from tcascade.components.baselines import Background
from tcascade.components.kernels import Exponential
from tcascade.components.multipliers import Activity
from tcascade.hazard.intensity import Intensity
from tcascade.hazard.migration import FormerCrowd, Launch
from tcascade.hazard.network import Network
from tcascade.synthetic.graphs import numbered
from tcascade.synthetic.replicas import grown, just_begun


def known(term, **attributes):
    """A term as its `setup` might have left it."""
    vars(term).update(attributes)
    return term


def network_of(rates, kernel=None, periods=None, **fields):
    """From a dense (N, N) or (N, N, K) array. `ambient` is a background, a crowd and the sources' launch."""
    rates, kernel = np.atleast_3d(np.asarray(rates, float)), kernel or Exponential()
    source, target = np.nonzero(rates.sum(2))
    n = len(fields.get("ambient", rates))
    terms = (
        Background(),
        *(known(term(), kernel=kernel, weight=np.ones(n)) for term in (FormerCrowd, Launch)),
    )
    terms += (known(Activity(), bounds=periods),) * (periods is not None)
    fields = {"probability": np.ones(len(source)), "ambient": np.zeros((n, 3)), "terms": terms} | fields
    return Network(kernel, source.astype(np.int32), target.astype(np.int32), rates[source, target], **fields)


def so_far(network, begun, x=(1.0,)):
    return Intensity(network, np.tile(x, (len(begun), 1)), begun)


def under_way(n, events, now=0.0, copies=1, origin=0.0):
    """Copies of one cascade with these {node: time} events, known until `now`."""
    begun = just_begun(numbered("n", n), np.empty((copies, 0), int), origin)
    cascade = np.repeat(np.arange(copies), len(events))
    new = (
        cascade,
        np.tile(list(events), copies).astype(int),
        np.tile(list(events.values()), copies).astype(float),
    )
    return replace(grown(begun, new, np.full(copies, float(now))), bounded=False)


def brute_force(network, x, sources, until, runs, rng, activity=1.0):
    """(runs, N) times: a delay for every pair and term, relaxed until nothing changes."""
    n, m, kernel = network.n_nodes, len(network.source), network.kernel
    multiple = (rng.random((runs, m)) < network.probability) / network.probability
    if network.draws.size:
        multiple[:, network.drawn] = network.draws[rng.integers(len(network.draws), size=runs)]
    rates = np.zeros((runs, n, n))
    if network.delay_scale is None:
        rates[:, network.source, network.target] = multiple * (network.rates @ x)
    rates[:, sources] *= network.source_effect
    background, crowd, launch = network.ambient.T
    rates += crowd
    rates[:, sources] += launch
    finite = np.isfinite(network.virality)
    scale = (
        rng.gamma(network.virality, 1 / network.virality, (runs, 1)) if finite else np.ones((runs, 1))
    ) * activity
    with np.errstate(divide="ignore"):
        delay = kernel.inverse(rng.exponential(size=rates.shape) / (rates * scale[:, None]))
        time = rng.exponential(size=(runs, n)) / (background * scale)
    if network.delay_scale is not None:  # only the edges are scaled, so they need their own delays
        edge_rates = multiple * (network.rates @ x) * network.delay_norm
        edge_rates[:, np.isin(network.source, sources)] *= network.source_effect
        edge_rates *= np.broadcast_to(scale, (runs, n))[:, network.target]
        with np.errstate(divide="ignore", over="ignore"):
            edge_delay = network.delay_scale * kernel.inverse(rng.exponential(size=(runs, m)) / edge_rates)
        delay[:, network.source, network.target] = np.minimum(
            delay[:, network.source, network.target], edge_delay
        )
    time[:, sources] = 0
    for _ in range(n):
        time = np.minimum(time, (time[:, :, None] + delay).min(1))
    return np.where(time <= until, time, np.inf)


def add_delay_scales(network, rng, max_scale=50.0):
    """Give the edges scales that are evenly spaced in the logarithm, and equal cumulative kernels at a delay of 1."""
    scale = rng.permutation(np.geomspace(1 / max_scale, max_scale, len(network.source)))
    cumulative = network.kernel.evaluate("cumulative_hazard", np.append(1.0, 1 / scale))
    return replace(network, delay_scale=scale, delay_norm=cumulative[0] / cumulative[1:])


def every_term(rng, kernel=None, n=7, strength=1.0):
    """A network that uses each term of the hazard."""
    rates = (
        strength * rng.random((n, n, 2)) * (rng.random((n, n, 1)) < 0.4) * ~np.eye(n, dtype=bool)[..., None]
    )
    m = np.count_nonzero(rates.sum(2))
    return network_of(
        rates * 0.3,
        kernel,
        probability=rng.choice([0.1, 0.6, 1.0], m),
        ambient=strength * rng.random((n, 3)) * 0.03,
        source_effect=2.0,
        virality=1.5,
        activity=rng.uniform(0.3, 2, (n, 2)),
        periods=np.array([0.0, 5.0, 10.0]),
        drawn=np.arange(0, m, 3),
        draws=rng.gamma(3, 1 / 3, (20, len(range(0, m, 3)))) * (rng.random((20, 1)) < 0.8) / 0.8,
    )
