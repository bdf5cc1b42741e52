"""Which states lead in adopting policies, under which assumptions, and why one state follows another."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tcascade as tc
from tcascade.recipes.extracts import only_with_events
from tcascade.recipes.policy_world import simulate_states
from tcascade.recipes.study import Events, Jobs, Out, Quick, Seed, Study

if TYPE_CHECKING:
    import pandas as pd

LEADERS = 8
ASSUMPTIONS: dict[str, dict[str, Any]] = {  # each allows for one thing more than the last
    "exact-times": {"tick": 0, "background": False},
    "edges-only": {"background": False},
    "no-taste": {"without": "groups"},
    "default": {},
}

app = typer.Typer(
    name="policy-diffusion",
    help="Leaders under each assumption, shared ideology, and the effect of a border.",
    add_completion=False,
)


@app.command(help=app.info.help)
def main(
    out: Out,
    events: Events = None,
    borders: Annotated[
        Path | None, typer.Option(help="source,target: neighbours, in both directions.")
    ] = None,
    covariates: Annotated[Path | None, typer.Option(help="node, perhaps time, then its covariates.")] = None,
    difference: Annotated[
        list[str] | None, typer.Option(help="A covariate whose difference in a pair counts; repeatable.")
    ] = None,
    draws: Annotated[int | None, typer.Option(min=8, help="For each chain, as in fit.")] = None,
    chains: Annotated[int | None, typer.Option(min=1, help="As in fit.")] = None,
    quick: Quick = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    only_with_events(events, borders=borders, covariates=covariates)
    if events is not None and borders is None:
        raise tc.InputError("give --borders: a file of source,target with a row for each pair of neighbours")
    size = {
        "draws": draws or (20 if quick else None),
        "chains": chains or (1 if quick else None),
        "seed": seed,
    }
    files = {"events": events, "borders": borders, "covariates": covariates}
    study = Study(out, "policy-diffusion", **files, difference=difference, **size, quick=quick)
    if events is None or borders is None:
        simulate_states(out / "data", *((24, 300) if quick else (50, 700)), seed)
        events, borders, covariates = (
            out / "data" / f"{name}.csv" for name in ("events", "borders", "states")
        )
    plain = tc.read_cascades(events)
    known = tc.read_cascades(events, pair_covariates=borders, node_covariates=covariates)

    def fitted(name: str, data: tc.Cascades, **options: Any) -> tc.Fit:
        if not (folder := out / "fits" / name).exists():
            typer.echo(f"Fitting {name}", err=True)
            tc.fit(data, jobs=jobs, **size, **options).save(folder)
        return tc.load(folder)

    # First, since it is the one that may refuse its options.
    explained = fitted("covariates", known, differences=difference)
    fits = {name: fitted(name, plain, **options) for name, options in ASSUMPTIONS.items()}
    fits["covariates"] = explained
    networks = study.table("networks", study.step("networks", summaries, fits, tc.read_edges(borders)))
    leaders = study.table("leaders", study.step("leaders", rankings, fits))
    groups = study.table("groups", fits["default"].groups())
    effects = study.table("effects", explained.effects())
    study.figure("effects", tc.plot(explained, "effects"))

    ranks = leaders.astype(str).assign(text=lambda x: x.node + " (" + x.rank_low + "-" + x.rank_high + ")")
    study.show("Networks, and the share of the adoptions that each cause explains", networks.set_index("fit"))
    study.show(
        "Leaders, with the 90% interval of their rank",
        ranks.pivot(index="place", columns="fit", values="text")[list(fits)],
    )
    early = fits["default"].nodes().set_index("node").nlargest(LEADERS, "earliness")
    study.show("The earliest adopters, and their rank in the default fit", early[["earliness", "rank"]])
    if len(groups):
        study.show("Groups of the default fit", groups.set_index("group")[["share", "nodes", "top_nodes"]])
    study.show("Effects, with 90% intervals", effects.set_index(["on", "covariate"]))


def summaries(fits: dict[str, tc.Fit], borders: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """`on_border` is the share of a fit's edges that join neighbours, and `by_chance` that of all pairs."""
    for name, fit in fits.items():
        edges, nodes, shares = fit.edges(), set(fit.cascades.nodes), fit.info["shares"]
        pairs = zip(borders.source, borders.target, strict=True)
        neighbours = {(a, b) for a, b in pairs if a != b and {a, b} <= nodes}
        shared = neighbours & set(zip(edges.source, edges.target, strict=True))
        yield {
            "fit": name,
            "edges": len(edges),
            "on_border": len(shared) / len(edges) if len(edges) else float("nan"),
            "by_chance": len(neighbours) / (len(nodes) * (len(nodes) - 1)),
            "network": shares["edges"],
            **{cause: shares.get(cause, 0.0) for cause in ("groups", "crowd", "shocks", "background")},
            "converged": fit.info["converged"],
        }


def rankings(fits: dict[str, tc.Fit]) -> pd.DataFrame:
    import pandas as pd

    columns = ["node", "given", "rank_low", "rank_high", "earliness"]
    best = {name: fit.nodes()[columns][:LEADERS].rename(lambda k: k + 1) for name, fit in fits.items()}
    return pd.concat(best, names=["fit", "place"]).reset_index()
