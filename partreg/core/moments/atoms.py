"""The distinct values of one variable, in order, with their cumulative mass."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.moments.sorting import sorted_order, sorted_values
from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.parallel import kernel

# Sums of weights within this fraction of the total count as equal, so that rounding in the
# weights' units cannot move a row.
WEIGHT_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Atoms:
    """A distribution on the line.

    Attributes
    ----------
    values : ndarray, shape (m,)
        The distinct values, increasing.
    cumulative : ndarray, shape (m + 1,)
        The mass of the first 0, 1, ..., m values: integer counts, or sums of weights.
    """

    values: Floats
    cumulative: Any

    def __len__(self) -> int:
        return len(self.values)

    @property
    def slack(self) -> Any:
        """The difference below which two masses are the same: 0 for counts."""
        return 0 if self.cumulative.dtype.kind == "i" else WEIGHT_TOLERANCE * self.cumulative[-1]

    def between(self, ends: Integers) -> Floats:
        """Return cut points midway between the first ``ends`` values and the rest."""
        return midpoints(self.values[ends - 1], self.values[ends])


def midpoints(below: Any, above: Any) -> Any:
    """Return points halfway from ``below`` to ``above``, and always less than ``above``."""
    middle = below / 2 + above / 2
    return np.where(middle < above, middle, below)


@kernel
def _compact(values: Floats, kept: Flags) -> Floats:
    """Do what ``values[kept]`` does, in place."""
    count = 0
    for i in range(len(values)):
        values[np.uint64(count)] = values[i]
        count += kept[i]
    return values[:count]


@kernel
def running_total(weights: Floats) -> Floats:
    """Return the sums of the first 0, 1, ..., n weights, with rounding error compensated."""
    totals = np.empty(len(weights) + 1)
    totals[0] = total = lost = 0.0
    for i in range(len(weights)):
        larger = total + weights[i]
        added = larger - total
        lost += (total - (larger - added)) + (weights[i] - added)
        total = larger
        totals[i + 1] = total + lost
    return totals


def atoms_of(values: Floats, weights: Floats | None = None) -> Atoms:
    """Return the distribution of finite values, with or without positive weights."""
    totals = None if weights is None else running_total(weights.take(sorted_order(values)))
    ordered, is_bound = sorted_values(values), np.ones(len(values) + 1, dtype=bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_bound[1:-1])
    if is_bound.all():
        return Atoms(ordered, np.arange(len(is_bound)) if totals is None else totals)
    cumulative = np.flatnonzero(is_bound) if totals is None else _compact(totals, is_bound)
    return Atoms(_compact(ordered, is_bound[1:]), cumulative)
