"""Satterthwaite's degrees of freedom, for any linear function of one cell's coefficients.

An estimate is a sum over independent units, rows or clusters, whose variances v would follow from
the design if rows were independent and alike. Its estimated variance behaves as if it came from
``sum(v)**2 / sum(v**2)`` equal units, less those that the fit uses up. Both sums are polynomials
in the function's coefficients, so each cell can store them without its rows.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.inference.skewness import NEARLY_NORMAL
from partreg.core.inference.units import Batch, Clustering, total_over_units
from partreg.core.solvers.absorber import effects_at
from partreg.core.solvers.base import Fit
from partreg.core.solvers.basis import Basis
from partreg.core.solvers.design import Chunk
from partreg.core.solvers.rows import cell_gram
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import in_pieces, serial_blas

# A unit's loading on a distant spline is dropped below this correlation.
_NEGLIGIBLE = 0.03
# With this many rows for each coefficient, leverages and degrees of freedom hardly matter.
AMPLE_ROWS = 800


def _has_fourth_moments(basis: Basis) -> bool:
    """Tell whether the fourth moments are few and well-conditioned enough to store."""
    return basis.terms <= 6 and int(basis.exponents.max()) <= 3


def _is_ample(fit: Fit) -> bool:
    """Tell whether every cell has so many rows, none far out, that t is all but normal anyway."""
    moments = fit.design.moments
    used = moments.count > 0
    if fit.design.smaller_arm[used].min() < AMPLE_ROWS or fit.design.data.is_weighted:
        return False
    extent = (moments.high - moments.low)[:-1, used]
    variance = moments.squares[:-1, used] / moments.count[used]
    return fit.loss.is_quadratic and bool((extent**2 <= 50 * variance).all())


def spare_events(fit: Fit) -> Floats:
    """Return each cell's events beyond its number of slopes, or infinity if those do not matter.

    A GLM's slope places its events along x, so its robust variance comes from those few rows.
    """
    basis = fit.design.basis
    has_slopes = basis.terms > fit.design.n_terms and not basis.is_spline
    if not has_slopes or (events := fit.loss.events(fit.design.moments)) is None:
        return np.full(basis.cells, np.inf)
    slopes = fit.inverse.cell_rank - fit.design.n_terms
    return np.where(slopes > 0, (events - slopes).round(6), np.inf)


def _pair_products(values: Floats) -> Floats:
    """Return the product of each pair of rows."""
    products = np.empty((len(values) * (len(values) + 1) // 2, values.shape[1]))
    pairs = ((a, b) for a in range(len(values)) for b in range(a + 1))
    for row, (a, b) in enumerate(pairs):
        np.multiply(values[a], values[b], out=products[row])
    return products


def _power_sums(cell: Integers, cells: int, squares: Floats, copies: Any = None) -> Floats:
    """Return each cell's sums of squares in row 0, and of their products in the other rows."""
    bordered = np.concatenate([np.ones((1, len(cell))), squares])
    copies = bordered[0].copy() if copies is None else copies
    return cell_gram(cell, cells, np.ascontiguousarray(bordered), copies)


def _row_variances(fit: Fit, chunk: Chunk) -> Floats:
    """Return the variance of each row's score, if y varied as the fit assumes."""
    return chunk.each(chunk.weights) * fit.curvature(chunk)


@dataclass(frozen=True, eq=False)
class Freedom:
    """What the degrees of freedom of any estimate in any cell follow from.

    Attributes
    ----------
    most : float
        The degrees of freedom of the whole fit.
    sums : ndarray, shape (K, r, r), optional
        Second and fourth moments of the loadings. Without them, every estimate has ``most``.
    spare : ndarray, shape (K,), optional
        The share of the units that the fit, or the strata, leave free. Otherwise one is lost.
    leverage : ndarray, shape (K, q, q), optional
        If given, ``sums`` describes only the cell's level. This gives any other function's
        variance over the level's. A unit's weight in that function is then modelled as its weight
        in the level, plus a normal term that makes up the extra variance.
    constant : ndarray, shape (q,), optional
        With ``leverage``, a cell's coefficients for the function that is 1 everywhere.
    """

    most: float
    sums: Floats | None = None
    spare: Floats | None = None
    leverage: Floats | None = None
    constant: Floats | None = None

    def of(self, cell: Integers, local: Floats) -> Floats:
        """Return the degrees of freedom of ``local[:, i] @ coefficients`` in each ``cell[i]``."""
        if self.sums is None:
            return np.full(len(cell), self.most)
        local = local / np.maximum(np.abs(local).max(axis=0), 1e-300)
        units = np.empty(len(cell))
        for piece in in_pieces(len(cell), max(self.sums[0].size, len(local) ** 2)):
            units[piece] = self._effective_units(
                self.sums[cell[piece]], cell[piece], local[:, piece]
            )
        return np.clip(units - 1 if self.spare is None else units * self.spare[cell], 1, self.most)

    def _effective_units(self, sums: Floats, cell: Integers, local: Floats) -> Floats:
        if self.leverage is None or self.constant is None:
            twice = [1.0 + (a != b) for a in range(len(local)) for b in range(a + 1)]
            pairs = _pair_products(local).T * twice
            second = np.einsum("ia,ia->i", sums[:, 0, 1:], pairs)
            fourth = np.einsum("ia,ia->i", np.einsum("iab,ib->ia", sums[:, 1:, 1:], pairs), pairs)
        else:
            pushed = np.einsum("iab,bi->ia", self.leverage[cell], local)
            ratio = np.einsum("ia,ai->i", pushed, local)
            height = self.constant @ local
            level = np.minimum(height**2 / np.maximum(ratio, 1e-300), 1)
            second, fourth = sums[:, 0, 1], sums[:, 1, 1] * (3 - 2 * level**2)
        return np.divide(second**2, fourth, out=np.ones(len(cell)), where=fourth > 0)


class FreedomBuilder:
    """Collects what a fit's units contribute to each cell into a ``Freedom``."""

    def __init__(self, fit: Fit, *, clustered: bool) -> None:
        self.fit, self.basis = fit, fit.design.basis
        self.exact = _has_fourth_moments(self.basis) and (clustered or not _is_ample(fit))

    def _squares(self, chunk: Chunk) -> Floats:
        return _pair_products(chunk.rows.local) if self.exact else np.ones((1, len(chunk.y)))

    def _inverse_between(self, target: Integers, source: Integers) -> Floats:
        inverse, columns = self.fit.inverse.curve_only, self.basis.columns
        if not self.basis.is_spline:
            return inverse[target]
        return inverse[columns[target][:, :, np.newaxis], columns[source][:, np.newaxis]]

    @cached_property
    def _spillover(self) -> tuple[Integers, Integers, Floats]:
        """Pairs of cells, and the map from one's squares to squared effects on the other."""
        basis, inverse = self.basis, self.fit.inverse.curve_only
        target = source = np.flatnonzero(self.fit.design.moments.count)
        if not self.exact:
            return target, source, np.ones((len(target), 1, 1))
        if basis.is_spline:
            spread, columns = np.sqrt(np.diag(inverse)), basis.columns[target]
            near = np.abs(inverse) > _NEGLIGIBLE * np.outer(spread, spread)
            close = near[columns].any(axis=1)[:, columns].any(axis=2)
            target, source = (target[side] for side in np.nonzero(close))
        blocks, (a, b) = self._inverse_between(target, source), np.tril_indices(basis.terms)
        first, second = blocks[:, a], blocks[:, b]
        change = first[..., a] * second[..., b] + (a != b) * first[..., b] * second[..., a]
        return target, source, change

    def _normal_model(self) -> tuple[Floats | None, Floats | None]:
        if self.exact:
            return None, None
        cells = np.arange(self.basis.cells)
        own, level = self._inverse_between(cells, cells), self.basis.at_centers()
        variance = np.einsum("ak,kab,bk->k", level, own, level)
        leverage = own / np.where(variance > 0, variance, 1.0)[:, np.newaxis, np.newaxis]
        return leverage, self.basis.constant[self.basis.columns[0]]

    @cached_property
    def _only_counts(self) -> bool:
        """Whether every row of a cell adds the same, so that no pass is needed."""
        fit = self.fit
        alike = not fit.design.data.is_weighted and fit.loss.is_quadratic
        return alike and (self.basis.terms == 1 or not self.exact)

    def row_sums(self, chunk: Chunk, curvature: Floats) -> Any:
        """Return the moments of some independent rows' variances, to be added up."""
        if self._only_counts:
            return 0
        squares = self._squares(chunk) * (chunk.each(chunk.weights) * chunk.each(curvature))
        return _power_sums(chunk.rows.cell, self.basis.cells, squares, chunk.counts)

    def from_rows(self, most: float, own: Any = None) -> Freedom:
        """Return the degrees of freedom of independent rows, given any ``row_sums``."""
        fit, design, cells = self.fit, self.fit.design, self.basis.cells
        count = design.moments.count
        if self._only_counts:
            found = np.repeat(count.astype(np.float64), 4).reshape(cells, 2, 2)
        else:
            if own is None:
                (own,) = design.total(lambda chunk: (self.row_sums(chunk, fit.curvature(chunk)),))
            target, source, change = self._spillover
            bordered, found = np.pad(change, ((0, 0), (1, 0), (1, 0))), np.zeros_like(own)
            bordered[:, 0, 0] = 1.0
            np.add.at(found, target, bordered @ own[source] @ bordered.mT)
        fitted = fit.inverse.kept[: self.basis.size].sum()
        used = fitted / np.count_nonzero(count) if self.basis.is_spline else fit.inverse.cell_rank
        spare = 1 - used / np.maximum(count, 1) - (fit.rank - fitted) / design.n
        scarcity = np.maximum(1 / np.maximum(spare_events(fit), 1) - NEARLY_NORMAL, 0)
        spare /= 1 + np.maximum(spare, 0) * count * scarcity
        return Freedom(most, found, spare, *self._normal_model())

    @cached_property
    def _spillover_matrix(self) -> sparse.csr_array:
        target, source, change = self._spillover
        starts = np.searchsorted(target, np.arange(self.basis.cells + 1))
        shape = (self.basis.cells * change.shape[1],) * 2
        return sparse.bsr_array((change, source, starts), shape=shape).T.tocsr()

    @cached_property
    def _spillover_rows(self) -> Any:
        """The transpose of that matrix, which is dense if a spline ties most cells together."""
        matrix = self._spillover_matrix
        return matrix.T.toarray() if 10 * matrix.nnz > matrix.shape[0] ** 2 else matrix.T

    def cluster_sums(self, batch: Batch) -> Floats:
        """Return the moments of some clusters' variances."""
        chunk, spillover = batch.chunk, self._spillover_matrix
        squares = self._squares(chunk)
        index = chunk.rows.cell * len(squares) + np.arange(len(squares), dtype=np.int32)[:, None]
        own = batch.sums(index, squares, _row_variances(self.fit, chunk), spillover.shape[0])
        if 4 * own.nnz > own.shape[0] * own.shape[1]:
            dense = self._spillover_rows @ own.toarray().T
            dense = dense.reshape(self.basis.cells, len(squares), -1)
            bordered = np.concatenate([np.ones_like(dense[:, :1]), dense], axis=1)
            return bordered @ bordered.mT
        effects = (own @ spillover).tobsr((1, len(squares)))
        return _power_sums(effects.indices.astype(np.int32), self.basis.cells, effects.data[:, 0].T)

    def from_clusters(self, most: float, sums: Floats, spare: Floats | None = None) -> Freedom:
        """Return the degrees of freedom, given the total of ``cluster_sums``."""
        return Freedom(most, sums, spare, *self._normal_model())


@serial_blas
def control_freedom(fit: Fit, freedom: Freedom) -> Floats:
    """Return the degrees of freedom of each control's coefficient."""
    if freedom.sums is None or not len(fit.design.controls):
        return np.full(len(fit.design.controls), freedom.most)
    factor = fit.inverse.factor
    written = fit.design.controls.as_written(factor[fit.design.basis.size :])
    return combination_freedom(fit, freedom.most, written @ factor.T)


def combination_freedom(fit: Fit, most: float, influences: Floats) -> Floats:
    """Return the degrees of freedom of combinations of coefficients, given as ``c @ inverse``."""
    clusters = Clustering.ways_of(fit.design.data)
    inverse, units = fit.inverse, min(clusters, key=lambda way: way.count, default=None)
    influences = influences / np.maximum(np.abs(influences).max(axis=1, keepdims=True), 1e-300)

    def powers(some: slice) -> Floats:
        own, projection = influences[some], inverse.projection
        absorbed = [] if projection is None else [-projection.effects_of(row) for row in own]

        def of_batch(batch: Batch) -> tuple[Floats]:
            chunk, found = batch.chunk, np.zeros((2, len(own)))
            variances, starts = _row_variances(fit, chunk), batch.starts[:-1]
            starts = starts[np.diff(batch.starts) > 0]
            for column, influence in enumerate(own):
                loadings = chunk.rows.times(influence)
                if chunk.levels is not None:
                    effects_at(absorbed[column], chunk.levels, loadings)
                squares = variances * loadings**2
                squares = np.add.reduceat(squares, starts) if clusters else squares
                each = squares if clusters else chunk.each(squares)
                found[:, column] = squares.sum(), (squares * each).sum()
            return (found,)

        return total_over_units(fit, units, of_batch)[0]

    levels = 0 if fit.effects is None else len(fit.effects)
    second, fourth = np.hstack([powers(some) for some in in_pieces(len(influences), levels)])
    return np.clip(second**2 / np.maximum(fourth, 1e-300) - 1, 1, most)
