"""The same work done by tcascade and by another tool, in one process. Run as a module, in a data folder."""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import tcascade as tc

Rows = list[dict[str, Any]]
PLAIN = {
    "kernel": "rayleigh",
    "background": False,
    "source_effect": False,
    "virality": False,
    "activity": False,
}


def _timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def _row(work: str, unit: str, rival: str, ours: float, theirs: float) -> dict[str, Any]:
    ratio = theirs / ours if unit == "seconds" else ours / theirs
    return {
        "work": work,
        "unit": unit,
        "tcascade": ours,
        "rival": rival,
        "theirs": theirs,
        "times_faster": ratio,
    }


def cvxpy() -> Rows:
    """One problem per target, as the papers solve it. CVXPY is handed the design for free; tcascade builds its own."""
    import cvxpy as cp
    from scipy import sparse

    from tcascade.hazard.fitting import declared
    from tcascade.hazard.methods import estimate_fixed_parts
    from tcascade.hazard.optimization.design import build_design
    from tcascade.hazard.optimization.scales import Conditions
    from tcascade.hazard.options import resolved
    from tcascade.registry.lookup import find
    from tcascade.runtime.pool import Pool

    small = tc.read_cascades("events.csv", topics="topics.csv")
    options = {"kernel": "rayleigh", "penalty": 0.4}
    sets = {"small data": small, "larger cascades": tc.simulate(cascades=300, window=20.0).cascades}
    rows = []
    for (name, data), model in product(sets.items(), ("netrate", "ptc")):
        spec, variants, settings, _ = declared([find("model", model)], data, resolved(tc.Settings(**options)))
        fixed = estimate_fixed_parts(spec, variants, settings, Pool())
        design = build_design(
            spec.risk, Conditions.of(fixed.point, fixed.features), slice(0, len(data.nodes))
        )
        row = np.repeat(np.arange(len(design.spell)), np.diff(design.entry_offsets))
        values = design.value[:, None] * design.features[row] * design.mapped[design.candidate]
        width = design.mapped.shape[1]
        columns = design.candidate[:, None] * width + np.arange(width)
        hazards = sparse.csr_array(
            (values.ravel(), (np.repeat(row, width), columns.ravel())), (row[-1] + 1, design.exposure.size)
        )
        start, objective, failed = time.perf_counter(), 0.0, 0
        for t in np.flatnonzero(np.diff(design.row_offsets)):
            first, last = design.candidate_offsets[t : t + 2]
            exposure = design.exposure[first:last]
            own = hazards[design.row_offsets[t] : design.row_offsets[t + 1], first * width : last * width]
            alpha = cp.Variable(exposure.shape, nonneg=True)
            flat = cp.vec(alpha, order="C")
            size = cp.sum(alpha) if width == 1 else cp.sum(cp.norm(alpha, 2, axis=1))
            problem = cp.Problem(
                cp.Minimize(exposure.ravel() @ flat - cp.sum(cp.log(own @ flat)) + 0.4 * size)
            )
            try:
                objective += problem.solve(cp.CLARABEL)
            except cp.SolverError:
                failed += 1
        theirs = time.perf_counter() - start
        rival = "CVXPY with Clarabel" + f" (failed on {failed} targets)" * bool(failed)
        for jobs in (1, 2):
            ours, fit = _timed(partial(tc.fit, data, model, jobs=jobs, **options), 5)
            if not failed and not np.isclose(fit.info["objective"], objective, rtol=1e-5):
                raise RuntimeError(f"the objectives differ: {fit.info['objective']} and {objective}")
            rows.append(_row(f"{model} map, {name}, --jobs {jobs}", "seconds", rival, ours, theirs))
    return rows


def nuts() -> Rows:
    """The median effective sample size of the true edges' rates, over the time of a whole fit, with two chains each."""
    import jax
    from numpyro.diagnostics import effective_sample_size
    from numpyro.infer import MCMC, NUTS

    truth = tc.simulate("random", nodes=32, edges=64, cascades=600, model="netrate", window=2.2)
    edges = set(truth.edges.source + "->" + truth.edges.target)

    def speed(seconds: float, draws: Any, names: Any) -> float:
        return (
            float(np.median(effective_sample_size(np.asarray(draws)[..., [name in edges for name in names]])))
            / seconds
        )

    seconds, fit = _timed(lambda: tc.fit(truth.cascades, "netrate", chains=2, draws=500, jobs=1, **PLAIN), 2)
    ours = speed(seconds, fit.estimate.groups["posterior"]["rate"][1], fit.estimate.coords["edge"])
    model = tc.numpyro_model(truth.cascades, "netrate", prior="horseshoe", **PLAIN)
    with jax.enable_x64(True):
        mcmc = MCMC(
            NUTS(model.summed),
            num_warmup=400,
            num_samples=500,
            num_chains=2,
            chain_method="sequential",
            progress_bar=False,
        )
        seconds, _ = _timed(
            lambda: (mcmc.run(jax.random.PRNGKey(0)), jax.block_until_ready(mcmc.get_samples()))
        )
        theirs = speed(
            seconds, mcmc.get_samples(True)["rate"], model.edges.source + "->" + model.edges.target
        )
    return [
        _row("posterior, one chain at a time", "effective draws a second", "NumPyro's NUTS", ours, theirs)
    ]


def cynetdiff() -> Rows:
    """CyNetDiff's model is built before the clock starts; tcascade reads its table of edges on the clock."""
    import networkx as nx
    import pandas as pd
    from cynetdiff.utils import networkx_to_ic_model

    edges, rows = pd.read_csv("graph.csv", dtype=str), []
    sources = edges.source.unique()[:10].tolist()
    for probability, runs in ((0.2, 200_000), (0.5, 20_000)):
        graph = nx.from_pandas_edgelist(edges, create_using=nx.DiGraph)
        model, index = networkx_to_ic_model(graph, activation_prob=probability)
        seeds = [index[source] for source in sources]
        theirs, (total,) = _timed(partial(model.compute_marginal_gains, seeds, [], runs), 3)
        ours, sizes = _timed(partial(tc.ic_sizes, edges.assign(probability=probability), sources, runs), 3)
        if not np.isclose(sizes.mean(), total, rtol=0.02):
            raise RuntimeError(f"the mean sizes differ: {sizes.mean()} and {total}")
        rows.append(
            _row(f"independent cascades, p = {probability}, one core", "seconds", "CyNetDiff", ours, theirs)
        )
    return rows


def threads() -> Rows:
    """On the large data if there is any."""
    from pathlib import Path

    folder = Path("../large") if Path("../large").exists() else Path()
    data, rows = tc.read_cascades(folder / "events.csv", topics=folder / "topics.csv"), []
    for name, model, penalty in (("ptc map", "ptc", 0.4), ("netrate gibbs", "netrate", None)):
        fit = partial(tc.fit, data, model, kernel="rayleigh", penalty=penalty)
        two, one = (_timed(partial(fit, jobs=jobs), 2)[0] for jobs in (2, 1))
        rows.append(_row(f"{name}, two threads", "seconds", "one thread", two, one))
    return rows


RIVALS = {each.__name__: each for each in (cvxpy, nuts, cynetdiff, threads)}

if __name__ == "__main__":
    try:
        print(json.dumps(RIVALS[sys.argv[1]]()))
    except ModuleNotFoundError as missing:
        sys.exit(f'The benchmark needs {missing.name}: in the project folder, pip install ".[benchmark]"')
