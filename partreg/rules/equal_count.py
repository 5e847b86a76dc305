"""Intervals that hold equal numbers of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.checks import MAX_CELLS, whole_number
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Rule, TrainingSet
from partreg.rules.edges import as_points, encode_points
from partreg.rules.equal_mass import equal_mass_cuts
from partreg.rules.order_statistics import quantile_edges
from partreg.rules.plug_in import interval_count


@dataclass(frozen=True)
class EqualCount(Rule):
    """Intervals with equal counts, or equal weight.

    Without ties, cell j of k ends at order statistic ceil(jn / k). With ties there are
    min(k, distinct values) cells: a value that holds more than a cell's share stands alone, and
    the other cells divide the rest evenly.

    Parameters
    ----------
    cells : int, optional
        The number of cells. By default, the one with the least estimated squared error.
    breaks : sequence of numbers or dates, optional
        Edges to force, such as a policy cutoff. A value equal to a break goes right, and no
        spline, bias correction or smoothing crosses one.
    """

    cells: int | None = None
    breaks: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "breaks", as_points("breaks", self.breaks))
        if self.cells is not None:
            object.__setattr__(self, "cells", whole_number("cells", self.cells, most=MAX_CELLS))
            if self.cells <= len(set(self.breaks)):
                raise ValueError(f"cells={self.cells} is too few for {len(self.breaks)} breaks")

    def build(self, training: TrainingSet) -> IntervalPartition:
        """Cut the predictor at its quantiles."""
        training.require_numeric(self, single=True)
        if self.cells and not self.breaks and training.weights is None:
            # Selecting the quantiles beats sorting, unless ties need the whole distribution.
            edges = quantile_edges(training.x[0], self.cells)
            if edges is not None:
                return IntervalPartition(edges)
        atoms, cells = training.atoms, self.cells or interval_count(training)
        if not self.breaks:
            return IntervalPartition(equal_mass_cuts(atoms, cells)[1])
        breaks = np.unique(encode_points("breaks", self.breaks, training.variables[0]))
        forced = np.searchsorted(atoms.values, breaks)
        ends, edges = equal_mass_cuts(atoms, max(cells, len(breaks) + 1), forced)
        edges = np.concatenate([breaks, edges[~np.isin(ends, forced)]])
        order = np.argsort(edges)
        is_break = order < len(breaks)
        return IntervalPartition(edges[order], goes_right=is_break, breaks=is_break)
