"""The default estimator of a stable sequence, which keeps cell statistics and no rows."""

from typing import Any

import pandas as pd

from partreg.core.dyadic.cells import DyadicCells
from partreg.core.dyadic.level_choice import (
    LevelChoice,
    choose_level,
    distinct_levels,
    leave_one_out,
)
from partreg.core.dyadic.table import BoundedTable
from partreg.core.dyadic.variation import Variation, compare
from partreg.core.support.arrays import Floats


class AdaptiveEstimator:
    """Cell means from all the points, at the admissible level of least leave-one-out loss."""

    stopping_times = ()
    stalled = False

    def __init__(
        self, variation: Variation, max_cells: int, cells: DyadicCells | None = None
    ) -> None:
        self._variation = variation
        self._store = BoundedTable(max_cells, cells)
        self._choice: LevelChoice | None = None

    def add(self, x: Floats, y: Floats) -> None:
        """Add read-only, finite points."""
        self._choice = None
        self._store.add(x, y)

    def finest(self) -> DyadicCells:
        """Return all the points, in the finest cells that are kept."""
        return self._store.cells()

    def choice(self) -> LevelChoice:
        """Return the choice of level, which is made when it is first needed after an update."""
        if self._choice is None:
            finest = self.finest()
            levels, _ = distinct_levels(finest)
            losses = leave_one_out(finest, levels)
            self._choice = choose_level(finest, levels, losses, self._variation)
        return self._choice

    @property
    def level(self) -> int:
        """The level of the estimate."""
        return self.cells.level

    @property
    def cells(self) -> DyadicCells:
        """The cells of the estimate."""
        return self.choice().chosen

    @property
    def table(self) -> pd.DataFrame:
        """A row for each level, with its variation against the bound and its loss."""
        choice = self.choice()
        rows, cells = [], choice.finest
        for level in choice.levels[::-1].tolist():
            cells = cells.coarsened(level)
            found = compare(cells, self._variation)
            rows.append({"cells": len(cells), **found._asdict(), "admissible": found.admissible})
        table = pd.DataFrame(rows[::-1], index=pd.Index(choice.levels, name="level"))
        return table.assign(loss=choice.losses, chosen=choice.levels == self.level)

    @property
    def notes(self) -> list[str]:
        """Sentences for the summary."""
        return self.choice().remarks()

    def state(self) -> dict[str, Any]:
        """Return the arrays and scalars that fix all later results."""
        cells = self._store.table.cells()
        return {"resolution": cells.level, "cells": cells.rows}
