"""`tcascade.fit`: give a model what it needs, and fit it."""

import math
from dataclasses import asdict, fields, replace
from datetime import date, timedelta
from typing import Any

import numpy as np

import tcascade
from tcascade.data.cascades import Cascades
from tcascade.data.durations import duration, moment
from tcascade.data.read import as_cascades, read_with_options
from tcascade.errors import InputError
from tcascade.hazard.fitting import fit_hazard
from tcascade.hazard.model.priors import PriorConfig
from tcascade.progress import log
from tcascade.registry.lookup import find, plugins
from tcascade.registry.model import Model, Settings
from tcascade.text.topics import TopicModel
from tcascade.workflow.options import GRAPH_INFERENCE, refuse_unread, stated
from tcascade.workflow.result import Fit

AUTO = ("netrate", "topic-cascade", "ptc")  # plainest first
PLAUSIBLE = 0.1  # a model on a graph cannot explain events off it, so doubtful edges are let in
CUSTOM = "<custom>"  # in fit.json, for an option that no text restores
LEAST = {
    "penalty": 0,
    "tolerance": 1e-12,
    "max_iterations": 1,
    "chains": 1,
    "draws": 8,
    "target_ess": 1,
    "seed": 0,
    "jobs": 1,
}


def fit(cascades: Any, model: Any = "auto", *, n_topics: int | None = None, **options: Any) -> Fit:
    """Fit a model to `cascades`, which are `Cascades` or a file or data frame of events.

    `model` is a registered name, a class or an instance. `n_topics` is how many topics to learn from text.
    `options` are the fields of `Settings` and, for events that are not yet read, the keywords of `read_cascades`.
    `Fit.info["chosen"]` records what the fit decided by itself.
    """
    cascades, options = read_with_options(cascades, options)
    cascades, topic_model, models, settings = prepare(cascades, model, n_topics, options)
    chosen: dict[str, Any] = {}
    if "graph" in models[0].needs and cascades.graph is None:
        cascades = _with_inferred_graph(cascades, settings)
        chosen["graph"] = {
            "value": "inferred",
            "why": f"none was given, so it is the edges of probability {PLAUSIBLE} or more in a default hazard fit",
        }
    if len(models) > 1:
        best, estimate = fit_hazard(models, cascades, settings)
    else:
        best, estimate = models[0], models[0].fit(cascades, settings)
    if topic_model is not None and n_topics is None:
        chosen["n_topics"] = {
            "value": len(topic_model.names),
            "why": "the fewest that predict held-out words as well as any",
        }
    options = {name: value for name, value in options.items() if name != "earlier"}
    given = {"model": None if model == "auto" else model, "n_topics": n_topics} | options | {"cluster": None}
    estimate.info = (
        {"model": best.name, "kernel": None, "prior": None}
        | estimate.info
        | {
            "chosen": chosen | estimate.info.get("chosen", {}),
            "dropped": cascades.dropped | estimate.info.get("dropped", {}),
            "data": cascades.summary(),
            "seed": settings.seed,
            "options": {name: _recorded(value) for name, value in stated(given).items()},
            "version": tcascade.__version__,
        }
    )
    if not estimate.info["converged"]:
        log.warning("The fit has not converged: %s", estimate.info.get("advice"))
    return Fit(cascades, best, estimate, topic_model, options)


def numpyro_model(cascades: Any, model: Any = "auto", *, n_topics: int | None = None, **options: Any) -> Any:
    """The NumPyro model of a fit: a callable with no arguments, for any NumPyro algorithm.

    `cascades`, `model`, `n_topics` and `options` are those of `fit`. For a hazard model, `prior="spike-slab"`
    gives the default fit's whole model. `prior` may also be a NumPyro distribution for each rate, or a function
    from `Candidates` to the (edges, topics) rates. The result's `edges` names each rate's pair.
    """
    cascades, options = read_with_options(cascades, options)
    cascades, _, (first, *rivals), settings = prepare(cascades, model, n_topics, options)
    if not hasattr(first, "numpyro_model"):
        raise InputError(f"{first.name} has no NumPyro model")
    if "graph" in first.needs and cascades.graph is None:
        cascades = _with_inferred_graph(cascades, settings)
    return first.numpyro_model(
        cascades, replace(settings, method=settings.method or "nuts"), *[rivals] * bool(rivals)
    )


def prepare(
    cascades: Any, model: Any, n_topics: int | None, options: dict[str, Any]
) -> tuple[Cascades, TopicModel | None, list[Any], Settings]:
    """The data with its topics, the models to choose among, and the checked options."""
    cascades = as_cascades(cascades)
    first, settings = find("model", AUTO[0] if model == "auto" else model), _settings(options, cascades)
    if settings.method not in (None, *first.methods):
        raise InputError(f"{first.name} has no method {settings.method!r}; use {' or '.join(first.methods)}")
    judge = find("model", AUTO[-1]) if model == "auto" and cascades.preferences is not None else first
    refuse_unread(judge, settings, options | {"n_topics": n_topics}, cascades)
    if cascades.is_source.all():
        raise InputError(
            "there is nothing to learn from: no node is reached after its cascade's first time "
            "(each cascade has one node, or all its times are tied)"
        )
    if n_topics is not None and (cascades.text is None or cascades.topics is not None):
        raise InputError("--n-topics is for topics learned from --text, with no --topics")
    topic_model = None
    wanted = first.uses_topics or first.needs & {"topics", "preferences"} or n_topics
    if wanted and cascades.topics is None and cascades.text is not None:
        log.info("Learning topics from the text")
        topic_model = TopicModel.learn(cascades.text, n_topics, settings.seed)
        cascades = topic_model.apply(cascades)
    _check_needs(first, cascades)
    # Preferences that were derived from the events would count those events twice.
    rivals = (
        AUTO[1 : 2 + (cascades.preferences is not None)]
        if model == "auto" and len(cascades.topic_names) > 1 and cascades.topics is not None
        else ()
    )
    return cascades, topic_model, [first, *(find("model", name) for name in rivals)], settings


def _settings(options: dict[str, Any], cascades: Cascades) -> Settings:
    known = [each.name for each in fields(Settings)]
    given = stated(options)
    for name in options.keys() - known:
        raise InputError(
            f"fit has no option {name!r}; it has model, n_topics, {', '.join(known)}. "
            "It also takes the keywords of read_cascades"
        )
    for name in LEAST.keys() & given:
        if not LEAST[name] <= given[name] < math.inf:
            raise InputError(
                f"--{name.replace('_', '-')} must be finite and at least {LEAST[name]}, not {given[name]}"
            )
    for name in {"terms", "without", "differences"} & given.keys():
        given[name] = tuple(given[name]) if isinstance(given[name], list | tuple) else (given[name],)
    for name in {"tick", "step"} & given.keys():
        given[name] = (
            0.0 if name == "tick" and given[name] in (0, "0") else duration(given[name], cascades.unit)
        )
    if "time_limit" in given:
        given["time_limit"] = duration(given["time_limit"], "s")
    if "eras" in given:
        several = given["eras"].split(",") if isinstance(given["eras"], str) else np.ravel(given["eras"])
        given["eras"] = tuple(sorted({moment(each, cascades, "--eras") for each in several}))
    return Settings(**given)


def _check_needs(model: Model, cascades: Cascades) -> None:
    if cascades.covariates and not model.uses_covariates:
        raise InputError(
            f"{model.name} takes no --{cascades.covariates[0]}-covariates; only hazard models do"
        )
    if "topics" in model.needs and cascades.topics is None:
        raise InputError(f"{model.name} needs topics: give --topics or --text")
    if "preferences" in model.needs and cascades.node_preferences is None:
        raise InputError(f"{model.name} needs preferences: give --preferences, --topics or --text")


def _with_inferred_graph(cascades: Cascades, settings: Settings) -> Cascades:
    log.info("No graph was given, so the network is inferred first")
    shared = {name: getattr(settings, name) for name in GRAPH_INFERENCE | {"seed", "jobs"}}
    hazard = Settings(chains=2, draws=24, **shared)
    edges = fit_hazard([find("model", AUTO[0])], cascades, hazard)[1].candidates
    assert edges is not None
    edges = edges[edges["probability"] >= PLAUSIBLE]
    if edges.empty:
        raise InputError(
            "these cascades show no network for the model to run on; give a --graph, or use --model reach"
        )
    return replace(cascades, graph=np.unique(edges[["source", "target"]].to_numpy(np.int32), axis=0))


def _recorded(value: Any) -> Any:
    """For fit.json: a component is the text that restores it."""
    if isinstance(value, date | np.datetime64):
        return str(value)
    if isinstance(value, timedelta | np.timedelta64):
        return f"{duration(value, 's')}s"
    if isinstance(value, PriorConfig):
        return asdict(value)
    if isinstance(value, dict):
        return {name: _recorded(item) for name, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray):
        return [_recorded(each) for each in value]
    if isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    known = {entry.component for entry in plugins() if entry.kind != "recipe"}
    value = value() if isinstance(value, type) and value in known else value
    return repr(value) if type(value) in known else CUSTOM
