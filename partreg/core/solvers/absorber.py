"""Least squares on the indicators of absorbed effects."""

import copy
from collections.abc import Callable
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.data.sample import Sample
from partreg.core.data.schema import Terms
from partreg.core.moments.grouping import Grouping
from partreg.core.solvers.fixed_effects import FixedEffects
from partreg.core.solvers.tables import add_products, scaled, tally
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel, run_all, slices_of

_TOLERANCE = 1e-12
_MAX_ITERATIONS = 20_000
_COLUMNS_AT_ONCE = 16


@kernel
def _find_links(
    starts: Integers, order: Integers, others: Integers, size: int, places: Integers
) -> tuple[Integers, Integers]:
    """List, in compressed rows, the other levels that each meets. Note where each row's are."""
    pointers, columns = np.zeros(len(starts), np.int32), np.empty(others.size, np.int32)
    latest, filled = np.full(size, -1, np.int32), 0
    for level in range(len(starts) - 1):
        for term in range(len(others)):
            for k in range(starts[level], starts[level + 1]):
                other = others[term, order[k]]
                if latest[other] < pointers[level]:
                    latest[other], columns[filled] = filled, other
                    filled += 1
                places[term, order[k]] = latest[other]
        pointers[level + 1] = filled
    return pointers, columns[:filled].copy()


class Absorber:
    """Solves ``(D.T @ W @ D) a = b`` for the indicators D of the effects.

    The first term, which has the most levels, is eliminated exactly, and the rest by conjugate
    gradients.

    Attributes
    ----------
    effects : FixedEffects
    levels : ndarray of int32, shape (f, n)
    first : slice
    rest : ndarray of int
        The levels of the first term, and of the others.
    mass : ndarray, shape (L,)
    links, among : sparse array
        The diagonal of ``D.T @ W @ D``, its part between the first term and the rest, and its
        part among the rest.
    shares : ndarray, shape (L,)
        The effects are made to average 0 under these weights, which fixes the curve's level. By
        default they are the levels' shares of the rows.
    averaging : ndarray, shape (L,)
        The solution for ``shares``. ``D @ averaging`` is each row's weight in that average.
    anchor : ndarray, shape (L,), optional
        Effects whose average a GLM's are made to match, in place of 0.
    """

    def __init__(self, terms: Terms, sample: Sample) -> None:
        assert sample.effects is not None
        self.effects = effects = FixedEffects.of(terms, sample.effects)
        self.levels = levels = effects.levels(sample.effects)
        self._by_size = np.argsort(-np.diff(effects.starts), kind="stable")
        self.first_term = int(self._by_size[0])
        self.first = slice(*effects.starts[self.first_term : self.first_term + 2].tolist())
        self.rest = np.delete(np.arange(len(effects)), self.first)
        grouping = Grouping(self.places(levels, first=True)[0], len(effects) - len(self.rest))
        # Where the rows of each of the first term's levels begin, and the rows in that order.
        self.sorted_rows = grouping.starts, grouping.arrange().astype(np.int32)
        others = self.places(levels, first=False)
        self._link_of = np.empty_like(others)
        self._pattern = _find_links(*self.sorted_rows, others, len(self.rest), self._link_of)
        self._weigh(sample.weights)

    def _weigh(self, weights: Floats | None) -> None:
        self._weights, (pointers, columns) = weights, self._pattern
        weights = self.weights_of(slice(None))
        self.mass = self.sums(weights)
        self.first_mass = self.mass[self.first]
        entries = tally(self._link_of, weights, len(columns)), columns, pointers
        self.links = sparse.csr_array(entries, shape=(len(self.first_mass), len(self.rest)))
        self.among = sparse.diags_array(self.mass[self.rest]).tocsr()
        if len(self.levels) > 2:
            for pair in combinations(self.places(self.levels, first=False), 2):
                one_way = self._pair_sums(*pair, weights)
                self.among += one_way + one_way.T
        total = self.first_mass.sum()
        self.shares, self.averaging = self.mass / total, np.zeros(len(self.mass))
        self.averaging[self.first] = 1 / total
        self.anchor: Floats | None = None
        vars(self).pop("_reduced", None)

    def _pair_sums(self, rows: Integers, columns: Integers, weights: Floats) -> sparse.csr_array:
        size = len(self.rest)
        if 4 * size**2 > len(weights):
            return sparse.csr_array((weights, (rows, columns)), shape=(size, size))
        # Adding up in a small table saves sorting the rows.
        table = tally((rows * np.int32(size) + columns)[np.newaxis], weights, size**2)
        return sparse.csr_array(table.reshape(size, size))

    def reweighted(self, weights: Floats) -> "Absorber":
        """Return the absorber of the same rows under other weights, with its default shares."""
        other = copy.copy(self)
        other._weigh(weights)
        return other

    def averaged_over(self, shares: Floats, anchor: Floats | None = None) -> "Absorber":
        """Return the absorber whose effects are averaged under other shares of the levels."""
        other, squares = copy.copy(self), float((shares**2 / self.mass).sum())
        other.shares, other.averaging = shares, self.solve(shares, squares)
        other.anchor = anchor
        return other

    def among_rows(self, counted: Flags) -> "Absorber":
        """Return the absorber whose average leaves out all but some of the rows."""
        weights = counted * self.by_row(self.averaging) * self.weights_of(slice(None))
        return self.averaged_over(self.effects.shares(self.levels, weights), self.anchor)

    @property
    def spread(self) -> Floats:
        """The least change in the effects that raises their average by 1."""
        return self.averaging / (self.averaging @ self.shares)

    def places(self, levels: Any, *, first: bool) -> Integers:
        """Return some rows' levels of the first term, or of the rest, as places among those."""
        start, stop = np.int32(self.first.start), np.int32(self.first.stop)
        if first:
            return levels[self.first_term, np.newaxis] - start
        others = np.delete(levels, self.first_term, axis=0)
        others[self.first_term :] -= stop - start
        return others

    def weights_of(self, rows: Any) -> Floats:
        """Return the weights of some rows."""
        return np.ones(len(self.levels[0, rows])) if self._weights is None else self._weights[rows]

    def sums(self, values: Floats) -> Floats:
        """Return ``D.T @ values``."""
        return tally(self.levels, values, len(self.effects))

    def by_row(self, effects: Floats) -> Floats:
        """Return ``D @ effects``."""
        return effects_at(effects, self.levels)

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

    def regress(self, sums: Floats, squares: float) -> Floats:
        """Do as ``solve`` does, among the effects that average 0."""
        return self.solve(sums, squares) - self.spread * (self.averaging @ sums)

    def solve(self, sums: Floats, squares: float) -> Floats:
        """Return a solution, given the sum of squares of the variable behind the sums."""
        rest = sums[self.rest] - self.links.T @ (sums[self.first] / self.first_mass)
        return self.completed(sums, self._iterate(rest[:, np.newaxis], np.array([squares]))[:, 0])

    def completed(self, sums: Floats, rest: Floats) -> Floats:
        """Return the solution, given its part beyond the first term."""
        solution = np.empty(len(sums))
        solution[self.first] = (sums[self.first] - self.links @ rest) / self.first_mass
        solution[self.rest] = rest
        return solution

    def solve_rest(self, targets: Floats, squares: Floats) -> Floats:
        """Solve for the other terms, for columns from which the first is already eliminated."""
        _ = self._reduced  # Made once, and not by each thread.
        columns = slices_of(len(squares), _COLUMNS_AT_ONCE if len(targets) else len(squares))
        return np.hstack(
            run_all(lambda some: self._iterate(targets[:, some].copy(), squares[some]), columns)
        )

    def demeaned_products(self, other: "Absorber") -> Callable[[Floats], Floats]:
        """Return a function that multiplies by the cross-products of the other terms' indicators.

        They are demeaned within the first term's levels, and then weighted as ``other`` is.
        """
        means, among = scaled(1 / self.first_mass, self.links), other.among
        if other is self:
            pairs = [(means, self.links)]
        else:
            values = scaled(other.first_mass / -2, means).data + other.links.data
            half = sparse.csr_array((values, means.indices, means.indptr), shape=means.shape)
            pairs = [(means, half), (half, means)]
        if len(self.rest) ** 2 <= self.links.nnz:
            explained = add_products(*pairs[0], np.zeros(among.shape))
            return (among.toarray() - (explained + explained.T) * (len(pairs) / 2)).__matmul__

        def multiply(vectors: Floats) -> Floats:
            found = among @ vectors
            for some in slices_of(vectors.shape[1], _COLUMNS_AT_ONCE):
                for left, right in pairs:
                    found[:, some] -= left.T @ (right @ vectors[:, some])
            return found

        return multiply

    @cached_property
    def _reduced(self) -> Callable[[Floats], Floats]:
        return self.demeaned_products(self)

    def _iterate(self, residual: Floats, squares: Floats, used: Flags | bool = True) -> Floats:
        # An infinite preconditioner keeps an unused level at 0.
        rest = np.where(used, self.mass[self.rest], np.inf)[:, np.newaxis]
        solution, direction = np.zeros_like(residual), residual / rest
        size = (residual * direction).sum(axis=0)
        # A column that only weightless rows have has no squares to set its tolerance.
        squares = np.where(squares > 0, squares, np.inf)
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


@kernel
def _add_effects(effects: Floats, levels: Integers, out: Floats) -> None:
    for i in range(len(out)):
        out[i] += effects[np.uint32(levels[i])]


def effects_at(effects: Floats, levels: Any, out: Floats | None = None) -> Floats:
    """Return the sum of each row's effects, added to ``out`` if that is given."""
    out = np.zeros(levels.shape[1]) if out is None else out
    for term in levels:
        _add_effects(np.ascontiguousarray(effects), np.ascontiguousarray(term), out)
    return out


def is_nested(inner: Integers, outer: Integers | Floats) -> bool:
    """Tell whether rows with the same inner code always have the same outer value."""
    outer_of = np.empty(inner.max() + 1, dtype=outer.dtype)
    outer_of[inner] = outer
    return bool((outer_of[inner] == outer).all())
