"""A chunk of the design matrix, held sparsely, and the products that fits take of it."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from partreg.core.solvers import products
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.matrices import Blocks
from partreg.core.support.arrays import Floats, Integers

# For this many, BLAS is slower than a pass for each pair.
_FEW_CONTROLS = 5


def cell_gram(cell: Integers, cells: int, values: Floats, weights: Floats) -> Floats:
    """Return the weighted cross-products of the rows of ``values`` in each cell."""
    within = np.empty((cells, len(values), len(values)))
    products.cell_gram(cell, values, weights, within)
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
        own, shared = coefficients.take(self.basis.columns.T), coefficients[self.basis.size :]
        return products.times(*self._arrays, own, shared.copy())

    def controls_times(self, coefficients: Floats) -> Floats:
        """Return the part of ``X @ coefficients`` that comes from the controls."""
        none, shared = self.local[:0], coefficients[self.basis.size :].copy()
        return products.times(self.cell, none, self.index, self.value, none, shared)

    def project(self, vector: Floats) -> Floats:
        """Return ``X.T @ vector``."""
        columns = self.basis.columns.T
        own, shared = np.zeros(columns.shape), np.zeros(self.controls)
        products.project(*self._arrays, vector, own, shared)
        return np.concatenate([np.bincount(columns.ravel(), own.ravel()), shared])

    def gram(self, weights: Floats) -> Blocks:
        """Return ``X.T @ diag(weights) @ X``."""
        cross = np.zeros((*self.basis.columns.shape, self.controls))
        weighted, count = self.value * weights, self.controls
        if count:
            products.cross_gram(self.cell, self.local, self.index, weighted, count, cross.ravel())
        if len(self.index) == count > _FEW_CONTROLS:
            # Every row has every column, as when all the controls are numeric.
            lower = np.tril(np.dot(weighted, self.value.T))
        else:
            lower = products.control_gram(self.index, self.value, weighted, count)
            lower = lower.reshape(count, count)
        controls = lower + np.tril(lower, -1).T
        return Blocks(cell_gram(self.cell, self.basis.cells, self.local, weights), cross, controls)

    def quadratic(self, matrix: Blocks) -> Floats:
        """Return the diagonal of ``X @ matrix @ X.T``."""
        if len(self.local) == 1 and not len(self.index):
            # The kernel is slow to compile, and a first fit of cell means is spared the wait.
            return self.local[0] ** 2 * matrix.within.ravel().take(self.cell)
        flat = matrix.within.ravel(), matrix.cross.ravel(), matrix.controls.ravel()
        return products.quadratic(*self._arrays, self.controls, *flat)

    def within(self, blocks: Floats) -> Floats:
        """Return the quadratic form of each row's functions in its cell's block."""
        rows = Rows.without_controls(self.basis, self.cell, self.local, 0)
        return rows.quadratic(Blocks(blocks, np.empty(0), np.empty(0)))

    def entries(self) -> tuple[Integers, Floats]:
        """Return the columns and values of each row's entries, with shape (q + s, m)."""
        own = self.basis.columns.T.take(self.cell, axis=1)
        index = np.concatenate([own, self.index + np.int32(self.basis.size)])
        return index, np.concatenate([self.local, self.value])


def entry_matrix(index: Integers, value: Floats, columns: int) -> sparse.csr_array:
    """Return the matrix whose row i has the entries ``value[:, i]`` at ``index[:, i]``."""
    width, rows = index.shape
    starts = np.arange(rows + 1, dtype=np.int32) * width
    return sparse.csr_array((value.T.ravel(), index.T.ravel(), starts), shape=(rows, columns))
