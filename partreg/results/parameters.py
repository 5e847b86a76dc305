"""The coefficients as they are reported, and tests of linear restrictions on them."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr

from partreg.arrays import Floats, Integers
from partreg.fits.matrices import Symmetric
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
        free = self._curve.null[self._columns].round(7).any(axis=1)
        self._known = self._curve.kept[self._columns] & ~free
        self._known[: len(own)] &= basis.is_spline | ~self._curve.separated[self.cell]

    @cached_property
    def labels(self) -> list[str]:
        """A readable name for each coefficient."""
        analysis, basis = self._analysis, self._curve.basis
        names = [variable.name for variable in analysis.variables]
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

    def _as_written(self, values: Floats) -> Floats:
        own, controls = np.split(values, [self._curve.basis.size])
        return np.concatenate([own, self._analysis.controls.as_written(controls)])

    @cached_property
    def _covariance(self) -> Symmetric:
        found = self._analysis.main.pointwise.uncertainty.covariance
        return Symmetric(found.local, self._as_written(found.left), self._as_written(found.right))

    @cached_property
    def values(self) -> Floats:
        """The estimates, with NaN for terms that the data cannot support."""
        coefficients = self._as_written(self._curve.coefficients)[self._columns]
        return np.where(self._known, coefficients * self._units, np.nan)

    @cached_property
    def errors(self) -> Floats:
        """The standard errors, with NaN where there is none."""
        analysis = self._analysis
        uncertainty = analysis.main.pointwise.uncertainty
        variance = self._covariance.diagonal()[self._columns]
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
        matrix = self._covariance.dense(self._columns[chosen])
        units = np.where(np.isnan(self.errors), np.nan, self._units)[chosen]
        return matrix * np.outer(units, units)

    def restrict(self, matrix: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values, covariance and degrees of freedom of linear combinations."""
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
            return values, covariance, np.full(len(values), found.most)
        welch = 1 / (parts**2 / self.freedom[used]).sum(axis=1)
        return values, covariance, np.minimum(welch, found.most)

    def joint_references(self, whitened: Floats) -> list[tuple[float, float]]:
        """Return laws for a Wald statistic over its rank, as multiples of F and their freedom.

        Each allows for one way in which the covariance is noisy, and the least favourable holds.
        ``whitened`` holds uncorrelated restrictions with variance 1.
        """
        analysis, rank = self._analysis, len(whitened)
        found = analysis.main.pointwise.uncertainty.freedom
        most, laws = min(found.most, 1e15), []
        if analysis.record.clusters or analysis.errors.name == "HAC":
            # Hotelling's: the same few units estimate every entry of the covariance.
            if rank > most:
                raise ValueError(
                    f"the errors have {most:.0f} degrees of freedom, too few to test {rank} "
                    "restrictions at once"
                )
            laws.append((most / (most - rank + 1), most - rank + 1))
        if found.sums is None:
            return laws or [(1.0, most)]
        # Welch and Johansen's: each cell, and each control, estimates its own part.
        used = np.flatnonzero(whitened.any(axis=0))
        shares = (whitened[:, used] * (whitened[:, used] @ self.covariance(used))).sum(axis=0)
        parts = np.append(self.cell, -1 - np.arange(len(self.controls)))[used]
        noise = pd.DataFrame({"share": shares, "freedom": self.freedom[used]}).groupby(parts)
        total = max(float((noise.share.sum() ** 2 / noise.freedom.min()).sum()), 1e-15)
        spread = rank * (rank + 2)
        scale, spare = 1 + 2 * (rank - 1) * total / spread, min(spread / (3 * total), most)
        if analysis.errors.lags:
            # The products across lags are noise on top of each cell's own.
            return [(scale * laws[0][0], 1 / (1 / spare + 1 / laws[0][1]))]
        return [*laws, (scale, spare)]

    def parse(self, restrictions: Any) -> tuple[Floats, Floats]:
        """Return the matrix and the targets of restrictions in any of statsmodels' forms."""
        from formulaic.errors import FormulaicError
        from formulaic.utils.constraints import LinearConstraints

        try:
            if isinstance(restrictions, tuple) and len(restrictions) == 2:
                matrix, targets = self._in_order(restrictions[0]), np.ravel(restrictions[1])
                restrictions = matrix, np.broadcast_to(targets, len(matrix))
            elif isinstance(restrictions, pd.DataFrame | pd.Series):
                restrictions = self._in_order(restrictions)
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

    def _in_order(self, matrix: Any) -> Floats:
        """Return restrictions as a matrix, matching columns by label if they are labelled."""
        if isinstance(matrix, pd.Series):
            matrix = matrix.to_frame().T
        if isinstance(matrix, pd.DataFrame) and matrix.columns.isin(self.labels).all():
            matrix = matrix.reindex(columns=self.labels, fill_value=0)
        return np.atleast_2d(matrix)


def t_test(parameters: Parameters, restrictions: Any) -> Any:
    """Test each linear restriction alone."""
    from statsmodels.stats.contrast import ContrastResults

    matrix, targets = parameters.parse(restrictions)
    values, covariance, freedom = parameters.restrict(matrix)
    variance = np.diag(covariance)
    errors = np.sqrt(np.where(variance > 0, variance, np.nan))
    t = (values - targets) / errors
    return ContrastResults(effect=values, t=t, sd=errors, df_denom=np.minimum(freedom, 1e15))


def _whitening(matrix: Floats, targets: Floats, covariance: Floats) -> Floats:
    """Return the combinations of restrictions that are uncorrelated and have variance 1."""
    if not (np.diag(covariance) > 0).all():
        raise ValueError("the restrictions involve a parameter that has no standard error")
    errors = np.sqrt(np.diag(covariance))
    variances, directions = np.linalg.eigh(covariance / np.outer(errors, errors))
    kept = variances > 1e-12 * variances[-1]
    if not kept.all():
        distinct = np.linalg.matrix_rank(matrix)
        if np.linalg.matrix_rank(np.column_stack([matrix, targets])) > distinct:
            raise ValueError("the restrictions contradict each other")
        if kept.sum() < distinct:
            raise ValueError(
                f"the covariance can support only {kept.sum()} of these {distinct} restrictions, "
                "as happens with too few clusters. Test fewer at once"
            )
    return (directions[:, kept] / np.sqrt(variances[kept])).T / errors


def wald_test(parameters: Parameters, restrictions: Any, use_f: bool) -> Any:
    """Test linear restrictions jointly."""
    from statsmodels.stats.contrast import ContrastResults

    matrix, targets = parameters.parse(restrictions)
    values, covariance, freedom = parameters.restrict(matrix)
    whitening = _whitening(matrix, targets, covariance)
    statistic, rank = float(((whitening @ (values - targets)) ** 2).sum()), len(whitening)
    if not use_f:
        return ContrastResults(
            chi2=statistic,
            df_denom=rank,
            statistic=statistic,
            distribution="chi2",
            dist_args=(rank,),
        )
    laws = [(1.0, min(freedom.min(), 1e15))]
    if rank > 1:
        laws = parameters.joint_references(whitening @ matrix)
    scale, spare = max(laws, key=lambda law: fdtrc(rank, law[1], statistic / rank / law[0]))
    result = ContrastResults(F=statistic / rank, df_denom=spare, df_num=rank)
    result.scale, result.pvalue = scale, fdtrc(rank, spare, statistic / rank / scale)
    return result
