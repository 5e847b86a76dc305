"""The distribution of y at a point: its quantiles, its CDF, and limits for a new y."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.data.variables import is_line, numbers
from partreg.core.inference.estimate import t_quantile
from partreg.core.moments.cells import CellMoments
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk, Groups
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.fitted import Fitted
from partreg.fitting.points import Points
from partreg.fitting.prediction import Reader
from partreg.quantiles.strips import Strips

# The share of alpha that keeping limits for a new y within the range of y may cost at most.
_SPARE_TAIL = 0.4
# This share of a strip's rows at an end of y's range is a mass, which residuals would smear.
_LEAST_MASS = 0.05


def read_columns(method: str, asked: Any) -> Floats:
    """Return the values of a "cdf", or the levels of a "quantile", as a vector."""
    columns = np.array(numbers("values" if method == "cdf" else "q", pd.Series(np.ravel(asked))))
    if method != "cdf" and not (len(columns) and ((columns >= 0) & (columns <= 1)).all()):
        raise ValueError(f"q must hold levels from 0 to 1, not {asked!r}")
    return columns


class Outcomes:
    """The conditional distribution of y around a fit.

    A constant fit without controls has the distribution of y in each cell. Any other has its
    prediction plus the residuals of the same strip, so that the spread too can change within a
    cell. Strips run along x if it is one number, and otherwise along the curve's own values.
    Under a polynomial or a spline, the distribution is cut off at the least and the greatest y,
    and a strip with a mass there, such as claims of 0, has the distribution of its own y.

    ``quantiles``, ``cdf`` and ``limits`` pass over the rows, and return a function that does not.
    """

    def __init__(self, fitted: Fitted, fit: Fit) -> None:
        self._fitted, self._fit, self._design, loss = fitted, fit, fit.design, fitted.loss
        self._is_curved = self._design.basis.terms > 1
        self._is_constant = not (self._is_curved or fitted.is_adjusted)
        family = loss.distribution or "Gaussian"
        # A positive y spreads out as its mean grows, so its residuals are shares of the mean.
        self._is_relative = family not in ("Gaussian", "Binomial") and not self._is_constant
        support = -np.inf if family == "Gaussian" else 0.0, 1.0 if family == "Binomial" else np.inf
        whole_cells = Strips.at(np.empty((self._design.basis.cells, 0)))
        self.strips = Strips.of(self._design, self._position) if self._is_curved else whole_cells
        strips = self._strip_moments() if self._is_curved else self._design.moments
        low, high = strips.low[-1], strips.high[-1]
        self._range = low.min(), high.max()
        # An end of y's range that several strips reach is taken for a bound.
        self._bounds = (
            low.min() if (low == low.min()).sum() > 1 else support[0],
            high.max() if (high == high.max()).sum() > 1 else support[1],
        )
        # If y is always a whole number, a curve plus a residual is rounded to one.
        self._is_whole = self._is_curved and strips.high[0].max() == 0
        self._holds_y = np.full(self.strips.count, self._is_constant)
        if self._is_curved and not (self._is_whole or fitted.is_adjusted):
            ends = self._design.cell_moments(
                lambda c: [np.isin(c.y, self._range).astype(float)], self._groups
            )
            # The least and the greatest y are two rows in any case.
            self._holds_y = ends.mean[0] * ends.count >= np.maximum(_LEAST_MASS * ends.count, 2.5)

    def _position(self, chunk: Chunk) -> Floats:
        on_line = is_line(self._fitted.variables)
        return chunk.x[0] if on_line else self._fitted.curve.at_rows(chunk)

    def _strip(self, chunk: Chunk) -> Integers:
        return self.strips.locate(chunk.rows.cell, self._position(chunk))

    @property
    def _groups(self) -> Groups | None:
        return (self._strip, self.strips.count) if self.strips.cuts.size else None

    def _locate(self, points: Points) -> Integers:
        if not self.strips.cuts.size:
            return points.source
        fitted, curve = self._fitted, self._fitted.curve
        x = points.coordinates(fitted, slice(None))
        if is_line(fitted.variables):
            return self.strips.locate(points.source, x[0])
        level = curve.rows(x, points.source).times(curve.coefficients)
        return self.strips.locate(points.source, level)

    def _residuals(self, y: Floats, predicted: Floats) -> Floats:
        return (y - predicted) / predicted if self._is_relative else y - predicted

    def _value(self, chunk: Chunk) -> Floats:
        if self._is_constant:
            return chunk.y
        residuals = self._residuals(chunk.y, self._fit.fitted(chunk))
        if self._holds_y.any():
            return np.where(self._holds_y[self._strip(chunk)], chunk.y, residuals)
        return residuals

    @cached_property
    def distributions(self) -> Any:
        """Of y in each cell for a constant fit, and otherwise of the residuals in each strip."""
        return self._design.distributions(None if self._is_constant else self._value, self._groups)

    def _strip_moments(self) -> CellMoments:
        """Return the moments in each strip of y's fractional part, and of y."""
        return self._design.cell_moments(lambda c: [c.y % 1, c.y], self._groups)

    def _on_scale_of_y(
        self, by_strip: Floats, bounds: tuple[Any, Any], points: Points, predicted: Floats
    ) -> Floats:
        strip, predicted = self._locate(points), predicted[:, np.newaxis]
        values = by_strip[strip]
        if self._is_constant:
            return values
        moved = predicted + (values * predicted if self._is_relative else values)
        values = np.where(self._holds_y[strip, np.newaxis], values, moved)
        if not self._is_curved:
            return values
        return (np.ceil(values - 0.5) + 0.0 if self._is_whole else values).clip(*bounds)

    def quantiles(self, levels: Floats) -> Reader:
        """Return a reader of the least a with F(a) >= q, with a column for each level."""
        return partial(self._on_scale_of_y, self.distributions.quantiles(levels), self._range)

    def cdf(self, values: Floats) -> Reader:
        """Return a reader of the share of y at or below each value."""
        if self._is_constant:
            by_cell = self.distributions.cdf(values)
            return lambda points, _: by_cell[points.source]
        residuals, (low, high) = self.distributions.gathered(), self._range
        reach = np.floor(values) + 0.5 if self._is_whole else values

        def read(points: Points, predicted: Floats) -> Floats:
            strip, limits = self._locate(points), self._residuals(reach, predicted[:, np.newaxis])
            shares = residuals.cdf(np.where(self._holds_y[strip, np.newaxis], reach, limits), strip)
            return np.where(values < low, 0.0, np.where(values >= high, 1.0, shares))

        return read

    def limits(self, alpha: float) -> Reader:
        """Return a reader of the lower and upper limits for a new y."""
        limits = self._strip_limits(alpha)
        limits = limits.clip(*self._bounds) if self._is_constant else limits
        # A new y leaves the range of n others with probability 2 / (n + 1).
        is_rare = 2 / (self._design.n + 1) <= _SPARE_TAIL * alpha

        def read(points: Points, predicted: Floats) -> Floats:
            free = points.extrapolated(self._fitted)[:, np.newaxis] | (not is_rare)
            low, high = map(partial(np.where, free), self._bounds, self._range)
            return self._on_scale_of_y(limits, (low, high), points, predicted)

        return read

    def _strip_limits(self, alpha: float) -> Floats:
        """Return the limits that a new y, or its residual, falls between in each strip.

        A new value is below the r-th least of m with probability r / (m + 1). Where even the least
        and greatest are too close, the limits are at least those for a normal sample.
        """
        found = self._design.cell_moments(
            lambda c: [self._value(c), c.each(c.weights)], self._groups
        )
        weight, (mean, typical) = np.where(found.count > 0, found.weight, 1.0), found.mean
        rows = weight / np.where(typical > 0, typical, weight)  # Kish's effective number
        rank = np.floor((rows + 1) * alpha / 2 + 1e-9)
        tail = np.maximum(rank - 0.5, 0) / rows
        lower, upper = self.distributions.quantiles(np.column_stack([tail, 1 - tail])).T

        used = 0 * rows if self._is_constant else _share_used(self._fitted)[self.strips.cell]
        used[self._holds_y] = 0
        spare = np.where(rows > 1 + 1e-9, rows - 1, np.nan)
        margin = np.sqrt(found.squares[0] / weight * (rows + 1) / spare)
        margin *= t_quantile(np.fmax(rows * (1 - used) - 1, 1), 1 - alpha / 2)
        lower = np.where(rank > 0, lower, np.minimum(lower, mean - margin))
        upper = np.where(rank > 0, upper, np.maximum(upper, mean + margin))
        # With a share u of the rows used up by parameters, residuals have 1 - u times the variance
        # of the noise, and errors of prediction have 1 + u times it.
        return np.column_stack([lower, upper]) * np.sqrt((1 + used) / (1 - used))[:, np.newaxis]


def _share_used(fitted: Fitted) -> Floats:
    """Return each cell's parameters, beyond its level, per row. NaN if no residuals are left."""
    curve, count = fitted.curve, fitted.moments.count
    basis, columns = curve.basis, curve.kept[: curve.basis.size].sum()
    own = columns / len(fitted.occupied) if basis.is_spline else curve.kept[basis.columns].sum(1)
    used = np.maximum(own - 1, 0) / np.maximum(count, 1) + (fitted.rank - columns) / count.sum()
    return np.where((used < 1) & (count > own), used, np.nan)
