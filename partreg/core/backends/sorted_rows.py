"""The rows of a sort, weighted so that every cell of every period counts alike."""

from dataclasses import replace

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.backends.pooling import pooled, reweighted, take
from partreg.core.data.sample import Sample
from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.partitions.base import Partition
from partreg.core.partitions.sorts import SortPartition
from partreg.core.support.arrays import Integers
from partreg.core.support.parallel import chunks, run_all


class SortedRows(InMemory):
    """Reweighted rows, with the sums that spare a plain sort any further pass over them.

    Attributes
    ----------
    table : CellMoments
        Of x and y, in each cell of the first period, then of the second, and so on.
    given : Sample
        The rows with the weights that they came with.
    """

    def __init__(self, sample: Sample, partition: SortPartition) -> None:
        assert sample.within is not None
        slot = partition.assign_within(sample.x[0], sample.within, apart=True)
        slots, given = len(partition.formed) * partition.n_cells, sample.weights
        table = cell_moments(slot, slots, [sample.x[0], sample.y], given, sample.counts)
        totals = np.where(table.count > 0, table.weight, np.inf)
        factors = sample.nobs / np.count_nonzero(table.count) / totals
        weights = np.empty(sample.n)

        def reweigh(rows: slice) -> None:
            factors.take(slot[rows], out=weights[rows], mode="clip")
            if given is not None:
                weights[rows] *= given[rows]

        run_all(reweigh, chunks(sample.n))
        super().__init__(replace(sample, weights=weights))
        self.table, self.given = reweighted(table, factors), sample
        self._partition = partition

    def period_means(self) -> tuple[Sample, Integers]:
        """Return a row of means for each cell in each period, and its cell."""
        used = np.flatnonzero(self.table.count)
        period, cell = (part.astype(np.int32) for part in np.divmod(used, self._partition.n_cells))
        means = self.table.mean.take(used, axis=1)
        return Sample(means[1], means[:1], self.table.weight[used], periods=period), cell

    def known_moments(self, partition: Partition) -> CellMoments | None:
        """Return each cell's moments, pooled over the periods."""
        if partition is not self._partition:
            return None
        cell = self.period_means()[1]
        return pooled(take(self.table, self.table.count > 0), cell, partition.n_cells)
