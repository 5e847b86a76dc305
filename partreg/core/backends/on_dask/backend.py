"""Rows that stay on Dask. Each sum over them is one pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.backends.base import Backend, GroupedValues, Merge, Result, Sparse
from partreg.core.backends.lazy import map_rows
from partreg.core.backends.on_dask.distributions import BlockDistributions
from partreg.core.backends.on_dask.histogram import ExactCuts
from partreg.core.backends.on_dask.ordering import RowOrder, checksum
from partreg.core.backends.on_dask.passes import Frame
from partreg.core.backends.on_dask.reading import Reader
from partreg.core.backends.selection import Selection
from partreg.core.data.reading import NoRowsError
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import factorize
from partreg.core.moments.cells import CellMoments
from partreg.core.partitions.base import Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Flags, Floats, dense_codes
from partreg.core.support.parallel import add_items

_CLUSTER_KEY = "__partreg_cluster__"


@dataclass(frozen=True, eq=False)
class OnDask(Backend):
    """The usable rows of a Dask DataFrame. ``Backend`` describes the methods.

    Attributes
    ----------
    scale : float, optional
        What gives the weights mean 1, or None if they are all equal and there are no counts.
    rows : int
        All the usable rows, with their copies.
    labels : list of pandas.Index
        The clusters of each way, in order.
    corners : ndarray, shape (2, d)
    selections : tuple of Selection
        Which rows are kept, in turn. ``corners``, ``order`` and ``cuts`` are those of all rows.
    in_order : bool
        Whether each block must come in the same order in every pass.
    edits : tuple of callable
        Changes made to the columns of each block.
    """

    frame: Frame
    reader: Reader
    schema: Schema
    scale: float | None
    rows: int
    is_weighted: bool
    labels: list[pd.Index] = field(repr=False)
    corners: Floats
    order: RowOrder
    cuts: ExactCuts
    selections: tuple[Selection, ...] = ()
    in_order: bool = False
    edits: tuple[Callable[[Sample], Sample], ...] = ()

    capacity = 1 << 18

    @cached_property
    def n(self) -> int:
        return self.total(lambda s: (s.nobs,))[0] if self.selections else self.rows

    @property
    def stored(self) -> int:
        return self.order.starts[-1] if self.has("counts") else self.n

    @property
    def cluster_codes(self) -> list[int]:
        return [len(labels) for labels in self.labels]

    @cached_property
    def clusters_present(self) -> list[Flags]:
        if not self.selections:
            return [np.ones(codes, dtype=bool) for codes in self.cluster_codes]
        return super().clusters_present

    def has(self, column: str) -> bool:
        controls = self.schema.controls.variables
        present = {"weights": self.scale, "controls": controls, "clusters": self.labels}
        return (
            self.rows > self.order.starts[-1] if column == "counts" else bool(present.get(column))
        )

    def _read(self, block: pd.DataFrame, number: int) -> Sample | None:
        """Return a block's rows in the codes of the whole frame, or None if it has none."""
        dataset, labels = self.reader.read(block)
        if self.in_order:
            found = None if isinstance(dataset, NoRowsError) else checksum(dataset.sample)
            self.order.verify(number, found)
        if isinstance(dataset, NoRowsError):
            return None
        sample, own = dataset.sample, dataset.schema
        _recode(sample.x, own.predictors, self.schema.predictors)
        _recode(sample.controls, own.controls, self.schema.controls)
        for way, (mine, known) in enumerate(zip(labels, self.labels, strict=True)):
            assert sample.clusters is not None
            sample.clusters[way] = known.get_indexer(mine)[sample.clusters[way]]
        weights = sample.weights * self.scale if self.scale and sample.weights is not None else None
        counts = sample.counts if self.has("counts") else None
        sample = sample.rescaled(weights if self.is_weighted else counts, counts)
        sample = self.order.arranged(sample) if self.in_order else sample
        for selection in self.selections:
            if not (sample := sample.take(selection.kept(sample, self.order.starts[number]))).n:
                return None
        for edit in self.edits:
            sample = edit(sample)
        return sample

    def total(
        self,
        function: Callable[[Sample], Any],
        merge: Merge = add_items,
        together: int | None = None,
    ) -> Any:
        if together is not None and self.labels:
            return self._by_cluster(together).total(function, merge)

        def of_block(block: pd.DataFrame, number: int) -> Any:
            sample = self._read(block, number)
            return None if sample is None else function(sample)

        return self.frame.reduce(of_block, merge)

    def _by_cluster(self, way: int) -> "OnDask":
        """Return the rows shuffled so that each cluster of one way lies in one block."""
        name, labels, frame = self.reader.clusters[way], self.labels[way], self.frame.dask

        def with_key(block: pd.DataFrame) -> pd.DataFrame:
            codes, levels = factorize(block[name])
            return block.assign(**{_CLUSTER_KEY: np.append(labels.get_indexer(levels), -1)[codes]})

        def renumbered(sample: Any) -> Sample:
            return replace(sample, clusters=np.array([dense_codes(c)[0] for c in sample.clusters]))

        keyed = frame.map_partitions(with_key, meta=frame._meta.assign(**{_CLUSTER_KEY: 0}))
        shuffled = Frame(keyed.shuffle(_CLUSTER_KEY, ignore_index=True))
        return replace(self, frame=shuffled).mapped(renumbered)

    def remember(self, function: Callable[[Sample], Result]) -> Callable[[Sample], Result]:
        return function

    def mapped(self, function: Callable[[Sample], Sample]) -> "OnDask":
        return replace(self, edits=(*self.edits, function))

    def where(self, selection: Selection) -> "OnDask":
        assert selection.rows is None or not self.selections, "flags are for the whole frame"
        in_order = self.in_order or selection.by_position
        return replace(self, selections=(*self.selections, selection), in_order=in_order)

    def collect(self, selection: Selection) -> Sample:
        found = replace(self.where(selection), in_order=True).total(lambda sample: ([sample],))
        if found is None:
            raise ValueError("there are too few rows or clusters to choose the cells from")
        return Sample.joined(found[0]).with_unit_weights()

    def in_memory(self, purpose: str = "this") -> Sample:
        raise ValueError(f"{purpose} needs all the rows in memory, and they are on Dask")

    def quantile_intervals(self, cells: int, breaks: Sequence[float] = ()) -> IntervalPartition:
        return self.cuts.quantile_intervals(cells, breaks, replace(self, edits=()).total)

    def threshold_intervals(self, k: float) -> IntervalPartition:
        return self.cuts.threshold_intervals(k, replace(self, edits=()).total)

    def covering(self, partition: Sparse) -> Sparse:
        if type(partition).covering is Partition.covering:
            return partition

        def one_a_cell(*runs: Floats) -> Floats:
            x = np.hstack(runs) if len(runs) > 1 else runs[0]
            covered = partition.covering(x)
            member = np.full(covered.n_cells, -1)
            member[covered.assign_finite(x)] = np.arange(x.shape[1])
            return x.take(member[member >= 0], axis=1)

        return partition.covering(self.total(lambda rows: one_a_cell(rows.x), one_a_cell))

    def distributions(self, read: GroupedValues, groups: int) -> BlockDistributions:
        return BlockDistributions(self, read, groups)

    def known_moments(self, partition: Partition) -> CellMoments | None:
        # The histogram has the weights of all the rows, but not their copies.
        if self.selections or self.edits or self.has("counts"):
            return None
        if not isinstance(partition, IntervalPartition):
            return None
        return self.cuts.known_moments(partition)

    def lazy_rows(self, response: str) -> Any:
        def usable(block: pd.DataFrame) -> pd.DataFrame:
            sample = self._read(block, 0)
            if sample is None:
                return block[:0].assign(**{response: np.empty(0)})
            kept = block if sample.positions is None else block.iloc[sample.positions]
            return kept.assign(**{response: sample.y})

        return map_rows(self.frame.dask, usable)


def _recode(values: Floats | None, own: Terms, whole: Terms) -> None:
    for row, (mine, known) in enumerate(zip(own.variables, whole.variables, strict=True)):
        if values is not None and known.categorical:
            places = known.encode(pd.Series(mine.levels, dtype=object))
            values[row] = places[values[row].astype(np.intp)]
