"""Symmetric matrices over the coefficients, in forms that stay small with many cells.

The basis's P coefficients come first, then those of the c control columns.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.solvers.basis import Basis, TooLargeError
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import in_pieces, kernel

MAX_JOINT = 4_000
MAX_DENSE = 10_000


def require_joint_size(parameters: int, cause: str) -> None:
    """Refuse a dense system beyond the limit."""
    if parameters > MAX_JOINT:
        raise TooLargeError(
            f"{cause} needs at least {parameters:,} parameters fitted jointly, and the limit is "
            f"{MAX_JOINT:,}. Use fewer cells"
        )


@dataclass(frozen=True)
class Blocks:
    """The parts of a symmetric matrix that a single row of the design can reach.

    Attributes
    ----------
    within : ndarray, shape (K, q, q)
    cross : ndarray, shape (K, q, c)
    controls : ndarray, shape (c, c)
    """

    within: Floats
    cross: Floats
    controls: Floats

    @classmethod
    def diagonal(cls, values: Floats) -> "Blocks":
        """Return a diagonal matrix over cell means."""
        return cls(values.reshape(-1, 1, 1), np.empty((len(values), 1, 0)), np.empty((0, 0)))

    def __add__(self, other: "Blocks") -> "Blocks":
        parts = zip(vars(self).values(), vars(other).values(), strict=True)
        return Blocks(*(mine + theirs for mine, theirs in parts))

    def __mul__(self, factor: float) -> "Blocks":
        return Blocks(*(part * factor for part in vars(self).values()))

    def assemble(self, basis: Basis) -> sparse.csr_array:
        """Return the sum of the cells' contributions as one matrix."""
        count = len(self.controls)
        matrix = block_sum(self.within, basis, basis.size + count)
        if not count:
            return matrix
        shared = np.zeros((basis.size + count, count))
        np.add.at(shared, basis.columns, self.cross)
        # Its transpose supplies the other half of the controls' own block.
        shared[basis.size :] = self.controls / 2
        columns = np.tile(np.arange(basis.size, len(shared)), len(shared))
        starts = count * np.arange(len(shared) + 1)
        border = sparse.csr_array((shared.ravel(), columns, starts), shape=matrix.shape)
        return matrix + border + border.T


def _block_places(basis: Basis) -> tuple[Integers, Integers]:
    """Return the row and the column of each entry of the cells' blocks."""
    return basis.columns.repeat(basis.terms), basis.columns.repeat(basis.terms, axis=0).ravel()


def block_sum(blocks: Floats, basis: Basis, size: int) -> sparse.csr_array:
    """Return a square matrix with each cell's block added at that cell's coefficients."""
    rows, columns = _block_places(basis)
    if basis.is_spline:
        return sparse.csr_array((blocks.ravel(), (rows, columns)), shape=(size, size))
    starts = np.minimum(np.arange(size + 1, dtype=np.int32), basis.size) * basis.terms
    return sparse.csr_array((blocks.ravel(), columns, starts), shape=(size, size))


def plus_transpose(matrix: Any) -> Any:
    """Return a matrix plus its transpose. A dense one is overwritten."""
    if sparse.issparse(matrix):
        return matrix + matrix.T
    for rows in in_pieces(*matrix.shape):
        later = slice(rows.start, None)
        both = matrix[rows, later] + matrix[later, rows].T
        matrix[rows, later], matrix[later, rows] = both, both.T
    return matrix


def as_sparse(matrix: Floats) -> sparse.csr_array:
    """Return a matrix in compressed rows, which share its memory unless most of it is 0."""
    if 2 * np.count_nonzero(matrix) < matrix.size:
        return sparse.csr_array(matrix)
    rows, width = matrix.shape
    starts, columns = (np.arange(count, dtype=np.int32) for count in (rows + 1, width))
    return sparse.csr_array((matrix.ravel(), np.tile(columns, rows), starts * width), matrix.shape)


@dataclass(frozen=True, eq=False)
class Symmetric:
    """The matrix ``local + left @ right.T + right @ left.T``, where ``local`` is sparse."""

    local: sparse.csr_array
    left: Floats
    right: Floats

    def __matmul__(self, other: Floats) -> Floats:
        low_rank = self.left @ (self.right.T @ other) + self.right @ (self.left.T @ other)
        return self.local @ other + low_rank

    def diagonal(self) -> Floats:
        """Return the diagonal."""
        return self.local.diagonal() + 2 * np.einsum("ik,ik->i", self.left, self.right)

    def dense(self, rows: Integers) -> Floats:
        """Return the square part on the given rows and columns."""
        if len(rows) > MAX_DENSE:
            raise TooLargeError(
                f"the covariance of {len(rows):,} parameters needs {8e-9 * len(rows) ** 2:.1f} GB,"
                f" and the limit is {MAX_DENSE:,} parameters"
            )
        half = self.left[rows] @ self.right[rows].T
        return self.local[rows][:, rows].toarray() + half + half.T

    def compacted(self) -> "Symmetric":
        """Return the matrix as one sparse part, rounded to about 1e-12 of its diagonal.

        Distant coefficients of a spline are all but uncorrelated, so most of their entries vanish.
        """
        whole = self.dense(np.arange(len(self.left)))
        exponent = np.frexp(np.sqrt(np.abs(np.diag(whole))))[1]
        unit = np.add.outer(exponent, exponent) - 42
        rounded = np.ldexp(np.rint(np.ldexp(whole + whole.T, -unit - 1)), unit)
        return Symmetric(sparse.csr_array(rounded), *[np.empty((len(whole), 0))] * 2)

    def blocks(self, basis: Basis) -> Blocks:
        """Return the entries at each cell's coefficients and at the controls'."""
        shape, size = (basis.cells, basis.terms, basis.terms), basis.size
        half = self.left[basis.columns] @ self.right[basis.columns].mT
        within = self.local[_block_places(basis)].reshape(shape) + half + half.mT
        border = self.left @ self.right[size:].T + self.right @ self.left[size:].T
        if border.size:
            border += self.local[:, size:].toarray()
        return Blocks(within, border[basis.columns], border[size:])

    def shifted(self, target: Floats, source: Floats) -> "Symmetric":
        """Return the covariance of ``b + target * (source @ b)``, given this one of b."""
        if not source.any():
            return self
        pushed = self @ source
        return self.plus(pushed + target * (source @ pushed) / 2, target)

    def plus(self, left: Floats, right: Floats) -> "Symmetric":
        """Return the matrix with ``outer(left, right)`` and its transpose added."""
        sides = np.column_stack([self.left, left]), np.column_stack([self.right, right])
        return Symmetric(self.local, *sides)


@kernel(fastmath={"reassoc", "contract"})
def _orthonormalise(gram: Floats, floor: Floats, roots: Floats, pivots: Floats) -> None:
    size = gram.shape[1]
    factor = np.empty((size, size))
    for k in range(len(gram)):
        for j in range(size):
            # A spline's row is 0 until near the diagonal, and so is its factor's.
            row, first = factor[j], 0
            while first < j and gram[k, j, first] == 0:
                row[first] = 0.0
                first += 1
            for i in range(first, j + 1):
                total, earlier = gram[k, j, i], factor[i]
                for t in range(np.uint64(first), np.uint64(i)):
                    total -= row[t] * earlier[t]
                row[i] = total * roots[k, i, i] if i < j else total
            if row[j] > floor[k, j]:
                pivots[k, j] = row[j]
                root = roots[k, j]
                root[j] = 1.0 / np.sqrt(row[j])
                for i in range(first, j):
                    weight, earlier = row[i] * root[j], roots[k, i]
                    for t in range(i + 1):
                        root[t] -= weight * earlier[t]
                for t in range(j):
                    # Entries decay along a spline, and subnormal numbers are very slow.
                    if abs(root[t]) < 1e-40 * roots[k, t, t]:
                        root[t] = 0.0


def inverse_roots(gram: Floats, floor: Any) -> tuple[Floats, Floats]:
    """Invert Gram matrices on the columns that do not depend on earlier ones.

    Unlike a pivoted factorisation this keeps the columns' order, so it is the higher degree or
    the later control that gives way.

    Parameters
    ----------
    gram : ndarray, shape (..., p, p)
    floor : ndarray, shape (..., p)
        A column is dropped unless its squared distance from the earlier ones exceeds this.

    Returns
    -------
    roots : ndarray, shape (..., p, p)
        Lower triangular, with ``roots.T @ roots`` the inverse. Dropped rows and columns are 0.
    pivots : ndarray, shape (..., p)
        Those squared distances, and 0 for dropped columns.
    """
    roots, pivots = np.zeros(gram.shape), np.zeros(gram.shape[:-1])
    if (size := gram.shape[-1]) == 1:
        # Cell means need no kernel, which would take a first fit half a second to compile.
        np.copyto(pivots, gram[..., 0], where=gram[..., 0] > floor)
        np.divide(1, np.sqrt(pivots), out=roots[..., 0], where=pivots > 0)
    elif size:
        stack = np.ascontiguousarray(gram).reshape(-1, size, size)
        floors = np.array(floor, dtype=np.float64, order="C").reshape(-1, size)
        _orthonormalise(stack, floors, roots.reshape(stack.shape), pivots.reshape(-1, size))
    return roots, pivots


@kernel(fastmath={"reassoc", "contract"})
def _gram_schmidt(vectors: Floats, floor: float) -> int:
    kept = 0
    for j in range(len(vectors)):
        vector, length, left = vectors[j], 0.0, 0.0
        for i in range(len(vector)):
            length += vector[i] ** 2
        for _ in range(2):
            for k in range(kept):
                earlier, along = vectors[k], 0.0
                for i in range(len(vector)):
                    along += earlier[i] * vector[i]
                for i in range(len(vector)):
                    vector[i] -= along * earlier[i]
            left = 0.0
            for i in range(len(vector)):
                left += vector[i] ** 2
            # If most of the vector cancelled, a second sweep removes what rounding left behind.
            if left > length / 2:
                break
        if left > floor * length:
            for i in range(len(vector)):
                vectors[kept, i] = vector[i] / np.sqrt(left)
            kept += 1
    return kept


def orthonormal_columns(columns: Floats, floor: float) -> Floats:
    """Orthonormalise columns in order, dropping any with less than ``floor`` of its square left.

    Unlike ``inverse_roots`` this never squares the matrix, so it bears very ill-conditioned ones.
    """
    vectors = np.array(columns.T, order="C")
    return vectors[: _gram_schmidt(vectors, floor)].T


def covariance_root(covariance: Floats) -> Floats:
    """Return R with ``R @ R.mT`` equal to each matrix, taking negative eigenvalues as 0."""
    spread = np.sqrt(np.abs(np.diagonal(covariance, axis1=-2, axis2=-1)))
    spread = np.where(spread > 0, spread, 1.0)[..., np.newaxis]
    values, vectors = np.linalg.eigh(covariance / spread / spread.mT)
    # The root of an eigenvalue that is only rounding would be far above rounding.
    values[values < 1e-12] = 0.0
    # The symmetric root is continuous in the matrix, so seeded draws are too.
    return spread * ((vectors * np.sqrt(values)[..., np.newaxis, :]) @ vectors.mT)
