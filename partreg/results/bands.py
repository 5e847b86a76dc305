"""The bias-corrected curve on a grid of points, and the band around it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partreg.data.variables import is_line
from partreg.estimation.fitted import Fitted
from partreg.inference.process import Process
from partreg.results.points import Points, place
from partreg.results.prediction import interval, response_slopes
from partreg.solvers.quantile import Quantile
from partreg.support.arrays import Floats, Integers

BAND_POINTS = 1000
# Tests take differences between points, and gain little from a finer grid.
TEST_POINTS = 250


def grid(fitted: Fitted, wanted: int = BAND_POINTS) -> Points:
    """Return about ``wanted`` points that cover the data of every cell, in order on a line."""
    variables, occupied = fitted.variables, fitted.occupied
    if len(variables) > 2:
        raise ValueError(
            f"bands and tests need one or two predictors, not {len(variables)}. "
            "get_prediction gives intervals at chosen points"
        )
    low, high = fitted.moments.low[:-1], fitted.moments.high[:-1]
    if is_line(variables):
        steps = int(np.clip(wanted // len(occupied), 2 * fitted.settings.degree + 3, 20))
        x = np.unique(np.linspace(low[0, occupied], high[0, occupied], steps))
        return place(fitted, [x])
    side = int(np.clip(3 * np.sqrt(len(occupied)), 1.5 * np.sqrt(wanted), 200))
    axes = [
        np.arange(len(variable.levels), dtype=np.float64)
        if variable.categorical
        else np.unique(np.linspace(lows.min(), highs.max(), side))
        for variable, lows, highs in zip(variables, low, high, strict=True)
    ]
    x = np.array(np.meshgrid(*axes, indexing="ij")).reshape(len(axes), -1)
    cell = fitted.partition.assign_columns(x)
    inside = ((x >= low[:, cell]) & (x <= high[:, cell])).all(axis=0)
    # A cell too small for the grid is represented by its centre.
    centres = fitted.moments.mean[:-1, np.setdiff1d(occupied, cell[inside])]
    for row, variable in enumerate(variables):
        centres[row] = centres[row].round() if variable.categorical else centres[row]
    return place(fitted, list(np.hstack([x[:, inside], centres])))


def curve_process(
    fitted: Fitted, points: Points, deriv: Integers | None = None, *, strict: bool = False
) -> Process:
    """Return the corrected curve at the points. If ``strict``, ignore extrapolated ones."""
    if fitted.errors.name == "none":
        raise ValueError(
            "with honest=False the cells were fitted to y, so no band or test is valid"
        )
    corrected = fitted.corrected.uniform
    curve, x = corrected.curve, points.coordinates(fitted, slice(None))
    rows = curve.rows(x, points.source, deriv)
    estimate = rows.times(curve.coefficients)
    if deriv is not None and fitted.loss.has_link:
        estimate, rows = response_slopes(fitted, curve, curve.rows(x, points.source), rows)
    process = Process.of(corrected, rows)
    if isinstance(fitted.loss, Quantile):
        # An outer quantile's error is skewed, which matters as far out as a supremum reaches.
        beyond = fitted.loss.rows_beyond(fitted.moments.count[points.source])
        process = replace(process, freedom=np.minimum(process.freedom, np.maximum(beyond, 1)))
    ignored = points.extrapolated(fitted) if strict else points.source != points.cell
    estimate = np.where(curve.identifies(rows), estimate, 0.0 if strict else np.nan)
    return replace(process, estimate=estimate, se=np.where(ignored, np.nan, process.se))


def band_frame(fitted: Fitted, x: list[Floats], **columns: Floats) -> pd.DataFrame:
    """Return a frame of the predictors in their own types, then the given columns."""
    variables = fitted.variables
    frame = {
        f"{variable.name}_" if variable.name in columns else variable.name: variable.decode(values)
        for variable, values in zip(variables, x, strict=True)
    }
    return pd.DataFrame(frame | columns)


def confidence_band(
    fitted: Fitted, points: Points, alpha: float, deriv: Integers | None
) -> pd.DataFrame:
    """Return a band that holds at all the points at once."""
    process = curve_process(fitted, points, deriv)
    estimate, margin = process.estimate, process.half_widths(alpha, fitted.settings.seed)
    estimate[points.unknown] = estimate[points.borrowed] = estimate[points.gaps] = np.nan
    lower, upper = estimate - margin, estimate + margin
    if deriv is None:
        estimate, _, lower, upper = interval(fitted, estimate, process.se, margin)
    band = band_frame(fitted, list(points.x), estimate=estimate, lower=lower, upper=upper)
    return band if points.index is None else band.set_axis(points.index)
