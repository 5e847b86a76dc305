"""Stand-ins for missing predictors, with which fits in the cells need only finite values."""

from typing import NamedTuple

import numpy as np

from partreg.core.moments.cells import cell_moments
from partreg.core.moments.sorting import order_statistics
from partreg.core.support.arrays import Flags, Floats, Integers


class MissingPredictors(NamedTuple):
    """Flags for the rows that lack a predictor (n,), and the cells whose rows all do (d, K)."""

    rows: Flags
    cells: Flags


def filled(
    x: Floats, cell: Integers, cells: int, weights: Floats | None, counts: Floats | None = None
) -> tuple[Floats, MissingPredictors | None]:
    """Fill in missing values with their cell's mean, which leaves that mean and its range alone.

    Where all of a cell's rows lack the predictor, they get a median of the other rows' values.
    """
    if not (absent := np.isnan(x)).any():
        return x, None
    x, lacking = x.copy(), np.zeros((len(x), cells), dtype=bool)
    for axis in np.flatnonzero(absent.any(axis=1)):
        missing, known = absent[axis], x[axis, ~absent[axis]]
        found = cell_moments(
            cell[~missing], cells, [known], None if weights is None else weights[~missing]
        )
        copies = None if counts is None else counts[~missing]
        rows = len(known) if copies is None else int(copies.sum())
        median = order_statistics(known, [(rows - 1) // 2], copies)[0] if rows else 0.0
        means = np.where(found.count > 0, found.mean.clip(found.low, found.high)[0], median)
        x[axis, missing] = means[cell[missing]]
        lacking[axis, cell[missing]] = found.count[cell[missing]] == 0
    return x, MissingPredictors(absent.any(axis=0), lacking)
