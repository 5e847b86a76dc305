"""The estimator of Morvai, Kulkarni and Nobel, which moves to a finer level at stopping times."""

from array import array
from typing import Any

import numpy as np
import pandas as pd

from partreg.core.dyadic.cells import EDGE, MEAN, WEIGHT, DyadicCells, add_group
from partreg.core.dyadic.grid import FINEST, right_edge
from partreg.core.dyadic.table import CellTable, cells_at, find_slot
from partreg.core.dyadic.variation import BELOW, Comparison, Variation, limit
from partreg.core.support.arrays import Floats, read_only
from partreg.core.support.parallel import kernel, subroutine

_LEVELS_SHOWN = 20


@subroutine
def _neighbour(slots: Floats, edge: float, step: float) -> float:
    """Return the mean of the cell one step away, which is 0 if it is empty."""
    if (edge + step) - edge != step:
        return 0.0  # That cell lies between two floats.
    return slots[find_slot(slots, edge + step, 1 / abs(step)), MEAN]


@kernel
def _scan(
    slots: Floats, width: float, rings: Floats, limits: Floats, x: Floats, y: Floats, wait: int
) -> tuple[int, int, bool]:
    """Add points until every window is within its limit, but not before ``wait`` points.

    ``rings[i]`` is the variation in window i + 1 and not in window i. Returns the points added,
    the cells opened, and whether it stopped.
    """
    opened = 0
    for i in range(len(x)):
        edge = right_edge(x[i], 1 / width, width)
        slot = find_slot(slots, edge, 1 / width)
        opened += slots[slot, WEIGHT] == 0
        slots[slot, EDGE], before = edge, slots[slot, MEAN]
        add_group(slots, slot, 1.0, y[i], 0.0)
        left_ring = np.ceil(edge) - 1 if edge > 0 else np.floor(width - edge)
        for step, ring in ((-width, left_ring), (width, np.floor(abs(edge)))):
            if ring < len(rings):
                beside = _neighbour(slots, edge, step)
                rings[int(ring)] += abs(slots[slot, MEAN] - beside) - abs(before - beside)
        if i >= wait:
            total = 0.0
            for window in range(len(rings)):
                total += rings[window]
                if not total < BELOW * limits[window]:
                    break
            else:
                return i + 1, opened, True
    return len(x), opened, False


class _Trial:
    """The estimate at one level from the first ``seen`` points, and its variation."""

    def __init__(self, limits: Floats) -> None:
        self.limits, self.rings = limits, np.zeros(len(limits))
        self.table = CellTable.empty(len(limits))
        self.seen = 0

    def run(self, x: Floats, y: Floats, after: int) -> bool:
        """Read on to the first time later than ``after`` that meets the limits, if one comes."""
        table, stopped = self.table, False
        while self.seen < len(x) and not stopped:
            rows = slice(self.seen, self.seen + table.make_room(max(table.occupied, 1024)))
            wait = after - self.seen
            added, opened, stopped = _scan(
                table.slots, table.width, self.rings, self.limits, x[rows], y[rows], wait
            )
            self.seen += added
            table.occupied += opened
        return stopped

    def tightest(self) -> Comparison:
        """Compare the variation with its limit, in the window where it is relatively largest."""
        totals = np.cumsum(self.rings)
        worst = int(np.argmax(totals / self.limits))
        return Comparison(totals[worst], self.limits[worst], worst + 1)


class StoppingEstimator:
    """Cell means at level k from the points up to the k-th stopping time.

    Each new level is built from the start of the sequence, so the rows are kept. Levels beyond
    FINEST have the cells and windows of that level.
    """

    def __init__(self, variation: Variation) -> None:
        self._variation = variation
        self._x, self._y = array("d"), array("d")
        self._times = [1]
        self._trial = _Trial(np.array([limit(variation, 1)]))
        self._estimate: tuple[int, DyadicCells] | None = None

    def add(self, x: Floats, y: Floats) -> None:
        """Add finite points. They are read when a result is next needed."""
        self._x.frombytes(x.tobytes())
        self._y.frombytes(y.tobytes())

    def _rows(self, count: int | None = None) -> tuple[Floats, Floats]:
        return read_only(np.frombuffer(self._x)[:count]), read_only(np.frombuffer(self._y)[:count])

    @property
    def stopping_times(self) -> list[int]:
        """The stopping times that have come."""
        while True:
            limits, level = self._trial.limits, len(self._times)
            if len(limits) < min(level, FINEST):
                self._trial = _Trial(np.append(limits, limit(self._variation, level, limits[-1])))
            if not self._trial.run(*self._rows(), after=self._times[-1]):
                return self._times
            self._times.append(self._trial.seen)

    @property
    def level(self) -> int:
        """The level of the estimate."""
        return len(self.stopping_times) - 1

    @property
    def stalled(self) -> bool:
        """Whether there are 100 points or more, and the estimate uses under a tenth of them."""
        return len(self._x) >= 100 and len(self._x) > 10 * self.stopping_times[-1]

    def finest(self) -> DyadicCells:
        """Return all the points, with a cell for each distinct x."""
        return cells_at(FINEST, *self._rows())

    @property
    def cells(self) -> DyadicCells:
        """The cells of the estimate. At level 0 the one cell stands for the whole line."""
        level = self.level
        if self._estimate is None or self._estimate[0] != level:
            self._estimate = level, cells_at(min(level, FINEST), *self._rows(self._times[-1]))
        return self._estimate[1]

    @property
    def table(self) -> pd.DataFrame:
        """A row for each of the latest levels and the next, from all the points."""
        reached, rows = self.level, []
        levels = range(max(1, reached + 2 - _LEVELS_SHOWN), reached + 2)
        for level in levels:
            trial = _Trial(self._trial.limits[:level])
            trial.run(*self._rows(), after=len(self._x))
            found = trial.tightest()
            rows.append(
                {"cells": trial.table.occupied, **found._asdict(), "admissible": found.admissible}
            )
        table = pd.DataFrame(rows, index=pd.Index(levels, name="level"))
        times = pd.array([*self._times[levels[0] :], None], dtype="Int64")
        return table.assign(stopping_time=times, chosen=table.index == reached)

    @property
    def notes(self) -> list[str]:
        """Sentences for the summary."""
        if not self.stalled:
            return []
        found = self._trial.tightest()
        return [
            f"The estimate has stalled at level {self.level} and uses only the first "
            f"{self._times[-1]:,} of {len(self._x):,} points. The variation bound, not the data, "
            f"limits the fit: level {self.level + 1} has variation {found.variation:.4g} on "
            f"(-{found.window}, {found.window}], counting empty cells as 0, and needs less than "
            f"{found.bound:.4g}. method='adaptive' uses every point."
        ]

    def state(self) -> dict[str, Any]:
        """Return the arrays that fix all later results."""
        return {"x": np.array(self._x), "y": np.array(self._y)}
