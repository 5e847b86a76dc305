"""Local search over oblique trees: tilt one split at a time, and keep what lowers the risk."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from partreg.core.moments.atoms import midpoints
from partreg.core.partitions.tree import OBLIQUE, TreePartition
from partreg.core.support.arrays import Floats, Integers
from partreg.trees.search.clock import Clock, OutOfTime
from partreg.trees.search.oblique import (
    LEAST_GAIN,
    axis_units,
    coordinate_ascent,
    sort_along,
    thinned,
)
from partreg.trees.search.problem import Problem

_MOST_SWEEPS = 20


def tilted(problem: Problem, tree: TreePartition, clock: Clock) -> TreePartition:
    """Return a tree of the same shape and no more risk, once a sweep of tilts gains nothing."""
    cells = problem.cells(tree, problem.rows)
    with suppress(OutOfTime):
        for _ in range(_MOST_SWEEPS):
            start = tree
            for node in np.flatnonzero(~np.isnan(tree.threshold)).tolist():
                clock.check()
                tree = _tilt(problem, tree, node, cells)
            if tree is start:
                break
    return tree


def _tilt(problem: Problem, tree: TreePartition, node: int, cells: Integers) -> TreePartition:
    """Move one split, holding the fits in the leaves below it. ``cells`` is kept up to date."""
    cost, first = problem.cost, tree.first_cell[node]
    inside = (cells >= first) & (cells <= tree.last_cell[node])
    rows, leaves = problem.rows[inside], int(tree.last_cell[node] - first + 1)
    fits = cost.fit_groups(rows, cells[inside] - first, leaves)
    risk, each = fits[:, 0].sum(), np.arange(len(rows))
    if risk == 0:
        return tree
    points, landing, losses = problem.x[:, rows], [], []
    for child in tree.left[node], tree.right[node]:
        below = tree.relinked(tree.left, tree.right, child).assign_columns(points)
        landing.append(below + tree.first_cell[child] - first)
        losses.append(cost.losses(fits[landing[-1]], rows, each, each + 1))
    prefers_left, values = np.empty((2, problem.x.shape[1]))
    prefers_left[rows] = (losses[1] - losses[0]) / risk

    def best_threshold(normals: Floats, rows: Integers) -> tuple[float, float]:
        sort_along(normals, problem.x, rows, np.array([0]), np.array([len(rows)]), values)
        ordered = values[rows]
        gains = np.where(ordered[1:] > ordered[:-1], prefers_left[rows[:-1]].cumsum(), -np.inf)
        cut = np.argmax(gains >= gains.max() - LEAST_GAIN)
        return gains[cut], float(midpoints(ordered[cut], ordered[cut + 1]))

    sample = thinned(rows)
    units = axis_units(problem, sample)[np.newaxis]
    normals = np.zeros((len(tree.axis), tree.dimension))
    normals[:, : tree.normal.shape[1]] = tree.normal
    if tree.axis[node] != OBLIQUE:
        normals[node, tree.axis[node]] = 1.0
    start = normals[node] / np.where(units > 0, units, np.inf)
    normal = coordinate_ascent(
        lambda trial: np.array(best_threshold(trial, sample)[:1]), [start], units
    )
    normals[node] = normal[0]
    axis, threshold = tree.axis.copy(), tree.threshold.copy()
    axis[node], threshold[node] = OBLIQUE, best_threshold(normal, rows.copy())[1]
    moved = np.where(values[rows] <= threshold[node], *landing)
    roomy = cost.sizes(rows, moved, leaves).min() >= problem.min_leaf
    if not roomy or cost.fit_groups(rows, moved, leaves)[:, 0].sum() > risk * (1 - LEAST_GAIN):
        return tree
    cells[inside] = moved + first
    return replace(
        tree, axis=axis, threshold=threshold, normal=normals * (axis == OBLIQUE)[:, None]
    )
