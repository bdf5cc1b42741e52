"""Whatever goes wrong, the folder holds one whole fit and the user's own files, or the error says why not."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import tcascade as tc
from tcascade.storage.fits import check_destination

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and resource limits")


def contents(folder, pattern="*"):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.glob(pattern)}


def edit_summary(folder, **changes):
    path = folder / "fit.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes))


def killed_saves(new, old, out):
    command = [sys.executable, Path(__file__).with_name("killed_saves.py"), new, old, out]
    count = int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    assert count > 15
    return [out / f"{step:03}" for step in range(count)]


@posix
def test_a_kill_at_each_stage_leaves_the_old_fit_or_the_new(fit, other, saved, tmp_path):
    other.save(tmp_path / "old")
    (tmp_path / "old" / "notes.txt").write_text("mine")
    outcomes = []
    for folder in killed_saves(saved, tmp_path / "old", tmp_path / "out"):
        tc.load(folder)
        wholes = [contents(tmp_path / "old"), contents(saved) | {"notes.txt": b"mine"}]
        outcomes.append(wholes.index(contents(folder, "[!.]*")))
        fit.save(folder, overwrite=True)
        assert contents(folder).keys() == wholes[1].keys()
    assert outcomes == sorted(outcomes) and set(outcomes) == {0, 1}


@posix
def test_a_killed_first_save_leaves_no_folder_or_a_whole_one(saved, tmp_path):
    folders = killed_saves(saved, tmp_path / "none", tmp_path / "out")
    assert not folders[5].exists() and folders[-1].exists()
    assert all(contents(folder) == contents(saved) for folder in folders if folder.exists())


@posix
@pytest.mark.parametrize("room", [0, 1000, 60_000])
def test_running_out_of_room_leaves_the_old_fit(other, saved, room):
    import resource

    before, limits = contents(saved), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match="could not be saved"):
            other.save(saved, overwrite=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert contents(saved) == before


def test_an_earlier_fit_needs_overwrite(other, saved):
    before = contents(saved)
    with pytest.raises(tc.InputError, match="`overwrite=True`"):
        other.save(saved)
    with pytest.raises(tc.InputError, match="not a folder"):
        check_destination(saved / "edges.csv" / "out")
    assert contents(saved) == before


@pytest.mark.parametrize("name", ["edges.csv", "fit.json", "fit.npz", "posterior.nc"])
def test_overwrite_refuses_to_replace_the_users_own_file(fit, tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(tc.InputError, match=f"{name} was not written by a fit"):
        fit.save(tmp_path, overwrite=True)
    assert contents(tmp_path) == {name: b"{}"}


def test_overwrite_trusts_no_other_name_in_fit_json(fit, saved, monkeypatch):
    (saved / "notes.txt").write_text("mine")
    edit_summary(saved, files=dict.fromkeys(["notes.txt", "edges.csv", "nodes.csv", "fit.npz"], ""))
    monkeypatch.chdir(saved)
    fit.save(".", overwrite=True)
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["fit.json", "fit.npz", "posterior.nc"])
@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: data[:-9] + b"x" * 9])
def test_damage_is_named_and_can_be_overwritten(fit, other, tmp_path, name, damage):
    other.save(tmp_path)
    (tmp_path / name).write_bytes(damage((tmp_path / name).read_bytes()))
    with pytest.raises(tc.InputError, match=f"{name} is missing, cut short or changed"):
        tc.load(tmp_path).estimate.groups["posterior"]
    fit.save(tmp_path, overwrite=True)
    assert not tc.load(tmp_path).estimate.groups


def test_edited_tables_change_no_result_and_are_reported(fit, saved, caplog):
    (saved / "edges.csv").write_text("source,target\n")
    edit_summary(saved, converged="perhaps")
    loaded = tc.load(saved)
    assert loaded.edges().equals(fit.edges()) and loaded.info["converged"] is True
    assert "edges.csv was changed" in caplog.text and "fit.json was changed" in caplog.text


def test_a_newer_format_and_no_fit_at_all(saved):
    edit_summary(saved, format_version=3)
    with pytest.raises(tc.InputError, match=r"newer format.*upgrade"):
        tc.load(saved)
    with pytest.raises(tc.InputError, match="not a saved fit"):
        tc.load(saved.parent)


@pytest.mark.parametrize("kind", ["model", "kernel"])
def test_a_missing_plugin_is_named(fit, tmp_path, kind):
    replace(fit, estimate=replace(fit.estimate, info=fit.info | {kind: "gone"})).save(tmp_path)
    with pytest.raises(tc.PluginError, match=f"no {kind} named 'gone'; is its plugin installed"):
        tc.load(tmp_path)


def test_truncated_draws_are_reported_on_loading(other, tmp_path, caplog):
    other.save(tmp_path)
    tc.load(tmp_path)
    assert not caplog.text
    (tmp_path / "posterior.nc").write_bytes((tmp_path / "posterior.nc").read_bytes()[:100])
    tc.load(tmp_path)
    assert "posterior.nc is missing, cut short" in caplog.text
