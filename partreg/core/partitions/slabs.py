"""Boxes made by cutting the first axis into slabs, each slab along the second, and so on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.partitions.base import Partition
from partreg.core.partitions.labels import describe_ranges, join_conditions
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel

_TILE = 512


@kernel
def _descend(upper: Floats, first: Integers, steps: Integers, block: Floats, box: Integers) -> None:
    """Find each point's innermost box by a binary search on each axis in turn."""
    # Taking a tile of rows one step at a time leaves no branch to mispredict, and the loops on
    # either side of the look-up become vector instructions.
    at = np.empty(_TILE, dtype=np.uint32)
    last = np.empty(_TILE, dtype=np.uint32)
    probe = np.empty(_TILE, dtype=np.uint32)
    edge = np.empty(_TILE)
    for start in range(0, len(box), _TILE):
        found = box[start : start + _TILE]
        for i in range(len(found)):
            found[i] = -1
        for axis in range(len(block)):
            tile = block[axis, start : start + _TILE]
            for i in range(len(tile)):
                at[i] = first[np.uint32(found[i] + 1)]
                last[i] = first[np.uint32(found[i] + 2)] - 1
            step = np.uint32(steps[axis])
            while step:
                for i in range(len(tile)):
                    probe[i] = min(np.uint32(at[i] + step - 1), last[i])
                for i in range(len(tile)):
                    edge[i] = upper[probe[i]]
                for i in range(len(tile)):
                    at[i] += step * np.uint32(tile[i] > edge[i])
                step = np.uint32(step >> 1)
            for i in range(len(tile)):
                found[i] = at[i]


@dataclass(frozen=True, eq=False)
class SlabPartition(Partition):
    """Nested slabs, closed on the right. Cells are numbered with the last axis varying fastest.

    Parameters
    ----------
    upper : ndarray
        The upper edges of the slabs on the first axis, then those of each slab's parts on the
        second, and so on. The last part of anything has the upper edge ``inf``.
    """

    upper: Floats

    @cached_property
    def _first(self) -> Integers:
        """Where the parts of the whole space start in ``upper``, then those of each entry."""
        return np.append(0, np.flatnonzero(np.isinf(self.upper)) + 1)

    @cached_property
    def _levels(self) -> list[slice]:
        """The entries of ``upper`` that belong to each axis."""
        levels = [slice(0, int(self._first[1]))]
        while (start := levels[-1].stop) < len(self.upper):
            levels.append(slice(start, int(self._first[start + 1])))
        return levels

    @cached_property
    def _steps(self) -> Integers:
        """The first step of the binary search on each axis."""
        cuts = np.diff(self._first) - 1
        starts = [0, *(level.start + 1 for level in self._levels[:-1])]
        most = np.maximum.reduceat(cuts, starts).tolist()
        return np.array([(1 << count.bit_length()) >> 1 for count in most])

    @property
    def n_cells(self) -> int:
        """The number of cells, occupied or not."""
        return len(self.upper) - self._levels[-1].start

    @property
    def n_predictors(self) -> int:
        """The dimension of the space."""
        return len(self._levels)

    def locate(self, block: Floats) -> Integers:
        """Return the cells of a chunk of finite points, an array of shape (d, m)."""
        box = np.empty(block.shape[1], dtype=np.int32)
        _descend(self.upper, self._first, self._steps, block, box)
        box -= self._levels[-1].start
        return box

    def boxes(self) -> tuple[Floats, Floats]:
        """Return the corners of each cell.

        Returns
        -------
        low, high : ndarray, shape (d, K)
            A cell holds the points with ``low < x <= high``. Outer sides are infinite.
        """
        lower = np.roll(self.upper, 1)
        lower[self._first[:-1]] = -np.inf
        parent = np.repeat(np.arange(-1, len(self._first) - 2), np.diff(self._first))
        path = [np.arange(self._levels[-1].start, len(self.upper))]
        for _ in self._levels[1:]:
            path.insert(0, parent[path[0]])
        return lower[np.array(path)], self.upper[np.array(path)]

    def describe(self, variables: Sequence[Variable]) -> list[str]:
        """Return a readable rule for each cell."""
        sides = map(describe_ranges, variables, *self.boxes())
        return [join_conditions(conditions) for conditions in zip(*sides, strict=True)]
