"""A sequence's estimate without the means to go on, for files that lack rows or the bound."""

from dataclasses import dataclass
from typing import Any, NoReturn

import pandas as pd

from partreg.dyadic.cells import DyadicCells


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What an estimator reported when it was saved.

    Attributes
    ----------
    level : int
    cells : DyadicCells
    table : DataFrame
        Its diagnostics.
    notes : list of str
    stopping_times : list of int
    stalled : bool
    lacks : str
        What resuming needs, as advice to the user.
    """

    level: int
    cells: DyadicCells
    table: pd.DataFrame
    notes: list[str]
    stopping_times: list[int]
    stalled: bool
    lacks: str = ""

    @classmethod
    def of(cls, estimator: Any) -> "Snapshot":
        """Record what an estimator reports now."""
        reports = estimator.estimate(), estimator.diagnostics(), estimator.remarks()
        return cls(estimator.level, *reports, estimator.times(), estimator.stalled)

    def estimate(self) -> DyadicCells:
        """Return the cells of the estimate."""
        return self.cells

    def diagnostics(self) -> pd.DataFrame:
        """Return a row for each level."""
        return self.table.copy()

    def remarks(self) -> list[str]:
        """Return sentences for the summary."""
        return self.notes

    def times(self) -> list[int]:
        """Return the stopping times that had come."""
        return self.stopping_times

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise ValueError(f"this loaded sequence can predict, but not go on: {self.lacks}")

    add = finest = state = _refuse
