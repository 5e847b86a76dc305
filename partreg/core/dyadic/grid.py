"""The dyadic grids. Level k has the cells ((j - 1) / 2^k, j / 2^k], each known by its right edge.

An edge is a float, where j could overflow an integer, so one level serves x of any size.
"""

import numpy as np

from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine

FINEST = 1000  # Its cells tell apart any two floats beyond 1e-285 in size.
COARSEST = -1000
WHOLE_LINE = -1100  # Coarser than any level: only here do cells reach across 0.
EXACT_INTEGERS = 2.0**53


@subroutine(inline="always")
def right_edge(x: float, scale: float, width: float) -> float:
    """Return the right edge of the cell of x, where ``scale`` is ``1 / width``."""
    scaled = x * scale
    if not abs(scaled) < EXACT_INTEGERS:
        return x
    if scaled == 0:
        return width if x > 0 else 0.0
    return np.ceil(scaled) * width + 0.0


@kernel
def _move_to_edges(x: Floats, width: float) -> None:
    for i in range(len(x)):
        x[i] = right_edge(x[i], 1 / width, width)


def right_edges(x: Floats, level: int) -> Floats:
    """Return the right edge of the cell of each value."""
    edges = np.array(x, dtype=np.float64)
    _move_to_edges(edges, 2.0**-level)
    return edges


def left_edges(edges: Floats, level: int) -> Floats:
    """Return the largest float on the left of each cell."""
    return np.minimum(edges - 2.0**-level, np.nextafter(edges, -np.inf))


def parting_levels(values: Floats) -> Integers:
    """Return the coarsest level that parts each of some increasing values from the next."""
    # That level is the place value of the first binary digit in which the two differ. Positive
    # values are first stepped down by one float, because cells are closed on the right.
    bits = np.abs(values).view(np.int64) - (values > 0)
    exponent = np.maximum(np.maximum(bits[:-1], bits[1:]) >> 52, 1)
    differing = np.minimum(bits[:-1] ^ bits[1:], 1 << 52).astype(np.float64)
    digit = (differing.view(np.int64) >> 52) - 1023
    return np.where((values[:-1] <= 0) & (values[1:] > 0), WHOLE_LINE, 1075 - exponent - digit)


def as_intervals(edges: Floats, level: int) -> IntervalPartition:
    """Return cells as a partition, in which each empty run is one interval and the ends run on."""
    return IntervalPartition(np.union1d(edges[:-1], left_edges(edges[1:], level)))
