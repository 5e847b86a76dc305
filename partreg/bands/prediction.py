"""Estimates at new points, with intervals for the curve and for a new y."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from partreg.bands.corrected import CorrectedPoints
from partreg.bands.correction import Correction, correction_of
from partreg.core.backends.lazy import map_rows
from partreg.core.inference.estimate import t_quantile
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import fraction
from partreg.fitting.fitted import NO_ROWS, Fitted
from partreg.fitting.points import Points, read_points
from partreg.fitting.prediction import Reader, predict


class Prediction:
    """Estimates of the regression function at new points, with bias-corrected intervals.

    Attributes
    ----------
    predicted_mean : ndarray
        What ``predict`` returns.
    corrected_mean : ndarray
        The bias-corrected estimate, about which the intervals are built.
    se_mean : ndarray
        The standard error of ``corrected_mean``.
    df : ndarray
        The degrees of freedom of each point's interval.
    """

    def __init__(
        self,
        fitted: Fitted,
        points: Points,
        deriv: Integers | None,
        limits: Callable[[float], Reader] | None,
    ) -> None:
        if points.effects is not None:
            assert fitted.effects is not None
            raise ValueError(
                f"absorbed effects have no standard errors. Leave {fitted.effects.names} out of "
                "the new data, for intervals at the average effect"
            )
        self._fitted, self._points = fitted, points
        self._has_limits = deriv is None and not (fitted.loss.has_link and fitted.is_adjusted)
        self._has_limits &= fitted.schema.treatment is None
        self._limits, self.predicted_mean = limits, predict(fitted, points, deriv)
        correction = correction_of(fitted)
        if correction.caveat:
            warnings.warn(correction.caveat, stacklevel=3)
        self._corrected = CorrectedPoints(fitted, correction.pointwise, points, deriv)
        self.df = self._corrected.freedom
        self.corrected_mean, self.se_mean = self._intervals(np.zeros_like(self.df))[:2]
        self._on_cells: Prediction | None = None
        if (
            len(missing := points.missing)
            and correction_of(fitted).pointwise is not fitted.estimate
        ):
            # A point that lacks a predictor is not on the curve, and has its cell's own interval.
            uncorrected = fitted.with_parts(correction=Correction(fitted.estimate, fitted.estimate))
            self._on_cells = Prediction(uncorrected, points, deriv, None)
            for name in ("corrected_mean", "se_mean", "df"):
                values = np.array(getattr(self, name), dtype=np.float64)
                values[missing] = (
                    getattr(self._on_cells, name)[missing] if deriv is None else np.nan
                )
                setattr(self, name, values)

    def _intervals(self, t: Floats) -> list[Floats]:
        found, exposure = self._corrected.limits(t), self._points.exposure
        return [values if exposure is None else values * exposure for values in found]

    def conf_int(self, obs: bool = False, alpha: float = 0.05) -> Floats:
        """Return intervals for the regression function, or for a new y if ``obs``.

        Parameters
        ----------
        obs : bool, default False
        alpha : float, default 0.05

        Returns
        -------
        ndarray, shape (m, 2)
        """
        alpha = fraction("alpha", alpha)
        if obs:
            return self._observation_limits(alpha)
        t = t_quantile(self.df, 1 - alpha / 2)
        limits, missing = np.column_stack(self._intervals(t)[2:]), self._points.missing
        if self._on_cells is not None:
            limits[missing] = self._on_cells.conf_int(alpha=alpha)[missing]
            limits[missing[np.isnan(self.corrected_mean[missing])]] = np.nan
        return limits

    def _observation_limits(self, alpha: float) -> Floats:
        points = self._points
        if not self._has_limits:
            return np.full((len(points.cell), 2), np.nan)
        if self._limits is None:
            raise ValueError(NO_ROWS)
        limits = self._limits(alpha)(points, self.predicted_mean)
        limits[points.borrowed] = limits[points.unknown] = np.nan
        return limits

    def summary_frame(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return a row for each point.

        Parameters
        ----------
        alpha : float, default 0.05

        Returns
        -------
        DataFrame
            ``mean`` is the prediction. ``mean_corrected``, ``mean_se``, ``mean_ci_lower`` and
            ``mean_ci_upper`` concern the regression function itself. ``obs_ci_lower`` and
            ``obs_ci_upper`` bracket a new y, from quantiles near the point, widened for their own
            error. ``extrapolated`` marks points in an empty cell, beyond the data's range, or so
            far out in a tail that the regression function has no interval.
        """
        mean = self.conf_int(alpha=alpha)
        if self._limits is None and self._has_limits:
            warnings.warn(f"obs_ci_lower and obs_ci_upper are NaN: {NO_ROWS}", stacklevel=2)
            observed = np.full_like(mean, np.nan)
        else:
            observed = self.conf_int(obs=True, alpha=alpha)
        columns = {
            "mean": self.predicted_mean,
            "mean_corrected": self.corrected_mean,
            "mean_se": self.se_mean,
            "mean_ci_lower": mean[:, 0],
            "mean_ci_upper": mean[:, 1],
            "obs_ci_lower": observed[:, 0],
            "obs_ci_upper": observed[:, 1],
            "cell": self._points.cell.astype(np.int64),
            "extrapolated": self._points.extrapolated(self._fitted) | self._corrected.beyond,
        }
        return pd.DataFrame(columns, index=self._points.index)


@dataclass(frozen=True, repr=False)
class LazyPrediction:
    """Intervals at the rows of a Dask DataFrame. The fields are the arguments of ``Prediction``."""

    fitted: Fitted
    frame: Any
    deriv: Any
    limits: Any

    def summary_frame(self, alpha: float = 0.05) -> Any:
        """Return ``Prediction.summary_frame`` as a Dask DataFrame."""
        fitted, deriv, reader = self.fitted, self.deriv, self.limits and self.limits(alpha)

        def summarise(rows: Any) -> pd.DataFrame:
            points, limits = read_points(fitted, rows), reader and (lambda _: reader)
            return Prediction(fitted, points, deriv, limits).summary_frame(alpha)

        return map_rows(self.frame, summarise)
