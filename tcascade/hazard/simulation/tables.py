"""A network and its kernels as plain arrays, laid out for the compiled simulator."""

from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.hazard.likelihood.channels import width
from tcascade.hazard.likelihood.tables import Table, look_up, tabulate
from tcascade.hazard.network import Echo, Network
from tcascade.registry.kernel import Kernel
from tcascade.registry.term import Baseline, Excitation
from tcascade.runtime.compiled import inner

DELAY, EDGE, FED = 0, 1, 2  # a clock's rows: the delay itself, the edges' kernel, and then each fed channel's
COMMON, OWN = 0, 1  # beside FED, the kinds of channel: baselines, by the clock that they keep


class Edges(NamedTuple):
    """A row for each node and then each channel: whom it pulls on, strongest first, to allow skipping ahead."""

    offsets: Array
    bound: Array  # no period, mix of features that sums to 1, taste or posterior draw gives a higher rate
    target: Array
    edge: Array  # in the nodes' rows, the index into the next three
    rates: Array
    probability: Array
    slot: Array  # the edge's column in `draws`, or -1
    draws: Array
    activity: Array  # (P, N)
    busiest: Array  # (N,) the highest of those
    mix: Array  # (N, 1 + K) the loadings over `Layout.units`, scaled to sum to 1
    tasted: int  # so many channels are, and they come first
    factor: Array  # which of a run's factors multiplies each of the rest
    # By entry of the nodes' rows, or empty if all edges share the kernel. If they are not empty, those rows'
    # `bound` includes the edge's cumulative kernel at the longest delay of the layout.
    inverse_scale: Array  # 1 / delay_scale
    delay_norm: Array


class Clock(NamedTuple):
    """The kernels, and the channels that adopters feed."""

    cumulative: Table
    inverse: Table  # of the edges' kernel
    fed: Array  # (X,)
    strength: Array  # (N, X)
    roles: Array  # (X, 2)
    echoes: Array  # (X,) it stands for unlisted edges, so its arrivals are the adopter's own doing
    kind: Array  # (G,)


@dataclass(frozen=True, eq=False)
class Layout:
    edges: Edges
    rates: Array  # (N, G) of the channels that have rows
    units: Array  # (1 + K,) these multiply f and θ, and divide the loadings
    baselines: list[tuple[Baseline, slice]]
    kernels: list[Kernel]
    feeding: tuple[Array, ...]  # as in a `Clock`
    clocks: dict[int, Clock] = field(default_factory=dict)

    def clock(self, longest: float) -> Clock:
        octave = _get_octave(longest * self.edges.inverse_scale.max(initial=1.0))
        if octave not in self.clocks:
            top = 2.0**octave
            table = tabulate(
                lambda at: [at, *(k.evaluate("cumulative_hazard", at) for k in self.kernels)], top
            )
            inverse = tabulate(
                lambda at: [np.fmin(self.kernels[0].inverse(at), 2 * top)], table.values[EDGE, -1]
            )
            self.clocks[octave] = Clock(table, inverse, *self.feeding)
        return self.clocks[octave]


_layouts: WeakKeyDictionary[Network, tuple[float, Layout]] = WeakKeyDictionary()


def _get_octave(value: float) -> int:
    """Return the exponent of the smallest power of 2 above `value`."""
    return int(np.frexp(value)[1])


def layout_of(network: Network, longest: float, cascades: Cascades | None = None) -> Layout:
    """Return a layout for delays up to `longest`, on which it depends only if the edges have delay scales.

    Any `cascades` will do: they only show how many channels each term has.
    """
    max_delay = np.inf if network.delay_scale is None else 2.0 ** _get_octave(longest)
    cached = _layouts.get(network)
    if cached is None or cached[0] != max_delay:
        cached = _layouts[network] = max_delay, _lay_out(network, cascades, max_delay)
    return cached[1]


def _lay_out(network: Network, cascades: Cascades | None, max_delay: float) -> Layout:
    n, kernels, baselines, fed, strength, roles = network.n_nodes, [network.kernel], [], [], [], []
    echoes: list[bool] = []
    columns: list[Array] = []
    factors: list[int] = []
    for terms, rates, factor, _ in network.blocks(cascades)[::-1] if cascades is not None else ():
        last = 0
        for term in terms:
            first, last = last, last + width(term, cascades)  # type: ignore[arg-type]
            if not (isinstance(term, Baseline | Excitation) and rates[:, first:last].any()):
                continue
            if isinstance(term, Baseline):
                baselines.append((term, slice(len(columns), len(columns) + last - first)))
            else:
                own, senders, weight = term.kernels(), term.senders(n), term.strength(n)
                for at in range(last - first):
                    kernels.append(own[at % len(own)])
                    fed.append(len(columns) + at)
                    strength.append(weight * (senders == at // len(own)))
                    roles.append(term.roles)
                    echoes.append(term.name == Echo.name)
            columns.extend(rates[:, first:last].T)
            factors.extend(factor[first:last])
    units, by_node = _units(network), lambda each: np.array(each, float).reshape(-1, n).T.copy()
    kind = np.full(len(columns), FED, np.int64)
    for term, channels in baselines:
        kind[channels] = OWN if term.own_clock else COMMON
    feeding = np.array(fed, np.int64), by_node(strength), np.array(roles, float).reshape(-1, 2)
    return Layout(
        _edges(network, columns, np.array(factors, np.int64), units, max_delay),
        by_node(columns),
        units,
        baselines,
        kernels,
        (*feeding, np.array(echoes, bool), kind),
    )


def _units(network: Network) -> Array:
    """Thinning wastes least if a group's loadings add up to the square root of its share of the events."""
    if network.tastes is None:
        return np.zeros(1)
    mass = network.tastes.membership.sum(0) + 1e-100
    load = mass * network.tastes.mean
    return np.append(0.0, mass / np.sqrt(load / load.sum() + 1e-4))


def _edges(network: Network, columns: list[Array], factor: Array, units: Array, max_delay: float) -> Edges:
    tasted = len(columns) - len(factor)
    slot, peak = np.full(len(network.source), -1, np.int32), network.rates.max(1, initial=0).astype(float)
    if network.draws.size:
        slot[network.drawn] = np.arange(len(network.drawn))
        peak[network.drawn] *= network.draws.max(0)
    busiest, mix = network.levels.max(1), network.loadings / np.maximum(units, 1e-300)
    peak, reach = peak * busiest[network.target], mix.sum(1)
    if network.delay_scale is not None:
        peak *= network.get_edge_clock(slice(None)).through(np.full(len(peak), max_delay))
    edge = strongest_first(network.source, peak)
    inverse_scale = (
        np.empty(0) if network.delay_scale is None else 1 / network.delay_scale[edge].astype(float)
    )
    delay_norm = np.empty(0) if network.delay_norm is None else network.delay_norm[edge].astype(float)
    bounds, targets = [peak[edge]], [network.target[edge].astype(np.int32)]
    for g, rates in enumerate(columns):
        bound = rates * busiest * (reach if g < tasted else 1.0)
        targets.append(np.argsort(-bound)[: np.count_nonzero(bound)].astype(np.int32))
        bounds.append(bound[targets[-1]])
    offsets = np.searchsorted(network.source[edge], np.arange(network.n_nodes))
    return Edges(
        np.append(offsets, np.cumsum([len(each) for each in bounds])),
        np.concatenate(bounds),
        np.concatenate(targets),
        edge,
        np.require(network.rates, float, ["C", "W"]),
        np.require(network.probability, float, ["C", "W"]),
        slot,
        np.require(network.draws, np.float32, ["C", "W"]),
        network.levels.T.copy(),
        busiest,
        np.ascontiguousarray(mix / np.maximum(reach, 1e-300)[:, None]),
        tasted,
        factor,
        inverse_scale,
        delay_norm,
    )


def strongest_first(row: Array, bound: Array) -> Array:
    """The entries with a positive bound, by row and then by falling bound."""
    order = np.argsort(-bound)[: np.count_nonzero(bound)]
    return order[np.argsort(row[order], kind="stable")]


@inner
def look_up_scaled(edges: Edges, table: Table, entry: int, delay: float) -> float:
    """Return the cumulative kernel at `delay` for one entry of a node's row, if the edges have delay scales."""
    return edges.delay_norm[entry] * look_up(table, EDGE, delay * edges.inverse_scale[entry])


@inner
def edge_rate(edges: Edges, entry: int, x: Array, period: int) -> float:
    """The mean rate of one entry of a node's row, under the features `x`."""
    rate, edge = 0.0, np.uint64(edges.edge[entry])
    for k in range(len(x)):
        rate += edges.rates[edge, k] * x[k]
    return rate * edges.activity[period, np.uint32(edges.target[entry])]
