"""Who is reached next: until then no hazard changes course, so this needs no simulation."""

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from tcascade.arrays import Array, batches, ranges, sum_by
from tcascade.hazard.likelihood.tables import Table, look_up
from tcascade.hazard.likelihood.waking import Waking, own_delay
from tcascade.hazard.network import Network
from tcascade.hazard.simulation.forecast_sums import mean_pace
from tcascade.hazard.simulation.starts import Starts
from tcascade.hazard.simulation.tables import EDGE, Clock, Layout
from tcascade.runtime.compiled import compiled

MOST_CELLS = 4_000_000  # with more edges times moments than this, all targets keep the common clock


@dataclass(frozen=True, eq=False)
class ChannelRates:
    """Each node's rate for each channel and factor, which is never written out."""

    network: Network
    layout: Layout
    _totals: dict[int, Array] = field(default_factory=dict)

    def by_node(self, loads: Array, period: int) -> Array:
        """Summed over channels and factors with these (G, factors) weights."""
        rates, edges, loadings = self.layout.rates, self.layout.edges, self.network.loadings
        tasted = rates[:, : edges.tasted] @ loads[: edges.tasted, : loadings.shape[1]]
        plain = rates[:, edges.tasted :] @ loads[np.arange(edges.tasted, len(loads)), edges.factor]
        return (np.einsum("nk,nk->n", tasted, loadings) + plain) * edges.activity[period]

    def without(self, nodes: Array, period: int, factors: int) -> Array:
        """(G, factors), summed over all other nodes."""
        if period not in self._totals:
            self._totals[period] = self._total(slice(None), period, factors)
        return np.maximum(self._totals[period] - self._total(nodes, period, factors), 0)

    def _total(self, nodes: Array | slice, period: int, factors: int) -> Array:
        rates, edges, loadings = self.layout.rates[nodes], self.layout.edges, self.network.loadings[nodes]
        active, total = edges.activity[period, nodes], np.zeros((rates.shape[1], factors))
        total[: edges.tasted, : loadings.shape[1]] = rates[:, : edges.tasted].T @ (loadings * active[:, None])
        total[np.arange(edges.tasted, len(total)), edges.factor] = active @ rates[:, edges.tasted :]
        return total


def next_reached(
    channels: ChannelRates, clock: Clock, starts: Starts, c: int, shapes: Array, scale: Array
) -> Array:
    """The chance that each node is the first one reached from now, if any is, at the mean rates."""
    network, period, known = channels.network, starts.period[c], slice(*starts.offsets[c : c + 2])
    node, since, grid = starts.node[known], starts.time[known], starts.grid[c]
    waiting = np.ones(network.n_nodes)
    waiting[node] = 0.0
    first, last = network.offsets[node], network.offsets[node + 1]
    edge, event = ranges(first, last), np.repeat(np.arange(len(node)), last - first)
    target, effect = network.target[edge], np.where(since == 0, network.source_effect, 1.0)[event]
    rate = (
        network.rates[edge] @ starts.features[c] * network.levels[target, period] * waiting[target] * effect
    )
    has_own_clocks = starts.waking.period and len(edge) * len(grid) < MOST_CELLS
    # A curve is the cumulative kernel from one event, or from one event along one edge if its edges differ.
    if has_own_clocks or network.delay_scale is not None:
        since = since[event]
        event = np.arange(len(edge))
    clocks = target.astype(np.int64) if has_own_clocks else np.full(len(since), -1, np.int64)
    inverse_scale = np.ones(len(since))
    if network.delay_scale is not None and network.delay_norm is not None:
        inverse_scale /= network.delay_scale[edge]
        rate *= network.delay_norm[edge]
    curve_rate = sum_by(event, rate, len(since))
    curve_batches = batches(np.full(len(since), len(grid)), MOST_CELLS)

    @lru_cache(maxsize=1)  # there is usually one batch, which both passes share
    def compute_increments(index: int) -> Array:
        batch = curve_batches[index]
        return _pulls(
            clock.cumulative, starts.waking, c, since[batch], clocks[batch], inverse_scale[batch], grid
        )

    # By interval of the grid: the exposure from each curve and each channel, and each factor's hazard.
    courses = np.diff(starts.courses[c]).clip(0)
    rise = channels.without(node, period, len(scale)).T @ courses
    for index, batch in enumerate(curve_batches):
        rise[0] += curve_rate[batch] @ compute_increments(index)
    logs = np.log1p(rise * scale[:, None] / (1 + (rise.cumsum(1) - rise) * scale[:, None]))
    hazard = shapes @ logs  # with the factors summed out
    ends = np.exp(hazard - hazard.cumsum()) * -np.expm1(-hazard) / np.maximum(hazard, 1e-300)
    share = np.outer(shapes, ends) * logs / np.maximum(rise, 1e-300)
    chance = channels.by_node(courses @ share.T, period) * waiting
    if starts.waking.period:
        passed = (ends * hazard).cumsum()
        _pace(chance, starts.waking, c, grid[0], grid[1 + np.searchsorted(passed, 0.75 * passed[-1])])
    curve_exposure = np.empty(len(since))
    for index, batch in enumerate(curve_batches):
        curve_exposure[batch] = compute_increments(index) @ share[0]
    chance += sum_by(target, rate * curve_exposure[event], len(chance))
    return chance / max(chance.sum(), 1e-300)


@compiled
def _pulls(
    table: Table, waking: Waking, c: int, since: Array, clocks: Array, inverse_scale: Array, grid: Array
) -> Array:
    """The edges' kernel in each interval, from each time `since`, by that node's clock or for −1 the common one."""
    pulls = np.zeros((len(since), len(grid) - 1))
    for n, node in enumerate(clocks):
        before = 0.0
        for p, time in enumerate(grid):
            delay = time - since[n] if node < 0 else own_delay(waking, node, c, since[n], time)
            after = look_up(table, EDGE, delay * inverse_scale[n])
            if p:
                pulls[n, p - 1] = max(after - before, 0.0)
            before = after
    return pulls


@compiled
def _pace(chance: Array, waking: Waking, c: int, now: float, until: float) -> None:
    for node in range(len(chance)):
        chance[node] *= mean_pace(waking, node, c, now, until)
