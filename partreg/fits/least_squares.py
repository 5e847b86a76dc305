"""Weighted least squares, with or without absorbed effects."""

from dataclasses import dataclass, replace

import numpy as np

from partreg.arrays import Floats
from partreg.fits.base import Fit, Loss, level_start, newton_system
from partreg.fits.design import Chunk, Design
from partreg.fits.matrices import Blocks
from partreg.fits.normal_equations import absorb, invert

# Below this pivot the normal equations lose enough digits to be worth a second step.
_ILL_CONDITIONED = 1e-4


@dataclass(frozen=True)
class LeastSquares(Loss):
    """Squared error."""

    @property
    def name(self) -> str:
        """The method's name in summaries."""
        return "Least squares"

    @property
    def is_quadratic(self) -> bool:
        """Whether this is squared error."""
        return True

    def derivatives(self, chunk: Chunk, linear: Floats) -> tuple[Floats, Floats]:
        """Return the weighted residuals and the weights."""
        score = chunk.y - linear
        score *= chunk.weights
        return score, chunk.weights

    def deviance(self, y: Floats, fitted: Floats) -> Floats:
        """Return the squared residuals."""
        return (y - fitted) ** 2

    def fit(self, design: Design) -> Fit:
        """Take a Newton step from the cell means, so that an offset in y costs no precision."""
        start = level_start(design, design.moments.mean[-1], design.mean_y)
        if design.is_cell_means:
            return Fit(design, self, start, invert(design, Blocks.diagonal(design.moments.weight)))
        gram, score = newton_system(design, self, start)
        inverse = invert(design, gram)
        if design.absorber is not None:
            inverse = absorb(design, design.absorber, gram, inverse)
            fit = _step(Fit(design, self, start, inverse, np.zeros(len(design.absorber.effects))))
        else:
            fit = Fit(design, self, start + inverse @ score, inverse)
        return _step(fit) if inverse.least_pivot < _ILL_CONDITIONED else fit


def _step(fit: Fit) -> Fit:
    """Add the regression of the residuals to a fit."""
    absorber = fit.design.absorber

    def sums(chunk: Chunk) -> tuple[Floats, Floats, float]:
        score, weights = fit.derivatives(chunk)
        by_level = np.zeros(0 if fit.effects is None else len(fit.effects))
        for term in () if chunk.levels is None else chunk.levels:
            by_level += np.bincount(term, score, len(by_level))
        return chunk.rows.project(score), by_level, (score * score / weights).sum()

    score, by_level, squares = fit.design.total(sums)
    if absorber is None or fit.inverse.effects is None:
        return replace(fit, coefficients=fit.coefficients + fit.inverse @ score)
    step = fit.inverse @ (score - fit.inverse.effects.T @ by_level)
    effects = absorber.solve(by_level[:, np.newaxis], np.array([squares]))[:, 0]
    effects += fit.effects - fit.inverse.effects @ step
    effects[absorber.first] -= effects @ absorber.mass / absorber.mass[absorber.first].sum()
    return replace(fit, coefficients=fit.coefficients + step, effects=effects)
