"""Confidence limits that respect the response: its bounds, its skewness and its steps."""

import numpy as np

from partreg.core.solvers.base import Loss
from partreg.core.solvers.response_range import ResponseRange
from partreg.core.support.arrays import Floats, Integers

# A cell's mean this many standard errors from a bound, about 100 events, keeps its t interval.
_FAR_FROM_BOUND = 10


def cell_limits(
    response: ResponseRange,
    found: tuple[Floats, ...],
    rows: Floats | Integers,
    t: Floats,
    *,
    has_link: bool,
) -> tuple[Floats, Floats]:
    """Mend the limits of cells near a bound of y, given their value, error, limits and size."""
    value, se, lower, upper = found
    if response.whole:
        return response.clip(np.floor(lower)), np.ceil(upper)
    if not np.isfinite(response.low):
        return lower, upper
    # A row's variance is taken to be a dispersion times that of a count, or of one trial.
    span, level = response.high - response.low, np.clip(value, response.low, response.high)
    above = level - response.low
    unit, tilt = above * (1 - above / span), 1 - 2 * above / span
    known = np.isfinite(se) & (unit > 0) & (above > se / 2)
    dispersion = np.median((se * se * rows / np.where(known, unit, 1))[known]) if known.any() else 1
    slope = tilt * max(dispersion, 1.0 * response.two_valued) / rows
    room = np.minimum(above, response.high - level)
    empty = np.isnan(se) & (room <= 1e-6 * np.abs(slope))
    in_range = response.confined | (value + t * se >= response.low)
    near = empty | (room < _FAR_FROM_BOUND * se) & in_range & (not has_link)
    value = np.where(empty, np.where(tilt > 0, response.low, response.high), value)
    mended = response.limits(value, np.nan_to_num(se), slope, t)
    lower, upper = (np.where(near, *pair) for pair in zip(mended, (lower, upper), strict=True))
    return response.clip(lower), response.clip(upper)


def wald_limits(
    loss: Loss, linear: Floats, se: Floats, margin: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Return an estimate, its standard error and its Wald limits on the scale of y."""
    if not loss.has_link:
        return linear, se, linear - margin, linear + margin
    centre, lower, upper = (
        loss.response(linear + side * margin if side else linear) for side in (0, -1, 1)
    )
    if loss.is_reversed:
        lower, upper = upper, lower
    return centre, se * np.abs(loss.response(linear, 1)), lower, upper
