"""The rows, cost and limits that every tree search starts from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.core.moments.sorting import sort_rows
from partreg.core.partitions.tree import TreePartition
from partreg.core.support.arrays import Flags, Floats, Integers, read_only, weights_or_empty
from partreg.core.support.parallel import run_all
from partreg.trees.search.cost import Cost
from partreg.trees.search.deviance_cost import FAMILIES, DevianceCost
from partreg.trees.search.mean_cost import MeanCost
from partreg.trees.search.ordering import kept_in_order
from partreg.trees.search.polynomial_cost import PolynomialCost, monomials

# Below this many entries, handing work to threads costs more than it saves.
_THREADED_ENTRIES = 100_000


def over_axes(function: Callable[[slice], Any], axes: int, rows: int) -> list[Any]:
    """Call a function on slices that cover the axes: one a thread, if there are many rows."""
    if axes * rows < _THREADED_ENTRIES:
        return [function(slice(0, axes))]
    return run_all(function, [slice(axis, axis + 1) for axis in range(axes)])


def sorted_along_axes(x: Floats) -> tuple[Floats, Integers, Flags]:
    """Return x read-only, its rows in order along each axis, and which axes may have ties."""
    x, order, tied = read_only(x), np.empty(x.shape, dtype=np.uint32), np.empty(len(x), bool)

    def sort(axes: slice) -> None:
        tied[axes] = [sort_rows(*pair) for pair in zip(x[axes], order[axes], strict=True)]

    over_axes(sort, *x.shape)
    return x, order, tied


def leaf_cost(x: Floats, y: Floats, weights: Floats | None, exponents: Integers) -> Cost:
    """Return the cost of leaves that fit the monomials with these exponents."""
    centred = y - y.mean()
    centred /= max(centred.max(), -centred.min()) or 1.0
    response = read_only(centred), read_only(weights_or_empty(weights))
    if len(exponents) == 1:
        return MeanCost(*response)
    spread = np.ptp(x, axis=1)
    scale = 1 / np.where(spread > 0, spread, 1.0)
    return PolynomialCost(*response, read_only(x), monomials(exponents), scale)


def deviance_cost(y: Floats, weights: Floats | None, family: str) -> Cost:
    """Return the cost of leaves that predict a "Binomial" proportion or a "Poisson" rate."""
    response = read_only(y), read_only(weights_or_empty(weights))
    if y.min() == y.max():
        return MeanCost(read_only(y - y[0]), response[1])
    return DevianceCost(*response, FAMILIES[family], float(np.average(y, weights=weights)))


@dataclass(frozen=True, eq=False)
class Problem:
    """A tree to be found.

    Attributes
    ----------
    x : ndarray, shape (d, n)
        Read-only.
    levels : ndarray of int, shape (d,)
        The number of levels of each categorical predictor, and 0 for the others.
    order : ndarray of uint32, shape (d, m)
        The rows in use, sorted along each axis.
    tied : ndarray of bool, shape (d,)
        False for an axis that has no equal values.
    leaves, depth : int
        The most leaves, and the most splits above any leaf.
    price : float
        What a leaf must save in risk, once cross-validation has said.
    """

    x: Floats
    levels: Integers
    order: Integers
    tied: Flags
    cost: Cost
    min_leaf: int
    leaves: int
    depth: int
    oblique: bool = False
    price: float = 0.0

    @classmethod
    def sorted(cls, x: Floats, levels: Integers, *settings: Any) -> "Problem":
        """Sort every row along each axis. ``settings`` are the fields from ``cost`` on."""
        x, order, tied = sorted_along_axes(x)
        return cls(x, levels, order, tied, *settings)

    @property
    def rows(self) -> Integers:
        """The rows in use."""
        return self.order[0]

    @cached_property
    def numeric(self) -> Integers:
        """The axes that are not categorical."""
        return np.flatnonzero(self.levels == 0)

    @property
    def level_bytes(self) -> int:
        """The bytes that hold a set of levels, one to a bit."""
        return -(-int(self.levels.max()) // 8)

    @cached_property
    def bins(self) -> tuple[Integers, int] | None:
        """Each row's rank among each axis's distinct values, and the most values, if few."""
        if not self.tied.all():
            return None
        ranks = np.zeros(self.x.shape[::-1], dtype=np.uint8)
        for axis, rows in enumerate(self.order):
            values = self.x[axis, rows]
            rises = values[1:] != values[:-1]
            if np.count_nonzero(rises) > np.iinfo(ranks.dtype).max:
                return None
            ranks[rows[1:], axis] = rises.cumsum()
        return ranks, int(ranks.max()) + 1

    def copy(self) -> "Problem":
        """Return the problem with an order of its own, for growth to shuffle."""
        return replace(self, order=self.order.copy())

    def restricted(self, keep: Flags) -> "Problem":
        """Return the problem on the rows in use that are flagged."""
        return replace(self, order=kept_in_order(self.order, keep))

    def cells(self, tree: TreePartition, rows: Integers) -> Integers:
        """Return the leaf of each of the rows."""
        return tree.assign_columns(self.x)[rows]

    def risk(self, tree: TreePartition) -> float:
        """Return a tree's risk, or inf if one of its leaves is too small."""
        cells = self.cells(tree, self.rows)
        sizes = self.cost.sizes(self.rows, cells, tree.n_cells)
        if tree.n_cells > 1 and sizes.min() < self.min_leaf:
            return np.inf
        return self.cost.fit_groups(self.rows, cells, tree.n_cells)[:, 0].sum()
