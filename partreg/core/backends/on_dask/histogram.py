"""The distribution of a predictor on Dask, made exact only where a rule needs it to be."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.backends.pooling import pooled, reweighted, take
from partreg.core.cuts.equal_mass import equal_mass_intervals
from partreg.core.cuts.thresholds import threshold_intervals
from partreg.core.data.sample import Sample
from partreg.core.moments.atoms import Atoms, atoms_of, midpoints, running_total
from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.partitions.base import Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Flags, Floats, Integers

FIRST_BUCKETS = 1 << 12
MOST_BUCKETS = 1 << 18
# The most values that one pass may bring to the client.
MOST_GATHERED = 1 << 22
# Makes a pass, and adds up what a function returns for each block.
Total = Callable[[Callable[[Sample], tuple]], tuple]


@dataclass(frozen=True)
class CoarseAtoms(Atoms):
    """Buckets, each taken as an atom at its greatest value. ``least`` holds their least values."""

    least: Floats

    @property
    def mixed(self) -> Flags:
        """The buckets with more than one value."""
        return self.least < self.values

    def between(self, ends: Integers) -> Floats:
        """Return cut points midway between the first ``ends`` buckets and the rest."""
        return midpoints(self.values[ends - 1], self.least[ends])


def bucket_moments(buckets: IntervalPartition, sample: Sample) -> CellMoments:
    """Return the moments of the first predictor and of y in each bucket."""
    cell = buckets.assign_finite(sample.x[:1])
    return cell_moments(cell, buckets.n_cells, [sample.x[0], sample.y], sample.weights)


def _subdivide(low: Floats, high: Floats, parts: Integers) -> Floats:
    """Return points that cut each range into its parts by length, and again by count of floats.

    The second set of cuts shrinks the number of floats in a range however skewed x is, which
    bounds the number of passes.
    """

    def flip(bits: np.ndarray) -> np.ndarray:
        return np.where(bits < 0, -(bits & np.iinfo(np.int64).max), bits)

    number = np.arange(parts.sum()) - np.repeat(parts.cumsum() - parts, parts)
    low, high, parts = (low + 0.0).repeat(parts), (high + 0.0).repeat(parts), parts.repeat(parts)
    start, stop = flip(low.view(np.int64)), flip(high.view(np.int64))
    keys = np.minimum(start + np.maximum(stop // parts - start // parts, 1) * number, stop - 1)
    by_length = np.minimum(low + (high - low) * (number / parts), high)
    return np.append(by_length, np.copysign(np.abs(keys).view(np.float64), keys))


def _join(first: CellMoments, second: CellMoments) -> CellMoments:
    pairs = zip(vars(first).values(), vars(second).values(), strict=True)
    return CellMoments(*(np.concatenate(pair, axis=-1) for pair in pairs))


@dataclass(frozen=True, eq=False)
class Histogram:
    """The first predictor and y: most rows in disjoint buckets, and a few gathered whole.

    Attributes
    ----------
    buckets : CellMoments
        Those that are occupied.
    gathered : ndarray, shape (3, m)
        The x, y and weight of the rows that are in no bucket.
    """

    buckets: CellMoments
    gathered: Floats = field(default_factory=lambda: np.empty((3, 0)))

    @classmethod
    def of(cls, buckets: CellMoments, scale: float = 1.0) -> "Histogram":
        """Return the occupied buckets, with their weights multiplied."""
        return cls(take(reweighted(buckets, scale), buckets.count > 0))

    def atoms(self, weighted: bool) -> CoarseAtoms:
        """Return the buckets and the gathered values in order, as atoms."""
        buckets, (x, _, weights) = self.buckets, self.gathered
        exact = atoms_of(x, weights if weighted else None)
        order = np.argsort(buckets.low[0])
        places = np.searchsorted(exact.values, buckets.low[0, order])
        low, high = (
            np.insert(exact.values, places, e[0, order]) for e in (buckets.low, buckets.high)
        )
        coarse = (buckets.weight if weighted else buckets.count)[order]
        mass = np.insert(np.diff(exact.cumulative), places, coarse)
        return CoarseAtoms(
            high, running_total(mass) if weighted else np.append(0, np.cumsum(mass)), low
        )

    def refined(self, starts: Floats, cuts: int, total: Total) -> "Histogram":
        """Gather the buckets that start at these values, or if they are too full, divide them.

        They are divided finely enough to gather, next time, the buckets that hold this many cuts.
        """
        wanted = np.isin(self.buckets.low[0], starts)
        kept, opened = take(self.buckets, ~wanted), take(self.buckets, wanted)
        low, high = opened.low[0], opened.high[0]
        bounds = np.union1d(np.nextafter(low, -np.inf), high)
        ranges = IntervalPartition(bounds)
        inside = np.isin(np.arange(ranges.n_cells), ranges.assign(low))
        room = MOST_GATHERED - self.gathered.shape[1]
        if opened.count.sum() <= room:

            def gather(sample: Sample) -> tuple[list[Floats]]:
                rows = np.flatnonzero(inside[ranges.assign_finite(sample.x[:1])])
                weights = np.ones(len(rows)) if sample.weights is None else sample.weights[rows]
                return ([np.array([sample.x[0, rows], sample.y[rows], weights])],)

            return Histogram(kept, np.hstack([self.gathered, *total(gather)[0]]))
        size = max(room / (8 * cuts), 2 * opened.count.sum() / MOST_BUCKETS)
        parts = np.maximum(opened.count / size, 3).astype(np.int64)
        finer = IntervalPartition(np.union1d(bounds, _subdivide(low, high, parts)))
        found = Histogram.of(total(lambda sample: (bucket_moments(finer, sample),))[0]).buckets
        return replace(self, buckets=_join(kept, take(found, inside[ranges.assign(found.low[0])])))

    def cell_moments(self, partition: Partition) -> CellMoments | None:
        """Return the moments of x and y in each interval, unless a bucket lies across an edge."""
        cell = partition.assign(self.buckets.low[0])
        if (cell != partition.assign(self.buckets.high[0])).any():
            return None
        x, y, weights = self.gathered
        whole = cell_moments(partition.assign(x), partition.n_cells, [x, y], weights)
        return pooled(self.buckets, cell, partition.n_cells) + whole


class ExactCuts:
    """Cuts of the first predictor, made exact by refining a histogram that is kept for the next."""

    def __init__(self, histogram: Histogram, *, weighted: bool) -> None:
        self.histogram, self._weighted = histogram, weighted

    def __getstate__(self) -> dict[str, Any]:
        # The histogram is large, and neither the workers nor a finished fit need it.
        return {}

    def known_moments(self, partition: IntervalPartition) -> CellMoments | None:
        """Return the moments of the cells if the histogram tells them. A pickled copy has none."""
        return self.histogram.cell_moments(partition) if vars(self) else None

    @cached_property
    def _atoms(self) -> CoarseAtoms:
        return self.histogram.atoms(self._weighted)

    def _resolve(self, wanted: Flags, cuts: int, total: Total) -> bool:
        """Open the wanted buckets that hold several values, and say if there were any."""
        starts = self._atoms.least[wanted & self._atoms.mixed]
        if len(starts):
            self.histogram = self.histogram.refined(starts, cuts, total)
            del self._atoms
        return bool(len(starts))

    def quantile_intervals(
        self, cells: int, breaks: Sequence[float], total: Total
    ) -> IntervalPartition:
        """Cut the histogram, and refine it until no bucket of several values could move a cut."""
        while True:
            atoms = self._atoms
            partition = equal_mass_intervals(atoms, cells, breaks)
            ends = np.searchsorted(atoms.least, partition.edges, side="right")
            mass = np.diff(atoms.cumulative[np.unique([0, *ends, len(atoms)])])
            # Ties are set aside by their mass, so a bucket as heavy as a cell must be opened.
            heavy = np.diff(atoms.cumulative) * atoms.mixed
            # If a mixed bucket outweighs an average cell, the cells so far are too rough to use.
            average = atoms.cumulative[-1] / cells
            wanted = 2 * heavy >= (average if heavy.max() > average else mass.min())
            wanted[np.maximum(ends - 1, 0)] = True
            if cells == 1 or not self._resolve(wanted, cells, total):
                return partition

    def threshold_intervals(self, k: float, total: Total) -> IntervalPartition:
        """Refine the buckets in which the scan closes a cell, until each is a single value."""
        reach = 0
        while True:
            atoms, mixed = self._atoms, self._atoms.mixed
            wanted, closed, step = np.zeros(len(atoms), dtype=bool), 0.0, k - atoms.slack
            while (end := np.searchsorted(atoms.cumulative, closed + step)) <= len(atoms):
                # A mixed bucket may hide a tie, which would move every later cut to the right.
                wanted[end - 1 : end + reach * wanted[: end - 1].any()] |= mixed[end - 1]
                closed = closed + k if mixed[end - 1] else atoms.cumulative[end]
            if not self._resolve(
                wanted, (int(atoms.cumulative[-1]) // int(k) + 1) * (reach + 1), total
            ):
                return threshold_intervals(atoms, k)
            reach = 2 * reach + 1
