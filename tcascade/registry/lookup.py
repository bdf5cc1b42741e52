"""Finding components by name, among built-ins and installed plugins alike."""

from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Any

import pluggy

from tcascade.errors import InputError, PluginError
from tcascade.progress import log
from tcascade.registry import hooks

KINDS = ("kernel", "weight", "mapping", "term", "prior", "solver", "model", "recipe")


@dataclass(frozen=True)
class Entry:
    kind: str
    name: str
    package: str
    component: Any

    @property
    def purpose(self) -> str:
        """The first line of its help or docstring."""
        text = self.component.info.help if self.kind == "recipe" else self.component.__doc__
        return text.strip().partition("\n")[0] if isinstance(text, str) else ""


@cache
def _manager() -> tuple[pluggy.PluginManager, dict[str, str]]:
    """The manager, and each plugin's package. Built-ins go first, so that their names cannot be taken."""
    manager, packages = pluggy.PluginManager("tcascade"), {}
    manager.add_hookspecs(hooks)
    points = [
        (point.dist.name if point.dist else point.module, point) for point in entry_points(group="tcascade")
    ]
    for package, point in sorted(points, key=lambda pair: (pair[0] != "tcascade", pair[0], pair[1].name)):
        try:
            plugin = point.load()
            packages[str(manager.register(plugin, f"{package}:{point.name}"))] = package
            for hook in manager.get_hookcallers(plugin) or []:
                if not hook.has_spec():
                    log.warning("Plugin %s has a hook %s, which tcascade never calls", package, hook.name)
        except Exception as error:
            _set_aside(package, f"it failed to load ({type(error).__name__}: {error})")
    return manager, packages


def _set_aside(package: str, reason: str) -> None:
    log.warning("Plugin %s is set aside: %s", package, reason)


def _name(kind: str, component: Any) -> str:
    from tcascade.registry import kernel, model, pairs, prior, solver, term

    bases = {"kernel": kernel.Kernel, "weight": pairs.Weight, "mapping": pairs.Mapping, "model": model.Model}
    bases |= {"term": term.Term, "prior": prior.Prior, "solver": solver.Solver}
    if kind != "recipe" and not (isinstance(component, type) and issubclass(component, bases[kind])):
        raise PluginError(f"{component!r} is not a subclass of tcascade.{bases[kind].__name__}")
    name = component.info.name if kind == "recipe" else component.name
    if not isinstance(name, str) or not name or ":" in name or name == "auto":
        raise PluginError(f"{name!r} cannot name a {kind}")
    return name


@cache
def registered(kind: str) -> dict[str, Entry]:
    """Every component of one kind. Hooks are called one by one, so a broken plugin takes only itself down."""
    manager, packages = _manager()
    found: dict[str, Entry] = {}
    for implementation in getattr(manager.hook, f"tcascade_{kind}s").get_hookimpls():
        package = packages.get(implementation.plugin_name, implementation.plugin_name)
        try:
            entries = [Entry(kind, _name(kind, each), package, each) for each in implementation.function()]
        except Exception as error:
            _set_aside(package, f"its {kind}s could not be listed ({type(error).__name__}: {error})")
            continue
        for entry in entries:
            if found.setdefault(entry.name, entry) is not entry:
                owner = found[entry.name].package
                log.warning(
                    "The %s %r of plugin %s is set aside: %s has that name", kind, entry.name, package, owner
                )
    return found


def find(kind: str, wanted: Any) -> Any:
    """An instance from text such as `power-law:delta=0.5`, from a class, or from an instance."""
    if not isinstance(wanted, str):
        return wanted() if isinstance(wanted, type) else wanted
    name, _, given = (part.strip() for part in wanted.partition(":"))
    if name not in registered(kind):
        known = ", ".join(registered(kind))
        raise InputError(f"there is no {kind} named {name!r}; is its plugin installed? Known: {known}")
    values = {}
    for item in filter(None, given.split(",")):
        key, _, value = item.partition("=")
        try:
            values[key.strip()] = float(value)
        except ValueError:
            raise InputError(f"{kind} {wanted!r}: write each parameter as name=number") from None
    component = registered(kind)[name].component
    return component if kind == "recipe" else component(**values)


def plugins() -> list[Entry]:
    """Every registered component, with the package that it came from."""
    return [entry for kind in KINDS for entry in registered(kind).values()]
