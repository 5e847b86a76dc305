"""Quantile regression, by a primal-dual interior-point method on the shared design."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.data.sample import Sample
from partreg.fits.base import Fit, Loss, level_start, newton_system
from partreg.fits.design import Chunk, Design
from partreg.fits.least_squares import LeastSquares
from partreg.fits.normal_equations import Inverse, invert
from partreg.moments.cells import cell_moments
from partreg.moments.distributions import CellDistributions, weighted_quantile

_MAX_ITERATIONS = 200
_GAP = 1e-11
_TO_BOUNDARY = 0.9995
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

    def null_fit(self, sample: Sample) -> float:
        """Return the quantile of all the rows."""
        return weighted_quantile(sample.y, self.level, sample.weights)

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
            coefficients = start.coefficients + _InteriorPoint(start, self.level).solve()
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


class _InteriorPoint:
    """Mehrotra's predictor-corrector for the dual of quantile regression.

    The dual maximises ``r @ a`` over ``0 <= a <= weights`` with ``X.T @ a`` fixed, where r holds
    the least-squares residuals. Its multipliers split the residual into ``above - below``.
    """

    def __init__(self, start: Fit, level: float) -> None:
        self.design, self.kept = start.design, start.inverse.kept
        residual = self.design.per_row(lambda chunk: chunk.y - start.linear(chunk))
        self.unit = float(np.abs(residual).mean())
        residual /= self.unit or 1.0
        weights = self.design.per_row(lambda chunk: chunk.weights)
        self.dual, self.room = (1 - level) * weights, level * weights
        self.above, self.below = np.maximum(residual, 0) + 0.1, np.maximum(-residual, 0) + 0.1
        self.coefficients = np.zeros(self.design.size)

    def solve(self) -> Floats:
        """Return the change from the least-squares coefficients."""
        rows = len(self.dual)
        for _ in range(_MAX_ITERATIONS):
            gap = _dot(self.dual, self.below) + _dot(self.room, self.above)
            if gap <= _GAP * rows or not self.unit:
                return self.coefficients * self.unit
            self._advance(gap)
        raise ValueError("the quantile fit did not converge. Try fewer cells or controls")

    def _advance(self, gap: float) -> None:
        dual, room, above, below = self.dual, self.room, self.above, self.below
        low, high = below / dual, above / room
        weights = 1 / (low + high)
        (gram,) = self.design.total(lambda chunk: (chunk.rows.gram(weights[chunk.where]),))
        inverse = invert(self.design, gram, self.kept, collinear=1e-15)

        def direction(to_below: Floats, to_above: Floats) -> tuple[Any, ...]:
            step, move = self._regress(inverse, weights, to_below - to_above)
            to_below -= low * move
            to_above += high * move
            primal = _longest((dual, move), (room, -move))
            return (
                step,
                move,
                to_below,
                to_above,
                primal,
                _longest((below, to_below), (above, to_above)),
            )

        _, move, d_below, d_above, primal, other = direction(-below, -above)
        reached = _dot(dual + primal * move, below + other * d_below)
        reached += _dot(room - primal * move, above + other * d_above)
        target = (reached / gap) ** 3 * gap / (2 * len(dual))
        step, move, d_below, d_above, primal, other = direction(
            (target - move * d_below) / dual - below, (target + move * d_above) / room - above
        )
        dual += primal * move
        room -= primal * move
        below += other * d_below
        above += other * d_above
        self.coefficients += other * step

    def _regress(self, inverse: Inverse, weights: Floats, values: Floats) -> tuple[Floats, Floats]:
        """Return the coefficients and weighted residuals of a weighted regression."""
        weighted = weights * values
        (score,) = self.design.total(lambda chunk: (chunk.rows.project(weighted[chunk.where]),))
        step = inverse @ score
        return step, weighted - weights * self.design.per_row(lambda chunk: chunk.rows.times(step))


def _dot(first: Floats, second: Floats) -> float:
    # BLAS would wake its own threads, which then compete with the kernels'.
    return float(np.einsum("i,i", first, second))


def _longest(*pairs: tuple[Floats, Floats]) -> float:
    """Return the longest step, up to 1, that keeps every value positive."""
    steepest = min(float((change / values).min()) for values, change in pairs)
    return min(1.0, -_TO_BOUNDARY / steepest) if steepest < 0 else 1.0
