"""The weight that a forest gives each training row at a point, and the distribution they make."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.moments.grouping import batches
from partreg.core.moments.sorting import sorted_order
from partreg.core.support.arrays import Floats, Integers, read_only, weights_or_empty
from partreg.core.support.instructions import lowest_bit, prefetch
from partreg.core.support.parallel import kernel
from partreg.forests.trees import Ensemble, over_points

_ENTRIES, _LARGE_LEAF = 1 << 19, 20
# A sum of weights this close to a level counts as reaching it.
_SLACK = 1e-10


@kernel
def _look_up(nodes: Any, leaves: Integers, tree: int, spans: Integers) -> None:
    for point, leaf in enumerate(leaves):
        node = nodes[max(leaf, 0)]
        spans[point, tree, 0], spans[point, tree, 1] = (
            node["link"],
            (leaf >= 0) * (0 - node["axis"]),
        )


@kernel
def _gather(
    spans: Integers,
    rows: Integers,
    ranks: Integers,
    weights: Floats,
    ends: Integers,
    columns: Integers,
    shares: Floats,
) -> None:
    """Fill a sparse matrix's arrays, given the rows of each point's leaf in each tree."""
    # A bit for each rank that has weight lists them in order, without a sort.
    total, marks = np.zeros(len(ranks)), np.zeros((len(ranks) + 63) >> 6, dtype=np.uint64)
    one, filled, flat = np.uint64(1), np.uint64(0), rows.ravel()
    for point in range(len(spans)):
        mass, start = 0.0, filled
        for tree in range(len(rows)):
            first, size = np.uint64(spans[point, tree, 0]), np.uint64(spans[point, tree, 1])
            prefetch(flat, tree * rows.shape[1] + spans[min(point + 1, len(spans) - 1), tree, 0])
            each = 1 / size
            for place in range(first, first + size):
                row = rows[tree, place]
                rank, share = ranks[row], each * weights[row] if len(weights) else each
                total[rank] += share
                mass += share
                marks[rank >> 6] |= one << np.uint64(rank & 63)
        for word in range(len(marks)):
            while marks[word]:
                columns[filled] = 64 * word + np.int64(lowest_bit(marks[word]))
                marks[word] &= marks[word] - one
                filled += one
        for entry in range(start, filled):
            shares[entry], total[columns[entry]] = total[columns[entry]] / mass, 0.0
        ends[point + 1] = filled


@dataclass(frozen=True, eq=False)
class Weighting:
    """A forest's weights (Meinshausen 2006), on its training rows in order of y.

    A row's weight at a point is its own weight, times the mean over trees of one over the size of
    the leaf that it shares with the point. They are scaled to sum to 1.
    """

    trees: Ensemble
    y: Floats
    weights: Floats | None

    @cached_property
    def order(self) -> Integers:
        """The training rows in order of y, which is the order of a matrix's columns."""
        return sorted_order(self.y)

    @cached_property
    def sorted_y(self) -> Floats:
        """The value of y in each column."""
        return self.y[self.order]

    @cached_property
    def _ranks(self) -> Integers:
        ranks = np.empty_like(self.order)
        ranks[self.order] = np.arange(len(ranks))
        return ranks

    def read(
        self, function: Callable[[Any, Integers], Any], x: Floats, own: Integers | None = None
    ) -> Any:
        """Stack a function of the sparse weights at some points, and of those points' numbers.

        If the points are the training rows ``own``, they are read out of bag.
        """
        trees = self.trees if own is None else self.trees.for_rows(own)
        x, ranks, weights = read_only(x), self._ranks, read_only(weights_or_empty(self.weights))

        def read_run(run: slice) -> Any:
            # The first row and the size of each point's leaf in each tree.
            spans = np.empty((run.stop - run.start, len(trees), 2), dtype=np.uint32)
            for tree, nodes in enumerate(trees.nodes):
                _look_up(nodes, trees.leaves(tree, x, run, own is not None), tree, spans)
            points = copies = np.arange(len(spans))
            work, parts = spans[:, :, 1].sum(axis=1, dtype=np.int64), []
            if own is None and work.sum() > _LARGE_LEAF * len(trees) * len(work):
                # Points that share all their leaves, as tied ones do, share their weights.
                keys = spans.reshape(len(spans), -1).view(f"V{8 * len(trees)}")[:, 0]
                _, points, copies = np.unique(keys, return_index=True, return_inverse=True)
                spans, work = spans[points], work[points]
            for batch in batches(np.append(0, work.cumsum()), _ENTRIES):
                room, count = np.minimum(work[batch], len(ranks)).sum(), len(work[batch])
                ends, columns = np.zeros(count + 1, np.int32), np.empty(room, np.int32)
                arrays = ends, columns, np.empty(room)
                _gather(spans[batch], trees.rows, ranks, weights, *arrays)
                matrix = sparse.csr_array(arrays[::-1], shape=(count, len(ranks)))
                parts.append(function(matrix, run.start + points[batch]))
            return _stacked(parts)[copies]

        return _stacked(over_points(read_run, x.shape[1], max(_ENTRIES // len(trees), 1)))

    def quantiles(self, matrix: Any, levels: Floats) -> Floats:
        """Return the least y at which each point's CDF reaches each level."""
        before = np.append(0, matrix.data.cumsum())
        starts, stops = matrix.indptr[:-1, np.newaxis], matrix.indptr[1:, np.newaxis]
        entries = np.searchsorted(before, before[starts] + levels - _SLACK) - 1
        return self.sorted_y[matrix.indices[np.clip(entries, starts, stops - 1)]]

    def cdf(self, matrix: Any, values: Floats, side: Any = "right") -> Floats:
        """Return each point's weight at or below values, or with side="left", below them.

        ``values`` has one row, or a row for each point.
        """
        before, offsets = np.append(0, matrix.data.cumsum()), np.arange(matrix.shape[0]) << 32
        keys = offsets.repeat(np.diff(matrix.indptr)) + matrix.indices
        limits = offsets[:, np.newaxis] + np.searchsorted(self.sorted_y, values, side)
        low, high = before[matrix.indptr[:-1, np.newaxis]], before[matrix.indptr[1:, np.newaxis]]
        shares = (before[np.searchsorted(keys, limits)] - low) / (high - low)
        return np.where(np.isnan(values), np.nan, shares)


def _stacked(parts: list[Any]) -> Any:
    return sparse.vstack(parts, "csr") if sparse.issparse(parts[0]) else np.concatenate(parts)
