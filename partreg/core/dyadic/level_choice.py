"""The choice of level: the least leave-one-out loss among the levels that the bound admits."""

import math
from dataclasses import dataclass

import numpy as np

from partreg.core.dyadic.cells import MEAN, SQUARES, WEIGHT, DyadicCells, add_group
from partreg.core.dyadic.grid import FINEST, WHOLE_LINE
from partreg.core.dyadic.variation import Variation, compare
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine

_TIED = 1 + 1e-9


@subroutine(inline="always")
def _loss(rows: Floats, row: int) -> float:
    """Return the leave-one-out loss within a cell, which is 0 for a lone point."""
    count = rows[row, WEIGHT]
    return rows[row, SQUARES] * (count / max(count - 1, 1.0)) ** 2


@kernel
def _rises(rows: Floats, partings: Integers) -> Floats:
    """Return the change in the leave-one-out loss from each level to the next coarser one.

    Levels count from WHOLE_LINE, and the last entry is the loss of the rows as they are. Cells
    are joined in pairs, finest first, on a stack, so all levels take one pass.
    """
    rises = np.zeros(FINEST + 2 - WHOLE_LINE)
    stack = np.empty((len(rises), 4))
    parted_at = np.empty(len(rises), dtype=np.int64)
    top = -1
    for i in range(len(rows)):
        top += 1
        for column in range(4):
            stack[top, column] = rows[i, column]
        rises[-1] += _loss(stack, top)
        parted_at[top] = partings[i] if i < len(partings) else WHOLE_LINE - 1
        while top > 0 and parted_at[top - 1] > parted_at[top]:
            left, right = top - 1, top
            # A lone point is predicted by the first cell that it joins.
            lone = (stack[left, WEIGHT] == 1) + (stack[right, WEIGHT] == 1)
            lone_loss = lone * (stack[left, MEAN] - stack[right, MEAN]) ** 2
            apart = _loss(stack, left) + _loss(stack, right) + lone_loss
            add_group(stack, left, stack[right, WEIGHT], stack[right, MEAN], stack[right, SQUARES])
            rises[-1] += lone_loss
            rises[parted_at[left] - WHOLE_LINE] += _loss(stack, left) - apart
            parted_at[left] = parted_at[right]
            top = left
    return rises


def distinct_levels(cells: DyadicCells) -> tuple[Integers, Integers]:
    """Return the levels that group the points differently, and their numbers of occupied cells."""
    opened = np.bincount(cells.partings - WHOLE_LINE, minlength=1)
    levels = np.flatnonzero(opened[1:]) + 1 + WHOLE_LINE
    spanning = min(-math.frexp(max(-cells.edges[0], cells.edges[-1]))[1], cells.level)
    counts = 1 + np.cumsum(np.append(opened[0], opened[levels - WHOLE_LINE]))
    return np.append(levels[0] - 1 if len(levels) else spanning, levels), counts


def leave_one_out(cells: DyadicCells, levels: Integers) -> Floats:
    """Return the mean squared leave-one-out error of unweighted cell means at each level."""
    from_finest = np.cumsum(_rises(cells.rows, cells.partings)[::-1])[::-1]
    return np.maximum(from_finest[levels + 1 - WHOLE_LINE], 0.0) / cells.weight.sum()


@dataclass(frozen=True, eq=False)
class LevelChoice:
    """The levels that were compared, and the one taken.

    Attributes
    ----------
    finest : DyadicCells
        The cells from which every level is made.
    levels, losses : ndarray
    variation : float, callable or None
    chosen : DyadicCells
    preferred : int
        The level that the loss alone would take.
    """

    finest: DyadicCells
    levels: Integers
    losses: Floats
    variation: Variation | None
    chosen: DyadicCells
    preferred: int

    def remarks(self) -> list[str]:
        """Return sentences on whatever limits the fit, other than the data."""
        level, remarks = self.chosen.level, []
        if self.variation is not None:
            found = compare(self.finest.coarsened(self.preferred), self.variation)
            if not found.admissible:
                remarks.append(
                    f"The variation bound, not the data, limits the fit: the data prefer level "
                    f"{self.preferred}, whose variation of {found.variation:.4g} is not below 4 "
                    f"times the bound, {found.bound:.4g}. Level {level} is used."
                )
        if level == self.finest.level < FINEST:
            remarks.append(
                f"Level {level} is the finest that the cap on cells keeps, and a finer one may "
                "fit better."
            )
        return remarks


def choose_level(
    finest: DyadicCells, levels: Integers, losses: Floats, variation: Variation
) -> LevelChoice:
    """Take the admissible level of least loss, the coarser on a tie, or else the coarsest."""

    def least(losses: Floats) -> int:
        return int(np.argmax(losses <= losses.min() * _TIED))

    untried = losses.copy()
    while True:
        best = least(untried)
        cells = finest.coarsened(int(levels[best]))
        if compare(cells, variation).admissible or np.isinf(untried[best]):
            preferred = int(levels[least(losses)])
            return LevelChoice(finest, levels, losses, variation, cells, preferred)
        untried[best] = np.inf
