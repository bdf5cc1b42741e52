"""The options for reading events, shared by every command that does. Each is a keyword of `read_cascades`."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

Events = Annotated[
    Path,
    Argument(metavar="EVENTS", help="cascade,node,time as CSV, Parquet, xlsx or JSON Lines; or a SNAP file."),
]


def _known(help: str) -> Any:
    return Annotated[Path | None, Option(help=help, metavar="FILE", rich_help_panel="What else is known")]


def _watch(help: str) -> Any:
    return Annotated[str | None, Option(help=help, metavar="T", rich_help_panel="When cascades were watched")]


def _form(help: str, metavar: str | None = "NAME", kind: Any = str, flag: str | None = None) -> Any:
    panel, names = "How the files are written", [flag] if flag else []
    return Annotated[kind | None, Option(*names, help=help, metavar=metavar, rich_help_panel=panel)]


CONTENT = {
    "text": _known("cascade,text: what each cascade says."),
    "topics": _known("cascade, then labels or a weight for each topic."),
    "cascade_covariates": _known("cascade, then numbers or categories."),
}
NETWORK = {
    "preferences": _known("node, then the same topic columns."),
    "graph": _known("source,target: the only edges allowed."),
    "nodes": _known("node, and perhaps start,end: who could be reached, and when."),
    "start": _watch("Study an era: earlier events count only as parents."),
    "node_covariates": _known("node, perhaps time, then numbers or categories."),
    "pair_covariates": _known("source,target, then numbers; other pairs have 0."),
    "undirected": _form("Each row of an edge list holds in both directions.", None, bool, "--undirected"),
    "node_start_column": _form("The column of --nodes with the time at which each node entered."),
    "node_end_column": _form("The column of --nodes with the time at which each node exited."),
}
WATCHING = {
    "window": _watch("Watch each cascade this long after its start, as in 7d."),
    "end": _watch("When observation stopped; by default the file's latest time."),
}
UNIT = {"time_unit": _form("What numeric times count: ms, s, min, h, d, w, mo, y.", "UNIT")}
Encoding: Any = _form("For text that is not Unicode or Western, as in gbk.")
FORM = {
    "cascade_column": _form(
        "The column of cascade ids; if repeated, the first that is not missing.", kind=list[str]
    ),
    "node_column": _form("The column of node ids."),
    "time_column": _form("The column of times."),
    "event_column": _form("A flag that is 1 for an adoption and 0 for a censored row."),
    "censored_column": _form("A flag that is 1 for a censored row and 0 for an adoption."),
    "end_column": _form("The column with each cascade's end; a later time is no adoption."),
    "column_names": _form("The columns of an events table that has no header.", "A,B,..."),
    "exclude_node": _form("A node whose rows are left out; can be repeated.", "NODE", list[str]),
    "session_gap": _form("Cut a log of recurring events into cascades at longer gaps, as in 5min.", "T"),
    "date_format": _form("A strptime format for the dates, as in %y-%m-%d or %G%V.", "FORMAT"),
    "day_first": _form("How to read a date such as 01/02/2024.", None, bool, "--day-first/--month-first"),
    "decimal": _form("The decimal mark, where 1,234 could be either.", "MARK"),
    "encoding": Encoding,
    "never": _form("A time that stands for no event, as 0 may; can be repeated.", "VALUE", list[str]),
    "ignore_column": _form("A column to leave out of every table; can be repeated.", kind=list[str]),
    "as_written": _form(
        "Keep what looks like a code, a placeholder, a stray column, a copy or a log.",
        None,
        bool,
        "--as-written",
    ),
}


def reads(*groups: dict[str, Any]) -> Callable[[Any], Any]:
    """Give a command these options and those of `FORM`, in place of its `**reading`, where they then arrive."""

    def extend(command: Any) -> Any:
        options = {name: kind for group in (*groups, FORM) for name, kind in group.items()}
        signature, keyword = inspect.signature(command), inspect.Parameter.KEYWORD_ONLY
        added = [
            inspect.Parameter(name, keyword, default=None, annotation=kind) for name, kind in options.items()
        ]
        command.__signature__ = signature.replace(
            parameters=[*list(signature.parameters.values())[:-1], *added]
        )
        command.__annotations__ |= options
        return command

    return extend
