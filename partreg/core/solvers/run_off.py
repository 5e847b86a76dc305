"""The rows of a GLM that any combination of its columns and absorbed effects separates.

Rows are separated if some change in the coefficients moves each towards its bound of y, and moves
no other row (Albert and Anderson 1984). The search for the minimum follows such a change, so it
supplies both the suspects and a direction. What is left of that direction once the other rows
have been held still proves which suspects are separated, and which only have an extreme mean.
"""

import numpy as np

from partreg.core.solvers.design import Design
from partreg.core.solvers.deviance import Deviance
from partreg.core.solvers.normal_equations import absorb, invert, regress
from partreg.core.solvers.scoring import LEAST_WEIGHT, FisherScoring, linear_at
from partreg.core.support.arrays import Flags, Floats

# Shares of all the rows' curvature. Unless the search lost a column to rounding, it takes a
# separated row below the first. Rounding can stop it earlier, but well below the second.
_VANISHED = 1e-11
_SUSPECT = 1e-6
# However many rows there are, a suspect has less than this share of a typical one's curvature.
_SUSPECT_AMONG_MANY = 0.01
# A smaller share of the suspects' largest move is rounding.
_STILL = 1e-6


def separated_rows(design: Design, loss: Deviance, scoring: FisherScoring) -> Flags:
    """Find the rows whose means run off to a bound of y, given a finished search."""
    sample, mean = design.sample, np.array([design.mean_y])
    weights = np.ones(sample.n) if sample.weights is None else sample.weights
    bounded = loss.on_bound(sample.y) & (weights > 0)
    if not bounded.any():
        return bounded
    typical = (loss.response(loss.linear(mean), 1) ** 2 / loss.variance(mean))[0]
    curvature = design.per_row(lambda c: loss.derivatives(c, linear_at(c, scoring.position))[1])
    total = typical * weights.sum()
    if not scoring.lost.any() and not (bounded & (curvature < _VANISHED * total)).any():
        return np.zeros_like(bounded)
    limit = np.minimum(_SUSPECT * total, _SUSPECT_AMONG_MANY * typical * weights)
    moves = design.per_row(lambda chunk: linear_at(chunk, scoring.position - scoring.start))
    towards = np.where((sample.y > 0) != loss.is_reversed, 1.0, -1.0)
    found = _confirmed_separated(design, bounded & (curvature < limit), moves, towards)
    if found.any() or not scoring.lost.any():
        return found
    # A row that the direction barely moves can be far from its bound when the column is lost.
    return _confirmed_separated(design, bounded, moves, towards)


def _confirmed_separated(design: Design, suspects: Flags, moves: Floats, towards: Floats) -> Flags:
    """Return the suspects that move towards their bounds, once no other row moves at all."""
    weights = 1.0 if design.sample.weights is None else design.sample.weights
    while suspects.any():
        free = towards * _residuals(design, moves, np.where(suspects, 0.0, weights))
        still = _STILL * np.abs(moves[suspects]).max()
        if not (retreating := suspects & (free < -still)).any():
            return suspects & (free > still)
        suspects = suspects & ~retreating
    return suspects


def _residuals(design: Design, values: Floats, weights: Floats) -> Floats:
    """Return values less their regression on the design under weights, many of which are 0."""
    design = design.reweighted(weights)
    (gram,) = design.total(lambda chunk: (chunk.rows.gram(chunk.weights),))
    inverse = invert(design, gram)
    if design.absorber is not None:
        inverse = absorb(design, design.absorber.reweighted(weights + LEAST_WEIGHT), gram, inverse)
    position = np.concatenate(regress(design, inverse, lambda chunk: values[chunk.where]))
    return values - design.per_row(lambda chunk: linear_at(chunk, position))
