"""How much stronger some edges are on one topic than on another, with the rest of the fit held as it is.

An owner's edges have the rates base · (a · L₁ + b · L₂) in place of their fitted ones on the two topics, where
a and b are a cascade's shares of those. Each adoption then adds log(1 + change in its hazard / its hazard) to
the log-likelihood. Each cascade, with its Gamma frailty summed out, adds −shape · log(1 + scale · change in
its exposure). So every term is weight · log(1 + first · L₁ + second · L₂ − fitted).
"""

import numpy as np
import pandas as pd

from tcascade.arrays import Array, sum_by
from tcascade.hazard.explanation import topic_edges
from tcascade.hazard.intensity import Intensity
from tcascade.progress import track

PARTS = ["first", "second", "fitted"]
REACH = 6.0  # each log L is standard normal, which gives 90% to a ratio between a tenth and ten
NEGLIGIBLE = 8.0  # below the highest log density
CHUNK = 64  # terms at a time
POINTS, STRIDE = 987, 610  # a Fibonacci lattice: unlike a grid's, no two of its points have the same ratio
LATTICE = (np.outer([1, STRIDE], np.arange(POINTS)) % POINTS + 0.5) / POINTS


def contrasts(
    intensity: Intensity,
    extras: dict[str, Array],
    edges: pd.DataFrame,
    by_source: bool,
    weights: Array,
    features: list[int] | None,
) -> pd.DataFrame:
    """As `Process.contrasts` has it."""
    network = intensity.network
    table = pd.DataFrame({"source": network.source, "target": network.target})
    chosen = pd.MultiIndex.from_frame(table).isin(pd.MultiIndex.from_frame(edges))
    owner = np.arange(len(table))
    if by_source:
        owner, table = network.source, pd.DataFrame({"source": range(network.n_nodes)})
    found = ratios(intensity, np.where(chosen, owner, -1), weights, features)
    for name, each in zip(("transmissions", "transmissions_versus"), weights.T, strict=True):
        caused = topic_edges(intensity, extras, each, None)["transmissions"].to_numpy()
        found[name] = pd.Series(sum_by(owner, caused * chosen, len(table)))[found.index]
    return table.join(found, how="inner")


def ratios(intensity: Intensity, owner: Array, weights: Array, features: list[int] | None) -> pd.DataFrame:
    """By owner, the posterior of L₁ / L₂: its median `ratio`, `low`, `high` and `probability` of exceeding 1.

    `owner` is by edge, and −1 leaves one out. `weights` is (cascades, 2), and `features` are the two topics'
    rates, if they have their own. An owner that had no chance to transmit in one of the topics has no row.
    """
    rows = _meetings(intensity, owner >= 0)
    rows = rows[weights.sum(1)[rows["cascade"]] > 0]
    edge, cascade = rows["edge"].to_numpy(), rows["cascade"].to_numpy()
    rates, shares = intensity.network.rates[edge], weights[cascade]
    if features is None:
        base = np.einsum("rk,rk->r", rates, intensity.features[cascade])
        fitted = base * shares.sum(1)
    else:
        base = rates[:, features] @ weights.sum(0) / weights.sum()
        fitted = (rates[:, features] * shares).sum(1)
    parts = pd.DataFrame(np.column_stack([base[:, None] * shares, fitted]), owner[edge], PARTS)

    shapes, scale = intensity.posterior
    exposed = parts.mul(rows["exposure"].to_numpy() * scale[cascade, 0], axis=0)
    exposed = exposed.groupby([owner[edge], cascade]).sum().clip(lower=0)
    exposed["weight"] = -shapes[exposed.index.get_level_values(1), 0]
    caused = parts.mul(rows["hazard"].to_numpy(), axis=0)[rows["hazard"].to_numpy() > 0].assign(weight=1.0)
    terms = pd.concat([exposed.droplevel(1), caused]).groupby(level=0)
    found = {
        name: _posterior(own.to_numpy())
        for name, own in track(terms, "Comparing topics", len(terms))
        if own.to_numpy()[:, :2].any(0).all()
    }
    return pd.DataFrame.from_dict(found, "index", float, ["ratio", "low", "high", "probability"])


def _meetings(intensity: Intensity, wanted: Array) -> pd.DataFrame:
    """`edge,cascade,hazard,exposure` at a rate of 1, with a hazard as a share of its adoption's whole one.

    A row for each event of an edge's source has the whole tail's exposure, and a row for each meeting corrects it.
    """
    hazard, exposure = intensity.spans
    edge, row, cascade, span, tail, _ = intensity.edges[0].meetings
    met = pd.DataFrame(
        {
            "edge": intensity.used[edge],
            "cascade": cascade,
            "hazard": hazard[span] * intensity.credit[row, 0],
            "exposure": (exposure[span] - exposure[tail]) * intensity.active[row],
        }
    )
    tables = [met[wanted[met["edge"]]]]
    for tails in intensity.iterate_tails(np.flatnonzero(wanted)):
        tail_exposure = intensity.compute_tail_exposure(tails) * tails.activity
        columns = {"edge": tails.edge, "cascade": tails.cascade, "hazard": 0.0, "exposure": tail_exposure}
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def _posterior(terms: Array) -> list[float]:
    """Over a box of log L₁ and log L₂, which closes in until the posterior fills it."""
    corner, width = np.full((2, 1), -REACH), np.full((2, 1), 2 * REACH)
    while True:
        logs = corner + width * LATTICE
        values = np.vstack([np.exp(logs), np.full(POINTS, -1.0)])
        density = -(logs**2).sum(0) / 2
        for some in np.split(terms, range(CHUNK, len(terms), CHUNK)):
            change = np.einsum("tk,kp->tp", some[:, :3], values)  # too small to be worth BLAS's threads
            density += np.einsum("t,tp->p", some[:, 3], np.log1p(np.maximum(change, 1e-12 - 1)))
        likely, margin = logs[:, density > density.max() - NEGLIGIBLE], width / np.sqrt(POINTS)
        needed = np.ptp(likely, axis=1, keepdims=True) + 2 * margin
        if (needed > width / 2).all():
            break
        corner, width = likely.min(1, keepdims=True) - margin, needed
    order = np.argsort(logs[0] - logs[1])
    gap, mass = (logs[0] - logs[1])[order], np.exp(density - density.max())[order]
    below = (np.cumsum(mass) - mass / 2) / mass.sum()
    return [*np.exp(np.interp([0.5, 0.05, 0.95], below, gap)), 1 - np.interp(0.0, gap, below)]
