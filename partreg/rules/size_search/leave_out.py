"""Predicting each row from the rest of its cell, without refitting."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.moments.grouping import Grouping, batches
from partreg.core.solvers.basis import Basis, cell_polynomials
from partreg.core.solvers.matrices import inverse_roots
from partreg.core.solvers.rows import cell_gram
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import chunks, in_order, run_all
from partreg.rules.training import Training, TrainingSet

_NEGLIGIBLE = 1e-9

# Gives some rows' cells, and the number of cells, in each of several partitions.
Placing = Callable[[TrainingSet], Iterable[tuple[Integers, int]]]


@dataclass(frozen=True, eq=False)
class CellFit:
    """A polynomial fitted in each cell.

    Attributes
    ----------
    moments : CellMoments
        Their last variable is y.
    basis : Basis
        Each cell's orthonormal polynomials, which are 0 where redundant.
    coefficients : ndarray, shape (q, K)
        Those of centred y.
    """

    moments: CellMoments
    basis: Basis
    coefficients: Floats

    @classmethod
    def of(cls, rows: TrainingSet, cell: Integers, cells: int) -> "CellFit":
        """Fit in one partition."""
        return fit_cells(rows, lambda _: [(cell, cells)])[0]

    def leave_out(self, training: TrainingSet, cell: Integers, errors: Floats) -> float:
        """Write each row's error under its cell's fit without the row, or without its cluster.

        Return their weighted sum of squares. Predictions are clipped as the default fit clips
        them. A row that the rest of its cell cannot predict keeps the error that it has, which in
        a search is that of a coarser partition.
        """
        y, moments, basis = training.adjusted_y, self.moments, self.basis
        # A cluster is left out whole, but a row leaves its other copies behind.
        weights, sample = training.weights, training.data.sample
        single = None if weights is None else sample.each(weights)

        def fill(rows: Any) -> None:
            own, values = cell[rows], y[rows]
            index = own.astype(np.intp)
            root = 1.0 if single is None else np.sqrt(single[rows])
            columns = basis.values(training.x[:, rows], own) * root
            residual = root * (values - moments.mean[-1][index])
            for column, coefficient in zip(columns[1:], self.coefficients[1:], strict=True):
                residual -= column * coefficient[index]
            group = None
            if training.clusters is not None:
                group = pd.factorize(training.clusters[rows] * np.int64(basis.cells) + index)[0]
            spare = 1 - _dot(columns, columns)
            if group is not None and sample.counts is not None:
                copies = np.sqrt(sample.counts[rows])
                columns, residual, root = columns * copies, residual * copies, root * copies
            found = _without_own_unit(columns, residual, spare, group) / root
            if training.degree:
                low, high = moments.low[-1][index], moments.high[-1][index]
                reach = (high - low) / 2
                found = np.clip(found, values - high - reach, values - low + reach)
            errors[rows] = np.where(np.isnan(found), errors[rows], found)

        run_all(fill, _whole_clusters(training, basis.terms))
        if weights is None:
            return float(errors @ errors)
        return float(np.einsum("i,i,i", errors, errors, weights))


def fit_cells(training: Training, place: Placing) -> list[CellFit]:
    """Fit in each of several partitions, in the same one or two passes."""

    def summarise(rows: TrainingSet) -> tuple[CellMoments, ...]:
        variables = [*rows.x, rows.adjusted_y] if rows.degree else [rows.adjusted_y]
        return tuple(cell_moments(*cells, variables, rows.weights) for cells in place(rows))

    moments = training.total(summarise)
    bases = [cell_polynomials(each, training.variables, training.degree) for each in moments]

    def products(rows: TrainingSet) -> tuple[Floats, ...]:
        rungs = zip(place(rows), moments, bases, strict=True)
        return tuple(_products(rows, cell, each, basis) for (cell, _), each, basis in rungs)

    if training.degree:
        bordered = training.total(products)
    else:
        bordered = [np.multiply.outer(each.weight, np.diag([1.0, 0.0])) for each in moments]
    return list(map(_orthonormal, moments, bases, bordered))


def _products(training: TrainingSet, cell: Integers, moments: CellMoments, basis: Basis) -> Floats:
    """Return each cell's cross-products of its polynomials and centred y."""
    y = training.adjusted_y

    def products(rows: slice) -> Floats:
        own = cell[rows]
        weights = np.ones(len(own)) if training.weights is None else training.weights[rows]
        columns = [basis.values(training.x[:, rows], own), y[rows] - moments.mean[-1].take(own)]
        return cell_gram(own, basis.cells, np.vstack(columns), weights)

    return reduce(np.add, in_order(products, chunks(len(y), basis.columns.size, basis.terms)))


def _orthonormal(moments: CellMoments, basis: Basis, bordered: Floats) -> CellFit:
    gram, score = np.split(bordered[:, :-1], [-1], axis=2)
    roots = inverse_roots(gram.copy(), _NEGLIGIBLE * np.einsum("kjj->kj", gram))[0]
    return CellFit(moments, replace(basis, pieces=roots), (roots @ score)[..., 0].T)


def _whole_clusters(training: TrainingSet, terms: int) -> list[Any]:
    """Split the rows into chunks that part no cluster."""
    slices = chunks(len(training.y), width=8 * terms)
    if training.clusters is None or len(slices) == 1:
        return slices
    grouping = Grouping(training.clusters.astype(np.int32), training.cluster_count)
    order, starts = grouping.arrange(), grouping.starts
    return [order[starts[b.start] : starts[b.stop]] for b in batches(starts, slices[0].stop)]


def _without_own_unit(
    columns: Floats, residual: Floats, spare: Floats, group: Integers | None
) -> Floats:
    """Return the residuals of a fit on orthonormal columns, less each row's or group's pull.

    ``spare`` is 1 less each row's leverage.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        if group is None:
            rest, errors = spare, residual / spare
        else:
            # ``pull`` is how far a cluster moves its own fitted values. Dividing by 1 less its
            # leverage along that move undoes it: exactly for cell means and for single rows.
            scores = np.array([_group_total(group, column * residual) for column in columns])
            pull = _dot(columns, scores)
            rest = 1 - np.nan_to_num(_group_total(group, pull * pull) / _dot(scores, scores))
            rest *= np.minimum(1 - _group_total(group, columns[0] ** 2), spare) > _NEGLIGIBLE
            errors = residual + pull / rest
    return np.where(rest > _NEGLIGIBLE, errors, np.nan)


def _group_total(group: Integers, values: Floats) -> Floats:
    return np.bincount(group, values)[group]


def _dot(left: Floats, right: Floats) -> Floats:
    return np.einsum("ti,ti->i", left, right)
