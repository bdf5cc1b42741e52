"""The contract between a model and the rest: a `Model` is fitted to an `Estimate`, which holds a `Process`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from tcascade.errors import InputError
from tcascade.registry.component import Component

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from tcascade.arrays import Array
    from tcascade.data.cascades import Cascades


@dataclass(frozen=True)
class Settings:
    """The options of `tcascade.fit`. None leaves the choice to the model.

    `prior`, `kernel`, `weight`, `mapping` and `solver` are components: a name such as "lomax:scale=2", a class
    or an instance. `penalty` is the group lasso's λ. `terms` are added or kept, and those in `without` are left
    out; `background`, `source_effect`, `virality` and `activity` are switches for the same. `tick` is the step of
    a coarse clock, and `step` the width of a step for models that run in steps. `differences` names the node
    covariates that also enter as the difference within a pair, and `eras` the times at which the network may change.

    `method` is "gibbs", "map", "nuts" or "svi". `tolerance` and `max_iterations` stop an optimiser, and `chains`
    and `draws` size a posterior. Without `draws`, "gibbs" samples until it converges: `target_ess` asks for that
    many effective draws of each scalar, and `time_limit` stops it after that many seconds. `priors` is a
    `PriorConfig`, or a dict of some of its fields. `seed` makes a fit repeatable, `jobs` is the number of threads,
    and `cluster` is the address of a Dask scheduler. `earlier` is the `Process` that `Fit.update` starts from.
    """

    method: str | None = None
    prior: Any = None
    kernel: Any = "auto"
    weight: Any = "exp-dot"
    mapping: Any = "hadamard"
    penalty: float | None = None
    terms: tuple[Any, ...] = ()
    without: tuple[str, ...] = ()
    background: bool | None = None
    source_effect: bool | None = None
    virality: bool | None = None
    activity: bool | None = None
    differences: tuple[str, ...] = ()
    eras: tuple[float, ...] = ()
    tick: float | None = None
    step: float | None = None
    solver: str = "working-set"
    tolerance: float = 1e-7
    max_iterations: int | None = None
    chains: int | None = None
    draws: int | None = None
    seed: int = 0
    jobs: int | None = None
    cluster: str | None = None
    earlier: Any = None
    priors: Any = None
    target_ess: int | None = None
    time_limit: float | None = None


@dataclass(frozen=True)
class Forecast:
    """What becomes of some cascades. Node arrays are (cascades, nodes), and 0 for those already reached."""

    probability: Array  # of being reached within the horizon
    next: Array  # of being the next one reached
    size: Array  # (cascades, 2): a 90% predictive interval for the number newly reached
    low: Array | None = None  # a 90% interval for `probability`, under a posterior
    high: Array | None = None


class Arrivals(NamedTuple):
    """Every way in which some simulated runs got to a node, whether or not it was the first to get there."""

    run: Array
    parent: Array  # the node that passed it on, or -1 if it came from outside
    node: Array
    wait: Array  # since the parent adopted, if it did so in this run, and otherwise since the run began


class Process:
    """A fitted model: what it says about cascades, over the nodes that it was fitted to.

    In `begun`, each cascade is known up to its `end` and may be empty; the horizon counts from there.
    """

    explains: ClassVar[bool] = False
    """It puts adoptions down to edges, so it gives the methods from `parents` to `reach_of`."""

    def log_likelihood(self, cascades: Cascades) -> Array:
        """The log-likelihood of each cascade, given its sources."""
        raise InputError("this model has no likelihood of event times")

    def measure(self) -> str:
        """What `log_likelihood` is a likelihood of. Only fits that agree here can be compared."""
        return type(self).__name__

    def forecast(self, begun: Cascades, horizon: float, rng: np.random.Generator) -> Forecast:
        raise NotImplementedError

    def blended(self, forecast: Forecast, begun: Cascades) -> Forecast:
        """That `forecast` as users get it: itself, or mixed with counting where that predicts better."""
        return forecast

    def simulate(
        self, begun: Cascades, horizon: float, rng: np.random.Generator
    ) -> tuple[Array, Array, Array]:
        """One continuation of each cascade: the new events' cascade, node and time since its start."""
        raise InputError("this model cannot simulate event times")

    def arrivals(self, begun: Cascades, cascade: Array, horizon: float, rng: np.random.Generator) -> Arrivals:
        """Of a continuation for each of the sorted indices in `cascade`, which may repeat."""
        raise InputError("this model cannot say who would pass what on; fit a hazard model, as by default")

    def reads(self, edges_only: bool = False) -> Literal["nothing", "topics", "anything"]:
        """What it can tell of a cascade's content, or what its edges alone can."""
        return "anything"

    def delay_curve(self, cascades: Cascades) -> pd.DataFrame | None:
        """If it has a kernel, by `delay`: the `observed` and the `fitted` hazard, and the `transmissions`."""
        return None

    def groups(self) -> pd.DataFrame | None:
        """The table of `Fit.groups`, if it has latent groups."""
        return None

    def memberships(self) -> Array | None:
        """(nodes, groups): the adoptions that each node owes to each latent group, if it has any."""
        return None

    def origin_odds(
        self, cascades: Cascades, cascade: Array, node: Array, seen: Array, trained: bool
    ) -> Array | None:
        """The log likelihood ratio of each `cascade` if `node` began it, `seen` or not, to its having no known origin.

        `trained` says that these are training cascades. None leaves origins to counting.
        """
        return None

    def era_edges(self) -> pd.DataFrame | None:
        """If its network changes, by `source`, `target` and the start of each `era`: the edge's `probability`,
        its `transmissions` and their `variance`, and the probabilities that it `appeared` and `vanished`."""
        return None

    def parents(self, cascades: Cascades) -> pd.DataFrame:
        """The table of `Fit.parents`."""
        raise NotImplementedError

    def without_edges(self, boost: float) -> Process:
        """A world in which nobody influences anybody in particular, and all else is `boost` times as strong."""
        raise NotImplementedError

    def rate_features(self) -> dict[str, Array]:
        """What each edge has a separate rate for, if anything, with its value in each training cascade."""
        raise NotImplementedError

    def topic_edges(self, weights: Array, feature: int | None) -> pd.DataFrame:
        """Each edge's transmissions in the training cascades with these `weights`, and its rate in `feature`."""
        raise NotImplementedError

    def contrasts(
        self, edges: pd.DataFrame, by_source: bool, weights: Array, features: list[int] | None
    ) -> pd.DataFrame:
        """The table of `Fit.contrast` for these `edges`, or their sources, over node indices.

        `weights` has the two topics' shares of each training cascade, and `features` their own rates, if any.
        """
        raise NotImplementedError

    def best_sources(
        self, question: Cascades, budget: int, horizon: float, allowed: Array, rng: np.random.Generator
    ) -> Array:
        """The `allowed` nodes that would reach most through edges, if they began the one cascade in `question`."""
        raise NotImplementedError

    def reach_of(
        self, question: Cascades, sources: Array, horizon: float, rng: np.random.Generator
    ) -> pd.DataFrame:
        """Likewise, the columns `gain`, `reach` and `alone` of `Fit.influence`, with any intervals."""
        raise NotImplementedError

    def arrays(self) -> dict[str, Array]:
        """All that `Model.restore` needs, as arrays of numbers or of fixed-width text."""
        raise NotImplementedError


def gives(process: Process, method: str) -> bool:
    """Whether it has its own version of an optional method."""
    return getattr(type(process), method) is not getattr(Process, method)


@dataclass
class Estimate:
    """What `Model.fit` returns: the fitted `process`, its `info`, and any tables and posterior draws."""

    process: Process
    info: dict[str, Any]
    """For fit.json: `method`, `prior`, `converged`, `advice`, `parameters`, `chosen` and `dropped`."""
    candidates: pd.DataFrame | None = None
    """Best first: the columns of edges.csv over node indices, and `chosen`."""
    nodes: pd.DataFrame | None = None  # more columns for nodes.csv, a row per node
    groups: dict[str, dict[str, tuple[tuple[str, ...], Array]]] = field(default_factory=dict)
    """For posterior.nc: group, then variable, then its dimensions and values."""
    coords: dict[str, Array] = field(default_factory=dict)


class Model(Component):
    """Any diffusion model. Most plugins subclass `HazardModel` or `GeneralModel`, which supply both methods."""

    needs: ClassVar[frozenset[str]] = frozenset()
    """Among "topics", "preferences", "content" (text or topics) and "graph" (inferred if none is given)."""
    methods: ClassVar[tuple[str, ...]] = ("map",)
    """The first is the default."""
    uses_topics: ClassVar[bool] = False
    """It does not need topics, but gains from them, so they are learned from any text."""
    uses_covariates: ClassVar[bool] = False
    """It reads the cascades' covariates, which any other model refuses."""
    edge_claim: ClassVar[str] = "be real"
    """What an edge's `probability` is of, to complete "these edges are expected to"."""

    def settings_read(self, settings: Settings) -> frozenset[str] | None:
        """The options that a fit with these settings reads: fields of `Settings`, and perhaps "n_topics".

        Any other that the user gives is refused, but for `method`, `seed` and `jobs`. None accepts them all.
        """
        return None

    def fit(self, cascades: Cascades, settings: Settings) -> Estimate:
        raise NotImplementedError

    def planted(
        self, begun: Cascades, pairs: Array, alphas: Callable[[list[str]], Array], kernel: Any, mapping: Any
    ) -> tuple[Process, dict[str, Array]]:
        """With no fit, the process on these (2, edges) `pairs`, and the columns that state its true rates.

        `alphas` gives the rates in the named columns, or a single one if none is named.
        """
        raise InputError(f"{self.name} is not a hazard model: fit it first, and simulate --from that fit")

    def restore(self, arrays: dict[str, Array], info: dict[str, Any], cascades: Cascades) -> Process:
        """The process again, from its `arrays()`, the estimate's `info` and the training cascades."""
        raise NotImplementedError
