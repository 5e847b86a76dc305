"""The part of the results that statsmodels' users know: coefficients and their tests."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from partreg.checks import fraction
from partreg.inference.estimate import t_quantile
from partreg.results import parameters
from partreg.results.analysis import Analysis


class CoefficientResults:
    """Coefficients, their covariance, and measures of fit. Every access returns a fresh copy."""

    def __init__(self, model: Any, analysis: Analysis) -> None:
        self.model = model
        self._analysis = analysis

    @cached_property
    def _parameters(self) -> parameters.Parameters:
        return parameters.Parameters(self._analysis)

    @property
    def params(self) -> pd.Series:
        """The coefficients: each cell's in cell order, then the controls'."""
        return self._parameters.series(self._parameters.values)

    @property
    def bse(self) -> pd.Series:
        """Standard errors, with NaN where the data cannot give one."""
        return self._parameters.series(self._parameters.errors)

    @property
    def tvalues(self) -> pd.Series:
        """The coefficients over their standard errors."""
        return self._parameters.series(self._parameters.values / self._parameters.errors)

    @property
    def pvalues(self) -> pd.Series:
        """Two-sided p-values, each on its own degrees of freedom."""
        found = parameters.two_sided_pvalues(self.tvalues.to_numpy(), self._parameters.freedom)
        return self._parameters.series(found)

    @property
    def df_params(self) -> pd.Series:
        """The degrees of freedom of each coefficient's t statistic."""
        return self._parameters.series(self._parameters.freedom)

    @property
    def cov_type(self) -> str:
        """The covariance in use."""
        return self._analysis.errors.name

    @property
    def nobs(self) -> int:
        """The number of rows behind the estimates."""
        return int(self._analysis.moments.count.sum())

    @property
    def df_model(self) -> int:
        """The number of parameters fitted, absorbed effects included, less one."""
        return self._analysis.rank - 1

    @property
    def df_resid(self) -> int:
        """The rows less the parameters fitted."""
        return self.nobs - self._analysis.rank

    @property
    def rsquared(self) -> float:
        """The share of the one-cell model's loss (squares, deviance or check) that is removed."""
        fitted, overall = self._analysis.deviances
        return 1 - fitted / overall if overall > 0 else np.nan

    @property
    def rsquared_adj(self) -> float:
        """R-squared, adjusted for the number of parameters."""
        spare = self.df_resid
        return 1 - (1 - self.rsquared) * (self.nobs - 1) / spare if spare > 0 else np.nan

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
        margin = found.errors * t_quantile(found.freedom, 1 - fraction("alpha", alpha) / 2)
        return pd.DataFrame({0: found.values - margin, 1: found.values + margin}, found.labels)

    def cov_params(self) -> pd.DataFrame:
        """Return the covariance of the coefficients.

        Returns
        -------
        DataFrame
        """
        labels = self._parameters.labels
        return pd.DataFrame(self._parameters.covariance(np.arange(len(labels))), labels, labels)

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
        return parameters.t_test(self._parameters, r_matrix)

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
        return parameters.wald_test(self._parameters, r_matrix, use_f)

    f_test = wald_test
