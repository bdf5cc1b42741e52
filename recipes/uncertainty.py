"""How far to trust a posterior: diagnostics, predictive checks, calibration, and kernels compared by LOO."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any

import typer

import tcascade as tc
from tcascade.recipes.extracts import only_with_events
from tcascade.recipes.figures import panels
from tcascade.recipes.study import Events, Jobs, Out, Quick, Seed, Study, TimeUnit, Truth

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

KERNELS = ["exponential", "rayleigh", "lomax"]
BINS = [0, 0.02, 0.1, 0.3, 0.5, 0.7, 0.9, 0.98, 1]


app = typer.Typer(
    name="uncertainty",
    help="A posterior under ArviZ: diagnostics, checks, calibration and LOO.",
    add_completion=False,
)


@app.command(help=app.info.help)
def main(
    out: Out,
    events: Events = None,
    truth: Truth = None,
    time_unit: TimeUnit = None,
    window: Annotated[str | None, typer.Option(help="How long each cascade was watched.")] = None,
    kernel: Annotated[list[str] | None, typer.Option(help="A kernel to compare; repeatable.")] = None,
    draws: Annotated[int | None, typer.Option(min=50, help="A chain's: 250, or 160 with --quick.")] = None,
    quick: Quick = False,
    seed: Seed = 0,
    jobs: Jobs = None,
) -> None:
    only_with_events(events, truth=truth, time_unit=time_unit, window=window)
    if events is None:
        size = {"nodes": 32, "cascades": 300} if quick else {"nodes": 512, "cascades": 2000}
        world = tc.simulate(**size, model="netrate", kernel="rayleigh", window=1.5, seed=seed)
        data, edges = world.cascades, world.edges
    else:
        data = tc.read_cascades(events, time_unit=time_unit, window=window)
        edges = None if truth is None else tc.read_edges(truth)
    kernels, draws = list(dict.fromkeys(kernel or KERNELS)), draws or (160 if quick else 250)
    if len(kernels) < 2:
        raise tc.InputError("give --kernel at least twice, so that there is something to compare")
    files = {"events": events, "truth": truth, "time_unit": time_unit, "window": window}
    study = Study(out, "uncertainty", **files, kernels=kernels, draws=draws, quick=quick, seed=seed)
    training, test = tc.folds(data, 5, seed=seed)[0]

    @cache
    def fitted(kernel: str) -> tc.Fit:
        folder = out / "fits" / f"{kernels.index(kernel) + 1}-{kernel.partition(':')[0]}"
        if not folder.exists():
            # With a background every kernel explains the same events, so their likelihoods can be compared.
            options = {
                "kernel": kernel,
                "background": True,
                "chains": 4,
                "draws": draws,
                "seed": seed,
                "jobs": jobs,
            }
            tc.fit(training, "netrate", **options).save(folder)
        return tc.load(folder)

    ranking = study.table(
        "kernels", study.step("kernels", loo, {each: fitted(each) for each in kernels}, test)
    )
    best = fitted(ranking.kernel[0])
    mixing = study.table("diagnostics", study.step("diagnostics", diagnostics, best))
    checks = study.table("checks", study.step("checks", predictive_checks, best, 40 if quick else 200, seed))
    claims = study.table("calibration", study.step("calibration", calibration, best, test, edges, seed))

    study.figure("uncertainty", overview(ranking, mixing, claims))
    for kind in ("checks", "traces"):
        study.figure(kind, tc.plot(best, kind))
    study.show("Kernels, best first by LOO", ranking.set_index("kernel").T)
    study.show("Mixing", mixing[["r_hat", "ess_bulk", "ess_tail"]].describe().loc[["min", "50%", "max"]])
    study.show("Posterior predictive checks", checks.set_index("statistic"))
    study.show("Calibration", claims.set_index("claim"))


def loo(fits: dict[str, tc.Fit], test: tc.Cascades) -> pd.DataFrame:
    """PSIS-LOO over training cascades, beside the likelihood of cascades that were really left out."""
    import pandas as pd

    each = {name: pointwise_loo(fit) for name, fit in fits.items()}
    pointwise = pd.DataFrame({name: result.elpd for name, result in each.items()})
    gaps = pointwise.sub(pointwise[pointwise.sum().idxmax()], axis=0)
    held = tc.compare(fits, test)
    columns = {
        "loo": pointwise.mean(),
        "loo_difference": gaps.mean(),
        "loo_difference_se": gaps.sem(),
        "unreliable_share": {name: result.unreliable.mean() for name, result in each.items()},
        "held_out": held.log_likelihood,
        "held_out_difference": held.difference,
        "held_out_difference_se": held.difference_se,
        "converged": {name: fit.info["converged"] for name, fit in fits.items()},
    }
    return pd.DataFrame(columns).sort_values("loo", ascending=False).rename_axis("kernel").reset_index()


def pointwise_loo(fit: tc.Fit) -> pd.DataFrame:
    import arviz_stats
    import pandas as pd

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")  # the table counts those cascades
        result = arviz_stats.loo(fit.to_arviz(predictive=0), pointwise=True)
    return pd.DataFrame({"elpd": result.elpd_i.values, "unreliable": result.pareto_k.values > result.good_k})


def diagnostics(fit: tc.Fit) -> pd.DataFrame:
    import arviz_stats
    import numpy as np

    with np.errstate(
        invalid="ignore"
    ):  # a quantity that never moved, such as an idle term's events, has no R-hat
        summary = arviz_stats.summary(fit.to_arviz(predictive=0), round_to="none")
    return summary.rename_axis("variable").reset_index()


def predictive_checks(fit: tc.Fit, replicas: int, seed: int) -> pd.DataFrame:
    """Statistics of the data, and their 90% range over data sets that the posterior simulates."""
    import pandas as pd

    def statistics(data: tc.Cascades) -> dict[str, float]:
        sizes, times = pd.Series(data.sizes), pd.Series(data.time[~data.is_source])
        return {
            "mean size": sizes.mean(),
            "90th percentile of size": sizes.quantile(0.9),
            "share of size 1": (sizes == 1).mean(),
            "median time": times.median(),
            "90th percentile of time": times.quantile(0.9),
        }

    observed = pd.Series(statistics(fit.cascades.until(fit.info["window"] or float("inf"))))
    runs = (tc.simulate(fit=fit, cascades=len(fit.cascades), seed=seed + k) for k in range(replicas))
    again = pd.DataFrame(statistics(run.cascades) for run in runs)
    columns = {"observed": observed, "low": again.quantile(0.05), "high": again.quantile(0.95)}
    columns["p_value"] = (again > observed).mean() + (again == observed).mean() / 2
    return pd.DataFrame(columns).rename_axis("statistic").reset_index()


def calibration(
    fit: tc.Fit, test: tc.Cascades, truth: pd.DataFrame | None, seed: int
) -> Iterator[dict[str, Any]]:
    """How often each kind of claim comes true, by the probability claimed."""
    import pandas as pd

    def row(claim: str, cases: int, claimed: float, observed: float) -> dict[str, Any]:
        return {"claim": claim, "cases": cases, "claimed": claimed, "observed": observed}

    result = fit.evaluate(events=test, next_events=0, seed=seed)
    for part in result.calibration[result.calibration.method == fit.model.name].itertuples():
        yield row("node is reached", part.pairs, part.predicted, part.observed)
    covered = result.by_cascade.size_covered.dropna()
    yield row("size is in its interval", len(covered), 0.9, covered.mean())
    if truth is None:
        return
    truth = truth.drop_duplicates(["source", "target"]).filter(["source", "target", "rate"])
    edges = fit.edges(min_probability=0).merge(
        truth.assign(real=1), "left", ["source", "target"], suffixes=("", "_true")
    )
    for _, part in edges.groupby(pd.cut(edges.probability, BINS), observed=True):
        yield row("edge exists", len(part), part.probability.mean(), part.real.fillna(0).mean())
    if "rate" in truth:
        found = edges[(edges.probability > 0.5) & edges.real.notna()]
        inside = found.rate_true.between(found.rate_low, found.rate_high)
        yield row("rate is in its interval", len(found), 0.9, inside.mean())


def overview(ranking: pd.DataFrame, mixing: pd.DataFrame, claims: pd.DataFrame) -> Figure:
    figure, ((kernels, chains, calibrated),) = panels(1, 3)
    for shift, column, label in ((-0.1, "loo_difference", "LOO"), (0.1, "held_out_difference", "held out")):
        errors = 2 * ranking[f"{column}_se"]
        kernels.errorbar(ranking[column], ranking.index + shift, xerr=errors, fmt="o", label=label)
    kernels.set_yticks(ranking.index, ranking.kernel)
    kernels.set(title="Kernels against the best", xlabel="log-likelihood a cascade, ± 2 errors")
    kernels.margins(y=0.3)
    kernels.invert_yaxis()
    kernels.legend(fontsize=8, loc="upper left")
    chains.scatter(mixing.ess_bulk, mixing.r_hat, s=8, alpha=0.5)
    chains.set(title="Mixing of each variable", xlabel="effective sample size", ylabel="R-hat")
    calibrated.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    for claim, part in claims.groupby("claim"):
        calibrated.plot(part.claimed, part.observed, marker="o", fillstyle="none", label=claim)
    calibrated.set(title="Calibration", xlabel="claimed probability", ylabel="share that came true")
    calibrated.legend(fontsize=8)
    return figure
