"""The cells of one predictor, and a last cell for the rows that lack it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Lattice, Partition
from partreg.core.support.arrays import Flags, Floats, Integers


@dataclass(frozen=True, eq=False)
class WithMissingCell(Partition):
    """Another partition and one more cell. That one's fields, such as ``edges``, read through.

    Attributes
    ----------
    inner : Partition
    """

    inner: Partition

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "inner":
            raise AttributeError(name)
        return getattr(self.inner, name)

    @property
    def present(self) -> Partition:
        """The cells for points that have the predictor."""
        return self.inner

    @property
    def keeps_missing(self) -> bool:
        """Whether a point with a missing coordinate has a cell."""
        return True

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return self.inner.n_cells + 1

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return 1

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of points, an array of shape (1, m)."""
        missing = np.isnan(block)
        cell = self.inner.locate(np.where(missing, 0.0, block))
        return np.where(missing[0], self.inner.n_cells, cell)

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        name, rules = variables[0].name, self.inner.describe(variables)
        return [*([f"{name} is not missing"] if rules == ["all"] else rules), f"{name} is missing"]

    def remarks(self) -> list[str]:
        """Return sentences about this partition for the summary."""
        return self.inner.remarks()

    def lattice(self) -> Lattice | None:
        """Return the intervals that the other cells lie on, if they do."""
        lattice = self.inner.lattice()
        return lattice and replace(lattice, position=np.append(lattice.position, [[-1]], axis=1))

    def without_empty(self, occupied: Flags) -> Self:
        """Return a partition with unoccupied cells merged into others, where that is possible."""
        known = occupied[:-1]
        return replace(self, inner=self.inner.without_empty(known)) if known.any() else self

    def keeping_edges(self, kept: Flags) -> Self:
        """Return the partition with only the flagged edges between its intervals."""
        return replace(self, inner=self.inner.keeping_edges(kept))

    def covering(self, x: Floats) -> Self:
        """Return a partition that stores the cells of these points too, if it stores only some."""
        return replace(self, inner=self.inner.covering(x[:, ~np.isnan(x[0])]))
