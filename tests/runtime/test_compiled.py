"""Compiled code is kept between runs, but never past a change to anything that it calls."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import tcascade
from tcascade.hazard.mcmc.precompile import compile_sweep
from tcascade.hazard.mcmc.steps.target_sweep import sweep_target_range

MODULE = "from tcascade.runtime.compiled import compiled\n{}\n@compiled\ndef {}():\n    return {}\n"
PROGRAM = "from tcascade.caller import caller; print(caller(), len(caller.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    installed, package = Path(tcascade.__file__).parent, tmp_path / "tcascade"
    (package / "runtime").mkdir(parents=True)
    (package / "__init__.py").touch()
    for name in ("progress.py", "runtime/compiled.py"):
        shutil.copy(installed / name, package / name)
    return package


def test_a_changed_callee_in_another_file_is_compiled_again(tmp_path, package):
    (package / "caller.py").write_text(MODULE.format("from .callee import callee", "caller", "callee()"))

    def answer_and_cache_hits(value):
        (package / "callee.py").write_text(MODULE.format("", "callee", value))
        return subprocess.check_output([sys.executable, "-c", PROGRAM], cwd=tmp_path, text=True).split()

    assert [answer_and_cache_hits(value) for value in (1, 1, 22)] == [["1", "0"], ["1", "1"], ["22", "0"]]


@pytest.mark.parametrize(("rehearsal", "hits"), [("loop()", "1"), ("1 / 0", "0")])
def test_a_loop_comes_from_the_other_process_unless_that_fails(tmp_path, package, rehearsal, hits):
    (package / "loop.py").write_text(MODULE.format(f"def rehearse():\n    {rehearsal}", "loop", 7))
    program = """
from tcascade.loop import loop, rehearse
from tcascade.runtime.compiled import compile_aside
compile_aside(loop, rehearse)
print(loop(), len(loop.stats.cache_hits))
"""
    assert subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split() == [
        "7",
        hits,
    ]


def test_precompilation_uses_the_signature_of_a_real_fit():
    tcascade.fit(tcascade.simulate(cascades=50).cascades, chains=1, draws=8)
    compile_sweep()
    assert len(sweep_target_range.signatures) == 1
