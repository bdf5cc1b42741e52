"""What the recipes share: a folder of finished steps to resume from, and their common options."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tcascade as tc

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Out = Annotated[Path, typer.Option(help="Folder for tables and figures. Run again to resume in it.")]
Quick = Annotated[bool, typer.Option("--quick", help="A small study, to see that everything runs.")]
Seed = Annotated[int, typer.Option(min=0, help="Random seed.")]
Jobs = Annotated[int | None, typer.Option(min=1, help="Threads for each fit.")]
Events = Annotated[
    Path | None, typer.Argument(metavar="EVENTS", help="cascade,node,time. Left out, the data is simulated.")
]
Text = Annotated[Path | None, typer.Option(help="cascade,text.")]
Truth = Annotated[Path | None, typer.Option(help="The true edges: source,target.")]
TimeUnit = Annotated[str | None, typer.Option(help="What numeric times count: s, d, y, ...")]


class Study:
    """A directory for one recipe, one version of the code and one set of settings. Files count by their contents."""

    def __init__(self, out: Path, recipe: str, **settings: Any) -> None:
        self.out, record = out, out / "settings.json"
        identity = {"recipe": recipe, "version": tc.__version__, "code": _hash_code()}
        text = json.dumps(identity | settings, indent=2, default=_digest)
        if record.exists():
            old, new = json.loads(record.read_text()), json.loads(text)
            if changed := [name for name in new | old if old.get(name) != new.get(name)]:
                raise tc.InputError(
                    f"{out} holds results for other settings ({', '.join(changed)}); choose another --out"
                )
        elif any(out.glob("[!.]*")):
            raise tc.InputError(f"{out} holds other files; choose an empty or new --out")
        else:
            with tc.replacing(record) as partial:
                partial.write_text(text + "\n")

    def step(self, name: str, work: Callable[..., Any], *arguments: Any) -> pd.DataFrame:
        """The rows that `work(*arguments)` gives, unless an earlier run has already stored them."""
        import pandas as pd

        path = self.out / "steps" / f"{name}.parquet"
        if not path.exists():
            typer.echo(f"Running {name}", err=True)
            with _only_warnings():
                rows = pd.DataFrame(work(*arguments))
            with tc.replacing(path) as partial:
                rows.to_parquet(partial, index=False)
        return pd.read_parquet(path)

    def table(self, name: str, *parts: pd.DataFrame) -> pd.DataFrame:
        """Write `parts` as one CSV file, and return them as one table."""
        import pandas as pd

        table = pd.concat(parts, ignore_index=True)
        tc.write_csv(table, self.out / f"{name}.csv")
        return table

    def figure(self, name: str, figure: Figure) -> None:
        with tc.replacing(self.out / f"{name}.png") as partial:
            figure.savefig(partial, dpi=110)

    def show(self, title: str, table: pd.DataFrame) -> None:
        typer.echo(f"{title}\n{table.to_string(float_format='{:.3f}'.format, na_rep='')}\n")


@contextmanager
def _only_warnings() -> Iterator[None]:
    """Hundreds of fits would bury the study's own progress under theirs."""
    log = logging.getLogger("tcascade")
    level = log.level
    log.setLevel(max(level, logging.WARNING))
    try:
        yield
    finally:
        log.setLevel(level)


def _hash_code() -> dict[str, str]:
    """Return the version and a hash of the source of each package that gives tcascade components or recipes."""
    # In a checkout, the built-in recipes are outside the tcascade directory.
    hashes = {"tcascade.recipes": _hash_sources(sorted(Path(__file__).parent.glob("*.py")))}
    for point in entry_points(group="tcascade"):
        spec = find_spec(
            point.module.partition(".")[0]
        )  # a top-level name, so a broken plugin is not imported
        if spec is None or spec.origin is None:
            continue
        origin = Path(spec.origin)
        paths = sorted(origin.parent.rglob("*.py")) if spec.submodule_search_locations else [origin]
        hashes[spec.name] = f"{point.dist.version if point.dist else ''} {_hash_sources(paths)}"
    return hashes


def _hash_sources(paths: list[Path]) -> str:
    return "sha256:" + hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return "sha256:" + hashlib.file_digest(file, "sha256").hexdigest()
