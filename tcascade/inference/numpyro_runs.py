"""NUTS and SVI on any model's `Potential`."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from threading import Event, Lock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
from jax.experimental import io_callback
from jax.tree_util import Partial
from numpyro import handlers
from numpyro.distributions import Delta, Normal, constraints
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO
from scipy.special import ndtri

from tcascade.arrays import Array
from tcascade.errors import TcascadeError
from tcascade.inference import diagnostics
from tcascade.inference.jit import jit, jit_aside
from tcascade.inference.potential import Potential
from tcascade.progress import track
from tcascade.registry.model import Settings
from tcascade.runtime.threads import threaded

WARMUP = 400
MAX_DIVERGENT = 0.02
FULL_RANK = 100  # up to this many unknowns, SVI also learns their correlations
SVI_STEPS = 4000
FEWEST_SVI_STEPS = 200  # fewer could not tell whether the ELBO is level
SVI_BLOCK = 50
SPREAD = 0.1  # where SVI's guide starts
STATS = {  # ArviZ's name for each field of NumPyro's state
    "energy": "energy",
    "diverging": "diverging",
    "potential_energy": "lp",
    "accept_prob": "acceptance_rate",
    "adapt_state.step_size": "step_size",
    "num_steps": "n_steps",
}


@dataclass(frozen=True)
class Draws:
    converged: bool
    advice: str | None
    diagnostics: dict[str, Any]
    sample_stats: dict[str, Array] = field(default_factory=dict)  # by chain and draw, under ArviZ's names
    values: dict[str, Array] = field(default_factory=dict)  # each site, by chain and draw


def draw(potential: Potential, settings: Settings, axes: tuple[Array, Array] | None = None) -> Draws:
    """Call it under `jax.enable_x64`. Given `axes`, a centre and a matrix, the search moves along those."""

    def point(place: Any) -> Any:
        return place if axes is None else axes[0] + axes[1] @ place

    # As arguments, the data are not worked through by the compiler.
    energy = Partial(lambda arrays, place: potential.energy(point(place), arrays), potential.arrays)
    start = potential.start if axes is None else np.zeros(len(potential.start))
    drawn = jax.ShapeDtypeStruct((*_shape(settings), len(start)), float)
    values_at = jit_aside(jax.vmap(jax.vmap(lambda place: potential.values(point(place)))), drawn)
    places, draws = (_nuts if settings.method == "nuts" else _svi)(energy, start, settings)
    return replace(draws, values=jax.device_get(values_at(places)))


def _shape(settings: Settings) -> tuple[int, int]:
    return settings.chains or 2, settings.draws or 500


def _nuts(energy: Callable[[Any], Any], start: Array, settings: Settings) -> tuple[Array, Draws]:
    """A chain is compiled whole and once, and runs on a thread: NumPyro's own need a global setting of JAX."""
    from scipy.stats import rankdata  # slow to import, and no other method needs it

    (chains, draws), stopped, lock = _shape(settings), Event(), Lock()
    steps = chains * (WARMUP + draws)
    next(progress := track(range(steps + 1), "NUTS", steps))

    def go_on() -> bool:
        with lock:
            return not stopped.is_set() and bool(next(progress))

    class WatchedNUTS(NUTS):
        """Shows progress, and skips its steps after Ctrl-C."""

        def sample(self, state: Any, *arguments: Any) -> Any:
            return jax.lax.cond(
                io_callback(go_on, np.True_), lambda: NUTS.sample(self, state, *arguments), lambda: state
            )

    def chain(energy: Any, key: Any) -> Any:
        kernel = WatchedNUTS(potential_fn=energy)
        mcmc = MCMC(kernel, num_warmup=WARMUP, num_samples=draws, progress_bar=False)
        mcmc.run(key, init_params=jnp.asarray(start), extra_fields=tuple(STATS))
        return mcmc.get_samples(), mcmc.get_extra_fields()

    def run(key: Array) -> Any:
        with jax.enable_x64(True):
            return jax.device_get(compiled(energy, key))

    keys = np.random.default_rng(settings.seed).integers(2**32, size=(chains, 2), dtype=np.uint32)
    compiled = jit(chain).lower(energy, keys[0]).compile()
    try:
        places, fields = jax.tree.map(lambda *each: np.stack(each), *threaded(run, keys, settings.jobs))
    finally:
        stopped.set()
    stats = {name: fields[each] for each, name in STATS.items()}
    if not np.isfinite(stats["lp"]).all():
        raise TcascadeError("NUTS cannot start: the model gives the data no probability")
    stats |= {"lp": -stats["lp"], "tree_depth": np.log2(stats["n_steps"]).astype(int) + 1}
    diverging = stats["diverging"]
    normal = ndtri((rankdata(np.concatenate(places), axis=0) - 0.375) / (chains * draws + 0.25))
    mixed, figures = diagnostics.verdict(*diagnostics.mixing_of(normal.reshape(places.shape)))
    figures["divergences"] = int(diverging.sum())
    advice = None if mixed else diagnostics.advice(figures)
    if diverging.mean() > MAX_DIVERGENT:
        advice = f"{diverging.mean():.0%} of the steps diverged; try another --prior or --method"
    return places, Draws(advice is None, advice, figures, stats)


def _svi(energy: Callable[[Any], Any], start: Array, settings: Settings) -> tuple[Array, Draws]:
    """A normal approximation, which has converged once the ELBO is level.

    Its noise is NumPy's, since JAX's generator is slow to compile and to run.
    """
    steps, unknowns = max(settings.max_iterations or SVI_STEPS, FEWEST_SVI_STEPS), len(start)

    def model(energy: Any, noise: Any) -> None:
        place = numpyro.sample("place", Normal().expand([unknowns]).to_event(1).mask(False))
        with handlers.block():  # the prior's own sites are inside the energy
            density = -energy(place)
        numpyro.factor("posterior", density)

    def guide(energy: Any, noise: Any) -> Any:
        centre, spread = numpyro.param("centre", start), np.full(unknowns, SPREAD)
        if unknowns <= FULL_RANK:
            root = numpyro.param("root", np.diag(spread), constraint=constraints.scaled_unit_lower_cholesky)
            shift, spread = noise @ root.T, root.diagonal()
        else:
            spread = numpyro.param("spread", spread, constraint=constraints.softplus_positive)
            shift = noise * spread
        density = Normal().log_prob(noise).sum(-1) - jnp.log(spread).sum()
        return numpyro.sample("place", Delta(centre + shift, density, event_dim=1))

    @jit
    def descend(state: Any, energy: Any, noise: Any) -> Any:
        return jax.lax.scan(lambda state, each: svi.stable_update(state, energy, each), state, noise)

    @jit
    def fitted(state: Any, noise: Any) -> Any:
        return handlers.substitute(handlers.seed(guide, 0), svi.get_params(state))(None, noise)

    # Long steps find the optimum; short ones at the end settle the spreads.
    rate, rng = 0.03 if unknowns <= FULL_RANK else 0.1, np.random.default_rng(settings.seed)
    optimiser = numpyro.optim.Adam(lambda step: rate * 0.01 ** (step / steps), b2=0.99)
    svi = SVI(model, guide, optimiser, Trace_ELBO())
    state, losses = jit(svi.init)(np.zeros(2, np.uint32), energy, start), np.empty(0)
    block = SVI_BLOCK if unknowns < 10_000 else 1  # a large step outweighs its call, and its noise takes room
    for _ in track(range(steps // block), "SVI", steps // block):
        state, more = descend(state, energy, rng.standard_normal((block, unknowns)))
        losses = np.append(losses, more)
    if not np.isfinite(losses).any():
        raise TcascadeError("SVI cannot start: the model gives the data no probability")
    before, last = np.array_split(losses, 8)[-2:]
    gain, noise = np.median(before) - np.median(last), 4 * np.std(last) / np.sqrt(len(last))
    level = bool(np.isfinite(gain) and gain <= max(noise, 0.5, 0.005 * unknowns))
    advice = None if level else "the ELBO was still rising; try a larger --max-iterations, or --method nuts"
    figures = {"elbo": float(-np.median(last)), "last_elbo_gain": float(gain)}
    return fitted(state, rng.standard_normal((*_shape(settings), unknowns))), Draws(level, advice, figures)
