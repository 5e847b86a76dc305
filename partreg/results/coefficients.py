"""The part of the results that statsmodels' users know: coefficients and their tests."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.inference.estimate import t_quantile, two_sided_pvalues
from partreg.core.inference.skewness import skewed_freedom
from partreg.core.support.arrays import Floats
from partreg.core.support.checks import fraction
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted
from partreg.fitting.likelihood import likelihood
from partreg.fitting.parameters import ParameterErrors, Parameters
from partreg.fitting.parts import control_freedom, deviances, estimate
from partreg.results.base import Results
from partreg.results.restrictions import Restrictions


class CoefficientResults(Results):
    """Coefficients, their covariance, and measures of fit. Every access returns a fresh copy."""

    @property
    def _estimation(self) -> Estimation:
        return self._source

    @property
    def _fitted(self) -> Fitted:
        return self._source.fitted

    @cached_property
    def _parameters(self) -> Parameters:
        return Parameters(self._fitted)

    @cached_property
    def _errors(self) -> ParameterErrors:
        return ParameterErrors(self._parameters, self._estimation.measured(estimate))

    @cached_property
    def _freedom(self) -> Floats:
        return skewed_freedom(self._restrictions.freedom, self._restrictions.skewness)

    @cached_property
    def _restrictions(self) -> Restrictions:
        fitted = self._estimation.measured(estimate, control_freedom)
        return Restrictions(self._parameters, self._errors, self._errors.freedom(fitted), fitted)

    @property
    def params(self) -> pd.Series:
        """The coefficients: each cell's in cell order, then the controls'."""
        return self._parameters.series(self._parameters.values)

    @property
    def bse(self) -> pd.Series:
        """Standard errors, with NaN where the data cannot give one."""
        return self._parameters.series(self._errors.values)

    @property
    def tvalues(self) -> pd.Series:
        """The coefficients over their standard errors."""
        return self._parameters.series(self._parameters.values / self._errors.values)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values, each on its own degrees of freedom."""
        found = two_sided_pvalues(self.tvalues.to_numpy(), self._freedom)
        return self._parameters.series(found)

    @property
    def df_params(self) -> pd.Series:
        """The degrees of freedom of each coefficient's t statistic."""
        return self._parameters.series(self._freedom)

    @property
    def cov_type(self) -> str:
        """The covariance in use."""
        return self._fitted.errors.name

    @property
    def nobs(self) -> int:
        """The number of rows behind the estimates."""
        return int(self._fitted.moments.count.sum())

    @property
    def df_model(self) -> int:
        """The number of parameters fitted, absorbed effects included, less one."""
        return self._fitted.rank - 1

    @property
    def df_resid(self) -> int:
        """The rows less the parameters fitted."""
        return self.nobs - self._fitted.rank

    @property
    def rsquared(self) -> float:
        """The share of the one-cell model's loss (squares, deviance or check) that is removed."""
        left, overall = deviances(self._estimation)
        return 1 - left / overall if overall > 0 else np.nan

    @property
    def rsquared_adj(self) -> float:
        """R-squared, adjusted for the number of parameters."""
        spare = self.df_resid
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / spare if spare > 0 else np.nan

    @property
    def llf(self) -> float:
        """The log-likelihood, given the cells. A quantile's is the asymmetric Laplace one."""
        return likelihood(self._estimation).log

    @property
    def aic(self) -> float:
        """Akaike's criterion. It counts coefficients and effects, but not the choice of cells."""
        return 2 * self._fitted.rank - 2 * self.llf

    @property
    def bic(self) -> float:
        """Schwarz's criterion, which counts as ``aic`` does. For a GLM, statsmodels' bic_llf."""
        return float(np.log(self.nobs)) * self._fitted.rank - 2 * self.llf

    @property
    def deviance(self) -> float:
        """The weighted sum of the squared residuals, of a GLM's deviances, or of check losses."""
        return likelihood(self._estimation).weight_unit * deviances(self._estimation)[0]

    @property
    def scale(self) -> float:
        """The residual variance, or a GLM's dispersion. NaN for a quantile."""
        return likelihood(self._estimation).scale

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return intervals for the population values of the coefficients.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
            Lower limits in column 0 and upper limits in column 1.
        """
        found = self._parameters
        margin = self._errors.values * t_quantile(self._freedom, 1 - fraction("alpha", alpha) / 2)
        return pd.DataFrame({0: found.values - margin, 1: found.values + margin}, found.labels)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the coefficients.

        Returns
        -------
        DataFrame
        """
        labels = self._parameters.labels
        return pd.DataFrame(self._errors.covariance(np.arange(len(labels))), labels, labels)

    def t_test(self, r_matrix: Any) -> Any:
        """Test linear restrictions on the coefficients, one at a time.

        Parameters
        ----------
        r_matrix : array_like, (array_like, array_like) or str
            R for ``R @ params = 0``, a pair (R, q) for ``R @ params = q``, or equations in the
            labels, back-quoted where they have spaces.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return self._restrictions.t_test(r_matrix)

    def wald_test(self, r_matrix: Any, use_f: bool = True, scalar: bool = True) -> Any:
        """Test linear restrictions on the coefficients jointly.

        The statistic is statsmodels'. A robust covariance is noisy, so the p-value refers the
        statistic over the result's ``scale`` to F: Welch's test for cell means, and Hotelling's
        with clusters.

        Parameters
        ----------
        r_matrix : array_like, (array_like, array_like) or str
            As for ``t_test``.
        use_f : bool, default True
            Use the F distribution rather than chi-squared.
        scalar : bool, default True
            Accepted as statsmodels does. The statistic is always a scalar.

        Returns
        -------
        statsmodels.stats.contrast.ContrastResults
        """
        return self._restrictions.wald_test(r_matrix, use_f)

    f_test = wald_test
