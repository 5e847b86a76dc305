"""Products of tables that have a row for each absorbed level, and may be sparse or dense."""

from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import in_pieces, kernel

# A compressed sparse array or a dense one.
Table = Any
# About how many of BLAS's multiplications take the time of one in a sparse product.
DENSE_SPEEDUP = 30


def dense(table: Any) -> Floats:
    """Return a table as an array."""
    return table.toarray() if sparse.issparse(table) else table


def scaled(factors: Floats, table: Table) -> Table:
    """Multiply each row of a table by a factor."""
    if not isinstance(table, sparse.csr_array):
        return factors[:, np.newaxis] * table
    values = np.repeat(factors, np.diff(table.indptr)) * table.data
    return sparse.csr_array((values, table.indices, table.indptr), shape=table.shape)


def _entries(table: Table) -> Floats:
    if isinstance(table, sparse.csr_array):
        return np.diff(table.indptr).astype(np.float64)
    return np.full(len(table), float(table.shape[1]))


def compressed(table: sparse.csr_array) -> tuple[Integers, Integers, Floats]:
    """Return a sparse table's row starts, columns and values, in the types that kernels take."""
    return table.indptr.astype(np.int64), table.indices.astype(np.int32, copy=False), table.data


@kernel
def _add_sparse(left: tuple[Any, ...], right: tuple[Any, ...], total: Floats) -> None:
    (starts, columns, values), (other_starts, other_columns, other_values) = left, right
    for i in range(len(starts) - 1):
        for a in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
            row, value = total[np.uint32(columns[a])], values[a]
            for b in range(np.uint64(other_starts[i]), np.uint64(other_starts[i + 1])):
                row[np.uint32(other_columns[b])] += value * other_values[b]


def add_products(left: Table, right: Table, total: Floats) -> Floats:
    """Add ``left.T @ right`` to a dense total, and return that."""
    if not total.size:
        return total
    rows = left.shape[0]
    if DENSE_SPEEDUP * (_entries(left) @ _entries(right)) > rows * total.size:
        for piece in in_pieces(rows, sum(total.shape)):
            total += dense(left[piece]).T @ dense(right[piece])
    elif isinstance(left, sparse.csr_array) and isinstance(right, sparse.csr_array):
        _add_sparse(compressed(left), compressed(right), total)
    else:
        total += left.T @ right
    return total


@kernel
def _tally(places: Integers, weights: Floats, totals: Floats) -> None:
    for term in range(len(places)):
        for i in range(len(weights)):
            totals[np.uint32(places[term, i])] += weights[i]


def tally(places: Integers, weights: Floats, size: int) -> Floats:
    """Add each row's weight at each of its int32 places, which have shape (f, n)."""
    totals = np.zeros(size)
    _tally(np.ascontiguousarray(places), np.ascontiguousarray(weights), totals)
    return totals
