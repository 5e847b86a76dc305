"""The moments of small groups of rows, from which the cells' follow without another pass."""

from dataclasses import replace

import numpy as np

from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.support.arrays import Flags, Floats, Integers


def take(groups: CellMoments, kept: Flags) -> CellMoments:
    """Return the flagged groups."""
    return CellMoments(*(column.compress(kept, axis=-1) for column in vars(groups).values()))


def reweighted(groups: CellMoments, factors: Floats | float) -> CellMoments:
    """Return the groups with their rows' weights multiplied."""
    return replace(groups, weight=groups.weight * factors, squares=groups.squares * factors)


def pooled(groups: CellMoments, cell: Integers, cells: int) -> CellMoments:
    """Merge the moments of x and y in occupied groups into the cells that they lie in."""
    between = cell_moments(cell, cells, [*groups.mean, *groups.low, *groups.high], groups.weight)
    within = [np.bincount(cell, squares, cells) for squares in groups.squares]
    count = np.bincount(cell, groups.count, cells).astype(np.int64)
    spread = between.squares[:2] + within
    return CellMoments(
        count, between.weight, between.mean[:2], spread, between.low[2:4], between.high[4:]
    )
