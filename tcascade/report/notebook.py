"""How a fit shows in a notebook."""

from tcascade.report import findings, tables
from tcascade.report.templates import render
from tcascade.report.verdict_summary import collect_verdicts
from tcascade.workflow.result import Fit

ROWS = 8


def summary_html(fit: Fit) -> str:
    """The findings and the best edges, with no script."""
    nodes, edges, best = fit.nodes(), fit.edges() if tables.has_network(fit) else None, []
    if edges is not None:
        best = edges.head(ROWS).dropna(axis=1, how="all").filter(regex="^(?!alpha_)").to_dict("records")
    return render(
        "notebook.html",
        info=fit.info,
        cascades=fit.cascades,
        events=fit.cascades.studied.sum(),
        verdicts=collect_verdicts(fit).values(),
        findings=[*findings.of_view(fit, nodes, edges), *findings.overall(fit)],
        edges=best,
    )
