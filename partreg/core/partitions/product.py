"""Every combination of the intervals on each of several axes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Lattice, Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.labels import join_conditions
from partreg.core.support.arrays import Floats, Integers


@dataclass(frozen=True, eq=False)
class ProductPartition(Partition):
    """A grid with its own edges on each axis. Cells are numbered with the last axis fastest.

    Parameters
    ----------
    edges : ndarray
        The interior cut points of the first axis, then those of the second, and so on.
    shape : ndarray of int, shape (d,)
        The number of intervals on each axis.
    goes_right, breaks : bool or ndarray of bool, default False
        As in ``IntervalPartition``, for all the edges or for each.
    """

    edges: Floats
    shape: Integers
    goes_right: Any = False
    breaks: Any = False

    @classmethod
    def of(cls, axes: Sequence[IntervalPartition]) -> "ProductPartition":
        """Return the product of partitions of the line."""
        parts = zip(*((axis.edges, axis.goes_right, axis.breaks) for axis in axes), strict=True)
        edges, goes_right, breaks = map(np.concatenate, parts)
        return cls(edges, np.array([axis.n_cells for axis in axes]), goes_right, breaks)

    @cached_property
    def axes(self) -> list[IntervalPartition]:
        """The intervals on each axis."""
        fields = np.broadcast_arrays(self.edges, self.goes_right, self.breaks)
        parts = (np.split(values, np.cumsum(self.shape - 1)[:-1]) for values in fields)
        return [IntervalPartition(*axis) for axis in zip(*parts, strict=True)]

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
        for axis, values in zip(self.axes, block, strict=True):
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
        pairs = zip(self.axes, self._position, strict=True)
        sides = [np.r_[-np.inf, axis.edges, np.inf][[place, place + 1],] for axis, place in pairs]
        low, high = np.stack(sides, axis=1)
        return low, high

    def neighbourhood_sums(self, values: Floats, decay: float = 0.3) -> Floats:
        """Return each cell's value plus the others', which count ``decay`` less for each step."""
        sums = values.reshape(self.shape.tolist())
        for axis, size in enumerate(self.shape.tolist()):
            weights = decay ** np.abs(np.subtract.outer(*[np.arange(size)] * 2))
            sums = np.moveaxis(np.tensordot(weights, sums, (1, axis)), 0, axis)
        return sums.ravel()

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        sides = map(IntervalPartition.conditions, self.axes, variables)
        return [join_conditions(conditions) for conditions in product(*sides)]

    def lattice(self) -> Lattice:
        """Return the grid as a lattice."""
        axes = self.axes
        return Lattice(tuple(a.edges for a in axes), tuple(a.breaks for a in axes), self._position)
