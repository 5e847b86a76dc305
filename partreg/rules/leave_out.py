"""Predicting each row from the rest of its cell, without refitting."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from partreg.arrays import Floats, Integers
from partreg.fits.basis import cell_polynomials
from partreg.fits.matrices import inverse_roots
from partreg.fits.rows import cell_gram
from partreg.moments.cells import CellMoments, cell_moments
from partreg.rules.base import TrainingSet

_NEGLIGIBLE = 1e-9


class Ladder:
    """Scores ever finer partitions of the same rows."""

    def __init__(self, training: TrainingSet) -> None:
        self._training, y = training, training.adjusted_y
        self._errors = y - np.average(y, weights=training.weights)

    def risk(self, cell: Integers, cells: int) -> float:
        """Return the mean squared leave-out error of the next rung."""
        finer = leave_out_errors(self._training, cell, cells)
        # A row that the rest of its cell cannot predict keeps its error from the rung before.
        np.copyto(self._errors, finer, where=~np.isnan(finer))
        return float(np.average(self._errors**2, weights=self._training.weights))


def settle(sizes: Integers, parameters: Integers, risks: Floats, rows: TrainingSet) -> int:
    """Return the middle rung of those whose risks are within sampling error of the least.

    The rung with the least risk varies too much from sample to sample to be a good choice.
    """
    least = int(np.argmin(risks))
    weights = rows.weights
    effective = rows.n if weights is None else rows.n / np.mean(weights * weights)
    # About the standard error of the difference between two rungs.
    noise = 3 * risks[least] * math.sqrt(parameters[least]) / effective
    if noise == 0:
        return least
    support = np.exp((risks[least] - risks) / noise)
    distance = np.abs(np.log(sizes) - np.average(np.log(sizes), weights=support))
    return int(np.argmin(np.where(support > math.exp(-4), distance, np.inf)))


def leave_out_errors(training: TrainingSet, cell: Integers, cells: int) -> Floats:
    """Return each row's error under its cell's polynomial, fitted without the row or its cluster.

    Predictions are clipped as the default fit clips them. The error is NaN where the rest of the
    cell cannot support the polynomial.
    """
    y = training.adjusted_y
    variables = [*training.x, y] if training.degree else [y]
    moments = cell_moments(cell, cells, variables, training.weights)
    root = np.ones(training.n) if training.weights is None else np.sqrt(training.weights)
    basis = _orthonormal_basis(training, cell, moments, root)
    index = cell.astype(np.intp)
    residual = root * (y - moments.mean[-1][index])
    for column in basis[1:]:
        residual -= column * _group_total(index, column * residual)
    with np.errstate(divide="ignore", invalid="ignore"):
        if training.clusters is None:
            rest = 1 - _dot(basis, basis)
            errors = residual / rest
        else:
            group = pd.factorize(training.clusters * np.int64(cells) + index)[0]
            # The cluster's pull on its own fit, scaled up by its leverage in that direction. This
            # is exact for cell means and for clusters of one row.
            scores = np.array([_group_total(group, column * residual) for column in basis])
            pull = _dot(basis, scores)
            rest = 1 - np.nan_to_num(_group_total(group, pull * pull) / _dot(scores, scores))
            rest *= _group_total(group, basis[0] ** 2) < 1 - _NEGLIGIBLE
            errors = residual + pull / rest
    errors = np.where(rest > _NEGLIGIBLE, errors / root, np.nan)
    if training.degree == 0:
        return errors
    low, high = moments.low[-1][index], moments.high[-1][index]
    return np.clip(errors, y - high - (high - low) / 2, y - low + (high - low) / 2)


def _group_total(group: Integers, values: Floats) -> Floats:
    return np.bincount(group, values)[group]


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ti,ti->i", left, right)


def _orthonormal_basis(
    training: TrainingSet, cell: Integers, moments: CellMoments, root: Floats
) -> Floats:
    """Return polynomials times ``root`` that are orthonormal in each cell, or 0 if redundant."""
    if training.degree == 0:
        return (root / np.sqrt(moments.weight).take(cell))[np.newaxis]
    basis = cell_polynomials(moments, training.variables, training.degree)
    gram = cell_gram(cell, basis.cells, basis.values(training.x, cell), root * root)
    roots = inverse_roots(gram, _NEGLIGIBLE * np.einsum("kjj->kj", gram))[0]
    return replace(basis, pieces=roots).values(training.x, cell) * root
