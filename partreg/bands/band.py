"""The bias-corrected curve on a grid of points, and the band around it."""

from dataclasses import replace

import numpy as np
import pandas as pd

from partreg.bands.corrected import CorrectedPoints
from partreg.bands.correction import correction_of, in_box
from partreg.bands.process import Process
from partreg.core.data.variables import is_line
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.fitted import Fitted
from partreg.fitting.points import Points, place

BAND_POINTS = 1000
# Tests take differences between points, and gain little from a finer grid.
TEST_POINTS = 250
# About the standard errors at which a test over the whole curve rejects at 5%.
_USUAL_CRITICAL = 3.0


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


def band_grid(fitted: Fitted, wanted: int = BAND_POINTS) -> Points:
    """Return the points that a band or a test covers by default."""
    spline = correction_of(fitted).spline
    if spline is None or len(fitted.variables) > 2:
        return grid(fitted, wanted)
    occupied = fitted.moments.count[fitted.partition.assign_finite(spline.grid)] > 0
    return place(fitted, list(spline.grid[:, occupied]))


def _process(fitted: Fitted, found: CorrectedPoints) -> Process:
    if fitted.errors.name == "none":
        raise ValueError(
            "with honest=False the cells were fitted to y, so no band or test is valid"
        )
    if correction_of(fitted).caveat:
        raise ValueError(correction_of(fitted).caveat)
    process, spline = Process.of(found.estimate, found.rows), correction_of(fitted).spline
    freedom = found.freedom
    if fitted.loss.kink:
        # An outer quantile's error is skewed, which matters as far out as a supremum reaches.
        count = (fitted.moments if spline is None else spline).count[found.rows.cell]
        beyond = fitted.loss.rows_beyond(count)
        if spline is not None and spline.smoothing is not None:
            beyond /= spline.smoothing.diagonal().mean()
        freedom = np.minimum(freedom, np.maximum(beyond, 1))
    return replace(
        process,
        estimate=np.nan_to_num(found.values),
        se=np.where(np.isnan(found.se), np.nan, process.se),
        freedom=freedom,
        rounding=max(process.rounding, 0.0 if spline is None else spline.step),
    )


def tested_process(fitted: Fitted, points: Points, deriv: Integers | None = None) -> Process:
    """Return the corrected curve at the points, ignoring those that the data do not support."""
    correction = correction_of(fitted)
    process = _process(fitted, CorrectedPoints(fitted, correction.symmetric, points, deriv))
    if correction.spline is None:
        ignored = points.extrapolated(fitted)
    else:
        ignored = ~in_box(np.array(points.x), correction.spline.support)
    return replace(process, se=np.where(ignored, np.nan, process.se))


def allowing_for_tails(
    fitted: Fitted, points: Points, process: Process, low: Floats | float, high: Floats | float
) -> Process:
    """Discount a mean's distance outside a null's range, if the band reaches farther on that side.

    A stretch that lacks the long tail's values would otherwise be evidence against the true level.
    """
    if not fitted.loss.is_quadratic or correction_of(fitted).spline is None:
        return process
    found = CorrectedPoints(fitted, correction_of(fitted).uniform, points, None)
    values = process.estimate
    lower, upper = found.limits(np.full(len(values), _USUAL_CRITICAL))[2:]
    nearest = np.clip(values, low, high)
    reach = np.where(nearest > values, upper - values, values - lower)
    stretch = np.fmax(reach / (_USUAL_CRITICAL * process.se), 1)
    return replace(process, estimate=nearest + (values - nearest) / stretch)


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
    correction = correction_of(fitted)
    used = correction.uniform if deriv is None else correction.symmetric
    found = CorrectedPoints(fitted, used, points, deriv)
    found.values[points.missing] = np.nan
    process = _process(fitted, found)
    estimate, _, lower, upper = found.limits(
        process.critical(alpha, fitted.settings.seed), process.se
    )
    band = band_frame(fitted, list(points.x), estimate=estimate, lower=lower, upper=upper)
    return band if points.index is None else band.set_axis(points.index)
