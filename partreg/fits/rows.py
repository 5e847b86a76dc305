"""A chunk of the design matrix, held sparsely, and the products that fits take of it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from partreg.arrays import Floats, Integers
from partreg.fits.basis import Basis
from partreg.fits.matrices import Blocks
from partreg.parallel import kernel


@kernel
def _times(
    cell: Integers, local: Floats, index: Integers, value: Floats, own: Floats, shared: Floats
) -> Floats:
    out = np.zeros(len(cell))
    for j in range(len(local)):
        for i in range(len(cell)):
            out[i] += local[j, i] * own[np.uint32(cell[i]), j]
    for a in range(len(index)):
        for i in range(len(cell)):
            out[i] += value[a, i] * shared[np.uint32(index[a, i])]
    return out


@kernel
def _project(
    cell: Integers,
    local: Floats,
    index: Integers,
    value: Floats,
    vector: Floats,
    own: Floats,
    shared: Floats,
) -> None:
    for j in range(len(local)):
        for i in range(len(cell)):
            own[np.uint32(cell[i]), j] += vector[i] * local[j, i]
    for i in range(len(cell) if len(index) else 0):
        for a in range(len(index)):
            shared[np.uint32(index[a, i])] += vector[i] * value[a, i]


@kernel
def _cell_gram(cell: Integers, local: Floats, weights: Floats, within: Floats) -> None:
    for i in range(len(cell)):
        c = np.uint32(cell[i])
        for j in range(len(local)):
            weighted = weights[i] * local[j, i]
            for k in range(j + 1):
                within[c, j, k] += weighted * local[k, i]
    for block in range(len(within)):
        for j in range(len(local)):
            for k in range(j):
                within[block, k, j] = within[block, j, k]


@kernel
def _control_gram(
    cell: Integers,
    local: Floats,
    index: Integers,
    value: Floats,
    weights: Floats,
    cross: Floats,
    controls: Floats,
) -> None:
    for i in range(len(cell)):
        c = np.uint32(cell[i])
        for a in range(len(index)):
            column, weighted = np.uint32(index[a, i]), weights[i] * value[a, i]
            for j in range(len(local)):
                cross[c, j, column] += weighted * local[j, i]
            for b in range(a + 1):
                controls[column, np.uint32(index[b, i])] += weighted * value[b, i]


@kernel
def _quadratic(
    cell: Integers,
    local: Floats,
    index: Integers,
    value: Floats,
    within: Floats,
    cross: Floats,
    controls: Floats,
) -> Floats:
    out = np.zeros(len(cell))
    for j in range(len(local)):
        for k in range(j + 1):
            twice = 1.0 if j == k else 2.0
            for i in range(len(cell)):
                out[i] += twice * local[j, i] * local[k, i] * within[np.uint32(cell[i]), j, k]
    for a in range(len(index)):
        for j in range(len(local)):
            for i in range(len(cell)):
                entry = cross[np.uint32(cell[i]), j, np.uint32(index[a, i])]
                out[i] += 2.0 * value[a, i] * local[j, i] * entry
        for b in range(a + 1):
            twice = 1.0 if a == b else 2.0
            for i in range(len(cell)):
                entry = controls[np.uint32(index[a, i]), np.uint32(index[b, i])]
                out[i] += twice * value[a, i] * value[b, i] * entry
    return out


def cell_gram(cell: Integers, cells: int, values: Floats, weights: Floats) -> Floats:
    """Return the weighted cross-products of the rows of ``values`` in each cell."""
    within = np.zeros((cells, len(values), len(values)))
    _cell_gram(cell, values, weights, within)
    return within


@dataclass(frozen=True, eq=False)
class Rows:
    """m rows of the design matrix X.

    Attributes
    ----------
    basis : Basis
    cell : ndarray of int32, shape (m,)
    local : ndarray, shape (q, m)
        The functions of each row's cell.
    index, value : ndarray, shape (s, m)
        The control columns that may be non-zero in each row, increasing, and their values.
    controls : int
        The number of control columns.
    """

    basis: Basis
    cell: Integers
    local: Floats
    index: Integers
    value: Floats
    controls: int

    @classmethod
    def without_controls(cls, basis: Basis, cell: Integers, local: Floats, count: int) -> "Rows":
        """Return rows that are 0 in all ``count`` control columns."""
        shape = (0, len(cell))
        return cls(basis, cell, local, np.empty(shape, dtype=np.int32), np.empty(shape), count)

    @property
    def _arrays(self) -> tuple[Integers, Floats, Integers, Floats]:
        return self.cell, self.local, self.index, self.value

    def curve_only(self) -> "Rows":
        """Return the rows with 0 in every control column."""
        return Rows.without_controls(self.basis, self.cell, self.local, self.controls)

    def times(self, coefficients: Floats) -> Floats:
        """Return ``X @ coefficients``."""
        own, shared = coefficients[self.basis.columns], coefficients[self.basis.size :].copy()
        return _times(*self._arrays, own, shared)

    def project(self, vector: Floats) -> Floats:
        """Return ``X.T @ vector``."""
        own, shared = np.zeros(self.basis.columns.shape), np.zeros(self.controls)
        _project(*self._arrays, vector, own, shared)
        return np.concatenate([np.bincount(self.basis.columns.ravel(), own.ravel()), shared])

    def gram(self, weights: Floats) -> Blocks:
        """Return ``X.T @ diag(weights) @ X``."""
        cross = np.zeros((*self.basis.columns.shape, self.controls))
        controls = np.zeros((self.controls, self.controls))
        if self.controls:
            _control_gram(*self._arrays, weights, cross, controls)
            controls += np.tril(controls, -1).T
        return Blocks(cell_gram(self.cell, self.basis.cells, self.local, weights), cross, controls)

    def quadratic(self, matrix: Blocks) -> Floats:
        """Return the diagonal of ``X @ matrix @ X.T``."""
        return _quadratic(*self._arrays, matrix.within, matrix.cross, matrix.controls)

    def entries(self) -> tuple[Integers, Floats]:
        """Return the columns and values of each row's entries, with shape (q + s, m)."""
        own = self.basis.columns.T.take(self.cell, axis=1)
        index = np.concatenate([own, self.index + np.int32(self.basis.size)])
        return index, np.concatenate([self.local, self.value])

    def matrix(self) -> sparse.csr_array:
        """Return X."""
        return entry_matrix(*self.entries(), self.basis.size + self.controls)


def entry_matrix(index: Integers, value: Floats, columns: int) -> sparse.csr_array:
    """Return the matrix whose row i has the entries ``value[:, i]`` at ``index[:, i]``."""
    width, rows = index.shape
    starts = np.arange(rows + 1, dtype=np.int32) * width
    return sparse.csr_array((value.T.ravel(), index.T.ravel(), starts), shape=(rows, columns))
