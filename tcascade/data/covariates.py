"""Numbers and categories that are known of the nodes, of pairs of nodes, or of the cascades."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tcascade.arrays import Array


@dataclass(frozen=True, eq=False)
class Covariates:
    """A table whose last axis is its columns. A category is held as its place among the column's `levels`."""

    names: tuple[str, ...]
    levels: tuple[tuple[str, ...], ...]  # none for a number, and otherwise the commonest first
    values: Array  # (nodes, steps, columns), (pairs, columns) or (cascades, columns); NaN if unknown
    steps: Array | None = None  # for nodes: the times at which the second and later steps begin
    keys: Array | None = None  # for pairs: their `Cascades.pair_keys`, sorted

    def expanded(self) -> dict[str, Array]:
        """Each number, and an indicator for each level of a category but its commonest."""
        columns = {}
        for name, levels, values in zip(
            self.names, self.levels, np.moveaxis(self.values, -1, 0), strict=True
        ):
            for code, level in enumerate(levels[1:], 1):
                columns[f"{name}={level}"] = (values == code) + 0 * values
            columns |= {} if levels else {name: values}
        return columns

    def like(self, other: Self) -> Self:
        """In the columns and levels of `other`. What these do not have is unknown."""
        values = np.full((*self.values.shape[:-1], len(other.names)), np.nan)
        for k, (name, levels) in enumerate(zip(other.names, other.levels, strict=True)):
            if name not in self.names or bool(levels) != bool(own := self.levels[self.names.index(name)]):
                continue
            values[..., k] = self.values[..., self.names.index(name)]
            if levels:
                codes = [levels.index(each) if each in levels else np.nan for each in own]
                values[..., k] = np.append(codes, np.nan)[np.nan_to_num(values[..., k], nan=-1).astype(int)]
        return replace(other, values=values)
