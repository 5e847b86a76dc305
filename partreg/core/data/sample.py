"""The validated rows that a model is fitted to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from partreg.core.support.arrays import Flags, Floats, Integers, dense_codes

# The most rows that counts are written out as, for a step that cannot use the counts themselves.
MOST_EXPANDED = 1 << 22


def are_equal(least: float, greatest: float) -> bool:
    """Tell whether weights are equal, but for the rounding error of dividing them by counts."""
    return bool(greatest - least <= 1e-15 * greatest)


@dataclass(frozen=True, eq=False)
class Sample:
    """Private, finite copies of the columns that a model uses. Rows run along the last axis.

    A stored row may stand for several equal rows, its copies. Its weight is then their total, so a
    weighted sum needs no change. Only what counts rows, or is not linear in the weights, does.

    Attributes
    ----------
    y : ndarray, shape (n,)
    x : ndarray, shape (d, n)
        With ``missing="keep"``, a missing value is NaN.
    weights : ndarray, shape (n,), optional
        Positive, with mean 1 over the copies. None if they are equal and there are no counts.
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
    counts : ndarray, shape (n,), optional
        The copies of each row, a whole number from 1 up.
    trials : ndarray, shape (n,), optional
        y is the share of successes in this many trials, which are a factor of the weights.
    strata : ndarray of int32, shape (n,), optional
    sampled : ndarray, shape (n,), optional
        The clusters, or else the rows, that the whole input has in each row's stratum.
    weight_unit : float
        What a weight of 1 here was in the input. Only the deviance and the likelihood need it.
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
    counts: Floats | None = None
    trials: Floats | None = None
    strata: Integers | None = None
    sampled: Floats | None = None
    weight_unit: float = 1.0

    @property
    def n(self) -> int:
        """The number of stored rows."""
        return len(self.y)

    @property
    def nobs(self) -> int:
        """The number of rows that these stand for."""
        return self.n if self.counts is None else int(self.counts.sum())

    @property
    def input_rows(self) -> Integers | slice:
        """What picks these rows out of a column of the input."""
        return slice(None) if self.positions is None else self.positions

    @property
    def origins(self) -> Integers:
        """The stored row that each row of ``expanded()`` is a copy of."""
        return np.arange(self.n).repeat(1 if self.counts is None else self.counts.astype(int))

    @property
    def is_weighted(self) -> bool:
        """Whether one copy weighs more than another."""
        return self.weights is not None and not np.array_equal(self.weights, self.counts)  # type: ignore[arg-type]

    @property
    def mean_exposure(self) -> float:
        """The mean exposure of a copy, or 1 if there is none."""
        return 1.0 if self.exposure is None else np.average(self.exposure, weights=self.counts)

    @property
    def rates(self) -> tuple[Floats, Floats | None]:
        """The response per unit of any exposure, and weights that take the exposure in."""
        if (exposure := self.exposure) is None:
            return self.y, self.weights
        return self.y / exposure, exposure if self.weights is None else exposure * self.weights

    @property
    def outcomes(self) -> Floats | None:
        """The single outcomes behind each row, its copies times its trials, or None for 1."""
        if self.trials is None or self.counts is None:
            return self.counts if self.trials is None else self.trials
        return self.counts * self.trials

    def tally(self, flags: Flags) -> int:
        """Count the flagged rows, with their copies."""
        return int(np.count_nonzero(flags) if self.counts is None else self.counts @ flags)

    def copies_among(self, flags: Flags | Integers) -> Integers:
        """Count each row's flagged copies, given a flag for each row of ``expanded()``."""
        counts = np.asarray(self.counts, dtype=np.intp)
        return np.add.reduceat(flags, counts.cumsum() - counts, dtype=np.intp)

    def each(self, totals: Floats) -> Floats:
        """Return one copy's part of each row's total, such as its weight."""
        return totals if self.counts is None else totals / self.counts

    @staticmethod
    def joined(parts: Sequence["Sample"]) -> "Sample":
        """Return several samples as one, which forgets where its rows stood."""
        names = parts[0]._arrays()
        columns: dict[str, Any] = {
            name: np.hstack([getattr(part, name) for part in parts])
            for name in names
            if name != "positions"
        }
        return replace(parts[0], **columns, positions=None)

    def with_dense_clusters(self) -> "Sample":
        """Return the sample without the unused cluster codes that dropped rows can leave."""
        if self.clusters is None or self.positions is None:
            return self
        ways = [dense_codes(way)[0] for way in self.clusters]
        return replace(self, clusters=np.array(ways))

    def take(self, keep: Flags | Integers) -> "Sample":
        """Return the rows for which ``keep`` is true, or given numbers, so many of their copies."""
        taken = self.at(rows := np.flatnonzero(keep))
        if keep.dtype == bool or taken.counts is None or taken.weights is None:
            return taken
        counts = keep[rows].astype(np.float64)
        return replace(taken, weights=taken.each(taken.weights) * counts, counts=counts)

    def divided(self, most: int) -> "Sample":
        """Return the same rows with their copies spread evenly over about ``most`` stored ones."""
        if self.counts is None:
            return self
        counts = self.counts.astype(np.int64)
        parts = np.ceil(self.counts * min(most / self.nobs, 1)).astype(np.int64)
        rows = np.arange(self.n).repeat(parts)
        place = np.arange(len(rows)) - (parts.cumsum() - parts)[rows]
        return self.at(rows).take((counts[rows] + place) // parts[rows]).with_unit_weights()

    def expanded(self) -> "Sample":
        """Return the sample with every copy as a row of its own."""
        return self.divided(self.nobs)

    def at(self, rows: Integers) -> "Sample":
        """Return the rows with these numbers, in this order."""
        taken: dict[str, Any] = {name: a.take(rows, axis=-1) for name, a in self._arrays().items()}
        return replace(self, **{"positions": rows, **taken})

    def _arrays(self) -> dict[str, Any]:
        return {name: part for name, part in vars(self).items() if isinstance(part, np.ndarray)}

    def rescaled(self, weights: Floats | None, counts: Floats | None) -> "Sample":
        """Return the sample with a multiple of its weights, where None stands for all 1."""
        before, after = (1.0 if each is None else each.max() for each in (self.weights, weights))
        unit = self.weight_unit * float(before / after)
        return replace(self, weights=weights, counts=counts, weight_unit=unit)

    def with_unit_weights(self) -> "Sample":
        """Return the sample with its weights scaled to mean 1, or removed if they are equal."""
        if self.weights is None:
            return self
        if self.counts is not None:
            each = self.each(self.weights)
            equal = are_equal(each.min(), each.max())
            weights = self.counts if equal else self.weights * (self.nobs / self.weights.sum())
            if self.nobs > self.n:
                return self.rescaled(weights, self.counts)
            return self.rescaled(None if equal else weights, None)
        scaled = self.weights / self.weights.max()
        return self.rescaled(None if scaled.min() == 1 else scaled / scaled.mean(), None)
