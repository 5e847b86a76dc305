"""Least squares on the indicators of absorbed effects."""

import copy
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy import sparse

from partreg.solvers.effects import Effects
from partreg.support.arrays import Flags, Floats, Integers
from partreg.support.parallel import in_pieces, run_all

_TOLERANCE = 1e-12
_MAX_ITERATIONS = 20_000
_COLUMNS_AT_ONCE = 16


class Absorber:
    """Solves ``(D.T @ W @ D) a = b`` for the indicators D of the effects.

    The term with the most levels is eliminated exactly, and the rest by conjugate gradients.

    Attributes
    ----------
    effects : Effects
    levels : ndarray of int32, shape (f, n)
    shares : ndarray, shape (L,)
        The effects are made to average 0 under these weights, which fixes the curve's level. By
        default they are the levels' shares of the rows.
    averaging : ndarray, shape (L,)
        The solution for ``shares``. ``D @ averaging`` is each row's weight in that average.
    """

    def __init__(self, effects: Effects, levels: Integers, weights: Floats | None) -> None:
        self.effects, self.levels = effects, levels
        weights = np.ones(levels.shape[1]) if weights is None else weights
        self._by_size = np.argsort(-np.diff(effects.starts), kind="stable")
        self.first = slice(*effects.starts[self._by_size[0] : self._by_size[0] + 2])
        self.rest = np.delete(np.arange(len(effects)), self.first)
        self.mass, pairs = self.gram(weights)
        self.links, among = pairs[self.first][:, self.rest], pairs[self.rest][:, self.rest]
        self.among = sparse.diags_array(self.mass[self.rest]).tocsr() + among + among.T
        total = self.mass[self.first].sum()
        self.shares, self.averaging = self.mass / total, np.zeros(len(effects))
        self.averaging[self.first] = 1 / total

    def averaged_over(self, shares: Floats) -> "Absorber":
        """Return the absorber whose effects average 0 under other shares of the levels."""
        other, squares = copy.copy(self), np.array([shares**2 @ (1 / self.mass)])
        other.shares, other.averaging = shares, self.solve(shares[:, np.newaxis], squares)[:, 0]
        return other

    def gram(self, weights: Floats) -> tuple[Floats, sparse.csr_array]:
        """Return the diagonal of ``D.T @ diag(weights) @ D``, and one of each mirrored pair.

        Of each pair, that in the row of the term with more levels is given.
        """
        starts, size = self.effects.starts, len(self.effects)
        pairs = sparse.csr_array((size, size))
        for a, b in combinations(self._by_size, 2):
            rows, columns, sums = self.levels[a], self.levels[b], weights
            height, width = np.diff(starts)[[a, b]]
            if 4 * height * width <= len(weights):
                # Adding up in a small table saves sorting the rows.
                place = (rows - starts[a]) * width + (columns - starts[b])
                table = np.bincount(place, weights, height * width).reshape(height, width)
                rows, columns = table.nonzero()
                rows, columns, sums = rows + starts[a], columns + starts[b], table[rows, columns]
            pairs += sparse.csr_array((sums, (rows, columns)), shape=(size, size))
        return np.sum([np.bincount(term, weights, size) for term in self.levels], axis=0), pairs

    @cached_property
    def distinct_terms(self) -> list[int]:
        """The terms, largest first, less any whose levels are unions of another's, as quarters."""
        found: list[int] = []
        for term in self._by_size.tolist():
            if not any(is_nested(self.levels[finer], self.levels[term]) for finer in found):
                found.append(term)
        return found

    @cached_property
    def rank(self) -> int:
        """The number of linearly independent indicators."""
        from scipy.sparse.csgraph import connected_components

        terms, sizes = self.distinct_terms, np.diff(self.effects.starts)
        rank = int(sizes[terms].sum())
        term_of = np.repeat(np.arange(len(sizes)), sizes)[self.rest]
        if len(terms) > 1:
            # Two terms lose one level in each connected set (Abowd, Creecy and Kramarz 2002).
            links = self.links[:, term_of == terms[1]].tocoo()
            shape = (sum(links.shape),) * 2
            graph = sparse.coo_array((links.data, (links.row, links.shape[0] + links.col)), shape)
            rank -= connected_components(graph, directed=False)[0]
        if len(terms) > 2:
            rank -= self._redundant_among(np.isin(term_of, terms[2:]), np.isin(term_of, terms))
        return rank

    def _redundant_among(self, later: Flags, used: Flags) -> int:
        """Count the later levels that others span: the rank there of random null vectors."""
        generator, found = np.random.default_rng(0), np.empty((np.count_nonzero(later), 0))
        while True:
            draws = generator.standard_normal((len(self.rest), max(found.shape[1], 4)))
            draws[~used] = 0.0
            squares = self.mass[self.rest] @ draws**2
            null = draws - self._iterate(self._reduced(draws), squares, used)
            found = np.hstack([found, null[later]])
            if (rank := np.linalg.matrix_rank(found, 1e-6)) < found.shape[1]:
                return int(rank)

    def regress(self, targets: Floats, squares: Floats) -> Floats:
        """Do as ``solve`` does, among the effects that average 0."""
        solution = self.solve(targets, squares)
        direction = self.averaging / (self.averaging @ self.shares)
        pull = self.averaging @ targets
        for piece in in_pieces(*solution.shape):
            solution[piece] -= np.outer(direction[piece], pull)
        return solution

    def solve(self, targets: Floats, squares: Floats) -> Floats:
        """Return a solution for each column, given the sum of squares of the variable behind it."""
        solution = np.empty_like(targets)

        def solve_some(start: int) -> None:
            some = slice(start, start + _COLUMNS_AT_ONCE)
            mass = self.mass[self.first, np.newaxis]
            first = targets[self.first, some] / mass
            rest = self._iterate(targets[self.rest, some] - self.links.T @ first, squares[some])
            solution[self.first, some] = first - self.links @ rest / mass
            solution[self.rest, some] = rest

        run_all(solve_some, range(0, targets.shape[1], _COLUMNS_AT_ONCE))
        return solution

    def _reduced(self, vectors: Floats) -> Floats:
        """Multiply by the cross-products of the other terms, once the first is eliminated."""
        first = self.mass[self.first, np.newaxis]
        return self.among @ vectors - self.links.T @ (self.links @ vectors / first)

    def _iterate(self, residual: Floats, squares: Floats, used: Flags | bool = True) -> Floats:
        # An infinite preconditioner keeps an unused level at 0.
        rest = np.where(used, self.mass[self.rest], np.inf)[:, np.newaxis]
        solution, direction = np.zeros_like(residual), residual / rest
        size = (residual * direction).sum(axis=0)
        for _ in range(_MAX_ITERATIONS):
            active = size > _TOLERANCE**2 * squares
            if not active.any():
                return solution
            image = self._reduced(direction)
            bend = (direction * image).sum(axis=0)
            active &= bend > 0
            step = np.divide(size, bend, out=np.zeros_like(size), where=active)
            solution += step * direction
            residual -= step * image
            previous, size = size, (residual * residual / rest).sum(axis=0) * active
            turn = np.divide(size, previous, out=np.zeros_like(size), where=active)
            direction = residual / rest + turn * direction
        raise ValueError(
            f"the effects {self.effects.names} are too weakly connected to absorb in "
            f"{_MAX_ITERATIONS:,} iterations"
        )


def is_nested(inner: Integers, outer: Integers | Floats) -> bool:
    """Tell whether rows with the same inner code always have the same outer value."""
    outer_of = np.empty(inner.max() + 1, dtype=outer.dtype)
    outer_of[inner] = outer
    return bool((outer_of[inner] == outer).all())
