"""The distribution of y at a point: its quantiles, its CDF, and limits for a new y."""

from functools import cached_property
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.data.variables import is_line
from partreg.fits.design import Chunk, Groups
from partreg.fits.glm import Glm
from partreg.inference.estimate import t_quantile
from partreg.moments.cells import CellMoments
from partreg.moments.distributions import CellDistributions
from partreg.results.analysis import Analysis
from partreg.results.points import Points
from partreg.results.strips import Strips


class Outcomes:
    """What y does about a fit.

    A constant fit without controls has the distribution of y in each cell. Any other has its
    prediction plus the residuals of the same strip, so that the spread too can change within a
    cell. Strips run along x if it is one number, and otherwise along the curve's own values.

    Each pass over the rows is made once. Dask's workers, which ask again, cannot make any.
    """

    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._design, loss = analysis, analysis.fit.design, analysis.loss
        self._is_curved = self._design.basis.terms > 1
        self._is_constant = not (self._is_curved or analysis.is_adjusted)
        family = loss.family if isinstance(loss, Glm) else "Gaussian"
        # A positive y spreads out as its mean grows, so its residuals are shares of the mean.
        self._is_relative = family not in ("Gaussian", "Binomial") and not self._is_constant
        self._support = (
            -np.inf if family == "Gaussian" else 0.0,
            1.0 if family == "Binomial" else np.inf,
        )
        whole_cells = Strips.at(np.empty((self._design.basis.cells, 0)))
        self.strips = Strips.of(self._design, self._position) if self._is_curved else whole_cells
        self._limits: dict[float, Floats] = {}

    @classmethod
    def of(cls, analysis: Analysis) -> "Outcomes":
        """Return an analysis's outcomes, which it keeps."""
        if analysis.outcomes is None:
            analysis.outcomes = cls(analysis)
        return analysis.outcomes

    def _position(self, chunk: Chunk) -> Floats:
        on_line = is_line(self._analysis.variables)
        return chunk.x[0] if on_line else self._analysis.curve_at_rows(chunk)

    def _strip(self, chunk: Chunk) -> Integers:
        cell = chunk.rows.cell
        return self.strips.locate(cell, self._position(chunk)) if self._is_curved else cell

    @property
    def _groups(self) -> Groups | None:
        return (self._strip, self.strips.count) if self.strips.cuts.size else None

    def _locate(self, points: Points) -> Integers:
        if not self.strips.cuts.size:
            return points.source
        analysis, curve = self._analysis, self._analysis.main.curve
        x = points.coordinates(analysis, slice(None))
        if is_line(analysis.variables):
            return self.strips.locate(points.source, x[0])
        level = curve.rows(x, points.source).times(curve.coefficients)
        return self.strips.locate(points.source, level)

    def _residuals(self, y: Floats, predicted: Floats) -> Floats:
        return (y - predicted) / predicted if self._is_relative else y - predicted

    def _value(self, chunk: Chunk) -> Floats:
        if self._is_constant:
            return chunk.y
        return self._residuals(chunk.y, self._analysis.fit.fitted(chunk))

    @cached_property
    def _distributions(self) -> Any:
        if self._is_constant:
            return self._analysis.distributions
        return self._design.distributions(self._value, self._groups)

    @cached_property
    def moments(self) -> CellMoments:
        """In each strip, those of y, its fractional part, and a curve's position."""

        def measure(chunk: Chunk) -> list[Floats]:
            position = [self._position(chunk)] if self._is_curved else []
            return [chunk.y, chunk.y % 1, *position]

        return self._design.cell_moments(measure, self._groups)

    @cached_property
    def _bounds(self) -> tuple[float, float]:
        """The ends of y's range that are bounds: the family's, or any that several strips reach."""
        low, high = self.moments.low[0], self.moments.high[0]
        return (
            low.min() if (low == low.min()).sum() > 1 else self._support[0],
            high.max() if (high == high.max()).sum() > 1 else self._support[1],
        )

    @cached_property
    def _is_whole(self) -> bool:
        """Whether y is a whole number, and stays one when its residuals are moved along a curve."""
        return self._is_curved and self.moments.high[1].max() == 0

    def _on_scale_of_y(self, by_strip: Floats, points: Points, predicted: Floats) -> Floats:
        values, predicted = by_strip[self._locate(points)], predicted[:, np.newaxis]
        if self._is_constant:
            return values
        values = predicted + (values * predicted if self._is_relative else values)
        if not self._is_curved:
            return values
        return (np.ceil(values - 0.5) + 0.0 if self._is_whole else values).clip(*self._bounds)

    def quantiles(self, levels: Floats, points: Points, predicted: Floats) -> Floats:
        """Return the least a with F(a) >= q, with a row for each point and a column a level."""
        return self._on_scale_of_y(self._distributions.quantiles(levels), points, predicted)

    @cached_property
    def _gathered(self) -> CellDistributions:
        return self._distributions.gathered()

    def cdf(self, values: Floats, points: Points, predicted: Floats) -> Floats:
        """Return the share of y at or below each value, with a row for each point."""
        if self._is_constant:
            return self._distributions.cdf(values)[points.source]
        reach = np.floor(values) + 0.5 if self._is_whole else values
        limits = self._residuals(reach, predicted[:, np.newaxis])
        shares, (low, high) = self._gathered.cdf(limits, self._locate(points)), self._bounds
        return np.where(values < low, 0.0, np.where(values >= high, 1.0, shares))

    def limits(self, alpha: float, points: Points, predicted: Floats) -> Floats:
        """Return limits, with shape (m, 2), for a new y at points with these predictions."""
        if alpha not in self._limits:
            self._limits[alpha] = self._strip_limits(alpha)
        limits = self._on_scale_of_y(self._limits[alpha], points, predicted)
        return limits.clip(*self._bounds) if self._is_constant else limits

    def _strip_limits(self, alpha: float) -> Floats:
        """Return the limits that a new y, or its residual, falls between in each strip.

        A new value is below the r-th least of m with probability r / (m + 1). Where even the least
        and greatest are too close, the limits are at least those for a normal sample.
        """
        found = self._design.cell_moments(lambda c: [self._value(c), c.weights], self._groups)
        weight, (mean, typical) = np.where(found.count > 0, found.weight, 1.0), found.mean
        rows = weight / np.where(typical > 0, typical, weight)  # Kish's effective number
        rank = np.floor((rows + 1) * alpha / 2 + 1e-9)
        tail = np.maximum(rank - 0.5, 0) / rows
        lower, upper = self._distributions.quantiles(np.column_stack([tail, 1 - tail])).T

        used = 0 * rows if self._is_constant else _share_used(self._analysis)[self.strips.cell]
        spare = np.where(rows > 1 + 1e-9, rows - 1, np.nan)
        margin = np.sqrt(found.squares[0] / weight * (rows + 1) / spare)
        margin *= t_quantile(np.fmax(rows * (1 - used) - 1, 1), 1 - alpha / 2)
        lower = np.where(rank > 0, lower, np.minimum(lower, mean - margin))
        upper = np.where(rank > 0, upper, np.maximum(upper, mean + margin))
        # Each parameter shrinks the residuals, and adds as much to the error of a prediction.
        return np.column_stack([lower, upper]) * np.sqrt((1 + used) / (1 - used))[:, np.newaxis]


def _share_used(analysis: Analysis) -> Floats:
    """Return each cell's parameters, beyond its level, per row. NaN if no residuals are left."""
    curve, count = analysis.main.curve, analysis.moments.count
    basis, fitted = curve.basis, curve.kept[: curve.basis.size].sum()
    own = fitted / len(analysis.occupied) if basis.is_spline else curve.kept[basis.columns].sum(1)
    used = np.maximum(own - 1, 0) / np.maximum(count, 1) + (analysis.rank - fitted) / count.sum()
    return np.where((used < 1) & (count > own), used, np.nan)
