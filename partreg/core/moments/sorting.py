"""Sorting a long array of floats."""

import numpy as np

from partreg.core.support.arrays import Floats, Integers, read_only
from partreg.core.support.parallel import CHUNK_ROWS, kernel, run_all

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


def sorted_values(values: Floats) -> Floats:
    """Return a sorted copy. The halves of a long array are sorted on separate threads."""
    if len(values) < 2 * CHUNK_ROWS:
        return np.sort(values)
    halves = np.partition(values, middle := len(values) // 2)
    run_all(np.ndarray.sort, np.split(halves, [middle]))
    return halves


def sort_rows(values: Floats, rows: Integers) -> bool:
    """Fill ``rows`` with the stable order of the values, and return False only if none tie."""
    # Sorting packed integers is several times faster than argsort.
    bits, keys = len(values).bit_length(), np.empty(len(values), dtype=np.int64)
    _pack(values, values.min(initial=np.inf), bits, keys)
    keys.sort()
    finished, tied = _unpack(values, keys, bits, rows)
    if not finished:
        rows[:] = np.argsort(values, kind="stable")
    return tied


def sorted_order(values: Floats) -> Integers:
    """Return the stable order of finite values, as uint32."""
    rows = np.empty(len(values), dtype=np.uint32)
    sort_rows(read_only(values), rows)
    return rows


def order_statistics(values: Floats, ranks: list[int], counts: Floats | None) -> Floats:
    """Return the values at some ranks from 0, where each value may have a count of copies."""
    if counts is None:
        return np.partition(values, ranks)[ranks]
    order = sorted_order(values)
    return values[order[np.searchsorted(counts[order].cumsum(), ranks, side="right")]]


def median(values: Floats, counts: Floats | None) -> float:
    """Return the median of values that may have counts of copies."""
    rows = len(values) if counts is None else int(counts.sum())
    return float(order_statistics(values, [(rows - 1) // 2, rows // 2], counts).mean())
