"""Quantile regression on the shared design, and the density that its covariance needs."""

from dataclasses import dataclass, replace

import numpy as np

from partreg.core.moments.cells import cell_moments
from partreg.core.moments.distributions import CellDistributions, weighted_quantile
from partreg.core.solvers.base import Fit, Loss, level_start, newton_system
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.interior_point import InteriorPoint
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.solvers.normal_equations import invert
from partreg.core.solvers.response_range import ResponseRange
from partreg.core.support.arrays import Flags, Floats, Integers

# The fit passes through some rows by construction, so they count for little in the density at it.
_ON_THE_FIT = 0.1
# A y is wild if it is this many times farther from the median than is typical.
_WILD = 1e3
_ROWS_FOR_SCALE = 10_000
# Residuals below these shares of the mean least-squares residual, and of y, count as 0.
_SOLVER_ERROR = 1e-7
_ROUNDING = 1e-14
_PILOT_ROWS_BEYOND = 150
_NEWTON_STEPS = 10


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

    options = ("quantile=",)

    @property
    def name(self) -> str:  # type: ignore[override]
        """The method's name in summaries."""
        return f"Quantile {self.level:g}"

    @property
    def kink(self) -> float:  # type: ignore[override]
        """The share of y that lies below the fit."""
        return self.level

    def response_range(self, design: Design) -> ResponseRange:
        """Return any bound of 0, and whether the quantiles are whole numbers."""
        y, plain = design.sample.y, not design.is_adjusted
        whole = plain and bool((y == np.rint(y)).all())
        return ResponseRange(0.0 if y.min() == 0 else -np.inf, confined=plain, whole=whole)

    def skew_terms(
        self, fit: Fit, chunk: Chunk, score: Floats, unit: float
    ) -> tuple[Floats, Floats]:
        """Return each row's part in the slope of the density at the fit, and in the density."""
        linear = fit.linear(chunk)
        density = self.derivatives(chunk, linear)[1]
        return -self.in_bandwidths(chunk, linear)[0] * density, density

    def variance_slopes(self, skew: Floats, second: Floats, count: Floats) -> Floats:
        """Return slopes that lengthen errors where the density falls, and where few rows lie."""
        assert self.bandwidth is not None
        density = np.maximum(second, 1e-300) / np.maximum(count, 1)
        falling = skew / self.bandwidth * self.level * (1 - self.level)
        return np.where(second > 0, falling / density + 2 * self.level - 1, 0.0)

    def likelihood(self, fit: Fit, log_loss: float, dispersion: float) -> tuple[float, float]:
        """Return the asymmetric Laplace log-likelihood. There is no scale."""
        return fit.design.n * (np.log(self.level * (1 - self.level)) - 1 - log_loss), np.nan

    def in_bandwidths(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the residuals in units of their cells' bandwidths, and those bandwidths."""
        assert self.bandwidth is not None
        bandwidth = self.bandwidth[chunk.rows.cell]
        return (chunk.y - linear) / bandwidth, bandwidth

    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the weighted signs of the residuals, and Powell's kernel weights."""
        scaled, bandwidth = self.in_bandwidths(chunk, linear)
        # Rows on the fit are off it by rounding alone, which must not decide their sign.
        score = chunk.weights * (self.level - (scaled < 1e-6))
        density = np.exp(-0.5 * scaled * scaled) / np.sqrt(2 * np.pi) / bandwidth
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
        sample, kept, error = design.sample, design.moments.count > 0, 0.0
        if design.is_cell_means:
            # The minimiser need not be unique. This one agrees with the cells' own quantiles.
            levels = np.nan_to_num(design.distributions().quantiles(np.array([self.level]))[:, 0])
            coefficients = level_start(design, levels, 0.0)
        else:
            coefficients, kept, error = self._solve(design)
        residuals = design.per_row(lambda chunk: chunk.y - chunk.rows.times(coefficients))
        residuals[np.abs(residuals) <= error + _ROUNDING * np.abs(sample.y)] = 0.0
        loss = replace(self, bandwidth=_bandwidths(design, residuals))
        inverse = invert(design, newton_system(design, loss, coefficients)[0], kept)
        return Fit(design, loss, coefficients, inverse)

    def fit_roughly(self, design: Design, seed: int) -> Fit:
        """Fit to within a small part of a standard error, in a few passes over many rows.

        Newton's method, with the kernel density as its Hessian, starts from the exact fit to a
        sample of each cell.
        """
        count = design.moments.count
        wanted = _PILOT_ROWS_BEYOND / min(self.level, 1 - self.level)
        share = np.minimum(wanted / np.maximum(count, 1), 1)
        if 3 * (share @ count) > design.sample.n:
            return self.fit(design)
        generator, counts = np.random.default_rng([seed, 7]), design.sample.counts
        if counts is None:
            drawn: Flags | Integers = generator.random(design.n) < share[design.cell]
        else:
            drawn = generator.binomial(counts.astype(np.int64), share[design.cell])
        pilot = self.fit(design.on_rows(design.sample.take(drawn), design.cell[drawn > 0]))
        assert isinstance(pilot.loss, Quantile) and pilot.loss.bandwidth is not None
        loss = replace(self, bandwidth=pilot.loss.bandwidth * share**0.2)
        coefficients, kept = pilot.coefficients, pilot.inverse.kept
        for _ in range(_NEWTON_STEPS):
            gram, score = newton_system(design, loss, coefficients)
            inverse = invert(design, gram)
            if (inverse.kept != kept).any():
                # The sample missed a level of a control, say.
                break
            coefficients = coefficients + (step := inverse @ score)
            # The scores' variance over their curvature turns the gain into a chi-squared. A step
            # of about a standard error leaves a small part of one.
            variance = self.level * (1 - self.level) * design.n / gram.within.sum()
            if step @ score <= variance * kept.sum():
                return Fit(design, loss, coefficients, inverse)
        return self.fit(design)

    def _solve(self, design: Design) -> tuple[Floats, Flags, float]:
        """Return the coefficients, the columns that are fitted, and the solver's error in y.

        The solver's precision follows the size of the residuals, so wild values of y are first
        drawn in. That leaves the solution as it is if they stay on their side of it.
        """
        sample, y = design.sample, design.sample.y
        some = y[:: len(y) // _ROWS_FOR_SCALE + 1]
        centre = float(np.median(some))
        reach = _typical_size(some - centre) or np.inf
        while True:
            reach *= _WILD
            drawn = np.clip(y, centre - reach, centre + reach)
            wild = np.flatnonzero(drawn != y)
            tame = design.on_rows(replace(sample, y=drawn), design.cell) if len(wild) else design
            start = LeastSquares().fit(tame)
            solver = InteriorPoint(start, self.level)
            coefficients = start.coefficients + solver.solve()
            fitted = design.chunk(wild).rows.times(coefficients) if len(wild) else centre
            if not (np.abs(fitted - centre) > reach / 2).any():
                return coefficients, start.inverse.kept, _SOLVER_ERROR * solver.unit


def _typical_size(values: Floats) -> float:
    """Return the lower median of the sizes that are not 0, or 0 if all are."""
    sizes = np.abs(values[values != 0])
    return float(np.quantile(sizes, 0.5, method="lower")) if len(sizes) else 0.0


def _bandwidths(design: Design, residuals: Floats) -> Floats:
    """Return Silverman's bandwidth for the residuals in each cell.

    Hall and Sheather's, given to a normal kernel as quantreg does, flattens the density so
    much that 95% intervals for a median cover over 99% of the time.
    """
    count, copies = design.moments.count, design.sample.counts
    cells = CellDistributions.of(design.cell, len(count), residuals, copies)
    spread = np.diff(cells.quantiles(np.array([0.25, 0.75])))[:, 0] / 1.34
    if not (spread[count > 0] > 0).all():
        # Ties can close the quartiles. The deviation that the other residuals would give, if
        # all were of their median size, then stands in.
        cell, sizes = design.cell[residuals != 0], np.abs(residuals[residuals != 0])
        counts = None if copies is None else copies[residuals != 0]
        untied, own = np.bincount(cell, counts, len(count)), np.ones(len(count))
        if len(cell):
            cells = CellDistributions.of(cell, len(count), sizes, counts)
            medians = cells.quantiles(np.array([0.5]))
            own = np.where(untied > 1, medians[:, 0], weighted_quantile(sizes, 0.5, counts))
        spread = np.where(
            spread > 0, spread, own * np.sqrt(np.maximum(untied, 1) / np.maximum(count, 1))
        )
    squares = cell_moments(design.cell, len(count), [residuals], copies).squares[0]
    deviation = np.sqrt(squares / np.maximum(count - 1, 1))
    spread = np.where(deviation > 0, np.minimum(spread, deviation), spread)
    return 1.06 * np.nan_to_num(spread, nan=1.0) * np.maximum(count, 1) ** -0.2
