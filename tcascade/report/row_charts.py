"""The downloadable figure of each table: one dot or interval per row. assets/row_charts.js draws them."""

from dataclasses import dataclass

import pandas as pd

from tcascade.questions.effects import RATIO_NAMES, format_ratio_interval, signs
from tcascade.questions.words import capital, counted, number, percent
from tcascade.report.colors import FOLLOWS, GREEN, LEADS, MUTED

EFFECT_SIGN_STYLES = {
    1: (LEADS, "90% interval above 1"),
    -1: (FOLLOWS, "90% interval below 1"),
    0: (MUTED, "90% interval includes 1"),
}
ERA_COUNT_COLORS = {"edges": MUTED, "appeared": GREEN, "vanished": LEADS}


@dataclass(frozen=True)
class Row:
    """`value`, `low` and `high` are positions on an axis from 0 to 1, and `text` states the actual numbers."""

    label: str
    text: str
    color: str
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class RowChart:
    title: str
    description: str
    rows: list[Row]
    key: dict[str, str]  # the color of each legend entry
    reference: float | None = None  # the position of a vertical reference line


def build_causes_chart(causes: pd.DataFrame) -> RowChart:
    rows = [
        _build_bar(
            capital(row.label), percent(row.share), LEADS if row.cause == "edges" else FOLLOWS, row.share
        )
        for row in causes.itertuples()
    ]
    description = "Each bar is the share of all adoptions that the model attributes to one cause."
    key = {"influence between nodes": LEADS, "other causes": FOLLOWS}
    return RowChart("What explains the adoptions", description, rows, key)


def build_links_chart(links: pd.DataFrame) -> RowChart:
    max_score = links.score.max()
    rows = [
        _build_bar(
            f"{row.source} → {row.target}",
            number(row.score),
            LEADS if row.influence else FOLLOWS,
            row.score / max_score,
        )
        for row in links.itertuples()
    ]
    description = "Each bar is a pair's score, which ranks the pairs and is not a probability."
    key = {"also an edge of influence": LEADS, "a link only": FOLLOWS}
    return RowChart(f"The likeliest {counted(len(links), 'link')}", description, rows, key)


def build_effects_chart(effects: pd.DataFrame) -> RowChart:
    """Return one row per row of `effects`, in the same order."""
    rows = []
    for effect in effects.assign(sign=signs).to_dict("records"):
        max_magnitude = max(-effect["low"], effect["high"], abs(effect["mean"])) or 1
        value, low, high = (0.5 + 0.48 * effect[name] / max_magnitude for name in ("mean", "low", "high"))
        text = f"{RATIO_NAMES[effect['on']]} {format_ratio_interval(effect)}"
        color = EFFECT_SIGN_STYLES[effect["sign"]][0]
        rows.append(Row(f"{effect['on']}: {effect['covariate']}", text, color, value, low, high))
    description = (
        "Each dot is the ratio for one unit of a covariate. The vertical line is a ratio of 1, which means "
        "no effect. Each row has its own logarithmic scale."
    )
    key = {label: color for color, label in EFFECT_SIGN_STYLES.values()}
    return RowChart("Effects of the covariates", description, rows, key, reference=0.5)


def build_eras_chart(eras: pd.DataFrame) -> RowChart:
    max_count = max(eras[list(ERA_COUNT_COLORS)].max(axis=None), 1)
    rows = [
        _build_bar(f"{era['era']}: {column}", number(era[column]), color, era[column] / max_count)
        for era in eras.to_dict("records")
        for column, color in ERA_COUNT_COLORS.items()
        if pd.notna(era[column])
    ]
    description = (
        "The bars count each era's edges, and the changes at its start that are at least as likely as not."
    )
    return RowChart("The network in each era", description, rows, ERA_COUNT_COLORS)


def build_groups_chart(groups: pd.DataFrame) -> RowChart:
    rows = [
        _build_bar(
            f"Group {row.group}" + (f": {row.topic}" if row.topic else ""),
            f"{percent(row.share)}; {counted(row.nodes, 'node')}, {counted(row.cascades, 'cascade')}",
            FOLLOWS,
            row.share / groups.share.max(),
        )
        for row in groups.itertuples()
    ]
    return RowChart("Groups", "Each bar is the share of all events that one group explains.", rows, {})


def build_topics_chart(topics: pd.DataFrame) -> RowChart:
    rows = [
        _build_bar(
            row.topic,
            "; ".join([percent(row.share), *row.words[:3]]),
            FOLLOWS,
            row.share / topics.share.max(),
        )
        for row in topics.itertuples()
    ]
    return RowChart("Topics", "Each bar is one topic's share of the cascades.", rows, {})


def _build_bar(label: str, text: str, color: str, length: float) -> Row:
    return Row(label, text, color, value=float(length), low=0, high=float(length))
