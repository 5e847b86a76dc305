"""A design whose chunks are built on Dask's workers."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.data.sample import Sample
from partreg.distributed.distributions import ShardedDistributions
from partreg.distributed.histogram import Histogram
from partreg.distributed.shards import Shards
from partreg.fits.conditioning import example_rows
from partreg.fits.controls import Controls
from partreg.fits.design import Chunk, Design, Groups, Reading, make_basis, measure_cells
from partreg.inference.units import Units
from partreg.moments.cells import CellMoments
from partreg.partitions.base import Partition
from partreg.partitions.intervals import IntervalPartition


@dataclass(frozen=True, eq=False)
class ShardedUnits(Units):
    """Clusters whose rows are on Dask.

    Attributes
    ----------
    ways : tuple of int
        One way of clustering, or two for their intersection.
    shards : Shards
        The rows, shuffled so that no unit is split between partitions.
    size : int
    """

    ways: tuple[int, ...] = ()
    shards: Shards | None = None
    size: int = 0

    @property
    def count(self) -> int:
        """The number of units that have rows."""
        return self.size

    def within(self, sample: Sample) -> Units:
        """Return the units of one shuffled partition."""
        assert sample.clusters is not None
        ways = [np.unique(sample.clusters[way], return_inverse=True)[1] for way in self.ways]
        first, *second = (Units(codes.astype(np.int32)) for codes in ways)
        return first.intersect(*second) if second else first

    def together(self, design: Design) -> Design:
        """Return the design with its rows shuffled, so that no unit is split between parts."""
        assert isinstance(design.sample, Shards) and self.shards is not None
        return replace(design, sample=replace(design.sample, frame=self.shards.frame, starts=()))

    def intersect(self, other: Units) -> "ShardedUnits":
        """Return the units whose rows share both groupings."""
        assert self.shards is not None
        both = replace(self, ways=(0, 1))
        return replace(both, size=self.shards.total(lambda sample: (both.within(sample).count,))[0])


@dataclass(frozen=True, eq=False)
class ShardedDesign(Design):
    """A ``Design`` whose ``sample`` is ``Shards``. Each sum over its rows is one pass."""

    sample: Shards
    partition: Partition = field(kw_only=True)

    @classmethod
    def build(
        cls,
        shards: Shards,
        partition: Partition,
        degree: int,
        smoothness: int,
        histogram: Histogram | None = None,
    ) -> "ShardedDesign":
        """Measure the cells and the controls, and lay out the columns to fit.

        That takes a pass, unless a histogram of the same rows already has the cells' moments.
        """
        terms = shards.schema.controls

        def measure(sample: Sample) -> tuple[CellMoments, Floats, Integers, list[Floats]]:
            moments, own = measure_cells(partition, sample)[1], Controls.of(terms, sample)
            examples = (
                np.empty((0, 0)) if sample.controls is None else example_rows(sample.controls)
            )
            return moments, (own.origin + own.mean) * moments.weight.sum(), own.count, [examples]

        plain = isinstance(partition, IntervalPartition) and not (terms.variables or shards.edits)
        known = histogram.cell_moments(partition) if histogram and plain else None
        no_controls = np.empty(0), np.empty(0, np.int64), [np.empty((0, 0))]
        moments, totals, count, examples = (known, *no_controls) if known else shards.total(measure)
        controls = Controls.centred(
            terms, totals / moments.weight.sum(), count, np.hstack(examples)
        )
        basis = make_basis(partition, moments, shards.schema, degree, smoothness)
        counted = replace(shards, size=int(moments.count.sum()))
        return cls(counted, np.empty(0, np.int32), moments, basis, controls, partition=partition)

    def part(self, sample: Sample) -> Design:
        """Return the design of one partition's rows."""
        cell = self.partition.assign_finite(sample.x)
        return Design(sample, cell, self.moments, self.basis, self.controls)

    def over_parts(self, function: Callable[[Design], tuple[Any, ...]]) -> tuple[Any, ...]:
        """Add up what a function returns for the design of each partition, item by item."""
        return self.sample.total(lambda sample: function(self.part(sample)))

    def total(self, function: Callable[[Chunk], tuple[Any, ...]], size: int = 0) -> tuple[Any, ...]:
        """Add up what a function returns for each chunk, item by item."""
        return self.over_parts(lambda part: part.total(function, size))

    def clusters(self) -> list[Units]:
        """Return the ways of clustering, counting the clusters that still have rows."""
        shards = self.sample
        counts = [len(labels) for labels in shards.labels]
        if counts and shards.edits:

            def present(sample: Any) -> tuple[Any, ...]:
                ways = zip(sample.clusters, counts, strict=True)
                return tuple(np.bincount(way, None, count) > 0 for way, count in ways)

            counts = [int(found.sum()) for found in shards.total(present)]
        codes = np.empty(0, np.int32)
        return [
            ShardedUnits(codes, (way,), shards.by_cluster(way), count)
            for way, count in enumerate(counts)
        ]

    def distributions(self, values: Reading | None = None, groups: Groups | None = None) -> Any:
        """Return the distribution of y, or of a function of the rows, in each cell or group."""
        return ShardedDistributions(self, values or (lambda chunk: chunk.y), groups)

    def with_response(self, response: Callable[[Floats, Integers], Floats]) -> "ShardedDesign":
        """Return the design of cell means for a function of y and the cell."""
        partition = self.partition

        def edit(sample: Sample, start: int) -> Sample:
            return replace(sample, y=response(sample.y, partition.assign_finite(sample.x)))

        shards = replace(self.sample, edits=(*self.sample.edits, edit))
        return ShardedDesign.build(shards, partition, 0, 0)
