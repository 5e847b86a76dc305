"""Fisher scoring for a GLM, with Newton's steps where it is slow."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from partreg.core.solvers.absorber import Absorber, effects_at
from partreg.core.solvers.design import Chunk, Design
from partreg.core.solvers.deviance import Deviance
from partreg.core.solvers.matrices import Blocks
from partreg.core.solvers.normal_equations import (
    Inverse,
    absorb,
    absorbed_step,
    invert,
    linked_rows,
)
from partreg.core.support.arrays import Flags, Floats

_MAX_ITERATIONS = 200
_MAX_HALVINGS = 60
_CONVERGED = 1e-13
_ROUNDING = 1e-13
# Keeps a level whose rows' weights have all underflowed from dividing by 0.
LEAST_WEIGHT = 1e-100


def linear_at(chunk: Chunk, position: Floats) -> Floats:
    """Return the linear predictor, given the coefficients followed by any absorbed effects."""
    size = chunk.rows.basis.size + chunk.rows.controls
    linear = chunk.rows.times(position[:size])
    return linear if chunk.levels is None else effects_at(position[size:], chunk.levels, linear)


@dataclass(frozen=True, eq=False)
class NewtonSystem:
    """The weighted least squares of one step.

    Attributes
    ----------
    design : Design
    gram : Blocks
    score : ndarray, shape (N,)
    value, size : float
        The loss, which is infinite at impossible means, and the sum of its terms' sizes.
    rows : tuple of ndarray, optional
        With absorbed effects, each row's score and working weight.
    """

    design: Design
    gram: Blocks
    score: Floats
    value: float
    size: float
    rows: tuple[Floats, Floats] | None

    @classmethod
    def of(
        cls, design: Design, loss: Deviance, position: Floats, *, observed: bool = False
    ) -> "NewtonSystem":
        """Return the system at a position, with the expected or the observed curvature."""
        rows = None
        if design.absorber is not None:
            rows = np.empty(design.sample.n), np.empty(design.sample.n)

        def sums(chunk: Chunk) -> tuple[Blocks, Floats, float, float]:
            linear, mean = loss.with_exposure(chunk, linear_at(chunk, position))
            # A trial step may be far too long. Its loss then tells the search to ignore the rest.
            with np.errstate(all="ignore"):
                terms = chunk.weights * loss.variance.loss(chunk.y, mean)
                value = terms.sum() if loss.variance.allows(mean).all() else np.inf
                score, weight = loss.derivatives_at(chunk, linear, mean, observed=observed)
                if rows is not None:
                    rows[0][chunk.where] = score
                    np.add(weight, LEAST_WEIGHT, out=rows[1][chunk.where])
                size = np.abs(terms).sum()
                return chunk.rows.gram(weight), chunk.rows.project(score), value, size

        with np.errstate(all="ignore"):
            gram, score, value, size = design.total(sums)
        return cls(design, gram, score, value, size, rows)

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


class FisherScoring:
    """Minimises a GLM's loss from a start whose means the family allows.

    A position holds the coefficients and then any absorbed effects.

    Attributes
    ----------
    start, position : ndarray
        Where the search began, and where it stands.
    lost : ndarray of bool, shape (N,)
        The columns that some step lacked, as the rows that set them apart had lost their weight.
    supported, identified : ndarray of bool, shape (N,)
        The allowed columns that are not collinear at the start, before and after absorbing.
    linked : ndarray of bool, shape (n,), optional
        The rows of the cells that absorbed levels link together, if there are others.
    tolerance : float
        The search ends when a step promises to lower the deviance by less than this.
    """

    def __init__(self, design: Design, loss: Deviance, start: Floats, allowed: Flags) -> None:
        self._design, self._loss, self.start, self.position = design, loss, start, start
        self.lost = np.zeros(design.size, dtype=bool)
        system = NewtonSystem.of(design, loss, start)
        plain = invert(design, system.gram, allowed)
        inverse = system.absorbed(plain)
        self.supported, self.identified = plain.kept, inverse.kept
        self.linked = linked_rows(design, inverse, plain)
        self._first_step = system.step(inverse)
        self._value, self._size = system.value, system.size

        def pearson(chunk: Chunk) -> tuple[Floats, Floats]:
            _, mean = loss.with_exposure(chunk, linear_at(chunk, start))
            weights = chunk.weights / loss.variance(mean)
            return weights @ (chunk.y - mean) ** 2, weights @ mean**2

        misfit, size = design.total(pearson)
        # The tolerance follows the units of y, and stays above what rounding alone leaves.
        dispersion = min(misfit / design.n, 1.0 if loss.has_zeros else np.inf)
        self.tolerance = float(_CONVERGED * dispersion + _ROUNDING**2 * size)

    def _move(self, loss: Deviance, steps: Iterable[Floats]) -> NewtonSystem | None:
        """Take the first step that does not raise the loss, and return the system there."""
        for step in steps:
            system = NewtonSystem.of(self._design, loss, self.position + step)
            if system.value <= self._value + _ROUNDING * self._size + self.tolerance:
                self.position = self.position + step
                self._value, self._size = system.value, system.size
                return system
            del system  # With absorbed effects it holds two numbers a row.
        return None

    def _steps(self, system: NewtonSystem, last: float) -> tuple[Floats, float, list[Floats]]:
        """Return scoring's step and gain, and Newton's step too if the gains fall slowly."""
        design, loss = self._design, self._loss
        plain = invert(design, system.gram, self.supported)
        inverse = system.absorbed(plain)
        self.lost |= self.identified & ~inverse.kept
        step, gain = system.step(inverse)
        # Away from the canonical link, scoring converges only linearly, and may circle.
        if loss.is_canonical or gain <= last / 10:
            return step, gain, []
        system = NewtonSystem.of(design, loss, self.position, observed=True)
        observed = system.definite_inverse(plain.kept, inverse)
        return step, gain, [] if observed is None else [system.step(observed)[0]]

    def solve(self, finished: Deviance) -> tuple[Floats, Blocks]:
        """Return the position at the minimum, and the curvature there of the ``finished`` loss."""
        loss, (step, gain) = self._loss, self._first_step
        newton: list[Floats] = []
        for _ in range(_MAX_ITERATIONS):
            last, halves = gain <= self.tolerance, (step / 2**k for k in range(_MAX_HALVINGS))
            if (system := self._move(finished if last else loss, chain(newton, halves))) is None:
                break
            if last:
                return self.position, system.gram
            step, gain, newton = self._steps(system, gain)
            del system
        if not gain <= self.tolerance / np.sqrt(_CONVERGED):
            raise ValueError(
                f"the {loss.name} fit did not converge. Try fewer cells, or a link that keeps the "
                "mean in its range"
            )
        return self.position, NewtonSystem.of(self._design, finished, self.position).gram
