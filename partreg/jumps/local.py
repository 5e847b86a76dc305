"""Polynomials with triangular weights beside a cutoff, fitted by the common solver.

Throughout, a sample's x is the distance from the cutoff, and rows at 0 are on the right.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from partreg.core.backends.memory import InMemory
from partreg.core.data.sample import Sample
from partreg.core.data.schema import Schema, Terms
from partreg.core.data.variables import Variable
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import build_design
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.support.arrays import Flags, Floats

_ONE_SIDE, _BOTH_SIDES = IntervalPartition([]), IntervalPartition([0.0], goes_right=True)
# Rows beyond a bandwidth move no estimate, but keep a score from which to read their residual.
_NO_WEIGHT = 1e-40
_DISTANCE = Terms(variables=(Variable("distance"),))


class TooFewRowsError(ValueError):
    """One side of a cutoff cannot support a fit. The message says what it lacks."""


def side_name(side: Sample) -> str:
    """Return "left" or "right"."""
    return "left" if side.x[0, 0] < 0 else "right"


def _taken(sample: Sample, keep: Flags) -> Sample:
    """Return some rows without their positions, which every later selection would copy."""
    return replace(sample.take(keep), positions=None)


def within(sample: Sample, bandwidth: float) -> Sample:
    """Return the rows that a bandwidth gives weight to."""
    near = np.abs(sample.x[0]) < bandwidth
    return sample if near.all() else _taken(sample, near)


def _rows_within(sample: Sample, bandwidth: float) -> int:
    return sample.tally(np.abs(sample.x[0]) < bandwidth)


def sides_of(sample: Sample) -> tuple[Sample, Sample]:
    """Return the rows on the left and those on the right."""
    right = sample.x[0] >= 0
    if right.all() or not right.any():
        raise TooFewRowsError(f"there are none on its {'left' if right.all() else 'right'}")
    return _taken(sample, ~right), _taken(sample, right)


def _fit(
    sample: Sample, cells: IntervalPartition, controls: Terms, degree: int, bandwidth: float
) -> Fit:
    weights = np.abs(sample.x[0])
    weights *= -1 / bandwidth
    weights += 1
    np.maximum(weights, _NO_WEIGHT, out=weights)
    if sample.weights is not None:
        weights *= sample.weights
    data = InMemory(replace(sample, weights=weights))
    return LeastSquares().fit(
        build_design(Schema("y", _DISTANCE, controls), data, cells, degree, 0)
    )


def net_of_controls(sample: Sample, controls: Terms, degree: int, bandwidth: float) -> Sample:
    """Take the controls out of y, with the coefficients of one fit to both sides."""
    if sample.controls is None:
        return sample
    fit = _fit(sample, _BOTH_SIDES, controls, degree, bandwidth)
    near = _rows_within(sample, bandwidth)
    if near < 2 * fit.rank:
        # The errors take the controls' coefficients as known, which needs rows to spare.
        raise TooFewRowsError(f"{near:,} rows within {bandwidth:.4g} fit {fit.rank:,} parameters")
    y = fit.design.per_row(lambda chunk: chunk.y - fit.adjustment(chunk))
    return replace(sample, y=y, controls=None)


@dataclass(frozen=True, eq=False)
class LocalFit:
    """A polynomial in the distance, fitted to one side's rows within a bandwidth."""

    side: Sample
    degree: int
    bandwidth: float

    @cached_property
    def fit(self) -> Fit:
        """The solution, which has residuals for the rows beyond the bandwidth too."""
        fit = _fit(self.side, _ONE_SIDE, Terms(), self.degree, self.bandwidth)
        if fit.rank <= self.degree or self.rows <= self.degree + 1:
            values = len(np.unique(within(self.side, self.bandwidth).x))
            raise TooFewRowsError(
                f"within {self.bandwidth:.4g} on its {side_name(self.side)} there are "
                f"{self.rows:,} rows at {values:,} values, for a polynomial of degree {self.degree}"
            )
        return fit

    @cached_property
    def rows(self) -> int:
        """The number of rows within the bandwidth."""
        return _rows_within(self.side, self.bandwidth)

    def of_degree(self, degree: int) -> "LocalFit":
        """Return the fit of some degree to the same rows."""
        return self if degree == self.degree else replace(self, degree=degree)

    def _contrast(self, order: int) -> Floats:
        cutoff, cell = np.zeros((1, 1)), np.zeros(1, dtype=np.int32)
        return self.fit.design.basis.values(cutoff, cell, np.array([order]))[:, 0]

    def derivative(self, order: int) -> float:
        """Return a derivative at the cutoff."""
        return float(self._contrast(order) @ self.fit.coefficients)

    def loadings(self, order: int) -> Floats:
        """Return the weights on each row's y whose sum is ``derivative(order)``."""
        direction = self.fit.inverse @ self._contrast(order)
        return self.fit.design.per_row(lambda chunk: chunk.rows.times(direction) * chunk.weights)

    def bias_factor(self, loadings: Floats) -> float:
        """Return a sum's bias for each unit of the first derivative that the fit leaves out."""
        term = loadings.copy()
        for power in range(1, self.degree + 2):
            term *= self.side.x[0]
            term /= power
        return float(term.sum())
