"""Intervals whose width is a power of two."""

import math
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
from partreg.moments.cells import cell_moments
from partreg.partitions.intervals import IntervalPartition
from partreg.rules.base import Rule, TrainingSet
from partreg.rules.ladder import Ladder, settle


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

    def build(self, training: TrainingSet) -> IntervalPartition:
        """Cut the line at the edges of the occupied intervals."""
        training.require_numeric(self, single=True)
        if self.level is None:
            cells = _chosen_cells(training, self.variation)
            return as_intervals(cells.edges, cells.level)
        partition = as_intervals(np.unique(right_edges(training.x[0], self.level)), self.level)
        within_cell_limit(partition.n_cells, f"level={self.level}")
        return partition


def _chosen_cells(training: TrainingSet, variation: Variation | None) -> DyadicCells:
    x, y, _ = read_batch(training.x[0], training.adjusted_y, "raise")
    table = BoundedTable(DEFAULT_MAX_CELLS)
    table.add(x, y)
    finest = table.cells()
    levels, counts = distinct_levels(finest)
    if variation is None:
        # With no bound to hold it back, a curve without noise would get a cell for each row.
        levels = levels[counts <= max(training.n**0.9 / 2, counts[0])]
    if training.weights is None and training.clusters is None and training.degree == 0:
        losses = leave_one_out(finest, levels)
    else:
        cell = IntervalPartition(finest.edges[:-1]).assign_columns(training.x)
        moments = cell_moments(cell, len(finest), [training.adjusted_y], training.weights)
        columns = [finest.edges, moments.weight, moments.mean[0], moments.squares[0]]
        finest = DyadicCells(finest.level, np.column_stack(columns))
        losses = _losses_from_rows(training, finest, cell, levels)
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
    training: TrainingSet, finest: DyadicCells, cell: Integers, levels: Integers
) -> Floats:
    """Return the losses that cell moments cannot give, until they are well past their least."""
    ladder, losses, sizes = Ladder(training), [], []
    for level in levels:
        coarser = np.cumsum(np.append(0, finest.partings <= level), dtype=np.int32)
        sizes.append(int(coarser[-1]) + 1)
        losses.append(ladder.risk(coarser[cell], sizes[-1]))
        # Waves are invisible until the cells are narrower than they are, so look well ahead.
        if sizes[-1] > max(4 * sizes[np.argmin(losses)], math.sqrt(training.n) / 2):
            break
    return np.array(losses)
