"""The automatic level of dyadic intervals, by leave-out loss."""

import math
from collections.abc import Iterator

import numpy as np

from partreg.dyadic.batches import read_batch
from partreg.dyadic.cells import DyadicCells
from partreg.dyadic.levels import LevelChoice, choose_level, distinct_levels, leave_one_out
from partreg.dyadic.table import DEFAULT_MAX_CELLS, BoundedTable
from partreg.dyadic.variation import Variation
from partreg.moments.cells import CellMoments, cell_moments
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.size_search.ladder import Ladder, settle
from partreg.rules.size_search.leave_out import fit_cells
from partreg.rules.size_search.skewness import effective_cells
from partreg.rules.training import Training, TrainingSet
from partreg.support.arrays import Floats, Integers


def _finest_cells(rows: TrainingSet) -> DyadicCells:
    table = BoundedTable(DEFAULT_MAX_CELLS)
    table.add(*read_batch(rows.x[0], rows.adjusted_y, "raise")[:2])
    return table.cells()


def _weighted(training: Training, cells: DyadicCells, column: str = "weights") -> DyadicCells:
    """Return the cells with their rows' total weight, or count, and the moments under it."""
    partition = IntervalPartition(cells.edges[:-1])

    def summarise(rows: TrainingSet) -> tuple[CellMoments]:
        cell = partition.assign_finite(rows.x)
        return (cell_moments(cell, partition.n_cells, [rows.adjusted_y], getattr(rows, column)),)

    (moments,) = training.total(summarise)
    columns = [cells.edges, moments.weight, moments.mean[0], moments.squares[0]]
    return DyadicCells(cells.level, np.column_stack(columns))


def search_level(
    training: Training, variation: Variation | None
) -> tuple[LevelChoice, dict[float, float]]:
    """Return the chosen level, and the loss at each number of cells that was tried."""
    finest = training.total(_finest_cells, lambda a, b: a.merge(b).limited_to(DEFAULT_MAX_CELLS))
    if training.data.has("counts"):
        finest = _weighted(training, finest, "counts")
    levels, counts = distinct_levels(finest)
    # A run of empty intervals is a cell too, and one may follow each occupied interval.
    most = (training.most_cells + 1) / 2
    if variation is None:
        # With no bound to hold it back, a curve without noise would get a cell for each row.
        most = min(most, training.n**0.9 / 2)
    levels = levels[counts <= max(most, counts[0])]
    if np.isfinite(training.most_filled):
        effective = np.array([effective_cells(finest.coarsened(level).weight) for level in levels])
        levels = levels[effective <= max(training.most_filled, effective[0])]
    if training.data.is_weighted:
        finest = _weighted(training, finest)
    if training.data.is_weighted or training.cluster_count or training.degree:
        losses = _losses_from_rows(training, finest, levels, counts[: len(levels)])
    else:
        losses = leave_one_out(finest, levels)
    levels, counts = levels[: len(losses)], counts[: len(losses)]
    if variation is None:
        level = int(levels[settle(counts, counts * (training.degree + 1), losses, training)])
        choice = LevelChoice(finest, levels, losses, None, finest.coarsened(level), level)
    else:
        choice = choose_level(finest, levels, losses, variation)
    return choice, dict(zip(counts.tolist(), losses.tolist(), strict=True))


def _losses_from_rows(
    training: Training, finest: DyadicCells, levels: Integers, counts: Integers
) -> Floats:
    """Return the losses that cell moments cannot give, until they are well past their least."""
    # Waves are invisible until the cells are narrower than they are, so look well ahead.
    enough = math.sqrt(training.n) / 2
    while True:
        rungs = int(np.searchsorted(counts, enough, side="right")) + 1
        losses = _leave_out_losses(training, finest, levels[:rungs])
        enough = 4 * counts[np.argmin(losses)]
        if rungs >= len(levels) or counts[rungs - 1] > enough:
            return losses


def _leave_out_losses(training: Training, finest: DyadicCells, levels: Integers) -> Floats:
    """Return the mean squared leave-out error at each level."""
    top, mean = finest.coarsened(int(levels[-1])), np.average(finest.mean, weights=finest.weight)

    def place(rows: TrainingSet) -> Iterator[tuple[Integers, int]]:
        cell = IntervalPartition(top.edges[:-1]).assign_finite(rows.x)
        for level in levels:
            coarser = np.cumsum(np.append(0, top.partings <= level), dtype=np.int32)
            yield coarser[cell], int(coarser[-1]) + 1

    fits = fit_cells(training, place)

    def squares(rows: TrainingSet) -> tuple[float, ...]:
        ladder, rungs = Ladder(rows, float(mean)), zip(place(rows), fits, strict=True)
        return tuple(ladder.squares(cell, fit) for (cell, _), fit in rungs)

    return np.array(training.total(squares, whole_clusters=True)) / training.n
