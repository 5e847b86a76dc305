"""The search for centres in two or more dimensions, where the best ones are out of reach."""

from dataclasses import dataclass

import numpy as np

from partreg.core.moments.cells import cell_moments
from partreg.core.support.arrays import Floats
from partreg.rules.center_search.lloyd import Clusters, lloyd
from partreg.rules.center_search.moves import relocate_centers, transfer_points
from partreg.rules.center_search.sample import Cloud, ScaledPoints
from partreg.rules.center_search.seeding import seed_centers

# Below this range of centres, the sample stays the size that it has at the lower end. Above it,
# each centre gets fewer rows and the tolerance loosens, so that the work grows slowly.
_FEW_CELLS, _MANY_CELLS = 64, 256
_LEAST_ROWS = 6
# Single points are worth moving only in cells smaller than this.
_SMALL_CELL = 500
# How far the risk on all rows may exceed that on the pool that the centres were fitted to.
_MOST_OPTIMISM = 1.25


@dataclass(frozen=True)
class Stage:
    """A search on one sample.

    Attributes
    ----------
    rows : float
        The sample's size for each centre.
    tolerance : float
        The relative gain at which Lloyd's iteration stops.
    rounds : int
        The most rounds of splitting and merging cells.
    """

    rows: float
    tolerance: float
    rounds: int

    def size(self, cells: int) -> float:
        """Return the size of the sample."""
        return np.ceil(max(self.rows / _haste(cells), _LEAST_ROWS) * max(cells, _FEW_CELLS))

    def improve(self, cloud: Cloud, centers: Floats, rng: np.random.Generator) -> Clusters:
        """Search from the given centres."""
        tolerance = self.tolerance * _haste(centers.shape[1])
        clusters = lloyd(cloud, centers, tolerance)
        return relocate_centers(cloud, clusters, tolerance, self.rounds, rng)


def _haste(cells: int) -> float:
    """Return the factor by which many centres shrink the sample and loosen the tolerance."""
    return max(cells / _MANY_CELLS, 1.0) ** 0.5


@dataclass(frozen=True)
class Effort:
    """How hard to search: from how many seedings, and on which samples.

    A ``quick`` search first tries a pool of rows in place of them all, and never moves single
    points.
    """

    starts: int
    stages: tuple[Stage, ...]
    quick: bool = False


EFFORTS = {
    "low": Effort(1, (Stage(32, 3e-3, 3), Stage(256, 1e-3, 1)), quick=True),
    "medium": Effort(1, (Stage(64, 1e-3, 20), Stage(512, 2e-4, 6), Stage(4096, 3e-5, 1))),
    "high": Effort(5, (Stage(512, 1e-4, 50), Stage(np.inf, 3e-6, 5))),
}


def search_centers(
    rows: ScaledPoints, cells: int, effort: Effort, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Return ``min(cells, distinct points)`` centres, as columns, and their risk on all rows."""
    if effort.quick and len(rows) > (size := effort.stages[-1].size(cells)):
        pool = ScaledPoints.of(rows.sample(size, np.zeros_like(rows.origin), rng))
        centers, pool_risk = search_centers(pool, cells, effort, rng)
        *_, risk = rows.assign(centers)
        # Otherwise the pool missed rows that matter, such as outliers hidden by a greater one.
        if centers.shape[1] == cells and risk < _MOST_OPTIMISM * pool_risk:
            return centers, risk
    centers = _run_stages(rows, cells, effort, rng)
    *_, risk = rows.assign(centers)
    return centers, risk


def _run_stages(rows: ScaledPoints, cells: int, effort: Effort, rng: np.random.Generator) -> Floats:
    first, *later = effort.stages
    cloud = rows.sample(first.size(cells), np.zeros_like(rows.origin), rng)
    starts = [seed_centers(cloud, cells, rng) for _ in range(effort.starts)]
    if starts[0].shape[1] < cells:
        # The sample has too few distinct points, though the rows may have enough.
        cloud, later = rows.whole_cloud(), []
        starts = [seed_centers(cloud, cells, rng)]
    found = (first.improve(cloud, start, rng) for start in starts)
    clusters = min(found, key=lambda clusters: clusters.cost)
    for stage in later:
        cloud = rows.sample(stage.size(cells), clusters.means, rng)
        clusters = stage.improve(cloud, clusters.means, rng)
    if not effort.quick and len(rows) < _SMALL_CELL * cells:
        clusters = lloyd(cloud, transfer_points(cloud, clusters), 0.0)
    # Taken afresh, the mean of equal values is that value to the last bit.
    moments = cell_moments(clusters.cell, cells, list(cloud.points), cloud.weights)
    return moments.mean[:, moments.count > 0]
