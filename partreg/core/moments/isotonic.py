"""Isotonic regression, by pooling adjacent violators."""

import numpy as np

from partreg.core.moments.atoms import midpoints
from partreg.core.moments.sorting import sort_rows
from partreg.core.support.arrays import Flags, Floats, Integers, read_only, weights_or_empty
from partreg.core.support.parallel import kernel

# Means within this fraction of each other differ only by rounding, and are pooled.
_ROUNDING = 1e-14


@kernel
def _pool(y: Floats, weights: Floats, may_cut: Flags, trend: float) -> Integers:
    ends, sums = np.empty(len(y) + 1, dtype=np.int64), np.empty((len(y) + 1, 2))
    blocks, mass, total, ends[0] = 0, 0.0, 0.0, 0
    for i in range(len(y)):
        weight = weights[i] if len(weights) else 1.0
        mass += weight
        total += trend * weight * y[i]
        if i < len(may_cut) and not may_cut[i]:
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


def level_sets(
    y: Floats, weights: Floats | None, trend: int, may_cut: Flags | None = None
) -> Integers:
    """Return the bounds of the runs on which the isotonic fit to a sequence is constant.

    Parameters
    ----------
    y, weights : ndarray
    trend : {1, -1}
        Whether the fit rises or falls.
    may_cut : ndarray of bool, optional
        Whether each entry may be parted from the next, as it may not where x is tied.

    Returns
    -------
    ndarray of int
        The number of entries before each run, and then the number of all.
    """
    may_cut = np.empty(0, dtype=bool) if may_cut is None else may_cut
    return _pool(read_only(y), read_only(weights_or_empty(weights)), may_cut, float(trend))


def isotonic_edges(x: Floats, y: Floats, weights: Floats | None, trend: int) -> Floats:
    """Return the points at which the isotonic regression of y on x steps."""
    order = np.empty(len(x), dtype=np.uint32)
    tied = sort_rows(read_only(x), order)
    weights = None if weights is None else weights.take(order)
    may_cut = np.diff(x.take(order)) > 0 if tied else None
    inner = level_sets(y.take(order), weights, trend, may_cut)[1:-1]
    return midpoints(x[order[inner - 1]], x[order[inner]])
