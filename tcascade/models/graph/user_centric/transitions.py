"""One step of RUC and DRUC, and the likelihood of such steps given the observed history."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.models.graph.exposure import Cases, exposures
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.user_centric.features import Features
from tcascade.models.graph.values import Context, Data, Values

MAX_TERMS = 100_000_000
BLOCK = 20_000  # terms worked on together: few enough to stay in the processor's cache


def case_data(context: Context, cascades: Cascades, cases: Cases, training: bool) -> Data:
    """What both likelihoods know of each case, with times on the clock of steps."""
    steps = Steps(context["steps"])
    interest, activity = Features(context, cascades).of(cases, training)
    return {
        "cascade": cases.cascade,
        "interest": interest,
        "activity": activity,
        "begin": steps.position(cases.begin),
        "end": steps.position(cases.end),
        "step": np.where(cases.time <= cases.end, steps.of(cases.time), steps.count + 1).astype(np.int16),
    }


def own_pull(values: Values, data: Data) -> Any:
    """The logit, but for the pressure."""
    return values["lambda0"] + values["lambda1"] * data["interest"] + values["lambda2"] * data["activity"]


def chances(logit: Any, step: Any, data: Data) -> tuple[Any, Any]:
    """Of adopting and of not, over the part of `step` that was watched; adoption is uniform within a step."""
    before, until = (jnp.clip(data[bound] - (step - 1), 0, 1) for bound in ("begin", "end"))
    odds = jnp.exp(-jnp.clip(logit, -100, 100))  # against
    scale = 1 / (odds + (1 - before))
    return (until - before) * scale, (odds + (1 - until)) * scale


def check_size(cases: int, steps: int) -> None:
    if cases * steps > MAX_TERMS:
        raise InputError(
            f"{cases * steps:,} steps of nodes in cascades are too many (the limit is {MAX_TERMS:,}); "
            "use fewer cascades, a longer --step or a sparser --graph"
        )


def prepare(context: Context, cascades: Cascades, training: bool) -> Data:
    steps, tries = Steps(context["steps"]), exposures(cascades, context["graph"])
    check_size(len(tries.cases), steps.count)
    data = case_data(context, cascades, tries.cases, training)
    arrivals = np.zeros((steps.count + 2, len(tries.cases)), np.float32)
    np.add.at(arrivals, (steps.of(tries.sent), tries.case), 1)
    first = np.argmax(arrivals > 0, axis=0) + 1
    # A node that adopts in its first parent's own step was under no pressure, and has no term.
    explained = tries.cases.reached & (first <= data["step"]) & (data["step"] <= steps.count)
    last = np.where(tries.cases.time <= tries.cases.begin, 0, data["step"])
    data |= {"arrivals": arrivals[: steps.count], "first": first.astype(np.int16), "step": last}
    count = len(tries.cases) * steps.count // BLOCK + 1
    blocks = {name: _in_blocks(array, count) for name, array in data.items()}
    return blocks | {"cascades": len(cascades), "explained": int(explained.sum())}


def _in_blocks(array: Array, count: int) -> Array:
    """Cut the last axis into `count` equal blocks. The padding is at step 0, where nothing counts."""
    width = array.shape[-1] // count + 1
    padded = np.zeros((*array.shape[:-1], count * width), array.dtype)
    padded[..., : array.shape[-1]] = array
    return np.ascontiguousarray(np.moveaxis(padded.reshape(*array.shape[:-1], count, width), -2, 0))


@jax.custom_jvp
def _log_chance(logit: Any, step: Any, block: Data) -> Any:
    adopt, stay = chances(logit, step, block)
    counted = (block["first"] <= step) & (step <= block["step"])
    return jnp.log(jnp.where(counted, jnp.where(step == block["step"], adopt, stay), 1))


@_log_chance.defjvp
def _slope(given: Any, changes: Any) -> Any:
    """JAX's own derivative, but a gradient keeps one array of slopes and not every intermediate."""
    logit, step, block = given
    value, slope = jax.jvp(lambda z: _log_chance.fun(z, step, block), (logit,), (jnp.ones_like(logit),))
    return value, slope * changes[0]


def log_likelihood(values: Values, data: Data) -> Any:
    step = np.arange(1, data["arrivals"].shape[1] + 1)[:, None]
    age = step - step.T
    fading = values["lambda3"] * jnp.where(age >= 0, values["delta"] ** np.maximum(age, 0), 0)

    def one(block: Data) -> Any:
        return _log_chance(own_pull(values, block) + fading @ block["arrivals"], step, block).sum(0)

    each = jax.lax.map(one, {name: array for name, array in data.items() if np.ndim(array)})
    return jax.ops.segment_sum(each.ravel(), data["cascade"].ravel(), data["cascades"])
