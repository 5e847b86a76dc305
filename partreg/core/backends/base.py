"""What a fit may ask of its rows, wherever they are."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from partreg.core.backends.selection import Selection
from partreg.core.data.sample import Sample
from partreg.core.data.variables import Variable
from partreg.core.moments.cells import CellMoments
from partreg.core.moments.copies import FEW_MIXED, Patterns
from partreg.core.moments.grouping import group_sizes
from partreg.core.partitions.base import Partition
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import add_items

Merge = Callable[[Any, Any], Any]
# Gives each row's group, as int32, and its value.
GroupedValues = Callable[[Sample], tuple[Integers, Floats]]
Result = TypeVar("Result")
Sparse = TypeVar("Sparse", bound=Partition)


class Backend(ABC):
    """Rows that come in parts, each a ``Sample``: one part in memory, or Dask's blocks.

    Attributes
    ----------
    capacity : float
        About the most rows that may be collected in one place.
    corners : ndarray, shape (2, d)
        The least and the greatest value of each predictor.
    is_weighted : bool
        Whether one row weighs more than another, apart from its count.
    """

    capacity: float
    corners: Floats
    is_weighted: bool

    @property
    @abstractmethod
    def n(self) -> int:
        """The number of rows, with all the copies of those that have counts."""

    @property
    @abstractmethod
    def stored(self) -> int:
        """The number of rows that are stored, or for part of a Dask frame, a bound on it."""

    @property
    @abstractmethod
    def cluster_codes(self) -> list[int]:
        """The number of cluster codes in each way of clustering. Some may have no rows."""

    @abstractmethod
    def has(self, column: str) -> bool:
        """Tell whether the samples have a column, such as "weights" or "controls"."""

    @abstractmethod
    def total(
        self,
        function: Callable[[Sample], Any],
        merge: Merge = add_items,
        together: int | None = None,
    ) -> Any:
        """Merge what a function returns for each part, by default item by item.

        No cluster of the way ``together`` is split between parts. Cluster codes may then differ
        from part to part.
        """

    @abstractmethod
    def remember(self, function: Callable[[Sample], Result]) -> Callable[[Sample], Result]:
        """Return a function of a part that is computed only once, if there is room to keep it."""

    @abstractmethod
    def mapped(self, function: Callable[[Sample], Sample]) -> "Backend":
        """Return the rows with some columns changed: any but x, the weights and the clusters."""

    @abstractmethod
    def where(self, selection: Selection) -> "Backend":
        """Return some of the rows."""

    @abstractmethod
    def collect(self, selection: Selection) -> Sample:
        """Bring some of the rows to one place, with their counts and with weights of mean 1."""

    def draw(self, selection: Selection) -> Sample:
        """Collect a bounded number of rows, with any counts written out as copies."""
        return self.collect(selection).expanded()

    @abstractmethod
    def in_memory(self, purpose: str = "this") -> Sample:
        """Return all the rows as one sample, or refuse a purpose that needs them so."""

    @abstractmethod
    def quantile_intervals(self, cells: int, breaks: Sequence[float] = ()) -> IntervalPartition:
        """Return intervals of the first predictor with equal weight."""

    @abstractmethod
    def threshold_intervals(self, k: float) -> IntervalPartition:
        """Return intervals of the first predictor that close when their weight reaches k."""

    @abstractmethod
    def covering(self, partition: Sparse) -> Sparse:
        """Return a partition with the cell of every row stored, if it stores only some cells."""

    @abstractmethod
    def distributions(self, read: GroupedValues, groups: int) -> Any:
        """Return the distribution of some values in each group, as ``CellDistributions`` does."""

    def known_moments(self, partition: Partition) -> CellMoments | None:
        """Return each cell's moments of x and y, if they can be had without reading the rows."""
        return None

    def lazy_rows(self, response: str) -> Any:
        """Return the rows as a lazy frame with y under this name, or None if they are in memory."""
        return None

    def cluster_sizes(self) -> tuple[Integers, ...]:
        """Count the rows of each cluster code, in each way."""
        codes = self.cluster_codes

        def count(rows: Any) -> tuple[Integers, ...]:
            return tuple(map(partial(group_sizes, counts=rows.counts), rows.clusters, codes))

        return self.total(count)

    @cached_property
    def found(self) -> dict[str, Any]:
        """What has been worked out from these rows alone, for every fit to them to share."""
        return {}

    @cached_property
    def _patterns(self) -> Patterns:
        return self.total(Patterns.of, Patterns.__add__)

    def has_copies(self, variables: Sequence[Variable]) -> bool:
        """Tell whether rows with equal predictors look like copies, which must stay together."""
        if not self._patterns.are_copies:
            return False
        categorical = np.array([variable.categorical for variable in variables])
        if not self._patterns.are_codes(np.ptp(self.corners, axis=0) + 1, categorical):
            return True
        return bool(self.total(lambda rows: (np.count_nonzero(rows.x % 1 > 0),))[0])

    def holds_out_patterns(self, variables: Sequence[Variable]) -> bool:
        """Tell whether there are copies, and no clusters that already keep them together."""

        def parted(way: int) -> bool:
            def of_clusters(rows: Any) -> Patterns:
                return Patterns.of(replace(rows, y=rows.clusters[way].astype(float)))

            return self.total(of_clusters, Patterns.__add__).mixed_share > FEW_MIXED

        return self.has_copies(variables) and (not self.cluster_codes or parted(self.coarsest_way))

    @property
    def coarsest_way(self) -> int:
        """The way of clustering that has the fewest clusters."""
        counts = [int(present.sum()) for present in self.clusters_present]
        return counts.index(min(counts))

    @cached_property
    def clusters_present(self) -> list[Flags]:
        """The cluster codes that have rows, in each way."""
        return [sizes > 0 for sizes in self.cluster_sizes()] if self.cluster_codes else []
