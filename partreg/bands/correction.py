"""What bands, curve intervals and tests read. It has no rows."""

from dataclasses import dataclass

import numpy as np

from partreg.core.inference.estimate import Estimate
from partreg.core.partitions.product import ProductPartition
from partreg.core.storage.values import Record, Records
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.fitting.fitted import Fitted


@dataclass(frozen=True, eq=False)
class OwnSpline:
    """The pieces of a correction that does not use the fit's cells.

    Attributes
    ----------
    mesh : ProductPartition
    count : ndarray of int, shape (K,)
        The rows in each piece, or 0 where they were cut off or would be fitted exactly.
    grid : ndarray, shape (d, r)
        The points that a band covers by default.
    support, reach : ndarray, shape (2, d)
        The box that the grid spans, and the wider one in which a point can have an interval.
    slope : ndarray, shape (K, q, q)
        The quadratic form that gives how fast the variance rises with the curve's value.
    cautious : Estimate
        The curve with a covariance that allows for skewness, for tests and derivatives.
    step : float
        The width of the noise that broke a quantile's ties. It moves the curve by at most half.
    smoothing : ndarray, shape (P, P), optional
        The map from the fitted spline's coefficients to the curve's, if they differ. A file
        without rows has only its diagonal.
    """

    mesh: ProductPartition
    count: Integers
    grid: Floats
    support: Floats
    reach: Floats
    slope: Floats
    cautious: Estimate
    step: float = 0.0
    smoothing: Floats | None = None


@dataclass(frozen=True, eq=False)
class Correction:
    """The bias-corrected curve.

    Attributes
    ----------
    pointwise, uniform : Estimate
        With the covariance for single intervals, and with that for bands.
    spline : OwnSpline, optional
        Without it, the curve lies on the fit's own cells.
    caveat : str
        Why no point has an interval, if none has.
    """

    pointwise: Estimate
    uniform: Estimate
    spline: OwnSpline | None = None
    caveat: str = ""

    @property
    def symmetric(self) -> Estimate:
        """The curve with a covariance under which errors can be taken as symmetric."""
        return self.uniform if self.spline is None else self.spline.cautious

    def smoothed(self, fitted: Floats) -> Floats:
        """Return the curve's coefficients, given columns of those that were fitted to the rows."""
        smoothing = None if self.spline is None else self.spline.smoothing
        return fitted if smoothing is None else smoothing @ fitted


def in_box(x: Floats, box: Floats) -> Flags:
    """Tell which points, of shape (d, m), lie between a box's least and greatest corner."""
    return ((x >= box[0, :, np.newaxis]) & (x <= box[1, :, np.newaxis])).all(axis=0)


def correction_of(fitted: Fitted) -> Correction:
    """Return the correction that has been measured, or an error that says why there is none."""
    return fitted.part("correction")


RECORDS: Records = {
    "Correction": Record(Correction, "pointwise uniform spline caveat", has_own_sizes=True),
    "OwnSpline": Record(
        OwnSpline,
        "mesh count:K grid:d_ support:2d reach:2d slope:Kqq cautious step smoothing:PP",
    ),
}
