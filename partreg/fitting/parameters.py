"""The coefficients as they are reported, with their errors."""

from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import comb

from partreg.core.solvers.matrices import Symmetric
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.fitted import Fitted


def _monomial(names: list[str], exponents: Integers) -> str:
    powers = zip(names, exponents.tolist(), strict=True)
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers if power)


class Parameters:
    """The occupied cells' coefficients in the data's units, then those of the fitted controls.

    A cell's polynomial is reported about the cell's mean of x, so its first coefficient is the
    estimate there and the next are its slopes. ``fit_polynomial``'s are reported about 0.
    """

    def __init__(self, fitted: Fitted) -> None:
        self._fitted, self._curve = fitted, fitted.curve
        basis = self._curve.basis
        own, first = np.unique(basis.columns[fitted.occupied], return_index=True)
        self.cell, self.term = fitted.occupied[first // basis.terms], first % basis.terms
        self.controls = np.flatnonzero(self._curve.kept[basis.size :])
        self.columns = np.append(own, basis.size + self.controls)
        self.units = np.ones(len(self.columns))
        if not basis.is_spline:
            powers = basis.scale[:, self.cell].T ** basis.exponents[self.term]
            self.units[: len(own)] = 1 / powers.prod(axis=1)
        null = self.as_written(self._curve.null)[self.columns]
        free = np.append(null[: len(own)].round(7).any(axis=1), null[len(own) :].any(axis=1))
        self.known = self._curve.kept[self.columns] & ~free
        self.known[: len(own)] &= basis.is_spline | ~self._curve.separated[self.cell]

    @cached_property
    def labels(self) -> list[str]:
        """A readable name for each coefficient."""
        fitted, basis = self._fitted, self._curve.basis
        names = [variable.name for variable in fitted.variables]
        if basis.is_spline:
            own = [f"spline({', '.join(names)})[{number}]" for number in range(len(self.cell))]
        elif fitted.provenance.is_polynomial:
            terms = [_monomial(names, powers) or "Intercept" for powers in basis.exponents]
            sides = [f"{rule}: " * (basis.cells > 1) for rule in fitted.rules]
            own = [sides[c] + terms[term] for c, term in zip(self.cell, self.term, strict=True)]
        else:
            terms = ["", *(f": {_monomial(names, powers)}" for powers in basis.exponents[1:])]
            pairs = zip(self.cell.tolist(), self.term.tolist(), strict=True)
            own = [fitted.rules[cell] + terms[term] for cell, term in pairs]
        controls = fitted.controls.names
        return own + [controls[column] for column in self.controls]

    def series(self, values: Floats) -> pd.Series:
        """Return a labelled copy of one value for each coefficient."""
        return pd.Series(values, index=self.labels, copy=True)

    def as_written(self, values: Floats) -> Floats:
        """Return values along the fitted columns with the controls' part as they are written."""
        own, controls = np.split(values, [self._curve.basis.size])
        written = np.concatenate([own, self._fitted.controls.as_written(controls)])
        return self.about_zero @ written if self._fitted.provenance.is_polynomial else written

    @cached_property
    def about_zero(self) -> sparse.csr_array:
        """The map to the coefficients of plain powers of x, with the controls at 0."""
        fitted, basis = self._fitted, self._curve.basis
        low, high = basis.exponents[:, np.newaxis], basis.exponents
        shifts = (-basis.center / basis.scale).T[:, np.newaxis, np.newaxis]
        blocks = (comb(high, low) * shifts ** np.maximum(high - low, 0)).prod(axis=3)
        held = -np.outer(basis.constant, fitted.at + fitted.controls.origin) * (not fitted.term)
        rest = sparse.eye_array(len(fitted.at))
        parts = [
            [sparse.block_diag([*map(sparse.coo_array, blocks)]), sparse.csr_array(held)],
            [None, rest],
        ]
        return sparse.block_array(parts, format="csr")

    @cached_property
    def values(self) -> Floats:
        """The estimates, with NaN for terms that the data cannot support."""
        coefficients = self.as_written(self._curve.coefficients)[self.columns]
        return np.where(self.known, coefficients * self.units, np.nan)


class ParameterErrors:
    """The standard errors of parameters, in ``values``, with NaN where there is none."""

    def __init__(self, parameters: Parameters, fitted: Fitted) -> None:
        self._parameters, uncertainty = parameters, fitted.estimate.uncertainty
        found, written = uncertainty.covariance, parameters.as_written
        local = found.local
        if fitted.provenance.is_polynomial:
            local = parameters.about_zero @ local @ parameters.about_zero.T
        self._covariance = Symmetric(local, written(found.left), written(found.right))
        variance = self._covariance.diagonal()[parameters.columns]
        # A level with one row is fitted exactly, and a robust error would ignore that row's noise.
        varied = fitted.controls.count[parameters.controls] > (fitted.errors.name != "nonrobust")
        usable = parameters.known & np.append(uncertainty.supported[parameters.cell], varied)
        self.values = parameters.units * np.sqrt(
            np.where(usable & (variance > 0), variance, np.nan)
        )

    def freedom(self, fitted: Fitted) -> Floats:
        """Return the degrees of freedom of each coefficient's t statistic."""
        picks = np.eye(fitted.curve.basis.terms)[:, self._parameters.term]
        if fitted.provenance.is_polynomial:
            basis, cell = fitted.curve.basis, self._parameters.cell
            rows = self._parameters.about_zero.toarray()[self._parameters.columns[: len(cell)]]
            picks = np.take_along_axis(rows, basis.columns[cell], axis=1).T
        own = fitted.estimate.uncertainty.freedom.of(self._parameters.cell, picks)
        return np.append(own, fitted.part("control_freedom")[self._parameters.controls])

    def covariance(self, chosen: Integers) -> Floats:
        """Return the covariance of some coefficients, with NaN for those without an error."""
        units = np.where(np.isnan(self.values), np.nan, self._parameters.units)[chosen]
        return self._covariance.dense(self._parameters.columns[chosen]) * np.outer(units, units)
