"""Searching for good directions of oblique splits, in many nodes at once."""

from collections.abc import Callable
from typing import Any

import numpy as np

from partreg.core.partitions.tree import project
from partreg.core.support.arrays import Floats, Integers, read_only
from partreg.core.support.parallel import kernel
from partreg.trees.search.problem import Problem

_STEPS = 0.5 ** np.arange(8)
# A direction is chosen on at most this many of a node's rows, and its threshold on all of them.
SAMPLE_ROWS = 4096
# A turn must gain this fraction of the risk, which rounding alone cannot.
LEAST_GAIN = 1e-9


@kernel
def sort_along(
    normals: Floats, x: Floats, rows: Integers, starts: Integers, stops: Integers, values: Floats
) -> None:
    """Record each row's position along its node's normal, and sort each node by it in place."""
    for k in range(len(starts)):
        node = rows[starts[k] : stops[k]]
        before, positions = node.copy(), np.empty(len(node))
        for i in range(len(node)):
            values[node[i]] = positions[i] = project(normals, k, x, node[i])
        ranked = np.argsort(positions, kind="mergesort")
        for i in range(len(node)):
            node[i] = before[ranked[i]]


def thinned(rows: Integers) -> Integers:
    """Return evenly spaced rows, few enough to try many directions on."""
    return rows[:: -(-len(rows) // SAMPLE_ROWS)].copy()


def axis_units(problem: Problem, rows: Integers) -> Floats:
    """Return one over each predictor's standard deviation, or 0 where it cannot join a split."""
    points = problem.x[:, rows]
    counts = problem.cost.counts[rows] if len(problem.cost.counts) else None
    points = points - points[:, :1]
    points -= np.average(points, 1, counts, keepdims=True)
    spread = np.sqrt(np.average(points * points, 1, counts))
    usable = (spread > 0) & (problem.levels == 0)
    return usable / np.where(usable, spread, 1.0)


def coordinate_ascent(
    score: Callable[[Floats], Floats], starts: list[Floats], units: Floats
) -> Floats:
    """Turn each node's best starting normal towards one axis after another, by shrinking steps.

    Parameters
    ----------
    score : callable
        Maps normals of shape (nodes, d) to the share of each node's risk that they remove.
    starts : list of ndarray, each of shape (nodes, d)
        Directions in standardised coordinates.
    units : ndarray, shape (nodes, d)
        The result of ``axis_units`` for each node.
    """
    best, scores = starts[0].copy(), np.full(len(units), -np.inf)

    def attempt(directions: Floats) -> None:
        length = np.abs(directions).max(axis=1, keepdims=True)
        directions = directions / np.where(length > 0, length, 1.0)
        trial = score(directions * units)
        better = trial > scores + LEAST_GAIN
        best[better], scores[better] = directions[better], trial[better]

    for start in starts:
        attempt(start)
    turns = np.eye(units.shape[1])[units.any(axis=0)]
    # Steps that are not round numbers keep the points of a lattice off the boundary.
    for step in _STEPS * np.log(2):
        for turn in (*turns, *-turns):
            attempt(best + step * turn)
    normals = best * units
    leading = np.take_along_axis(normals, np.abs(best).argmax(axis=1)[:, None], axis=1)
    return normals / np.where(leading == 0, 1.0, np.abs(leading))


def best_normals(problem: Problem, nodes: list[Integers], values: Floats) -> Floats:
    """Return a good normal for the rows of each node. ``values`` is scratch, of shape (1, n)."""
    cost, samples = problem.cost, [thinned(rows) for rows in nodes]
    units = np.array([axis_units(problem, rows) for rows in samples])
    sizes = np.array([len(rows) for rows in samples])
    stops = np.cumsum(sizes)
    segments = stops - sizes, stops
    order = np.concatenate(samples)[np.newaxis]
    fits = cost.fit(order[0], *segments)
    share = min(len(sample) / len(rows) for sample, rows in zip(samples, nodes, strict=True))
    min_leaf, tied = max(1, int(problem.min_leaf * share)), np.ones(1, dtype=bool)

    def score(normals: Floats) -> Floats:
        sort_along(normals, problem.x, order[0], *segments, values[0])
        gains, _ = cost.best_cuts(order, read_only(values), tied, *segments, fits, min_leaf)
        return gains[0] / np.where(fits[:, 0] > 0, fits[:, 0], 1.0)

    slopes = np.array([_slope(problem, *pair) for pair in zip(samples, units, strict=True)])
    axes = [(units > 0) * axis for axis in np.eye(len(problem.x))[problem.numeric]]
    return coordinate_ascent(score, [slopes, *axes], units)


def _slope(problem: Problem, rows: Integers, units: Floats) -> Any:
    """Return the gradient of the least-squares plane, in standardised coordinates."""
    points = (problem.x[:, rows] - problem.x[:, rows[:1]]).T * units
    weights = problem.cost.weights[rows] if len(problem.cost.weights) else np.ones(len(rows))
    points -= weights @ points / weights.sum()
    weighted = points.T * weights
    slope = np.linalg.lstsq(weighted @ points, weighted @ problem.cost.y[rows], rcond=1e-10)[0]
    # Rounding makes the direction the same in any units of y.
    return np.round(slope / (np.abs(slope).max() or 1.0), 4) * (units > 0)
