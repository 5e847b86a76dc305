"""The cells of a plane as convex polygons, cut down to where there are rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from partreg.core.partitions.categories import LevelPartition
from partreg.core.partitions.tree import LEAF, OBLIQUE, TreePartition
from partreg.core.partitions.voronoi import VoronoiPartition
from partreg.core.support.arrays import Floats
from partreg.fitting.fitted import Fitted
from partreg.maps.region import DataRegion, pixel_edges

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


def _blocks(land: Any) -> Iterator[tuple[int, int, int, int]]:
    """Return rectangles of pixels that make up the land, as their left, right, bottom and top."""
    changes = np.flatnonzero((land[:, 1:] != land[:, :-1]).any(axis=0)) + 1
    for bottom, top in pairwise([0, *changes.tolist(), land.shape[1]]):
        for left, right in _runs(land[:, bottom].astype(int)):
            if land[left, bottom]:
                yield left, right, bottom, top


def _on_land(found: Outlines, data_region: DataRegion) -> Outlines:
    """Cut polygons down to their parts within the region."""
    across, up, land = data_region[0].tolist(), data_region[1].tolist(), data_region[2]
    for cell, polygon in found:
        xs, ys = zip(*polygon, strict=True)
        i, j = max(bisect_right(across, min(xs)) - 1, 0), max(bisect_right(up, min(ys)) - 1, 0)
        under = land[i : bisect_left(across, max(xs)), j : bisect_left(up, max(ys))]
        if under.all():
            yield cell, _traced(polygon, across, up)
            continue
        for left, right, bottom, top in _blocks(under):
            part = _clip(_clip(polygon, 0, -1, -up[j + bottom]), 0, 1, up[j + top])
            part = _clip(_clip(part, -1, 0, -across[i + left]), 1, 0, across[i + right])
            if len(part) > 2:
                yield cell, _traced(part, across, up)


def _traced(polygon: Polygon, across: list[float], up: list[float]) -> Polygon:
    """Add points along slanting sides, which a log scale bends."""
    points = []
    for start, stop in pairwise([*polygon, polygon[0]]):
        points.append(start)
        run, rise = stop[0] - start[0], stop[1] - start[1]
        if run and rise:
            shares = [
                (edge - a) / (b - a)
                for edges, a, b in zip((across[::4], up[::4]), start, stop, strict=True)
                for edge in edges[bisect_right(edges, min(a, b)) : bisect_left(edges, max(a, b))]
            ]
            points += [(start[0] + t * run, start[1] + t * rise) for t in sorted(shares)]
    return points


def outlines(fitted: Fitted) -> list[tuple[int, Polygon]]:
    """Return (cell, polygon) pairs that make up the occupied cells. A level is a unit strip."""
    partition, data_region = fitted.partition, fitted.part("data_region")
    edges = data_region[:2] if data_region else (pixel_edges(fitted, 0), pixel_edges(fitted, 1))
    extent = np.array([axis[[0, -1]] for axis in edges])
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
    found = (pair for pair in found if fitted.moments.count[pair[0]] and len(pair[1]) > 2)
    return sorted(_on_land(found, data_region) if data_region else found, key=lambda pair: pair[0])
