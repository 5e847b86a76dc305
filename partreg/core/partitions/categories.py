"""A cell for each combination of the levels of categorical predictors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Partition
from partreg.core.partitions.labels import join_conditions
from partreg.core.support.arrays import Floats, Integers


def combination_keys(levels: Floats, sizes: Integers) -> Integers:
    """Return one number for each combination of levels, in lexicographic order."""
    return np.ravel_multi_index(tuple(levels.astype(np.intp)), tuple(sizes))


@dataclass(frozen=True, eq=False)
class LevelPartition(Partition):
    """The combinations of levels that occur, and one last cell for all the others.

    Attributes
    ----------
    sizes : ndarray of int, shape (d,)
        The number of levels of each predictor.
    keys : ndarray of int, shape (K - 1,)
        The combinations, increasing.
    """

    sizes: Integers
    keys: Integers

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return len(self.keys) + 1

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return len(self.sizes)

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of level numbers, an array of shape (d, m)."""
        keys = combination_keys(block, self.sizes)
        place = np.searchsorted(self.keys, keys)
        return np.where(self.keys.take(place, mode="clip") == keys, place, len(self.keys))

    def covering(self, x: Floats) -> Self:
        """Return a partition that also has the combinations of these points."""
        return replace(self, keys=np.union1d(self.keys, combination_keys(x, self.sizes)))

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        levels = np.unravel_index(self.keys, tuple(self.sizes))
        conditions = [
            [f"{variable.name} = {variable.levels[code]}" for code in codes]
            for variable, codes in zip(variables, levels, strict=True)
        ]
        return [*map(join_conditions, zip(*conditions, strict=True)), "any other combination"]
