"""Intervals that hold equal numbers of rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.rules.base import Choice, Rule, Traits
from partreg.rules.edges import as_points, encode_points
from partreg.rules.guarantees import EQUAL_COUNTS
from partreg.rules.size_search.ladder import Size
from partreg.rules.size_search.plug_in import interval_count
from partreg.rules.training import Training
from partreg.support.checks import MAX_CELLS, whole_number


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

    def traits(self) -> Traits:
        """Return what the rule supports and needs."""
        return Traits(single=True, automatic=self.cells is None, reads_y=False, from_sums=True)

    def choose(self, training: Training) -> Choice:
        """Cut the predictor at its quantiles."""
        breaks = np.unique(encode_points("breaks", self.breaks, training.variables[0]))
        cells = Size(self.cells) if self.cells else interval_count(training)
        partition = training.data.quantile_intervals(max(cells, len(breaks) + 1), breaks.tolist())
        return Choice(partition, EQUAL_COUNTS, cells.curve)
