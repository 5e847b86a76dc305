"""Smoothing a line's spline: most where the curve is plain, and least where it shows detail.

A penalty on the jumps of the highest derivative leaves polynomials alone, and can differ from knot
to knot (Ruppert and Carroll 2000). Its effect is a linear map of the unpenalised coefficients, so
it takes no pass over the rows and suits every loss and covariance.

A resolution is a number of effective pieces over the whole of ``KnotAxis.position``.
"""

from dataclasses import dataclass

import numpy as np

from partreg.bands.knots import KnotAxis
from partreg.core.inference.estimate import Curve, Estimate
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats, Integers

# These were tuned on the tuning designs of validation/calibration, and on corners and bumps of
# many sizes. Detail is what a resolution _STEP times higher adds. Its squared z-score counts beyond
# _NOISE, and _NOISE_A_STEP more at each higher resolution, which has more places to look.
_STEP = 1.6
_NOISE = 2.5
_NOISE_A_STEP = 1.6
# What is left, as a z-score times _GAIN, multiplies the resolution over about _REACH pieces.
# The most that it can bring at the least resolution is _MOST_GAIN, and in proportion at others.
_GAIN = 1.2
_MOST_GAIN = 5.0
_REACH = 1.5
# A piece is no wider than this many times its share of the rows, so sparse stretches are stiff.
_SPARSEST = 1.6
# A piece wider than this passes the rest on to its neighbours.
_WIDEST = 0.1
# Errors grow by the first share, for the bias that smoothing leaves, and by up to the second where
# detail has shown. Both shrink if it removes under _MUCH_REMOVED of the coefficients.
_PLAIN_ERROR = 0.05
_DETAIL_ERROR = 0.28
_MUCH_REMOVED = 0.25


@dataclass(frozen=True, eq=False)
class Smoother:
    """The smoothings of one spline.

    Attributes
    ----------
    inverse : ndarray, shape (P, P)
        The covariance of the coefficients if rows were independent and alike.
    jumps : ndarray, shape (J, P)
        A multiple of the jump at each knot.
    before : ndarray of int, shape (J,)
        The piece that ends at each knot.
    centres : ndarray, shape (K, P)
        The functions at the centre of each piece.
    places : ndarray, shape (K,)
        The position of each piece.
    degree : int
    """

    inverse: Floats
    jumps: Floats
    before: Integers
    centres: Floats
    places: Floats
    degree: int

    @classmethod
    def of(
        cls,
        curve: Curve,
        inverse: Floats,
        axis: KnotAxis,
        pieces: IntervalPartition,
        count: Integers,
    ) -> "Smoother | None":
        """Return the smoother, or None if the data determine the jump at no knot."""
        basis, degree = curve.basis, curve.basis.terms - 1
        assert basis.pieces is not None
        cells = np.arange(basis.cells, dtype=np.int32)
        highest, centres = np.zeros((2, basis.cells, basis.size))
        np.put_along_axis(highest, basis.columns, basis.pieces[:, :, -1], 1)
        np.put_along_axis(centres, basis.columns, basis.at_centers().T, 1)
        scales = np.array([basis.scale[0, :-1], basis.scale[0, 1:]])[:, :, np.newaxis]
        left, right = (scales.min(axis=0) / scales) ** degree
        jumps, null = highest[1:] * right - highest[:-1] * left, curve.null[: basis.size]
        variance = ((jumps @ inverse) * jumps).sum(axis=1)
        free = np.abs(jumps @ null) > 1e-7 * np.abs(jumps).sum(axis=1, keepdims=True)
        before = np.flatnonzero(~pieces.breaks & ~free.any(axis=1) & (variance > 0))
        if not len(before):
            return None
        ends = np.r_[0, axis.position[np.searchsorted(axis.values, pieces.edges)], 1]
        widths = np.minimum(np.diff(ends), _SPARSEST * count / count.sum())
        # A value that many rows share pins the curve, so the bias beside it must be small too.
        spare = np.maximum(widths - _WIDEST, 0) * np.isin(cells, [before, before + 1])
        widths += spare @ 0.5 ** (np.abs(np.subtract.outer(cells, cells)) + 1)
        return cls(inverse, jumps[before], before, centres, widths.cumsum() - widths / 2, degree)

    def at(self, resolution: Floats | float, inverse: Floats | None = None) -> Floats:
        """Return the map of the coefficients for a resolution, which may differ by piece.

        Another ``inverse`` gives the map for a fit with other weights.
        """
        inverse = self.inverse if inverse is None else inverse
        each, power = np.broadcast_to(resolution, self.places.shape), 2 * self.degree + 2
        share = ((each[:-1] + each[1:]) / 2 * np.diff(self.places))[self.before]
        # On even knots, this halves a wave that has as many turns as the resolution has pieces.
        slack = np.maximum((power + 1) * share**power, 1e-10)
        jumps = self.jumps / np.sqrt(((self.jumps @ inverse) * self.jumps).sum(1))[:, None]
        moves = inverse @ jumps.T
        return np.eye(len(moves)) - moves @ np.linalg.solve(jumps @ moves + np.diag(slack), jumps)

    def applied(self, estimate: Estimate, resolution: Floats, least: float) -> Estimate:
        """Return the smoothed estimate, with errors that allow for its bias."""
        matrix, weights = self.at(resolution), np.abs(self.centres)
        detail = (1 - least / resolution) @ weights / np.maximum(weights.sum(axis=0), 1e-300)
        removed = min((1 - np.trace(matrix) / len(matrix)) / _MUCH_REMOVED, 1)
        return estimate.mapped(matrix, 1 + (_PLAIN_ERROR + _DETAIL_ERROR * detail) * removed)

    def resolution(self, estimate: Estimate, least: float) -> Floats:
        """Return the resolution that each piece needs, given the unsmoothed estimate.

        Detail that stands out from the noise at one resolution is taken to go on, unseen, at
        higher ones, as a corner's does.
        """
        own = np.arange(len(self.inverse))
        coefficients = estimate.curve.coefficients[own]
        covariance = estimate.uncertainty.covariance.dense(own)
        distance = np.subtract.outer(self.places, self.places) / _REACH
        steps = np.log(max(len(self.places) / least, 1)) / np.log(_STEP)
        needed = np.full(len(self.places), least)
        # A corner shows clearly only at low resolutions, so the search starts below the least.
        fine = self.centres @ self.at(least / _STEP)
        for step in np.arange(-1, steps):
            level = least * _STEP**step
            coarse, fine = fine, self.centres @ self.at(level * _STEP)
            detail, noise = fine - coarse, _NOISE + _NOISE_A_STEP * (step + 1)
            squares = (detail @ coefficients) ** 2
            variance = ((detail @ covariance) * detail).sum(axis=1)
            excess = squares / np.maximum(variance, 1e-12 * squares + 1e-300) - noise
            gain = np.minimum(_GAIN * np.sqrt(np.maximum(excess, 0)), _MOST_GAIN * level / least)
            needed = np.maximum(needed, level * (gain / (1 + (distance * level) ** 2)).max(axis=1))
        return needed
