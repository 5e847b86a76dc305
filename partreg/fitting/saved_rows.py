"""The rows that a file holds if it is saved with ``keep_data=True``."""

from dataclasses import dataclass

import pandas as pd

from partreg.core.backends.memory import InMemory
from partreg.core.backends.selection import Selection
from partreg.core.data.sample import Sample
from partreg.core.support.arrays import Flags, Integers
from partreg.fitting.fitted import InputRows


@dataclass(frozen=True, eq=False)
class SavedRows:
    """``InputRows`` as plain arrays."""

    sample: Sample
    estimating: Flags | Integers | None
    index: pd.Index

    @classmethod
    def of(cls, rows: InputRows) -> "SavedRows":
        """Return rows as a file holds them, unless they are on Dask."""
        sample = rows.data.in_memory("keep_data=True")
        flags = None if rows.estimating is None else rows.estimating.kept(sample)
        return cls(sample, flags, rows.index)

    def opened(self) -> InputRows:
        """Return the rows as a fit reads them."""
        estimating = None if self.estimating is None else Selection(self.estimating)
        return InputRows(InMemory(self.sample), estimating, self.index)
