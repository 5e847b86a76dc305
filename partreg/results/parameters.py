"""The coefficients as they are reported, and tests of linear restrictions on them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from partreg.arrays import Floats, Integers
from partreg.results.analysis import Analysis


def _monomial(names: list[str], exponents: Integers) -> str:
    powers = zip(names, exponents.tolist(), strict=True)
    return "*".join(name if power == 1 else f"{name}^{power}" for name, power in powers if power)


def two_sided_pvalues(t: Floats, freedom: Floats) -> Floats:
    """Return the p-values of t statistics."""
    return 2 * stdtr(np.minimum(freedom, 1e15), -np.abs(t))


class Parameters:
    """The occupied cells' coefficients in the data's units, then those of the fitted controls.

    A cell's polynomial is reported about the cell's mean of x, so its first coefficient is the
    estimate there and the next are its slopes.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._curve = analysis, analysis.main.curve
        basis = self._curve.basis
        own, first = np.unique(basis.columns[analysis.occupied], return_index=True)
        self.cell, self.term = analysis.occupied[first // basis.terms], first % basis.terms
        self.controls = np.flatnonzero(self._curve.kept[basis.size :])
        self._columns = np.append(own, basis.size + self.controls)
        self._units = np.ones(len(self._columns))
        if not basis.is_spline:
            powers = basis.scale[:, self.cell].T ** basis.exponents[self.term]
            self._units[: len(own)] = 1 / powers.prod(axis=1)
        self._known = self._curve.kept[self._columns] & ~self._curve.null[self._columns].round(
            7
        ).any(1)
        self._known[: len(own)] &= basis.is_spline | ~self._curve.separated[self.cell]

    @cached_property
    def labels(self) -> list[str]:
        """A readable name for each coefficient."""
        analysis, basis = self._analysis, self._curve.basis
        names = [variable.name for variable in analysis.schema.predictors.variables]
        if basis.is_spline:
            own = [f"spline({', '.join(names)})[{number}]" for number in range(len(self.cell))]
        else:
            terms = ["", *(f": {_monomial(names, powers)}" for powers in basis.exponents[1:])]
            pairs = zip(self.cell.tolist(), self.term.tolist(), strict=True)
            own = [analysis.rules[cell] + terms[term] for cell, term in pairs]
        controls = analysis.controls.names
        return own + [controls[column] for column in self.controls]

    def series(self, values: Floats) -> pd.Series:
        """Return a labelled copy of one value for each coefficient."""
        return pd.Series(values, index=self.labels, copy=True)

    @cached_property
    def values(self) -> Floats:
        """The estimates, with NaN for terms that the data cannot support."""
        return np.where(self._known, self._curve.coefficients[self._columns] * self._units, np.nan)

    @cached_property
    def errors(self) -> Floats:
        """The standard errors, with NaN where there is none."""
        analysis = self._analysis
        uncertainty = analysis.main.pointwise.uncertainty
        variance = uncertainty.covariance.diagonal()[self._columns]
        # A level with one row is fitted exactly, and a robust error would ignore that row's noise.
        varied = analysis.controls.count[self.controls] > (analysis.errors.name != "nonrobust")
        supported = np.append(uncertainty.supported[self.cell], varied)
        return self._units * np.sqrt(
            np.where(self._known & supported & (variance > 0), variance, np.nan)
        )

    @cached_property
    def freedom(self) -> Floats:
        """The degrees of freedom of each coefficient's t statistic."""
        main = self._analysis.main
        picks = np.eye(self._curve.basis.terms)[:, self.term]
        own = main.pointwise.uncertainty.freedom.of(self.cell, picks)
        return np.append(own, main.control_freedom[self.controls])

    def covariance(self, chosen: Integers) -> Floats:
        """Return the covariance of some coefficients, with NaN for those without an error."""
        matrix = self._analysis.main.pointwise.uncertainty.covariance.dense(self._columns[chosen])
        units = np.where(np.isnan(self.errors), np.nan, self._units)[chosen]
        return matrix * np.outer(units, units)

    def restrict(self, restrictions: Any) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the values, targets, covariance and degrees of freedom of linear restrictions."""
        matrix, targets = self._parse(restrictions)
        used = np.flatnonzero(matrix.any(axis=0))
        matrix = matrix[:, used]
        known = np.isfinite(self.errors[used])
        covariance = matrix[:, known] @ self.covariance(used[known]) @ matrix[:, known].T
        lacking = matrix[:, ~known].any(axis=1)
        covariance[lacking] = covariance[:, lacking] = np.nan
        values = np.where(matrix != 0, matrix * self.values[used], 0).sum(axis=1)
        # Welch's formula, which is exact in form for separate cells.
        parts = np.where(matrix != 0, matrix * self.errors[used], 0) ** 2
        parts /= parts.sum(axis=1, keepdims=True)
        found = self._analysis.main.pointwise.uncertainty.freedom
        if found.sums is None:
            return values, targets, covariance, np.full(len(values), found.most)
        welch = 1 / (parts**2 / self.freedom[used]).sum(axis=1)
        return values, targets, covariance, np.minimum(welch, found.most)

    def _parse(self, restrictions: Any) -> tuple[Floats, Floats]:
        from formulaic.errors import FormulaicError
        from formulaic.utils.constraints import LinearConstraints

        try:
            if isinstance(restrictions, tuple) and len(restrictions) == 2:
                matrix, targets = np.atleast_2d(restrictions[0]), np.ravel(restrictions[1])
                restrictions = matrix, np.broadcast_to(targets, len(matrix))
            elif isinstance(restrictions, pd.DataFrame | pd.Series):
                restrictions = restrictions.to_numpy()
            parsed = LinearConstraints.from_spec(restrictions, variable_names=self.labels)
        except (FormulaicError, KeyError, ValueError) as error:
            raise ValueError(
                f"cannot read the restrictions on the {len(self.labels)} parameters (labels with "
                f"spaces go in back-quotes): {error}"
            ) from None
        matrix = np.asarray(parsed.constraint_matrix, dtype=np.float64)
        if not matrix.any(axis=1).all():
            raise ValueError("each restriction must involve a parameter")
        return matrix, np.asarray(parsed.constraint_values, dtype=np.float64)


def t_test(parameters: Parameters, restrictions: Any) -> Any:
    """Test each linear restriction alone."""
    from statsmodels.stats.contrast import ContrastResults

    values, targets, covariance, freedom = parameters.restrict(restrictions)
    errors = np.sqrt(np.diag(covariance))
    t = (values - targets) / errors
    return ContrastResults(effect=values, t=t, sd=errors, df_denom=np.minimum(freedom, 1e15))


def wald_test(parameters: Parameters, restrictions: Any, use_f: bool) -> Any:
    """Test linear restrictions jointly, on the degrees of freedom of the least certain one."""
    from statsmodels.stats.contrast import ContrastResults

    values, targets, covariance, freedom = parameters.restrict(restrictions)
    if np.isnan(covariance).any():
        raise ValueError("the restrictions involve a parameter that has no standard error")
    errors = np.sqrt(np.diag(covariance))
    correlation, t = covariance / np.outer(errors, errors), (values - targets) / errors
    rank = int(np.linalg.matrix_rank(correlation, hermitian=True))
    statistic = float(t @ np.linalg.pinv(correlation, hermitian=True) @ t)
    if not use_f:
        return ContrastResults(
            chi2=statistic,
            df_denom=rank,
            statistic=statistic,
            distribution="chi2",
            dist_args=(rank,),
        )
    return ContrastResults(F=statistic / rank, df_denom=min(freedom.min(), 1e15), df_num=rank)
