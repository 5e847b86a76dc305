"""Every combination of the intervals on each of several axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from partreg.data.variables import Variable
from partreg.partitions.base import Lattice, Partition
from partreg.partitions.intervals import IntervalPartition
from partreg.partitions.labels import describe_ranges, join_conditions
from partreg.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class ProductPartition(Partition):
    """A grid with its own edges on each axis. Cells are numbered with the last axis fastest.

    Parameters
    ----------
    edges : ndarray
        The interior cut points of the first axis, then those of the second, and so on.
    shape : ndarray of int, shape (d,)
        The number of intervals on each axis.
    goes_right : bool, default False
        Whether a value equal to an edge belongs to the cell on its right.
    """

    edges: Floats
    shape: Integers
    goes_right: bool = False

    @cached_property
    def _axes(self) -> list[IntervalPartition]:
        cuts = np.split(self.edges, np.cumsum(self.shape - 1)[:-1])
        return [IntervalPartition(edges, self.goes_right) for edges in cuts]

    @cached_property
    def _position(self) -> Integers:
        return np.indices(tuple(self.shape)).reshape(len(self.shape), -1)

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return int(self.shape.prod())

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return len(self.shape)

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of finite points, an array of shape (d, m)."""
        cell = np.zeros(block.shape[1], dtype=np.int32)
        for axis, values in zip(self._axes, block, strict=True):
            cell *= axis.n_cells
            cell += axis.locate(values[np.newaxis])
        return cell

    def boxes(self) -> tuple[Floats, Floats]:
        """Return the corners of each cell.

        Returns
        -------
        low, high : ndarray, shape (d, K)
            Outer sides are infinite.
        """
        pairs = zip(self._axes, self._position, strict=True)
        sides = [np.r_[-np.inf, axis.edges, np.inf][[place, place + 1],] for axis, place in pairs]
        low, high = np.stack(sides, axis=1)
        return low, high

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        right, sides = self.goes_right, []
        for variable, axis in zip(variables, self._axes, strict=True):
            ends = np.r_[-np.inf, axis.edges, np.inf]
            sides.append(describe_ranges(variable, ends[:-1], ends[1:], right, not right))
        return [join_conditions(conditions) for conditions in product(*sides)]

    def lattice(self) -> Lattice:
        """Return the grid as a lattice."""
        axes = self._axes
        return Lattice(tuple(a.edges for a in axes), tuple(a.breaks for a in axes), self._position)
