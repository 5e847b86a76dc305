"""The meat of clustered and HAC errors: sums of products of units' scores."""

from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.solvers.base import Fit
from partreg.core.solvers.basis import TooLargeError
from partreg.core.solvers.matrices import MAX_DENSE
from partreg.core.solvers.projection import Partialling
from partreg.core.solvers.tables import DENSE_SPEEDUP, Table, compressed, dense
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import in_order, in_pieces, kernel

# Products go in a dense table if it has up to this many entries, or this many for each row.
_SMALL_TABLE = 2000**2
_ENTRIES_A_ROW = 8
# About how many entries of a row are updated in the time of one that is looked up.
_LANES = 4


@kernel
def _lagged(
    starts: Integers, columns: Integers, values: Floats, lead: int, lags: int, table: Floats
) -> None:
    """Add the products of each period from ``lead`` on with earlier ones, and half with itself."""
    period, window = np.empty(len(values)), np.zeros(len(table))
    for t in range(len(starts) - 1):
        for k in range(starts[t], starts[t + 1]):
            period[k] = t
    for t in range(lead, len(starts) - 1):
        earliest = np.uint64(starts[max(t - lags, 0)])
        first, last, beyond = np.uint64(starts[t]), np.uint64(starts[t + 1]), t - lags - 1.0
        entries, reached = starts[t + 1] - starts[t], starts[t + 1] - starts[max(t - lags, 0)]
        # Summing the earlier periods first costs a pass along a row, but in vector instructions.
        summed = (entries + 1) * len(table) < _LANES * (entries - 1) * reached
        for own in range(first, first + np.uint64(1) if summed else last):
            row, value = (window, 1.0) if summed else (table[columns[own]], values[own])
            step = value / (lags + 1)
            for k in range(earliest, first):
                row[np.uint32(columns[k])] += step * (period[k] - beyond) * values[k]
            for k in range(first, last):
                row[np.uint32(columns[k])] += value * values[k] / 2
        if summed:
            for own in range(first, last):
                row, value = table[columns[own]], values[own]
                for j in range(len(window)):
                    row[j] += value * window[j]
            for j in range(len(window)):
                window[j] = 0.0


def _layout(
    fit: Fit, partialling: Partialling | None, scores: sparse.csr_array, lags: int, runs: int = 1
) -> tuple[bool, int]:
    """Return whether dense products are quicker, and a unit's width. Refuse too many parameters."""
    size = fit.design.size
    entries = np.diff(scores.indptr) if partialling is None else partialling.entries(scores)
    reach = np.minimum(entries * (2.0 * lags + 1), size) @ entries
    if min(reach * runs, size**2) > MAX_DENSE**2:
        raise TooLargeError(
            f"clustered or HAC errors for {size:,} parameters need {8e-9 * size**2:.1f} GB, and "
            f"the limit is {MAX_DENSE:,} parameters. Use fewer cells"
        )
    # However many the lags, an entry costs no more than one pass along its row.
    work = min(reach, entries.sum() * size / _LANES) if lags else reach
    is_dense = DENSE_SPEEDUP * work > len(entries) * size**2
    is_dense = bool(is_dense or (partialling is not None and not partialling.is_narrow))
    return is_dense, int(max(size * is_dense, entries.sum() // max(len(entries), 1)))


def _factors(partialling: Partialling | None, scores: sparse.csr_array, is_dense: bool) -> Table:
    """Return the scores in the form in which they are multiplied."""
    if partialling is not None:
        scores = partialling.demeaned(scores)
        if not partialling.is_narrow:
            return partialling.net(scores)
    return dense(scores) if is_dense else scores


def net_of_effects(partialling: Partialling | None, products: Table) -> Table:
    """Return the meat of the fitted columns, given the total of the products below."""
    if partialling is None or not partialling.is_narrow:
        return products
    return partialling.net(partialling.net(dense(products)).T).T


def outer_products(fit: Fit, partialling: Partialling | None, scores: sparse.csr_array) -> Any:
    """Return the sum of each unit's products of scores."""
    is_dense, width = _layout(fit, partialling, scores, 0)
    pieces = in_pieces(scores.shape[0], width)

    def product(piece: slice) -> Any:
        own = _factors(partialling, scores if len(pieces) == 1 else scores[piece], is_dense)
        return own.T @ own

    if partialling is None and not is_dense:
        return scores.T @ scores
    return sum(in_order(product, pieces))


def lagged_products(
    fit: Fit,
    partialling: Partialling | None,
    scores: sparse.csr_array,
    lead: int,
    lags: int,
    runs: int,
    total: Any,
) -> Any:
    """Add to a total, and return, half of one of several runs' part in Newey and West's meat.

    The other half is its transpose. The first ``lead`` periods come before the run.
    """
    is_dense, width = _layout(fit, partialling, scores, lags, runs)
    pieces = in_pieces(scores.shape[0] - lead, max(width, lags + 1))

    def window(piece: slice) -> tuple[Any, int]:
        first = max(lead + piece.start - lags, 0)
        own = _factors(partialling, scores[first : lead + piece.stop], is_dense)
        return own, lead + piece.start - first

    size = fit.design.size
    small = size**2 <= min(max(_SMALL_TABLE, _ENTRIES_A_ROW * fit.design.data.stored), MAX_DENSE**2)
    if not is_dense and (small or partialling is not None):
        size += 0 if partialling is None else len(partialling.projection.slopes)
        table = np.ascontiguousarray(dense(total)) if np.ndim(total) else np.zeros((size, size))
        for own, earlier in map(window, pieces):
            _lagged(*compressed(own), earlier, lags, table)
        return table
    steps = np.arange(min(lags + 1, scores.shape[0]))
    weights = np.where(steps, 1 - steps / (lags + 1), 0.5)[:, np.newaxis]

    def product(piece: slice) -> Any:
        own, earlier = window(piece)
        periods = own.shape[0]
        diagonals = np.broadcast_to(weights, (len(steps), periods))
        bartlett = sparse.dia_array((diagonals, earlier - steps), (periods - earlier, periods))
        return own[earlier:].T @ (bartlett.tocsr() @ own)

    return sum(in_order(product, pieces), total)
