"""Gessaman's rule: boxes of equal count, one axis after another."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from partreg.arrays import Floats
from partreg.checks import MAX_CELLS, whole_number, within_cell_limit
from partreg.moments.atoms import atoms_of
from partreg.moments.grouping import Grouping, batches
from partreg.parallel import run_all
from partreg.partitions.base import Partition
from partreg.partitions.intervals import IntervalPartition
from partreg.partitions.slabs import SlabPartition
from partreg.rules.axes import for_each_axis, one_or_each
from partreg.rules.base import Rule
from partreg.rules.equal_mass import equal_mass_cuts
from partreg.rules.order_statistics import quantile_edges
from partreg.rules.size_search import search_size
from partreg.rules.training import TrainingSet
from partreg.rules.y_weights import WeightFunction, check_weight_function, row_masses


@dataclass(frozen=True)
class Gessaman(Rule):
    """Boxes of equal count: slabs along the first predictor, each cut along the second, and so on.

    Every cut is made as ``EqualCount`` makes it, so tied values stay together, and a slab with
    few distinct values gets fewer parts.

    Parameters
    ----------
    cells : int or sequence of int, optional
        The number of parts on every axis, or on each. By default it is cross-validated.
    weight : callable, optional
        A positive function of y. Boxes then have equal sums of ``weight(y)``, not equal counts.
    """

    cells: int | Sequence[int] | None = None
    weight: WeightFunction | None = None

    def __post_init__(self) -> None:
        check_weight_function(self.weight)
        cells = one_or_each(self.cells, lambda count: whole_number("cells", count, most=MAX_CELLS))
        object.__setattr__(self, "cells", cells)

    @property
    def automatic(self) -> bool:
        """Whether the size is chosen from the data."""
        return self.cells is None

    def build(self, training: TrainingSet) -> Partition:
        """Cut the predictor space into boxes, or into intervals if there is one predictor."""
        training.require_numeric(self)
        masses, cells = row_masses(training, self.weight), self.cells
        if cells is None:
            return self._search(training)
        counts = for_each_axis("cells", cells, training)
        within_cell_limit(min(math.prod(counts), training.n), f"Gessaman(cells={cells})")
        upper = _upper_edges(training.x[0], masses, counts[0])
        slabs: Partition = IntervalPartition(upper[:-1])
        for axis in range(1, len(counts)):
            parts = _cut_next_axis(slabs, training.x[: axis + 1], masses, counts[axis])
            upper = np.concatenate([upper, *parts])
            slabs = SlabPartition(upper)
        return slabs

    def _search(self, training: TrainingSet) -> Partition:
        def build(rows: TrainingSet, size: int) -> Partition:
            return replace(self, cells=size).build(rows)

        size = search_size(training, build, per_axis=True)
        # All the rows may have more distinct values, and so more cells, than those searched.
        while (boxes := build(training, size)).n_cells > training.most_cells:
            size = int(0.9 * size)
        return boxes


def _upper_edges(values: Floats, masses: Floats | None, cells: int) -> Floats:
    """Return the upper edges of runs of equal mass, of which the last is infinite."""
    edges = quantile_edges(values, cells) if masses is None else None
    if edges is None:
        edges = equal_mass_cuts(atoms_of(values, masses), cells)[1]
    return np.append(edges, np.inf)


def _cut_next_axis(slabs: Partition, x: Floats, masses: Floats | None, cells: int) -> list[Floats]:
    """Cut every slab along the last row of ``x``, and return the parts' upper edges in order."""
    grouping = Grouping(slabs.assign_finite(x[:-1]), slabs.n_cells)
    starts, values = grouping.starts, grouping.arrange(x[-1])
    grouped = None if masses is None else grouping.arrange(masses)

    def cut(batch: slice) -> Floats:
        spans = map(slice, starts[batch], starts[1:][batch])
        return np.concatenate(
            [_upper_edges(values[s], None if grouped is None else grouped[s], cells) for s in spans]
        )

    return run_all(cut, batches(starts))
