"""Exact quantiles within cells on Dask, by narrowing a bracket around each one."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend, GroupedValues
from partreg.core.backends.on_dask.histogram import MOST_BUCKETS
from partreg.core.data.sample import Sample
from partreg.core.moments.atoms import WEIGHT_TOLERANCE
from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.moments.distributions import CellDistributions, quantile_rank, within_ranks
from partreg.core.support.arrays import Floats, Integers, read_only
from partreg.core.support.parallel import kernel

MOST_IN_DOUBT = 1 << 20
_STAND_INS = 200
# The bracket, value and weight of some rows.
_Inside = tuple[Integers, Floats, Floats]


@kernel
def _in_brackets(cell: Integers, y: Floats, low: Floats, high: Floats) -> tuple[Integers, Integers]:
    """Return a row and a bracket for each time that y lies in one of its cell's brackets."""
    rows, brackets = np.empty(0, dtype=np.int64), np.empty(0, dtype=np.int64)
    for recording in (False, True):
        found = 0
        for column in range(len(low)):
            for i in range(len(y)):
                c = np.uint32(cell[i])
                if (y[i] >= low[column, c]) & (y[i] <= high[column, c]):
                    if recording:
                        rows[found], brackets[found] = i, column * low.shape[1] + c
                    found += 1
        if not recording:
            rows, brackets = np.empty(found, dtype=np.int64), np.empty(found, dtype=np.int64)
    return rows, brackets


class BlockDistributions:
    """What ``CellDistributions`` offers, for a function of rows that are never collected."""

    def __init__(self, data: Backend, read: GroupedValues, groups: int) -> None:
        self._data, self._read, self._groups = data, read, groups
        self._range = self._moments(lambda y: [y])
        # Answers are kept, since lazy outputs repeat a request on workers, where no pass can run.
        self._found: dict[bytes, Floats] = {}

    def _total(self, function: Callable[[Integers, Floats, Floats], tuple]) -> tuple:
        """Add up a function of each block's groups, values and weights."""
        read = self._read

        def of_block(sample: Sample) -> tuple:
            weights = np.ones(sample.n) if sample.weights is None else sample.weights
            return function(*read(sample), weights)

        return self._data.total(of_block)

    def _moments(self, columns: Callable[[Floats], list[Floats]]) -> CellMoments:
        groups = self._groups
        return self._total(lambda group, y, w: (cell_moments(group, groups, columns(y), w),))[0]

    @property
    def count(self) -> Integers:
        """The rows in each cell, as a column."""
        return self._range.count[:, np.newaxis]

    def order_statistics(self, rank: Any) -> Floats:
        """Return values by rank from 1: infinite beyond a cell's rows, and NaN if it has none."""
        found = self._select(np.clip(rank, 1, np.maximum(self.count, 1)) - 0.5)
        return within_ranks(found, rank, self.count)

    def quantiles(self, q: Floats) -> Floats:
        """Return the least a with F(a) >= q, for levels of shape (m,) or (K, m)."""
        if not self._data.has("weights"):
            return self.order_statistics(quantile_rank(q, self.count))
        found = self._select((q - WEIGHT_TOLERANCE) * self._range.weight[:, np.newaxis])
        return np.where(self.count > 0, found, np.nan)

    def cdf(self, values: Floats) -> Floats:
        """Return the share of each cell at or below each value."""
        if (key := b"cdf" + values.tobytes()) not in self._found:
            shares = self._moments(lambda y: [1.0 * (y <= value) for value in values]).mean
            self._found[key] = np.where((self.count > 0) & ~np.isnan(values), shares.T, np.nan)
        return self._found[key]

    def gathered(self) -> CellDistributions:
        """Return the distributions in memory. Evenly spaced quantiles stand in for many rows."""
        cells = self._groups
        if self.count.sum() > max(MOST_IN_DOUBT, _STAND_INS * cells):
            table = self.quantiles((np.arange(_STAND_INS) + 0.5) / _STAND_INS)
            return CellDistributions(np.arange(cells + 1) * _STAND_INS, table.ravel())
        (runs,) = self._total(lambda *run: ([run],))
        cell, found, weights = map(np.concatenate, zip(*runs, strict=True))
        return CellDistributions.of(cell, cells, found, weights)

    def _select(self, mass: Floats) -> Floats:
        """Return, for each cell and column, the first value with more than ``mass`` up to it."""
        if (key := mass.tobytes()) not in self._found:
            self._found[key] = self._narrow(mass.T.flatten()).reshape(mass.shape[::-1]).T
        return self._found[key]

    def _narrow(self, left: Floats) -> Floats:
        """Narrow a bracket for each column and cell, until its rows are few enough to gather."""
        every, brackets = self._range, np.arange(len(left))
        row = brackets % len(every.count)
        low, high, count = every.low[0, row], every.high[0, row], every.count[row]
        found = None
        while (rows := count[low < high].sum()) > MOST_IN_DOUBT:
            if found is None:
                found, parts = self._histogram
            else:
                (found, parts), row = self._count(low, high, rows), brackets
            weight = found.weight.reshape(-1, parts)
            below = np.cumsum(weight, axis=1)[row] - weight[row]
            reached = (weight[row] > 0) & (below <= np.maximum(left[:, np.newaxis], 0))
            last, active = parts - 1 - reached[:, ::-1].argmax(axis=1), low < high
            left, bucket = left - below[brackets, last], row * parts + last
            low, high = np.where(active, [found.low[0, bucket], found.high[0, bucket]], low)
            count = found.count[bucket]
        return np.where(low < high, self._gather(low, high, left), low) if rows else low

    @cached_property
    def _histogram(self) -> tuple[CellMoments, int]:
        """The first narrowing, which all requests share. It is sized for 16 columns."""
        return self._count(self._range.low[0], self._range.high[0], 16 * int(self.count.sum()))

    def _inside(self, low: Floats, high: Floats) -> Callable[..., _Inside]:
        """Return a function that finds a block's rows in the brackets that are still open."""
        cells = self._groups
        brackets = np.array([np.where(low < high, low, np.inf), high]).reshape(2, -1, cells)

        def inside(group: Integers, y: Floats, weights: Floats) -> _Inside:
            rows, bracket = _in_brackets(group, read_only(y), *brackets.copy())
            return bracket, y[rows], weights[rows]

        return inside

    def _count(self, low: Floats, high: Floats, rows: int) -> tuple[CellMoments, int]:
        """Cut each bracket evenly, and return the weight and range of the rows in each part.

        The number of parts comes with them. It aims to leave few enough of ``rows`` to gather.
        """
        parts = int(max(min(32 * rows // MOST_IN_DOUBT, MOST_BUCKETS // len(low)), 16))
        inside = self._inside(low, high)
        width = np.subtract(high, low, out=np.ones(len(low)), where=low < high)

        def count(*run: Any) -> tuple[CellMoments]:
            bracket, y, weights = inside(*run)
            part = np.minimum((y - low[bracket]) / width[bracket] * parts, parts - 1)
            bucket = (bracket * parts).astype(np.int32) + part.astype(np.int32)
            return (cell_moments(bucket, len(low) * parts, [y], weights),)

        return self._total(count)[0], parts

    def _gather(self, low: Floats, high: Floats, left: Floats) -> Floats:
        """Collect the open brackets' rows, and return each one's first value past ``left``."""
        inside = self._inside(low, high)
        (runs,) = self._total(lambda *run: ([inside(*run)],))
        bracket, y, weights = map(np.concatenate, zip(*runs, strict=True))
        count, mass = np.bincount(bracket, None, len(low)), np.bincount(bracket, weights, len(low))
        found = CellDistributions.of(bracket.astype(np.int32), len(low), y, weights)
        share = np.minimum(left / np.where(count, mass, 1.0) + WEIGHT_TOLERANCE, 1)
        return found.quantiles(share[:, np.newaxis])[:, 0]
