"""A fitted curve with its controls held fixed, and its standard error at any point."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag
from scipy.special import stdtr, stdtrit

from partreg.core.inference.covariance import Uncertainty, uncertainties
from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.one_term import columns_of, null_of, uncertainty_of
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.matrices import Blocks, Symmetric
from partreg.core.solvers.rows import Rows
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import serial_blas


def t_quantile(freedom: Floats | float, level: float) -> Floats:
    """Return a quantile of Student's t for each of the degrees of freedom."""
    freedom = np.minimum(freedom, 1e15)
    if np.size(freedom) < 5000:
        return stdtrit(freedom, level)
    # The quantile is slow to compute and its logarithm is nearly a line in 1 / freedom.
    from scipy.interpolate import CubicSpline

    knots = np.linspace(1e-15, 1, 2000)
    return np.exp(CubicSpline(knots, np.log(stdtrit(1 / knots, level)))(1 / freedom))


def two_sided_pvalues(t: Floats, freedom: Floats) -> Floats:
    """Return the p-values of t statistics."""
    return 2 * stdtr(np.minimum(freedom, 1e15), -np.abs(t))


@dataclass(frozen=True, eq=False)
class Curve:
    """Coefficients, moved so that the basis alone gives the curve at the chosen controls.

    Attributes
    ----------
    basis : Basis
    coefficients : ndarray, shape (N,)
    kept : ndarray of bool, shape (N,)
        The columns that were fitted.
    null : ndarray, shape (N, z)
        Directions in which the data leave a spline free.
    separated : ndarray of bool, shape (K,)
    """

    basis: Basis
    coefficients: Floats
    kept: Flags
    null: Floats
    separated: Flags

    @classmethod
    def of(cls, fit: Fit, at: Floats, term: int = -1) -> "Curve":
        """Return the curve of a fit's term, by default the last, with the controls at ``at``."""
        design, inverse = fit.design, fit.inverse
        separated = np.zeros(design.basis.cells, bool) if fit.separated is None else fit.separated
        curve = cls(design.basis, fit.coefficients, inverse.kept, inverse.null, separated)
        curve = curve.moved(design.controls.mixed(at)) if at.any() else curve
        if design.n_terms == 1:
            return curve
        own, basis = columns_of(design, term), design.term_basis
        return cls(basis, curve.coefficients[own], curve.kept[own], null_of(fit, term), separated)

    def moved(self, change: Floats) -> "Curve":
        """Return the curve with the control columns held ``change`` higher."""
        rise = change @ self.coefficients[self.basis.size :]
        return replace(self, coefficients=self.coefficients + rise * self.constant)

    def at_rows(self, chunk: Chunk) -> Floats:
        """Return the curve at a chunk's x, without the chunk's own controls."""
        return chunk.rows.curve_only().times(self.coefficients)

    @property
    def controls(self) -> int:
        """The number of control columns."""
        return len(self.coefficients) - self.basis.size

    @property
    def constant(self) -> Floats:
        """The change in the coefficients that raises the curve by 1."""
        return np.append(self.basis.constant, np.zeros(self.controls))

    def rows(self, x: Floats, cell: Integers, deriv: Integers | None = None) -> Rows:
        """Return the rows that give the curve, or a derivative of it, at these points."""
        local = self.basis.values(x, cell, deriv)
        return Rows.without_controls(self.basis, cell, local, self.controls)

    def response_rows(self, loss: Loss, level: Rows, slope: Rows) -> tuple[Floats, Rows]:
        """Return a first derivative on the scale of y, and the rows of its delta method."""
        linear, change = level.times(self.coefficients), slope.times(self.coefficients)
        first, second = loss.response(linear, 1), loss.response(linear, 2) * change
        local = first * slope.local + second * level.local
        return first * change, replace(level, local=local, value=level.value * second)

    @cached_property
    def _free(self) -> Blocks:
        own = self.null[self.basis.columns]
        cross = np.zeros((*self.basis.columns.shape, self.controls))
        return Blocks(own @ own.mT, cross, np.zeros((self.controls, self.controls)))

    def identifies(self, rows: Rows) -> Flags:
        """Tell whether the data determine each row's value."""
        if not self.null.size:
            return np.ones(len(rows.cell), dtype=bool)
        scale = (rows.local**2).sum(axis=0) * np.maximum(self._free.within.max(axis=(1, 2)), 1)[
            rows.cell
        ]
        return rows.quadratic(self._free) <= 1e-10 * scale


@dataclass(frozen=True, eq=False)
class Estimate:
    """A curve with its uncertainty."""

    curve: Curve
    uncertainty: Uncertainty

    @cached_property
    def blocks(self) -> Blocks:
        """The entries of the covariance that single points need."""
        return self.uncertainty.covariance.blocks(self.curve.basis)

    def at(self, rows: Rows) -> tuple[Floats, Floats]:
        """Return each row's standard error, or NaN if there is none, and degrees of freedom."""
        variance = rows.quadratic(self.blocks)
        usable = (
            self.uncertainty.supported[rows.cell] & (variance > 0) & self.curve.identifies(rows)
        )
        freedom = self.uncertainty.freedom.of(rows.cell, rows.local)
        return np.sqrt(np.where(usable, variance, np.nan)), freedom

    def moved(self, change: Floats) -> "Estimate":
        """Return the estimate with the control columns held ``change`` higher."""
        if not change.any():
            return self
        source = np.append(np.zeros(self.curve.basis.size), change)
        covariance = self.uncertainty.covariance.shifted(self.curve.constant, source)
        return Estimate(self.curve.moved(change), replace(self.uncertainty, covariance=covariance))

    def mapped(self, matrix: Floats, inflation: Floats) -> "Estimate":
        """Return the estimate after a linear map of the basis's coefficients, with wider errors."""
        curve, covariance = self.curve, self.uncertainty.covariance
        whole = block_diag(matrix, np.eye(curve.controls))
        scaled = block_diag(matrix * inflation[:, np.newaxis], np.eye(curve.controls))
        local = sparse.csr_array(scaled @ (covariance.local @ scaled.T))
        covariance = Symmetric(local, scaled @ covariance.left, scaled @ covariance.right)
        return Estimate(
            replace(curve, coefficients=whole @ curve.coefficients),
            replace(self.uncertainty, covariance=covariance),
        )


@serial_blas
def estimates(fit: Fit, at: Floats, errors: ErrorType, term: int = -1) -> list[Estimate]:
    """Return a term's curve at ``at``: first with the covariance for intervals, last for bands."""
    design, curve, found = fit.design, Curve.of(fit, at, term), []
    level = np.append(design.basis.constant, np.zeros(len(at)))
    held = np.append(np.zeros(design.basis.size), design.controls.mixed(at))
    names = list(dict.fromkeys([errors.name, errors.band]))
    for whole in uncertainties(fit, names, errors.lags):
        whole = replace(whole, covariance=whole.covariance.shifted(level, held))
        own = whole if design.n_terms == 1 else uncertainty_of(fit, whole, term)
        found.append(Estimate(curve, own))
    return found


def pointwise(fit: Fit, at: Floats, errors: ErrorType, term: int = -1) -> Estimate:
    """Return a term's curve at ``at``, with the covariance for single intervals alone."""
    return estimates(fit, at, replace(errors, band=errors.name), term)[0]
