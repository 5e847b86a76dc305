"""The coefficients as they are reported, with their errors."""

from functools import cached_property

import numpy as np
import pandas as pd

from partreg.estimation.fitted import Fitted
from partreg.solvers.matrices import Symmetric
from partreg.support.arrays import Floats, Integers


def _monomial(names: list[str], exponents: Integers) -> str:
    powers = zip(names, exponents.tolist(), strict=True)
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers if power)


class Parameters:
    """The occupied cells' coefficients in the data's units, then those of the fitted controls.

    A cell's polynomial is reported about the cell's mean of x, so its first coefficient is the
    estimate there and the next are its slopes.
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
        free = self._curve.null[self.columns].round(7).any(axis=1)
        self.known = self._curve.kept[self.columns] & ~free
        self.known[: len(own)] &= basis.is_spline | ~self._curve.separated[self.cell]

    @cached_property
    def labels(self) -> list[str]:
        """A readable name for each coefficient."""
        fitted, basis = self._fitted, self._curve.basis
        names = [variable.name for variable in fitted.variables]
        if basis.is_spline:
            own = [f"spline({', '.join(names)})[{number}]" for number in range(len(self.cell))]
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
        return np.concatenate([own, self._fitted.controls.as_written(controls)])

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
        self._covariance = Symmetric(found.local, written(found.left), written(found.right))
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
        own = fitted.estimate.uncertainty.freedom.of(self._parameters.cell, picks)
        return np.append(own, fitted.control_freedom[self._parameters.controls])

    def covariance(self, chosen: Integers) -> Floats:
        """Return the covariance of some coefficients, with NaN for those without an error."""
        units = np.where(np.isnan(self.values), np.nan, self._parameters.units)[chosen]
        return self._covariance.dense(self._parameters.columns[chosen]) * np.outer(units, units)
