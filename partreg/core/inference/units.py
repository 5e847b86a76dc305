"""Sums of the design's rows over independent units: single rows, clusters or periods."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from partreg.core.backends.base import Backend
from partreg.core.data.sample import Sample
from partreg.core.inference.cluster_leverage import correct_for_leverage
from partreg.core.inference.runs import add_rows, fixed_entries, list_columns
from partreg.core.moments.grouping import Grouping, batches
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.rows import entry_matrix
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import add_up, in_order, kernel, slices_of


@dataclass(frozen=True, eq=False)
class Units:
    """The rows of a sample, grouped.

    Attributes
    ----------
    codes : ndarray of int32, shape (n,), optional
        Each row's unit. If None, each row is its own.
    """

    codes: Integers | None = None

    @cached_property
    def _grouping(self) -> Grouping:
        assert self.codes is not None
        return Grouping(self.codes, int(self.codes.max(initial=-1)) + 1)

    @property
    def starts(self) -> Integers:
        """Where each code's rows begin in ``order``."""
        return self._grouping.starts

    @cached_property
    def order(self) -> Integers:
        """The rows, sorted by unit."""
        return self._grouping.arrange()

    @property
    def count(self) -> int:
        """The number of units that have rows."""
        return int(np.count_nonzero(np.diff(self.starts)))

    def runs(self, rows: int, size: int) -> list[slice]:
        """Split the units of this many rows into runs of about ``size`` rows."""
        if self.codes is None:
            return slices_of(rows, size)
        # Sorting now saves each thread from doing it.
        return batches(self.starts, min(size, len(self.order)))

    def batch(self, fit: Fit, run: slice) -> "Batch":
        """Build the rows of a run of units."""
        if self.codes is None:
            return Batch(fit, fit.design.chunk(run), np.arange(run.stop - run.start + 1))
        starts = self.starts[run.start : run.stop + 1]
        return Batch(fit, fit.design.chunk(self.order[starts[0] : starts[-1]]), starts - starts[0])

    def intersect(self, other: "Units") -> "Units":
        """Return the units whose rows share both groupings."""
        assert self.codes is not None and other.codes is not None
        pairs = self.codes.astype(np.int64) * len(other.starts) + other.codes
        return Units(pd.factorize(pairs)[0].astype(np.int32))


def _clusters(way: int, sample: Any) -> Units:
    return Units(sample.clusters[way])


def _crossed(first: "Clustering", second: "Clustering", sample: Sample) -> Units:
    return first.units(sample).intersect(second.units(sample))


@dataclass(frozen=True, eq=False)
class Clustering:
    """One way of clustering all the rows.

    Attributes
    ----------
    way : int
    units : callable
        Groups a part of the rows that splits no cluster of that way.
    count : int
        The number of clusters that have rows.
    scale : ndarray, shape (n,), optional
        For rows in memory, what multiplies each one's score.
    """

    way: int
    units: Callable[[Sample], Units]
    count: int
    scale: Floats | None = None

    @classmethod
    def ways_of(cls, data: Backend) -> list["Clustering"]:
        """Return the rows' ways of clustering."""
        if "clusterings" not in data.found:
            data.found["clusterings"] = [
                cls(way, data.remember(partial(_clusters, way)), int(present.sum()))
                for way, present in enumerate(data.clusters_present)
            ]
        return data.found["clusterings"]

    def intersect(self, other: "Clustering", data: Backend) -> "Clustering":
        """Return the clusters whose rows share both ways."""
        units = data.remember(partial(_crossed, self, other))
        (count,) = data.total(lambda sample: (units(sample).count,), together=self.way)
        return Clustering(self.way, units, count)


@kernel(fastmath={"reassoc", "contract"})
def _sum_rows(
    starts: Integers,
    index: Integers,
    value: Floats,
    fixed: Flags,
    factor: Floats,
    size: int,
    pointers: Integers,
    columns: Integers,
    sums: Floats,
) -> None:
    """Write, in compressed rows, each unit's sum of its rows times their factors."""
    total, seen = np.zeros(size), np.zeros(size, dtype=np.int64)
    touched = np.empty(size + 1, dtype=np.uint32)
    pointers[0] = filled = 0
    for g in range(len(starts) - 1):
        first, last = np.uint64(starts[g]), np.uint64(starts[g + 1])
        add_rows(index, value, fixed, first, last, factor, total)
        for k in range(list_columns(index, fixed, first, last, seen, touched)):
            columns[filled], sums[filled], total[touched[k]] = touched[k], total[touched[k]], 0.0
            filled += 1
        pointers[g + 1] = filled


@dataclass(frozen=True)
class Batch:
    """The rows of some whole units, in order of unit.

    Attributes
    ----------
    fit : Fit
    chunk : Chunk
    starts : ndarray of int
        Where each unit's rows begin, and where the last one's end.
    """

    fit: Fit
    chunk: Chunk
    starts: Integers

    def sums(self, index: Integers, value: Floats, factor: Floats, size: int) -> sparse.csr_array:
        """Return each unit's sum of sparse rows with ``size`` columns, times their factors."""
        units = len(self.starts) - 1
        if units == len(factor) and np.diff(self.starts).all():
            # Each unit is one row, so there is nothing to add.
            return entry_matrix(index, value * factor, size)
        room = min(index.size, units * size)
        pointers = np.empty(units + 1, np.int32)
        columns, sums = np.empty(room, np.int32), np.empty(room)
        fixed = fixed_entries(index)
        _sum_rows(self.starts, index, value, fixed, factor, size, pointers, columns, sums)
        used = slice(pointers[-1])
        return sparse.csr_array((sums[used], columns[used], pointers), shape=(units, size))

    def scores(self, *, corrected: bool = False, scale: Floats | None = None) -> sparse.csr_array:
        """Return each unit's score for each coefficient and absorbed level; CR2's if corrected."""
        fit, chunk, size = self.fit, self.chunk, self.fit.design.size
        score, curvature = fit.derivatives(chunk)
        index, value = chunk.rows.entries()
        if scale is not None:
            score *= scale[chunk.where]
        if corrected:
            correct_for_leverage(fit.inverse, self.starts, index, value, curvature, score)
        if chunk.levels is not None and fit.effects is not None:
            index = np.concatenate([index, chunk.levels + np.int32(size)])
            value = np.concatenate([value, np.ones(chunk.levels.shape)])
            size += len(fit.effects)
        return self.sums(index, value, score, size)


def total_over_units(
    fit: Fit, clusters: Clustering | None, function: Callable[[Batch], tuple[Any, ...]]
) -> tuple[Any, ...]:
    """Add up what a function returns for each batch of whole clusters, or else of rows."""

    def of_part(sample: Sample) -> tuple[Any, ...]:
        units = Units() if clusters is None else clusters.units(sample)
        return add_up(over_units(replace(fit, design=fit.design.part(sample)), units, function))

    return fit.design.data.total(of_part, together=None if clusters is None else clusters.way)


def over_units(fit: Fit, units: Units, function: Callable[[Batch], Any]) -> Iterator[Any]:
    """Yield a function of each batch of units in turn, for rows in memory."""
    runs = units.runs(fit.design.sample.n, fit.design.slices[0].stop)
    return in_order(lambda run: function(units.batch(fit, run)), runs)
