"""Every verdict on a fit, failures first, with the results that depend on each."""

from dataclasses import dataclass

from tcascade.evaluation import verdicts
from tcascade.evaluation.verdicts import Verdict
from tcascade.workflow.result import Fit

ANSWER_ORDER = ("no", "partly", "unclear", "yes")


@dataclass(frozen=True)
class CheckScope:
    affected_sections: tuple[str, ...]
    other_results: tuple[str, ...] = ()  # affected results that are not sections of the page
    evidence_section: str | None = None


ESTIMATE_SECTIONS = ("causes", "network", "leaders", "effects", "eras", "links", "groups")
SCOPES = {
    "influence": CheckScope(("causes", "network", "leaders", "effects", "eras"), ("advice on whom to seed",)),
    "chains": CheckScope(ESTIMATE_SECTIONS, ("forecasts",), "diagnostics"),
    "simulation": CheckScope(("causes",), ("forecasts", "advice on whom to seed"), "checks"),
    "leaders": CheckScope(("leaders",)),
    "delays": CheckScope(("causes", "network", "leaders"), ("the timing of forecasts",), "delays"),
}


def collect_verdicts(fit: Fit, **computed_verdicts: Verdict | None) -> dict[str, Verdict]:
    """Return the verdicts by check name, failures first.

    A verdict that `Fit.check` saved replaces the one of the same name in `computed_verdicts`.
    """
    by_name = {"chains": verdicts.convergence(fit.info)}
    by_name |= {name: verdict for name, verdict in computed_verdicts.items() if verdict}
    by_name |= dict(zip(fit.info.get("checks") or {}, verdicts.saved(fit), strict=True))
    return dict(sorted(by_name.items(), key=lambda item: ANSWER_ORDER.index(item[1].answer)))


def get_scope(check_name: str, section_names: list[str]) -> CheckScope:
    """Return the scope of a check, restricted to `section_names`. An unknown check affects every estimate."""
    scope = SCOPES.get(check_name, CheckScope(ESTIMATE_SECTIONS))
    return CheckScope(
        tuple(name for name in scope.affected_sections if name in section_names),
        scope.other_results,
        scope.evidence_section if scope.evidence_section in section_names else None,
    )
