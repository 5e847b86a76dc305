"""The automatic size of rules that have no plug-in formula, by cross-validation."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from partreg.core.backends.selection import Selection
from partreg.core.moments.sorting import sorted_order
from partreg.core.partitions.base import Partition
from partreg.core.support.arrays import Integers
from partreg.rules.size_search.ladder import Ladder, Rung, Size, climb, geometric_sizes
from partreg.rules.size_search.leave_out import CellFit
from partreg.rules.training import MOST_DRAWN, Training, TrainingSet

SEARCH_ROWS = 1 << 15
SEARCH_CLUSTERS = 200
_THINNING = 32
_IDLE_RUNGS = 12

Builder = Callable[[TrainingSet, int], Partition]


def search_size(training: Training, build: Builder, *, per_axis: bool = False) -> Size:
    """Choose the size of a partition by leaving out one row, or one cluster, at a time.

    Sizes are tried on a geometric ladder until the risk has clearly turned up. Large samples are
    searched on a seeded subsample, and the result is scaled by the best rate, n^(d / (2p + 2 + d))
    cells. The number of cells stays between about log(n) / 3 and n^0.8, and keeps to
    ``training.most_cells`` and ``training.most_filled``.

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
    limits, rows = Ladder.of(training), _subsample(training)
    dimension, order = len(rows.x), 2 * training.degree + 2
    power = dimension if per_axis else 1
    # Each rung is about as far from the next in risk, whatever the dimension and degree.
    steps = 1 + int(math.log(rows.n) * power / (0.35 * math.sqrt(dimension / order)))
    ladder = Ladder.of(rows)
    scored = _scored(ladder, rows, build, geometric_sizes(1, rows.n, steps))
    tried, _ = climb(scored, ladder.horizon)
    sizes, cells, risks = (np.array([rung[item] for rung in tried]) for item in range(3))
    best = tried[ladder.settle(sizes, cells, risks)]
    growth = (training.n / training.portion / rows.n) ** (dimension / (order + dimension) / power)
    size = min(round(best.size * growth), int(best.size * limits.room(best.counts) ** (1 / power)))
    size = max(size, int(limits.least ** (1 / power)))
    size = size if per_axis else min(size, training.most_cells)
    return Size(size, np.round(sizes * growth).astype(int), risks)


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


def _scored(ladder: Ladder, rows: TrainingSet, build: Builder, sizes: Integers) -> Iterator[Rung]:
    """Yield the sizes that give new cells, with their leave-out risks, up to the limits."""
    errors = rows.adjusted_y - np.average(rows.adjusted_y, weights=rows.weights)
    last, idle = None, 0
    for size in sizes.tolist():
        partition = build(rows, size)
        cell = partition.assign_columns(rows.x)
        counts = np.bincount(cell, rows.counts)
        if last and ladder.room(counts) < 1:
            return
        risk = CellFit.of(rows, cell, partition.n_cells).leave_out(rows, cell, errors) / rows.n
        cells = int(np.count_nonzero(counts))
        # With few distinct values of x, a greater size may change nothing.
        if last and cells == last.height and math.isclose(risk, last.risk, rel_tol=1e-12):
            if (idle := idle + 1) == _IDLE_RUNGS:
                return
        else:
            last, idle = Rung(size, cells, risk, counts), 0
            yield last
