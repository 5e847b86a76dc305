"""Exact quantiles within cells on Dask, by narrowing a bracket around each one."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.distributed.histogram import FIRST_BUCKETS, MOST_BUCKETS
from partreg.fits.design import Chunk, Design
from partreg.moments.atoms import WEIGHT_TOLERANCE
from partreg.moments.cells import CellMoments, cell_moments
from partreg.moments.distributions import quantile_rank


class ShardedDistributions:
    """What ``CellDistributions`` offers, for a function of rows that are never collected."""

    def __init__(self, design: Design, values: Callable[[Chunk], Floats]) -> None:
        self._design, self._values = design, values
        self._range = design.cell_moments(lambda chunk: [values(chunk)])
        # Lazy outputs ask again on the workers, which cannot make a pass.
        self._found: dict[bytes, Floats] = {}

    @property
    def count(self) -> Integers:
        """The rows in each cell, as a column."""
        return self._range.count[:, np.newaxis]

    def order_statistics(self, rank: Any) -> Floats:
        """Return values by rank from 1: infinite beyond a cell's rows, and NaN if it has none."""
        found = self._select(np.clip(rank, 1, np.maximum(self.count, 1)) - 0.5)
        found = np.where(rank > self.count, np.inf, np.where(rank < 1, -np.inf, found))
        return np.where(self.count > 0, found, np.nan)

    def quantiles(self, q: Floats) -> Floats:
        """Return the least a with F(a) >= q, for levels of shape (m,) or (K, m)."""
        if self._design.sample.weights is None:
            return self.order_statistics(quantile_rank(q, self.count))
        found = self._select((q - WEIGHT_TOLERANCE) * self._range.weight[:, np.newaxis])
        return np.where(self.count > 0, found, np.nan)

    def cdf(self, values: Floats) -> Floats:
        """Return the share of each cell at or below each value."""
        if (key := b"cdf" + values.tobytes()) not in self._found:
            own = self._values
            shares = self._design.cell_moments(lambda c: [1.0 * (own(c) <= v) for v in values]).mean
            self._found[key] = np.where((self.count > 0) & ~np.isnan(values), shares.T, np.nan)
        return self._found[key]

    def _select(self, mass: Floats) -> Floats:
        """Return, for each cell and column, the first value with more than ``mass`` up to it."""
        if (key := mass.tobytes()) in self._found:
            return self._found[key]
        ends = np.where(self.count > 0, np.hstack([self._range.low.T, self._range.high.T]), 0.0)
        low, high = (np.repeat(end[np.newaxis], mass.shape[1], axis=0) for end in ends.T)
        parts = int(np.clip(MOST_BUCKETS // low.size, 16, FIRST_BUCKETS))
        left = mass.T.copy()
        while (low < high).any():
            for column, found in enumerate(self._count(low, high, parts)):
                weight = found.weight.reshape(-1, parts)
                below = np.cumsum(weight, axis=1) - weight
                reached = (weight > 0) & (below <= np.maximum(left[column, :, np.newaxis], 0))
                cells, last = np.arange(len(weight)), parts - 1 - reached[:, ::-1].argmax(axis=1)
                left[column] -= below[cells, last]
                for bound, extreme in ((low, found.low), (high, found.high)):
                    bound[column] = np.where(
                        reached.any(axis=1), extreme[0, cells * parts + last], 0
                    )
        self._found[key] = low.T
        return low.T

    def _count(self, low: Floats, high: Floats, parts: int) -> tuple[CellMoments, ...]:
        """Cut each bracket evenly, and return the weight and range of the rows in each part."""
        values, width = self._values, np.where(high > low, high - low, 1.0)

        def count(chunk: Chunk) -> tuple[CellMoments, ...]:
            y, cell, found = values(chunk), chunk.rows.cell, []
            for least, most, size in zip(low, high, width, strict=True):
                rows = np.flatnonzero((y >= least[cell]) & (y <= most[cell]))
                own, inside = cell[rows], y[rows]
                part = np.minimum((inside - least[own]) / size[own] * parts, parts - 1)
                bucket = own * np.int32(parts) + part.astype(np.int32)
                found.append(
                    cell_moments(bucket, len(least) * parts, [inside], chunk.weights[rows])
                )
            return tuple(found)

        return self._design.total(count, low.size * parts)
