"""What a Dask cluster must have installed to run some work, and whether it has."""

import io
from collections.abc import Callable
from importlib.metadata import entry_points
from types import FunctionType
from typing import Any

import cloudpickle

from tcascade.errors import TcascadeError

Needed = dict[str, tuple[str, str] | None]
"""By top-level module: its package and version if it is tcascade or a plugin, and None if any version will do."""
Found = dict[str, str | None]
"""By module: the version, which is empty if unknown or not asked for, or None if the module is missing."""
SHOWN = 3


def pickled(value: Any, modules: set[str]) -> bytes:
    """Adds to `modules` those that unpickling it will import."""

    class Recorder(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            reduced = super().reducer_override(item)
            if reduced is NotImplemented and isinstance(item, type | FunctionType):  # it goes by name
                modules.add(item.__module__.partition(".")[0])
            return reduced

    buffer = io.BytesIO()
    Recorder(buffer).dump(value)
    return buffer.getvalue()


def survey() -> Callable[[Needed], Found]:
    """A local function is pickled whole, so this one runs even where tcascade is missing."""

    def installed(needed: dict) -> dict:
        from importlib import metadata, util

        found: dict = {}
        for module, package in needed.items():
            try:
                found[module] = util.find_spec(module) and (metadata.version(package[0]) if package else "")
            except metadata.PackageNotFoundError, ValueError:
                found[module] = ""
        return found

    return installed


def check(client: Any, modules: set[str]) -> Needed:
    """Raise unless the scheduler has this tcascade, and the workers have it and the `modules` too."""
    packages = {
        point.module.partition(".")[0]: (point.dist.name, point.dist.version)
        for point in entry_points(group="tcascade")
        if point.dist
    }
    needed = {module: packages.get(module) for module in ["tcascade", *sorted(modules)]}
    found = {"the scheduler": client.run_on_scheduler(survey(), {"tcascade": needed["tcascade"]})}
    # A worker that is lost meanwhile needs nothing.
    workers = client.run(survey(), needed, on_error="ignore")
    compare(needed, found | {f"the worker {address}": each for address, each in sorted(workers.items())})
    return needed


def compare(needed: Needed, found: dict[str, Found]) -> None:
    """`found` is by place."""
    faults = []
    for where, versions in found.items():
        for module, version in versions.items():
            package = needed[module]
            if version is None:
                faults.append(f"{where} lacks {' '.join(package) if package else f'the module {module}'}")
            elif package and version != package[1]:
                faults.append(
                    f"{where} has {package[0]} {version or 'of no known version'}, not {package[1]}"
                )
    if faults:
        more = f"; and {len(faults) - SHOWN} more" * (len(faults) > SHOWN)
        raise TcascadeError(
            f"the Dask cluster cannot run this fit: {'; '.join(faults[:SHOWN])}{more}. "
            "Install there what is installed here, and restart it"
        )
