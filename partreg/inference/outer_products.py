"""The meat of clustered and HAC errors: sums of products of units' scores."""

from typing import Any

import numpy as np
from scipy import sparse

from partreg.solvers.base import Fit
from partreg.solvers.basis import TooLargeError
from partreg.solvers.matrices import MAX_DENSE
from partreg.support.arrays import Floats, Integers
from partreg.support.parallel import in_order, in_pieces, kernel

# Up to this many parameters, each thread can have a dense table of their products.
SMALL_TABLE = 2000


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


def _net_of_effects(fit: Fit, sums: sparse.csr_array) -> sparse.csr_array | Floats:
    """Return sums over the columns that were really fitted, with absorbed effects taken out."""
    if fit.inverse.effects is None:
        return sums
    size = fit.design.size
    return sums[:, :size] - sums[:, size:] @ fit.inverse.effects


def _is_dense(fit: Fit, scores: sparse.csr_array, lags: int, runs: int = 1) -> bool:
    """Tell whether dense products are quicker, and refuse those of too many parameters."""
    entries, size = np.diff(scores.indptr), fit.design.size
    reach = np.minimum(entries * (2.0 * lags + 1), size) @ entries
    if min(reach * runs, size**2) > MAX_DENSE**2:
        raise TooLargeError(
            f"clustered or HAC errors for {size:,} parameters need {8e-9 * size**2:.1f} GB, and "
            f"the limit is {MAX_DENSE:,} parameters. Use fewer cells"
        )
    return bool(fit.effects is not None or 30 * reach > len(entries) * size**2)


def outer_products(fit: Fit, scores: sparse.csr_array) -> Any:
    """Return the sum of each unit's products of scores."""
    if not _is_dense(fit, scores, 0):
        return scores.T @ scores

    def product(piece: slice) -> Floats:
        own = _dense(_net_of_effects(fit, scores[piece]))
        return own.T @ own

    return sum(in_order(product, in_pieces(scores.shape[0], fit.design.size)))


def lagged_products(fit: Fit, scores: sparse.csr_array, lead: int, lags: int, runs: int) -> Any:
    """Return half of what one of several runs of periods adds to Newey and West's meat.

    The other half is its transpose. The first ``lead`` periods come before the run.
    """
    size, dense = fit.design.size, _is_dense(fit, scores, lags, runs)
    if not dense and size <= SMALL_TABLE:
        table = np.zeros((size, size))
        starts, columns = scores.indptr.astype(np.int64), scores.indices.astype(np.int32)
        _lagged(starts, columns, scores.data, lead, lags, table)
        return table
    steps = np.arange(min(lags + 1, scores.shape[0]))
    weights = np.where(steps, 1 - steps / (lags + 1), 0.5)[:, np.newaxis]

    def product(piece: slice) -> Any:
        start, stop = lead + piece.start, lead + piece.stop
        first = max(start - lags, 0)
        diagonals = np.broadcast_to(weights, (len(steps), stop - first))
        shape = (stop - start, stop - first)
        bartlett = sparse.dia_array((diagonals, start - first - steps), shape=shape)
        own, before = scores[start:stop], bartlett.tocsr() @ scores[first:stop]
        if not dense:
            return own.T @ before
        return _dense(_net_of_effects(fit, own)).T @ _dense(_net_of_effects(fit, before))

    return sum(in_order(product, in_pieces(scores.shape[0] - lead, max(size * dense, lags + 1))))


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
