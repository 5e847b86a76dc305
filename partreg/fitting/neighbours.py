"""The occupied cells near a point: for empty cells, and for smoothing across boundaries."""

from collections.abc import Sequence

import numpy as np

from partreg.core.data.variables import Variable
from partreg.core.moments.cells import CellMoments
from partreg.core.support.arrays import Floats, Integers

_CANDIDATES = 12


def standard_deviations(moments: CellMoments) -> Floats:
    """Return each predictor's standard deviation over all cells, or 1 if it is constant."""
    share, mean = moments.weight / moments.weight.sum(), moments.mean[:-1]
    gaps = np.where(share > 0, mean - (mean @ share)[:, np.newaxis], 0.0)
    spread = np.sqrt(moments.squares[:-1].sum(axis=1) / moments.weight.sum() + gaps**2 @ share)
    varies = moments.high[:-1].max(axis=1) > moments.low[:-1].min(axis=1)
    return np.where(varies & (spread > 0), spread, 1.0)


def _closest(anchors: Floats, x: Floats, count: int) -> tuple[Floats, Integers]:
    from scipy.spatial import KDTree

    ranks = np.arange(1, min(count, anchors.shape[1]) + 1)
    return KDTree(anchors.T).query(x.T, k=ranks)


def nearest_occupied(moments: CellMoments, variables: Sequence[Variable], x: Floats) -> Integers:
    """Return, for each point, the occupied cell whose rows have the nearest bounding box."""
    occupied, spread = np.flatnonzero(moments.count), standard_deviations(moments)[:, np.newaxis]
    low, high, mean = (a[:-1, occupied] / spread for a in (moments.low, moments.high, moments.mean))
    x = x / spread
    candidates = _closest(np.hstack([low, high, mean]), x, _CANDIDATES)[1] % len(occupied)
    distance = np.zeros(candidates.shape)
    for variable, own, lows, highs in zip(variables, x[..., np.newaxis], low, high, strict=True):
        gap = np.maximum(np.maximum(lows[candidates] - own, own - highs[candidates]), 0)
        distance += 4.0 * (gap > 0) if variable.categorical else gap**2
    return occupied[candidates[np.arange(len(candidates)), distance.argmin(axis=1)]]


def blend(moments: CellMoments, breaks: Floats, x: Floats) -> tuple[Integers, Floats]:
    """Return the cells to average at each point, and weights that are continuous in it.

    Both have shape (j, m). A cell has all the weight at its own centre. On a line, no weight
    crosses one of the ``breaks``.
    """
    occupied = np.flatnonzero(moments.count)
    centres = moments.mean[:-1, occupied]
    if len(x) == 1:
        return _blend_on_line(occupied, centres[0], breaks, x[0])
    spread = standard_deviations(moments)[:, np.newaxis]
    distance, found = _closest(centres / spread, x / spread, 2 * len(x) + 2)
    # Franke and Little's weights fall to 0 at the first centre that is left out.
    radius = distance[:, -1:] * (1 + 1e-9 if found.shape[1] < len(occupied) else 2.0) + 1e-12
    weights = ((radius - distance) / (distance + 1e-12)) ** 2
    return occupied[found].T, (weights / weights.sum(axis=1, keepdims=True)).T


def _blend_on_line(
    occupied: Integers, centres: Floats, breaks: Floats, x: Floats
) -> tuple[Integers, Floats]:
    order = np.argsort(centres)
    occupied, centres = occupied[order], centres[order]
    after = np.searchsorted(centres, x)
    pair = np.clip([after - 1, after], 0, len(centres) - 1)
    left, right = centres[pair]
    share = np.divide(x - left, right - left, out=np.zeros(len(x)), where=right > left)
    side, left_side, right_side = np.searchsorted(breaks, [x, left, right], side="right")
    share = np.where(left_side == right_side, share, side != left_side)
    return occupied[pair], np.array([1 - share, share])
