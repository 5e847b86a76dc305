"""Confidence limits that respect the response: its bounds, its skewness and its steps."""

from dataclasses import dataclass

import numpy as np

from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.glm import Glm
from partreg.core.solvers.quantile import Quantile
from partreg.core.support.arrays import Floats, Integers

# Skewness is estimated poorly, so the variance's slope is limited on each side, in standard errors.
# Tuned on the tuning designs of validation/calibration.
_MOST_SHORTENING = 0.08
_MOST_LENGTHENING = 0.5
_FARTHEST = 4.0
# A cell's mean this many standard errors from a bound, about 100 events, keeps its t interval.
_FAR_FROM_BOUND = 10


@dataclass(frozen=True, eq=False)
class Response:
    """What is known of the values of y.

    Attributes
    ----------
    low, high : float
        Bounds at which y's variance vanishes, such as the 0 of a count.
    two_valued : bool
        Whether y takes only those two values.
    confined : bool
        Whether the curve keeps to the bounds too. Controls can move a linear one past them.
    whole : bool
        Whether the curve takes whole values, as a quantile of whole numbers does.
    exposure : ndarray, shape (K,), optional
        Each cell's total exposure, or trials.
    """

    low: float = -np.inf
    high: float = np.inf
    two_valued: bool = False
    confined: bool = False
    whole: bool = False
    exposure: Floats | None = None

    @classmethod
    def of(cls, fit: Fit) -> "Response":
        """Describe the response of a fit."""
        design, loss, moments = fit.design, fit.loss, fit.design.moments
        used, plain = moments.count > 0, not design.is_adjusted
        low, high = float(moments.low[-1].min()), float(moments.high[-1].max())
        if isinstance(loss, Quantile):
            whole = plain and bool((design.sample.y == np.rint(design.sample.y)).all())
            return cls(0.0 if low == 0 else -np.inf, confined=plain, whole=whole)
        # Only two values give a variance as large as their mean allows.
        mean, weight = moments.mean[-1, used], moments.weight[used]
        most = (weight * (mean - low) * (high - mean)).sum()
        two_valued = low < high and bool(moments.squares[-1, used].sum() >= most * (1 - 1e-9))
        if not isinstance(loss, Glm):
            if two_valued:
                return cls(low, high, two_valued=True, confined=True)
            return cls(0.0, confined=plain) if low == 0 < high else cls()
        exposure, outcomes = design.sample.exposure, design.sample.outcomes
        if outcomes is not None:
            exposure = outcomes if exposure is None else outcomes * exposure
        return cls(
            0.0 if loss.has_zeros or loss.link != "Identity" else -np.inf,
            1.0 if loss.family == "Binomial" else np.inf,
            two_valued and loss.family == "Binomial" and (low, high) == (0, 1),
            confined=True,
            exposure=None if exposure is None else np.bincount(design.cell, exposure, len(used)),
        )

    def clip(self, values: Floats) -> Floats:
        """Return values of the curve, brought within its bounds."""
        return np.clip(values, self.low, self.high) if self.confined else values

    def tilt(self, value: Floats) -> Floats | float:
        """Return the slope of a two-valued y's variance in its mean, or 1 for any other y."""
        return self.low + self.high - 2 * self.clip(value) if self.two_valued else 1.0

    def limits(self, value: Floats, se: Floats, slope: Floats, t: Floats) -> tuple[Floats, Floats]:
        """Return the limits of a score interval, given how fast the variance rises with the value.

        Where there are no events ``se`` is 0, and the slope alone gives the long side.
        """
        value, shortest = self.clip(value), -_MOST_SHORTENING * se
        # Away from a bound, a slope above the error is borrowed from noisier neighbours.
        room = np.minimum(value - self.low, self.high - value)
        near = (room <= 2 * np.maximum(se, np.abs(slope))) | self.two_valued
        most = np.where(near, np.inf, _MOST_LENGTHENING * se)
        # Few degrees of freedom already allow for a poor variance, and are not counted twice.
        slope = np.clip(slope, -most, most) * (_FARTHEST / np.maximum(t, _FARTHEST)) ** 2
        below, above = (
            score_margin(se * se, np.maximum(np.maximum(side, 0.6 * side), shortest), t)
            for side in (-slope, slope)
        )
        return self.clip(value - below), self.clip(value + above)


def score_margin(variance: Floats, slope: Floats, t: Floats | float) -> Floats:
    """Return the d at which ``d ** 2 == t ** 2 * (variance + slope * d)``."""
    shift = t * t * slope / 2
    return shift + np.sqrt(shift * shift + t * t * variance)


def cell_limits(
    response: Response,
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
