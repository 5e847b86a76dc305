"""Points grouped into small boxes, so that distant centres can be ruled out a box at a time."""

from dataclasses import dataclass

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine

TILE = 64
_PROBES = 32


@dataclass(frozen=True)
class Tiles:
    """Points in the order of a k-d tree whose leaves are successive runs of ``TILE`` points.

    Attributes
    ----------
    points : ndarray, shape (d, m)
    low, high : ndarray, shape (d, tiles)
        The corners of each tile's bounding box. If they are empty, no centre is ruled out.
    unit : ndarray, shape (d,)
        What differences along each axis are multiplied by.
    """

    points: Floats
    low: Floats
    high: Floats
    unit: Floats


def tiles_of(points: Floats, unit: Floats) -> tuple[Tiles, Integers]:
    """Reorder the columns of a C-ordered array in place, and say where each came from."""
    order = np.arange(points.shape[1], dtype=np.uint32)
    _order_as_tree(points, unit, order, np.empty(len(order)))
    for values in points:
        values[:] = values[order]
    starts = np.arange(0, len(order), TILE)
    low, high = (end.reduceat(points, starts, axis=1) for end in (np.minimum, np.maximum))
    return Tiles(points, low, high, unit), order


@kernel
def _order_as_tree(points: Floats, unit: Floats, order: Integers, keys: Floats) -> None:
    half = TILE
    while 2 * half < len(order):
        half *= 2
    while half >= TILE:
        for start in range(0, len(order) - half, 2 * half):
            node = order[start : start + 2 * half]
            values = points[_widest_axis(points, unit, node)]
            for i in range(len(node)):
                keys[i] = values[node[i]]
            _select(keys, node, half)
        half //= 2


@subroutine
def _widest_axis(points: Floats, unit: Floats, node: Integers) -> int:
    """Return the axis along which a few of the node's points spread the most."""
    widest, greatest = 0, 0.0
    for axis in range(len(points)):
        low, high = np.inf, -np.inf
        for i in range(0, len(node), len(node) // _PROBES):
            low, high = min(low, points[axis, node[i]]), max(high, points[axis, node[i]])
        if (high - low) * unit[axis] > greatest:
            widest, greatest = axis, (high - low) * unit[axis]
    return widest


@subroutine
def _select(keys: Floats, node: Integers, rank: int) -> None:
    """Move the ``rank`` points with the least keys to the front."""
    start, stop, draw = 0, len(node), 1
    while start < rank < stop:
        draw = draw * 48271 % 2147483647
        pivot = keys[start + draw % (stop - start)]
        # A pivot that is the least key moves nothing, so a second pass sets its ties aside.
        for with_ties in range(2):
            front = np.uint64(start)
            for i in range(np.uint64(start), np.uint64(stop)):
                key, point = keys[i], node[i]
                keys[i], node[i] = keys[front], node[front]
                keys[front], node[front] = key, point
                front += np.uint64(key <= pivot if with_ties else key < pivot)
            split = int(np.int64(front))
            if split > start:
                break
        if split <= rank or with_ties:
            start = split
        else:
            stop = split
