"""The weighted empirical distribution of a variable in each cell."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.moments.atoms import WEIGHT_TOLERANCE, running_total
from partreg.core.moments.grouping import Grouping, batches
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, run_all, subroutine


def quantile_rank(q: Any, rows: Any) -> Any:
    """Return the least r with r / rows >= q, where q is read as the decimal that it rounds."""
    return np.maximum(np.ceil(q * rows * (1 - 4 * np.finfo(np.float64).eps)), 1)


def within_ranks(values: Floats, rank: Any, count: Integers) -> Floats:
    """Return order statistics, made infinite beyond a cell's rows and NaN if it has none."""
    found = np.where(rank > count, np.inf, np.where(rank < 1, -np.inf, values))
    return np.where(count > 0, found, np.nan)


@subroutine
def _first_above(ordered: Floats, low: int, high: int, limit: float) -> int:
    while low < high:
        middle = (low + high) // 2
        low, high = (low, middle) if ordered[middle] > limit else (middle + 1, high)
    return low


@kernel
def _search(ordered: Floats, starts: Integers, cell: Integers, limits: Floats) -> Integers:
    """Count the entries of each given cell's run that are at most each limit in its row."""
    found = np.empty(limits.shape, dtype=np.int64)
    for i in range(len(limits)):
        k = cell[i]
        for j in range(limits.shape[1]):
            found[i, j] = _first_above(ordered, starts[k], starts[k + 1], limits[i, j]) - starts[k]
    return found


@dataclass(frozen=True, eq=False)
class CellDistributions:
    """Values sorted within each cell.

    Attributes
    ----------
    starts : ndarray of int, shape (K + 1,)
    values : ndarray, shape (n,)
    shares : ndarray, shape (n,), optional
        With weights, the share of its cell's weight up to and including each value.
    """

    starts: Integers
    values: Floats
    shares: Floats | None = None

    @classmethod
    def of(
        cls, cell: Integers, cells: int, values: Floats, weights: Floats | None = None
    ) -> "CellDistributions":
        """Sort values within their cells."""
        grouping = Grouping(cell, cells)
        starts, ordered = grouping.starts, grouping.arrange(values)
        shares = None if weights is None else grouping.arrange(weights)

        def sort(run: slice) -> None:
            bounds = starts[run.start : run.stop + 1].tolist()
            for start, stop in zip(bounds, bounds[1:], strict=False):
                if shares is not None and stop > start:
                    totals = running_total(shares[start:stop][np.argsort(ordered[start:stop])])
                    shares[start:stop] = totals[1:] / totals[-1]
                ordered[start:stop].sort()

        run_all(sort, batches(starts))
        return cls(starts, ordered, shares)

    @property
    def count(self) -> Integers:
        """The rows in each cell, as a column."""
        return np.diff(self.starts)[:, np.newaxis]

    def _at_most(self, ordered: Floats, limits: Floats, cell: Integers) -> Integers:
        limits = np.broadcast_to(limits, (len(cell), limits.shape[-1])).copy()
        return _search(ordered, self.starts, cell.astype(np.int64), limits)

    def gathered(self) -> "CellDistributions":
        """Return the distributions in memory, where these already are."""
        return self

    def order_statistics(self, rank: Any) -> Floats:
        """Return values by rank from 1: infinite beyond a cell's rows, and NaN if it has none."""
        place = np.clip(self.starts[:-1, np.newaxis] + rank - 1, 0, len(self.values) - 1)
        return within_ranks(self.values[place.astype(np.intp)], rank, self.count)

    def quantiles(self, q: Floats) -> Floats:
        """Return the least a with F(a) >= q, for levels of shape (m,) or (K, m)."""
        if self.shares is None:
            return self.order_statistics(quantile_rank(q, self.count))
        below = self._at_most(self.shares, q - WEIGHT_TOLERANCE, np.arange(len(self.count)))
        return self.order_statistics(below + 1)

    def cdf(self, values: Floats, cell: Integers | None = None) -> Floats:
        """Return the share of each cell, or of the given ones, at or below each value."""
        cell = np.arange(len(self.count)) if cell is None else cell
        below, count = self._at_most(self.values, values, cell), self.count[cell]
        if self.shares is None:
            shares = below / np.maximum(count, 1)
        else:
            shares = np.where(below > 0, self.shares[self.starts[cell, np.newaxis] + below - 1], 0)
        return np.where((count > 0) & ~np.isnan(values), shares, np.nan)


def weighted_quantile(values: Floats, q: float, weights: Floats | None) -> float:
    """Return one quantile of all the values."""
    cell = np.zeros(len(values), dtype=np.int32)
    return float(CellDistributions.of(cell, 1, values, weights).quantiles(np.array([q]))[0, 0])
