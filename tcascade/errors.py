"""Errors meant for users: the command line prints them as one line, with no traceback.

A message is written with command-line flags. In Python, it is shown with the keywords that they stand for.
"""

import re
from typing import ClassVar

# Flags whose keyword is not their own name with underscores, or that take no value.
KEYWORDS = {
    "as-written": "as_written=True",
    "day-first": "day_first=True",
    "month-first": "day_first=False",
    "difference": "differences",
    "drop-single": "drop_single=True",
    "from": "Fit.update",
    "missed": "missed=True",
    "out": "path",
    "overlap": "overlap=True",
    "overwrite": "overwrite=True",
    "remove": "remove=True",
    "source": "sources",
    "term": "terms",
    "undirected": "undirected=True",
}
# A quoted value or a command in backticks, which stays as it is, or else a flag.
QUOTE_OR_FLAG = re.compile(
    r"""`[^`]*`|(?<!\w)'[^']*'|(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)(?P<value>="[^"]*")?"""
)


def _convert_flag(match: re.Match[str]) -> str:
    if not (name := match["name"]):
        return match[0]
    if name == "from" and match.string[: match.start()].endswith("simulate "):
        return "with `fit` set to"
    keyword = f"{name[3:]}=False" if name.startswith("no-") else KEYWORDS.get(name, name)
    return f"`{keyword.replace('-', '_')}{match['value'] or ''}`"


class TcascadeError(Exception):
    """Something that the user can put right."""

    names_flags: ClassVar[bool] = False  # set by the command line's entry point

    def __str__(self) -> str:
        message = super().__str__()
        return message if self.names_flags else QUOTE_OR_FLAG.sub(_convert_flag, message)


class InputError(TcascadeError, ValueError):
    """A file, table or option that cannot be used as it is."""


class PluginError(TcascadeError):
    """A plugin that is missing, broken or breaks its contract."""
