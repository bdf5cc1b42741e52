"""The check for models: hazard variants, general models and any other."""

import json
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tcascade.data.cascades import Cascades
from tcascade.hazard.variant import HazardModel
from tcascade.models.graph.contract import GeneralModel
from tcascade.registry.lookup import find
from tcascade.registry.model import Estimate, Model, Settings, gives
from tcascade.synthetic.replicas import grown
from tcascade.testing import processes
from tcascade.testing.components import check_pair_function
from tcascade.testing.promises import Promises
from tcascade.testing.sample import sample_cascades

NEEDS = {"topics", "preferences", "content", "graph"}
COLUMNS = ("source", "target", "probability", "transmissions", "rate", "chosen")


def check_model(model: Any, methods: Iterable[str] | None = None, cascades: Cascades | None = None) -> None:
    """Fit a small data set with each of `methods` (MAP by default), then forecast, simulate and restore.

    `cascades` replaces that data set; it needs at least 40 cascades, with delays of about 1.
    """
    must = Promises("model", model, Model)
    model, cascades = must.component, sample_cascades() if cascades is None else cascades
    must.hold(set(model.needs) <= NEEDS, f"need only what can be supplied: {', '.join(sorted(NEEDS))}")
    must.hold(isinstance(model.methods, tuple) and model.methods, "list its `methods` in a tuple")
    if "graph" not in model.needs:
        cascades = replace(cascades, graph=None)
    if isinstance(model, HazardModel):
        _check_variant(must, must.variants()[0], cascades)
    for method in methods or ["map" if "map" in model.methods else model.methods[0]]:
        settings = Settings(method=method, kernel="exponential", draws=100)
        if isinstance(model, GeneralModel):
            _check_general(must, model, cascades, settings)
        with must.able(f"fit a small data set with method {method!r}"):
            estimate = model.fit(cascades, settings)
        _check_estimate(must, estimate, cascades)
        _check_process(must, model, estimate, cascades)


def _check_variant(must: Promises, model: HazardModel, cascades: Cascades) -> None:
    with must.able("give `features` for any cascades, and `feature_names`"):
        every, some = (
            np.asarray(model.features(each, cascades)) for each in (cascades, cascades.select(slice(5, 9)))
        )
        names, unseen = model.feature_names(cascades), model.features(cascades.until(0.0), cascades)
    must.hold(every.ndim == 2 and len(every) == len(cascades), "give `features` with a row for each cascade")
    must.hold(np.isfinite(every) & (every >= 0), "give `features` that are finite and never negative")
    must.hold(
        max(len(names), 1) == len(set(names) or {0}) == every.shape[1], "give each feature its own name"
    )
    alone = some.shape == every[5:9].shape and np.allclose(some, every[5:9])
    must.hold(alone, "give a cascade the same `features` whatever comes with it")
    must.hold(np.allclose(unseen, every), "give `features` that are known when a cascade starts")
    with must.able("return a weight or None from `w`, and a mapping or None from `h`"):
        weight, mapping = model.w(find("weight", Settings.weight)), model.h(find("mapping", Settings.mapping))
    for function, per_topic in (weight, False), (mapping, True):
        if function is not None:
            check_pair_function(must, function, per_topic)


def _check_general(must: Promises, model: GeneralModel, cascades: Cascades, settings: Settings) -> None:
    """On cascades from the model itself, the log-likelihood's slope in any direction has mean 0."""
    import jax

    from tcascade.inference.potential import evaluate
    from tcascade.models.graph.problem import Problem

    with must.able("give a `context` and `prepare` its training cascades"):
        problem = Problem.of(model, cascades, settings)
    rng = np.random.default_rng(0)
    with must.able("declare continuous unknowns in its `prior`"), jax.enable_x64(True):
        potential = problem.potential(bounded=False)
        shifts = 1e-5 * np.array([np.zeros(len(potential.start)), *_directions(len(potential.start), rng)])
        values = [jax.device_get(potential.values(potential.start + shift)) for shift in shifts]
    begun = cascades.select(np.arange(3000) % len(cascades)).until(0.0)
    with must.able("simulate the continuation of cascades"):
        events = model.simulate(values[0], problem.context, begun, processes.HORIZON, rng)
    processes.check_events(must, events, begun)
    with must.able("prepare new cascades and compute their `log_likelihood` in JAX"):
        data = model.prepare(problem.context, grown(begun, events, begun.end + processes.HORIZON), False)
        each = evaluate(model.log_likelihood, values, data)
    must.hold(each.shape == (len(values), len(begun)), "give one log-likelihood for each cascade")
    must.hold(np.isfinite(each), "give the cascades that it simulates finite log-likelihoods")
    slopes = (each[1:] - each[0]) / 1e-5
    level = abs(slopes.mean(1)) <= 5 * slopes.std(1) / np.sqrt(len(begun)) + 1e-3
    must.hold(level, "simulate from the distribution that its `log_likelihood` describes")


def _directions(unknowns: int, rng: np.random.Generator) -> list[Any]:
    """Up to eight runs of neighbouring unknowns, and all of them at random."""
    runs = np.arange(unknowns) * min(unknowns, 8) // unknowns
    return [*(runs == run for run in np.unique(runs)), rng.normal(size=unknowns)]


def _check_estimate(must: Promises, estimate: Estimate, cascades: Cascades) -> None:
    must.hold(isinstance(estimate, Estimate), "return a tcascade.Estimate from `fit`")
    info = estimate.info
    must.hold(
        "method" in info and "converged" in info, "put `method` and `converged` in its estimate's `info`"
    )
    must.hold(info["converged"] or bool(info.get("advice")), "give `advice` when it has not converged")
    with must.able("keep its `info` to what JSON can hold"):
        json.dumps(info, default=np.generic.item)
    if (table := estimate.candidates) is not None:
        must.hold(set(COLUMNS) <= set(table.columns), f"give its candidates the columns {', '.join(COLUMNS)}")
        ends = table[["source", "target"]].to_numpy()
        must.hold(np.isin(ends, np.arange(len(cascades.nodes))), "name its candidates' nodes by index")
        sizes = table[["transmissions", "rate"]].to_numpy(float)
        must.hold(np.isfinite(sizes) & (sizes >= 0), "give finite, non-negative rates and transmissions")


def _check_process(must: Promises, model: Model, estimate: Estimate, cascades: Cascades) -> None:
    process, begun = estimate.process, processes.under_way(cascades)
    forecast = processes.check_forecast(must, process, begun)
    if gives(process, "simulate"):
        processes.check_simulation(must, process, begun, forecast)
    if gives(process, "log_likelihood"):
        processes.check_likelihood(must, process, cascades)
    with must.able("give its process as `arrays` and `restore` it from them"):
        arrays = {name: np.array(array) for name, array in process.arrays().items()}
        for name, array in arrays.items():
            must.hold(not array.dtype.hasobject, f"keep only numbers or fixed-width text, unlike {name!r}")
        info = json.loads(json.dumps(estimate.info, default=np.generic.item))
        restored = model.given().restore(arrays, info, cascades)
    again = processes.forecast_of(must, restored, begun)
    must.hold(np.isclose(again.probability, forecast.probability), "forecast the same once it is restored")
