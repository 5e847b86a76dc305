"""The automatic size of rules that have no plug-in formula, by cross-validation."""

import math
from collections.abc import Callable

import numpy as np

from partreg.backends.selection import Selection
from partreg.moments.sorting import sorted_order
from partreg.partitions.base import Partition
from partreg.rules.size_search.ladder import Ladder, Size, settle
from partreg.rules.size_search.leave_out import CellFit
from partreg.rules.size_search.skewness import effective_cells
from partreg.rules.training import MOST_DRAWN, Training, TrainingSet
from partreg.solvers.basis import polynomial_exponents
from partreg.support.arrays import Floats, Integers

SEARCH_ROWS = 1 << 15
SEARCH_CLUSTERS = 200
_THINNING = 32
_IDLE_RUNGS = 12

Builder = Callable[[TrainingSet, int], Partition]


def search_size(training: Training, build: Builder, *, per_axis: bool = False) -> Size:
    """Choose the size of a partition by leaving out one row, or one cluster, at a time.

    Sizes are tried on a geometric ladder until the risk has clearly turned up. Large samples are
    searched on a seeded subsample, and the result is scaled by the best rate, n^(d / (2p + 2 + d))
    cells. The number of cells stays between about n^0.1 and n^0.9, so it grows without bound and
    is o(n / log n), and it is at most ``training.most_cells``. It also keeps to
    ``training.most_filled``.

    Parameters
    ----------
    training : TrainingSet
    build : callable
        ``build(rows, size)`` makes a partition from a ``TrainingSet``. It is called once for each
        size, in increasing order, and must not place cells to fit y.
    per_axis : bool, default False
        Whether a size counts the parts of each axis, instead of the cells.

    Returns
    -------
    int
        Its attribute ``curve`` has the risk of each size, for ``Choice.size_curve``.
    """
    terms = len(polynomial_exponents(training.variables, training.degree))
    rows = _subsample(training)
    dimension, order = len(rows.x), 2 * training.degree + 2
    power = dimension if per_axis else 1
    # Each rung is about as far from the next in risk, whatever the dimension and degree.
    ratio = math.exp(0.35 * math.sqrt(dimension / order) / power)
    sizes, cells, risks, effective = _climb(rows, build, ratio, terms)
    growth = (training.n / training.portion / rows.n) ** (dimension / (order + dimension) / power)
    best = settle(sizes, cells * terms, risks, rows)
    room = min(_most_cells(training, terms) / cells[best], training.most_filled / effective[best])
    room = room ** (1 / power)
    size = min(round(sizes[best] * growth), int(sizes[best] * room))
    size = max(size, int(min(training.n**0.1, training.most_cells) ** (1 / power)))
    size = size if per_axis else min(size, training.most_cells)
    return Size(size, np.round(sizes * growth).astype(int), risks)


def _most_cells(rows: Training, terms: int) -> float:
    return min(rows.n**0.9 / terms / 2, rows.most_cells)


def _subsample(training: Training) -> TrainingSet:
    """Return enough rows to search on: from whole clusters, or a simple random sample."""
    n, clusters = training.n, training.cluster_count
    wanted = int(min(max(SEARCH_ROWS, n // _THINNING), MOST_DRAWN))
    if n <= wanted:
        return training.thinned(1)
    if clusters:
        sizes = training.data.cluster_sizes()[training.way]
        present = np.flatnonzero(sizes)
        count = max(SEARCH_CLUSTERS, len(present) * wanted // n)
        kept = np.isin(np.arange(clusters), training.generator().permutation(present)[:count])
        return training.thinned(MOST_DRAWN / sizes[kept].sum(), kept)
    if n > MOST_DRAWN:
        return training.thinned(wanted / n)
    rows = training.holding(training.data.draw(Selection()))
    ranks = training.generator().choice(n, wanted, replace=False)
    drawn = _canonical_order(rows)[np.sort(ranks)]
    return rows.holding(rows.data.sample.at(drawn).with_unit_weights())


def _canonical_order(training: TrainingSet) -> Integers:
    """Return an order of the rows that depends on neither their given order nor their units."""
    columns = [*training.x, training.y, *([] if training.weights is None else [training.weights])]
    # Much faster than a lexical sort. Irrational scales keep distinct rows from sharing a key.
    scales = np.geomspace(1, math.pi**-12, len(columns))
    key = np.zeros(training.n)
    for values, scale in zip(columns, scales, strict=True):
        low, high = values.min(), values.max()
        if low < high:
            shifted = values - low
            shifted *= scale / (high - low)
            key += shifted
    return sorted_order(key)


def _climb(
    rows: TrainingSet, build: Builder, ratio: float, terms: int
) -> tuple[Integers, Integers, Floats, Floats]:
    """Return the sizes tried, their occupied cells, their risks, and their effective cells."""
    ladder = Ladder(rows, float(np.average(rows.adjusted_y, weights=rows.weights)))
    tried: list[tuple[int, int, float, float]] = []
    size, idle = 1, 0
    while size <= rows.n and idle < _IDLE_RUNGS:
        partition = build(rows, size)
        cell = partition.assign_columns(rows.x)
        counts = np.bincount(cell, rows.counts)
        cells, effective = int(np.count_nonzero(counts)), effective_cells(counts)
        if tried and (cells > _most_cells(rows, terms) or effective > rows.most_filled):
            break
        risk = ladder.squares(cell, CellFit.of(rows, cell, partition.n_cells)) / rows.n
        # With few distinct values of x, a greater size may change nothing.
        if tried and cells == tried[-1][1] and math.isclose(risk, tried[-1][2], rel_tol=1e-12):
            idle += 1
        else:
            tried.append((size, cells, risk, effective))
            idle = 0
        best_cells = min(tried, key=lambda rung: rung[2])[1]
        # Waves are invisible until the cells are narrower than they are, so look well ahead.
        if cells > max(3 * best_cells, math.sqrt(rows.n) / terms):
            break
        size = max(size + 1, round(size * ratio))
    sizes, occupied, risks, effectives = map(np.array, zip(*tried, strict=True))
    return sizes, occupied, risks, effectives
