"""The bias-corrected curve at some points, and its confidence limits on the scale of y."""

from dataclasses import replace

import numpy as np

from partreg.bands.correction import correction_of, in_box
from partreg.core.inference.estimate import Estimate
from partreg.core.inference.limits import wald_limits
from partreg.core.solvers.base import Loss
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.fitted import Fitted
from partreg.fitting.points import Points

_POOLED_FREEDOM = 10


class CorrectedPoints:
    """One of a correction's estimates, or a derivative of it, read at some points.

    Attributes
    ----------
    estimate : Estimate
        Without the controls that the points bring.
    rows : Rows
    values, se, freedom : ndarray
        A level is on the scale of the link, and a derivative on that of y.
    beyond : ndarray of bool
        The points that lie too far from the data to have a value.
    """

    def __init__(
        self, fitted: Fitted, estimate: Estimate, points: Points, deriv: Integers | None
    ) -> None:
        self._fitted, self._held, self._is_level = fitted, estimate, deriv is None
        self.estimate, spline = estimate.moved(points.at_change), correction_of(fitted).spline
        curve = self.estimate.curve
        if spline is None:
            x, cell = points.coordinates(fitted, slice(None)), points.source
            self.beyond = np.zeros(len(cell), dtype=bool)
        else:
            x = np.nan_to_num(np.array(points.x), posinf=0, neginf=0)
            cell = spline.mesh.assign_finite(x)
            self.beyond = ~in_box(x, spline.reach) | (spline.count[cell] == 0)
            x[:, self.beyond] = curve.basis.center[:, cell[self.beyond]]
            self.beyond[points.unknown] = self.beyond[points.missing] = False
        self.beyond[points.borrowed] = True
        absent = self.beyond | bool(correction_of(fitted).caveat)
        absent[points.unknown] = True
        absent[points.missing] |= spline is not None
        self._level = curve.rows(x, cell)
        self.rows = level = points.with_controls(self._level)
        if deriv is not None:
            self.rows = curve.rows(x, cell, deriv)
        self.values = self.rows.times(curve.coefficients)
        if deriv is not None and fitted.loss.has_link:
            # A separated cell has no slope.
            lost = curve.separated[cell]
            both = (replace(rows, local=rows.local * ~lost) for rows in (level, self.rows))
            self.values, self.rows = curve.response_rows(fitted.loss, *both)
            self.values[lost] = np.nan
        self.se, self.freedom = self.estimate.at(self.rows)
        self.se[absent] = np.nan
        if spline is not None and not fitted.errors.dependent:
            # Where a few rows decide the estimate, its variance still draws on the whole piece.
            pooled = np.minimum(spline.count[cell] - 1, _POOLED_FREEDOM)
            self.freedom = np.maximum(self.freedom, pooled)
        self._eventless = np.zeros(len(cell), dtype=bool)
        if spline is not None and deriv is None and np.isfinite(fitted.response.low):
            # A stretch without events has no standard error, and yet a score interval.
            mean = fitted.loss.response(self.values)
            room = np.minimum(mean - fitted.response.low, fitted.response.high - mean)
            near = np.abs(room) < 1e-6 * np.abs(self._level.within(spline.slope))
            self._eventless = np.isnan(self.se) & near & (spline.count[cell] > 1) & ~absent
            spare = np.clip(spline.count[cell] - 1, 1, estimate.uncertainty.freedom.most)
            self.freedom = np.where(self._eventless, spare, self.freedom)
        self.values[absent | ~(curve.identifies(self.rows) | self._eventless)] = np.nan

    def limits(self, t: Floats, se: Floats | None = None) -> tuple[Floats, Floats, Floats, Floats]:
        """Return the value, its standard error, and its limits at so many standard errors."""
        fitted, values, se = self._fitted, self.values, self.se if se is None else se
        if not self._is_level:
            return values, se, values - t * se, values + t * se
        found, spline = wald_limits(fitted.loss, values, se, t * se), correction_of(fitted).spline
        if spline is None:
            return found
        response, (centre, error) = fitted.response, found[:2]
        slope = self._level.within(spline.slope)
        if fitted.loss.has_link and len(fitted.controls):
            lower, upper = self._through_link(fitted.loss, se, slope, t)
        else:
            lower, upper = self._score_limits(centre, error, slope, t)
        centre = response.clip(centre)
        lower = response.clip(lower - spline.step / 2)
        upper = response.clip(upper + spline.step / 2)
        if response.whole and spline.step:
            centre = np.rint(centre)
            lower, upper = np.minimum(np.ceil(lower), centre), np.maximum(np.floor(upper), centre)
        return centre, error, lower, upper

    def _score_limits(
        self, centre: Floats, se: Floats, slope: Floats, t: Floats
    ) -> tuple[Floats, Floats]:
        response, se = self._fitted.response, np.where(self._eventless, 0, se)
        return response.limits(centre, se, slope * response.tilt(centre), t)

    def _through_link(self, loss: Loss, se: Floats, slope: Floats, t: Floats) -> list[Floats]:
        """Return a GLM's limits: found at the mean controls, then moved on the link's scale."""
        fitted = self._fitted
        usual = self._held.moved(fitted.controls.mixed(fitted.controls.mean - fitted.at))
        linear, own = self._level.times(usual.curve.coefficients), usual.at(self._level)[0]
        centre, error = wald_limits(loss, linear, own, 0 * own)[:2]
        found = self._score_limits(centre, error, slope, t)
        added = t * t * np.nan_to_num(np.maximum(se * se - own * own, 0))
        limits = []
        for limit in found:
            margin = loss.linear(limit) - linear
            moved = loss.response(self.values + np.sign(margin) * np.sqrt(margin**2 + added))
            on_bound = (limit == fitted.response.low) | (limit == fitted.response.high)
            limits.append(np.where(on_bound & np.isfinite(self.values), limit, moved))
        return limits
