"""Slow, obvious trees: greedy growth, and the optimum by trying every tree."""

from functools import cache
from itertools import combinations

import numpy as np

from partreg.core.data.variables import Variable
from validation.training import training_set


def mixed_training(x, y, weights=None, categorical=(), **options):
    """A training set in which the listed axes hold level numbers."""
    variables = tuple(
        Variable(f"g{axis + 1}", "category", tuple(f"L{i}" for i in range(int(column.max()) + 1)))
        if axis in categorical
        else Variable(f"x{axis + 1}")
        for axis, column in enumerate(np.atleast_2d(x))
    )
    return training_set(x, y, weights, variables=variables, **options)


def leaf_risk(training, rows):
    """The weighted sum of squared residuals of a constant or a plane."""
    rows = np.asarray(rows)
    root = np.ones(len(rows)) if training.weights is None else np.sqrt(training.weights[rows])
    pairs = zip(training.x, training.variables, strict=True)
    slopes = [x[rows] - x[rows[0]] for x, v in pairs if training.degree and not v.categorical]
    design = np.column_stack([np.ones(len(rows)), *slopes]) * root[:, None]
    y = training.y[rows] * root
    return np.sum((y - design @ np.linalg.lstsq(design, y, rcond=1e-11)[0]) ** 2)


def risk_of(training, partition):
    cell = partition.assign_columns(training.x)
    return sum(leaf_risk(training, np.flatnonzero(cell == c)) for c in np.unique(cell))


def same_cells(a, b):
    """Whether two labellings group the rows alike."""
    return len(set(zip(a, b, strict=True))) == len(set(a)) == len(set(b))


def axis_sides(training):
    """The rows on the left of every axis-parallel split and every division of levels."""
    sides = set()
    for x, variable in zip(training.x, training.variables, strict=True):
        values = np.unique(x)
        for size in range(1, len(values)):
            for left in combinations(values, size) if variable.categorical else [values[:size]]:
                sides.add(frozenset(np.flatnonzero(np.isin(x, left)).tolist()))
    return sides


def half_space_sides(training):
    """Every set of rows that a hyperplane cuts off, found by linear programming."""
    from scipy.optimize import linprog

    points = np.column_stack([training.x.T, np.ones(training.n)])
    patterns = [(1,)]
    for count in range(2, training.n + 1):
        patterns = [
            signs
            for signs in [(*pattern, sign) for pattern in patterns for sign in (1, -1)]
            if linprog(
                np.zeros(points.shape[1]),
                points[:count] * np.array(signs)[:, None],
                -np.ones(count),
                bounds=(None, None),
            ).success
        ]
    return {frozenset(np.flatnonzero(np.array(signs) > 0).tolist()) for signs in patterns}


def _divisions(rows, sides, min_leaf):
    lefts = {rows & side for side in sides}
    return [(left, rows - left) for left in lefts if min_leaf <= len(left) <= len(rows) - min_leaf]


def greedy_risk(training, leaves, min_leaf):
    """The risk of the best-first tree."""
    sides, cells = axis_sides(training), [frozenset(range(training.n))]
    risk = cache(lambda rows: leaf_risk(training, sorted(rows)))
    for _ in range(leaves - 1):
        splits = [pair for rows in cells for pair in _divisions(rows, sides, min_leaf)]
        if splits:
            left, right = max(splits, key=lambda s: risk(s[0] | s[1]) - risk(s[0]) - risk(s[1]))
            cells.remove(left | right)
            cells += [left, right]
    return sum(map(risk, cells))


def least_risk(training, leaves, depth, min_leaf, sides=None):
    """The least risk of any tree within the limits."""
    sides = axis_sides(training) if sides is None else sides
    risk = cache(lambda rows: leaf_risk(training, sorted(rows)))

    @cache
    def least(rows, leaves, depth):
        if leaves == 1 or depth == 0:
            return risk(rows)
        totals = [
            least(left, share, depth - 1) + least(right, leaves - share, depth - 1)
            for left, right in _divisions(rows, sides, min_leaf)
            for share in range(1, leaves)
        ]
        return min([risk(rows), *totals])

    return least(frozenset(range(training.n)), leaves, depth)
