"""The distribution of a predictor on Dask, made exact only where a rule needs it to be."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.data.sample import Sample
from partreg.moments.atoms import Atoms, midpoints, running_total
from partreg.moments.cells import CellMoments, cell_moments
from partreg.partitions.intervals import IntervalPartition

FIRST_BUCKETS = 1 << 12
MOST_BUCKETS = 1 << 18
# The most values that one pass may bring to the client.
MOST_GATHERED = 1 << 22


@dataclass(frozen=True)
class _CoarseAtoms(Atoms):
    """Buckets posing as atoms at their greatest values."""

    least: Floats

    def between(self, ends: np.ndarray) -> Floats:
        return midpoints(self.values[ends - 1], self.least[ends])


def bucket_moments(buckets: IntervalPartition, sample: Sample) -> CellMoments:
    """Return the rows, weight and range of the first predictor in each bucket."""
    cell = buckets.assign_columns(sample.x[:1])
    return cell_moments(cell, buckets.n_cells, [sample.x[0]], sample.weights)


def subdivide(low: Floats, high: Floats, parts: int) -> Floats:
    """Return points that cut ranges evenly by the floats that they hold, with shape (m, parts).

    Counting floats rather than length bounds the passes that any distribution can take.
    """

    def flip(bits: np.ndarray) -> np.ndarray:
        return np.where(bits < 0, -(bits & np.iinfo(np.int64).max), bits)

    start, stop = (flip(ends.view(np.int64))[:, np.newaxis] for ends in (low + 0.0, high + 0.0))
    step = np.maximum(stop // parts - start // parts, 1)
    keys = np.minimum(start + step * np.arange(parts), stop - 1)
    return np.copysign(np.abs(keys).view(np.float64), keys)


@dataclass(frozen=True, eq=False)
class Histogram:
    """Occupied, disjoint buckets in order, each with its rows' count, weight and exact range."""

    count: np.ndarray
    weight: Floats
    low: Floats
    high: Floats

    @classmethod
    def of(cls, moments: CellMoments) -> "Histogram":
        """Return the occupied buckets."""
        whole = cls(moments.count, moments.weight, moments.low[0], moments.high[0])
        return whole.take(moments.count > 0)

    @classmethod
    def exact(cls, values: Floats, count: np.ndarray, weight: Floats) -> "Histogram":
        """Return a bucket for each distinct value."""
        distinct, place = np.unique(values, return_inverse=True)
        counts = np.bincount(place, count, len(distinct)).astype(np.int64)
        return cls(counts, np.bincount(place, weight, len(distinct)), distinct, distinct)

    def take(self, kept: np.ndarray) -> "Histogram":
        """Return some of the buckets."""
        return Histogram(*(column[kept] for column in vars(self).values()))

    def __add__(self, other: "Histogram") -> "Histogram":
        """Return both sets of buckets, in no order."""
        pairs = zip(vars(self).values(), vars(other).values(), strict=True)
        return Histogram(*map(np.concatenate, pairs))

    @property
    def mixed(self) -> Flags:
        """The buckets with more than one value."""
        return self.low < self.high

    def holding(self, points: Floats) -> Flags:
        """Mark the last bucket that starts at or before each point."""
        marked = np.zeros(len(self.low), dtype=bool)
        marked[np.maximum(np.searchsorted(self.low, points, side="right") - 1, 0)] = True
        return marked

    def atoms(self, weighted: bool) -> Atoms:
        """Return the buckets as atoms. Cuts that touch no mixed bucket are the true ones."""
        cumulative = running_total(self.weight) if weighted else np.append(0, np.cumsum(self.count))
        return _CoarseAtoms(self.high, cumulative, self.low)

    def refined(self, wanted: Flags, total: Callable[..., tuple]) -> "Histogram":
        """Resolve some buckets into their values, or if they are too full into smaller buckets."""
        low, high = self.low[wanted], self.high[wanted]
        bounds = np.union1d(np.nextafter(low, -np.inf), high)
        if self.count[wanted].sum() <= MOST_GATHERED:
            buckets = IntervalPartition(bounds)
            inside = np.isin(np.arange(buckets.n_cells), buckets.assign(low))

            def gather(sample: Sample) -> tuple[Histogram]:
                rows = np.flatnonzero(inside.take(buckets.assign_columns(sample.x[:1])))
                values, ones = sample.x[0, rows], np.ones(len(rows), dtype=np.int8)
                weights: Any = ones if sample.weights is None else sample.weights[rows]
                return (Histogram(ones, weights, values, values[:0]),)

            (found,) = total(gather)
            finer = Histogram.exact(found.low, found.count, found.weight)
        else:
            parts = int(np.clip(MOST_BUCKETS // len(low), 4, FIRST_BUCKETS))
            buckets = IntervalPartition(np.union1d(bounds, subdivide(low, high, parts)))
            finer = Histogram.of(total(lambda sample: (bucket_moments(buckets, sample),))[0])
            finer = finer.take(wanted[np.searchsorted(self.low, finer.low, side="right") - 1])
        joined = self.take(~wanted) + finer
        return joined.take(np.argsort(joined.low, kind="stable"))

    def scaled(self, factor: float) -> "Histogram":
        """Return the histogram with its weights multiplied."""
        return replace(self, weight=self.weight * factor)
