"""Isotonic regression, by pooling adjacent violators."""

import numpy as np

from partreg.moments.atoms import midpoints
from partreg.moments.sorting import sort_rows
from partreg.support.arrays import Flags, Floats, Integers, read_only, weights_or_empty
from partreg.support.parallel import kernel

# Means within this fraction of each other differ only by rounding, and are pooled.
_ROUNDING = 1e-14


@kernel
def _pool(y: Floats, weights: Floats, rises: Flags, trend: float) -> Integers:
    ends, sums = np.empty(len(y) + 1, dtype=np.int64), np.empty((len(y) + 1, 2))
    blocks, mass, total, ends[0] = 0, 0.0, 0.0, 0
    for i in range(len(y)):
        weight = weights[i] if len(weights) else 1.0
        mass += weight
        total += trend * weight * y[i]
        if i < len(rises) and not rises[i]:
            continue
        while blocks:
            own = total * sums[blocks, 0]
            if sums[blocks, 1] * mass < own - _ROUNDING * abs(own):
                break
            mass += sums[blocks, 0]
            total += sums[blocks, 1]
            blocks -= 1
        blocks += 1
        ends[blocks], sums[blocks, 0], sums[blocks, 1] = i + 1, mass, total
        mass = total = 0.0
    return ends[: blocks + 1].copy()


def level_sets(y: Floats, weights: Floats | None, trend: int, x: Floats | None = None) -> Integers:
    """Return the bounds of the runs on which the isotonic fit to a sequence is constant.

    Parameters
    ----------
    y, weights : ndarray
    trend : {1, -1}
        Whether the fit rises or falls.
    x : ndarray, optional
        Sorted values, of which equal ones are not parted.

    Returns
    -------
    ndarray of int
        The number of entries before each run, and then the number of all.
    """
    rises = np.empty(0, dtype=bool) if x is None else x[1:] != x[:-1]
    return _pool(read_only(y), read_only(weights_or_empty(weights)), rises, float(trend))


def isotonic_edges(x: Floats, y: Floats, weights: Floats | None, trend: int) -> Floats:
    """Return the points at which the isotonic regression of y on x steps."""
    order = np.empty(len(x), dtype=np.uint32)
    tied = sort_rows(read_only(x), order)
    weights = None if weights is None else weights.take(order)
    inner = level_sets(y.take(order), weights, trend, x.take(order) if tied else None)[1:-1]
    return midpoints(x[order[inner - 1]], x[order[inner]])
