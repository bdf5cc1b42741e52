"""The fit that users hold."""

from importlib import import_module
from typing import Any

import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.table import Dialect
from tcascade.errors import InputError
from tcascade.models.fitted import Fitted
from tcascade.questions import tables


def _call(module: str, function: str, *args: Any, **options: Any) -> Any:
    """Each feature loads on first use, so that none pays for the others' imports."""
    return getattr(import_module(f"tcascade.{module}"), function)(*args, **options)


class Fit(Fitted):
    """A fitted model with its training data, as `tcascade.fit` and `tcascade.load` return it.

    Its methods answer the commands of the same names, mostly with data frames, and `info` is what fit.json
    holds. `cascades` is the training data, `model` the model that was given or chosen, `estimate` what fitting
    it returned, and `topic_model` the topics that were learned from any text.
    """

    def __repr__(self) -> str:
        return f"<Fit of {self.model.name}. {self.describe().splitlines()[0]}>"

    def _repr_html_(self) -> str:
        return str(_call("report.notebook", "summary_html", self))

    def describe(self) -> str:
        """What was found, in about ten lines. `info["chosen"]` has what was chosen from the data, and why."""
        return str(_call("workflow.description", "describe", self))

    def edges(
        self,
        top: int | None = None,
        *,
        min_probability: float | None = None,
        fdr: float | None = None,
        topic: str | None = None,
        at: Any = None,
    ) -> pd.DataFrame:
        """The network, best first. `top`, `min_probability` and `fdr` reach past it into the other candidates.

        `fdr` keeps the most edges whose expected share of false ones is at most that, among those at least as
        likely as not, or as `min_probability`. With a `topic`, rates and transmissions are that topic's own, and
        edges are ranked by those transmissions. In a fit with eras, `at` is a time, and gives the network of its era.
        """
        return tables.edges(self, top, min_probability=min_probability, fdr=fdr, topic=topic, at=at)

    def nodes(self, topic: str | None = None, *, at: Any = None) -> pd.DataFrame:
        """Leaders first: each node's events, times a source, and transmissions given and received.

        A hazard fit adds the `rank` by transmissions given, with a 90% interval under a posterior, and
        `earliness`: the mean share of a cascade's other adopters that come later. With a `topic`, only the
        counts are given, weighted by each cascade's share of it, and likewise for the era that holds the time `at`.
        """
        return tables.nodes(self, topic, at)

    def effects(self) -> pd.DataFrame:
        """`on,covariate,mean,low,high`: the effect of one unit of each covariate, with a 90% interval.

        It is on the log odds of an "edge", of a "sender"'s or a "receiver"'s edges, or on the log hazard of "adoption".
        """
        return _call("questions.effects", "effects", self)

    def changes(self, min_probability: float = 0.5) -> pd.DataFrame:
        """`source,target,era,change,probability`: the edges that "appeared" or "vanished" as an era began.

        Only changes of at least `min_probability` are given. In a fit from `update` with no eras, they are the
        changes from the earlier fit, and `era` is empty.
        """
        return _call("questions.eras", "changes", self, min_probability)

    def contrast(self, topic: str, versus: str, *, by: str = "node", top: int | None = None) -> pd.DataFrame:
        """The `ratio` of the rates on one `topic` to those on `versus`, for the `top` clearest rows.

        A row is `by` "node", for its edges together, or by "edge". `low` to `high` is a 90% interval, and
        `probability` is that of a ratio above 1. The rest of the fit is held as it is.
        """
        return _call("questions.contrast", "contrast", self, topic, versus, by, top)

    def groups(self) -> pd.DataFrame:
        """The latent groups of shared taste, largest first: their share of adoptions, members and topic."""
        return tables.groups(self)

    def parents(self, cascades: Any = None) -> pd.DataFrame:
        """Each adoption's likeliest parent, in the given `cascades` or by default in the training ones."""
        return tables.parents(self, cascades)

    def links(self, top: int | None = None, *, known: Any = None, undirected: bool = False) -> pd.DataFrame:
        """The `top` pairs that are likeliest to be connected, whether or not one influences the other.

        `known` is a file or data frame of `source,target` with every link into the targets that it names. With
        it, the table has the other targets' links with their `probability`, and `attrs["precision"]` is its
        cross-validated precision. With `undirected`, each row of `known` holds in both directions.
        """
        return _call("questions.links", "links", self, top, known, Dialect(undirected=undirected))

    def origin(self, cascades: Any, top: int = 5, *, missed: bool = False) -> pd.DataFrame:
        """The `top` nodes that are likeliest to have begun each of the `cascades`, with their probabilities.

        The origin is one of a cascade's first nodes or is not among its events, and with `missed` it is the latter.
        """
        return _call("questions.origin", "origin", self, cascades, top, missed)

    def conform(self, cascades: Any) -> Cascades:
        """New `cascades`, restated over this fit's nodes, in its unit of time and its topics."""
        return _call("questions.conforming", "conform", self, cascades)

    def update(self, cascades: Any, model: Any = "auto", **options: Any) -> Fit:
        """A new fit to `cascades`, which hold this fit's events and more, that starts from this one.

        It has this fit's model and options, but for any `model` and `options` given. Its `changes()` are the edges
        that the new events have added or removed.
        """
        return _call("workflow.updating", "update", self, cascades, model, options)

    def shuffled_edges(self, within: bool = False, seed: int = 0) -> int:
        """How many edges the same options find once nodes are shuffled: a null for the edge count.

        Across cascades, only each node's activity and each cascade's size and times are left. `within` each
        cascade, who takes part together is left too, and only the order is lost. `seed` seeds the shuffle.
        """
        return int(_call("workflow.null", "shuffled_edges", self, within, seed))

    def check(self, *, refits: int = 3, seed: int = 0, jobs: int | None = None) -> pd.DataFrame:
        """`check,verdict,finding`: yes, no or unclear for `influence`, `chains`, `simulation` and `leaders`.

        It fits `refits` data sets simulated with no edges, and the real data under up to four other kernels and
        ticks, on `jobs` threads and from `seed`. The verdicts and their figures go into `info["checks"]`, which
        `save` keeps.
        """
        return _call("workflow.checks.run", "check", self, refits, seed, jobs)

    def predict(self, cascades: Any = None, *, per: str = "node", **options: Any) -> pd.DataFrame:
        """Each node's probability of being reached in `cascades`, which may be a file or data frame of events.

        For one new cascade, give `sources` instead, and perhaps a `message` or a `topic`. The other `options`:
        `horizon` is how far ahead to look, `as_of` is the present, `top` is the number of nodes for each
        cascade, `by` sorts them by "probability" or "next", `blend=False` leaves out counting, and
        `seed` seeds the simulations. With
        `per="cascade"`, the table has each cascade's expected size instead.
        """
        if per not in ("node", "cascade"):
            raise InputError(f"per must be 'node' or 'cascade', not {per!r}")
        return _call("questions.prediction", "predictions", self, cascades, **options)[per == "cascade"]

    def influence(self, budget: int | None = None, **options: Any) -> pd.DataFrame:
        """The `budget` sources, by default 10, that together reach the most nodes.

        The `options`: `sources` judges your own nodes instead, `topic` or `message` is the content, `horizon`
        is how far ahead to look, and `seed` seeds the simulations. With `remove=True` the table is `node,prevented`:
        the nodes to stop so as to cut the spread most, perhaps in `cascades` under way as of the time `as_of`.
        """
        return _call("questions.influence", "influence", self, budget, **options)

    def evaluate(self, **options: Any) -> Any:
        """An `Evaluation` against the `truth` or held-out `events`. `tcascade.evaluate` has the `options`."""
        return _call("evaluation.scoring", "evaluate", self, **options)

    def to_arviz(self, predictive: int | None = None) -> Any:
        """The draws, as ArviZ's own container.

        For a hazard model, the prior and the predictive groups are simulated now: `predictive` draws of each,
        or by default as many as take a few seconds. With 0, there is only what posterior.nc holds.
        """
        more = _call("workflow.predictive", "predictive_groups", self, predictive)
        return _call("storage.posterior", "to_arviz", self.estimate, more)

    def to_networkx(self, **selection: Any) -> Any:
        """A directed graph of the edges that `edges(**selection)` gives."""
        return _call("storage.export", "to_networkx", self, **selection)

    def export(self, path: Any, format: str | None = None, **selection: Any) -> Any:
        """Write `edges(**selection)` to `path`. The `format` is "graphml" or "snap", by default from its ending."""
        return _call("storage.export", "export", self, path, format, **selection)

    def report(self, path: Any) -> Any:
        """Write the report to `path`, as one self-contained HTML page."""
        return _call("report.page", "write_report", self, path)

    def save(self, folder: Any, overwrite: bool = False) -> None:
        """Write the whole fit to `folder`, for `tcascade.load`. Only with `overwrite` is a fit there replaced."""
        _call("storage.fits", "save", self, folder, overwrite)


def load(folder: Any) -> Fit:
    """The fit that `Fit.save` wrote to `folder`. Its posterior draws are read only when they are first used."""
    return Fit(**vars(_call("storage.fits", "read", folder)))
