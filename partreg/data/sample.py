"""The validated rows that a model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from partreg.support.arrays import Flags, Floats, Integers, without_gaps


@dataclass(frozen=True, eq=False)
class Sample:
    """Private, finite copies of the columns that a model uses. Rows run along the last axis.

    Attributes
    ----------
    y : ndarray, shape (n,)
    x : ndarray, shape (d, n)
        With ``missing="keep"``, a gap is NaN.
    weights : ndarray, shape (n,), optional
        Positive, with mean 1. None if they are all equal.
    controls, effects : ndarray, shape (m, n), optional
        The encoded variables of the controls and of the absorbed effects.
    exposure, treatment : ndarray, shape (n,), optional
    groups : ndarray, shape (n,), optional
        The level of ``by``.
    clusters : ndarray of int32, shape (1, n) or (2, n), optional
    periods : ndarray of int32, shape (n,), optional
        Each row's place in time, for HAC errors.
    within : ndarray of int32, shape (n,), optional
    reference : ndarray of bool, shape (n,), optional
        For a sort, each row's period, and the rows that set the edges.
    positions : ndarray of int, shape (n,), optional
        Where each row stood in the input. None if every row is here.
    """

    y: Floats
    x: Floats
    weights: Floats | None = None
    controls: Floats | None = None
    effects: Floats | None = None
    exposure: Floats | None = None
    treatment: Floats | None = None
    groups: Floats | None = None
    clusters: Integers | None = None
    periods: Integers | None = None
    within: Integers | None = None
    reference: Flags | None = None
    positions: Integers | None = field(default=None, repr=False)

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self.y)

    @staticmethod
    def joined(parts: Sequence["Sample"]) -> "Sample":
        """Return several samples as one, which forgets where its rows stood."""
        names = [name for name, column in vars(parts[0]).items() if column is not None]
        columns: dict[str, Any] = {
            name: np.hstack([getattr(part, name) for part in parts])
            for name in names
            if name != "positions"
        }
        return type(parts[0])(**columns)

    def with_dense_clusters(self) -> "Sample":
        """Return the sample with no gaps in its cluster codes, which dropped rows can leave."""
        if self.clusters is None or self.positions is None:
            return self
        ways = [without_gaps(way)[0] for way in self.clusters]
        return replace(self, clusters=np.array(ways))

    def take(self, keep: Flags) -> "Sample":
        """Return the rows for which ``keep`` is true."""
        return self.at(np.flatnonzero(keep))

    def at(self, rows: Integers) -> "Sample":
        """Return the rows with these numbers, in this order."""
        arrays = {column.name: getattr(self, column.name) for column in fields(self)}
        taken = {name: a.take(rows, axis=-1) for name, a in arrays.items() if a is not None}
        return type(self)(**{"positions": rows, **taken})

    def with_unit_weights(self) -> "Sample":
        """Return the sample with its weights scaled to mean 1, or removed if they are equal."""
        if self.weights is None:
            return self
        scaled = self.weights / self.weights.max()
        return replace(self, weights=None if scaled.min() == 1 else scaled / scaled.mean())
