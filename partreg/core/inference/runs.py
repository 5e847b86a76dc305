"""Products with one unit's run of sparse rows, for use in kernels.

Row i has the entries ``value[:, i]`` in the columns ``index[:, i]``, and the run is from ``first``
to ``last``. An entry is ``fixed`` if every row has it in one column, as with a numeric control.
"""

import numpy as np

from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import subroutine


def fixed_entries(index: Integers) -> Flags:
    """Return which entries are in the same column in every row."""
    return (index == index[:, :1]).all(axis=1)


@subroutine(inline="always")
def list_columns(
    index: Integers, fixed: Flags, first: int, last: int, seen: Integers, columns: Integers
) -> int:
    """List the run's distinct columns and count them. The list needs one place to spare.

    ``seen`` starts as zeros, and is shared by runs that come in order.
    """
    count = 0
    for a in range(len(index)):
        for i in range(first, first + np.uint64(1) if fixed[a] and last > first else last):
            column = np.uint32(index[a, i])
            columns[np.uint32(count)] = column
            count += seen[column] != np.int64(last)
            seen[column] = last
    return count


@subroutine(inline="always")
def add_rows(
    index: Integers, value: Floats, fixed: Flags, first: int, last: int, factor: Floats, out: Floats
) -> None:
    """Add ``X.T @ factor`` to ``out``."""
    for a in range(len(index)):
        if fixed[a] and last > first:
            total = 0.0
            for i in range(first, last):
                total += value[a, i] * factor[i]
            out[np.uint32(index[a, first])] += total
        else:
            for i in range(first, last):
                out[np.uint32(index[a, i])] += value[a, i] * factor[i]


@subroutine(inline="always")
def multiply_rows(
    index: Integers, value: Floats, fixed: Flags, first: int, last: int, vector: Floats, out: Floats
) -> None:
    """Set the run's part of ``out`` to ``X @ vector``."""
    for i in range(first, last):
        out[i] = 0.0
    for a in range(len(index)):
        if fixed[a] and last > first:
            entry = vector[np.uint32(index[a, first])]
            for i in range(first, last):
                out[i] += value[a, i] * entry
        else:
            for i in range(first, last):
                out[i] += value[a, i] * vector[np.uint32(index[a, i])]
