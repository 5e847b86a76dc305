"""The splits of one node that branch and bound has yet to rule out.

Adding rows never lowers the least risk of a subtree with no minimum leaf size. So once cuts
``low`` and ``high`` of an axis are solved, the left side of the one and the right side of the
other give a floor for every cut between them. The frontier is a table of such ranges. The search
takes the range with the lowest floor, solves its middle cut, and puts back the two halves.
"""

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine

# SHARE is the number of leaves that the left side may have. A cut counts the rows on its left.
FLOOR, AXIS, SHARE, CUT, _LOW, _HIGH, _LEFT_FLOOR, _RIGHT_FLOOR = range(8)
_COLUMNS = 8


@subroutine
def _push(table: Floats, size: int, order: Integers, x: Floats) -> int:
    """Complete the entry after the last one, and keep it if its range holds a cut."""
    entry = table[size]
    rows, values = order[int(entry[AXIS])], x[int(entry[AXIS])]
    low, high = int(entry[_LOW]), int(entry[_HIGH])
    if values[rows[low]] == values[rows[high - 1]]:
        return size
    middle = (low + high) // 2
    for step in range(high - low + 1):
        cut = middle + (step + 1) // 2 if step % 2 else middle - step // 2
        if low < cut < high and values[rows[cut - 1]] != values[rows[cut]]:
            entry[CUT] = cut
            break
    entry[FLOOR] = entry[_LEFT_FLOOR] + entry[_RIGHT_FLOOR]
    return size + 1


@kernel
def open_ranges(order: Integers, x: Floats, leaves: int, most_a_side: int) -> tuple[Floats, int]:
    """Return a table and its size, with a range for each axis and way to share the leaves."""
    first, last = max(1, leaves - most_a_side), min(leaves - 1, most_a_side)
    table, size = np.zeros((len(order) * (last - first + 1) + 64, _COLUMNS)), np.int64(0)
    for share in range(first, last + 1):
        for axis in range(len(order)):
            table[size, AXIS], table[size, SHARE], table[size, _HIGH] = axis, share, order.shape[1]
            size = _push(table, size, order, x)
    return table, int(size)


@kernel
def lowest(table: Floats, size: int) -> float:
    """Move the range with the lowest floor to the end, and return that floor or inf."""
    if size == 0:
        return np.inf
    best = 0
    for entry in range(1, size):
        if table[entry, FLOOR] < table[best, FLOOR]:
            best = entry
    for j in range(_COLUMNS):
        table[best, j], table[size - 1, j] = table[size - 1, j], table[best, j]
    return table[size - 1, FLOOR]


@kernel
def put_halves(
    table: Floats,
    size: int,
    entry: Floats,
    left_floor: float,
    right_floor: float,
    order: Integers,
    x: Floats,
) -> tuple[Floats, int]:
    """Add the ranges on either side of a solved cut. The table may move."""
    if size + 2 > len(table):
        larger = np.empty((2 * len(table), _COLUMNS))
        for i in range(size):
            for j in range(_COLUMNS):
                larger[i, j] = table[i, j]
        table = larger
    for half in range(2):
        for j in range(_COLUMNS):
            table[size, j] = entry[j]
        if half:
            table[size, _LOW] = entry[CUT]
            table[size, _LEFT_FLOOR] = max(left_floor, entry[_LEFT_FLOOR])
        else:
            table[size, _HIGH] = entry[CUT]
            table[size, _RIGHT_FLOOR] = max(right_floor, entry[_RIGHT_FLOOR])
        size = _push(table, size, order, x)
    return table, size
