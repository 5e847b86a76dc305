"""The automatic level of dyadic intervals, by leave-out loss."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from partreg.core.dyadic.batches import read_batch
from partreg.core.dyadic.cells import DyadicCells
from partreg.core.dyadic.level_choice import (
    LevelChoice,
    choose_level,
    distinct_levels,
    leave_one_out,
)
from partreg.core.dyadic.table import DEFAULT_MAX_CELLS, BoundedTable
from partreg.core.dyadic.variation import Variation
from partreg.core.moments.cells import CellMoments, cell_moments
from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Floats, Integers
from partreg.rules.size_search.ladder import Ladder, Rung, climb
from partreg.rules.size_search.leave_out import fit_cells
from partreg.rules.training import Training, TrainingSet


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
    most = (training.most_cells + 1) // 2
    ladder = Ladder.of(training)
    # A bound on the variation holds the level back by itself, as in StableSequence.
    ladder = replace(ladder, most=min(ladder.most, most) if variation is None else most)
    levels = levels[counts <= max(ladder.most, counts[0])]
    if np.isfinite(training.most_filled):
        room = np.array([ladder.room(finest.coarsened(level).weight) for level in levels])
        levels = levels[room >= min(1, room[0])]
    if training.data.is_weighted:
        finest = _weighted(training, finest)
    if training.data.is_weighted or training.cluster_count or training.degree:
        tried, _ = climb(_scored(ladder, finest, levels, counts[: len(levels)]), ladder.horizon)
        losses = np.array([rung.risk for rung in tried])
    else:
        losses = leave_one_out(finest, levels)
    levels, counts = levels[: len(losses)], counts[: len(losses)]
    if variation is None:
        level = int(levels[ladder.settle(counts, counts, losses)])
        choice = LevelChoice(finest, levels, losses, None, finest.coarsened(level), level)
    else:
        choice = choose_level(finest, levels, losses, variation)
    return choice, dict(zip(counts.tolist(), losses.tolist(), strict=True))


def _scored(
    ladder: Ladder, finest: DyadicCells, levels: Integers, counts: Integers
) -> Iterator[Rung]:
    """Yield the levels with the losses that cell moments cannot give."""
    losses = np.empty(0)
    for step, level in enumerate(levels):
        if step == len(losses):
            # All the levels up to the horizon share a pass, which on Dask is most of the cost.
            horizon = ladder.horizon(counts[np.argmin(losses)] if step else 0)
            ahead = levels[: np.searchsorted(counts, horizon, "right") + 1]
            losses = _leave_out_losses(ladder.rows, finest, ahead)
        yield Rung(level, counts[step], losses[step])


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
        errors, rungs = rows.adjusted_y - mean, zip(place(rows), fits, strict=True)
        return tuple(fit.leave_out(rows, cell, errors) for (cell, _), fit in rungs)

    return np.array(training.total(squares, whole_clusters=True)) / training.n
