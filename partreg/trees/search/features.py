"""Restating grids, sets of levels and hyperplanes as thresholds on numeric features.

The exact searches then know one kind of split.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.partitions.tree import LEAF, OBLIQUE, TreePartition
from partreg.core.support.arrays import Floats, Integers
from partreg.trees.search import half_spaces
from partreg.trees.search.mean_cost import MeanCost
from partreg.trees.search.problem import Problem

_MOST_LEVELS = 12
_MOST_ENTRIES = 30_000_000


class Split(NamedTuple):
    """A split of the predictors, in the terms of ``TreePartition``."""

    axis: int
    threshold: float = np.nan
    normal: Floats | float = 0.0
    bits: Integers | tuple[()] = ()


class Feature(NamedTuple):
    """A value for each row, and the split that a threshold on it stands for."""

    values: Floats
    split: Callable[[float], Split]


@dataclass(frozen=True)
class Restated:
    """A problem on features.

    Attributes
    ----------
    original, problem : Problem
        The problem as given, and on the features.
    splits : list of callable
        For each feature, the split that a threshold stands for.
    ranked : list of int
        Categorical axes on which some sets of levels that could be best are not offered.
    """

    original: Problem
    problem: Problem
    splits: list[Callable[[float], Split]]
    ranked: list[int]

    def translate(self, tree: TreePartition) -> TreePartition:
        """Return a tree on the features as a tree on the predictors."""
        if self.problem is self.original:
            return tree
        d, axis, threshold = len(self.original.x), tree.axis.copy(), tree.threshold.copy()
        normal = np.zeros((len(axis), d))
        bits = np.zeros((len(axis), self.original.level_bytes), dtype=np.uint8)
        for node in np.flatnonzero(axis != LEAF):
            split = self.splits[axis[node]](threshold[node])
            axis[node], threshold[node], normal[node], bits[node, : len(split.bits)] = split
        return TreePartition.from_nodes(d, axis, threshold, tree.left, tree.right, normal, bits)[0]


def restate(problem: Problem, grids: dict[int, Floats], quick: bool) -> Restated:
    """Return a problem on features. ``grids`` holds the only cuts allowed on some axes.

    For a quick search, which cross-validates, features that depend on y count as incomplete.
    """
    if not (problem.oblique or grids or problem.levels.any()):
        return Restated(problem, problem, [], [])
    features = _hyperplanes(problem) if problem.oblique else []
    ranked = []
    for axis, values in enumerate(problem.x):
        if problem.levels[axis]:
            scores, complete = _level_scores(problem, axis, quick)
            levels = values.astype(np.intp)
            features += [Feature(s[levels], partial(_level_split, axis, s)) for s in scores]
            ranked += [] if complete else [axis]
        elif axis in grids:
            bins = IntervalPartition(grids[axis]).assign(values).astype(np.float64)
            features.append(Feature(bins, partial(_grid_split, axis, grids[axis])))
        else:
            features.append(Feature(values, partial(Split, axis)))
    x = np.array([feature.values for feature in features])
    settings = problem.cost, problem.min_leaf, problem.leaves, problem.depth
    restated = Problem.sorted(x, np.zeros(len(x), dtype=np.int64), *settings)
    return Restated(problem, restated, [feature.split for feature in features], ranked)


def _grid_split(axis: int, edges: Floats, threshold: float) -> Split:
    return Split(axis, edges[int(threshold)])


def _level_split(axis: int, scores: Floats, threshold: float) -> Split:
    return Split(axis, bits=np.packbits(scores <= threshold))


def _level_scores(problem: Problem, axis: int, quick: bool) -> tuple[Floats, bool]:
    """Return a score for each level on each feature, and whether they reach the optimum."""
    levels = problem.x[axis, problem.rows].astype(np.intp)
    counts = problem.cost.sizes(problem.rows, levels, problem.levels[axis])
    seen = np.flatnonzero(counts)
    subsets = 2 ** (len(seen) - 1) - 1
    # Where nothing else is split, the best sets of levels are runs in the order of their means.
    alone = isinstance(problem.cost, MeanCost) and (len(problem.x) == 1 or problem.leaves <= 2)
    ranks_suffice = len(seen) <= 2 or (
        alone and not quick and counts[seen].min() >= problem.min_leaf
    )
    entries = subsets * len(levels) * (10 if quick else 1)
    listable = len(seen) <= _MOST_LEVELS and entries <= _MOST_ENTRIES
    if listable and not ranks_suffice:
        table = np.arange(1, subsets + 1)[:, np.newaxis] >> np.arange(len(seen))[::-1] & 1
    else:
        cost = MeanCost(problem.cost.y, problem.cost.weights)
        means = cost.fit_groups(problem.rows, levels, len(counts))[seen, 1]
        table = means.round(12).argsort(kind="stable").argsort()[np.newaxis]
    # A level with no rows goes with the commonest one.
    scores = np.repeat(table[:, [counts[seen].argmax()]], len(counts), axis=1).astype(np.float64)
    scores[:, seen] = table
    return scores, bool(listable or ranks_suffice)


def _hyperplanes(problem: Problem) -> list[Feature]:
    points = problem.x[problem.numeric].T

    def split(right: Floats, threshold: float) -> Split:
        normal = np.zeros(len(problem.x))
        normal[problem.numeric], threshold = half_spaces.separator(points, right > 0)
        return Split(OBLIQUE, threshold, normal)

    sides = half_spaces.divisions(points).astype(np.float64)
    return [Feature(right, partial(split, right)) for right in sides]
