"""The functions of x that are fitted: on each cell, q polynomials."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations_with_replacement
from math import comb

import numpy as np
from scipy.special import poch

from partreg.core.data.variables import Variable
from partreg.core.moments.cells import CellMoments
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel

MAX_DEGREE = 8
MAX_TERMS = 300
MAX_ENTRIES = 50_000_000


class TooLargeError(ValueError):
    """A request beyond one of the stated limits."""


@kernel
def _monomials(
    x: Floats, cell: Integers, center: Floats, scale: Floats, exponents: Integers, out: Floats
) -> None:
    """Multiply ``out`` by powers of each row's centred and scaled coordinates."""
    local = np.empty(len(cell))
    for axis in range(len(x)):
        for i in range(len(cell)):
            c = np.uint32(cell[i])
            local[i] = (x[axis, i] - center[axis, c]) / scale[axis, c]
        for term in range(len(exponents)):
            for _ in range(exponents[term, axis]):
                for i in range(len(cell)):
                    out[term, i] *= local[i]


@kernel
def _combine(cell: Integers, pieces: Floats, monomials: Floats, out: Floats) -> None:
    """Add to ``out`` each row's monomials, combined by its cell's matrix."""
    for j in range(len(out)):
        for term in range(len(monomials)):
            for i in range(len(cell)):
                out[j, i] += pieces[np.uint32(cell[i]), j, term] * monomials[term, i]


@kernel(fastmath={"contract"})
def _quadratic_splines(
    x: Floats, cell: Integers, center: Floats, scale: Floats, pieces: Floats, out: Floats
) -> None:
    """Do the work of both kernels above for the spline behind a band, which many passes build."""
    inverse = 1 / scale
    for i in range(len(cell)):
        c = np.uint32(cell[i])
        local = (x[i] - center[c]) * inverse[c]
        for j in range(3):
            out[j, i] = pieces[c, j, 0] + local * (pieces[c, j, 1] + local * pieces[c, j, 2])


def _kronecker(first: Floats, second: Floats) -> Floats:
    width = first.shape[1] * second.shape[1]
    return np.einsum("kab,kcd->kacbd", first, second).reshape(-1, width, width)


@dataclass(frozen=True, eq=False)
class Basis:
    """Piecewise polynomials, in coordinates that are centred and scaled within each cell.

    Attributes
    ----------
    exponents : ndarray of int, shape (q, d)
        The monomials, starting with the constant.
    center, scale : ndarray, shape (d, K)
    columns : ndarray of int32, shape (K, q)
        The coefficient that multiplies each of a cell's q functions.
    pieces : ndarray, shape (K, q, q), optional
        For splines, each function's monomial coefficients. Otherwise the functions are the
        monomials, and no two cells share a coefficient.
    owner : ndarray of int, shape (q,), optional
        In a fit of several terms, the one that each function belongs to.
    factors : list of ndarray, optional
        For a spline in several predictors, each one's own pieces. ``pieces`` is their product, so a
        file need not hold it.
    """

    exponents: Integers
    center: Floats
    scale: Floats
    columns: Integers
    pieces: Floats | None = None
    owner: Integers | None = None
    factors: list[Floats] | None = None

    def __post_init__(self) -> None:
        if self.pieces is None and self.factors is not None:
            object.__setattr__(self, "pieces", reduce(_kronecker, self.factors))

    @property
    def derived(self) -> list[str]:
        """The fields that follow from the others."""
        return [] if self.factors is None else ["pieces"]

    @property
    def is_spline(self) -> bool:
        """Whether cells share coefficients."""
        return self.pieces is not None

    @property
    def cells(self) -> int:
        """The number of cells, K."""
        return len(self.columns)

    @property
    def terms(self) -> int:
        """The number of functions on each cell, q."""
        return len(self.exponents)

    @cached_property
    def size(self) -> int:
        """The number of coefficients."""
        return int(self.columns.max()) + 1

    @cached_property
    def constant(self) -> Floats:
        """The coefficients of the function that is 1 everywhere."""
        if self.is_spline:
            first = self.columns if self.owner is None else self.columns[:, self.owner == 0]
            return (np.arange(self.size) <= first.max()).astype(np.float64)
        return (np.arange(self.size) % self.terms == 0).astype(np.float64)

    def at_centers(self) -> Floats:
        """Return each cell's functions at its centre, with shape (q, K)."""
        return self.values(self.center, np.arange(self.cells, dtype=np.int32))

    def blocks_of(self, matrix: Floats) -> Floats:
        """Return a dense matrix's entries at each cell's coefficients, with shape (K, q, q)."""
        return matrix[self.columns[:, :, np.newaxis], self.columns[:, np.newaxis]]

    def values(self, x: Floats, cell: Integers, deriv: Integers | None = None) -> Floats:
        """Return each point's q functions, or a derivative of them, with shape (q, m)."""
        if self.pieces is not None and self.exponents.shape == (3, 1) and deriv is None:
            values, line = np.empty((3, len(cell))), np.require(x[0], requirements=["C", "W"])
            _quadratic_splines(line, cell, self.center[0], self.scale[0], self.pieces, values)
            return values
        values = np.ones((self.terms, len(cell)))
        exponents = self.exponents if deriv is None else np.maximum(self.exponents - deriv, 0)
        if self.terms > 1:
            _monomials(np.ascontiguousarray(x), cell, self.center, self.scale, exponents, values)
        if deriv is not None:
            values *= poch(self.exponents - deriv + 1, deriv).prod(axis=1)[:, np.newaxis]
            values /= (self.scale ** deriv[:, np.newaxis]).prod(axis=0)[cell]
        if self.pieces is None:
            return values
        combined = np.zeros_like(values)
        _combine(cell, self.pieces, values, combined)
        return combined


def local_coordinates(moments: CellMoments, predictors: int) -> tuple[Floats, Floats]:
    """Return each cell's centre and scale, from moments whose first variables are x."""
    center, low, high = (a[:predictors] for a in (moments.mean, moments.low, moments.high))
    return center.copy(), np.where(high > low, np.maximum(high - center, center - low), 1.0)


def polynomial_exponents(variables: Sequence[Variable], degree: int) -> Integers:
    """Return the monomials in the numeric predictors up to a total degree, lowest first."""
    axes = [axis for axis, variable in enumerate(variables) if not variable.categorical]
    if (terms := comb(len(axes) + degree, degree)) > MAX_TERMS:
        raise TooLargeError(
            f"degree {degree} in {len(axes)} predictors needs {terms:,} terms in each cell, "
            f"and the limit is {MAX_TERMS}"
        )
    factors = (f for d in range(degree + 1) for f in combinations_with_replacement(axes, d))
    return np.array([[term.count(axis) for axis in range(len(variables))] for term in factors])


def cell_polynomials(moments: CellMoments, variables: Sequence[Variable], degree: int) -> Basis:
    """Return a separate polynomial for each cell."""
    exponents = polynomial_exponents(variables, degree)
    cells, terms = len(moments.count), len(exponents)
    if cells * terms**2 > MAX_ENTRIES:
        raise TooLargeError(
            f"degree {degree} on {cells:,} cells needs {cells * terms**2:,} cross-products, and "
            f"the limit is {MAX_ENTRIES:,}"
        )
    columns = np.arange(cells * terms, dtype=np.int32).reshape(cells, terms)
    return Basis(exponents, *local_coordinates(moments, len(variables)), columns)
