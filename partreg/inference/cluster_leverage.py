"""The CR2 correction: each cluster's residuals times (I - H) ** -1/2, for its block H of the hat.

No cluster's block is ever formed. A power series in H converges in a few terms unless one cluster
dominates some coefficient, and those few clusters are solved exactly in the space of coefficients.
"""

import numpy as np

from partreg.arrays import Flags, Floats, Integers
from partreg.fits.matrices import covariance_root
from partreg.fits.normal_equations import Inverse
from partreg.fits.rows import entry_matrix
from partreg.parallel import kernel, subroutine

_MAX_TERMS = 40
# Of the correction, which is itself small whenever the series is short.
_RELATIVE_ERROR = 1e-9
SATURATED = 1 - 1e-8


@subroutine(fastmath={"reassoc", "contract"})
def _apply_inverse(
    within: Floats, factor: Floats, touched: Integers, vector: Floats, work: Floats, out: Floats
) -> float:
    """Multiply a vector that is 0 off ``touched`` by the inverse, and return its squared norm."""
    terms = within.shape[1]
    for k in range(len(work)):
        work[k] = 0.0
    for column in touched:
        row, amount = factor[column], vector[column]
        for k in range(len(work)):
            work[k] += amount * row[k]
    size = 0.0
    for column in touched:
        row, total = factor[column], 0.0
        for k in range(len(work)):
            total += row[k] * work[k]
        cell = column // terms
        if cell < len(within):
            for j in range(terms):
                total += within[cell, column - cell * terms, j] * vector[cell * terms + j]
        out[column] = total
        size += total * vector[column]
    return size


@kernel(fastmath={"reassoc", "contract"})
def _series(
    starts: Integers,
    index: Integers,
    value: Floats,
    curvature: Floats,
    within: Floats,
    factor: Floats,
    score: Floats,
    unfinished: Flags,
) -> None:
    """Correct the scores in place, except in the clusters that it marks as unfinished."""
    size = len(factor)
    vector, image, work = np.zeros(size), np.zeros(size), np.empty(factor.shape[1])
    total, seen, columns = np.zeros(size), np.full(size, -1), np.empty(size, dtype=np.int64)
    term = np.empty(len(score))
    for g in range(len(starts) - 1):
        first, last, count = np.uint64(starts[g]), np.uint64(starts[g + 1]), 0
        noise = 0.0
        for i in range(first, last):
            noise += score[i] * score[i] / curvature[i] if curvature[i] > 0 else 0.0
            for a in range(len(index)):
                column = np.uint32(index[a, i])
                if seen[column] != g:
                    seen[column], columns[count] = g, column
                    count += 1
                vector[column] += value[a, i] * score[i]
        touched, coefficient, enough = columns[:count], 1.0, 0.0
        unfinished[g] = True
        for power in range(1, _MAX_TERMS):
            squared = _apply_inverse(within, factor, touched, vector, work, image)
            coefficient *= (power - 0.5) / power
            for column in touched:
                total[column] += coefficient * image[column]
                vector[column] = 0.0
            if power == 1:
                enough, previous = _RELATIVE_ERROR**2 * max(squared, 1e-6 * noise), squared
            # The terms shrink geometrically, so the last two tell how large the rest are.
            if squared <= enough or (power > 1 and squared**3 <= enough * previous**2):
                unfinished[g] = False
                break
            previous = squared
            _multiply(index, value, curvature, image, first, last, term)
            for i in range(first, last):
                for a in range(len(index)):
                    vector[np.uint32(index[a, i])] += value[a, i] * term[i]
        if not unfinished[g]:
            _multiply(index, value, curvature, total, first, last, term)
            for i in range(first, last):
                score[i] += term[i]
        for column in touched:
            total[column] = vector[column] = 0.0


@subroutine
def _multiply(
    index: Integers,
    value: Floats,
    curvature: Floats,
    coefficients: Floats,
    first: int,
    last: int,
    out: Floats,
) -> None:
    """Set ``out`` to ``curvature * (X @ coefficients)`` on a run of rows."""
    for i in range(first, last):
        out[i] = 0.0
    for a in range(len(index)):
        for i in range(first, last):
            out[i] += curvature[i] * value[a, i] * coefficients[np.uint32(index[a, i])]


def _exact(
    inverse: Inverse, index: Integers, value: Floats, curvature: Floats, score: Floats
) -> Floats:
    touched, renumbered = np.unique(index, return_inverse=True)
    rows = entry_matrix(renumbered.reshape(index.shape), value, len(touched))
    root = covariance_root(inverse.part(touched))
    gram = (rows.T @ rows.multiply(curvature[:, np.newaxis])).toarray()
    leverage, directions = np.linalg.eigh(root.T @ gram @ root)
    directions = root @ directions
    spare = np.sqrt(1 - np.clip(leverage, 0, SATURATED))
    # The residuals are 0 along a direction with leverage 1, which a pseudo-inverse leaves alone.
    gain = np.where(leverage < SATURATED, 1 / (spare * (1 + spare)), 0.0)
    return score + curvature * (rows @ (directions @ (gain * (directions.T @ (rows.T @ score)))))


def correct_for_leverage(
    inverse: Inverse,
    starts: Integers,
    index: Integers,
    value: Floats,
    curvature: Floats,
    score: Floats,
) -> None:
    """Correct, in place, the scores of rows that are in order of their clusters."""
    unfinished = np.empty(len(starts) - 1, dtype=bool)
    within = inverse.within[: 0 if inverse.basis.is_spline else None]
    factor = np.ascontiguousarray(inverse.factor)
    _series(starts, index, value, curvature, within, factor, score, unfinished)
    for cluster in np.flatnonzero(unfinished):
        own = slice(starts[cluster], starts[cluster + 1])
        score[own] = _exact(inverse, index[:, own], value[:, own], curvature[own], score[own])
