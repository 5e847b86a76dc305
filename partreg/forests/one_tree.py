"""Growing one tree of a forest depth first, with the cuts and costs of ``Tree``."""

from typing import Any, NamedTuple

import numpy as np

from partreg.core.support.arrays import Flags, Floats, Integers
from partreg.core.support.instructions import is_set
from partreg.core.support.parallel import borrowing, kernel
from partreg.forests.trees import NODE, goes_right, position
from partreg.trees.search import deviance_cost, mean_cost
from partreg.trees.search.ordering import divide_in_place, mark


class Predictors(NamedTuple):
    """The training rows' predictors, and the complete features that stand for them.

    Attributes
    ----------
    x : ndarray, shape (d, n)
    levels : ndarray of int, shape (d + 1,)
        As in ``Ensemble``.
    features : ndarray, shape (f, n)
    starts : ndarray of int, shape (d + 1,)
        Where each predictor's features start. A number with missing values has two.
    tied : ndarray of bool, shape (f,)
    """

    x: Floats
    levels: Integers
    features: Floats
    starts: Integers
    tied: Flags


class SplitSettings(NamedTuple):
    """How splits are chosen: a cost's response, weights and family, and the forest's settings.

    With ``at_random``, each predictor that is tried offers one random cut, and not its best.
    """

    y: Floats
    weights: Floats
    family: int
    tried: int
    min_leaf: int
    at_random: bool


class GrowingTree(NamedTuple):
    """One tree as it grows. Its rows end up arranged leaf by leaf.

    Attributes
    ----------
    order : ndarray of uint32, shape (f, m)
        The rows that choose the splits, sorted along each feature.
    filling : ndarray of uint32
        The rows that fill an honest tree's leaves, or none.
    scores, nodes : ndarray
        As in ``Ensemble``.
    state, axes : ndarray of int
        The random generator, and the predictors that it shuffles.
    goes_left, spare, stack : ndarray
        Scratch. The stack holds a node, its span of ``order``, and the span of rows that fill it.
    """

    order: Integers
    filling: Integers
    scores: Floats
    nodes: Any
    state: Integers
    axes: Integers
    goes_left: Flags
    spare: Integers
    stack: Integers

    @classmethod
    def of(
        cls, x: Floats, order: Integers, filling: Integers, scores: Floats, leaves: int, seed: int
    ) -> "GrowingTree":
        """Return a tree with room for so many leaves."""
        return cls(
            *(order, filling, scores, np.empty(2 * leaves, dtype=NODE)),
            *(np.array([seed], dtype=np.uint64), np.arange(len(x)), np.empty(x.shape[1], bool)),
            *(np.empty(order.shape[1] + len(filling), np.uint32), np.empty((leaves, 5), np.int64)),
        )


@borrowing
def _push(stack: Integers, height: int, entry: tuple[int, ...]) -> int:
    for i in range(len(entry)):
        stack[height, i] = entry[i]
    return height + 1


@borrowing
def _random_below(state: Integers, bound: int) -> int:
    # Knuth's linear congruential generator, of which the high bits are good.
    state[0] = state[0] * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return np.int64(state[0] >> np.uint64(32)) * bound >> 32  # type: ignore[return-value]


@borrowing
def _random_cut(
    state: Integers, rows: Integers, values: Floats, tied: bool, first: int, last: int
) -> tuple[int, int]:
    """Return a random cut as a range, which is widened until it holds one that parts no ties."""
    low = high = first + _random_below(state, last - first + 1)
    while tied and values[rows[low - 1]] == values[rows[high]]:
        step = high - low + 1
        low, high = max(low - step, first), min(high + step, last)
    return low, high


@borrowing
def _best_split(
    family: int | None,
    predictors: Predictors,
    search: SplitSettings,
    tree: GrowingTree,
    start: int,
    stop: int,
) -> tuple[int, int, int]:
    """Return the predictor, feature and cut that gain most, of some drawn at random.

    A predictor that cannot be cut does not count as tried. The cut is 0 if none can be.
    """
    (y, weights, _, tried, min_leaf, at_random), order, axes = search, tree.order, tree.axes
    if family is None:
        fit = mean_cost.summarise(y, weights, order[0][start:stop])
    else:
        fit = deviance_cost.summarise(family, y, weights, order[0][start:stop])
    found, best, last = (0, 0, 0), -np.inf, stop - start - min_leaf
    for drawn in range(len(axes) if fit[0] > 0 else 0):
        other = drawn + _random_below(tree.state, len(axes) - drawn)
        axis = axes[other]
        axes[other], axes[drawn] = axes[drawn], axis
        varies = False
        for feature in range(predictors.starts[axis], predictors.starts[axis + 1]):
            rows, values = order[feature][start:stop], predictors.features[feature]
            tied = predictors.tied[feature]
            if tied and values[rows[min_leaf - 1]] == values[rows[last]]:
                continue
            varies, allowed = True, (min_leaf, last)
            if at_random:
                allowed = _random_cut(tree.state, rows, values, tied, min_leaf, last)
            if family is None:
                gain, cut = mean_cost.best_cut(y, weights, rows, values, tied, fit, allowed, best)
            else:
                gain, cut = deviance_cost.best_cut(
                    family, y, weights, rows, values, tied, fit, allowed
                )
            if gain > best:
                found, best = (axis, feature, cut), gain
        tried -= varies
        if tried == 0:
            break
    return found


@borrowing
def _set_split(
    node: Any, predictors: Predictors, scores: Floats, axis: int, rows: Integers, cut: int
) -> None:
    """Write the split after the first ``cut`` of some rows, with any missing values at one end."""
    x, levels = predictors.x, predictors.levels
    below = position(x, levels, scores, axis, rows[cut - 1])
    above = position(x, levels, scores, axis, rows[cut])
    middle = below / 2 + above / 2
    node["value"] = middle if middle < above else below
    if np.isnan(middle):
        node["value"] = -np.inf if np.isnan(below) else np.inf
    missing_right = np.isnan(x[axis, rows[-1]]) or 2 * cut < len(rows)
    node["axis"] = 2 * axis + (missing_right and not np.isnan(x[axis, rows[0]]))


@borrowing
def _grow(
    stopped: Integers,
    family: int | None,
    predictors: Predictors,
    search: SplitSettings,
    tree: GrowingTree,
) -> int:
    """Fill a tree's nodes, less the leaves' values, and return how many there are."""
    order, filling, scores, nodes, _, _, goes_left, spare, stack = tree
    x, levels, honest = predictors.x, predictors.levels, len(filling) > 0
    _push(stack, 0, (0, 0, order.shape[1], 0, len(filling) if honest else order.shape[1]))
    count, height, fewest = 1, 1, 2 * search.min_leaf
    while height and not is_set(stopped):
        height -= 1
        entry = stack[height]
        number, start, stop, first, last = entry[0], entry[1], entry[2], entry[3], entry[4]
        node, axis, feature, cut = nodes[number], 0, 0, 0
        if stop - start >= fewest and last - first > 1:
            axis, feature, cut = _best_split(family, predictors, search, tree, start, stop)
        if cut == 0:
            node["link"], node["axis"] = first, first - last
            continue
        rows = order[feature][start:stop]
        _set_split(node, predictors, scores, axis, rows, cut)
        mark(rows, cut, goes_left)
        # Leaves need no order, so before two of them only the first list of rows is divided.
        for other in range(len(order) if max(cut, len(rows) - cut) >= fewest else 1):
            if other != feature:
                divide_in_place(order[other][start:stop], goes_left, spare)
        middle = start + cut
        if honest:
            for row in filling[first:last]:
                goes_left[row] = not goes_right(node, position(x, levels, scores, axis, row))
            middle = first + divide_in_place(filling[first:last], goes_left, spare)
        # A side that no row would fill gives way to the other.
        both = first < middle < last
        if both:
            node["link"], number, count = count, count, count + 2
        if middle < last:
            height = _push(stack, height, (number + both, start + cut, stop, middle, last))
        if middle > first:
            height = _push(stack, height, (number, start, start + cut, first, middle))
    return count


@kernel
def grow_by_squares(
    stopped: Integers, predictors: Predictors, search: SplitSettings, tree: GrowingTree
) -> int:
    """Grow a tree that lowers squared error. It is apart so as not to compile the deviance."""
    return _grow(stopped, None, predictors, search, tree)


@kernel
def grow_by_deviance(
    stopped: Integers, predictors: Predictors, search: SplitSettings, tree: GrowingTree
) -> int:
    """Grow a tree that lowers a family's deviance."""
    return _grow(stopped, search.family, predictors, search, tree)


@kernel
def fill_leaves(nodes: Any, rows: Integers, y: Floats, weights: Floats, masses: Floats) -> None:
    """Give each leaf its rows' mean of weight times y, and their mean weight if they have any."""
    for number in range(len(nodes)):
        node, total, mass = nodes[number], 0.0, 0.0
        if node["axis"] < 0:
            size = 0 - node["axis"]
            for row in rows[node["link"] : node["link"] + size]:
                weight = weights[row] if len(weights) else 1.0
                total += weight * y[row]
                mass += weight
            node["value"] = total / size
            if len(weights):
                masses[number] = mass / size
