"""Greedy k-means++ seeding."""

import math

import numpy as np

from partreg.core.partitions.tiles import TILE
from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.instructions import is_set
from partreg.core.support.interrupts import stoppable
from partreg.core.support.parallel import kernel, subroutine
from partreg.rules.center_search.sample import Cloud


def seed_centers(cloud: Cloud, cells: int, rng: np.random.Generator) -> Floats:
    """Choose ``cells`` of the points, or every distinct one if there are fewer, as columns.

    Each centre is the best of a few candidates, drawn in proportion to their share of the risk.
    """
    chosen = np.empty(cells, dtype=np.int64)
    draws = rng.random((cells, 2 + int(math.log(cells))))
    chosen[0] = rng.choice(len(cloud), p=cloud.weights / cloud.weights.sum())
    arrays = cloud.points, cloud.low, cloud.high, cloud.weights, cloud.unit, draws, chosen
    found = stoppable(_seed, cloud.points.size * draws.size, *arrays)
    return cloud.points.take(chosen[:found], axis=1)


@kernel
def _seed(
    stop: Integers,
    points: Floats,
    low: Floats,
    high: Floats,
    weights: Floats,
    unit: Floats,
    draws: Floats,
    chosen: Integers,
) -> int:
    """Fill ``chosen`` after its first entry, and return how many entries it has."""
    tiles = low.shape[1]
    distance, trial = np.full(len(weights), np.inf), np.empty(TILE)
    # Each tile's greatest distance to a centre, its risk, and the running total of those risks.
    reach, risk, total = np.full(tiles, np.inf), np.empty(tiles), np.empty(tiles)
    to_box = np.empty(tiles)
    for found in range(1, len(chosen)):
        _box_distances(points, chosen[found - 1], low, high, unit, to_box)
        running = 0.0
        for tile in range(tiles):
            if to_box[tile] < reach[tile]:
                near, mass = distance[tile * TILE :], weights[tile * TILE :]
                farthest = share = 0.0
                for i in range(_tile_distances(points, chosen[found - 1], tile, unit, trial)):
                    near[i] = min(near[i], trial[i])
                    farthest, share = max(farthest, near[i]), share + mass[i] * near[i]
                reach[tile], risk[tile] = farthest, share
            running += risk[tile]
            total[tile] = running
        if running == 0 or is_set(stop):
            return found
        best = -1.0
        for draw in draws[found]:
            candidate = _draw(total, distance, weights, (1 - draw) * running)
            _box_distances(points, candidate, low, high, unit, to_box)
            gain = 0.0
            for tile in range(tiles):
                if to_box[tile] < reach[tile]:
                    near, mass = distance[tile * TILE :], weights[tile * TILE :]
                    for i in range(_tile_distances(points, candidate, tile, unit, trial)):
                        gain += mass[i] * max(near[i] - trial[i], 0.0)
            # Two isolated points gain alike, and rounding must not choose between them.
            if gain > best * (1 + 1e-5):
                best, chosen[found] = gain, candidate
    return len(chosen)


@subroutine
def _draw(total: Floats, distance: Floats, weights: Floats, target: float) -> int:
    """Return the point at which the running total of the risk reaches a positive target."""
    tile, last = 0, len(total) - 1
    while tile < last:
        middle = (tile + last) // 2
        tile, last = (middle + 1, last) if total[middle] < target else (tile, middle)
    running, point = total[tile - 1] if tile else 0.0, 0
    for i in range(tile * TILE, min((tile + 1) * TILE, len(weights))):
        if running < target and distance[i] > 0:
            running, point = running + weights[i] * distance[i], i
    return point


@subroutine
def _box_distances(
    points: Floats, point: int, low: Floats, high: Floats, unit: Floats, out: Floats
) -> None:
    for tile in range(len(out)):
        out[tile] = 0.0
    for axis in range(len(unit)):
        at, scale = points[axis, point], unit[axis]
        for tile in range(len(out)):
            out[tile] += (max(low[axis, tile] - at, at - high[axis, tile], 0.0) * scale) ** 2


@subroutine(inline="always")
def _tile_distances(points: Floats, point: int, tile: int, unit: Floats, out: Floats) -> int:
    """Find the squared distances from a point to those of a tile, and return their number."""
    rows = min(TILE, points.shape[1] - tile * TILE)
    for i in range(TILE):
        out[i] = 0.0
    for axis in range(len(unit)):
        at, scale, first = points[axis, point], unit[axis], np.uint64(tile * TILE)
        for i in range(rows):
            out[i] += ((points[axis, first + np.uint64(i)] - at) * scale) ** 2
    return rows
