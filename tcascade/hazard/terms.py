"""Which terms a fit declares."""

from copy import copy
from itertools import compress

from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.registry.lookup import find
from tcascade.registry.model import Settings
from tcascade.registry.term import Channels, Multiplier, Term
from tcascade.runtime.threads import threaded

BASELINE = (
    "background",
    "delays",
    "lags",
    "hours",
    "weekdays",
    "crowd",
    "shocks",
    "peers",
    "groups",
    "origins",
    "covariates",
)
SWITCHED = {"source_effect": "source-effect", "virality": "virality", "activity": "activity"}


def wanted_terms(settings: Settings) -> tuple[dict[str, Term], frozenset[str]]:
    """By name, and those among them that the user asked for. With a penalty there are no others."""
    asked = [copy(find("term", each)) for each in settings.terms]
    asked += [find("term", name) for switch, name in SWITCHED.items() if getattr(settings, switch)]
    asked += [find("term", name) for name in ("background", "crowd") if settings.background]
    barred = {find("term", name).name for name in settings.without}
    barred |= {name for switch, name in SWITCHED.items() if getattr(settings, switch) is False}
    barred |= set(BASELINE) if settings.background is False else set()
    for name in barred & {term.name for term in asked}:
        raise InputError(f"the term {name} is both asked for and left out")
    usual = [*BASELINE, *SWITCHED.values()] if settings.penalty is None else []
    terms = {name: find("term", name) for name in usual if name not in barred}
    return terms | {term.name: term for term in asked}, frozenset(term.name for term in asked)


def declared_terms(
    cascades: Cascades, tick: float, settings: Settings
) -> tuple[tuple[Term, ...], frozenset[str]]:
    """The wanted terms that apply to the data, set up for it."""
    wanted, asked = wanted_terms(settings)
    applies = threaded(
        lambda term: not cascades.is_source.all() and term.setup(cascades, tick),
        wanted.values(),
        settings.jobs,
    )
    terms = list(compress(wanted.values(), applies))
    if not any(isinstance(term, Channels) for term in terms):
        terms = [
            term
            for term in terms
            if not (isinstance(term, Multiplier) and term.slot in ("groups", "origins", "adoption"))
        ]
    for name in asked - {term.name for term in terms} - {"activity"}:  # with one period, it is 1
        raise InputError(f"the term {name} does not apply to these cascades; leave it out")
    return tuple(terms), asked
