"""The rows behind a fit: as they were given, and as a file holds them."""

from dataclasses import dataclass

import pandas as pd

from partreg.core.backends.base import Backend
from partreg.core.backends.memory import InMemory
from partreg.core.backends.selection import Selection
from partreg.core.data.sample import Sample
from partreg.core.support.arrays import Flags, Integers


@dataclass(frozen=True, eq=False)
class InputRows:
    """The usable rows of the input, whether they chose the cells or estimate them.

    Attributes
    ----------
    estimating : Selection, optional
        Which of them are the estimation rows, if not all.
    index : pandas.Index
        The labels of all the input's rows.
    """

    data: Backend
    estimating: Selection | None
    index: pd.Index

    @property
    def labels(self) -> pd.Index:
        """The labels of the rows in memory."""
        positions = self.data.in_memory().positions
        return self.index.copy() if positions is None else self.index[positions]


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
