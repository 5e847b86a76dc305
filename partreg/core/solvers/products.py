"""The kernels behind ``Rows``, which describes their arguments.

Each takes one entry of every row at a time. Where a tile of rows shares a column, as it does for a
numeric control or for sorted x, the look-ups drop out and the loop becomes vector instructions.
"""

import numpy as np

from partreg.core.moments.grouping import TILE, all_equal
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine


@subroutine(fastmath={"reassoc", "contract"})
def _scatter(place: Integers, left: Floats, right: Floats, table: Floats) -> None:
    """Do ``table[place] += left * right``."""
    for start in range(0, len(place), TILE):
        first, last = np.uint64(start), np.uint64(min(start + TILE, len(place)))
        if all_equal(place, first, last):
            total = 0.0
            for i in range(first, last):
                total += left[i] * right[i]
            table[place[first]] += total
        else:
            for i in range(first, last):
                table[np.uint32(place[i])] += left[i] * right[i]


@subroutine
def _gather(place: Integers, values: Floats, table: Floats, out: Floats) -> None:
    """Do ``out += values * table[place]``."""
    for start in range(0, len(place), TILE):
        first, last = np.uint64(start), np.uint64(min(start + TILE, len(place)))
        if all_equal(place, first, last):
            entry = table[place[first]]
            for i in range(first, last):
                out[i] += values[i] * entry
        else:
            for i in range(first, last):
                out[i] += values[i] * table[np.uint32(place[i])]


@subroutine
def _flat_places(row: Integers, width: int, column: Integers, out: Integers) -> None:
    for i in range(len(out)):
        out[i] = row[i] * width + column[i]


@kernel
def times(
    cell: Integers, local: Floats, index: Integers, value: Floats, own: Floats, shared: Floats
) -> Floats:
    """Return the rows times coefficients, of which the cells' ``own`` have shape (q, K)."""
    out = np.zeros(len(cell))
    for j in range(len(local)):
        _gather(cell, local[j], own[j], out)
    for a in range(len(index)):
        _gather(index[a], value[a], shared, out)
    return out


@kernel
def project(
    cell: Integers,
    local: Floats,
    index: Integers,
    value: Floats,
    vector: Floats,
    own: Floats,
    shared: Floats,
) -> None:
    """Add the rows, weighted by a vector, to ``own`` of shape (q, K) and to ``shared``."""
    for j in range(len(local)):
        _scatter(cell, vector, local[j], own[j])
    for a in range(len(index)):
        _scatter(index[a], vector, value[a], shared)


@subroutine(fastmath={"contract"})
def _gram_of_three(cell: Integers, local: Floats, weights: Floats, within: Floats) -> None:
    """Take the six products of a band's spline in one pass over the rows, instead of six."""
    within.fill(0.0)
    for i in range(len(cell)):
        c, own = np.uint32(cell[i]), (local[0, i], local[1, i], local[2, i])
        for j in range(3):
            weighted = weights[i] * own[j]
            for k in range(3):
                within[c, j, k] += weighted * own[k]


@kernel
def cell_gram(cell: Integers, local: Floats, weights: Floats, within: Floats) -> None:
    """Fill in each cell's weighted cross-products."""
    if len(local) == 3:
        _gram_of_three(cell, local, weights, within)
        return
    weighted, sums = np.empty(len(cell)), np.zeros(len(within))
    for j in range(len(local)):
        for i in range(len(cell)):
            weighted[i] = weights[i] * local[j, i]
        for k in range(j + 1):
            _scatter(cell, weighted, local[k], sums)
            for c in range(len(within)):
                within[c, j, k] = within[c, k, j] = sums[c]
                sums[c] = 0.0


@kernel
def cross_gram(
    cell: Integers, local: Floats, index: Integers, weighted: Floats, columns: int, cross: Floats
) -> None:
    """Add the products of each cell's functions with weighted controls to a flattened table."""
    place = np.empty(len(cell), dtype=np.int32)
    for a in range(len(index)):
        _flat_places(cell, len(local) * columns, index[a], place)
        for j in range(len(local)):
            _scatter(place, weighted[a], local[j], cross[j * columns :])


@kernel
def control_gram(index: Integers, value: Floats, weighted: Floats, columns: int) -> Floats:
    """Return the lower triangle of the controls' weighted cross-products, flattened."""
    gram, place = np.zeros(columns * columns), np.empty(index.shape[1], dtype=np.int32)
    for a in range(len(index)):
        for b in range(a + 1):
            _flat_places(index[a], columns, index[b], place)
            _scatter(place, weighted[a], value[b], gram)
    return gram


@subroutine
def _fold(values: Floats, below: Floats, place: Integers, diagonal: Floats, out: Floats) -> None:
    """Add one row's part of a quadratic form, given its sum ``below`` the diagonal. Clear that."""
    for i in range(len(out)):
        below[i] *= 2.0
    _gather(place, values, diagonal, below)
    for i in range(len(out)):
        out[i] += values[i] * below[i]
        below[i] = 0.0


@kernel
def quadratic(
    cell: Integers,
    local: Floats,
    index: Integers,
    value: Floats,
    columns: int,
    within: Floats,
    cross: Floats,
    controls: Floats,
) -> Floats:
    """Return each row's quadratic form, given the flattened blocks of a symmetric matrix."""
    out, below, terms = np.zeros(len(cell)), np.zeros(len(cell)), len(local)
    place = np.empty(len(cell), dtype=np.int32)
    for i in range(len(cell)):
        place[i] = cell[i] * terms * terms
    for j in range(terms):
        for k in range(j):
            _gather(place, local[k], within[j * terms + k :], below)
        _fold(local[j], below, place, within[j * terms + j :], out)
    for a in range(len(index)):
        _flat_places(cell, terms * columns, index[a], place)
        for j in range(terms):
            _gather(place, local[j], cross[j * columns :], below)
        for b in range(a + 1):
            _flat_places(index[a], columns, index[b], place)
            if b < a:
                _gather(place, value[b], controls, below)
        _fold(value[a], below, place, controls, out)
    return out


@kernel
def tabulate(
    levels: Integers, index: Integers, value: Floats, weights: Floats, table: Floats
) -> None:
    """Add each weighted row, given as its ``entries``, to the table at each of its levels."""
    for term in range(len(levels)):
        for i in range(len(weights)):
            for a in range(len(index)):
                table[np.uint32(levels[term, i]), np.uint32(index[a, i])] += (
                    weights[i] * value[a, i]
                )
