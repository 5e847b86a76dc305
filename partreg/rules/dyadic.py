"""Intervals whose width is a power of two."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.checks import whole_number, within_cell_limit
from partreg.dyadic.batches import read_batch
from partreg.dyadic.cells import DyadicCells
from partreg.dyadic.grid import COARSEST, FINEST, as_intervals, right_edges
from partreg.dyadic.levels import LevelChoice, choose_level, distinct_levels, leave_one_out
from partreg.dyadic.table import DEFAULT_MAX_CELLS, BoundedTable
from partreg.dyadic.variation import Variation, checked_variation
from partreg.moments.cells import CellMoments, cell_moments
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Rule
from partreg.rules.ladder import Ladder, settle
from partreg.rules.leave_out import fit_cells
from partreg.rules.training import Training, TrainingSet


@dataclass(frozen=True)
class Dyadic(Rule):
    """The intervals ``((j - 1) / 2**level, j / 2**level]``, for whole numbers j.

    A run of empty intervals is one cell, and the two end cells run on to infinity.

    Parameters
    ----------
    level : int, optional
        It may be negative, for wide cells. Dates count in days. By default it is chosen by
        leave-one-out loss, allowing for the fit's weights, clusters and degree: it is the middle
        level of those whose loss is within sampling error of the least.
    variation : float or callable, optional
        A bound on the variation of the curve, as for ``StableSequence``. The level is then the
        admissible one of least loss, and the cell means are that estimator's.
    """

    level: int | None = None
    variation: Variation | None = None

    def __post_init__(self) -> None:
        if self.level is not None and self.variation is not None:
            raise ValueError("variation only guides the choice of level, so give one of the two")
        if self.level is not None:
            object.__setattr__(self, "level", whole_number("level", self.level, COARSEST, FINEST))
        if self.variation is not None:
            object.__setattr__(self, "variation", checked_variation(self.variation))

    @property
    def automatic(self) -> bool:
        """Whether the size is chosen from the data."""
        return self.level is None

    def build(self, training: Training) -> IntervalPartition:
        """Cut the line at the edges of the occupied intervals."""
        training.require_numeric(self, single=True)
        if self.level is None:
            cells = _chosen_cells(training, self.variation)
            return as_intervals(cells.edges, cells.level)
        level = self.level

        def intervals(*edges: Floats) -> Floats:
            distinct = np.unique(np.concatenate(edges))
            within_cell_limit(len(distinct), f"level={level}")
            return distinct

        edges = training.total(lambda rows: intervals(right_edges(rows.x[0], level)), intervals)
        partition = as_intervals(edges, level)
        within_cell_limit(partition.n_cells, f"level={level}")
        return partition


def _finest_cells(rows: TrainingSet) -> DyadicCells:
    table = BoundedTable(DEFAULT_MAX_CELLS)
    table.add(*read_batch(rows.x[0], rows.adjusted_y, "raise")[:2])
    return table.cells()


def _weighted(training: Training, cells: DyadicCells) -> DyadicCells:
    """Return the cells with the weights and weighted moments of their rows."""
    partition = IntervalPartition(cells.edges[:-1])

    def summarise(rows: TrainingSet) -> tuple[CellMoments]:
        cell = partition.assign_finite(rows.x)
        return (cell_moments(cell, partition.n_cells, [rows.adjusted_y], rows.weights),)

    (moments,) = training.total(summarise)
    columns = [cells.edges, moments.weight, moments.mean[0], moments.squares[0]]
    return DyadicCells(cells.level, np.column_stack(columns))


def _chosen_cells(training: Training, variation: Variation | None) -> DyadicCells:
    finest = training.total(_finest_cells, lambda a, b: a.merge(b).limited_to(DEFAULT_MAX_CELLS))
    levels, counts = distinct_levels(finest)
    # A run of empty intervals is a cell too, and one may follow each occupied interval.
    most = (training.most_cells + 1) / 2
    if variation is None:
        # With no bound to hold it back, a curve without noise would get a cell for each row.
        most = min(most, training.n**0.9 / 2)
    levels = levels[counts <= max(most, counts[0])]
    if training.is_weighted:
        finest = _weighted(training, finest)
    if training.is_weighted or training.cluster_count or training.degree:
        losses = _losses_from_rows(training, finest, levels, counts[: len(levels)])
    else:
        losses = leave_one_out(finest, levels)
    levels, counts = levels[: len(losses)], counts[: len(losses)]
    training.size_curve.update(zip(counts.tolist(), losses.tolist(), strict=True))
    if variation is None:
        level = int(levels[settle(counts, counts * (training.degree + 1), losses, training)])
        choice = LevelChoice(finest, levels, losses, None, finest.coarsened(level), level)
    else:
        choice = choose_level(finest, levels, losses, variation)
    level = choice.chosen.level
    training.remarks.append(
        f"The cells are those of dyadic level {level}, of width {2.0**-level:g}."
    )
    training.remarks.extend(choice.remarks())
    return choice.chosen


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
