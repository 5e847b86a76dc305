"""Weighted least squares, with or without absorbed effects."""

from dataclasses import dataclass, replace

import numpy as np

from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.base import Fit, Loss, level_start, newton_system
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.matrices import Blocks
from partreg.core.solvers.normal_equations import Inverse, absorb, invert, linked_rows, regress
from partreg.core.solvers.response_range import ResponseRange, extremes
from partreg.core.support.arrays import Floats

# Below this pivot the normal equations lose enough digits to be worth a second step.
_ILL_CONDITIONED = 1e-4


@dataclass(frozen=True)
class LeastSquares(Loss):
    """Squared error."""

    name = "Least squares"
    options = ("least squares",)
    is_mean = is_quadratic = True

    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the weighted residuals and the weights."""
        score = chunk.y - linear
        score *= chunk.weights
        return score, chunk.weights

    def deviance(self, y: Floats, fitted: Floats) -> Floats:
        """Return the squared residuals."""
        return (y - fitted) ** 2

    def null_fit(self, design: Design) -> float:
        """Return the mean of y."""
        return design.mean_y

    def response_range(self, design: Design) -> ResponseRange:
        """Return the two values of y if it has only two, or its bound if that is 0."""
        low, high, two_valued = extremes(design.moments)
        if two_valued:
            return ResponseRange(low, high, two_valued=True, confined=True)
        return (
            ResponseRange(0.0, confined=not design.is_adjusted)
            if low == 0 < high
            else ResponseRange()
        )

    def likelihood(self, fit: Fit, log_loss: float, dispersion: float) -> tuple[float, float]:
        """Return the normal log-likelihood and the residual variance."""
        return -fit.design.n / 2 * (np.log(2 * np.pi) + 1 + log_loss), dispersion

    def fit(self, design: Design) -> Fit:
        """Take a Newton step from the cell means, so that an offset in y costs no precision."""
        start = level_start(design, design.moments.mean[-1], design.mean_y)
        if design.is_cell_means:
            return Fit(design, self, start, invert(design, Blocks.diagonal(design.moments.weight)))
        gram, score = newton_system(design, self, start)
        inverse = invert(design, gram)
        if design.absorber is not None:
            effects = np.zeros(len(design.absorber.effects))
            design, inverse = _absorbed(design, design.absorber, gram, inverse)
            fit = _step(Fit(design, self, start, inverse, effects))
        else:
            fit = Fit(design, self, start + inverse @ score, inverse)
        return _step(fit) if inverse.least_pivot < _ILL_CONDITIONED else fit


def _absorbed(
    design: Design, absorber: Absorber, gram: Blocks, plain: Inverse
) -> tuple[Design, Inverse]:
    """Absorb the effects, averaging them over rows where the curve can be told apart from them."""
    inverse = absorb(design, absorber, gram, plain)
    if (linked := linked_rows(design, inverse, plain)) is None:
        return design, inverse
    absorber = absorber.among_rows(linked)
    design = replace(design, absorber=absorber)
    return design, absorb(design, absorber, gram, plain)


def _step(fit: Fit) -> Fit:
    """Add the regression of the residuals to a fit."""
    step, change = regress(fit.design, fit.inverse, lambda chunk: chunk.y - fit.linear(chunk))
    effects = None if fit.effects is None else fit.effects + change
    return replace(fit, coefficients=fit.coefficients + step, effects=effects)
