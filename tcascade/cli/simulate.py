"""`tcascade simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

import tcascade as tc
from tcascade.cli.options import Overwrite, Seed


def simulate(
    out: Annotated[Path, Option(help="The folder to write events.csv, edges.csv and the rest into.")],
    graph: Annotated[
        str | None,
        Option(help="core-periphery (the default), hierarchical, random, or a file of source,target."),
    ] = None,
    nodes: Annotated[int | None, Option(help="The nodes of a Kronecker graph. Default: 512.")] = None,
    edges: Annotated[int | None, Option(help="Its edges. Default: 2.4, 1 or 4 a node, by shape.")] = None,
    cascades: Annotated[int, Option(help="How many cascades.")] = 1000,
    model: Annotated[
        str | None, Option(help="A hazard model. Default: ptc; netrate for a graph of rates.")
    ] = None,
    kernel: Annotated[
        str | None, Option(help="The delay kernel, as in lomax:scale=2. Default: rayleigh.")
    ] = None,
    mapping: Annotated[
        str | None, Option(help="How ptc combines two nodes' preferences. Default: hadamard.")
    ] = None,
    n_topics: Annotated[int | None, Option(help="How many topics. Default: 5.")] = None,
    sharpness: Annotated[
        float | None, Option(help="Draw topic mixes from a Dirichlet: 0.3 gives mostly one topic each.")
    ] = None,
    window: Annotated[float | None, Option(help="How long each cascade is watched. Default: 10.")] = None,
    span: Annotated[
        float | None, Option(min=0, help="Cascades begin at random times from 0 to this.")
    ] = None,
    drop_single: Annotated[
        bool,
        Option("--drop-single", help="Replace cascades that never leave their source; biases rates upward."),
    ] = False,
    text: Annotated[bool, Option("--text", help="Also make up a message for each cascade.")] = False,
    fit: Annotated[
        Path | None, Option("--from", help="Run this fitted model instead, from its own sources and content.")
    ] = None,
    seed: Seed = 0,
    overwrite: Overwrite = False,
) -> None:
    """Simulate cascades on a known network, and save them as ordinary inputs."""
    options = {name: value for name, value in locals().items() if name not in ("out", "overwrite")}
    simulation = tc.simulate(**options | {"fit": fit and tc.load(fit)})
    simulation.save(out, overwrite)
    data = simulation.cascades
    echo(
        f"Wrote {len(data):,} cascades with {len(data.node):,} events, on {len(data.nodes):,} nodes "
        f"and {len(simulation.edges):,} edges, to {out}"
    )
