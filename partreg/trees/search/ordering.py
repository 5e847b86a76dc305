"""Row numbers sorted along each axis, and kept sorted as nodes divide."""

import numpy as np

from partreg.core.support.arrays import Flags, Integers
from partreg.core.support.parallel import borrowing, kernel
from partreg.trees.search.prefetch import TILE, look_ahead


@borrowing
def divide(rows: Integers, goes_left: Flags, left: Integers, right: Integers) -> int:
    """Deal rows to two arrays that have room for all of them. Return how many went left."""
    lefts = np.uint64(0)
    for start in range(0, len(rows), TILE):
        look_ahead(goes_left, rows, start)
        for i in range(np.uint64(start), np.uint64(min(start + TILE, len(rows)))):
            left[lefts] = right[i - lefts] = row = rows[i]
            lefts += np.uint64(goes_left[row])
    return np.int64(lefts)  # type: ignore[return-value]


@borrowing
def divide_in_place(rows: Integers, goes_left: Flags, spare: Integers) -> int:
    """Move the flagged rows to the front, keeping both sides in order. Return how many they are."""
    lefts = divide(rows, goes_left, rows, spare)
    right = rows[lefts:]
    for i in range(len(right)):
        right[i] = spare[i]
    return lefts


@borrowing
def mark(rows: Integers, cut: int, goes_left: Flags) -> None:
    """Flag the first ``cut`` of the rows, and clear the others."""
    for i in range(len(rows)):
        goes_left[rows[i]] = i < cut


@kernel
def mark_nodes(
    order: Integers,
    axes: Integers,
    starts: Integers,
    stops: Integers,
    cuts: Integers,
    goes_left: Flags,
) -> None:
    """Flag the rows that each node's split sends left."""
    for k in range(len(starts)):
        mark(order[axes[k]][starts[k] : stops[k]], cuts[k], goes_left)


@kernel
def divide_nodes(order: Integers, starts: Integers, stops: Integers, goes_left: Flags) -> None:
    """Move the flagged rows to the front of each node, keeping both sides sorted."""
    longest = 0
    for k in range(len(starts)):
        longest = max(longest, stops[k] - starts[k])
    spare = np.empty(longest, dtype=np.uint32)
    for axis in range(len(order)):
        for k in range(len(starts)):
            divide_in_place(order[axis][starts[k] : stops[k]], goes_left, spare)


@kernel
def kept_in_order(order: Integers, keep: Flags) -> Integers:
    """Return the flagged rows along each axis."""
    count = 0
    for row in order[0]:
        count += keep[row]
    # Each axis is written one past its end, into the next one's place or the spare entry.
    kept, filled = np.empty(len(order) * count + 1, dtype=np.uint32), np.uint64(0)
    for row in order.ravel():
        kept[filled] = row
        filled += np.uint64(keep[row])
    return kept[:-1].reshape(len(order), count)


@kernel
def divided(order: Integers, axis: int, cut: int, goes_left: Flags) -> tuple[Integers, Integers]:
    """Return the sorted rows on each side of a cut. ``goes_left`` is scratch, of length n."""
    axes, rows = order.shape
    mark(order[axis], cut, goes_left)
    # Each side is written one past its end, into the next axis's place or the spare entry.
    left = np.empty(axes * cut + 1, dtype=np.uint32)
    right = np.empty(axes * (rows - cut) + 1, dtype=np.uint32)
    for j in range(axes):
        divide(order[j], goes_left, left[j * cut :], right[j * (rows - cut) :])
    return left[:-1].reshape(axes, cut), right[:-1].reshape(axes, rows - cut)
