"""ArviZ's predictive and prior groups, which are simulated when they are asked for and not saved."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.errors import InputError
from tcascade.inference.arviz_groups import CASCADE, EVENTS, Groups, simulated_events
from tcascade.workflow.fitting import numpyro_model
from tcascade.workflow.refitting import options_of
from tcascade.workflow.result import Fit

DRAWS = 50
SIMULATED = 400_000  # events in each group, unless the user asks for a number of draws
PRIOR_NODES = 100  # a draw from the prior has a site for every pair


def predictive_groups(fit: Fit, draws: int | None) -> Groups:
    """Those that the fit does not hold already. By default there are as many draws as take a few seconds."""
    held, rng = fit.estimate.groups, np.random.default_rng(fit.info.get("seed", 0))
    if draws == 0 or not fit.process.explains or "log_likelihood" not in held:
        return {}
    data = fit.watched
    chains, kept = held["log_likelihood"][EVENTS][1].shape[:2]
    each = min(max((draws or min(SIMULATED // len(data.node), DRAWS)) // chains, 1), kept)
    counts = [simulated_events(data, partial(fit.process.simulate, rng=rng)) for _ in range(chains * each)]
    groups = {"posterior_predictive": _by_cascade(np.reshape(counts, (chains, each, -1)))}
    # Under the prior, any cascade may reach every node.
    count = draws or min(SIMULATED // (len(data) * len(data.nodes)), DRAWS) * (len(data.nodes) <= PRIOR_NODES)
    if count:
        # The model may be too large, or impossible to restore, and its prior may be improper.
        with suppress(InputError, NotImplementedError):
            groups |= _prior_groups(numpyro_model(fit.cascades, fit.model, **_options(fit)), count, rng)
    return groups


def _by_cascade(counts: Array) -> dict[str, tuple[tuple[str, ...], Array]]:
    return {EVENTS: (("chain", "draw", CASCADE), counts)}


def _options(fit: Fit) -> dict[str, Any]:
    return {"prior": fit.info["prior"], "method": fit.info["method"]} | options_of(fit) | {"cluster": None}


def _prior_groups(model: Callable[[], None], count: int, rng: np.random.Generator) -> Groups:
    import jax
    from numpyro.infer import Predictive

    with jax.enable_x64(True):
        # Optimising so few draws would take longer than making them.
        draw = jax.jit(
            Predictive(model, num_samples=count), compiler_options={"xla_backend_optimization_level": 0}
        )
        sites = jax.device_get(draw(jax.random.PRNGKey(rng.integers(2**31))))
    scalars: Any = {
        name: (("chain", "draw"), each[None])
        for name, each in sites.items()
        if each.ndim == 1 and not name.endswith("_standard")
    }
    return {"prior_predictive": _by_cascade(sites[EVENTS][None])} | ({"prior": scalars} if scalars else {})
