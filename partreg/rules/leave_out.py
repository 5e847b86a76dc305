"""Predicting each row from the rest of its cell, without refitting."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd

from partreg.arrays import Floats, Integers
from partreg.moments.cells import cell_moments
from partreg.rules.base import TrainingSet

_NEGLIGIBLE = 1e-9


def leave_out_errors(training: TrainingSet, cell: Integers, cells: int) -> Floats:
    """Return each row's error under its cell's polynomial, fitted without the row or its cluster.

    Predictions are clipped as the default fit clips them. The error is NaN where the rest of the
    cell cannot support the polynomial.
    """
    y = training.adjusted_y
    moments = cell_moments(cell, cells, [y], training.weights)
    index = cell.astype(np.intp)
    weights = np.ones(training.n) if training.weights is None else training.weights
    root = np.sqrt(weights)
    share = weights / moments.weight[index]
    residual = root * (y - moments.mean[0][index])
    basis = _orthonormal_basis(training, np.sqrt(share), _totals_within(index))
    for column in basis[1:]:
        residual -= column * _totals_within(index)(column * residual)
    with np.errstate(divide="ignore", invalid="ignore"):
        if training.clusters is None:
            rest = 1 - sum(column * column for column in basis)
            errors = residual / rest
        else:
            total = _totals_within(pd.factorize(training.clusters * np.int64(cells) + index)[0])
            # The cluster's pull on its own fit, scaled up by its leverage in that direction. This
            # is exact for cell means and for clusters of one row.
            scores = [total(column * residual) for column in basis]
            pull = np.einsum("ti,ti->i", basis, scores)
            leverage = np.nan_to_num(total(pull * pull) / sum(score * score for score in scores))
            rest = np.where(total(share) < 1 - _NEGLIGIBLE, 1 - leverage, 0.0)
            errors = residual + pull / rest
    errors = np.where(rest > _NEGLIGIBLE, errors / root, np.nan)
    if training.degree == 0:
        return errors
    low, high = moments.low[0][index], moments.high[0][index]
    return np.clip(errors, y - high - (high - low) / 2, y - low + (high - low) / 2)


def _totals_within(group: Integers) -> Callable[[Floats], Floats]:
    """Return a function that gives each row the sum of some values over its group."""
    return lambda values: np.bincount(group, values)[group]


def _orthonormal_basis(
    training: TrainingSet, constant: Floats, total: Callable[[Floats], Floats]
) -> list[Floats]:
    """Return weighted polynomials that are orthonormal in each cell, or 0 where redundant."""
    basis: dict[tuple[int, ...], Floats] = {(): constant}
    if training.degree == 0:
        return [constant]
    centred = [values - total(constant * constant * values) for values in training.x]
    for degree in range(1, training.degree + 1):
        for axes in combinations_with_replacement(range(len(centred)), degree):
            column = basis[axes[:-1]] * centred[axes[-1]]
            before = total(column * column)
            for earlier in basis.values():
                column -= earlier * total(earlier * column)
            after = total(column * column)
            basis[axes] = column / np.sqrt(np.where(after > _NEGLIGIBLE * before, after, np.inf))
    return list(basis.values())
