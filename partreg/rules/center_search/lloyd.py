"""Lloyd's iteration: assign each point to its nearest centre, and move centres to the means."""

import math
from dataclasses import dataclass

import numpy as np

from partreg.core.partitions.nearest import BATCH, nearest, search_tiles
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, run_all, slices_of, thread_count
from partreg.rules.center_search.sample import Cloud

_MOST_STEPS = 300
# Over-relaxation: any factor below 2 still lowers the risk, and this one about halves the steps.
_OVERSHOOT = 1.8


@dataclass(frozen=True)
class Clusters:
    """A cloud's points in k groups.

    Attributes
    ----------
    cell : ndarray of int32, shape (m,)
    means : ndarray, shape (d, k)
    mass, squares : ndarray, shape (k,)
        Each group's weight, and its sum of squared distances from its mean.
    """

    cell: Integers
    means: Floats
    mass: Floats
    squares: Floats

    @property
    def cost(self) -> float:
        """The sum of squares within all groups."""
        return float(self.squares.sum())


def lloyd(cloud: Cloud, centers: Floats, tolerance: float) -> Clusters:
    """Iterate until a step lowers the cost by no more than the fraction ``tolerance``.

    With a tolerance of 0 the steps are plain ones, which end at a fixed point.
    """
    cost, stride = np.inf, _OVERSHOOT if tolerance else 1.0
    for _ in range(_MOST_STEPS):
        clusters = _assign(cloud, centers)
        previous, cost = cost, clusters.cost
        centers = np.ascontiguousarray(clusters.means + (stride - 1) * (clusters.means - centers))
        if not clusters.mass.all() and cost < previous:
            empty = np.flatnonzero(clusters.mass == 0)
            _, distance = nearest(cloud.points, clusters.means, cloud.unit)
            worst = np.argsort(-distance * cloud.weights, kind="stable")[: len(empty)]
            centers[:, empty] = cloud.points[:, worst]
        elif cost >= previous * (1 - max(tolerance, 1e-12)):
            break
    return clusters


def _assign(cloud: Cloud, centers: Floats) -> Clusters:
    """Group the points by nearest centre."""
    axes, cells = centers.shape
    cell = np.empty(len(cloud), dtype=np.int32)
    size = BATCH * max(4, 8 * cells // BATCH)
    tables = np.zeros((math.ceil(len(cloud) / size), cells, axes + 2))

    def assign_run(run: slice) -> None:
        found = cell[run.start * size : run.stop * size]
        distance = np.empty(len(found))
        search_tiles(cloud, run.start * size, centers, found, distance)
        _tally(cloud.points, cloud.weights, run.start, size, centers, found, distance, tables)

    # Each chunk has its own sums, so the number of threads may decide how chunks are shared out.
    run_all(assign_run, slices_of(len(tables), math.ceil(len(tables) / (2 * thread_count()))))
    table = tables.sum(axis=0).T
    mass = table[0]
    shift = table[2:] / np.where(mass, mass, 1.0)
    squares = np.maximum(table[1] - cloud.unit**2 @ (shift * table[2:]), 0.0)
    return Clusters(cell, np.ascontiguousarray(centers + shift), mass, squares)


@kernel
def _tally(
    points: Floats,
    weights: Floats,
    first: int,
    size: int,
    centers: Floats,
    cell: Integers,
    distance: Floats,
    tables: Floats,
) -> None:
    """Add up each cell's weight, squared distances and offsets, in chunks from the ``first``."""
    for start in range(0, len(cell), size):
        table, offset = tables[first + start // size], np.uint64(first * size)
        for i in range(np.uint64(start), np.uint64(min(start + size, len(cell)))):
            c, weight = np.uint32(cell[i]), weights[offset + i]
            table[c, 0] += weight
            table[c, 1] += weight * distance[i]
            for axis in range(np.uint64(len(points))):
                difference = points[axis, offset + i] - centers[axis, c]
                table[c, axis + np.uint64(2)] += weight * difference
