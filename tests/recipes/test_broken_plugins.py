"""Faulty packages are installed side by side, and the real command is run among them."""

import os
import subprocess
import sys

import pytest

import tcascade as tc

KERNEL = """
import tcascade as tc

class Mine(tc.Kernel):
    name = {name!r}

    def cumulative_hazard(self, delay):
        return {formula}

@tc.hookimpl
def tcascade_kernels():
    return [Mine]
"""
PACKAGES = {
    "unloadable": "import a_module_that_is_not_there",
    "copycat": KERNEL.format(name="rayleigh", formula="-delay"),
    "falling": KERNEL.format(name="downhill", formula="-delay"),
    "raising": "import tcascade as tc\n@tc.hookimpl\ndef tcascade_recipes():\n    raise RuntimeError('oops')",
    "sound": KERNEL.format(name="quadratic", formula="delay**2 / 2"),
}


@pytest.fixture(scope="module")
def command(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    for name, source in PACKAGES.items():
        (site / f"{name}.py").write_text(source)
        (record := site / f"{name}-1.dist-info").mkdir()
        (record / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n")
        (record / "entry_points.txt").write_text(f"[tcascade]\n{name} = {name}\n")
    tc.simulate(nodes=16, cascades=60, model="netrate", window=2).save(site)
    path = os.pathsep.join(filter(None, [str(site), os.environ.get("PYTHONPATH")]))

    def run(*arguments):
        line, environment = [sys.executable, "-m", "tcascade", *arguments], os.environ | {"PYTHONPATH": path}
        return subprocess.run(line, cwd=site, env=environment, capture_output=True, text=True)

    return run


def test_each_fault_is_named_and_the_rest_is_listed(command):
    result = command("plugins")
    assert result.returncode == 0 and "Traceback" not in result.stderr
    assert "unloadable is set aside: it failed to load (ModuleNotFoundError" in result.stderr
    assert "'rayleigh' of plugin copycat is set aside: tcascade has that name" in result.stderr
    assert "raising is set aside: its recipes could not be listed (RuntimeError: oops)" in result.stderr
    packages = {tuple(line.split()[:2]): line.split()[2] for line in result.stdout.splitlines()}
    assert packages["kernel", "quadratic"] == "sound"
    assert packages["kernel", "rayleigh"] == packages["recipe", "synthetic"] == "tcascade"


def test_fits_with_other_kernels_still_work(command):
    for kernel in ("rayleigh", "quadratic"):
        result = command("fit", "events.csv", "--kernel", kernel, "--penalty", "0.1", "--out", kernel)
        assert result.returncode == 0, result.stderr
    built_in, plugged = (command("edges", kernel).stdout.splitlines() for kernel in ("rayleigh", "quadratic"))
    assert len(built_in) > 10
    assert {tuple(row.split(",")[:2]) for row in built_in} == {tuple(row.split(",")[:2]) for row in plugged}


def test_a_negative_hazard_is_refused_by_name(command):
    result = command("fit", "events.csv", "--kernel", "downhill", "--out", "refused")
    assert result.returncode == 1 and "Traceback" not in result.stderr
    last = result.stderr.splitlines()[-1]
    assert last.startswith("Error: kernel downhill") and "never negative" in last
