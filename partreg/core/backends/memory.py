"""Rows in memory, which are all one part."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.backends.base import Backend, GroupedValues, Merge, Result, Sparse
from partreg.core.backends.selection import Selection
from partreg.core.cuts.equal_mass import equal_mass_intervals
from partreg.core.cuts.order_statistics import quantile_edges
from partreg.core.cuts.thresholds import threshold_intervals
from partreg.core.data.sample import Sample
from partreg.core.moments.atoms import Atoms, atoms_of
from partreg.core.moments.distributions import CellDistributions
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import add_items, run_all

_FEW_CUTS = 1000


@dataclass
class _Remembered:
    """A function of one sample, which is computed at its first call and then kept."""

    function: Callable[[Sample], Any]
    sample: Sample

    @cached_property
    def _result(self) -> Any:
        return self.function(self.sample)

    def __call__(self, _: Sample) -> Any:
        return self._result


class InMemory(Backend):
    """One sample. ``Backend`` describes the methods."""

    capacity = math.inf

    def __init__(self, sample: Sample) -> None:
        self.sample = sample

    @cached_property
    def n(self) -> int:
        return self.sample.nobs

    @property
    def stored(self) -> int:
        return self.sample.n

    @cached_property
    def is_weighted(self) -> bool:  # type: ignore[override]
        return self.sample.is_weighted

    @cached_property
    def corners(self) -> Floats:  # type: ignore[override]
        return np.array(run_all(lambda extreme: extreme(self.sample.x, axis=1), [np.min, np.max]))

    @cached_property
    def cluster_codes(self) -> list[int]:
        clusters = self.sample.clusters
        return [] if clusters is None else (clusters.max(axis=1) + 1).tolist()

    @cached_property
    def atoms(self) -> Atoms:
        """The weighted distribution of the first predictor."""
        return atoms_of(self.sample.x[0], self.sample.weights)

    def has(self, column: str) -> bool:
        return getattr(self.sample, column) is not None

    def total(
        self,
        function: Callable[[Sample], Any],
        merge: Merge = add_items,
        together: int | None = None,
    ) -> Any:
        return function(self.sample)

    def remember(self, function: Callable[[Sample], Result]) -> Callable[[Sample], Result]:
        return _Remembered(function, self.sample)

    def mapped(self, function: Callable[[Sample], Sample]) -> "InMemory":
        return InMemory(function(self.sample))

    def where(self, selection: Selection) -> "InMemory":
        kept = selection.kept(self.sample)
        if kept.sum() == self.n:
            return self
        return InMemory(self.sample.take(kept).with_unit_weights())

    def collect(self, selection: Selection) -> Sample:
        return self.where(selection).sample

    def in_memory(self, purpose: str = "this") -> Sample:
        return self.sample

    def quantile_intervals(self, cells: int, breaks: Sequence[float] = ()) -> IntervalPartition:
        plain = not (self.has("weights") or breaks or "atoms" in vars(self))
        # Selecting a few quantiles beats sorting, unless ties need the whole distribution.
        edges = quantile_edges(self.sample.x[0], cells) if plain and cells <= _FEW_CUTS else None
        if edges is None:
            return equal_mass_intervals(self.atoms, cells, breaks)
        return IntervalPartition(edges)

    def threshold_intervals(self, k: float) -> IntervalPartition:
        return threshold_intervals(self.atoms, k)

    def covering(self, partition: Sparse) -> Sparse:
        return partition.covering(self.sample.x)

    def distributions(self, read: GroupedValues, groups: int) -> CellDistributions:
        group, values = read(self.sample)
        return CellDistributions.of(group, groups, values, self.sample.weights)
