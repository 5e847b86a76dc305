"""Predictions at new points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partreg.core.inference.estimate import Curve
from partreg.core.partitions.sorts import NO_CURVE
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import whole_number
from partreg.core.support.parallel import chunks, run_all
from partreg.fitting.fitted import Fitted
from partreg.fitting.neighbours import blend
from partreg.fitting.points import Points

# Gives a row of values for each point, given the predictions there.
Reader = Callable[[Points, Floats], Floats]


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


def fill_missing(fitted: Fitted, points: Points, values: Floats) -> Floats:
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
    if len(points.missing):
        total[points.missing] = _curve_values(fitted, curve, points)[points.missing]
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
        values[points.missing] = np.nan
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
    values = fill_missing(fitted, points, values)
    if points.settled is not None:
        settled, means = points.settled
        values[settled] = means * (deriv is None)
    return values if points.exposure is None else values * points.exposure
