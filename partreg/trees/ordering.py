"""Row numbers sorted along each axis, and kept sorted as nodes divide."""

import numpy as np

from partreg.arrays import Flags, Floats, Integers
from partreg.parallel import kernel, subroutine
from partreg.trees.prefetch import TILE, look_ahead

_MOVES_A_ROW = 8


@kernel
def _pack(values: Floats, least: float, bits: int, keys: Integers) -> None:
    """Make integers that sort nearly as the values do, with the row number in the low bits."""
    shifted = keys.view(np.float64)
    for i in range(len(values)):
        shifted[i] = abs(values[i] - least)
    for i in range(len(values)):
        keys[i] = (keys[i] >> bits << bits) | i


@kernel
def _unpack(values: Floats, keys: Integers, bits: int, rows: Integers) -> tuple[bool, bool]:
    """Finish the sort by insertion. Return whether that was quick, and whether values tie."""
    tied, moves = False, _MOVES_A_ROW * len(keys)
    for i in range(len(keys)):
        row, place = keys[i] & ((1 << bits) - 1), i
        if i and keys[i] >> bits == keys[i - 1] >> bits:
            while place and values[rows[place - 1]] > values[row]:
                rows[place] = rows[place - 1]
                place -= 1
            tied |= place > 0 and values[rows[place - 1]] == values[row]
            moves -= i - place
            if moves < 0:
                return False, True
        rows[place] = row
    return True, tied


def sort_rows(values: Floats, rows: Integers) -> bool:
    """Fill ``rows`` with the stable order of the values, and return False only if none tie."""
    # Sorting packed integers is several times faster than argsort.
    bits, keys = len(values).bit_length(), np.empty(len(values), dtype=np.int64)
    _pack(values, values.min(), bits, keys)
    keys.sort()
    finished, tied = _unpack(values, keys, bits, rows)
    if not finished:
        rows[:] = np.argsort(values, kind="stable")
    return tied


@subroutine
def divide(rows: Integers, goes_left: Flags, left: Integers, right: Integers) -> int:
    """Deal rows to two arrays that have room for all of them. Return how many went left."""
    lefts = np.uint64(0)
    for start in range(0, len(rows), TILE):
        look_ahead(goes_left, rows, start)
        for i in range(np.uint64(start), np.uint64(min(start + TILE, len(rows)))):
            left[lefts] = right[i - lefts] = row = rows[i]
            lefts += np.uint64(goes_left[row])
    return np.int64(lefts)  # type: ignore[return-value]


@subroutine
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
            rows = order[axis][starts[k] : stops[k]]
            right = rows[divide(rows, goes_left, rows, spare) :]
            for i in range(len(right)):
                right[i] = spare[i]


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
