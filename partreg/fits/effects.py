"""Absorbed fixed effects: their levels, and least squares on their indicators."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from math import prod

import numpy as np
import pandas as pd
from scipy import sparse

from partreg.arrays import Floats, Integers
from partreg.data.schema import Terms
from partreg.parallel import run_all

_TOLERANCE = 1e-12
_MAX_ITERATIONS = 20_000
_COLUMNS_AT_ONCE = 16


def _keys(terms: Terms, term: tuple[int, ...], values: Floats | Mapping[int, Floats]) -> Integers:
    if len(term) == 1:
        return values[term[0]].astype(np.intp)
    sizes = [len(terms.variables[row].levels) for row in term]
    return np.ravel_multi_index([values[row].astype(np.intp) for row in term], sizes)


@dataclass(frozen=True, eq=False)
class Effects:
    """The levels of all the absorbed terms, numbered in one sequence from 0 to L - 1.

    Attributes
    ----------
    terms : Terms
    keys : ndarray of int, shape (L,)
        Each level's combination of its term's variables, increasing within a term.
    starts : ndarray of int, shape (f + 1,)
        Where each term's levels begin.
    """

    terms: Terms
    keys: Integers
    starts: Integers

    @classmethod
    def of(cls, terms: Terms, values: Floats) -> "Effects":
        """Find the levels that occur."""
        keys = [np.sort(pd.unique(_keys(terms, term, values))) for term in terms.products]
        return cls(terms, np.concatenate(keys), np.cumsum([0, *map(len, keys)]))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def names(self) -> list[str]:
        """The name of each term."""
        variables = self.terms.variables
        return [":".join(variables[row].name for row in term) for term in self.terms.products]

    def levels(self, values: Floats | Mapping[int, Floats]) -> Integers:
        """Return each row's level of each term, with shape (f, m), and -1 for an unknown one."""
        found = []
        for number, term in enumerate(self.terms.products):
            start, keys = self.starts[number], _keys(self.terms, term, values)
            known = self.keys[start : self.starts[number + 1]]
            if len(known) == prod(len(self.terms.variables[row].levels) for row in term):
                found.append(start + keys)
            else:
                place = np.minimum(np.searchsorted(known, keys), len(known) - 1)
                found.append(np.where(known[place] == keys, start + place, -1))
        return np.array(found, dtype=np.int32)


class Absorber:
    """Solves ``(D.T @ W @ D) a = b`` for the indicators D of the effects.

    The term with the most levels is eliminated exactly, and the rest by conjugate gradients.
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
    def redundant(self) -> int:
        """The number of levels whose indicators the others span, as far as pairs of terms show."""
        from scipy.sparse.csgraph import connected_components

        starts, first = self.effects.starts, self.links.shape[0]
        total = 0
        for start, stop in zip(starts, starts[1:], strict=False):
            if start != self.first.start:
                links = self.links[:, (self.rest >= start) & (self.rest < stop)].tocoo()
                shape = (first + stop - start,) * 2
                graph = sparse.coo_array((links.data, (links.row, first + links.col)), shape=shape)
                total += connected_components(graph, directed=False)[0]
        return total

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

    def _iterate(self, residual: Floats, squares: Floats) -> Floats:
        first, rest = self.mass[self.first, np.newaxis], self.mass[self.rest, np.newaxis]
        solution, direction = np.zeros_like(residual), residual / rest
        size = (residual * direction).sum(axis=0)
        for _ in range(_MAX_ITERATIONS):
            active = size > _TOLERANCE**2 * squares
            if not active.any():
                return solution
            image = self.among @ direction - self.links.T @ (self.links @ direction / first)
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
