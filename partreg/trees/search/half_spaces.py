"""Every way in which a hyperplane can divide a few points."""

from itertools import combinations, product
from math import comb

import numpy as np

from partreg.core.support.arrays import Flags, Floats

_MOST_ROWS, _MOST_DIVISIONS, _MOST_WORK = 400, 25_000, 2 * 10**10
# Points this near a hyperplane, in standard deviations, lie on it.
_ON_PLANE = 1e-9


def few_enough(points: Floats, depth: int) -> bool:
    """Return whether a search to this depth can try every division of points of shape (n, d)."""
    n, d = points.shape
    if n > _MOST_ROWS:
        return False
    count = sum(comb(len(np.unique(points, axis=0)) - 1, i) for i in range(d + 1))
    return count <= _MOST_DIVISIONS and n * count ** min(depth, 3) <= _MOST_WORK


def divisions(points: Floats) -> Flags:
    """Return a row of flags for each division into two non-empty sides, once each."""
    distinct, position = np.unique(points, axis=0, return_inverse=True)
    sides = _sides(_standardised(distinct)[0])
    packed = np.unique(np.packbits(sides ^ sides[:, :1], axis=1), axis=0)[1:]
    return np.unpackbits(packed, axis=1).astype(bool)[:, position.ravel()]


def _sides(points: Floats) -> Flags:
    """Return the sets that half-spaces cut off, with repeats.

    A dividing hyperplane can be moved until it passes through d points that span it. A slight
    tilt then divides the points on it in any way that is possible one dimension down.
    """
    _, spread, axes = np.linalg.svd(points - points[0], full_matrices=False)
    points = points @ axes[spread > _ON_PLANE].T
    n, d = points.shape
    if n == d + 1 or d == 0:
        return np.array(list(product([False, True], repeat=d + 1)))[:, np.arange(n) % (d + 1)]
    spans = points[np.array(list(combinations(range(n), d)))]
    _, spread, axes = np.linalg.svd(spans - spans[:, :1])
    spanning = (spread > _ON_PLANE).sum(axis=1) == d - 1
    normals, anchors = axes[spanning, -1], spans[spanning, 0]
    heights = normals @ points.T - (normals * anchors).sum(axis=1, keepdims=True)
    on_plane = np.abs(heights) <= _ON_PLANE
    found = []
    for plane in np.unique(np.packbits(on_plane, axis=1), axis=0, return_index=True)[1]:
        on, normal = on_plane[plane], normals[plane]
        tilts = _sides(points[on] - np.outer(points[on] @ normal, normal))
        sides = np.tile(heights[plane] > 0, (len(tilts), 1))
        sides[:, on] = tilts
        found += [sides, ~sides]
    return np.concatenate(found)


def separator(points: Floats, right: Flags) -> tuple[Floats, float]:
    """Return the normal and threshold of the hyperplane with the widest margin between sides."""
    from scipy.optimize import linprog

    scaled, spread = _standardised(points)
    sign, d = np.where(right, -1.0, 1.0)[:, np.newaxis], points.shape[1]
    # The unknowns are the normal, an offset and the margin.
    constraints = np.hstack([sign * scaled, sign, np.ones_like(sign)])
    limits = [(-1, 1)] * d + [(None, None)] * 2
    plane = linprog([0] * (d + 1) + [-1], constraints, np.zeros(len(points)), bounds=limits).x
    normal = plane[:d] / spread * (np.ptp(points, axis=0) > 0)
    normal /= np.abs(normal).max() or 1.0
    heights = points @ normal
    return normal, (heights[~right].max() + heights[right].min()) / 2


def _standardised(points: Floats) -> tuple[Floats, Floats]:
    shifted = points - points[0]
    spread = np.where(shifted.any(axis=0), shifted.std(axis=0), 1.0)
    return shifted / spread, spread
