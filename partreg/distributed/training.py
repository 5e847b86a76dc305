"""Rows on Dask as rules see them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from partreg.arrays import Flags, Floats
from partreg.choosing import pilot_cells, training_set, without_adjustments
from partreg.data.sample import Sample
from partreg.distributed.design import ShardedDesign
from partreg.distributed.histogram import CoarseAtoms, Histogram
from partreg.distributed.shards import Shards
from partreg.estimation import Plan
from partreg.fits.base import Fit
from partreg.parallel import add_items
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.equal_mass import equal_mass_intervals
from partreg.rules.thresholds import threshold_intervals
from partreg.rules.training import Sparse, Training, TrainingSet


def _adjusted(pilot: Fit, sample: Sample) -> Floats:
    assert isinstance(pilot.design, ShardedDesign)
    return without_adjustments(replace(pilot, design=pilot.design.part(sample)))


@dataclass
class ShardedTraining(Training):
    """Each sum over these rows is one pass, and cuts are made exact by refining a histogram.

    Attributes
    ----------
    plan : Plan
    shards : Shards
    histogram : Histogram
        Of the first predictor, as far as it has been refined.
    adjusted : bool
        Whether ``adjusted_y`` is net of any controls.
    """

    plan: Plan
    shards: Shards
    histogram: Histogram
    most_cells: int
    adjusted: bool = True
    remarks: list[str] = field(default_factory=list)
    size_curve: dict[float, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        settings, self.variables = self.plan.settings, self.shards.schema.predictors.variables
        self.degree, self.smoothness = settings.degree, settings.smoothness
        self.deriv, self.seed, self.portion = self.plan.deriv, settings.seed, 1.0

    @property
    def n(self) -> int:
        """The number of rows."""
        return self.shards.n

    @property
    def is_weighted(self) -> bool:
        """Whether the weights differ."""
        return self.shards.scale is not None

    @property
    def cluster_count(self) -> int:
        """The number of cluster codes, or 0 without clusters."""
        return min(map(len, self.shards.labels), default=0)

    @property
    def corners(self) -> Floats:
        """The least and the greatest value of each predictor, with shape (2, d)."""
        return self.shards.corners

    @cached_property
    def _atoms(self) -> CoarseAtoms:
        return self.histogram.atoms(self.is_weighted)

    def _resolve(self, wanted: Flags, cuts: int) -> bool:
        """Open the wanted buckets that hold several values, and say if there were any."""
        starts = self._atoms.least[wanted & self._atoms.mixed]
        if len(starts):
            self.histogram = self.histogram.refined(starts, cuts, self.shards.total)
            del self._atoms
        return bool(len(starts))

    def quantile_intervals(self, cells: int, breaks: Sequence[float] = ()) -> IntervalPartition:
        """Cut the histogram, and refine it until no coarse bucket sways a cut."""
        while True:
            atoms = self._atoms
            partition = equal_mass_intervals(atoms, cells, breaks)
            ends = np.searchsorted(atoms.least, partition.edges, side="right")
            mass = np.diff(atoms.cumulative[np.unique([0, *ends, len(atoms)])])
            # Ties are set aside by their mass, so a bucket as heavy as a cell must be opened.
            heavy = np.diff(atoms.cumulative) * atoms.mixed
            # While one outweighs an average cell, the least cell says nothing of the final ones.
            average = atoms.cumulative[-1] / cells
            wanted = 2 * heavy >= (average if heavy.max() > average else mass.min())
            wanted[np.maximum(ends - 1, 0)] = True
            if cells == 1 or not self._resolve(wanted, cells):
                return partition

    def threshold_intervals(self, k: float) -> IntervalPartition:
        """Refine the buckets in which the scan closes a cell, until each is a single value."""
        reach = 0
        while True:
            atoms, mixed = self._atoms, self._atoms.mixed
            wanted, closed, step = np.zeros(len(atoms), dtype=bool), 0.0, k - atoms.slack
            while (end := np.searchsorted(atoms.cumulative, closed + step)) <= len(atoms):
                # A mixed bucket may hide a tie, which would move every later cut to the right.
                wanted[end - 1 : end + reach * wanted[: end - 1].any()] |= mixed[end - 1]
                closed = closed + k if mixed[end - 1] else atoms.cumulative[end]
            if not self._resolve(wanted, (self.n // int(k) + 1) * (reach + 1)):
                return threshold_intervals(atoms, k)
            reach = 2 * reach + 1

    def covering(self, partition: Sparse) -> Sparse:
        """Return a partition that stores only some cells, with those of every row stored."""

        def one_a_cell(*runs: Floats) -> Floats:
            x = np.hstack(runs) if len(runs) > 1 else runs[0]
            covered = partition.covering(x)
            member = np.full(covered.n_cells, -1)
            member[covered.assign_finite(x)] = np.arange(x.shape[1])
            return x.take(member[member >= 0], axis=1)

        return partition.covering(self.shards.total(lambda rows: one_a_cell(rows.x), one_a_cell))

    @cached_property
    def _pilot(self) -> Fit | None:
        if self.shards.controls is None or not self.adjusted:
            return None
        plain, loss = replace(self, adjusted=False), self.plan.loss
        return loss.fit(ShardedDesign.build(self.shards, *pilot_cells(plain, loss), 0))

    def total(
        self,
        function: Callable[[TrainingSet], Any],
        merge: Callable[[Any, Any], Any] = add_items,
        *,
        whole_clusters: bool = False,
    ) -> Any:
        """Merge what a function returns for each partition's rows, by default item by item."""
        shards, pilot, way = self.shards, self._pilot, self.shards.coarsest_way
        schema, settings, deriv = shards.schema, self.plan.settings, self.deriv

        def of_sample(sample: Sample, start: int) -> Any:
            clusters = None if sample.clusters is None else sample.clusters[way]
            adjust = None if pilot is None else partial(_adjusted, pilot, sample)
            rows = training_set(schema, sample, settings, deriv)
            return function(replace(rows, clusters=clusters, adjust=adjust, start=start))

        if whole_clusters and shards.labels:
            shards = shards.by_cluster(way)
        return shards.total_by_position(of_sample, merge)
