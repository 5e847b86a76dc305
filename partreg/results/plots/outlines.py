"""The cells of a plane as convex polygons, cut off at the range of the data."""

from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from partreg.estimation.fitted import Fitted
from partreg.partitions.levels import LevelPartition
from partreg.partitions.tree import LEAF, OBLIQUE, TreePartition
from partreg.partitions.voronoi import VoronoiPartition
from partreg.support.arrays import Floats

Polygon = list[tuple[float, float]]
Outlines = Iterator[tuple[int, Polygon]]
_PIXELS = 400


def _rectangle(across: Iterable[float], up: Iterable[float]) -> Polygon:
    (left, right), (bottom, top) = across, up
    return [(left, bottom), (right, bottom), (right, top), (left, top)]


def _clip(polygon: Polygon, a: float, b: float, limit: float) -> Polygon:
    """Return the part of a convex polygon where ``a x + b y <= limit``."""
    excess = [a * x + b * y - limit for x, y in polygon]
    kept = []
    for corner, (x, y) in enumerate(polygon):
        before, now = excess[corner - 1], excess[corner]
        if before < 0 < now or now < 0 < before:
            (last_x, last_y), share = polygon[corner - 1], before / (before - now)
            kept.append((last_x + share * (x - last_x), last_y + share * (y - last_y)))
        if now <= 0:
            kept.append((x, y))
    return kept


def _extent(fitted: Fitted) -> Floats:
    """Return the two ends of each axis, with shape (2, 2)."""
    moments, cells, ends = fitted.moments, fitted.occupied, []
    for row, variable in enumerate(fitted.variables):
        low, high = moments.low[row, cells].min(), moments.high[row, cells].max()
        # The margin keeps a cell visible when its rows all lie on the edge of the range.
        margin = 0.5 if variable.categorical or low == high else 0.01 * (high - low)
        ends.append([low - margin, high + margin])
    return np.array(ends)


def _boxes(partition: Any, extent: Floats) -> Outlines:
    corners = np.array(partition.boxes())
    across, up = (np.clip(corners[:, axis], *extent[axis]).T.tolist() for axis in (0, 1))
    return enumerate(map(_rectangle, across, up))


def _runs(values: Any) -> Iterator[tuple[int, int]]:
    """Return the start and stop of each run of equal, non-negative values."""
    return pairwise(np.flatnonzero(np.diff(values, prepend=-1, append=-1)).tolist())


def _branches(tree: TreePartition, node: int, polygon: Polygon) -> Outlines:
    """Cut a polygon at a node, and yield each part with the child that it goes to."""
    axis, cut = tree.axis[node], tree.threshold[node]
    a, b = tree.normal[node] if axis == OBLIQUE else np.eye(2)[axis]
    if not np.isnan(cut):
        yield tree.left[node], _clip(polygon, a, b, cut)
        yield tree.right[node], _clip(polygon, -a, -b, -cut)
        return
    sides = [round(corner[axis] + 0.5) for corner in polygon]
    first, goes_left = min(sides), np.unpackbits(tree.level_bits[node], count=max(sides))
    for start, stop in _runs(goes_left[first:].astype(int)):
        strip = _clip(_clip(polygon, a, b, first + stop - 0.5), -a, -b, 0.5 - first - start)
        yield tree.left[node] if goes_left[first + start] else tree.right[node], strip


def _leaves(tree: TreePartition, extent: Floats) -> Outlines:
    stack = [(0, _rectangle(*extent))]
    while stack:
        node, polygon = stack.pop()
        if tree.axis[node] == LEAF:
            yield int(tree.first_cell[node]), polygon
        else:
            stack += [pair for pair in _branches(tree, node, polygon) if len(pair[1]) > 2]


def _voronoi(partition: VoronoiPartition, extent: Floats) -> Outlines:
    from scipy.spatial import KDTree

    origin, scale = partition.centers[0], partition.scale
    centers = (partition.centers - origin) / scale
    search, ends = KDTree(centers), (extent.T - origin) / scale
    for cell, center in enumerate(centers):
        polygon, used, settled = _rectangle(*(ends - center).T.tolist()), 1, False
        while used < len(centers) and not settled:
            ranks = np.arange(used, min(2 * used + 14, len(centers))) + 1
            distances, others = search.query(center, ranks)
            for a, b in (centers[others] - center).tolist():
                polygon = _clip(polygon, a, b, (a * a + b * b) / 2)
            # A centre beyond twice the farthest corner cannot cut the polygon.
            used = ranks[-1]
            settled = all(4 * (x * x + y * y) <= distances[-1] ** 2 for x, y in polygon)
        yield cell, ((np.reshape(polygon, (-1, 2)) + center) * scale + origin).tolist()


def _squares(fitted: Fitted) -> Outlines:
    for cell in fitted.occupied.tolist():
        yield cell, _rectangle(*(fitted.moments.low[:2, cell, np.newaxis] + [-0.5, 0.5]))


def _rasterised(fitted: Fitted, extent: Floats) -> Outlines:
    """Trace a partition of unknown shape, as runs of pixels that share a cell."""
    variables = fitted.variables
    across, up = (
        np.arange(low, high + 1) if variable.categorical else np.linspace(low, high, _PIXELS + 1)
        for variable, (low, high) in zip(variables, extent, strict=True)
    )
    x = (across[1:] + across[:-1]) / 2
    for band in pairwise(up):
        cells = fitted.partition.assign_columns([x, np.full(len(x), sum(band) / 2)])
        for start, stop in _runs(cells):
            yield int(cells[start]), _rectangle(across[[start, stop]], band)


def outlines(fitted: Fitted) -> list[tuple[int, Polygon]]:
    """Return (cell, polygon) pairs that make up the occupied cells. A level is a unit strip."""
    partition, extent = fitted.partition, _extent(fitted)
    if isinstance(partition, TreePartition):
        found = _leaves(partition, extent)
    elif isinstance(partition, VoronoiPartition):
        found = _voronoi(partition, extent)
    elif isinstance(partition, LevelPartition):
        found = _squares(fitted)
    elif hasattr(partition, "boxes"):
        found = _boxes(partition, extent)
    else:
        found = _rasterised(fitted, extent)
    occupied = (pair for pair in found if fitted.moments.count[pair[0]])
    return sorted(occupied, key=lambda pair: pair[0])
