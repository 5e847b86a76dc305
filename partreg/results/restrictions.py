"""Tests of linear restrictions on the reported coefficients."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from partreg.core.inference.skewness import skewed_freedom, sum_freedom
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.cell_tables import cell_table, eventless_errors
from partreg.fitting.fitted import Fitted
from partreg.fitting.parameters import ParameterErrors, Parameters


@dataclass(frozen=True)
class Restrictions:
    """Runs t and Wald tests, given each parameter's degrees of freedom under normal noise."""

    parameters: Parameters
    errors: ParameterErrors
    freedom: Floats
    fitted: Fitted

    def _by_parameter(self, own: Floats) -> Floats:
        """Spread values for the cells' coefficients over all parameters, but only onto levels."""
        is_level = (self.parameters.term == 0) | self.fitted.curve.basis.is_spline
        return np.pad(np.where(is_level, own, 0.0), (0, len(self.parameters.controls)))

    @cached_property
    def skewness(self) -> Floats:
        """The skewness of each parameter's estimate."""
        return self._by_parameter(
            self.fitted.estimate.uncertainty.skewness_of(self.parameters.cell)
        )

    @cached_property
    def _stand_ins(self) -> Floats:
        """The errors of the means of cells without events, and 0 for any other parameter."""
        fitted = self.fitted
        is_means = not (
            fitted.loss.has_link or fitted.curve.basis.is_spline or fitted.provenance.is_polynomial
        )
        if not (is_means and np.isnan(self.errors.values).any()):
            return np.zeros(len(self.freedom))
        found = eventless_errors(cell_table(fitted, 0.05)).fillna(0.0)
        return self._by_parameter(found.loc[self.parameters.cell].to_numpy())

    def _covariance(self, used: Integers) -> Floats:
        """Return the covariance of some parameters, with 0 for those that have no error at all."""
        return np.nan_to_num(self.errors.covariance(used)) + np.diag(self._stand_ins[used] ** 2)

    def t_test(self, restrictions: Any) -> Any:
        """Test each linear restriction alone."""
        from statsmodels.stats.contrast import ContrastResults

        matrix, targets = self._parse(restrictions)
        values, covariance, freedom = self._restrict(matrix)
        variance = np.diag(covariance)
        errors = np.sqrt(np.where(variance > 0, variance, np.nan))
        t = (values - targets) / errors
        return ContrastResults(effect=values, t=t, sd=errors, df_denom=np.minimum(freedom, 1e15))

    def wald_test(self, restrictions: Any, use_f: bool) -> Any:
        """Test linear restrictions jointly."""
        from statsmodels.stats.contrast import ContrastResults

        matrix, targets = self._parse(restrictions)
        values, covariance, freedom = self._restrict(matrix)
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
            laws = self._joint_references(whitening @ matrix)
        scale, spare = max(laws, key=lambda law: fdtrc(rank, law[1], statistic / rank / law[0]))
        result = ContrastResults(F=statistic / rank, df_denom=spare, df_num=rank)
        result.scale, result.pvalue = scale, fdtrc(rank, spare, statistic / rank / scale)
        return result

    def _restrict(self, matrix: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the values, covariance and degrees of freedom of linear combinations."""
        used = np.flatnonzero(matrix.any(axis=0))
        matrix = matrix[:, used]
        errors = np.where(self._stand_ins > 0, self._stand_ins, self.errors.values)[used]
        covariance = matrix @ self._covariance(used) @ matrix.T
        lacking = matrix[:, np.isnan(errors)].any(axis=1)
        covariance[lacking] = covariance[:, lacking] = np.nan
        values = np.where(matrix != 0, matrix * self.parameters.values[used], 0).sum(axis=1)
        found = self.fitted.estimate.uncertainty.freedom
        if found.sums is None:
            return values, covariance, np.full(len(values), found.most)
        parts, own = np.where(matrix != 0, matrix * errors, 0), self.freedom[used]
        return values, covariance, sum_freedom(parts, own, self.skewness[used], found.most)

    def _joint_references(self, whitened: Floats) -> list[tuple[float, float]]:
        """Return laws for a Wald statistic over its rank, as multiples of F and their freedom.

        Each allows for one way in which the covariance is noisy, and the least favourable holds.
        ``whitened`` holds uncorrelated restrictions with variance 1.
        """
        fitted, rank = self.fitted, len(whitened)
        found = fitted.estimate.uncertainty.freedom
        most, laws = min(found.most, 1e15), []
        if fitted.errors.dependent:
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
        whitened = whitened[:, used]
        shares = (whitened * (whitened @ self._covariance(used))).sum(axis=0)
        parts = np.append(self.parameters.cell, -1 - np.arange(len(self.parameters.controls)))[used]
        freedom = skewed_freedom(self.freedom, self.skewness)[used]
        noise = pd.DataFrame({"share": shares, "freedom": freedom}).groupby(parts)
        total = max(float((noise.share.sum() ** 2 / noise.freedom.min()).sum()), 1e-15)
        spread = rank * (rank + 2)
        scale, spare = 1 + 2 * (rank - 1) * total / spread, min(spread / (3 * total), most)
        if fitted.errors.lags:
            # HAC errors have both kinds of noise at once, so the two laws are combined.
            return [(scale * laws[0][0], 1 / (1 / spare + 1 / laws[0][1]))]
        return [*laws, (scale, spare)]

    def _parse(self, restrictions: Any) -> tuple[Floats, Floats]:
        """Return the matrix and the targets of restrictions in any of statsmodels' forms."""
        from formulaic.errors import FormulaicError
        from formulaic.utils.constraints import LinearConstraints

        try:
            if isinstance(restrictions, tuple) and len(restrictions) == 2:
                matrix, targets = self._in_order(restrictions[0]), np.ravel(restrictions[1])
                restrictions = matrix, np.broadcast_to(targets, len(matrix))
            elif isinstance(restrictions, pd.DataFrame | pd.Series):
                restrictions = self._in_order(restrictions)
            parsed = LinearConstraints.from_spec(
                restrictions, variable_names=self.parameters.labels
            )
        except (FormulaicError, KeyError, ValueError) as error:
            raise ValueError(
                f"cannot read the restrictions on the {len(self.parameters.labels)} parameters "
                f"(labels with spaces go in back-quotes): {error}"
            ) from None
        matrix = np.asarray(parsed.constraint_matrix, dtype=np.float64)
        if not matrix.any(axis=1).all():
            raise ValueError("each restriction must involve a parameter")
        return matrix, np.asarray(parsed.constraint_values, dtype=np.float64)

    def _in_order(self, matrix: Any) -> Floats:
        """Return restrictions as a matrix, matching columns by label if they are labelled."""
        if isinstance(matrix, pd.Series):
            matrix = matrix.to_frame().T
        if isinstance(matrix, pd.DataFrame) and matrix.columns.isin(self.parameters.labels).all():
            matrix = matrix.reindex(columns=self.parameters.labels, fill_value=0)
        return np.atleast_2d(matrix)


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
