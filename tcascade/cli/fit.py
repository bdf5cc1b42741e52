"""`tcascade fit`."""

import shlex
import sys
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option, echo

import tcascade as tc
from tcascade.cli import inputs
from tcascade.progress import log


def _model(help: str, *names: str, metavar: str | None = "NAME") -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="The model")


def _switch(name: str, help: str) -> Any:
    return _model(help, f"--{name}/--no-{name}", metavar=None)


def _method(help: str, metavar: str = "N") -> Any:
    return Option(help=help, metavar=metavar, rich_help_panel="The method")


@inputs.reads(inputs.CONTENT, inputs.NETWORK, inputs.WATCHING, inputs.UNIT)
def fit(
    events: inputs.Events,
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the fit.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace an earlier fit in DIR.")] = False,
    earlier: Annotated[
        Path | None,
        Option(
            "--from", metavar="DIR", help="Start from this fit to some of the same events, with its options."
        ),
    ] = None,
    null: Annotated[bool, Option("--null", help="Also count the edges found on shuffled data.")] = False,
    model: Annotated[
        str, _model("netrate, monet, topic-cascade, wtc, ptc, ruc, druc, ic, asic, reach, or a plugin's.")
    ] = "auto",
    kernel: Annotated[
        str | None,
        _model("power-weibull (the default), exponential, rayleigh, lomax and others, as in lomax:scale=2."),
    ] = None,
    weight: Annotated[str | None, _model("For monet and wtc: exp-dot (the default), dot or cosine.")] = None,
    mapping: Annotated[
        str | None, _model("For ptc: hadamard (the default), geometric-mean or minimum.")
    ] = None,
    n_topics: Annotated[int | None, _model("How many topics to learn from --text.", metavar="K")] = None,
    terms: Annotated[
        list[str] | None,
        _model("A term of the hazard to keep or add; `tcascade plugins` lists them.", "--term"),
    ] = None,
    without: Annotated[list[str] | None, _model("A term to leave out, such as groups or origins.")] = None,
    background: Annotated[
        bool | None, _switch("background", "Adoption with no parent: all terms but the three below.")
    ] = None,
    source_effect: Annotated[
        bool | None, _switch("source-effect", "Starting counts for more than passing on.")
    ] = None,
    virality: Annotated[bool | None, _switch("virality", "Cascades differ in how catching they are.")] = None,
    activity: Annotated[bool | None, _switch("activity", "Nodes are more active in some periods.")] = None,
    differences: Annotated[
        list[str] | None,
        _model(
            "A node covariate whose difference within a pair bears on its edge.",
            "--difference",
            metavar="COLUMN",
        ),
    ] = None,
    eras: Annotated[
        str | None, _model("The times at which the network may change.", metavar="T[,T...]")
    ] = None,
    tick: Annotated[
        str | None, _model("The step of a coarse clock, as in 1d; 0 takes times as exact.", metavar="T")
    ] = None,
    step: Annotated[
        str | None, _model("For models in steps: their width. Default: deciles of the delays.", metavar="T")
    ] = None,
    method: Annotated[
        str | None, _method("gibbs (the default for hazard models), map, nuts or svi.", "NAME")
    ] = None,
    prior: Annotated[str | None, _method("spike-slab, horseshoe or group-lasso.", "NAME")] = None,
    priors: Annotated[
        str | None, _method("Numbers of the priors, as in edges_per_node=5,median_rate=0.1.", "NAME=X,...")
    ] = None,
    penalty: Annotated[
        float | None, _method("The papers' exact objective, with every non-zero edge kept.", "λ")
    ] = None,
    solver: Annotated[
        str | None, _method("For map: working-set, or the paper's block-gradient.", "NAME")
    ] = None,
    tolerance: Annotated[
        float | None, _method("For map: the duality gap to stop at, for each event.", "GAP")
    ] = None,
    max_iterations: Annotated[int | None, _method("For map and svi.")] = None,
    chains: Annotated[int | None, _method("Default: 2.")] = None,
    draws: Annotated[
        int | None, _method("For each chain. Default: until converged for gibbs, else 500.")
    ] = None,
    target_ess: Annotated[
        int | None, _method("For gibbs: sample until each scalar has N effective draws.")
    ] = None,
    time_limit: Annotated[
        str | None, _method("For gibbs: stop sampling after this long, as in 90s or 5min.", "DURATION")
    ] = None,
    seed: Annotated[int | None, _method("The random seed. Default: 0.")] = None,
    jobs: Annotated[int | None, _method("Threads. Default: every core.")] = None,
    cluster: Annotated[str | None, _method("A Dask scheduler, for map and gibbs.", "ADDRESS")] = None,
    **reading: Any,
) -> None:
    """Infer who influences whom. The defaults allow for shared taste, speed and rhythm."""
    given = dict(locals())
    from tcascade.storage.fits import check_destination

    check_destination(out, overwrite)
    cascades = tc.read_cascades(events, **reading)
    log.info("%s", cascades.describe())
    options = {each.name: given[each.name] for each in fields(tc.Settings) if each.name != "earlier"}
    result = (tc.fit if earlier is None else tc.load(earlier).update)(
        cascades, model, n_topics=n_topics, **options
    )
    result.info["command"] = _command()
    if null:
        log.info("Fitting again on shuffled data")
        result.info["shuffled_edges"] = {
            way: result.shuffled_edges(way == "within", seed or 0) for way in ("across", "within")
        }
    result.save(out, overwrite)
    echo(result.describe())
    log.info("Saved in %s", out)


def _command() -> str:
    """The command as typed, less what would tell a report's readers about this machine."""
    words = [
        part for word in sys.argv[1:] for part in (word.split("=", 1) if word.startswith("--") else [word])
    ]
    private = {at + step for at, word in enumerate(words) if word == "--cluster" for step in (0, 1)}
    shown = (
        Path(word).name if Path(word).is_absolute() else word
        for at, word in enumerate(words)
        if at not in private
    )
    return shlex.join(["tcascade", *shown])
