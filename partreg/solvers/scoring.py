"""Fisher scoring for a GLM, with Newton's steps where it is slow."""

from typing import TYPE_CHECKING

import numpy as np

from partreg.solvers.base import newton_system
from partreg.solvers.design import Chunk, Design
from partreg.solvers.matrices import Blocks
from partreg.solvers.normal_equations import Inverse, invert
from partreg.support.arrays import Flags, Floats

if TYPE_CHECKING:
    from partreg.solvers.glm import Glm

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 60
_CONVERGED = 1e-13
_ROUNDING = 1e-13


class Scoring:
    """Minimises a GLM's loss from a start whose means the family allows.

    Attributes
    ----------
    supported : ndarray of bool, shape (N,)
        The allowed columns that are not collinear at the start.
    tolerance : float
        The search ends when a step promises to lower the deviance by less than this.
    """

    def __init__(self, design: Design, loss: "Glm", start: Floats, allowed: Flags) -> None:
        self._design, self._loss, self._coefficients = design, loss, start
        self._system = newton_system(design, loss, start)
        self.supported = invert(design, self._system[0], allowed).kept
        self._value = self._evaluate(start)

        def pearson(chunk: Chunk) -> tuple[Floats, Floats]:
            mean = self._means(chunk, start)
            weights = chunk.weights / loss.variance(mean)
            return weights @ (chunk.y - mean) ** 2, weights @ mean**2

        misfit, size = design.total(pearson)
        # The tolerance follows the units of y, and stays above what rounding alone leaves.
        dispersion = min(misfit / design.n, 1.0 if loss.has_zeros else np.inf)
        self.tolerance = float(_CONVERGED * dispersion + _ROUNDING**2 * size)

    def _means(self, chunk: Chunk, coefficients: Floats) -> Floats:
        mean = self._loss.response(chunk.rows.times(coefficients))
        return mean if chunk.exposure is None else mean * chunk.exposure

    def _evaluate(self, coefficients: Floats) -> tuple[float, float]:
        """Return the loss, which is infinite at impossible means, and the size of its terms."""
        variance = self._loss.variance

        def total(chunk: Chunk) -> tuple[float, float]:
            mean = self._means(chunk, coefficients)
            if not variance.allows(mean).all():
                return np.inf, 0.0
            with np.errstate(all="ignore"):
                terms = chunk.weights * variance.loss(chunk.y, mean)
                return terms.sum(), np.abs(terms).sum()

        value, size = self._design.total(total)
        return value, size

    def _moves(self, step: Floats) -> bool:
        """Take a step unless it raises the loss."""
        found, (value, size) = self._evaluate(self._coefficients + step), self._value
        if lower := bool(found[0] <= value + _ROUNDING * size + self.tolerance):
            self._coefficients, self._value = self._coefficients + step, found
        return lower

    def observed(self, loss: "Glm", coefficients: Floats, kept: Flags) -> Inverse | None:
        """Return the inverse of a loss's Hessian, or None if it is not positive definite."""

        def hessian(chunk: Chunk) -> tuple[Blocks]:
            linear = chunk.rows.times(coefficients)
            return (chunk.rows.gram(loss.derivatives(chunk, linear, observed=True)[1]),)

        inverse = invert(self._design, self._design.total(hessian)[0], kept)
        return inverse if (inverse.kept == kept).all() else None

    def solve(self) -> Floats:
        """Return the coefficients at the minimum."""
        design, loss, gain = self._design, self._loss, np.inf
        for _ in range(_MAX_ITERATIONS):
            gram, score = self._system
            inverse = invert(design, gram, self.supported)
            step = inverse @ score
            last, gain = gain, float(step @ score)
            newton = None
            # Away from the canonical link, scoring converges only linearly, and may circle.
            if not loss.is_canonical and gain > last / 10:
                newton = self.observed(loss, self._coefficients, inverse.kept)
            moved = (newton is not None and self._moves(newton @ score)) or any(
                self._moves(step / 2**halvings) for halvings in range(_MAX_HALVINGS)
            )
            if gain <= self.tolerance or not moved:
                break
            self._system = newton_system(design, loss, self._coefficients)
        if not gain <= self.tolerance / np.sqrt(_CONVERGED):
            raise ValueError(
                f"the {loss.name} fit did not converge. Try fewer cells, or a link that keeps the "
                "mean in its range"
            )
        return self._coefficients
