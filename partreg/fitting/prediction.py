"""Predictions at new points, and their intervals."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from partreg.bands.corrected import CorrectedPoints
from partreg.bands.correction import Correction
from partreg.core.inference.estimate import Curve, t_quantile
from partreg.core.partitions.sorts import NO_CURVE
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import fraction, whole_number
from partreg.core.support.parallel import chunks, run_all
from partreg.fitting.fitted import NO_ROWS, Fitted
from partreg.fitting.neighbours import blend
from partreg.fitting.points import Points
from partreg.quantiles.distribution import Reader


def derivative_orders(fitted: Fitted, deriv: Any) -> Integers | None:
    """Return the order of derivative in each predictor, or None for the curve itself."""
    variables = fitted.variables
    names = [variable.name for variable in variables]
    if isinstance(deriv, str):
        deriv = {deriv: 1}
    if isinstance(deriv, dict):
        if unknown := set(deriv) - set(names):
            raise ValueError(f"deriv names {unknown.pop()!r}, but the predictors are {names}")
        deriv = [deriv.get(name, 0) for name in names]
    orders = np.array([whole_number("deriv", order, least=0) for order in np.ravel(deriv).tolist()])
    if not orders.any():
        return None
    if len(orders) != len(names):
        raise ValueError(f"deriv must name one of {names}, or give an order for each")
    for variable, order in zip(variables, orders, strict=True):
        if order and variable.categorical:
            raise ValueError(f"{variable.name!r} is categorical and has no derivative")
    if orders.sum() > fitted.settings.degree:
        raise ValueError(
            f"deriv={orders.sum()} needs degree={orders.sum()} or more, but the fit has degree "
            f"{fitted.settings.degree}"
        )
    if fitted.loss.has_link and orders.sum() > 1:
        raise ValueError("with family=, only first derivatives are available")
    return orders


def derivative_name(orders: Integers | None, curve: str) -> str:
    """Return a curve's name, or that of a derivative of it."""
    if orders is None:
        return curve
    return f"derivative {orders[0] if len(orders) == 1 else tuple(orders.tolist())} of {curve}"


def _curve_values(
    fitted: Fitted, curve: Curve, points: Points, deriv: Integers | None = None
) -> Floats:
    """Return the curve at ``at``, on the scale of the link."""
    basis = curve.basis
    if basis.terms == 1 and deriv is None:
        return curve.coefficients.take(points.source)
    values = np.empty(len(points.source))

    def fill(rows: slice) -> None:
        design = curve.rows(points.coordinates(fitted, rows), points.source[rows], deriv)
        values[rows] = design.times(curve.coefficients)

    run_all(fill, chunks(len(values), basis.columns.size, basis.terms))
    return values


def _clipped(clip: Floats | None, values: Floats, cell: Integers) -> Floats:
    return values if clip is None else np.clip(values, clip[0, cell], clip[1, cell])


def fill_gaps(fitted: Fitted, points: Points, values: Floats) -> Floats:
    """Overwrite the values of points in empty cells, as ``empty`` asks, and of unknown points."""
    if fitted.settings.empty != "nearest":
        values[points.borrowed] = 0.0 if fitted.settings.empty == "zero" else np.nan
    values[points.unknown] = np.nan
    return values


def _smoothed(fitted: Fitted, points: Points) -> Floats:
    if fitted.schema.within is not None:
        raise ValueError(NO_CURVE)
    for variable in fitted.variables:
        if variable.categorical:
            raise ValueError(f"smooth=True needs distances, but {variable.name!r} is categorical")
    curve, clip, total = fitted.curve, fitted.clip, np.zeros(len(points.cell))

    def fill(rows: slice) -> None:
        x = np.nan_to_num(np.array([column[rows] for column in points.x]))
        for cells, weights in zip(*blend(fitted.located, fitted.breaks, x), strict=True):
            values = curve.rows(x, cells.astype(np.int32)).times(curve.coefficients)
            total[rows] += weights * _clipped(clip, values, cells)

    run_all(fill, chunks(len(total), curve.basis.columns.size, curve.basis.terms))
    if len(points.gaps):
        total[points.gaps] = _curve_values(fitted, curve, points)[points.gaps]
    return total


def _average_level(fitted: Fitted) -> Floats:
    """Return the level, on the scale of the link, that gives the average of the cells."""
    cells, curve, loss = fitted.occupied, fitted.curve, fitted.loss
    levels = curve.rows(fitted.moments.mean[:-1, cells], cells).times(curve.coefficients)
    return loss.linear(
        np.average(loss.response(levels), weights=fitted.moments.weight[cells], keepdims=True)
    )


def _linear(fitted: Fitted, points: Points, values: Floats) -> Floats:
    shift = points.shift(fitted.curve)
    return values if shift is None else values + shift


def _are_held(fitted: Fitted, points: Points) -> bool:
    """Tell whether the points leave out some of what the curve is confounded with."""
    curve = fitted.curve
    if not curve.null[curve.basis.size :].any():
        return points.effects is None
    lack_controls = points.controls is None or len(points.controls[0]) < len(fitted.controls.spans)
    return lack_controls or (points.effects is None and fitted.effects is not None)


def predict(
    fitted: Fitted,
    points: Points,
    deriv: Integers | None = None,
    *,
    smooth: bool = False,
    clipped: bool = True,
) -> Floats:
    """Return the estimate at each point, on the scale of y."""
    curve, loss = fitted.curve, fitted.loss
    if smooth and (deriv is not None or curve.basis.is_spline):
        raise ValueError("smooth=True is for the level of separate polynomials, without deriv")
    if deriv is not None:
        values = _curve_values(fitted, curve, points, deriv)
        values[points.gaps] = np.nan
        if loss.has_link:
            level = _linear(fitted, points, _curve_values(fitted, curve, points))
            values *= loss.response(level, 1)
    else:
        values = _smoothed(fitted, points) if smooth else _curve_values(fitted, curve, points)
        if clipped and not smooth:
            values = _clipped(fitted.clip, values, points.source)
        if len(points.pooled):
            values[points.pooled] = _average_level(fitted)
        values = loss.response(_linear(fitted, points, values))
    if clipped and fitted.has_confounding and (deriv is not None or _are_held(fitted, points)):
        rows = curve.rows(points.coordinates(fitted, slice(None)), points.source, deriv)
        values[~curve.identifies(rows)] = np.nan
    values = fill_gaps(fitted, points, values)
    if points.settled is not None:
        settled, means = points.settled
        values[settled] = means * (deriv is None)
    return values if points.exposure is None else values * points.exposure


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
        self._has_limits &= fitted.treated is None
        self._limits, self.predicted_mean = limits, predict(fitted, points, deriv)
        correction = fitted.corrected
        if correction.caveat:
            warnings.warn(correction.caveat, stacklevel=3)
        self._corrected = CorrectedPoints(fitted, correction.pointwise, points, deriv)
        self.df = self._corrected.freedom
        self.corrected_mean, self.se_mean = self._intervals(np.zeros_like(self.df))[:2]
        self._in_gaps: Prediction | None = None
        if len(gaps := points.gaps) and fitted.corrected.pointwise is not fitted.estimate:
            # A point that lacks a predictor is not on the curve, and has its cell's own interval.
            uncorrected = fitted.having(correction=Correction(fitted.estimate, fitted.estimate))
            self._in_gaps = Prediction(uncorrected, points, deriv, None)
            for name in ("corrected_mean", "se_mean", "df"):
                values = np.array(getattr(self, name), dtype=np.float64)
                values[gaps] = getattr(self._in_gaps, name)[gaps] if deriv is None else np.nan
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
        limits, gaps = np.column_stack(self._intervals(t)[2:]), self._points.gaps
        if self._in_gaps is not None:
            limits[gaps] = self._in_gaps.conf_int(alpha=alpha)[gaps]
            limits[gaps[np.isnan(self.corrected_mean[gaps])]] = np.nan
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
