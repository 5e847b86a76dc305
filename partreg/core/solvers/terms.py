"""A fit as a list of terms on the same cells: a curve, or a column times a curve."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from partreg.core.solvers.basis import Basis
from partreg.core.solvers.matrices import require_joint_size
from partreg.core.support.arrays import Integers


@dataclass(frozen=True, eq=False)
class CurveTerm:
    """Functions of x, each multiplied by the column of the sample that ``times`` names, if any."""

    basis: Basis
    times: str | None = None


def side_by_side(terms: Sequence[CurveTerm]) -> Basis:
    """Return one basis that has every term's functions on each cell.

    Separate cells stay separate, so several terms are solved cell by cell just as one is.
    """
    first, bases = terms[0].basis, [term.basis for term in terms]
    if len(terms) == 1:
        return first
    owner = np.repeat(np.arange(len(terms)), [basis.terms for basis in bases])
    columns, pieces = np.arange(first.cells * len(owner)).reshape(first.cells, -1), None
    if first.is_spline:
        starts = np.cumsum([0, *(basis.size for basis in bases)])
        require_joint_size(int(starts[-1]), "a spline on these cells")
        columns = np.hstack([basis.columns for basis in bases]) + starts[owner]
        pieces = np.zeros((first.cells, len(owner), len(owner)))
        for number, basis in enumerate(bases):
            assert basis.pieces is not None
            pieces[:, np.outer(*[owner == number] * 2)] = basis.pieces.reshape(first.cells, -1)
    exponents = np.vstack([basis.exponents for basis in bases])
    return Basis(exponents, first.center, first.scale, columns.astype(np.int32), pieces, owner)


def coefficients_of(terms: Sequence[CurveTerm], number: int) -> Integers:
    """Return where one term's coefficients stand among those of ``side_by_side``."""
    number, basis = number % len(terms), terms[number].basis
    if basis.is_spline:
        return sum(term.basis.size for term in terms[:number]) + np.arange(basis.size)
    widths = [term.basis.terms for term in terms]
    starts = np.arange(basis.cells) * sum(widths) + sum(widths[:number])
    return (starts[:, np.newaxis] + np.arange(basis.terms)).ravel()
