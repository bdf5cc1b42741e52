"""The user's covariates as the columns of regressions, on a common scale so that one prior suits them all."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.data.covariates import Covariates
from tcascade.data.table import brief
from tcascade.errors import InputError

MOST_LEVELS = 30
SAMPLED_PAIRS = 20_000
REMEDY = "leave it out with --ignore-column"


class Columns(NamedTuple):
    names: list[str]
    values: Array  # (..., F), less the `centre` and over the `scale`
    centre: Array
    scale: Array

    @classmethod
    def of(cls, columns: dict[str, Array], rows: tuple[int, ...]) -> Self:
        values = np.stack([*columns.values(), np.zeros(rows)], -1)[..., :-1]
        centre, scale = (np.array([of(each) for each in columns.values()]) for of in (np.mean, _scale))
        return cls(list(columns), (values - centre) / scale, centre, scale)


@dataclass(frozen=True, eq=False)
class Regressors:
    """A node covariate that varies over time has two parts: each node's mean, and its changes from that."""

    data: Cascades
    differences: tuple[str, ...] = ()  # the node covariates that also enter as a pair's difference

    def __post_init__(self) -> None:
        known = self.data.node_covariates.names if self.data.node_covariates else ()
        for name in set(self.differences) - set(known):
            there = f"the node covariates are {brief(known, 8)}" if known else "give --node-covariates"
            raise InputError(f"--difference {name!r} is not a node covariate; {there}")

    @cached_property
    def _by_step(self) -> dict[str, Array]:
        return _checked(_expanded(self.data.node_covariates, "node", self.differences), "node")

    @cached_property
    def _weights(self) -> Array:
        """Each step's share of the events."""
        step = np.searchsorted(self.steps, self.data.absolute_time, "right")
        return np.bincount(step, minlength=len(self.steps) + 1) / len(step)

    @property
    def steps(self) -> Array:
        """When the node covariates change."""
        table = self.data.node_covariates
        return np.empty(0) if table is None or table.steps is None else table.steps

    @cached_property
    def nodes(self) -> Columns:
        means = {name: each @ self._weights for name, each in self._by_step.items()}
        means = {
            name: each for name, each in means.items() if np.ptp(each) > 1e-9 * np.ptp(self._by_step[name])
        }
        return Columns.of(means, (len(self.data.nodes),))

    @cached_property
    def changes(self) -> Columns:
        """By node and step."""
        varying = {name: each for name, each in self._by_step.items() if np.ptp(each, axis=1).any()}
        found = Columns.of(varying, (len(self.data.nodes), len(self.steps) + 1))
        return found._replace(values=found.values - (self._weights @ found.values)[:, None])

    @cached_property
    def cascades(self) -> Columns:
        return Columns.of(
            _checked(_expanded(self.data.cascade_covariates, "cascade"), "cascade"), (len(self.data),)
        )

    @cached_property
    def listed(self) -> Array:
        """The keys of the pairs that have covariates of their own, unless a random sample would find them."""
        table, n = self.data.pair_covariates, len(self.data.nodes)
        if table is None or table.keys is None:
            return np.empty(0, np.int64)
        keys = table.keys[table.values.any(1) & self.data.allows(table.keys)]
        return keys if len(keys) < n * n / 10 else keys[:0]

    @cached_property
    def pairs(self) -> Columns:
        """For a random sample of the pairs. Their scales count every pair that was given too, however few."""
        n, table, rng = len(self.data.nodes), self.data.pair_covariates, np.random.default_rng(0)
        if table is None and not self.differences:
            return Columns.of({}, (0,))
        keys = rng.choice(n * n, min(n * n, SAMPLED_PAIRS), replace=False)
        keys = keys[keys // n != keys % n]
        given = keys[:0] if table is None or table.keys is None else table.keys
        columns = _checked(self._of_pairs(np.append(keys, given)), "pair")
        found = Columns.of(columns, np.shape(next(iter(columns.values()))))
        values = found.values[: len(keys)]
        return found._replace(
            values=values - values.mean(0), centre=found.centre + values.mean(0) * found.scale
        )

    def usual_lift(self, coefficients: Array) -> float:
        """The mean factor on a pair's odds."""
        return float(np.exp(self.pairs.values @ coefficients).mean()) if len(coefficients) else 1.0

    def of_pairs(self, keys: Array) -> Array:
        """(pairs, F), like the values of `pairs`."""
        values = np.array(list(self._of_pairs(keys).values())).reshape(len(self.pairs.names), len(keys)).T
        return (values - self.pairs.centre) / self.pairs.scale

    @cached_property
    def _by_pair(self) -> dict[str, Array]:
        return _expanded(self.data.pair_covariates, "pair")

    def _of_pairs(self, keys: Array) -> dict[str, Array]:
        pairs, nodes, columns = self.data.pair_covariates, self.data.node_covariates, {}
        if pairs is not None and pairs.keys is not None:
            at = np.minimum(np.searchsorted(pairs.keys, keys), len(pairs.keys) - 1)
            columns = {name: each[at] * (pairs.keys[at] == keys) for name, each in self._by_pair.items()}
        for name in self.differences if nodes else ():
            assert nodes is not None
            (target, source), k = np.divmod(keys, len(nodes.values)), nodes.names.index(name)
            gap = np.abs(nodes.values[source, :, k] - nodes.values[target, :, k])
            columns[f"difference in {name}"] = (gap > 0 if nodes.levels[k] else gap) @ self._weights
        return columns


def _expanded(table: Covariates | None, kind: str, differences: tuple[str, ...] = ()) -> dict[str, Array]:
    """A category with many levels can still enter as a difference."""
    if table is None:
        return {}
    # A lone category would have no column. As a number it has one, which is refused as constant.
    levels = {name: own if len(own) > 1 else () for name, own in zip(table.names, table.levels, strict=True)}
    for name in table.names:
        if len(levels[name]) > min(MOST_LEVELS, len(table.values) / 2 + 1):
            if name not in differences:
                raise InputError(
                    f"the {kind} covariate {name!r} has {len(levels[name]):,} categories, such as "
                    f"{brief(levels[name])}, too many for each to have an effect; merge some, or {REMEDY}"
                )
            levels[name] = levels[name][:1]
    return Covariates(table.names, tuple(levels.values()), table.values).expanded()


def _checked(columns: dict[str, Array], kind: str) -> dict[str, Array]:
    """No column may be constant, or a weighted sum of those before it."""
    names = list(columns)
    for name in (name for name in names if np.ptp(columns[name]) == 0):
        raise InputError(f"the {kind} covariate {name!r} is constant, so it explains nothing; {REMEDY}")
    correlation = (
        np.corrcoef([each.ravel() for each in columns.values()]) if len(names) > 1 else np.ones((1, 1))
    )
    for k in range(1, len(names)):
        weights = np.linalg.solve(correlation[:k, :k], correlation[:k, k])
        if weights @ correlation[:k, k] > 1 - 1e-5:  # all but what rounding in a file would leave
            others = brief(
                [name for name, weight in zip(names, weights, strict=False) if abs(weight) > 0.01], 5
            )
            raise InputError(
                f"the {kind} covariate {names[k]!r} is collinear with {others}, "
                f"so their effects cannot be told apart; {REMEDY}"
            )
    return columns


def _scale(values: Array) -> float:
    """Gelman's two standard deviations, or the gap between the two values of an indicator."""
    low, high = values.min(), values.max()
    return float(high - low if ((values == low) | (values == high)).all() else 2 * values.std())
