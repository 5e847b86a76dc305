"""A fitted curve with its controls held fixed, and its standard error at any point."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from partreg.arrays import Flags, Floats, Integers
from partreg.fits.base import Fit, Loss
from partreg.fits.basis import Basis
from partreg.fits.matrices import Blocks
from partreg.fits.rows import Rows
from partreg.inference.covariance import Uncertainty, uncertainties
from partreg.inference.error_types import ErrorType
from partreg.inference.freedom import control_freedom
from partreg.inference.units import Units
from partreg.parallel import serial_blas


def t_quantile(freedom: Floats | float, level: float) -> Floats:
    """Return a quantile of Student's t for each of the degrees of freedom."""
    freedom = np.minimum(freedom, 1e15)
    if np.size(freedom) < 5000:
        return stdtrit(freedom, level)
    # The quantile is slow to compute and its logarithm is nearly a line in 1 / freedom.
    from scipy.interpolate import CubicSpline

    knots = np.linspace(1e-15, 1, 2000)
    return np.exp(CubicSpline(knots, np.log(stdtrit(1 / knots, level)))(1 / freedom))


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
class Spread:
    """A curve with one covariance."""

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

    def moved(self, change: Floats) -> "Spread":
        """Return the curve with the control columns held ``change`` higher."""
        if not change.any():
            return self
        covariance = self.uncertainty.covariance.shifted(*_shift(self.curve, change))
        return Spread(move(self.curve, change), replace(self.uncertainty, covariance=covariance))


def _shift(curve: Curve, change: Floats) -> tuple[Floats, Floats]:
    return curve.constant, np.append(np.zeros(curve.basis.size), change)


def move(curve: Curve, change: Floats) -> Curve:
    """Return the curve with the control columns held ``change`` higher."""
    target, source = _shift(curve, change)
    return replace(curve, coefficients=curve.coefficients + target * (source @ curve.coefficients))


class Estimate:
    """A fit read at given controls. Its covariances are computed when first asked for."""

    def __init__(self, fit: Fit, at: Floats, errors: ErrorType, clusters: list[Units]) -> None:
        at = fit.design.controls.mixed(at)
        self.fit, self.at, self.errors, self.clusters = fit, at, errors, clusters
        basis, inverse = fit.design.basis, fit.inverse
        separated = np.zeros(basis.cells, dtype=bool) if fit.separated is None else fit.separated
        self._raw = Curve(basis, fit.coefficients, inverse.kept, inverse.null, separated)
        self.curve = move(self._raw, at) if at.any() else self._raw

    @cached_property
    @serial_blas
    def _spreads(self) -> list[Spread]:
        names = list(dict.fromkeys([self.errors.name, self.errors.band]))
        found = uncertainties(self.fit, names, self.errors.lags, self.clusters)
        return [Spread(self._raw, each).moved(self.at) for each in found]

    @cached_property
    def pointwise(self) -> Spread:
        """The curve with the covariance for single intervals."""
        return self._spreads[0]

    @cached_property
    def uniform(self) -> Spread:
        """The curve with the covariance for bands and tests."""
        return self._spreads[-1]

    @cached_property
    def control_freedom(self) -> Floats:
        """The degrees of freedom of each control's coefficient."""
        freedom = self.pointwise.uncertainty.freedom
        if freedom.sums is None or not self.curve.controls:
            return np.full(self.curve.controls, freedom.most)
        units = min(self.clusters, key=lambda way: way.count, default=Units())
        return control_freedom(self.fit, units, freedom.most)
