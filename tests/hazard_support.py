"""Small random data, and the hazard models' mathematics by dense loops, sharing no code with the product."""

from itertools import pairwise, product

import numpy as np
import pandas as pd

import tcascade as tc

CUMULATIVE = {
    "exponential": lambda d: d,
    "rayleigh": lambda d: d**2 / 2,
    "power-law:delta=0.3": lambda d: np.log(np.maximum(d, 0.3) / 0.3),
    "lomax:scale=0.7": lambda d: np.log(1 + d / 0.7),
}
HAZARD = {
    "exponential": lambda d: 1.0,
    "rayleigh": lambda d: d,
    "power-law:delta=0.3": lambda d: (d > 0.3) / d,
    "lomax:scale=0.7": lambda d: 1 / (0.7 + d),
}
MODELS = ["netrate", "monet", "topic-cascade", "wtc", "ptc"]
# Without these, a model has only the background and the source effect.
ESTIMATED_TERMS = (
    *("delays", "lags", "hours", "weekdays", "crowd", "shocks", "peers"),
    *("groups", "origins", "virality", "activity"),
)


def random_tables(seed, nodes=6, cascades=25, topics=2):
    """Events on a grid, so with ties; some cascades have one node, and they begin at different times."""
    rng, rows = np.random.default_rng(seed), []
    for c in range(cascades):
        members = rng.permutation(nodes)[: nodes if c == 0 else rng.integers(1, nodes)]
        times = c / 4 + np.append(0, rng.integers(0, 16, len(members) - 1)) / 4
        rows += [(f"c{c:03}", f"n{i}", t) for i, t in zip(members, times, strict=True)]

    def mixes(column, ids):
        weights = pd.DataFrame(rng.dirichlet(np.ones(topics) * 2, len(ids)), columns=list("abcdef")[:topics])
        return weights.assign(**{column: ids})

    return {
        "events": pd.DataFrame(rows, columns=["cascade", "node", "time"]),
        "topics": mixes("cascade", [f"c{c:03}" for c in range(cascades)]),
        "preferences": mixes("node", [f"n{i}" for i in range(nodes)]),
    }


def random_cascades(seed, options=None, **shape):
    return tc.read_cascades(**random_tables(seed, **shape), **{"window": 3.0} | (options or {}))


def with_covariates(seed, options=None):
    rng, nodes = np.random.default_rng(seed), [f"n{i}" for i in range(6)]
    tables = {
        "node_covariates": pd.DataFrame(
            {"node": nodes * 2, "time": np.repeat([0, 6.1], 6), "x": rng.normal(size=12)}
        ),
        "pair_covariates": pd.DataFrame({"source": nodes[:4], "target": nodes[1:5], "z": rng.normal(size=4)}),
        "cascade_covariates": pd.DataFrame(
            {"cascade": [f"c{c:03}" for c in range(40)], "y": rng.normal(size=40)}
        ),
    }
    return random_cascades(seed, tables | (options or {}), nodes=6, cascades=40)


def time_matrix(data):
    times = np.full((len(data), len(data.nodes)), np.inf)
    times[data.cascade, data.node] = data.time
    return times


def dense_problem(data, model, kernel):
    """Exposures as (source, target, topic), and each explained event's target and hazards in that shape."""
    n, u, times = len(data.nodes), data.node_preferences, time_matrix(data)
    width = 1 if model in ("netrate", "monet") else data.topics.shape[1]
    allowed = ~np.eye(n, dtype=bool)
    if data.graph is not None:
        allowed[:] = False
        allowed[tuple(data.graph.T)] = True
    exposure, rows = np.zeros((n, n, width)), []
    for c, i in np.ndindex(times.shape):
        opens, closes = data.begin[c], min(data.end[c], times[c, i])
        if data.presence is not None:
            opens = max(opens, data.presence[i, 0] - data.origin[c])
            closes = min(closes, data.presence[i, 1] - data.origin[c])
        row = np.zeros_like(exposure)
        for j in np.flatnonzero((times[c] < closes) & allowed[:, i] & (opens < closes)):
            x = np.ones(1) if width == 1 else data.topics[c] * (u[i] * u[j] if model == "ptc" else 1)
            since = closes - times[c, j], max(opens - times[c, j], 0)
            exposure[j, i] += x * (CUMULATIVE[kernel](since[0]) - CUMULATIVE[kernel](since[1]))
            if closes == times[c, i]:
                row[j, i] = (
                    x * HAZARD[kernel](since[0]) * (np.exp(u[i] @ u[j]) if model in ("monet", "wtc") else 1)
                )
        if row.any():
            rows.append(row)
    return exposure, np.array(rows)


def dense_rates(fit):
    edges, index = fit.edges(), pd.Index(fit.cascades.nodes)
    values = edges.filter(like="alpha_") if edges.filter(like="alpha_").shape[1] else edges[["rate"]]
    alpha = np.zeros((len(index), len(index), values.shape[1]))
    alpha[index.get_indexer(edges.source), index.get_indexer(edges.target)] = values
    return alpha


def objective(problem, alpha, penalty):
    exposure, rows = problem
    hazards = (rows * alpha).sum((1, 2, 3))
    return (exposure * alpha).sum() - np.log(hazards).sum() + penalty * np.linalg.norm(alpha, axis=2).sum()


def pairs(edges):
    return set(zip(edges.source, edges.target, strict=True))


def f1(edges, truth):
    return 2 * len(pairs(edges) & pairs(truth)) / (len(edges) + len(truth))


def small_network(seed=0, **changes):
    shape = {
        "nodes": 32,
        "edges": 64,
        "cascades": 400,
        "model": "netrate",
        "kernel": "rayleigh",
        "window": 2.5,
    }
    return tc.simulate("random", seed=seed, **shape | changes)


def unlinked(seed, nodes, cascades, chance, delay):
    """Nobody influences anybody. Each node joins a cascade with its `chance(rng)`, after `delay(rng, start)`."""
    rng, rows = np.random.default_rng(seed), []
    for c in range(cascades):
        start = rng.uniform(0, 300)
        times = start + delay(rng, start)
        rows += [(c, f"n{i}", times[i]) for i in np.flatnonzero(rng.random(nodes) < chance(rng))]
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


def rhythmic_cascades(seed, nodes, cascades):
    """In days. Each node is around for a third of the day, and whatever comes at other times waits for it."""
    wakes = np.arange(nodes) % 3 / 3

    def delay(rng, start):
        wanted = rng.lognormal(0.3, 0.9, nodes)
        phase = (start + wanted - wakes) % 1
        return wanted + np.where(phase < 1 / 3, 0, 1 - phase + rng.uniform(0, 0.1, nodes))

    return tc.read_cascades(
        unlinked(seed, nodes, cascades, lambda rng: max(0.2, 4 / nodes), delay), time_unit="d"
    )


def list_exposures(data, tick=0.0, eras=()):
    """Yield (cascade, source, target, era, start, stop, is_adoption), where `start` and `stop` are delays.

    `eras` need a `tick` of 0. On a coarse clock, nobody is at risk during a cascade's first tick.
    """
    times = time_matrix(data)
    for (cascade, target), (era, bounds) in product(
        np.ndindex(times.shape), enumerate(pairwise([-np.inf, *eras, np.inf]))
    ):
        limits = [bounds] if data.presence is None else [bounds, data.presence[target]]
        first, last = (np.array(limits) - data.origin[cascade]).T
        start = max(data.begin[cascade], tick, *first)
        end = min(data.end[cascade], *last)
        time = times[cascade, target]
        is_adoption = time <= end
        stop = time if is_adoption else end + tick / 2
        if time == 0 or stop <= start - tick / 2:
            continue
        for source in np.flatnonzero(times[cascade] <= stop if tick else times[cascade] < stop):
            parent_time = times[cascade, source]
            if source != target:
                yield (
                    cascade,
                    source,
                    target,
                    era,
                    start - tick / 2 - parent_time,
                    stop - parent_time,
                    is_adoption,
                )


def tabulate_binned_kernel(model, cumulative_hazard, delay_spread):
    """Return functions from a delay to each delay class's hazard and cumulative hazard, in the sampler's units."""
    bounds = model.data.grid.bounds
    scales = np.exp(delay_spread * np.linspace(-2.5, 2.5, 16))
    norms = 1 / cumulative_hazard(model.spec.remaining_times[:, None] / scales).mean(0)
    table = cumulative_hazard(np.maximum(bounds, 0)[:, None] / scales) * norms

    def compute_hazard(delay):
        index = np.searchsorted(bounds, delay, "right") - 1
        return (table[index + 1] - table[index]) / (bounds[index + 1] - bounds[index])

    return compute_hazard, lambda delay: np.array([np.interp(delay, bounds, column) for column in table.T])


def draw_sites(model, draw_count, seed=0, warmup_count=50):
    """Draws of each sample site of a whole model, from `advance_chain`."""
    from tcascade.hazard.mcmc.chain import advance_chain
    from tcascade.hazard.numpyro_model.chain_state import build_transition, extract_sites, initialize_state

    rng = np.random.default_rng(seed)
    state = initialize_state(model, rng)
    transition = build_transition(model, state)
    draws = []
    for iteration in range(-warmup_count, draw_count):
        state = advance_chain(transition, state, rng)
        if iteration >= 0:
            draws.append(extract_sites(model, state, rng))
    return {name: np.array([draw[name] for draw in draws]) for name in draws[0]}
