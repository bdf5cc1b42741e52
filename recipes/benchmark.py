"""Time and peak memory of every feature, through the command line and the API, and beside other tools."""

import json
import os
import secrets
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from multiprocessing import get_context
from pathlib import Path
from typing import Annotated, Any

import typer

from tcascade.recipes.study import Out, Quick, Study

app = typer.Typer(name="benchmark", help="Time every feature, beside other tools.", add_completion=False)

FACTOR = 10


def _measured(command: list[str], folder: Path) -> tuple[float, float, str]:
    """A process of its own for each case, so that its peak memory is its own: seconds, GB and its output."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise typer.Exit(1)
    return (
        time.perf_counter() - start,
        usage.ru_maxrss / 2 ** (30 if sys.platform == "darwin" else 20),
        output,
    )


def _apart(work: Any, *arguments: Any) -> Any:
    """A child's peak memory starts from its parent's, so the parent must stay small."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def _case(kind: str, name: str, folder: Path) -> list[dict[str, Any]]:
    from tcascade.recipes.benchmark_features import FEATURES

    if kind == "cli":
        command = [sys.executable, "-m", "tcascade", "--quiet", *str(FEATURES[name].command).split()]
        seconds, gigabytes, _ = _measured(command, folder)
        return [{"seconds": seconds, "gigabytes": gigabytes}]
    module = "benchmark_features" if kind == "api" else "benchmark_rivals"
    _, gigabytes, output = _measured([sys.executable, "-m", f"tcascade.recipes.{module}", name], folder)
    return [row | {"gigabytes": gigabytes} for row in json.loads(output.splitlines()[-1])]


@app.command(help=app.info.help)
def main(
    out: Out,
    quick: Quick = False,
    only: Annotated[str, typer.Option(metavar="TEXT", help="Only the cases whose name holds this.")] = "",
    seed: Annotated[int | None, typer.Option(min=0, help="Random seed; by default a fresh one.")] = None,
) -> None:
    from tcascade.recipes.benchmark_features import FEATURES, QUICK, write_data
    from tcascade.recipes.benchmark_rivals import RIVALS

    study = Study(out, "benchmark", quick=quick, seed=seed)
    seed = int(
        study.step("seed", lambda: {"seed": [secrets.randbelow(10**9) if seed is None else seed]}).seed[0]
    )
    sizes = {"small": 1} if quick else {"small": 1, "large": FACTOR}
    data = {
        size: study.step(f"data {size}", _apart, write_data, out / size, factor, seed, quick)
        for size, factor in ({"warm": 0} | sizes).items()
    }
    study.show("Data", study.table("data", *(data[size].assign(size=size, seed=seed) for size in sizes)))
    features = [
        study.step(f"{name} {size} {way}", _case, way, name, out / size).assign(
            feature=name, size=size, way=way
        )
        for name, size, way in product(QUICK if quick else FEATURES, sizes, ("api", "cli"))
        if only in name and (way == "api" or FEATURES[name].command)
    ]
    if features:
        table = study.table("features", *features)
        study.show(
            "Features", table.pivot_table(["seconds", "gigabytes"], "feature", ["size", "way"], sort=False)
        )
    names = [name for name in (["threads"] if quick else RIVALS) if only in name]
    if rivals := [
        study.step(name, _case, "rival", name, out / "small").drop(columns="gigabytes") for name in names
    ]:
        study.show("Beside other tools", study.table("rivals", *rivals))
