"""Stand-ins for missing predictors, with which fits in the cells need only finite values."""

from typing import NamedTuple

import numpy as np

from partreg.core.moments.cells import cell_moments
from partreg.core.moments.sorting import order_statistics
from partreg.core.support.arrays import Flags, Floats, Integers


class Gaps(NamedTuple):
    """Flags for the rows that lack a predictor (n,), and the cells whose rows all do (d, K)."""

    rows: Flags
    cells: Flags


def filled(
    x: Floats, cell: Integers, cells: int, weights: Floats | None, counts: Floats | None = None
) -> tuple[Floats, Gaps | None]:
    """Put each cell's mean of a predictor in its gaps, which leaves that mean and its range alone.

    Where all of a cell's rows lack the predictor, they get a median of the other rows' values.
    """
    if not (absent := np.isnan(x)).any():
        return x, None
    x, lacking = x.copy(), np.zeros((len(x), cells), dtype=bool)
    for axis in np.flatnonzero(absent.any(axis=1)):
        gaps, known = absent[axis], x[axis, ~absent[axis]]
        found = cell_moments(
            cell[~gaps], cells, [known], None if weights is None else weights[~gaps]
        )
        copies = None if counts is None else counts[~gaps]
        rows = len(known) if copies is None else int(copies.sum())
        median = order_statistics(known, [(rows - 1) // 2], copies)[0] if rows else 0.0
        means = np.where(found.count > 0, found.mean.clip(found.low, found.high)[0], median)
        x[axis, gaps] = means[cell[gaps]]
        lacking[axis, cell[gaps]] = found.count[cell[gaps]] == 0
    return x, Gaps(absent.any(axis=0), lacking)
