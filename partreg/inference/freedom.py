"""Satterthwaite's degrees of freedom, for any linear function of one cell's coefficients.

An estimate is a sum over independent units with loadings a. Its estimated variance then behaves
as if it came from ``sum(a**2)**2 / sum(a**4)`` equal units, less those that the fit uses up. Both
sums are polynomials in the function's coefficients, so each cell stores them without its rows.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from partreg.arrays import Floats, Integers
from partreg.fits.base import Fit
from partreg.fits.basis import Basis
from partreg.fits.design import Chunk
from partreg.fits.matrices import block_sum
from partreg.fits.rows import cell_gram
from partreg.inference.units import Units, UnitSums, in_pieces, over_units, row_loadings

# A unit's loading on a distant spline is dropped below this correlation.
_NEGLIGIBLE = 0.03


def _has_fourth_moments(basis: Basis) -> bool:
    """Tell whether the fourth moments are few and well-conditioned enough to store."""
    return basis.terms <= 6 and int(basis.exponents.max()) <= 3


def _pair_products(values: Floats) -> Floats:
    """Return a row of ones, then the product of each pair of rows."""
    products = np.ones((1 + len(values) * (len(values) + 1) // 2, values.shape[1]))
    pairs = ((a, b) for a in range(len(values)) for b in range(a + 1))
    for row, (a, b) in enumerate(pairs, start=1):
        np.multiply(values[a], values[b], out=products[row])
    return products


def _power_sums(cell: Integers, cells: int, loadings: Floats) -> Floats:
    """Return each cell's second moments in row 0, and its fourth moments in the other rows."""
    products = _pair_products(loadings)
    return cell_gram(cell, cells, products, products[0])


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
        For single rows, the share of them that the fit leaves free. Clusters lose one unit.
    leverage : ndarray, shape (K, q, q), optional
        If given, ``sums`` describes only the cell's level. This gives any other function's
        variance over the level's, and its loadings are taken to be the level's plus a normal.
    """

    most: float
    sums: Floats | None = None
    spare: Floats | None = None
    leverage: Floats | None = None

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
        if self.leverage is None:
            twice = [1.0 + (a != b) for a in range(len(local)) for b in range(a + 1)]
            pairs = _pair_products(local)[1:].T * twice
            second = np.einsum("ia,ia->i", sums[:, 0, 1:], pairs)
            fourth = np.einsum("ia,ia->i", np.einsum("iab,ib->ia", sums[:, 1:, 1:], pairs), pairs)
        else:
            ratio = np.einsum(
                "ia,ai->i", np.einsum("iab,bi->ia", self.leverage[cell], local), local
            )
            level = np.minimum(local[0] ** 2 / np.maximum(ratio, 1e-300), 1)
            second, fourth = sums[:, 0, 1], sums[:, 1, 1] * (3 - 2 * level**2)
        return np.divide(second**2, fourth, out=np.ones(len(cell)), where=fourth > 0)


class FreedomBuilder:
    """Collects a fit's loadings into a ``Freedom``."""

    def __init__(self, fit: Fit) -> None:
        self.fit, self.basis = fit, fit.design.basis
        self.exact = _has_fourth_moments(self.basis)
        inverse = fit.inverse.curve_only
        columns = self.basis.columns
        self.own = inverse
        if self.basis.is_spline:
            spread = np.sqrt(np.diag(inverse))
            self.near = np.abs(inverse) > _NEGLIGIBLE * np.outer(spread, spread)
            self.own = inverse[columns[:, :, np.newaxis], columns[:, np.newaxis]]

    def from_rows(self, most: float) -> Freedom:
        """Return the degrees of freedom when every row is independent."""
        fit, design, cells = self.fit, self.fit.design, self.basis.cells

        def sums(chunk: Chunk) -> tuple[Floats]:
            loadings = row_loadings(chunk, fit.curvature(chunk))[np.newaxis]
            loadings = loadings * chunk.rows.local if self.exact else loadings
            return (_power_sums(chunk.rows.cell, cells, loadings),)

        count = design.moments.count
        if fit.is_plain_means:
            found = np.repeat(count.astype(np.float64), 4).reshape(cells, 2, 2)
        else:
            (found,) = design.total(sums)
            found = self._through_inverse(found) if self.exact else found
        fitted = fit.inverse.kept[: self.basis.size].sum()
        used = fitted / np.count_nonzero(count) if self.basis.is_spline else fit.inverse.cell_rank
        spare = 1 - used / np.maximum(count, 1) - (fit.rank - fitted) / design.sample.n
        return Freedom(most, found, spare, self._leverage())

    def _through_inverse(self, sums: Floats) -> Floats:
        """Turn moments of the rows of X into those of their effect on each cell's coefficients."""
        basis = self.basis
        target = source = np.flatnonzero(self.fit.design.moments.count)
        blocks = self.own[target]
        if basis.is_spline:
            columns = basis.columns[target]
            close = self.near[columns].any(axis=1)[:, columns].any(axis=2)
            target, source = (target[side] for side in np.nonzero(close))
            pairs = basis.columns[target][:, :, np.newaxis], basis.columns[source][:, np.newaxis]
            blocks = self.fit.inverse.curve_only[pairs]
        a, b = np.tril_indices(basis.terms)
        first, second = blocks[:, a], blocks[:, b]
        change = np.zeros((len(blocks), *sums.shape[1:]))
        change[:, 0, 0] = 1.0
        change[:, 1:, 1:] = (
            first[..., a] * second[..., b] + (a != b) * first[..., b] * second[..., a]
        )
        found = np.zeros_like(sums)
        np.add.at(found, target, change @ sums[source] @ change.mT)
        return found

    def _leverage(self) -> Floats | None:
        if self.exact:
            return None
        constant = self.basis.constant[self.basis.columns] / (
            self.basis.terms if self.basis.is_spline else 1
        )
        level = np.einsum("ka,kab,kb->k", constant, self.own, constant)
        return self.own / np.where(level > 0, level, 1.0)[:, np.newaxis, np.newaxis]

    def influence(self) -> sparse.csr_array:
        """Return the map from a cluster's loadings to its effect on each cell's coefficients."""
        basis = self.basis
        columns = basis.columns
        if not self.exact:
            owners = np.repeat(np.arange(basis.cells), basis.terms)
            entries = basis.constant[columns].ravel(), (columns.ravel(), owners)
            return sparse.csr_array(entries, shape=(basis.size, basis.cells))
        if basis.is_spline:
            return sparse.csr_array(self.fit.inverse.curve_only * self.near)[:, columns.ravel()]
        return block_sum(self.own, basis, basis.size)

    def cluster_sums(self, loadings: sparse.csr_array, influence: sparse.csr_array) -> Floats:
        """Return the moments of some clusters' effects."""
        width = self.basis.terms if self.exact else 1
        effects = (loadings[:, : self.basis.size] @ influence).tobsr((1, width))
        return _power_sums(effects.indices.astype(np.int32), self.basis.cells, effects.data[:, 0].T)

    def from_clusters(self, most: float, sums: Floats) -> Freedom:
        """Return the degrees of freedom, given the total of ``cluster_sums``."""
        return Freedom(most, sums, None, self._leverage())


def control_freedom(fit: Fit, units: Units, most: float) -> Floats:
    """Return the degrees of freedom of each control's coefficient."""
    inverse = fit.inverse
    influence = inverse.factor @ inverse.factor[fit.design.basis.size :].T
    if inverse.effects is not None:
        influence = np.vstack([influence, -inverse.effects @ influence])
    influence /= np.maximum(np.abs(influence).max(axis=0), 1e-300)

    def powers(sums: UnitSums) -> Floats:
        found = np.zeros((2, influence.shape[1]))
        for piece in in_pieces(sums.loadings.shape[0], influence.shape[1]):
            squares = (sums.loadings[piece] @ influence) ** 2
            found += squares.sum(axis=0), np.einsum("ij,ij->j", squares, squares)
        return found

    second, fourth = np.sum(list(over_units(fit, units, powers)), axis=0)
    return np.clip(second**2 / np.maximum(fourth, 1e-300) - 1, 1, most)
