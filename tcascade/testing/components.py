"""The checks for kernels, weights and mappings."""

from typing import Any

import numpy as np

from tcascade.arrays import Array
from tcascade.registry.kernel import Kernel
from tcascade.registry.pairs import Mapping, Weight
from tcascade.testing.promises import Promises

DELAYS = np.geomspace(1.1e-3, 31.0, 200)  # not round, to stay off a kernel's corners


def check_kernel(kernel: Any) -> None:
    """Ψ rises from 0, ψ is its derivative, `inverse` undoes it, and JAX agrees with NumPy."""
    must = Promises("kernel", kernel, Kernel)
    for each in must.variants():
        values = check_course(must, each)
        total = values["cumulative_hazard"]
        _check_inverse(must, each, total[values["hazard"] * DELAYS > 1e-6 * total])
        _check_jax(must, each, values)


def check_course(must: Promises, kernel: Kernel) -> dict[str, Array]:
    """Ψ and ψ at `DELAYS`, once they are seen to belong together."""
    total = _evaluated(must, kernel, "cumulative_hazard", DELAYS)
    must.hold(np.diff(total) >= -1e-12 * total[1:], "have a cumulative_hazard that never falls")
    start = _evaluated(must, kernel, "cumulative_hazard", np.array([1e-100]))
    must.hold(start <= 1e-6 * total[-1], "have a cumulative_hazard that starts from 0")
    must.hold(total[-1] > 0, "have a cumulative_hazard that rises somewhere")
    hazard = _evaluated(must, kernel, "hazard", DELAYS)
    low, high = (_evaluated(must, kernel, "cumulative_hazard", DELAYS * f) for f in (1 - 1e-6, 1 + 1e-6))
    close = np.isclose(hazard * DELAYS, (high - low) / 2e-6, rtol=1e-3, atol=1e-8 * total + 1e-12)
    must.hold(close, "have a hazard that is the derivative of its cumulative_hazard")
    return {"cumulative_hazard": total, "hazard": hazard}


def _evaluated(must: Promises, kernel: Kernel, method: str, delay: Array) -> Array:
    with must.able(f"give a finite, non-negative {method} for an array of positive delays"):
        values = kernel.evaluate(method, delay.copy())
    must.hold(values.shape == delay.shape, f"give one {method} for each delay")
    return values


def _check_inverse(must: Promises, kernel: Kernel, totals: Array) -> None:
    promise = "have an inverse that undoes its cumulative_hazard"
    with must.able(promise):
        again = kernel.evaluate("cumulative_hazard", np.asarray(kernel.inverse(totals.copy()), float))
        must.hold(np.isclose(again, totals, rtol=1e-5, atol=1e-12), promise)


def _check_jax(must: Promises, kernel: Kernel, expected: dict[str, Array]) -> None:
    import jax

    from tcascade.inference.jit import jit

    for method, values in expected.items():

        def run(parameters: dict[str, Any], delay: Any, method: str = method) -> Any:
            return getattr(kernel.given(**parameters), method)(delay)

        parameters = {key: float(value) for key, value in kernel.values.items()}
        with jax.enable_x64(True), must.able(f"compute its {method} on JAX arrays too, as NUTS and SVI need"):
            traced = np.asarray(jit(run)(parameters, DELAYS))
            slopes = jax.device_get(jit(jax.jacfwd(run))(parameters, DELAYS)) if parameters else {}
        same = np.isclose(traced, values, rtol=1e-5, atol=1e-9 * values.max())
        must.hold(same, f"give the same {method} under JAX as under NumPy")
        for key, slope in slopes.items():
            must.hold(np.isfinite(slope), f"have a {method} with a finite derivative in {key}")


def check_weight(weight: Any) -> None:
    """One finite, non-negative number for each pair, from that pair alone."""
    must = Promises("weight", weight, Weight)
    for each in must.variants():
        check_pair_function(must, each, per_topic=False)


def check_mapping(mapping: Any) -> None:
    """One finite, non-negative number for each pair and topic, from that pair alone."""
    must = Promises("mapping", mapping, Mapping)
    for each in must.variants():
        check_pair_function(must, each, per_topic=True)


def check_pair_function(must: Promises, function: Any, per_topic: bool) -> None:
    rng = np.random.default_rng(0)
    for topics in (1, 2, 5):
        target, source = rng.dirichlet(np.ones(topics), (2, 12))
        target[:2], source[:2] = np.eye(topics)[[0, 0]], np.eye(topics)[[0, -1]]  # all and nothing shared
        given = target.copy(), source.copy()
        with must.able("take two (pairs, topics) arrays of preferences"):
            values = np.asarray(function(*given))
            some = np.asarray(function(target[3:7].copy(), source[3:7].copy()))
        shape, each = (target.shape, "pair and topic") if per_topic else ((len(target),), "pair")
        must.hold(values.shape == shape, f"return one number for each {each}, not shape {values.shape}")
        must.hold(np.isfinite(values) & (values >= 0), "return finite numbers that are never negative")
        must.hold(np.array_equal(given, (target, source)), "leave the preferences that it is given unchanged")
        must.hold(np.isclose(some, values[3:7]), "treat each pair on its own, since pairs come in batches")
