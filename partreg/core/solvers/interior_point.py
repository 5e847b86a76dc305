"""Mehrotra's predictor-corrector method for the dual of quantile regression."""

from typing import Any

import numpy as np

from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.normal_equations import invert
from partreg.core.support.arrays import Floats

_MAX_ITERATIONS = 200
_GAP = 1e-11
_TO_BOUNDARY = 0.9995


class InteriorPoint:
    """Maximises ``r @ a`` over ``0 <= a <= weights`` with ``X.T @ a`` fixed.

    r holds the least-squares residuals. Each row has two positive primal values, a and the room
    above it, and two multipliers, the parts of its residual below and above the fit. The optimum
    is where the product of each value and its multiplier is 0.
    """

    def __init__(self, start: Fit, level: float) -> None:
        self.design, self.kept = start.design, start.inverse.kept
        residual = self.design.per_row(lambda chunk: chunk.y - start.linear(chunk))
        self.unit = float(np.average(np.abs(residual), weights=self.design.sample.counts))
        residual /= self.unit or 1.0
        self.multipliers = np.array([-residual, residual])
        self.multipliers.clip(0, None, out=self.multipliers)
        self.multipliers += 0.1
        weights = self.design.sample.weights
        self.values = np.outer(
            [1 - level, level], np.ones_like(residual) if weights is None else weights
        )
        # The predictor's change in a. All else is recomputed for each chunk, to save memory.
        self.predicted = residual
        self.coefficients = np.zeros(self.design.size)

    def solve(self) -> Floats:
        """Return the change from the least-squares coefficients."""
        gap = float(np.einsum("ij,ij", self.values, self.multipliers))
        for _ in range(_MAX_ITERATIONS):
            if gap <= _GAP * self.design.n or not self.unit:
                return self.coefficients * self.unit
            gap = self._advance(gap)
        raise ValueError("the quantile fit did not converge. Try fewer cells or controls")

    def _system(self, chunk: Chunk, target: float | None) -> tuple[Floats, Floats, Floats]:
        """Return the multipliers' aims, their ratios to the values, and the rows' weights."""
        values, multipliers = self.values[:, chunk.where], self.multipliers[:, chunk.where]
        ratios, aims = multipliers / values, -multipliers
        if target is not None:
            move = _both_ways(self.predicted[chunk.where])
            # Each copy has the target, so where the optimum is not unique the path is theirs too.
            total = target if chunk.counts is None else target * chunk.counts
            aims += (total + move * (multipliers + ratios * move)) / values
        return aims, ratios, 1 / (ratios[0] + ratios[1])

    def _changes(self, chunk: Chunk, target: float | None, step: Floats) -> tuple[Floats, Floats]:
        """Return the changes in the values and the multipliers that go with a step."""
        aims, ratios, weights = self._system(chunk, target)
        move = _both_ways(weights * (aims[0] - aims[1] - chunk.rows.times(step)))
        return move, aims - ratios * move

    def _reach(self, target: float | None, step: Floats) -> tuple[float, float, Floats]:
        """Return how far the values and the multipliers may go, and what that adds to the gap."""

        def measure(chunk: Chunk) -> tuple[list[Any], Floats]:
            values, multipliers = self.values[:, chunk.where], self.multipliers[:, chunk.where]
            move, change = self._changes(chunk, target, step)
            if target is None:
                self.predicted[chunk.where] = move[0]
            pairs = (move, multipliers), (values, change), (move, change)
            steepest = (move / values).min(), (change / multipliers).min()
            return [steepest], np.array([np.einsum("ij,ij", *pair) for pair in pairs])

        steepest, products = self.design.total(measure)
        primal, dual = _TO_BOUNDARY / np.maximum(-np.min(steepest, axis=0), _TO_BOUNDARY)
        return primal, dual, products @ [primal, dual, primal * dual]

    def _advance(self, gap: float) -> float:
        """Take one step, and return the new gap."""

        def system(chunk: Chunk, target: float | None = None) -> tuple[Any, ...]:
            aims, _, weights = self._system(chunk, target)
            score = chunk.rows.project(weights * (aims[0] - aims[1]))
            return (score, chunk.rows.gram(weights)) if target is None else (score,)

        score, gram = self.design.total(system)
        inverse = invert(self.design, gram, self.kept, collinear=1e-15)
        reached = gap + self._reach(None, inverse @ score)[2]
        target = float((reached / gap) ** 3 * gap / (2 * self.design.n))
        step = inverse @ self.design.total(lambda chunk: system(chunk, target))[0]
        primal, dual, _ = self._reach(target, step)

        def update(chunk: Chunk) -> tuple[float]:
            values, multipliers = self.values[:, chunk.where], self.multipliers[:, chunk.where]
            move, change = self._changes(chunk, target, step)
            values += primal * move
            multipliers += dual * change
            return (np.einsum("ij,ij", values, multipliers),)

        self.coefficients += dual * step
        return self.design.total(update)[0]


def _both_ways(move: Floats) -> Floats:
    """Return a change in a, and the opposite change in the room above it."""
    return np.array([move, -move])
