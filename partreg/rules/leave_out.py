"""Predicting each row from the rest of its cell, without refitting."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from partreg.arrays import Floats, Integers
from partreg.fits.basis import Basis, cell_polynomials
from partreg.fits.matrices import inverse_roots
from partreg.fits.rows import cell_gram
from partreg.moments.cells import CellMoments, cell_moments
from partreg.moments.grouping import Grouping, batches
from partreg.parallel import chunks, in_order, run_all
from partreg.rules.base import TrainingSet

_NEGLIGIBLE = 1e-9


def leave_out_errors(training: TrainingSet, cell: Integers, cells: int) -> Floats:
    """Return each row's error under its cell's polynomial, fitted without the row or its cluster.

    Predictions are clipped as the default fit clips them. The error is NaN where the rest of the
    cell cannot support the polynomial.
    """
    y = training.adjusted_y
    moments = cell_moments(
        cell, cells, [*training.x, y] if training.degree else [y], training.weights
    )
    basis, coefficients = _orthonormal_fit(training, cell, moments)
    errors = np.empty(training.n)

    def fill(rows: Any) -> None:
        own, values = cell[rows], y[rows]
        index = own.astype(np.intp)
        root = 1.0 if training.weights is None else np.sqrt(training.weights[rows])
        columns = basis.values(training.x[:, rows], own) * root
        residual = root * (values - moments.mean[-1][index])
        for column, coefficient in zip(columns[1:], coefficients[1:], strict=True):
            residual -= column * coefficient[index]
        group = None
        if training.clusters is not None:
            group = pd.factorize(training.clusters[rows] * np.int64(cells) + index)[0]
        found = _without_own_unit(columns, residual, group) / root
        if training.degree:
            low, high = moments.low[-1][index], moments.high[-1][index]
            reach = (high - low) / 2
            found = np.clip(found, values - high - reach, values - low + reach)
        errors[rows] = found

    run_all(fill, _whole_clusters(training, basis.terms))
    return errors


def _whole_clusters(training: TrainingSet, terms: int) -> list[Any]:
    """Split the rows into chunks that part no cluster."""
    slices = chunks(training.n, width=8 * terms)
    if training.clusters is None or len(slices) == 1:
        return slices
    grouping = Grouping(training.clusters.astype(np.int32), training.cluster_count)
    order, starts = grouping.arrange(), grouping.starts
    return [order[starts[b.start] : starts[b.stop]] for b in batches(starts, slices[0].stop)]


def _without_own_unit(columns: Floats, residual: Floats, group: Integers | None) -> Floats:
    """Return the residuals of a fit on orthonormal columns, less each row's or group's pull."""
    with np.errstate(divide="ignore", invalid="ignore"):
        if group is None:
            rest = 1 - _dot(columns, columns)
            errors = residual / rest
        else:
            # The cluster's pull on its own fit, scaled up by its leverage in that direction. This
            # is exact for cell means and for clusters of one row.
            scores = np.array([_group_total(group, column * residual) for column in columns])
            pull = _dot(columns, scores)
            rest = 1 - np.nan_to_num(_group_total(group, pull * pull) / _dot(scores, scores))
            rest *= _group_total(group, columns[0] ** 2) < 1 - _NEGLIGIBLE
            errors = residual + pull / rest
    return np.where(rest > _NEGLIGIBLE, errors, np.nan)


def _group_total(group: Integers, values: Floats) -> Floats:
    return np.bincount(group, values)[group]


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ti,ti->i", left, right)


def _orthonormal_fit(
    training: TrainingSet, cell: Integers, moments: CellMoments
) -> tuple[Basis, Floats]:
    """Return each cell's orthonormal polynomials, 0 if redundant, and centred y's coefficients."""
    basis = cell_polynomials(moments, training.variables, training.degree)

    def products(rows: slice) -> Floats:
        own = cell[rows]
        centred = training.adjusted_y[rows] - moments.mean[-1].take(own)
        weights = np.ones(len(own)) if training.weights is None else training.weights[rows]
        columns = np.vstack([basis.values(training.x[:, rows], own), centred])
        return cell_gram(own, basis.cells, columns, weights)

    if training.degree:
        bordered = sum(in_order(products, chunks(training.n, basis.columns.size, basis.terms)))
    else:
        bordered = moments.weight[:, np.newaxis, np.newaxis] * np.diag([1.0, 0.0])
    gram, score = np.split(np.asarray(bordered)[:, :-1], [-1], axis=2)
    roots = inverse_roots(gram.copy(), _NEGLIGIBLE * np.einsum("kjj->kj", gram))[0]
    return replace(basis, pieces=roots), (roots @ score)[..., 0].T
