"""Grown trees, packed small, and the leaves that points fall in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.support.arrays import Floats, Integers, read_only
from partreg.core.support.instructions import prefetch
from partreg.core.support.parallel import borrowing, kernel, run_all, slices_of

# At a split, ``value`` is the threshold, ``link`` the left child, which the right one follows, and
# ``axis`` twice the predictor, plus 1 if a missing value goes right. At a leaf, ``value`` is the
# mean of weight times y, ``link`` the place of its first row, and ``axis`` minus its row count.
NODE = np.dtype([("value", "<f8"), ("link", "<u4"), ("axis", "<i4")], align=True)
_TILE = 256
# The levels that a tile descends before the points that have reached a leaf are set aside.
_STEPS = 4
_NO_BAG = np.empty(0, dtype=np.uint8)


@borrowing
def position(x: Floats, levels: Integers, scores: Floats, axis: int, row: int) -> float:
    """Return where a point lies along a predictor: its value, or the score of its level."""
    value = x[axis, row]
    if len(scores) and levels[axis + 1] > levels[axis]:
        return scores[levels[axis + 1] - 1 if np.isnan(value) else levels[axis] + int(value)]
    return value


@borrowing
def goes_right(node: Any, value: float) -> bool:
    """Tell which way a split sends a position."""
    return (value > node["value"]) | (np.isnan(value) & (node["axis"] & 1 == 1))


@kernel
def _descend(
    nodes: Any, scores: Floats, levels: Integers, bag: Integers, x: Floats, first: int, found: Any
) -> None:
    """Find the leaves of the points from ``first`` on, or -1 for those that are in the bag."""
    # Taking a tile of points down one level at a time leaves no branch to mispredict.
    points, places = np.empty(_TILE, dtype=np.uint32), np.empty(_TILE, dtype=np.uint32)
    start, splits = np.uint64(first), np.empty(_TILE, dtype=np.bool_)
    for tile in range(0, len(found), _TILE):
        count = np.uint64(0)
        for point in range(tile, min(tile + _TILE, len(found))):
            row = first + point
            outside = len(bag) == 0 or bag[row >> 3] >> (7 - (row & 7)) & 1 == 0
            found[point], points[count], places[count] = outside - 1, point, 0
            count += np.uint64(outside)
        while count:
            for _ in range(_STEPS):
                for i in range(count):
                    node = nodes[places[i]]
                    axis = np.uint32(max(node["axis"], 0) >> 1)
                    value = position(x, levels, scores, axis, start + points[i])
                    child = np.uint32(node["link"] + goes_right(node, value))
                    at_leaf = np.uint32(node["axis"] >> 31)
                    places[i] = places[i] & at_leaf | child & ~at_leaf
                    prefetch(nodes, places[i])
            kept = np.uint64(0)
            for i in range(count):
                found[points[i]], splits[i] = places[i], nodes[places[i]]["axis"] >= 0
            for i in range(count):
                points[kept], places[kept] = points[i], places[i]
                kept += np.uint64(splits[i])
            count = kept


@kernel
def _add_leaves(nodes: Any, masses: Floats, leaves: Integers, total: Floats, mass: Floats) -> None:
    for i, leaf in enumerate(leaves):
        if leaf >= 0:
            total[i] += nodes[leaf]["value"]
            mass[i] += masses[leaf] if len(masses) else 1.0


def level_starts(variables: Sequence[Variable]) -> Integers:
    """Return where each predictor's levels start in a list of all, with one more for missing."""
    sizes = [variable.unordered_levels for variable in variables]
    return np.cumsum([0, *(size + (size > 0) for size in sizes)])


def over_points(function: Callable[[slice], Any], points: int, most: int) -> list[Any]:
    """Call a function on runs of up to ``most`` points, on threads if there are enough."""
    runs = slices_of(points, min(max(-(-points // 2), 256), most))
    return run_all(function, runs or [slice(0, 0)])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """B trees that were grown on n rows of d predictors.

    Attributes
    ----------
    nodes : list of ndarray
        Each tree's table of ``NODE``, with the root first.
    masses : list of ndarray
        The mean weight of the rows in each leaf, by node. Empty if the weights are equal.
    levels : ndarray of int, shape (d + 1,)
        Where each predictor's levels start in ``scores``. Its last stands for a missing value.
    scores : ndarray, shape (B, levels[-1])
        The numbers that stand for the levels in each tree.
    rows : ndarray of uint32, shape (B, m)
        The rows that fill each tree's leaves, leaf by leaf.
    bags : ndarray of uint8, shape (B, ceil(n / 8))
        A bit for each row that a tree has seen.
    """

    nodes: list[Any]
    masses: list[Floats]
    levels: Integers
    scores: Floats
    rows: Integers
    bags: Integers

    def __len__(self) -> int:
        return len(self.nodes)

    def __getitem__(self, trees: slice) -> "Ensemble":
        parts = {name: part[trees] for name, part in vars(self).items() if name != "levels"}
        return replace(self, **parts)

    def for_rows(self, rows: Integers) -> "Ensemble":
        """Return the trees with only these training rows' bags, to read them out of bag."""
        seen = self.bags[:, rows >> 3] & (128 >> (rows & 7)).astype(np.uint8)
        return replace(self, bags=np.ascontiguousarray(np.packbits(seen, axis=1)))

    @property
    def leaf_count(self) -> float:
        """The mean number of leaves in a tree."""
        return (sum(map(len, self.nodes)) / len(self) + 1) / 2

    def leaves(self, tree: int, x: Floats, run: slice, out_of_bag: bool = False) -> Integers:
        """Return the leaf of each of a run of read-only points, or -1 if the tree has seen it.

        With ``out_of_bag``, x must be the training rows.
        """
        found = np.empty(run.stop - run.start, dtype=np.int32)
        bag = self.bags[tree] if out_of_bag else _NO_BAG
        _descend(self.nodes[tree], self.scores[tree], self.levels, bag, x, run.start, found)
        return found

    def means(self, x: Floats, out_of_bag: bool = False) -> Floats:
        """Return the forest's mean at each point, or NaN where every tree has seen the row."""
        x, (total, mass) = read_only(x), np.zeros((2, x.shape[1]))

        def add(run: slice) -> None:
            for tree, parts in enumerate(zip(self.nodes, self.masses, strict=True)):
                _add_leaves(*parts, self.leaves(tree, x, run, out_of_bag), total[run], mass[run])

        over_points(add, len(total), 1 << 15)
        return np.divide(total, mass, out=np.full_like(total, np.nan), where=mass > 0)

    def is_sound(self, n: int, variables: Sequence[Variable]) -> bool:
        """Tell whether every link stays in range, as kernels do not check."""
        count, levels, predictors = len(self), level_starts(variables), len(variables)
        shapes = self.scores.shape, self.bags.shape, len(self.rows), len(self.masses)
        if shapes != ((count, levels[-1]), (count, -(-n // 8)), count, count):
            return False
        for nodes, masses in zip(self.nodes, self.masses, strict=True):
            link, axis = nodes["link"].astype(np.int64), nodes["axis"]
            below = (link > np.arange(len(nodes))) & (link + 1 < len(nodes))
            fits = np.where(
                axis < 0, link - axis <= self.rows.shape[1], below & (axis < 2 * predictors)
            )
            if not (len(fits) and fits.all() and len(masses) in (0, len(nodes))):
                return False
        return np.array_equal(self.levels, levels) and bool(self.rows.max() < n)
