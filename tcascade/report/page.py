"""The report: one HTML file that holds all its data, scripts and pictures."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from tcascade import __version__
from tcascade.data.write import replacing
from tcascade.questions import times
from tcascade.report import findings, tables
from tcascade.report.chart import serialize_chart
from tcascade.report.sections import Section, build_sections
from tcascade.report.templates import render
from tcascade.report.verdict_summary import collect_verdicts, get_scope
from tcascade.report.views import View, packed, views
from tcascade.workflow.result import Fit

MAX_TOPIC_COUNT = 40
SECTION_ORDER = (
    *("findings", "causes", "network", "leaders", "effects", "eras", "links", "groups", "topics"),
    *("delays", "checks", "diagnostics", "reproduce"),
)


def write_report(fit: Fit, path: str | Path) -> Path:
    """Write the page, leaving out whatever this kind of fit does not have."""
    topics, eras = tables.topics(fit, MAX_TOPIC_COUNT), tables.eras(fit)
    page_views = views(fit, topics.topic.tolist(), eras)
    sections = build_sections(fit, topics, eras, page_views)
    # A section that `build_sections` does not build is on every page.
    section_names = [name for name in SECTION_ORDER if sections.get(name, True)]
    verdicts = collect_verdicts(
        fit, delays=sections["delays"].get("verdict"), simulation=sections["checks"].get("verdict")
    )
    page = render(
        "page.html",
        **sections,
        section_names=section_names,
        info=fit.info,
        cascades=fit.cascades,
        events=fit.cascades.studied.sum(),
        start=times.period_start(fit.cascades),
        unit=times.unit_for(fit.cascades).name,
        years=times.look_like_years(fit.cascades),
        verdicts=verdicts,
        scopes={name: get_scope(name, section_names) for name in verdicts},
        overall=findings.overall(fit),
        views=page_views,
        data=_build_script_data(fit, sections, page_views),
        version=__version__,
    )
    with replacing(path) as partial:
        partial.write_text(page, encoding="utf-8")
    return Path(path)


def _build_script_data(fit: Fit, sections: dict[str, Section], page_views: list[View]) -> dict[str, Any]:
    data: dict[str, Any] = {
        "topic": [view.topic for view in page_views],
        "era": [view.era for view in page_views],
        "delayUnit": asdict(tables.choose_delay_unit(fit)),
        "tables": {},
        "charts": {},
        "rowCharts": {},
    }
    for name, section in sections.items():
        if "table" in section:
            data["tables"][name] = packed(section["table"])
        if "row_chart" in section:
            data["rowCharts"][name] = asdict(section["row_chart"])
        data["charts"] |= {key: serialize_chart(chart) for key, chart in section.get("charts", {}).items()}
    return data
