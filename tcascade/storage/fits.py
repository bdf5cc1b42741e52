"""Saving a fit to a folder and opening it again."""

import json
import os
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import pandas as pd

from tcascade.data.write import write_csv
from tcascade.errors import InputError, PluginError, TcascadeError
from tcascade.models.fitted import Fitted
from tcascade.progress import log
from tcascade.questions import tables
from tcascade.registry.lookup import find
from tcascade.registry.model import Estimate
from tcascade.storage import archive
from tcascade.storage.folder import check_writable, settle, writing
from tcascade.storage.posterior import Deferred, netcdf_bytes, read_netcdf
from tcascade.text.topics import TopicModel

FORMAT_VERSION = 2
FILES = ("fit.json", "fit.npz", "posterior.nc", "edges.csv", "nodes.csv")
SUMMARY, STATE, POSTERIOR, EDGES, NODES = FILES
Folder = str | os.PathLike[str]


def _checksum(path: Path) -> str | None:
    if not path.is_file():
        return None
    crc = 0
    with path.open("rb") as file:
        while block := file.read(2**22):
            crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


def _summary(folder: Path) -> dict[str, Any]:
    """What fit.json holds, if it is a fit's."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except FileNotFoundError, NotADirectoryError:
        raise InputError(f"{folder} is not a saved fit: it has no {SUMMARY}") from None
    except ValueError:
        raise _damaged(folder / SUMMARY) from None
    if not isinstance(summary, dict) or not isinstance(summary.get("format_version"), int):
        raise _damaged(folder / SUMMARY)
    return summary


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing, cut short or changed since it was saved; restore it, or fit again")


def _written_by_a_fit(folder: Path) -> set[str]:
    try:
        return {SUMMARY, *_summary(folder)["files"]} & set(FILES)
    except InputError, KeyError, TypeError:
        pass
    try:  # fit.json is lost or spoiled, but the state has a copy of its list
        return set(archive.read_archive(folder / STATE)["fit"]["files"]) & set(FILES)
    except Exception:
        return set()


def check_destination(folder: Folder, overwrite: bool = False) -> None:
    """Raise now what `save` would raise after the work is done."""
    folder = Path(folder).expanduser()
    check_writable(folder)
    settle(folder)
    ours = _written_by_a_fit(folder)
    for name in FILES:
        if name not in ours and os.path.lexists(folder / name):
            raise InputError(
                f"{folder / name} was not written by a fit and would be lost; choose another --out"
            )
    if ours and not overwrite:
        raise InputError(f"{folder} already holds a fit; give --overwrite to replace it")


def _strict(info: dict[str, Any]) -> dict[str, Any]:
    """As JSON's standard has it: null for NaN and infinity."""
    return json.loads(json.dumps(info, default=archive.plain), parse_constant=lambda _: None)


def _parts(fit: Fitted, summary: dict[str, Any]) -> archive.Parts:
    estimate = fit.estimate
    dimensions = {dim for group in estimate.groups.values() for dims, _ in group.values() for dim in dims}
    contents = {
        "model": repr(fit.model),
        "info": estimate.info,
        "summary": summary,
        "files": [name for name in FILES if name != POSTERIOR or estimate.groups],
        "groups": list(estimate.groups),
        "coords": [name for name in estimate.coords if name in dimensions],
    }
    parts = {
        "fit": contents,
        "cascades": archive.cascades_part(fit.cascades),
        "process": fit.process.arrays(),
    }
    for name, frame in (("candidates", estimate.candidates), ("nodes", estimate.nodes)):
        if frame is not None:
            parts[name] = archive.frame_part(frame)
    return parts | ({"topic_model": fit.topic_model.arrays()} if fit.topic_model else {})


def save(fit: Fitted, folder: Folder, overwrite: bool = False) -> None:
    """Write the fit whole or not at all. Files in `folder` that no fit wrote are left alone."""
    folder = Path(folder).expanduser()
    check_destination(folder, overwrite)
    summary = _strict({"format_version": FORMAT_VERSION} | fit.info)
    try:
        with writing(folder, obsolete=_written_by_a_fit(folder)) as staging:
            write_csv(tables.edges(fit), staging / EDGES)
            write_csv(tables.nodes(fit), staging / NODES)
            archive.write_archive(staging / STATE, _parts(fit, summary))
            if fit.estimate.groups:
                (staging / POSTERIOR).write_bytes(netcdf_bytes(fit.estimate))
            files = {path.name: _checksum(path) for path in sorted(staging.iterdir())}
            _write_summary(staging, summary | {"files": files})
            check_destination(folder, overwrite)  # another fit may have landed meanwhile
    except OSError as error:
        raise OSError(
            error.errno, f"the fit could not be saved: {error.strerror or error}", str(folder)
        ) from None
    _warn_of_stale_report(folder)


def save_checks(fit: Fitted, directory: Folder) -> None:
    """Add `fit.info["checks"]` to the fit that was loaded from `directory`, keeping any edits to its other files."""
    directory = Path(directory).expanduser()
    on_disk = _summary(directory)
    checksums = on_disk.pop("files")
    as_saved = archive.read_archive(_verified(directory, checksums, STATE))["fit"]["summary"]
    edits = {key: value for key, value in on_disk.items() if key not in as_saved or as_saved[key] != value}
    summary = _strict({"format_version": FORMAT_VERSION} | fit.info)
    with writing(directory) as staging:
        archive.write_archive(staging / STATE, _parts(fit, summary))
        checksums[STATE] = _checksum(staging / STATE)
        _write_summary(staging, summary | edits | {"checks": summary["checks"], "files": checksums})
    _warn_of_stale_report(directory)


def _write_summary(directory: Path, summary: dict[str, Any]) -> None:
    (directory / SUMMARY).write_text(
        json.dumps(summary, indent=2, ensure_ascii=False) + "\n", encoding="utf-8"
    )


def _warn_of_stale_report(directory: Path) -> None:
    if (directory / "report.html").exists():
        log.warning("%s is of an earlier fit; `tcascade report` renews it", directory / "report.html")


def _verified(folder: Path, files: dict[str, str], name: str) -> Path:
    if _checksum(folder / name) != files.get(name, ""):
        raise _damaged(folder / name)
    return folder / name


def read(folder: Folder) -> Fitted:
    """What `save` wrote."""
    folder = Path(folder).expanduser()
    settle(folder)
    summary = _summary(folder)
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(
            f"{folder} was saved in a newer format ({summary['format_version']}) than this release reads "
            f"({FORMAT_VERSION}); upgrade tcascade"
        )
    files = summary.pop("files", None)
    if not isinstance(files, dict) or not isinstance(summary.get("model"), str):
        raise _damaged(folder / SUMMARY)
    parts = archive.read_archive(_verified(folder, files, STATE))
    try:
        find("model", summary["model"])
        fit = _restored(parts, folder.resolve(), files)
    except TcascadeError as error:
        raise PluginError(f"{folder} cannot be opened: {error}") from None
    changed = [name for name in (EDGES, NODES) if _checksum(folder / name) != files.get(name)]
    for name in changed + [SUMMARY] * (summary != parts["fit"]["summary"]):
        log.warning("%s was changed after it was saved; the change is ignored", folder / name)
    if POSTERIOR in files and _checksum(folder / POSTERIOR) != files[POSTERIOR]:
        log.warning(
            "%s. Until then, plots and tables that need the draws are left out", _damaged(folder / POSTERIOR)
        )
    return fit


def _restored(parts: archive.Parts, folder: Path, files: dict[str, str]) -> Fitted:
    contents, cascades = parts["fit"], archive.cascades_from(parts["cascades"])
    model = find("model", contents["model"])
    process = model.restore(parts["process"], contents["info"], cascades)
    candidates, nodes = (
        pd.DataFrame(parts[name]) if name in parts else None for name in ("candidates", "nodes")
    )
    draws = cache(lambda: read_netcdf(_verified(folder, files, POSTERIOR).read_bytes()))
    groups: Any = Deferred(contents["groups"], lambda: draws()[0])
    coords: Any = Deferred(contents["coords"], lambda: draws()[1])
    topic_model = TopicModel.restore(parts["topic_model"]) if "topic_model" in parts else None
    estimate = Estimate(process, contents["info"], candidates, nodes, groups, coords)
    return Fitted(cascades, model, estimate, topic_model)
