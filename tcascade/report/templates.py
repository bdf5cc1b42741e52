"""Filling in HTML. Every value is escaped, so users' text stays text."""

from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from tcascade.questions import words


def render(template: str, **values: Any) -> str:
    loader = PackageLoader("tcascade.report", "assets")
    environment = Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    environment.filters |= {
        each.__name__: each
        for each in (
            repr,
            words.listed,
            words.number,
            words.percent,
            words.counted,
            words.capital,
            words.sentence,
        )
    }
    return environment.get_template(template).render(values, asset=_asset)


def _asset(path: str) -> Markup:
    return Markup(files("tcascade.report").joinpath(path).read_text(encoding="utf-8"))
