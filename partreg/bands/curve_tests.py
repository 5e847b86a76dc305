"""Tests of the regression function: against a polynomial, a shape, a function or bounds."""

from collections.abc import Callable
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from partreg.bands import band as bands
from partreg.bands.complete_rows import complete_fit
from partreg.bands.correcting import correction, read_correction
from partreg.bands.correction import correction_of
from partreg.bands.hypotheses import CurveTest, bound_test, supremum_test
from partreg.bands.process import Process
from partreg.core.data.variables import is_line, numbers
from partreg.core.solvers.basis import MAX_DEGREE, cell_polynomials, polynomial_exponents
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.checks import one_of, whole_number
from partreg.fitting.estimation import Estimation
from partreg.fitting.fitted import Fitted
from partreg.fitting.prediction import derivative_name, derivative_orders

_SHAPES = ("increasing", "decreasing", "convex", "concave")


def _monomials(x: Floats, exponents: Integers) -> Floats:
    centred = x - np.median(x, axis=1, keepdims=True)
    scaled = centred / np.maximum(np.abs(centred).max(axis=1, keepdims=True), 1e-300)
    return (scaled.T[:, np.newaxis] ** exponents).prod(axis=2)


def _flexible_process(estimation: Estimation, degree: int) -> tuple[Floats, Process]:
    """Return test points, and a corrected curve there that is free to leave such a polynomial."""
    fitted = estimation.measured(correction)
    points, variables = bands.band_grid(fitted, bands.TEST_POINTS), fitted.variables
    if degree and fitted.settings.correction == "cells":
        null_size = len(polynomial_exponents(variables, degree)) * (len(fitted.breaks) + 1)
        if correction_of(fitted).uniform.curve.basis.size <= null_size:
            fit = estimation.remembered(complete_fit)
            fit = fit.refit(cell_polynomials(fit.design.moments, variables, degree + 2))
            fitted = fitted.with_parts(correction=read_correction(fitted, fit))
    return np.array(points.x), bands.tested_process(fitted, points)


def against_polynomial(estimation: Estimation, degree: Any) -> CurveTest:
    """Test that the curve is a polynomial on each side of its breaks."""
    fitted, degree = estimation.fitted, whole_number("degree", degree, least=0, most=MAX_DEGREE)
    exponents = polynomial_exponents(fitted.variables, degree)
    x, process = _flexible_process(estimation, degree)
    _, side = np.unique(np.searchsorted(fitted.breaks, x[0], side="right"), return_inverse=True)
    columns = np.zeros((len(side), side.max() + 1, len(exponents)))
    for own in range(side.max() + 1):
        columns[side == own, own] = _monomials(x[:, side == own], exponents)
    null = f"the curve is a polynomial of degree {exponents.sum(axis=1).max()}"
    null += " on each side of a break" * bool(len(fitted.breaks))
    residuals = process.without(columns.reshape(len(side), -1))
    return supremum_test(null, residuals, fitted.settings.seed)


def against_shape(estimation: Estimation, shape: Any) -> CurveTest:
    """Test that the curve rises, falls, or bends one way.

    The test takes the signs of divided differences over every span of increasing x. Short spans
    give the derivative. Long ones find a gentle violation that it is too noisy for.
    """
    fitted, shape = estimation.fitted, one_of("shape", shape, _SHAPES)
    if not is_line(fitted.variables):
        raise ValueError("test_shape needs one numeric predictor")
    order = 1 + (shape in ("convex", "concave"))
    x, process = _flexible_process(estimation, order - 1)
    usable, spans = process.usable, []
    for power in range(len(usable).bit_length()):
        step = 1 << power
        first = np.arange(0, max(len(usable) - order * step, 0), max(step // 4, 1))
        spans.append(first + step * np.arange(order + 1)[:, np.newaxis])
    points = usable[np.hstack([np.empty((order + 1, 0), dtype=np.intp), *spans])]
    if order == 1:
        sign = -1 if fitted.loss.is_reversed else 1
        rise = sign * np.broadcast_to([[-1.0], [1.0]], points.shape)
    else:
        left, middle, right = x[0, points]
        share = (middle - left) / (right - left)
        rise = np.array([1 - share, -np.ones_like(share), share])
    violation = process.combine(points, -rise if shape in ("increasing", "convex") else rise)
    return supremum_test(f"the curve is {shape}", violation, fitted.settings.seed, two_sided=False)


def _on_link(fitted: Fitted, name: str, values: Floats) -> Floats:
    """Return values of y on the scale of the coefficients."""
    linear = np.where(np.isfinite(values), fitted.loss.linear(values), np.inf)
    # An inverse link is finite at negative means too.
    linear[(values < 0) & fitted.loss.is_reversed] = np.nan
    if np.isnan(linear).any():
        raise ValueError(
            f"{name} is {values[np.isnan(linear)][0]:g}, which the mean of y cannot be"
        )
    return linear


def against_model(fitted: Fitted, function: Callable[..., Any]) -> CurveTest:
    """Test that the curve is a given function of the predictors."""
    if not callable(function):
        raise TypeError(f"f must be a function of the predictors, not {type(function).__name__}")
    points = bands.band_grid(fitted, bands.TEST_POINTS)
    process = bands.tested_process(fitted, points)
    pairs = list(zip(fitted.variables, points.x, strict=True))
    values = numbers("f", pd.Series(np.ravel(function(*(v.decode(x.copy()) for v, x in pairs)))))
    if len(values) not in (1, len(points.cell)):
        raise ValueError(f"f gave {len(values):,} values for {len(points.cell):,} points")
    values = np.broadcast_to(values, len(points.cell))[process.usable]
    null = np.zeros(len(points.cell))
    null[process.usable] = _on_link(fitted, "a value of f", values)
    if len(wrong := np.flatnonzero(~np.isfinite(null))):
        at = {v.name: v.format(x[wrong[:1]])[0] for v, x in pairs}
        raise ValueError(f"f has no finite value within the range of y at {at}")
    process = bands.allowing_for_tails(fitted, points, process, null, null)
    departures = replace(process, estimate=process.estimate - null)
    return supremum_test("the curve is the given function", departures, fitted.settings.seed)


def against_bounds(fitted: Fitted, lower: Any, upper: Any, deriv: Any) -> CurveTest:
    """Test that the curve, or a derivative of it, stays within one or two bounds."""
    given = {name: v for name, v in (("lower", lower), ("upper", upper)) if v is not None}
    for name, value in given.items():
        if not isinstance(value, Real) or np.isnan(float(value)):
            raise TypeError(f"{name} must be a number, not {value!r}")
    ends = np.array([given.get("lower", -np.inf), given.get("upper", np.inf)], dtype=float)
    if np.isinf(ends).all() or ends[0] > ends[1]:
        raise ValueError("give a finite lower or upper bound, or both with lower at most upper")
    orders, finite = derivative_orders(fitted, deriv), np.isfinite(ends)
    sides = [f"at least {ends[0]:g}"] * bool(finite[0]) + [f"at most {ends[1]:g}"] * bool(finite[1])
    null = f"{derivative_name(orders, 'the curve')} is {' and '.join(sides)} everywhere"
    points = bands.band_grid(fitted, bands.TEST_POINTS)
    process = bands.tested_process(fitted, points, orders)
    if orders is None:
        process = bands.allowing_for_tails(fitted, points, process, *ends)
        ends[finite] = _on_link(fitted, "a bound", ends[finite])
        if fitted.loss.is_reversed:
            ends = np.where(finite, ends, -ends)[::-1]
    return bound_test(null, process, ends, fitted.settings.seed)
