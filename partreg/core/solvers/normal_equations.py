"""Inverting a design's weighted cross-products, and dropping the columns it cannot support."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.basis import Basis, TooLargeError
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.matrices import (
    Blocks,
    Symmetric,
    as_sparse,
    block_sum,
    inverse_roots,
    require_joint_size,
)
from partreg.core.solvers.projection import Projection
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import in_pieces

# A column is collinear if less than this share of its sum of squares is its own.
COLLINEAR = 1e-10
MAX_ABSORBED_ENTRIES = 250_000_000


@dataclass(frozen=True, eq=False)
class Inverse:
    """The inverse of ``X.T @ W @ X``, as a block for each cell plus ``factor @ factor.T``.

    Attributes
    ----------
    basis : Basis
    within : ndarray, shape (K, q, q)
        All 0 when the coefficients are solved as one dense system.
    factor : ndarray, shape (N, k)
    kept : ndarray of bool, shape (N,)
        The columns that are fitted. The others have a coefficient of 0.
    least_pivot : float
        The least share of a kept column that is its own. A small one costs precision.
    curve_only : ndarray
        The inverse without controls or effects: cell blocks, or a dense matrix for splines.
    null : ndarray, shape (N, z)
        Directions in which the data leave the curve free: a spline's, or the effects' doing.
    projection : Projection, optional
        With absorbed effects, the columns are really net of their regression on those.
    """

    basis: Basis
    within: Floats
    factor: Floats
    kept: Flags
    least_pivot: float
    curve_only: Floats
    null: Floats
    projection: Projection | None = None

    def __matmul__(self, vector: Floats) -> Floats:
        result = self.factor @ (self.factor.T @ vector)
        if not self.basis.is_spline:
            own = vector[self.basis.columns, np.newaxis]
            result[: self.basis.size] += (self.within @ own).ravel()
        return result

    @property
    def cell_rank(self) -> Integers:
        """The number of each cell's functions that are fitted."""
        return self.kept[self.basis.columns].sum(axis=1)

    def symmetric(self, scale: float = 1.0) -> Symmetric:
        """Return a multiple of the inverse."""
        local = block_sum(self.within * scale, self.basis, len(self.kept))
        return Symmetric(local, self.factor * (scale / 2), self.factor)

    def part(self, rows: Integers) -> Floats:
        """Return the square part on the given rows and columns."""
        cell, term = np.divmod(np.minimum(rows, self.basis.size - 1), self.basis.terms)
        together = (cell[:, np.newaxis] == cell) & np.outer(*[rows < self.basis.size] * 2)
        own = self.within[cell[:, np.newaxis], term[:, np.newaxis], term] * together
        return own + self.factor[rows] @ self.factor[rows].T

    def blocks(self) -> Blocks:
        """Return the entries that leverages need."""
        own, shared = self.factor[self.basis.columns], self.factor[self.basis.size :]
        return Blocks(self.within + own @ own.mT, own @ shared.T, shared @ shared.T)

    def sandwich(self, meat: Blocks | Floats | sparse.csr_array) -> Symmetric:
        """Return ``inverse @ meat @ inverse``. A dense meat may be overwritten."""
        if isinstance(meat, Blocks) and not (self.factor.size or self.basis.is_spline):
            # Nothing links the cells, so each has a sandwich of its own.
            own = block_sum(self.within @ meat.within @ self.within, self.basis, len(self.kept))
            return Symmetric(own, self.factor, self.factor)
        meat = meat.assemble(self.basis) if isinstance(meat, Blocks) else meat
        local = block_sum(self.within, self.basis, len(self.kept))
        left, factor = np.empty_like(self.factor), self.factor
        for piece in in_pieces(*left.shape[::-1]):
            pushed = meat @ factor[:, piece]
            left[:, piece] = local @ pushed + factor @ (factor.T @ pushed / 2)
        if not self.within.any():
            return Symmetric(sparse.csr_array(local.shape), left, factor)
        if not isinstance(meat, np.ndarray):
            return Symmetric(sparse.csr_array(local @ meat @ local), left, factor)
        terms = self.basis.terms
        for cells in in_pieces(self.basis.cells, terms * len(meat)):
            rows = slice(cells.start * terms, cells.stop * terms)
            meat[rows] = local[rows, rows] @ meat[rows] @ local
        meat[self.basis.size :] = 0.0
        return Symmetric(as_sparse(meat), left, factor)


def _floors(allowed: Flags, floor: Floats) -> Floats:
    """Return floors for ``inverse_roots`` that no column outside ``allowed`` can pass."""
    return np.where(allowed, floor, np.inf)


def _least_share(pivots: Floats, squares: Floats) -> float:
    kept = pivots > 0
    return float((pivots[kept] / squares[kept]).min(initial=1.0))


def invert(
    design: Design, gram: Blocks, allowed: Flags | None = None, collinear: float = COLLINEAR
) -> Inverse:
    """Invert the cross-products of the basis and the controls, on the allowed columns."""
    if allowed is None:
        allowed = np.append(np.ones(design.basis.size, dtype=bool), ~design.controls.baseline)
    solver = _invert_jointly if design.basis.is_spline else _invert_by_cell
    return solver(design.basis, gram, allowed, collinear)


def _invert_by_cell(basis: Basis, gram: Blocks, allowed: Flags, collinear: float) -> Inverse:
    squares = np.diagonal(gram.within, axis1=1, axis2=2)
    roots, pivots = inverse_roots(gram.within, _floors(allowed[basis.columns], collinear * squares))
    if not pivots.all():
        # A curve keeps whole degrees only: those below the first function that it cannot support.
        owner = np.zeros(basis.terms) if basis.owner is None else basis.owner
        for own in owner == np.unique(owner)[:, np.newaxis]:
            degrees = basis.exponents[own].sum(axis=1)
            failed = np.where(pivots[:, own] > 0, degrees.max() + 1, degrees)
            pivots[:, own] *= degrees < failed.min(axis=1, keepdims=True)
        # Later terms were factored against the functions that have now gone.
        roots, pivots = inverse_roots(gram.within, _floors(pivots > 0, collinear * squares))
    within, least = roots.mT @ roots, _least_share(pivots, squares)
    kept, factor = pivots.ravel() > 0, np.empty((basis.size, 0))
    if count := len(gram.controls):
        explained = (within @ gram.cross).reshape(basis.size, count)
        left_over = gram.controls - gram.cross.reshape(basis.size, count).T @ explained
        squares = np.diag(gram.controls)
        root, pivots = inverse_roots(left_over, _floors(allowed[basis.size :], collinear * squares))
        factor = np.vstack([-explained @ root.T, root.T]).compress(pivots > 0, axis=1)
        kept, least = np.append(kept, pivots > 0), min(least, _least_share(pivots, squares))
    return Inverse(basis, within, factor, kept, least, within, np.empty((len(kept), 0)))


def _invert_jointly(basis: Basis, gram: Blocks, allowed: Flags, collinear: float) -> Inverse:
    matrix, size = gram.assemble(basis).toarray(), basis.size
    squares = np.diag(matrix).copy()
    # A spline that meets the data only at its own end is rounding noise, not a column.
    squares[:size] += COLLINEAR * squares[:size].mean()
    root, pivots = inverse_roots(matrix, _floors(allowed, collinear * squares))
    kept, curve_only = pivots > 0, root[:size, :size].T @ root[:size, :size]
    null = _null_directions(matrix, root[:size, :size], ~kept[:size])
    within, factor = np.zeros_like(gram.within), root[kept].T.copy()
    return Inverse(basis, within, factor, kept, _least_share(pivots, squares), curve_only, null)


def _null_directions(matrix: Floats, root: Floats, lost: Flags) -> Floats:
    """Return, for each lost column of the basis, a change in the curve that the data cannot see."""
    free = np.flatnonzero(lost)
    null = np.zeros((len(matrix), len(free)))
    null[: len(root)] = -root.T @ (root @ matrix[: len(root), free])
    null[free, np.arange(len(free))] = 1.0
    return null


def regress(
    design: Design, inverse: Inverse, variable: Callable[[Chunk], Floats]
) -> tuple[Floats, Floats]:
    """Return the least-squares coefficients and absorbed effects of a function of the rows."""
    if inverse.projection is None:
        (score,) = design.total(
            lambda chunk: (chunk.rows.project(variable(chunk) * chunk.weights),)
        )
        return inverse @ score, np.empty(0)
    return absorbed_step(inverse, design.per_row(lambda chunk: variable(chunk) * chunk.weights))


def absorbed_step(inverse: Inverse, scores: Floats) -> tuple[Floats, Floats]:
    """Return Newton's step in the coefficients and in the absorbed effects, given rows' scores."""
    projection = inverse.projection
    assert projection is not None
    absorber, coefficients = projection.absorber, inverse @ projection.net_sums(scores)

    def squares(rows: slice) -> float:
        weights = absorber.weights_of(rows)
        return float(scores[rows] @ (scores[rows] / np.where(weights, np.abs(weights), np.inf)))

    effects = absorber.regress(absorber.sums(scores), sum(map(squares, projection.design.slices)))
    return coefficients, effects - projection.effects_of(coefficients)


def absorb(design: Design, absorber: Absorber, gram: Blocks, inverse: Inverse) -> Inverse:
    """Return the inverse once the effects are projected out and their average is put back."""
    basis, levels = design.basis, len(absorber.rest)
    require_joint_size(design.size, "absorbing effects")
    if levels * design.size > MAX_ABSORBED_ENTRIES:
        raise TooLargeError(
            f"absorbing {levels:,} levels besides the largest effect's from {design.size:,} "
            f"columns needs {8e-9 * levels * design.size:.1f} GB, and the limit is "
            f"{8e-9 * MAX_ABSORBED_ENTRIES:.0f} GB. Use fewer cells"
        )
    matrix = gram.assemble(basis).toarray()
    squares = np.diag(matrix).copy()
    projection = Projection.of(design, absorber, matrix)
    root, pivots = inverse_roots(matrix, _floors(inverse.kept, COLLINEAR * squares))
    kept, own = pivots > 0, root[: basis.size, : basis.size]
    null = _null_directions(matrix, own, (inverse.kept & ~kept)[: basis.size])
    del matrix
    return replace(
        inverse,
        within=np.zeros_like(inverse.within),
        factor=root.T.compress(kept, axis=1),
        kept=kept,
        least_pivot=_least_share(pivots, squares),
        null=np.hstack([inverse.null, null]),
        projection=projection,
    )


def linked_rows(design: Design, inverse: Inverse, plain: Inverse) -> Flags | None:
    """Return the rows to average the effects over, unless the present average will do.

    If no level links some cells to the others, those cells can rise while their levels' effects
    fall. An average over all the rows would then leave every cell unidentified. ``plain`` is the
    inverse before the effects were absorbed.
    """
    null = inverse.null[:, plain.null.shape[1] :]
    if not null.size:
        return None
    change = null @ np.random.default_rng(0).uniform(1, 2, null.shape[1])
    moves = design.per_row(lambda chunk: chunk.rows.times(change))
    most = largest_linked_set(moves, design.sample.weights)
    return None if (np.abs(moves[most]) < 1e-8).all() else most


def largest_linked_set(moves: Floats, weights: Floats | None) -> Flags:
    """Flag the set with the most weight, among those whose members move together."""
    order = np.argsort(moves)
    linked = np.empty(len(moves), dtype=np.intp)
    linked[order] = np.cumsum(np.diff(moves[order], prepend=moves[order[0]]) > 1e-8)
    return linked == np.bincount(linked, weights).argmax()
