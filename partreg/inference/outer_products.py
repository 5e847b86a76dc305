"""The meat of clustered and HAC errors: sums of products of units' scores."""

from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from partreg.arrays import Floats, Integers
from partreg.fits.base import Fit
from partreg.fits.basis import TooLargeError
from partreg.fits.matrices import MAX_DENSE
from partreg.parallel import chunks, in_order, in_pieces, kernel

# Up to this many parameters, each thread can have a dense table of their products.
_SMALL_TABLE = 2000


@kernel
def _lagged(
    starts: Integers, columns: Integers, values: Floats, lead: int, lags: int, table: Floats
) -> None:
    """Add the products of each period from ``lead`` on with earlier ones, and half with itself."""
    period = np.empty(len(values))
    for t in range(len(starts) - 1):
        for k in range(starts[t], starts[t + 1]):
            period[k] = t
    for t in range(lead, len(starts) - 1):
        earliest, first, last = (
            np.uint64(starts[max(t - lags, 0)]),
            np.uint64(starts[t]),
            np.uint64(starts[t + 1]),
        )
        for own in range(first, last):
            row, step, beyond = table[columns[own]], values[own] / (lags + 1), t - lags - 1.0
            for k in range(earliest, first):
                row[np.uint32(columns[k])] += step * (period[k] - beyond) * values[k]
            for k in range(first, last):
                row[np.uint32(columns[k])] += values[own] * values[k] / 2


def _lagged_products(scores: sparse.csr_array, lags: int) -> Floats:
    size = scores.shape[1]

    def product(piece: slice) -> Floats:
        first, table = max(piece.start - lags, 0), np.zeros((size, size))
        run = scores[first : piece.stop]
        starts, columns = run.indptr.astype(np.int64), run.indices.astype(np.int32)
        _lagged(starts, columns, run.data, piece.start - first, lags, table)
        return table

    half = reduce(np.add, in_order(product, chunks(scores.shape[0], size**2 // 8)))
    return half + half.T


def _net_of_effects(fit: Fit, sums: sparse.csr_array) -> sparse.csr_array | Floats:
    """Return sums over the columns that were really fitted, with absorbed effects taken out."""
    if fit.inverse.effects is None:
        return sums
    size = fit.design.size
    return sums[:, :size] - sums[:, size:] @ fit.inverse.effects


def outer_products(fit: Fit, scores: sparse.csr_array, lags: int = 0) -> Any:
    """Return the sum of products of the units' scores, with Bartlett weights up to ``lags``."""
    units, size = scores.shape[0], fit.design.size
    reach = np.minimum(np.diff(scores.indptr) * (2.0 * lags + 1), size) @ np.diff(scores.indptr)
    if min(reach, size**2) > MAX_DENSE**2:
        raise TooLargeError(
            f"clustered or HAC errors for {size:,} parameters need {8e-9 * size**2:.1f} GB, and "
            f"the limit is {MAX_DENSE:,} parameters. Use fewer cells"
        )
    dense = fit.effects is not None or 30 * reach > units * size**2
    if lags and not dense and size <= _SMALL_TABLE:
        return _lagged_products(scores, lags)
    lags, bandwidth = min(lags, units - 1), lags + 1

    def product(piece: slice) -> Any:
        own = around = scores[piece]
        if lags:
            first, last = max(piece.start - lags, 0), min(piece.stop + lags, units)
            steps = np.arange(-lags, lags + 1)
            shape = (own.shape[0], last - first)
            diagonals = np.broadcast_to(
                1 - np.abs(steps[:, None]) / bandwidth, (len(steps), shape[1])
            )
            bartlett = sparse.dia_array((diagonals, steps + piece.start - first), shape=shape)
            around = bartlett.tocsr() @ scores[first:last]
        if not dense:
            return own.T @ around
        left = _dense(_net_of_effects(fit, own))
        return left.T @ (_dense(_net_of_effects(fit, around)) if lags else left)

    return sum(in_order(product, in_pieces(units, max(size * dense, 2 * lags + 1))))


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
