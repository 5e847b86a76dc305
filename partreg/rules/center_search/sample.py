"""The rows to cluster, and the weighted samples of them on which a local search runs."""

from dataclasses import dataclass

import numpy as np

from partreg.core.moments.cells import cell_moments
from partreg.core.moments.sorting import sorted_order
from partreg.core.partitions.nearest import nearest
from partreg.core.partitions.tiles import Tiles, tiles_of
from partreg.core.support.arrays import Floats, Integers, weights_or_empty
from partreg.core.support.parallel import chunks, kernel, run_all


@dataclass(frozen=True)
class Cloud(Tiles):
    """Points in tiles, each with a positive weight."""

    weights: Floats

    def __len__(self) -> int:
        return len(self.weights)


def cloud_of(points: Floats, weights: Floats, unit: Floats) -> Cloud:
    """Arrange weighted points for searching. The cloud takes over both arrays."""
    tiles, order = tiles_of(points, unit)
    weights[:] = weights[order]
    return Cloud(tiles.points, tiles.low, tiles.high, unit, weights)


def distinct_points(x: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return the distinct points in lexical order, and the total weight of each."""
    order = sorted_order(x[0])
    if (np.diff(x[0, order]) == 0).any():
        # This is lexsort, from a quicker stable sort.
        order = sorted_order(x[-1])
        for values in x[-2::-1]:
            order = order[sorted_order(values[order])]
    points = x.take(order, axis=1)
    mass = np.ones(len(order)) if weights is None else weights[order]
    del order
    is_new = np.append(True, (points[:, 1:] != points[:, :-1]).any(axis=0))
    if is_new.all():
        return points, mass
    mass = np.add.reduceat(mass, np.flatnonzero(is_new))
    return points.compress(is_new, axis=1), mass


def middle_of(x: Floats) -> Floats:
    """Return a column of middling values of x. Measured from it, x loses any offset exactly."""
    few = np.sort(x[:, :: x.shape[1] // 101 + 1])
    return few[:, [few.shape[1] // 2]]


@dataclass(frozen=True)
class ScaledPoints:
    """All the points to cluster. Clouds and centres are measured from ``origin``.

    Attributes
    ----------
    x : ndarray, shape (d, n)
    weights : ndarray, shape (n,), or None
    unit : ndarray, shape (d,)
        What differences along each axis are multiplied by.
    origin : ndarray, shape (d, 1)
    cloud : Cloud, optional
        The same points, if they are already arranged.
    """

    x: Floats
    weights: Floats | None
    unit: Floats
    origin: Floats
    cloud: Cloud | None = None

    @classmethod
    def of(cls, cloud: Cloud) -> "ScaledPoints":
        """Return the points of a cloud, sharing its memory."""
        origin = np.zeros((len(cloud.unit), 1))
        return cls(cloud.points, cloud.weights, cloud.unit, origin, cloud)

    def __len__(self) -> int:
        return self.x.shape[1]

    def whole_cloud(self) -> Cloud:
        """Return all the points as a cloud."""
        if self.cloud is not None:
            return self.cloud
        points, weights = distinct_points(self.x, self.weights)
        points -= self.origin
        return cloud_of(points, weights, self.unit)

    def assign(self, centers: Floats) -> tuple[Integers, Floats, Floats, float]:
        """Return each row's centre and squared distance from it, the cells' mass, and the risk."""
        cell, distance = np.empty(len(self), dtype=np.int32), np.empty(len(self))

        def assign_chunk(rows: slice) -> None:
            points = self.x[:, rows] - self.origin
            cell[rows], distance[rows] = nearest(points, centers, self.unit)

        run_all(assign_chunk, chunks(len(self)))
        found = cell_moments(cell, centers.shape[1], [distance], self.weights)
        return cell, distance, found.weight, float(np.average(found.mean[0], weights=found.weight))

    def sample(self, size: float, centers: Floats, rng: np.random.Generator) -> Cloud:
        """Draw up to ``size`` rows, weighted so that sums over them are unbiased.

        Half of the draws go by each row's share of the risk of ``centers``, and half by its share
        of its cell. A uniform sample would miss outliers and small, distant groups.
        """
        if size >= len(self):
            return self.whole_cloud()
        cell, distance, mass, risk = self.assign(centers)
        by_distance = size / 2 / (risk * mass.sum()) if risk else 0.0
        by_cell = size / 2 / np.count_nonzero(mass) / np.where(mass, mass, 1.0)
        # One draw from each stretch of equal chance, and a stop after the last.
        marks = np.append(np.arange(size) + rng.random(int(size)), np.inf)
        rows, stands_for = np.empty(len(marks), dtype=np.int64), np.empty(len(marks))
        weights = weights_or_empty(self.weights)
        drawn = _draw_rows(cell, distance, weights, by_cell, by_distance, marks, rows, stands_for)
        points = self.x.take(rows[:drawn], axis=1)
        points -= self.origin
        return cloud_of(points, stands_for[:drawn], self.unit)


@kernel
def _draw_rows(
    cell: Integers,
    distance: Floats,
    weights: Floats,
    by_cell: Floats,
    by_distance: float,
    marks: Floats,
    rows: Integers,
    stands_for: Floats,
) -> int:
    """Record the rows at which the running total of expected draws passes a mark."""
    total, passed, drawn = 0.0, 0, 0
    for i in range(len(cell)):
        rate = by_cell[np.uint32(cell[i])] + by_distance * distance[i]
        total += rate * weights[i] if len(weights) else rate
        if marks[passed] < total:
            before = passed
            while marks[passed] < total:
                passed += 1
            rows[drawn], stands_for[drawn] = i, (passed - before) / rate
            drawn += 1
    return drawn
