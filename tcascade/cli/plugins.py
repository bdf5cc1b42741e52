"""`tcascade plugins`."""

from typer import echo


def plugins() -> None:
    """List every registered component and the package that it came from."""
    from tcascade.registry import lookup

    entries = lookup.plugins()
    names, packages = (max(len(getattr(entry, part)) for entry in entries) for part in ("name", "package"))
    for entry in entries:
        echo(f"{entry.kind:8} {entry.name:{names}}  {entry.package:{packages}}  {entry.purpose}".rstrip())
