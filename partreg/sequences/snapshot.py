"""A sequence's estimate without the means to go on, for files that lack rows or the bound."""

from dataclasses import dataclass
from typing import Any, NoReturn

import pandas as pd

from partreg.core.dyadic.cells import DyadicCells


@dataclass(frozen=True, eq=False)
class Snapshot:
    """What an estimator reported when it was saved. Estimators have the same attributes.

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
        reports = estimator.level, estimator.cells, estimator.table, estimator.notes
        return cls(*reports, list(estimator.stopping_times), estimator.stalled)

    def _refuse(self, *arguments: Any) -> NoReturn:
        raise ValueError(f"this loaded sequence can predict, but not go on: {self.lacks}")

    add = finest = state = _refuse
