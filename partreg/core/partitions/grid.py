"""A shifted grid of cubes, of which only the occupied ones are stored."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Self

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Lattice, Partition, light_chunks
from partreg.core.partitions.cube_table import cube_finder, distinct_cubes
from partreg.core.partitions.labels import describe_ranges, join_conditions
from partreg.core.support.arrays import Flags, Floats, Integers, read_only
from partreg.core.support.checks import MAX_CELLS, within_cell_limit
from partreg.core.support.parallel import kernel, run_all, subroutine

# Beyond this many widths from the offset, floating point no longer tells cubes apart.
MAX_INDEX = 2.0**50
_DIGITS_TO_BITS = 1.5 * 2.0**52  # Adding it leaves a whole number in a float's low bits.
_BITS_OF_ZERO = np.float64(_DIGITS_TO_BITS).view(np.int64)


@subroutine(inline="always")
def whole_to_int(number: float) -> np.int64:
    """Convert a whole number below 2 ** 51 in size. Unlike a cast, this runs on vectors."""
    return np.float64(number + _DIGITS_TO_BITS).view(np.int64) - _BITS_OF_ZERO


@kernel
def _index(values: Floats, start: float, step: float, unit: float, cubes: Integers) -> None:
    """Fill in the r with edge r <= x < edge r + 1, on one axis."""
    offset, density = start / unit, unit / step
    for i in range(len(values)):
        nearest = min(max(np.rint((values[i] - offset) * density), -MAX_INDEX), MAX_INDEX)
        cubes[i] = whole_to_int(nearest) - (values[i] < (start + nearest * step) / unit)


def _in_whole_units(offset: float, width: float) -> tuple[float, float, float]:
    """Return the offset and width as numerators over one denominator, and that denominator.

    Widths such as 0.1 or an hour are simple fractions. With whole numerators the third edge is
    then 0.3 itself, which 3 * 0.1 is not, and a value on an edge falls on the right side of it.
    """
    start, step = (Fraction(value).limit_denominator(1_000_000) for value in (offset, width))
    unit = math.lcm(start.denominator, step.denominator)
    if (float(start), float(step)) == (offset, width) and (abs(start) + step) * unit < MAX_INDEX:
        return float(start * unit), float(step * unit), float(unit)
    return offset, width, 1.0


@dataclass(frozen=True, eq=False)
class GridPartition(Partition):
    """Some cubes of an infinite grid, and one last cell for everywhere else.

    Cube r holds the points with ``offset + r * width <= x < offset + (r + 1) * width``.

    Parameters
    ----------
    width, offset : ndarray, shape (d,)
    cubes : ndarray of int64, shape (d, K - 1)
        Each stored cube's r, in lexical order.
    """

    width: Floats
    offset: Floats
    cubes: Integers

    @property
    def n_cells(self) -> int:
        """The number of stored cubes, plus one for the remainder."""
        return self.cubes.shape[1] + 1

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return len(self.width)

    @cached_property
    def _ruler(self) -> Floats:
        axes = map(_in_whole_units, self.offset.tolist(), self.width.tolist())
        return np.array(list(zip(*axes, strict=True)))

    @cached_property
    def _find(self) -> Callable[[Integers], Integers]:
        return cube_finder(self.cubes)

    def cubes_of(self, x: Floats) -> Integers:
        """Return the r of each point's cube, stored or not, for finite x of shape (d, n)."""
        cubes = np.empty(x.shape, dtype=np.int64)
        for values, ruler, out in zip(x, self._ruler.T.tolist(), cubes, strict=True):
            _index(read_only(values), *ruler, out)
        return cubes

    def edges(self, axis: int, r: Integers) -> Floats:
        """Return ``offset + r * width`` on one axis, rounded as assignment rounds it."""
        start, step, unit = self._ruler[:, axis]
        return (start + r * step) / unit

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of finite points, an array of shape (d, m)."""
        return self._find(self.cubes_of(block))

    def covering(self, x: Floats) -> Self:
        """Return this grid with the cubes of further points, of shape (d, n), stored too."""
        parts = light_chunks(x.shape[1], len(x))
        found = run_all(lambda rows: distinct_cubes(self.cubes_of(x[:, rows])), parts)
        cubes = distinct_cubes(np.concatenate([self.cubes, *found], axis=1))
        within_cell_limit(cubes.shape[1], f"A grid of width {self.width.tolist()}")
        return replace(self, cubes=cubes[:, np.lexsort(cubes[::-1])])

    def without_empty(self, occupied: Flags) -> "GridPartition":
        """Return this grid with unoccupied cubes left to the remainder."""
        return replace(self, cubes=self.cubes[:, occupied[:-1]])

    def boxes(self) -> tuple[Floats, Floats]:
        """Return the corners of each cell.

        Returns
        -------
        low, high : ndarray, shape (d, K)
            A cell holds the points with ``low <= x < high``. Both are NaN for the remainder.
        """
        low, high = np.full((2, self.n_predictors, self.n_cells), np.nan)
        for axis, r in enumerate(self.cubes):
            low[axis, :-1], high[axis, :-1] = self.edges(axis, r), self.edges(axis, r + 1)
        return low, high

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        sides = [
            describe_ranges(variable, low[:-1], high[:-1], includes_low=True, includes_high=False)
            for variable, low, high in zip(variables, *self.boxes(), strict=True)
        ]
        return [*map(join_conditions, zip(*sides, strict=True)), "elsewhere"]

    def lattice(self) -> Lattice | None:
        """Return the least block of the grid that holds the stored cubes, unless it is huge."""
        first, last = self.cubes.min(axis=1), self.cubes.max(axis=1)
        if math.prod((last - first + 1).tolist()) > MAX_CELLS:
            return None
        edges = tuple(
            self.edges(axis, np.arange(first[axis], last[axis]) + 1) for axis in range(len(first))
        )
        position = np.pad(self.cubes - first[:, np.newaxis], ((0, 0), (0, 1)), constant_values=-1)
        return Lattice(edges, tuple(np.zeros(len(cuts), dtype=bool) for cuts in edges), position)
