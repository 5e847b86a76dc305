"""Fisher scoring for a GLM, with Newton's steps where it is slow."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from partreg.solvers.absorber import Absorber, effects_at
from partreg.solvers.design import Chunk, Design
from partreg.solvers.matrices import Blocks
from partreg.solvers.normal_equations import Inverse, absorb, absorbed_step, invert, linked_rows
from partreg.support.arrays import Flags, Floats

if TYPE_CHECKING:
    from partreg.solvers.glm import Glm

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 60
_CONVERGED = 1e-13
_ROUNDING = 1e-13
# Keeps a level whose rows' weights have all underflowed from dividing by 0.
_LEAST_WEIGHT = 1e-100


def linear_at(chunk: Chunk, position: Floats) -> Floats:
    """Return the linear predictor, given the coefficients followed by any absorbed effects."""
    size = chunk.rows.basis.size + chunk.rows.controls
    linear = chunk.rows.times(position[:size])
    return linear if chunk.levels is None else effects_at(position[size:], chunk.levels, linear)


@dataclass(frozen=True, eq=False)
class System:
    """The weighted least squares of one step.

    Attributes
    ----------
    design : Design
    gram : Blocks
    score : ndarray, shape (N,)
    rows : tuple of ndarray, optional
        With absorbed effects, each row's score and working weight.
    """

    design: Design
    gram: Blocks
    score: Floats
    rows: tuple[Floats, Floats] | None

    @classmethod
    def of(
        cls, design: Design, loss: "Glm", position: Floats, *, observed: bool = False
    ) -> "System":
        """Return the system at a position, with the expected or the observed curvature."""
        rows = (
            None
            if design.absorber is None
            else (np.empty(design.sample.n), np.empty(design.sample.n))
        )

        def sums(chunk: Chunk) -> tuple[Blocks, Floats]:
            score, weight = loss.derivatives(chunk, linear_at(chunk, position), observed=observed)
            if rows is not None:
                rows[0][chunk.where] = score
                np.add(weight, _LEAST_WEIGHT, out=rows[1][chunk.where])
            return chunk.rows.gram(weight), chunk.rows.project(score)

        gram, score = design.total(sums)
        return cls(design, gram, score, rows)

    @cached_property
    def _absorber(self) -> Absorber | None:
        absorber = self.design.absorber
        return None if absorber is None or self.rows is None else absorber.reweighted(self.rows[1])

    def absorbed(self, plain: Inverse, *, held: bool = False) -> Inverse:
        """Take any effects out of an inverse. If ``held``, average them as the design does."""
        design, absorber = self.design, self._absorber
        if absorber is None or design.absorber is None:
            return plain
        absorber = absorber.averaged_over(design.absorber.shares) if held else absorber
        return absorb(design, absorber, self.gram, plain)

    def definite_inverse(
        self, allowed: Flags, expected: Inverse, *, held: bool = False
    ) -> Inverse | None:
        """Return the inverse of an observed Hessian, or None if it is not positive definite."""
        if self._absorber is not None and self._absorber.mass.min() <= 0:
            return None
        inverse = self.absorbed(invert(self.design, self.gram, allowed), held=held)
        return inverse if (inverse.kept == expected.kept).all() else None

    def step(self, inverse: Inverse) -> tuple[Floats, float]:
        """Return the step that an inverse gives, and the fall in deviance that it promises."""
        if self._absorber is None or self.rows is None:
            step, score = inverse @ self.score, self.score
        else:
            step = np.concatenate(absorbed_step(inverse, self.rows[0]))
            score = np.append(self.score, self._absorber.sums(self.rows[0]))
        return step, float(step @ score)


class Scoring:
    """Minimises a GLM's loss from a start whose means the family allows.

    A position holds the coefficients and then any absorbed effects.

    Attributes
    ----------
    supported, identified : ndarray of bool, shape (N,)
        The allowed columns that are not collinear at the start, before and after absorbing.
    linked : ndarray of bool, shape (n,), optional
        The rows of the cells that absorbed levels link together, if there are others.
    tolerance : float
        The search ends when a step promises to lower the deviance by less than this.
    """

    def __init__(self, design: Design, loss: "Glm", start: Floats, allowed: Flags) -> None:
        self._design, self._loss, self._position = design, loss, start
        system = System.of(design, loss, start)
        plain = invert(design, system.gram, allowed)
        inverse = system.absorbed(plain)
        self.supported, self.identified = plain.kept, inverse.kept
        self.linked = linked_rows(design, inverse, plain)
        self._first_step = system.step(inverse)
        self._value = self._evaluate(start)

        def pearson(chunk: Chunk) -> tuple[Floats, Floats]:
            mean = self._means(chunk, start)
            weights = chunk.weights / loss.variance(mean)
            return weights @ (chunk.y - mean) ** 2, weights @ mean**2

        misfit, size = design.total(pearson)
        # The tolerance follows the units of y, and stays above what rounding alone leaves.
        dispersion = min(misfit / design.n, 1.0 if loss.has_zeros else np.inf)
        self.tolerance = float(_CONVERGED * dispersion + _ROUNDING**2 * size)

    def _means(self, chunk: Chunk, position: Floats) -> Floats:
        mean = self._loss.response(linear_at(chunk, position))
        return mean if chunk.exposure is None else mean * chunk.exposure

    def _evaluate(self, position: Floats) -> tuple[float, float]:
        """Return the loss, which is infinite at impossible means, and the size of its terms."""
        variance = self._loss.variance

        def total(chunk: Chunk) -> tuple[float, float]:
            mean = self._means(chunk, position)
            if not variance.allows(mean).all():
                return np.inf, 0.0
            with np.errstate(all="ignore"):
                terms = chunk.weights * variance.loss(chunk.y, mean)
                return terms.sum(), np.abs(terms).sum()

        value, size = self._design.total(total)
        return value, size

    def _moves(self, step: Floats) -> bool:
        """Take a step unless it raises the loss."""
        found, (value, size) = self._evaluate(self._position + step), self._value
        if lower := bool(found[0] <= value + _ROUNDING * size + self.tolerance):
            self._position, self._value = self._position + step, found
        return lower

    def _steps(self, last: float) -> tuple[Floats, float, Floats | None]:
        """Return scoring's step and gain, and Newton's step too if the gains fall slowly."""
        design, loss = self._design, self._loss
        system = System.of(design, loss, self._position)
        plain = invert(design, system.gram, self.supported)
        inverse = system.absorbed(plain)
        step, gain = system.step(inverse)
        # Away from the canonical link, scoring converges only linearly, and may circle.
        if loss.is_canonical or gain <= last / 10:
            return step, gain, None
        system = System.of(design, loss, self._position, observed=True)
        observed = system.definite_inverse(plain.kept, inverse)
        return step, gain, None if observed is None else system.step(observed)[0]

    def solve(self) -> Floats:
        """Return the position at the minimum."""
        loss, (step, gain), newton = self._loss, self._first_step, None
        for _ in range(_MAX_ITERATIONS):
            moved = (newton is not None and self._moves(newton)) or any(
                self._moves(step / 2**halvings) for halvings in range(_MAX_HALVINGS)
            )
            if gain <= self.tolerance or not moved:
                break
            step, gain, newton = self._steps(gain)
        if not gain <= self.tolerance / np.sqrt(_CONVERGED):
            raise ValueError(
                f"the {loss.name} fit did not converge. Try fewer cells, or a link that keeps the "
                "mean in its range"
            )
        return self._position
