"""The `tcascade` command."""

import gc
import io
import os
import sys
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import tcascade
from tcascade.cli.console import show_log
from tcascade.errors import TcascadeError
from tcascade.progress import log

COMMANDS = {
    "Start here": ["demo", "fit"],
    "Ask a fit": [
        "edges",
        "nodes",
        "groups",
        "parents",
        "origin",
        "predict",
        "influence",
        "report",
        "export",
    ],
    "Explain a network": ["links", "effects", "changes", "contrast"],
    "Judge a fit": ["check", "evaluate", "compare", "split"],
    "More": ["simulate", "topics", "plugins", "recipe"],
}
INTERRUPTED = 130


class _PlainFlags:
    """A flag takes no value, so its help shows no type."""

    def get_params(self, ctx: Any) -> Any:
        parameters = super().get_params(ctx)  # type: ignore[misc]
        for parameter in parameters:
            if getattr(parameter, "is_flag", False):
                parameter.metavar = ""
        return parameters


class _Command(_PlainFlags, TyperCommand):
    pass


class _Group(_PlainFlags, TyperGroup):
    pass


app = typer.Typer(cls=_Group, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        typer.echo(tcascade.__version__)
        raise typer.Exit


@app.callback()
def main(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only results, warnings and errors.")
    ] = False,
) -> None:
    """Who influences whom, on which topics and how surely, from adoption times alone."""
    if quiet:
        log.setLevel("WARNING")


for panel, names in COMMANDS.items():
    for name in names:
        passes_on = {"allow_extra_args": True, "allow_interspersed_args": False} if name == "recipe" else {}
        command = getattr(import_module(f"tcascade.cli.{name}"), name)
        app.command(name, cls=_Command, rich_help_panel=panel, context_settings=passes_on)(command)


def run() -> None:
    """The entry point. The process is ours, so it may set what the library must leave alone."""
    # The shards have the threads; idle BLAS ones only spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a terminal has its own encoding; a file or pipe gets UTF-8
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
    TcascadeError.names_flags = True
    console = show_log()
    try:
        app()
    except (TcascadeError, OSError, MemoryError) as error:
        console.clear()
        print(f"Error: {_one_line(error)}", file=sys.stderr)
        sys.exit(1)
    except (SystemExit, KeyboardInterrupt) as stop:
        console.clear()
        if getattr(stop, "code", INTERRUPTED) == INTERRUPTED:
            print("Stopped.", file=sys.stderr, flush=True)
            os._exit(INTERRUPTED)  # a normal exit would wait for threads that are inside compiled loops
        gc.freeze()  # spares the collector a last walk over everything
        raise


def _one_line(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "out of memory; try fewer --jobs or a shorter --window"
    return str(error)
