"""What a fit found, in about ten lines. The reasons for its choices are in fit.json and the report."""

from collections.abc import Iterator

import numpy as np

from tcascade.questions import times
from tcascade.questions.causes import MINOR, causes
from tcascade.questions.effects import clearest_effects
from tcascade.questions.eras import changes_in_words, tally
from tcascade.questions.tables import ranked_leaders
from tcascade.questions.words import called, counted, listed, percent, sentence
from tcascade.workflow.result import Fit

LEADERS = 3
FEW_CASCADES = 10
WORTH_NAMING = 0.005  # of the adoptions
METHODS = {"gibbs": "Gibbs sampling", "map": "MAP estimation", "nuts": "NUTS", "svi": "variational inference"}
HELD_LABELS = {
    "kernel": "the kernel",
    "edge_prior": "the prior on edges",
    "edge_strength": "the prior on rates",
}
GLOSSES = {
    "groups": "groups of nodes with shared tastes",
    "background": "each node's own background rate",
    "crowd": "the crowd of earlier adopters",
    "shocks": "shocks from outside",
}


def describe(fit: Fit) -> str:
    return "\n".join(filter(None, _lines(fit)))


def _lines(fit: Fit) -> Iterator[str | None]:
    info, data = fit.info, fit.cascades
    yield _network(fit)
    yield _certainty(fit)
    yield _since(fit)
    if fit.process.explains and len(np.unique(data.cascade[~data.is_source])) < FEW_CASCADES:
        yield "There are too few cascades to tell influence from chance, so the result rests on the prior."
    yield _causes(fit)
    yield _leaders(fit)
    if info.get("effects"):
        yield f"{clearest_effects(fit)} `tcascade effects` gives the intervals."
    if info.get("eras"):
        yield f"{changes_in_words(fit)} `tcascade changes` gives the probabilities."
    yield _pace(fit)
    if found := info.get("shuffled_edges"):
        yield (
            f"The same options find {counted(found['across'], 'edge')} when nodes are shuffled across cascades, "
            f"and {found['within']:,} when only their order within each cascade is shuffled."
        )
    yield _model(fit)
    yield _describe_held_parameters(fit)
    # What reading left out has been said already.
    if dropped := [f"{n:,} {why}" for why, n in info["dropped"].items() if why not in data.dropped]:
        yield f"The fit leaves out {listed(dropped)}."
    if (info.get("shares") or {}).get("groups", 0) >= WORTH_NAMING:
        yield "Run `tcascade groups` to see which nodes like the same cascades."
    yield _checks(fit)


def _network(fit: Fit) -> str:
    candidates, nodes = fit.estimate.candidates, counted(len(fit.cascades.nodes), "node")
    if candidates is None:
        return f"This fit predicts which of the {nodes} a cascade will reach, and infers no network."
    if not (count := int(candidates["chosen"].sum())):
        return f"The fit finds no evidence of influence: there are no likely edges among the {nodes}."
    found, share = f"{counted(count, 'edge')} among {nodes}", (fit.info.get("shares") or {}).get("edges")
    if share is None:
        return f"The fit finds {found}."
    adoptions = counted(fit.watched.adopted.sum(), "adoption")
    if share < MINOR:
        return f"The fit finds little influence: {found}, and the network explains {percent(share)} of the {adoptions}."
    return f"The fit finds {found}, and the network explains {percent(share)} of the {adoptions}."


def _certainty(fit: Fit) -> str | None:
    if (candidates := fit.estimate.candidates) is None:
        return None
    probability = candidates["probability"][candidates["chosen"]]
    if probability.empty:
        if len(candidates):
            return "No pair follows one another often enough; `tcascade edges --top N` ranks the candidates."
        if not any((fit.info.get("shares") or {}).values()):
            return "No event has an earlier node that could explain it; check --graph, the topics and the kernel."
        return "No pair follows one another often enough to stand out from the other causes."
    if probability.isna().any():
        return "This fit is a point estimate, so it does not say how certain each edge is."
    chance, claim = percent(probability.mean()), fit.info.get("edge_claim", fit.model.edge_claim)
    if len(probability) == 1:
        return f"If the model is right, this edge is {chance} likely to {claim}."
    return f"If the model is right, {chance} of these edges are expected to {claim}."


def _since(fit: Fit) -> str | None:
    if not (since := fit.info.get("since")):
        return None
    if not (kinds := [each["change"] for each in since["changes"]]):
        return "No edge has clearly changed since the earlier fit."
    where = "fit.json" if fit.info.get("eras") else "`tcascade changes`"
    return f"Since the earlier fit, {tally(kinds)}; {where} lists them."


def _causes(fit: Fit) -> str | None:
    table = causes(fit)
    others = table[(table.cause != "edges") & (table.share >= WORTH_NAMING)]
    if others.empty:
        return None
    parts = [
        f"{percent(row.share)} to {GLOSSES.get(str(row.cause), row.label)}" for row in others.itertuples()
    ]
    network = table.share[table.cause == "edges"].sum()
    if network >= WORTH_NAMING and fit.edges().empty:
        parts.append(f"{percent(network)} to pairs too uncertain to count as edges")
    return f"Of all adoptions, it attributes {listed(parts)}."


def _leaders(fit: Fit) -> str | None:
    if (best := ranked_leaders(fit)[:LEADERS]).empty:
        return None
    first, *others = best.assign(node=best.node.map(called)).to_dict("records")
    names = [f"{first['node']} (about {counted(first['given'], 'adoption')} caused)"]
    names += [f"{row['node']} ({row['given']:,.0f})" for row in others]
    line = f"The {'leaders are' if others else 'leader is'} {listed(names)}."
    if first.get("rank_high", 1) > 1:
        line += (
            f" The lead is uncertain: {first['node']} could rank as low as number {first['rank_high']:,.0f}."
        )
    return line


def _pace(fit: Fit) -> str | None:
    data = fit.watched
    if not len(delays := data.time[data.adopted]):
        return None
    line = (
        f"Half of the adoptions come within {times.spoken(data, np.median(delays))} of their cascade's start."
    )
    if tick := (fit.info.get("parameters") or {}).get("tick"):
        line += f" Times are taken to be rounded to {times.spoken(data, tick)}."
    return line


def _model(fit: Fit) -> str:
    info = fit.info
    kernel = f" with the {info['kernel']} kernel" if info.get("kernel") else ""
    line = f"The model is {info['model']}{kernel}, fitted by {METHODS.get(info['method'], info['method'])}"
    if info["converged"]:
        return f"{line}, and the fit has converged."
    return f"{line}. " + sentence(f"the fit has NOT converged: {info.get('advice') or 'it stopped early'}")


def _describe_held_parameters(fit: Fit) -> str | None:
    held = fit.info.get("held_fixed") or ()
    names = [label for name, label in HELD_LABELS.items() if name in held]
    if fit.info.get("method") != "gibbs" or not names:
        return None
    return f"It holds {listed(names)} at point estimates, with no interval; --target-ess samples them too."


def _checks(fit: Fit) -> str | None:
    if checks := fit.info.get("checks"):
        verdicts = (f"{each['verdict']} for {name}" for name, each in checks.items())
        return f"The verdicts of `tcascade check` are {listed(verdicts)}."
    if fit.estimate.candidates is None:
        return "Run `tcascade predict` for its forecasts, and `tcascade evaluate` to score them."
    if fit.process.explains and fit.estimate.candidates["chosen"].any():
        return (
            "Run `tcascade check` to test the network against chance, and the leaders against other settings."
        )
    return "Run `tcascade check` to test whether the model reproduces the data."
