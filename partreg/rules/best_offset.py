"""The shift of a grid under which cell means have the least empirical risk."""

from dataclasses import replace

import numpy as np

from partreg.core.moments.sorting import sorted_order
from partreg.core.partitions.cube_table import cube_finder, distinct_cubes
from partreg.core.partitions.grid import GridPartition
from partreg.core.support.arrays import Floats, Integers, weights_or_empty
from partreg.core.support.parallel import kernel
from partreg.rules.training import TrainingSet

# Risks that differ by less than this share of the total sum of squares are tied.
_TIE = 1e-11


def best_offset(grid: GridPartition, training: TrainingSet) -> Floats:
    """Shift one axis at a time to its best place, until no axis can improve.

    Each shift is exact, so in one dimension the result is the optimum.
    """
    if np.ptp(training.adjusted_y) == 0:
        return grid.offset
    axis = settled = 0
    while settled < grid.n_predictors:
        shift = _best_shift(grid, training, axis)
        grid = replace(grid, offset=grid.offset + shift * (np.arange(grid.n_predictors) == axis))
        settled = 1 if shift else settled + 1
        axis = (axis + 1) % grid.n_predictors
    return grid.offset


def _best_shift(grid: GridPartition, training: TrainingSet, axis: int) -> float:
    """Return how far to move the edges up one axis, which is 0 unless that lowers the risk."""
    x = training.x
    cubes = grid.cubes_of(x)
    source, below = _cube_and_lower_neighbour(cubes, axis)
    past_edge = x[axis] - grid.edges(axis, cubes[axis])
    del cubes
    order = sorted_order(past_edge)
    past_edge.sort()
    source, y = source[order], training.adjusted_y[order]
    weights = None if training.weights is None else training.weights[order]
    del order
    y -= np.average(y, weights=weights)
    y /= np.abs(y).max()
    y /= np.sqrt(training.n * np.average(y * y, weights=weights))
    gains = _gains(source, below, y, weights_or_empty(weights))
    del source, y
    # Rows that the edges reach together, give or take rounding, cannot be parted.
    rounding = 16 * np.spacing(np.abs(x[axis]).max() + abs(grid.offset[axis]) + grid.width[axis])
    gains[:-1][np.diff(past_edge) <= rounding] = 0.0
    gains[-1] = 0.0
    if gains.max() <= 2 * _TIE:
        return 0.0
    last = np.argmax(gains >= gains.max() - _TIE)
    return float(past_edge[last] + past_edge[last + 1]) / 2


def _cube_and_lower_neighbour(cubes: Integers, axis: int) -> tuple[Integers, Integers]:
    """Return the number of each row's cube, and for each number that of the cube below it."""
    occupied = distinct_cubes(cubes)
    find, count, lower = cube_finder(occupied), occupied.shape[1], occupied.copy()
    lower[axis] -= 1
    found = find(lower)
    # An empty neighbour takes rows from one cube only, so it gets a new number of its own.
    return find(cubes), np.where(found < count, found, count + np.arange(count, dtype=np.int32))


@kernel
def _gains(source: Integers, below: Integers, y: Floats, weights: Floats) -> Floats:
    """Return the fall in the sum of squares once each row in turn has moved down a cube."""
    cells = 2 * len(below)
    # Rows that have yet to leave a cell are summed backwards, so no sum needs a subtraction.
    waiting, arrived = np.zeros((cells, 2)), np.zeros((cells, 2))
    behind = np.empty((2, len(y)))
    for i in range(len(y) - 1, -1, -1):
        own = weights[i] if len(weights) else 1.0
        behind[0, i], behind[1, i] = waiting[source[i], 0], waiting[source[i], 1]
        waiting[source[i], 0] += own
        waiting[source[i], 1] += own * y[i]
    # Each gain overwrites an entry that has been read.
    gains, gain = behind[0], 0.0
    for i in range(len(y)):
        own = weights[i] if len(weights) else 1.0
        waiting[source[i], 0], waiting[source[i], 1] = behind[0, i], behind[1, i]
        for cell, sign in ((source[i], 1.0), (below[source[i]], -1.0)):
            weight = waiting[cell, 0] + arrived[cell, 0]
            if weight > 0:
                residual = y[i] - (waiting[cell, 1] + arrived[cell, 1]) / weight
                gain += sign * residual * residual * weight * own / (weight + own)
        arrived[below[source[i]], 0] += own
        arrived[below[source[i]], 1] += own * y[i]
        gains[i] = gain
    return gains
