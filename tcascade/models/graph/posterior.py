"""What posterior.nc keeps of a general model's draws."""

from typing import Any

import jax
import numpy as np
from numpyro import handlers

from tcascade.arrays import Array
from tcascade.inference.arviz_groups import EDGE, Groups, arviz_groups
from tcascade.inference.potential import evaluate, values_in
from tcascade.models.graph.edges import edge_draws
from tcascade.models.graph.problem import HIDDEN, Problem
from tcascade.models.graph.process import spread_over
from tcascade.models.graph.values import Values

KEPT_NUMBERS = 2_000_000  # in the fit's draws, and in each group of posterior.nc
RECOUNTED_TERMS = 500_000_000  # draws × terms behind the log-likelihoods
PREDICTIVE_DRAWS = 100
SIMULATED_TERMS = 20_000_000  # draws × terms behind each predictive group


def groups_of(
    problem: Problem, chains: dict[str, Array], sample_stats: dict[str, Array], chosen: Array, seed: int
) -> tuple[Groups, dict[str, Array]]:
    """Thinned alike, and with only the `chosen` rows of the graph."""
    cascades, graph = problem.cascades, problem.context.get("graph")
    shown = [name for name, each in chains.items() if graph is None or each.shape[2:] != (len(graph),)]
    n_chains, n_draws = next(iter(chains.values())).shape[:2]
    width = max(len(cascades), len(chosen) + sum(chains[name][0, 0].size for name in shown))
    terms = max(np.size(value) for value in problem.data.values())
    kept = spread_over(n_draws, max(min(KEPT_NUMBERS // width, RECOUNTED_TERMS // terms) // n_chains, 20))
    rng, dims = np.random.default_rng(seed), {}

    def variables(draws: list[Values], count: int) -> dict[str, Array]:
        found = {name: np.array([values[name] for values in draws]) for name in shown}
        if len(chosen):
            for name, column in edge_draws(problem.model, draws, problem.context, chosen).items():
                if name not in shown:
                    found[name], dims[name] = column, (EDGE,)
        return {name: each.reshape(count, -1, *each.shape[1:]) for name, each in found.items()}

    def predicted(draws: list[list[Values]]) -> Array | None:
        try:
            return np.array([[problem.simulated_events(values, rng) for values in chain] for chain in draws])
        except NotImplementedError:
            return None

    by_chain = [[{name: each[c, d] for name, each in chains.items()} for d in kept] for c in range(n_chains)]
    draws = [values for chain in by_chain for values in chain]
    cells = len(cascades) * len(cascades.nodes)
    replicas = max(min(SIMULATED_TERMS // max(terms, cells), PREDICTIVE_DRAWS) // n_chains, 1)
    # Under the prior, every cascade may try every edge.
    tries = max(cells, 0 if graph is None else len(cascades) * len(graph))
    prior = _prior_draws(problem, min(KEPT_NUMBERS // width + 1, PREDICTIVE_DRAWS), seed)
    fixed = problem.model.describe(problem.context)
    affordable = prior[: SIMULATED_TERMS // tries]
    return arviz_groups(
        cascades,
        variables(draws, n_chains),
        evaluate(problem.model.log_likelihood, draws, problem.data).reshape(n_chains, len(kept), -1),
        sample_stats={name: each[:, kept] for name, each in sample_stats.items()},
        posterior_predictive=predicted([chain[:replicas] for chain in by_chain]),
        prior=variables(prior, 1) if prior else None,
        prior_predictive=predicted([affordable]) if affordable else None,
        constant_data={name: each for name, each in fixed.items() if _is_numbers(each)},
        edges=None if graph is None else graph[chosen],
        dims=dims,
        seed=seed,
    )


def _is_numbers(value: Any) -> bool:
    return all(isinstance(each, int | float) for each in (value if isinstance(value, list) else [value]))


def _prior_draws(problem: Problem, count: int, seed: int) -> list[Values]:
    """None of a prior that is improper, or that has a factor which drawing site by site would miss."""

    def draw(index: int) -> Values:
        key = jax.random.fold_in(jax.random.PRNGKey(seed), index)
        trace = handlers.trace(handlers.seed(problem.prior, key)).get_trace()
        if any(site.get("is_observed") for site in trace.values()):
            raise NotImplementedError
        return {name: value for name, value in values_in(trace).items() if not name.endswith(HIDDEN)}

    with jax.enable_x64(True):
        # Optimising so few draws would take longer than making them.
        compiled = jax.jit(draw, compiler_options={"xla_backend_optimization_level": 0})
        try:
            return [jax.device_get(compiled(index)) for index in range(count)]
        except NotImplementedError:
            return []
