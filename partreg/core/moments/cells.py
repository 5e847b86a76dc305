"""Counts, means, centred sums of squares and ranges of variables in each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from partreg.core.moments.grouping import TILE, all_equal, group_sizes
from partreg.core.support.arrays import Floats, Integers, weights_or_empty
from partreg.core.support.parallel import (
    CHUNK_ROWS,
    chunks,
    in_order,
    kernel,
    one_thread,
    subroutine,
)


def pool(
    weight_a: Any, mean_a: Any, squares_a: Any, mean_b: Any, squares_b: Any, share_b: Any
) -> tuple[Any, Any]:
    """Return the mean and centred sum of squares of two groups taken together.

    ``share_b`` is the second group's fraction of the total weight. This is plain arithmetic, so
    it runs on arrays, in kernels and on symbols.
    """
    gap = mean_b - mean_a
    return mean_a + gap * share_b, squares_a + squares_b + gap * gap * weight_a * share_b


@dataclass(frozen=True)
class CellMoments:
    """Weighted statistics of v variables in K cells.

    Attributes
    ----------
    count, weight : ndarray, shape (K,)
        Rows and their total weight.
    mean, squares : ndarray, shape (v, K)
        Means, and sums of squares about them. Both are 0 in an empty cell.
    low, high : ndarray, shape (v, K)
        Least and greatest values: inf and -inf in an empty cell.
    """

    count: Integers
    weight: Floats
    mean: Floats
    squares: Floats
    low: Floats
    high: Floats

    def merge(self, other: "CellMoments") -> "CellMoments":
        """Return the statistics of both sets of rows."""
        weight = self.weight + other.weight
        share = other.weight / np.where(weight > 0, weight, 1.0)
        mean, squares = pool(self.weight, self.mean, self.squares, other.mean, other.squares, share)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return CellMoments(self.count + other.count, weight, mean, squares, low, high)

    __add__ = merge


@kernel
def _tally(cell: Integers, weights: Floats, count: Integers, weight: Floats) -> Integers:
    """Add up each cell's rows and their weight, and return its first row."""
    first = np.zeros(len(count), dtype=np.int64)
    if len(count) == 1:
        # A sum in a register does not wait for memory.
        count[0], weight[0] = len(cell), weights.sum() if len(weights) else len(cell)
        return first
    for i in range(len(cell) - 1, -1, -1):
        c = np.uint32(cell[np.uint64(i)])
        count[c] += 1
        first[c] = i
    for i in range(len(weights)):
        weight[np.uint32(cell[i])] += weights[i]
    for k in range(0 if len(weights) else len(count)):
        weight[k] = count[k]
    return first


@subroutine(inline="always")
def _add(sums: Any, value: float, origin: float, weight: float) -> Any:
    total, squares, low, high = sums
    gap = value - origin
    low, high = value if value < low else low, value if value > high else high
    return total + weight * gap, squares + weight * gap * gap, low, high


@kernel
def _accumulate(
    cell: Integers, values: Floats, weights: Floats, first: Integers, weight: Floats, out: Floats
) -> None:
    """Fill the rows of ``out`` with each cell's mean, squares, low and high."""
    table = np.zeros((len(first), 5))
    for k in range(len(first) if len(cell) else 0):
        # Sums are taken about the cell's first value, so a large offset costs no precision.
        table[k, 2] = table[k, 3] = table[k, 4] = values[first[k]]
    for start in range(0, len(cell), TILE):
        begin, end = np.uint64(start), np.uint64(min(start + TILE, len(cell)))
        if all_equal(cell, begin, end):
            # Sums in registers do not wait for memory, as those of one cell otherwise would.
            c = np.uint32(cell[begin])
            sums = table[c, 0], table[c, 1], table[c, 2], table[c, 3]
            for i in range(begin, end):
                sums = _add(sums, values[i], table[c, 4], weights[i] if len(weights) else 1.0)
            table[c, 0], table[c, 1], table[c, 2], table[c, 3] = sums
        else:
            for i in range(begin, end):
                c = np.uint32(cell[i])
                sums = table[c, 0], table[c, 1], table[c, 2], table[c, 3]
                sums = _add(sums, values[i], table[c, 4], weights[i] if len(weights) else 1.0)
                table[c, 0], table[c, 1], table[c, 2], table[c, 3] = sums
    for k in range(len(first)):
        if weight[k] > 0:
            gap = table[k, 0] / weight[k]
            out[0, k], out[1, k] = table[k, 4] + gap, max(table[k, 1] - gap * table[k, 0], 0.0)
            out[2, k], out[3, k] = table[k, 2], table[k, 3]
        else:
            out[0, k], out[1, k], out[2, k], out[3, k] = 0.0, 0.0, np.inf, -np.inf


def cell_moments(
    cell: Integers,
    cells: int,
    variables: Sequence[Floats],
    weights: Floats | None = None,
    counts: Floats | None = None,
) -> CellMoments:
    """Summarise variables in each cell.

    Parameters
    ----------
    cell : ndarray of int32, shape (n,)
        Each row's cell, from 0 to ``cells - 1``.
    cells : int
    variables : sequence of contiguous ndarray, each of shape (n,)
    weights : ndarray of positive numbers, optional
    counts : ndarray, optional
        The copies of each row, which ``weights`` must allow for already.
    """

    def summarise(rows: slice) -> CellMoments:
        own, count, weight = weights_or_empty(weights, rows), np.zeros(cells, int), np.zeros(cells)
        first, tables = _tally(cell[rows], own, count, weight), np.empty((len(variables), 4, cells))
        for values, table in zip(variables, tables, strict=True):
            _accumulate(cell[rows], values[rows], own, first, weight, table)
        count = count if counts is None else group_sizes(cell[rows], cells, counts[rows])
        return CellMoments(count, weight, *tables.transpose(1, 0, 2).copy())

    # The work on a row is so light that usual chunks would leave threads waiting for the GIL.
    # On Dask there are no threads to feed, and no chunks to merge is quicker still.
    parts = chunks(len(cell), max(7 * cells, CHUNK_ROWS // 2, len(cell) * one_thread.get()))
    return reduce(CellMoments.merge, in_order(summarise, parts))
