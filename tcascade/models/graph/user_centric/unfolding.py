"""The paper's unfolding: each node's probability of having been reached, step by step, from the sources."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from tcascade.arrays import Array, sum_by
from tcascade.data.cascades import Cascades
from tcascade.models.graph.exposure import Cases
from tcascade.models.graph.steps import Steps
from tcascade.models.graph.user_centric.reachable import blocks, lay_out
from tcascade.models.graph.user_centric.recursion import TINY, WIDTH, theta_of, unfold
from tcascade.models.graph.values import Context, Data, Events, Outlook, Values
from tcascade.runtime.threads import threaded


def prepare(context: Context, cascades: Cascades, training: bool) -> Data:
    laid, _, explained = lay_out(context, cascades, training)
    return {"laid": laid, "explained": explained, "recount": training, "jobs": None}


def log_likelihood(values: Values, data: Data) -> Any:
    """In training the paper's, which recounts an event at every later step; else each node's step once."""
    laid, theta = data["laid"], theta_of(values, jnp)
    kind, recount, jobs = theta.dtype, data["recount"], data["jobs"]

    # The cases are no operand, which JAX would copy at each call. Floats cross as bytes, since it may
    # call back on a thread on which it would cut them to 32 bits.
    def outside(point: Any) -> Array:
        point = np.asarray(point).view(kind).astype(float)
        logs = threaded(lambda part: unfold(part, point, recount, np.empty((0, 0))), blocks(laid), jobs)
        return np.concatenate(list(logs), dtype=kind).view(np.uint8)

    shape = jax.ShapeDtypeStruct((len(laid.offsets) - 1, WIDTH * kind.itemsize), np.uint8)
    point = jax.lax.stop_gradient(theta).view(np.uint8)
    logs = jax.pure_callback(outside, shape, point, vmap_method="sequential").view(kind)
    # The second term is 0, and gives JAX the slopes.
    return logs[:, 0] + logs[:, 1:] @ (theta - jax.lax.stop_gradient(theta))


def future(
    values: Values, context: Context, begun: Cascades, horizon: float
) -> Iterator[tuple[Cases, Array]]:
    """Block by block: some cases, and the (steps, cases) probability of being newly reached in each step."""
    ahead = replace(begun, begin=begun.end, end=begun.end + horizon, presence=None)
    laid, cases, _ = lay_out(context, ahead, False)
    for part in blocks(laid):
        new = np.zeros((laid.steps, part.offsets[-1] - part.offsets[0]))
        unfold(part, theta_of(values), False, new)
        yield cases.select(slice(part.offsets[0], part.offsets[-1])), new


def simulate(
    values: Values, context: Context, begun: Cascades, horizon: float, rng: np.random.Generator
) -> Events:
    """Each node draws its own time from the unfolded probabilities."""
    steps, parts = Steps(context["steps"]), []
    for cases, new in future(values, context, begun, horizon):
        before = (new.cumsum(0) <= rng.random(len(cases))).sum(0)
        cases, before = cases.select(before < steps.count), before[before < steps.count]
        low = np.maximum(steps.position(cases.begin), before)
        high = np.minimum(steps.position(cases.end), before + 1)
        parts.append((cases.cascade, cases.node, steps.time(high - rng.random(len(cases)) * (high - low))))
    cascade, node, time = map(np.concatenate, zip(*parts, strict=True))
    return cascade, node, time


def outlook(
    values: Values, context: Context, begun: Cascades, horizon: float, runs: int, rng: np.random.Generator
) -> Outlook:
    probability, first = np.zeros((2, len(begun), len(begun.nodes)))
    for cases, new in future(values, context, begun, horizon):
        probability[cases.cascade, cases.node] = new.sum(0)
        first[cases.cascade, cases.node] = _first(new, np.unique(cases.cascade, return_inverse=True)[1])
    # A sum of independent adoptions, as the binomial with its mean and variance.
    mean = probability.sum(1, keepdims=True)
    trials = np.ceil(mean**2 / np.maximum((probability**2).sum(1, keepdims=True), TINY) - 1e-9).clip(min=1)
    return Outlook(
        probability, first, rng.binomial(trials.astype(int), (mean / trials).clip(0, 1), (len(begun), runs))
    )


def _first(new: Array, cascade: Array) -> Array:
    """The probability of a step's being the first with an event, shared among its nodes by their hazards."""
    first, count = np.zeros(new.shape[1]), cascade.max(initial=0) + 1
    quiet, unreached = np.ones(count), np.ones(new.shape[1])
    for step in new:
        hazard = -np.log1p(-(step / np.maximum(unreached, TINY)).clip(max=1 - 1e-12))
        total = sum_by(cascade, hazard, count)
        first += hazard * (-quiet * np.expm1(-total) / np.maximum(total, TINY))[cascade]
        quiet, unreached = quiet * np.exp(-total), unreached - step
    return first
