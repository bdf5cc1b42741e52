"""The command line as a user meets it: in a process of its own."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hazard_support import small_network

import tcascade as tc

COMMAND = [sys.executable, "-m", "tcascade"]
EXACT = ["--model", "netrate", "--kernel", "rayleigh", "--penalty", "0.1"]


def run(*arguments, **options):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, check=False, **options
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cli")
    small_network(nodes=16, edges=30).save(folder)
    done = run("fit", folder / "events.csv", "--out", folder / "fit", "--null")
    assert done.returncode == 0, done.stderr
    assert "Read " in done.stderr
    assert done.stdout.startswith("The fit finds ")
    assert "shuffled" in done.stdout
    return folder


def test_help_loads_nothing_heavy():
    program = "import sys, tcascade.cli.main; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pandas", "numba", "jax", "scipy"} & set(loaded)


def test_map_needs_no_jax(folder):
    program = "import sys, tcascade as tc; tc.fit(sys.argv[1], kernel='lomax:scale=1', penalty=1); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", program, folder / "events.csv"], capture_output=True, text=True, check=True
    )
    assert not {"jax", "numpyro", "sklearn", "arviz"} & set(done.stdout.split())


def test_tables_are_printed_as_saved(folder):
    assert run("edges", folder / "fit").stdout == (folder / "fit" / "edges.csv").read_text()
    assert len(pd.read_csv(io.StringIO(run("nodes", folder / "fit", "--top", 3).stdout))) == 3
    assert "cascade,node,delay,parent,probability" in run("parents", folder / "fit").stdout


def test_the_record_holds_no_path_of_this_machine(folder):
    info = json.loads((folder / "fit" / "fit.json").read_text())
    assert info["command"] == "tcascade fit events.csv --out fit --null"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["fit", "missing.csv", "--out", "fit", "--overwrite"], "missing.csv"),
        (["fit", "bad.csv", "--out", "fit", "--overwrite"], "soon"),
        (["fit", "events.csv", "--out", "fit"], "--overwrite"),
        (["fit", "events.csv", "--out", "fit", "--overwrite", "--model", "ptc"], "needs topics"),
        (["edges", "fit", "--fdr", "2"], "between 0 and 1"),
        (["predict", "fit", "--source", "n01", "--cascade-covariates", "bad.csv"], "describe EVENTS"),
        (["edges", "nowhere"], "not a saved fit"),
        (["recipe", "nothing"], "no recipe named"),
    ],
)
def test_bad_input_gets_one_line_and_loses_nothing(folder, arguments, message):
    (folder / "bad.csv").write_text("cascade,node,time\n1,a,0\n1,b,soon\n2,a,1\n")
    before = {path.name: path.read_bytes() for path in (folder / "fit").iterdir()}
    done = run("--quiet", *arguments, cwd=folder)
    assert done.returncode == 1
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert before == {path.name: path.read_bytes() for path in (folder / "fit").iterdir()}


@pytest.fixture
def interruptible():
    """A background job starts with SIGINT ignored, and a child would inherit that. It inherits no handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_does_not_wait_for_a_compiled_loop(folder, tmp_path, interruptible):
    """The sampler is given far more work than the test waits for."""
    rng = np.random.default_rng(0)
    dense = pd.DataFrame(
        {
            "cascade": np.repeat(np.arange(600), 20),
            "node": np.tile(np.arange(20), 600),
            "time": rng.random(12000),
        }
    )
    dense.to_csv(tmp_path / "events.csv", index=False)
    options = ["--kernel", "rayleigh", "--no-background", "--draws", "100000", "--out", tmp_path / "fit"]
    with subprocess.Popen(
        [*COMMAND, "fit", tmp_path / "events.csv", *options], stderr=subprocess.PIPE, text=True
    ) as child:
        try:
            next(line for line in child.stderr if line.startswith("Sampling"))
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.wait(20) == 130
            assert "Traceback" not in child.stderr.read()
        finally:
            child.kill()
    assert not (tmp_path / "fit").exists()


def test_an_install_where_no_cache_can_be_written(tmp_path):
    """Files stand where the cache folders would go, which stops even root."""
    shutil.copytree(
        Path(tc.__file__).parent, tmp_path / "tcascade", ignore=shutil.ignore_patterns("__pycache__")
    )
    for package in [path.parent for path in tmp_path.rglob("__init__.py")]:
        (package / "__pycache__").touch()
    (tmp_path / "home").touch()
    env = {
        name: value for name, value in os.environ.items() if name not in ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    }
    done = run(
        "simulate",
        "--cascades",
        "5",
        "--out",
        "data",
        cwd=tmp_path,
        env=env | {"HOME": str(tmp_path / "home")},
    )
    assert done.returncode == 0, done.stderr
    assert "Compiling" in done.stderr
    assert not list(tmp_path.rglob("*.nbi"))
    assert len(tc.read_cascades(tmp_path / "data" / "events.csv")) >= 5
