"""What a tree search asks about the fit in its leaves.

A node is a segment ``rows[start:stop]`` of an array of row numbers. Each call takes many nodes.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from partreg.core.moments.grouping import Grouping
from partreg.core.support.arrays import Flags, Floats, Integers, read_only
from partreg.core.support.parallel import kernel, subroutine

# Risks within this fraction of a node's count as equal, and the first candidate wins. Rounding,
# which varies with row order and the units of y, then cannot choose between tied splits.
TOLERANCE = 1e-12


@subroutine(inline="always")
def allowed_cuts(counts: Floats, rows: Integers, min_leaf: int) -> tuple[int, int]:
    """Return the first and the last cut of some rows that leave ``min_leaf`` on each side."""
    first, last = min_leaf, len(rows) - min_leaf
    if len(counts):
        first, last, left, right = 0, len(rows), 0.0, 0.0
        while first < len(rows) and left < min_leaf:
            left += counts[rows[first]]
            first += 1
        while last > 0 and right < min_leaf:
            last -= 1
            right += counts[rows[last]]
    return first, last


def scanning(best_cut: Any, *more: Any) -> Any:
    """Return a kernel for ``Cost._scan``, given a subroutine that cuts one node along one axis.

    The subroutine's first arguments are the items of ``model``, and its last are ``more``.
    """

    @kernel(_nrt=False)  # Counting references to its arrays would cost time at every node.
    def scan(
        model: tuple,
        order: Integers,
        values: Floats,
        tied: Flags,
        starts: Integers,
        stops: Integers,
        fits: Floats,
        counts: Floats,
        min_leaf: int,
        gains: Floats,
        cuts: Integers,
    ) -> None:
        for axis in range(len(order)):
            for k in range(len(starts)):
                rows, fit = order[axis][starts[k] : stops[k]], (fits[k, 0], fits[k, 1], fits[k, 2])
                node = rows, values[axis], tied[axis], fit, allowed_cuts(counts, rows, min_leaf)
                gains[axis, k], cuts[axis, k] = best_cut(*model, *node, *more)

    return scan


@dataclass(frozen=True, eq=False)
class Cost(ABC):
    """The weighted sum of squares, or the deviance, of a fit to some rows: their risk.

    The risk of a union is at least the sum of its parts' risks. Every exact search relies on it.

    Attributes
    ----------
    y : ndarray, shape (n,)
        The response. For squared error it is centred and scaled.
    weights : ndarray, shape (n,), or empty if they are equal
    counts : ndarray, shape (n,), or empty
        The copies of each row, which count towards the size of a leaf.
    """

    y: Floats
    weights: Floats
    counts: Floats = field(default_factory=lambda: read_only(np.empty(0)), kw_only=True)

    def size(self, rows: Integers) -> int:
        """Count some rows with their copies."""
        return int(self.counts[rows].sum()) if len(self.counts) else len(rows)

    def sizes(self, rows: Integers, group: Integers, groups: int) -> Any:
        """Count each group's rows with their copies, given the group of each of the rows."""
        return np.bincount(group, self.counts[rows] if len(self.counts) else None, groups)

    def sizes_before(self, rows: Integers) -> Integers | None:
        """Count the first 0, 1, 2, ... rows with their copies, if they have any."""
        return np.append(0, self.counts[rows].cumsum()).astype(int) if len(self.counts) else None

    @property
    @abstractmethod
    def terms(self) -> int:
        """The number of coefficients in a leaf."""

    @property
    def is_squared_mean(self) -> bool:
        """Whether this is squared error about the mean, which has searches of its own."""
        return False

    @abstractmethod
    def fit(self, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return a row for each node that describes its fit, and begins with its risk."""

    @abstractmethod
    def losses(self, fits: Floats, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return the weighted loss of each fit on a segment of other rows."""

    @abstractmethod
    def _scan(self, *arguments: Any) -> None:
        """Take the arguments of ``best_cuts`` and then its two results, and fill those in."""

    def best_cuts(
        self,
        order: Integers,
        values: Floats,
        tied: Flags,
        starts: Integers,
        stops: Integers,
        fits: Floats,
        min_leaf: int,
    ) -> tuple[Floats, Integers]:
        """Find the best place to cut each node along each axis.

        Parameters
        ----------
        order : ndarray of uint32, shape (axes, m)
            Row numbers, sorted along each axis within each node.
        values : ndarray, shape (axes, n)
            Rows with equal values are not parted.
        tied : ndarray of bool, shape (axes,)
            False if an axis is known to have no equal values.
        starts, stops, fits : ndarray
            The nodes.
        min_leaf : int

        Returns
        -------
        gains, cuts : ndarray, shape (axes, nodes)
            The fall in risk, or -inf if no cut is allowed, and the number of rows on the left.
        """
        gains = np.empty((len(order), len(starts)))
        cuts = np.empty(gains.shape, dtype=np.int64)
        self._scan(order, values, tied, starts, stops, fits, self.counts, min_leaf, gains, cuts)
        return gains, cuts

    def fit_groups(self, rows: Integers, group: Integers, groups: int) -> Floats:
        """Return the fit of each group, given the group of each of the rows."""
        return self.fit(*by_group(rows, group, groups))

    def fit_one(self, rows: Integers) -> Floats:
        """Return the fit to all of the rows, as a table with one row."""
        return self.fit(rows, np.array([0]), np.array([len(rows)]))

    def risk(self, rows: Integers) -> float:
        """Return the risk of one leaf that holds all of the rows."""
        return self.fit_one(rows)[0, 0]


def by_group(rows: Integers, group: Integers, groups: int) -> tuple[Integers, Integers, Integers]:
    """Return the rows in order of their groups, and where each group starts and stops."""
    grouping = Grouping(group.astype(np.int32), groups)
    grouped = grouping.arrange(rows.astype(np.int64)).astype(np.uint32)
    return grouped, grouping.starts[:-1], grouping.starts[1:]
