"""Trees of means of depth two, on axes that have few distinct values.

One pass along an axis keeps a histogram of every axis for the rows passed so far. Each cut is
then scored from the histograms, without another look at the rows.
"""

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine
from partreg.trees.search.cost import TOLERANCE
from partreg.trees.search.depth_two import BEST_AXIS, BEST_CUT, BEST_RISK, BEST_SHARE, SOLVED_FLOOR
from partreg.trees.search.mean_cost import summarise

_COUNT, _MASS, _TOTAL = range(3)


@subroutine
def _add(
    y: Floats,
    weights: Floats,
    counts: Floats,
    mean: float,
    bins: Integers,
    rows: Integers,
    histogram: Floats,
) -> None:
    """Add rows to a histogram of shape (axes, bins, 3)."""
    for row in rows:
        weight = weights[row] if len(weights) else 1.0
        residual, count = weight * (y[row] - mean), counts[row] if len(counts) else 1.0
        for axis in range(bins.shape[1]):
            place = bins[row, axis]
            histogram[axis, place, _COUNT] += count
            histogram[axis, place, _MASS] += weight
            histogram[axis, place, _TOTAL] += residual


@subroutine
def _cumulate(histogram: Floats, whole: Floats, below: Floats, rest: Floats) -> None:
    """Sum a histogram up to each cut, and do the same for the rows of ``whole`` that it lacks."""
    cut = np.uint64(0)
    for axis in range(histogram.shape[0]):
        count = mass = total = 0.0
        for place in range(histogram.shape[1]):
            count += histogram[axis, place, _COUNT]
            mass += histogram[axis, place, _MASS]
            total += histogram[axis, place, _TOTAL]
            below[_COUNT, cut], below[_MASS, cut], below[_TOTAL, cut] = count, mass, total
            cut += np.uint64(1)
    for moment in range(3):
        for i in range(whole.shape[1]):
            rest[moment, i] = whole[moment, i] - below[moment, i]


@subroutine(fastmath=True)
def _explained(below: Floats, leaves: int, min_leaf: int, least_mass: float) -> float:
    """Return the most that one or two means can explain of the rows in a cumulated histogram."""
    count, mass, total = below[_COUNT, -1], below[_MASS, -1], below[_TOTAL, -1]
    # Floats that are not negative order as their bits do, and integer maxima compile to SIMD.
    best = np.float64(total * total / max(mass, least_mass)).view(np.int64)
    for cut in range(below.shape[1] if leaves > 1 else 0):
        left, right = max(below[_MASS, cut], least_mass), max(mass - below[_MASS, cut], least_mass)
        both = below[_TOTAL, cut] ** 2 * right + (total - below[_TOTAL, cut]) ** 2 * left
        allowed = (below[_COUNT, cut] >= min_leaf) & (count - below[_COUNT, cut] >= min_leaf)
        best = max(best, np.float64(both / (left * right)).view(np.int64) * allowed)
    return np.int64(best).view(np.float64)


@kernel
def sweep(
    y: Floats,
    weights: Floats,
    counts: Floats,
    bins: Integers,
    width: int,
    order: Integers,
    first: int,
    stop: int,
    leaves: int,
    min_leaf: int,
    state: Floats,
) -> None:
    """Try every cut of a range of axes. ``state`` is that of ``depth_two.advance``."""
    axes, size = order.shape
    risk, mean, mass = summarise(y, weights, order[0])
    least_mass, margin, one = TOLERANCE * mass, TOLERANCE * risk, min(min_leaf, 1)
    histogram = np.zeros((axes, width, 3))
    sums = np.zeros((3, 3, axes * width))
    whole, left, right = sums[0], sums[1], sums[2]
    _add(y, weights, counts, mean, bins, order[0], histogram)
    _cumulate(histogram, left, whole, right)
    for axis in range(first, stop):
        rows, passed, histogram = order[axis], 0, np.zeros((axes, width, 3))
        for cut in range(1, size):
            if bins[rows[cut], axis] == bins[rows[cut - 1], axis]:
                continue
            _add(y, weights, counts, mean, bins, rows[passed:cut], histogram)
            _cumulate(histogram, whole, left, right)
            passed, roomy = cut, min(left[_COUNT, -1], right[_COUNT, -1]) >= min_leaf
            for share in range(leaves - 2, 3):
                found = risk - _explained(left, share, one, least_mass)
                found -= _explained(right, leaves - share, one, least_mass)
                state[SOLVED_FLOOR] = min(state[SOLVED_FLOOR], max(found, 0.0))
                if found < state[BEST_RISK] - margin and roomy:
                    found = risk - _explained(left, share, min_leaf, least_mass)
                    found -= _explained(right, leaves - share, min_leaf, least_mass)
                    if found < state[BEST_RISK] - margin:
                        state[BEST_RISK] = max(found, 0.0)
                        state[BEST_AXIS], state[BEST_SHARE], state[BEST_CUT] = axis, share, cut
