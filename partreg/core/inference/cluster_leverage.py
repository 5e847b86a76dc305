"""The CR2 correction: each cluster's residuals times (I - H) ** -1/2, for its block H of the hat.

No cluster's block is ever formed. A power series in H converges in a few terms unless one cluster
dominates some coefficient, and those few clusters are solved exactly in the space of coefficients.
"""

import numpy as np

from partreg.core.inference.runs import add_rows, fixed_entries, list_columns, multiply_rows
from partreg.core.solvers.matrices import covariance_root
from partreg.core.solvers.normal_equations import Inverse
from partreg.core.solvers.rows import entry_matrix
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel, subroutine

_MAX_TERMS = 40
# Of a cluster's effect on the coefficients.
_RELATIVE_ERROR = 1e-9
SATURATED = 1 - 1e-8
# Rows padded to a multiple of this leave no remainder for slow, scalar instructions.
_VECTOR = 16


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
        if column < len(within) * terms:
            cell = column // np.uint32(terms)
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
    fixed: Flags,
    curvature: Floats,
    within: Floats,
    factor: Floats,
    score: Floats,
    unfinished: Flags,
) -> None:
    """Correct the scores in place, and clear ``unfinished``, where the series converges."""
    size = len(factor)
    vector, image, work = np.zeros(size), np.zeros(size), np.empty(factor.shape[1])
    total, term = np.zeros(size), np.empty(len(score))
    seen, columns = np.zeros(size, dtype=np.int64), np.empty(size + 1, dtype=np.uint32)
    for g in range(len(starts) - 1):
        first, last, noise = np.uint64(starts[g]), np.uint64(starts[g + 1]), 0.0
        for i in range(first, last):
            noise += score[i] * score[i] / curvature[i] if curvature[i] > 0 else 0.0
            term[i] = score[i]
        touched = columns[: list_columns(index, fixed, first, last, seen, columns)]
        coefficient, enough, previous = 1.0, 0.0, 0.0
        for power in range(1, _MAX_TERMS):
            add_rows(index, value, fixed, first, last, term, vector)
            squared = _apply_inverse(within, factor, touched, vector, work, image)
            coefficient *= (power - 0.5) / power
            for column in touched:
                total[column] += coefficient * image[column]
                vector[column] = 0.0
            if power == 1:
                enough = _RELATIVE_ERROR**2 * max(squared, 1e-6 * noise)
            # The terms shrink geometrically, so the last two tell how large the rest are.
            rest = squared * (coefficient * squared / previous) ** 2 if power > 1 else squared
            finished = rest <= enough or squared <= enough
            multiply_rows(index, value, fixed, first, last, total if finished else image, term)
            for i in range(first, last):
                term[i] *= curvature[i]
            if finished:
                for i in range(first, last):
                    score[i] += term[i]
                unfinished[g] = False
                break
            previous = squared
        for column in touched:
            total[column] = 0.0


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
    unfinished = np.ones(len(starts) - 1, dtype=bool)
    within = inverse.within[: 0 if inverse.basis.is_spline else None]
    factor = np.ascontiguousarray(inverse.factor)
    if factor.shape[1] > _VECTOR:
        factor = np.pad(factor, ((0, 0), (0, -factor.shape[1] % _VECTOR)))
    _series(
        starts, index, value, fixed_entries(index), curvature, within, factor, score, unfinished
    )
    for cluster in np.flatnonzero(unfinished):
        own = slice(starts[cluster], starts[cluster + 1])
        score[own] = _exact(inverse, index[:, own], value[:, own], curvature[own], score[own])
