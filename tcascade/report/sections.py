"""The template values of each section of the page. A fit that lacks a section gets an empty dictionary.

A section's `rows` are displayed, its `table` is downloaded as CSV, its `charts` are displayed and downloaded as
SVG, and its `row_chart` is only downloaded.
"""

from typing import Any

import numpy as np
import pandas as pd

from tcascade.errors import InputError
from tcascade.evaluation import verdicts
from tcascade.questions import effects, times
from tcascade.questions.causes import causes
from tcascade.questions.eras import CONFIDENT_PROBABILITY
from tcascade.questions.words import number
from tcascade.report import check_charts, row_charts, simulation, tables, trace_charts
from tcascade.report.views import ROWS, View
from tcascade.workflow.result import Fit

MAX_GROUP_COUNT, MAX_LINK_COUNT, MAX_CHARTED_LINK_COUNT, DISPLAYED_ROW_COUNT = 40, 5000, 40, 10
MIN_TRACE_DRAW_COUNT = 20

Section = dict[str, Any]


def build_sections(
    fit: Fit, topics: pd.DataFrame, eras: pd.DataFrame, views: list[View]
) -> dict[str, Section]:
    return {
        "causes": _build_causes(fit),
        "network": _build_network(fit),
        "effects": _build_effects(fit),
        "eras": _build_eras(eras, views),
        "changes": _build_changes(fit),
        "links": _build_links(fit),
        "groups": _build_groups(fit),
        "topics": _build_topics(topics, views),
        "delays": _build_delays(fit),
        "checks": _build_checks(fit),
        "diagnostics": _build_diagnostics(fit),
    }


def _build_causes(fit: Fit) -> Section:
    if len(table := causes(fit)) < 2:
        return {}
    return {
        "rows": table.to_dict("records"),
        "table": table[["cause", "share"]],
        "row_chart": row_charts.build_causes_chart(table),
    }


def _build_network(fit: Fit) -> Section:
    candidates = fit.estimate.candidates
    if candidates is None:
        return {}
    chosen, threshold = candidates.probability[candidates.chosen], None
    if tables.has_probabilities(fit):  # the slider's value while it shows the chosen edges
        by_half = (candidates.chosen == (candidates.probability > 0.5))[candidates.probability != 0.5].all()
        threshold = 0.5 if by_half or chosen.empty else np.clip(np.floor(100 * chosen.min()) / 100, 0.1, 0.99)
    return {"count": len(chosen), "threshold": threshold}


def _build_effects(fit: Fit) -> Section:
    if not fit.info.get("effects"):
        return {}
    table = fit.effects()
    chart = row_charts.build_effects_chart(table)
    ratios = {name: effects.compute_ratio(table[column]) for name, column in effects.RATIO_COLUMNS.items()}
    texts = {name: table[column].map(effects.format_ratio) for name, column in effects.RATIO_COLUMNS.items()}
    rows = table.assign(sign=effects.signs, position=chart.rows, **texts)
    parts = [
        {
            "target": effects.TARGETS[on],
            "ratio_name": effects.RATIO_NAMES[on],
            "rows": part.to_dict("records"),
        }
        for on, part in rows.groupby("on", sort=False)
    ]
    return {
        "parts": parts,
        "has_adoption_effect": (table["on"] == "adoption").any(),
        "has_unclear_effect": (rows["sign"] == 0).any(),
        "has_category": table["covariate"].str.contains("=").any(),
        "table": table.assign(**ratios),
        "row_chart": chart,
    }


def _build_eras(eras: pd.DataFrame, views: list[View]) -> Section:
    if eras.empty:
        return {}
    rows = eras.drop(columns="at").assign(leaders=[view.leaders for view in views if view.era])
    return {
        "rows": rows.to_dict("records"),
        "table": rows.assign(leaders=rows.leaders.map("; ".join)),
        "row_chart": row_charts.build_eras_chart(rows),
    }


def _build_changes(fit: Fit) -> Section:
    if not fit.info.get("eras") or (table := fit.changes()).empty:
        return {}
    # Among changes of nearly equal probability, edges with more transmissions come first.
    transmissions = table.merge(fit.edges()[["source", "target", "transmissions"]], "left")["transmissions"]
    table = table.iloc[np.lexsort((-transmissions, -table["probability"].round(2)))]
    return {
        "rows": table[:DISPLAYED_ROW_COUNT].to_dict("records"),
        "table": table[:ROWS],
        "count": len(table),
        "confident_count": (table["probability"] >= CONFIDENT_PROBABILITY).sum(),
        "confident_probability": CONFIDENT_PROBABILITY,
    }


def _build_links(fit: Fit) -> Section:
    try:
        table = tables.mark_influence(fit, fit.links()[:MAX_LINK_COUNT])
    except InputError:
        return {}
    return {
        "rows": table[:DISPLAYED_ROW_COUNT].to_dict("records"),
        "table": table,
        "row_chart": row_charts.build_links_chart(table[:MAX_CHARTED_LINK_COUNT]),
    }


def _build_groups(fit: Fit) -> Section:
    if (table := tables.groups(fit)).empty:
        return {}
    rows = table[:MAX_GROUP_COUNT]
    return {"rows": rows.to_dict("records"), "table": table, "row_chart": row_charts.build_groups_chart(rows)}


def _build_topics(topics: pd.DataFrame, views: list[View]) -> Section:
    if topics.empty:
        return {}
    leaders = {view.topic: view.leaders for view in views}
    rows = topics.assign(leaders=[leaders.get(name, []) for name in topics.topic])
    return {
        "rows": rows.to_dict("records"),
        "table": rows.assign(words=rows.words.map("; ".join), leaders=rows.leaders.map("; ".join)),
        "row_chart": row_charts.build_topics_chart(rows),
    }


def _build_delays(fit: Fit) -> Section:
    if (curve := tables.delay_curve(fit)) is None:
        return {}
    section: Section = {"verdict": verdicts.delays(curve)}
    if len(curve) >= 2:
        section["charts"] = check_charts.build_delay_charts(fit, curve)
        section["table"] = curve.copy()
        section["table"].insert(1, "unit", f"{times.unit_for(fit.cascades).name}s")
    return section


def _build_checks(fit: Fit) -> Section:
    simulation_count = simulation.choose_simulation_count(fit.watched)
    try:
        checks = simulation.run_predictive_checks(fit, simulation_count)
    except InputError:
        return {}
    table = verdicts.comparison(fit, checks)
    verdict = verdicts.simulations(table)
    # The page shows the verdict that `Fit.check` saved, so it must show the statistics behind that verdict.
    saved_statistics = (fit.info.get("checks") or {}).get("simulation", {}).get("statistics")
    if saved_statistics:
        table = pd.DataFrame(saved_statistics)
    return {
        "verdict": verdict,
        "rows": table.to_dict("records"),
        "table": table.drop(columns="answer", errors="ignore"),
        "is_saved": bool(saved_statistics),
        "simulation_count": simulation_count,
        "replica_count": len(checks["mean"].replicated),
        "charts": check_charts.build_predictive_charts(fit, checks),
    }


def _build_diagnostics(fit: Fit) -> Section:
    info, draw_count = fit.info, trace_charts.count_draws(fit)
    facts = {
        "The fit": {
            name: info.get(name) for name in ("model", "kernel", "prior", "method", "objective", "gap")
        },
        "Convergence": info.get("diagnostics") or {},
        "Parameters": info.get("parameters") or {},
        "Left out or missing": info.get("dropped") or {},
    }
    held_fixed = list(info.get("held_fixed") or [])
    rows = [
        ("Chosen", name, choice["value"], choice["why"])
        for name, choice in (info.get("chosen") or {}).items()
    ]
    for part, values in facts.items():
        rows += [(part, name, value, "") for name, value in values.items() if value is not None]
    rows += [("Held fixed", name, True, "") for name in held_fixed]
    rows = [
        (part, name, value if isinstance(value, int | float) else number(value), reason)
        for part, name, value, reason in rows
    ]
    return {
        "facts": facts,
        "held_fixed": held_fixed,
        "table": pd.DataFrame(rows, columns=["part", "name", "value", "why"], dtype=object),
        "draw_count": draw_count,
        "has_too_few_draws": 0 < draw_count < MIN_TRACE_DRAW_COUNT,
        "charts": trace_charts.build_trace_charts(fit) if draw_count >= MIN_TRACE_DRAW_COUNT else {},
    }
