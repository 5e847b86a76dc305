"""Finding each point's nearest centre.

Points and centres are columns, in the data's own units. A difference along an axis is multiplied
by that axis's ``unit`` only after the subtraction, so offsets cost no precision and a point
midway between two centres is an exact tie.
"""

import numpy as np

from partreg.core.partitions.tiles import TILE, Tiles, tiles_of
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.instructions import is_set
from partreg.core.support.interrupts import stoppable
from partreg.core.support.parallel import kernel, subroutine

# Distant centres are ruled out in two rounds: for a batch of tiles, and then for each tile.
BATCH = 32 * TILE
# Rounding cannot close this relative gap, so ruling centres out never changes an answer.
_MARGIN = 1e-9
# The rows of a tile's workspace, which is flat so that the compiler sees they do not overlap.
_BEST, _WINNER, _PARTIAL, _POINTS = 0, TILE, 2 * TILE, 3 * TILE


def nearest(points: Floats, centers: Floats, unit: Floats) -> tuple[Integers, Floats]:
    """Return each point's nearest centre, the first of any that tie, and its squared distance.

    Parameters
    ----------
    points : ndarray, shape (d, m)
    centers : ndarray, shape (d, k)
    unit : ndarray, shape (d,)
    """
    points, centers, unit = (np.require(a, float, ["C", "W"]) for a in (points, centers, unit))
    size = points.shape[1]
    cell, distance = np.empty(size, dtype=np.int32), np.empty(size)
    if centers.shape[1] < 400:  # Trying them all is quicker than grouping the points.
        no_boxes = np.empty((0, 0))
        search_tiles(Tiles(points, no_boxes, no_boxes, unit), 0, centers, cell, distance)
    else:
        tiles, order = tiles_of(points.copy(), unit)
        search_tiles(tiles, 0, centers, cell, distance)
        cell[order], distance[order] = cell.copy(), distance.copy()
    return cell, distance


def search_tiles(
    tiles: Tiles, first: int, centers: Floats, cell: Integers, distance: Floats
) -> None:
    """Fill ``cell`` and ``distance`` for the points from ``first``, a multiple of ``TILE``."""
    arguments = tiles.points, tiles.low, tiles.high, first, centers, tiles.unit, cell, distance
    stoppable(_search_tiles, len(cell) * centers.size, *arguments)


@kernel
def _search_tiles(
    stopped: Integers,
    points: Floats,
    low: Floats,
    high: Floats,
    first: int,
    centers: Floats,
    unit: Floats,
    cell: Integers,
    distance: Floats,
) -> None:
    axes, size = centers.shape
    work = np.zeros(_POINTS + (axes + 4) * TILE)
    work = work[8 - int(np.int64(work.ctypes.data)) // 8 % 8 :]  # Starts on a cache line.
    # Axes past the last, up to a multiple of four, have unit 0.
    padded = np.zeros(axes + 3)
    for axis in range(axes):
        padded[axis] = unit[axis]
    scratch, box = np.empty(size), np.empty((2, axes))
    # The candidates for all points, for the batch and for the tile.
    kept, places = np.empty((3, size), dtype=np.int32), np.empty((3, axes, size))
    counts = np.full(3, size)
    for j in range(size):
        kept[0, j] = j
        for axis in range(axes):
            places[0, axis, j] = centers[axis, j]
    level = 2 if len(low) else 0
    for start in range(0, len(cell), TILE):
        if is_set(stopped):
            return
        for depth in range(2 if start % BATCH else 1, level + 1):
            stop = min(start + (BATCH if depth == 1 else TILE), len(cell))
            for axis in range(axes):
                least, most = np.inf, -np.inf
                for tile in range((first + start) // TILE, (first + stop - 1) // TILE + 1):
                    least, most = min(least, low[axis, tile]), max(most, high[axis, tile])
                box[0, axis], box[1, axis] = least, most
            _rule_out(box, unit, depth, kept, places, counts, scratch)
        rows = min(TILE, len(cell) - start)
        for axis in range(axes):
            source, target = points[axis, first + start :], work[_POINTS + axis * TILE :]
            for i in range(rows):
                target[i] = source[i]
        _try_centers(work, places[level], counts[level], padded)
        found, gaps = cell[start:], distance[start:]
        for i in range(rows):
            found[i], gaps[i] = kept[level, np.uint32(work[_WINNER + i])], work[_BEST + i]


@subroutine
def _rule_out(
    box: Floats,
    unit: Floats,
    depth: int,
    kept: Integers,
    places: Floats,
    counts: Integers,
    scratch: Floats,
) -> None:
    """Keep the previous depth's candidates, less those that one rival beats all over the box."""
    size, above = counts[depth - 1], places[depth - 1]
    for j in range(size):
        scratch[j] = 0.0
    for axis in range(len(unit)):
        middle, scale = box[0, axis] / 2 + box[1, axis] / 2, unit[axis]
        for j in range(size):
            scratch[j] += ((above[axis, j] - middle) * scale) ** 2
    rival, least = 0, np.inf
    for j in range(size):
        if scratch[j] < least:
            rival, least = j, scratch[j]
        scratch[j] = 0.0
    # The difference of two squared distances is linear, so it is least at a corner.
    for axis in range(len(unit)):
        low, high, scale = box[0, axis], box[1, axis], unit[axis]
        to_low = ((above[axis, rival] - low) * scale) ** 2 * (1 + _MARGIN)
        to_high = ((above[axis, rival] - high) * scale) ** 2 * (1 + _MARGIN)
        for j in range(size):
            at_low = ((above[axis, j] - low) * scale) ** 2 - to_low
            scratch[j] += min(at_low, ((above[axis, j] - high) * scale) ** 2 - to_high)
    count = 0
    for j in range(size):
        kept[depth, count] = j
        count += not scratch[j] > 0
    for i in range(count):
        j = kept[depth, i]
        kept[depth, i] = kept[depth - 1, j]
        for axis in range(len(unit)):
            places[depth, axis, i] = above[axis, j]
    counts[depth] = count


@subroutine(fastmath={"contract"})
def _try_centers(work: Floats, centers: Floats, count: int, unit: Floats) -> None:
    """Compare a tile with each centre, four axes at a time so that sums stay in registers."""
    last = len(centers) - 1
    for i in range(TILE):
        work[_BEST + i], work[_WINNER + i], work[_PARTIAL + i] = np.inf, 0.0, 0.0
    for j in range(count):
        for group in range(last // 4 + 1):
            a = 4 * group
            b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
            at_a, at_b, at_c, at_d = centers[a, j], centers[b, j], centers[c, j], centers[d, j]
            by_a, by_b, by_c, by_d = unit[a], unit[a + 1], unit[a + 2], unit[a + 3]
            row = np.uint64(_POINTS + a * TILE)
            for i in range(TILE):
                gap_a = (work[row + np.uint64(i)] - at_a) * by_a
                gap_b = (work[row + np.uint64(i + TILE)] - at_b) * by_b
                gap_c = (work[row + np.uint64(i + 2 * TILE)] - at_c) * by_c
                gap_d = (work[row + np.uint64(i + 3 * TILE)] - at_d) * by_d
                total = work[_PARTIAL + i] if a else 0.0
                total = total + gap_a * gap_a + gap_b * gap_b + gap_c * gap_c + gap_d * gap_d
                if d < last:
                    work[_PARTIAL + i] = total
                else:
                    best = work[_BEST + i]
                    work[_WINNER + i] = max(work[_WINNER + i], j if total < best else 0.0)
                    work[_BEST + i] = min(best, total)
