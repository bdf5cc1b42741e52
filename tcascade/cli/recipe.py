"""`tcascade recipe`."""

from typing import Annotated

from typer import Argument, Context, echo


def recipe(
    context: Context,
    name: Annotated[str | None, Argument(metavar="NAME", help="Leave it out to list them.")] = None,
) -> None:
    """Run an experiment, built in or from a plugin. `tcascade recipe NAME --help` has its options."""
    from tcascade.registry.lookup import find, registered

    if name is not None:
        find("recipe", name)(context.args, prog_name=f"tcascade recipe {name}")
    for entry in registered("recipe").values():
        echo(f"{entry.name:16} {entry.purpose}")
