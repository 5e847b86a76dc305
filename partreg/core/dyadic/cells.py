"""The moments of y in the occupied cells of one level."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.dyadic.grid import COARSEST, FINEST, left_edges, parting_levels, right_edges
from partreg.core.moments.atoms import midpoints
from partreg.core.moments.cells import pool
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import whole_number
from partreg.core.support.parallel import kernel, subroutine

EDGE, WEIGHT, MEAN, SQUARES = range(4)
_pool = subroutine(pool)


@subroutine(inline="always")
def add_group(rows: Floats, row: int, weight: float, mean: float, squares: float) -> None:
    """Pool a group of points into one row of edge, weight, mean and squares."""
    before = rows[row, WEIGHT]
    rows[row, WEIGHT] = before + weight
    rows[row, MEAN], rows[row, SQUARES] = _pool(
        before, rows[row, MEAN], rows[row, SQUARES], mean, squares, weight / (before + weight)
    )


@kernel
def _pool_runs(rows: Floats, edges: Floats) -> Floats:
    """Pool each run of rows that get the same edge."""
    runs = 0
    for i in range(len(rows)):
        runs += i == 0 or edges[i] != edges[i - 1]
    pooled = np.zeros((runs, 4))
    run = -1
    for i in range(len(rows)):
        run += i == 0 or edges[i] != edges[i - 1]
        pooled[run, EDGE] = edges[i]
        add_group(pooled, run, rows[i, WEIGHT], rows[i, MEAN], rows[i, SQUARES])
    return pooled


@dataclass(frozen=True, eq=False)
class DyadicCells:
    """The occupied cells of one level, from left to right.

    Attributes
    ----------
    level : int
    rows : ndarray, shape (K, 4)
        Each cell's right edge, its count or weight, and the mean and centred squares of y.
    """

    level: int
    rows: Floats

    @classmethod
    def checked(cls, level: Any, rows: Any) -> "DyadicCells":
        """Return a copy of cells that come from outside, as kernels check no bounds."""
        level = whole_number("resolution", level, least=COARSEST, most=FINEST)
        cells = cls(level, np.array(rows, dtype=np.float64, order="C"))
        if not (
            cells.rows.shape[1:] == (4,)
            and np.isfinite(cells.rows).all()
            and (cells.weight > 0).all()
            and (np.diff(cells.edges) > 0).all()
            and np.array_equal(cells.edges, right_edges(cells.edges, level))
        ):
            raise ValueError(f"cells must be the occupied cells of level {level}, in order")
        return cells

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def edges(self) -> Floats:
        """The right edges."""
        return self.rows[:, EDGE]

    @property
    def weight(self) -> Floats:
        """The counts, or the sums of weights."""
        return self.rows[:, WEIGHT]

    @property
    def mean(self) -> Floats:
        """The means of y."""
        return self.rows[:, MEAN]

    @cached_property
    def partings(self) -> Integers:
        """The coarsest level that parts each cell from the next."""
        return parting_levels(self.edges)

    def coarsened(self, level: int) -> "DyadicCells":
        """Return the cells of a level that is no finer than this one."""
        return DyadicCells(level, _pool_runs(self.rows, right_edges(self.edges, level)))

    def limited_to(self, most: int) -> "DyadicCells":
        """Return the finest level that has no more than ``most`` occupied cells."""
        if len(self) <= most:
            return self
        return self.coarsened(int(np.partition(self.partings, most - 1)[most - 1]) - 1)

    def merge(self, other: "DyadicCells") -> "DyadicCells":
        """Return the cells of both sets of points, at the coarser of the two levels."""
        level = min(self.level, other.level)
        rows = np.concatenate([self.rows, other.rows])
        order = np.argsort(rows[:, EDGE], kind="stable")
        return DyadicCells(level, rows.take(order, axis=0)).coarsened(level)

    @cached_property
    def watersheds(self) -> Floats:
        """The points between neighbouring cells at which the nearer one changes."""
        ends, starts = self.edges[:-1], left_edges(self.edges[1:], self.level)
        return np.where(ends < starts, midpoints(ends, starts), ends)
