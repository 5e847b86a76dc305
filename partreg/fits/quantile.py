"""Quantile regression on the shared design, and the density that its covariance needs."""

from dataclasses import dataclass, replace

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.fits.base import Fit, Loss, level_start, newton_system
from partreg.fits.design import Chunk, Design
from partreg.fits.interior_point import InteriorPoint
from partreg.fits.least_squares import LeastSquares
from partreg.fits.normal_equations import invert
from partreg.moments.cells import cell_moments
from partreg.moments.distributions import CellDistributions, weighted_quantile

# The fit passes through some rows by construction, so they count for little in the density at it.
_ON_THE_FIT = 0.1


def _normal_density(z: Floats) -> Floats:
    return np.exp(-0.5 * z * z) / np.sqrt(2 * np.pi)


@dataclass(frozen=True, eq=False)
class Quantile(Loss):
    """The check loss at one level.

    Attributes
    ----------
    level : float
    bandwidth : ndarray, shape (K,), optional
        Once fitted, each cell's bandwidth for the density of the residuals at 0.
    """

    level: float
    bandwidth: Floats | None = None

    @property
    def name(self) -> str:
        """The method's name in summaries."""
        return f"Quantile {self.level:g}"

    def rows_beyond(self, count: Integers) -> Floats:
        """Return how many rows lie on the quantile's thinner side, which limits what is known."""
        return count.astype(np.float64) * min(self.level, 1 - self.level)

    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the weighted signs of the residuals, and Powell's kernel weights."""
        assert self.bandwidth is not None
        bandwidth = self.bandwidth[chunk.rows.cell]
        scaled = (chunk.y - linear) / bandwidth
        # Rows on the fit are off it by rounding alone, which must not decide their sign.
        score = chunk.weights * (self.level - (scaled < 1e-6))
        density = _normal_density(scaled) / bandwidth
        density[np.abs(scaled) < 1e-6] *= _ON_THE_FIT
        return score, chunk.weights * density

    def deviance(self, y: Floats, fitted: Floats) -> Floats:
        """Return each row's check loss."""
        return (y - fitted) * (self.level - (y < fitted))

    def null_fit(self, design: Design) -> float:
        """Return the quantile of all the rows."""
        return weighted_quantile(design.sample.y, self.level, design.sample.weights)

    def fit(self, design: Design) -> Fit:
        """Minimise the check loss, and estimate the density that its covariance needs."""
        sample, start = design.sample, LeastSquares().fit(design)
        if design.is_cell_means:
            # The minimiser need not be unique. This one agrees with the cells' own quantiles.
            cells = CellDistributions.of(
                design.cell, design.moments.count, sample.y, sample.weights
            )
            levels = np.nan_to_num(cells.quantiles(np.array([self.level]))[:, 0])
            coefficients = level_start(design, levels, 0.0)
        else:
            coefficients = start.coefficients + InteriorPoint(start, self.level).solve()
        residuals = design.per_row(lambda chunk: chunk.y - chunk.rows.times(coefficients))
        loss = replace(self, bandwidth=self._bandwidths(design, residuals))
        inverse = invert(design, newton_system(design, loss, coefficients)[0], start.inverse.kept)
        return Fit(design, loss, coefficients, inverse)

    def _bandwidths(self, design: Design, residuals: Floats) -> Floats:
        """Return Silverman's bandwidth for the residuals in each cell.

        Hall and Sheather's, given to a normal kernel as quantreg does, flattens the density so
        much that 95% intervals for a median cover over 99% of the time.
        """
        count = design.moments.count
        squares = cell_moments(design.cell, len(count), [residuals]).squares[0]
        deviation = np.sqrt(squares / np.maximum(count - 1, 1))
        cells = CellDistributions.of(design.cell, count, residuals)
        quartiles = np.diff(cells.quantiles(np.array([0.25, 0.75])))[:, 0] / 1.34
        spread = np.where(quartiles > 1e-6 * deviation, np.minimum(quartiles, deviation), deviation)
        spread = np.where(spread > 1e-6 * spread.max(), spread, spread.max() or 1.0)
        return 1.06 * spread * np.maximum(count, 1) ** -0.2
