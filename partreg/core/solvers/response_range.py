"""What is known of the values that y can take, and the limits that respect that."""

from dataclasses import dataclass

import numpy as np

from partreg.core.moments.cells import CellMoments
from partreg.core.support.arrays import Floats

# Skewness is estimated poorly, so the variance's slope is limited on each side, in standard errors.
# Tuned on the tuning designs of validation/calibration.
_MOST_SHORTENING = 0.08
_MOST_LENGTHENING = 0.5
_FARTHEST = 4.0


@dataclass(frozen=True, eq=False)
class ResponseRange:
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


def extremes(moments: CellMoments) -> tuple[float, float, bool]:
    """Return the least and the greatest y, and whether it takes no other value."""
    low, high, used = float(moments.low[-1].min()), float(moments.high[-1].max()), moments.count > 0
    # Only two values give a variance as large as their mean allows.
    mean, weight = moments.mean[-1, used], moments.weight[used]
    most = (weight * (mean - low) * (high - mean)).sum()
    return low, high, low < high and bool(moments.squares[-1, used].sum() >= most * (1 - 1e-9))
