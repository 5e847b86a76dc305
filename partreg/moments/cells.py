"""Counts, means, centred sums of squares and ranges of variables in each cell."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers, weights_or_empty
from partreg.parallel import chunks, in_order, kernel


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
def _accumulate(cell: Integers, values: Floats, weights: Floats, table: Floats) -> None:
    """Fill each cell's row of a zeroed table: count, weight, mean, squares, low, high."""
    for i in range(len(cell)):
        c = np.uint32(cell[i])
        value = values[i]
        weight = weights[i] if len(weights) else 1.0
        if table[c, 0] == 0:
            # Sums are taken about the cell's first value, so a large offset costs no precision.
            table[c, 4] = table[c, 5] = table[c, 6] = value
        gap = value - table[c, 6]
        table[c, 0] += 1.0
        table[c, 1] += weight
        table[c, 2] += weight * gap
        table[c, 3] += weight * gap * gap
        table[c, 4] = min(table[c, 4], value)
        table[c, 5] = max(table[c, 5], value)
    for k in range(len(table)):
        if table[k, 0] == 0:
            table[k, 4], table[k, 5] = np.inf, -np.inf
        else:
            gap = table[k, 2] / table[k, 1]
            table[k, 3] = max(table[k, 3] - gap * table[k, 2], 0.0)
            table[k, 2] = table[k, 6] + gap


def cell_moments(
    cell: Integers, cells: int, variables: Sequence[Floats], weights: Floats | None = None
) -> CellMoments:
    """Summarise variables in each cell.

    Parameters
    ----------
    cell : ndarray of int32, shape (n,)
        Each row's cell, from 0 to ``cells - 1``.
    cells : int
    variables : sequence of contiguous ndarray, each of shape (n,)
    weights : ndarray of positive numbers, optional
    """

    def summarise(rows: slice) -> CellMoments:
        tables = np.zeros((len(variables), cells, 7))
        for values, table in zip(variables, tables, strict=True):
            _accumulate(cell[rows], values[rows], weights_or_empty(weights, rows), table)
        count, weight, mean, squares, low, high, _ = tables.transpose(2, 0, 1).copy()
        return CellMoments(count[0].astype(np.int64), weight[0], mean, squares, low, high)

    return reduce(CellMoments.merge, in_order(summarise, chunks(len(cell), 7 * cells)))
