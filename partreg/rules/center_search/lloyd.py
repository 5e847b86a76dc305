"""Lloyd's iteration: assign each point to its nearest centre, and move centres to the means."""

from dataclasses import dataclass

import numpy as np

from partreg.partitions.nearest import BATCH, nearest, search_tiles
from partreg.rules.center_search.sample import Cloud
from partreg.support.arrays import Floats, Integers
from partreg.support.parallel import in_order, kernel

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

    def assign_chunk(first: int) -> Floats:
        found = cell[first : first + size]
        gaps = np.empty(len(found))
        search_tiles(cloud, first, centers, found, gaps)
        table = np.zeros((cells, axes + 2))
        _tally(cloud.points, cloud.weights, first, centers, found, gaps, table)
        return table

    table = np.transpose(sum(in_order(assign_chunk, range(0, len(cloud), size))))
    mass = table[0]
    shift = table[2:] / np.where(mass, mass, 1.0)
    squares = np.maximum(table[1] - cloud.unit**2 @ (shift * table[2:]), 0.0)
    return Clusters(cell, np.ascontiguousarray(centers + shift), mass, squares)


@kernel
def _tally(
    points: Floats,
    weights: Floats,
    first: int,
    centers: Floats,
    cell: Integers,
    distance: Floats,
    table: Floats,
) -> None:
    """Add up each cell's weight, and its squared distances and offsets from its centre."""
    for i in range(len(cell)):
        c, point = np.uint32(cell[i]), np.uint64(first + i)
        table[c, 0] += weights[point]
        table[c, 1] += weights[point] * distance[i]
        for axis in range(len(points)):
            table[c, axis + 2] += weights[point] * (points[axis, point] - centers[axis, c])
