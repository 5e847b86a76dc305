"""A forest's intervals: for its curve if it is honest, and for a new y."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from partreg.core.solvers.absorber import is_nested
from partreg.core.support.arrays import Floats, Integers, scattered_rows
from partreg.forests.growing import Response
from partreg.forests.plane import fit_plane
from partreg.forests.trees import Ensemble
from partreg.forests.weights import Weighting

# The share of the curve's variance among a point's neighbours that is allowed for as squared bias.
# It and the other allowances were tuned on validation/calibration/forest_designs.py.
_UNRESOLVED = 0.3
# The unseen rows, each as far out as a typical outlier, that every variance allows for.
_UNSEEN_ROWS = 2


def bounds_of(y: Floats) -> tuple[float, float]:
    """Return the ends of y's range that several rows reach, or else 0 for a y that is positive."""
    low, high, several = y.min(), y.max(), max(4, len(y) / 50)
    floor = low if np.count_nonzero(y == low) > several else -np.inf
    ceiling = high if np.count_nonzero(y == high) > several or _is_flag(y) else np.inf
    return max(floor, 0.0) if low >= 0 else floor, ceiling


def _is_flag(y: Floats) -> bool:
    return bool((y * (y - 1) == 0).all())


@dataclass(frozen=True, eq=False)
class CurveErrors:
    """The bias-corrected curve of an honest forest, and how far it may be from the truth.

    No row both chooses and fills a leaf, so the estimate is a weighted mean whose variance follows
    from its weights and the residuals. A forest is also biased, often by more than its standard
    error. A second one, grown on the residuals, removes most of that (Ghosal and Hooker 2021).

    Attributes
    ----------
    weighting : Weighting
        That of the forest.
    correction : Ensemble
    x : ndarray, shape (d, n)
    residuals : ndarray, shape (n,)
        The forest's, out of bag.
    clusters : ndarray of int, shape (n,), optional
    unknown : ndarray, shape (n,), optional
        How far off the estimate near each row may be, for a reason that residuals do not show.
    """

    weighting: Weighting
    correction: Ensemble
    x: Floats
    residuals: Floats
    clusters: Integers | None
    unknown: Floats | None

    @cached_property
    def _corrections(self) -> Floats:
        return np.nan_to_num(self.correction.means(self.x, out_of_bag=True))

    @cached_property
    def _left(self) -> Floats:
        """The residuals that both forests leave."""
        return self.residuals - self._corrections

    @cached_property
    def _second(self) -> Weighting:
        return Weighting(self.correction, self.residuals, self.weighting.weights)

    @cached_property
    def _missed_trends(self) -> float:
        """The variance that a plane explains in what both forests leave, or would by chance.

        Trees miss a trend that is too weak to split on, and many such trends add up.
        """
        left, weights = self._left, self.weighting.weights
        explained = np.average(fit_plane(self.x, left, weights)[0] ** 2, weights=weights)
        by_chance = len(self.x) * np.mean(Response(left, weights).weighted(left) ** 2) / len(left)
        return max(explained, by_chance)

    @cached_property
    def _missed_levels(self) -> float:
        """The variance between the levels of a category whose every level lies in one cluster.

        A cluster's rows never both choose and fill a leaf, so trees cannot learn such effects.
        """
        found, weights = 0.0, self.weighting.weights
        weights = np.ones(len(self._left)) if weights is None else weights
        for axis in np.flatnonzero(np.diff(self.correction.levels)):
            level = np.unique(self.x[axis], return_inverse=True)[1]
            if self.clusters is not None and is_nested(level, self.clusters):
                mass = np.bincount(level, weights)
                parts = weights * self._left
                # The products of different rows' residuals have no noise in their mean.
                shared = np.bincount(level, parts) ** 2 - np.bincount(level, parts**2)
                pairs = mass**2 - np.bincount(level, weights**2)
                found = max(found, (shared / mass).sum() / max((pairs / mass).sum(), 1.0))
        return found

    def _variance(self, weighting: Weighting, residuals: Floats) -> Callable[..., Floats]:
        """Return what reads a forest's variance off its weights."""
        order, weights = weighting.order, weighting.weights
        weights = np.ones(len(order)) if weights is None else weights[order]
        scores, places = residuals[order], np.arange(len(order))
        units = places if self.clusters is None else self.clusters[order]
        by_unit = sparse.csr_array((scores, (places, units)))
        # Where events are rare, a neighbourhood without any would otherwise look certain.
        squares = (weights * scores) ** 2
        outlier = squares @ (squares / squares.sum()) if squares.any() else 0.0

        def read(matrix: Any, _: Integers) -> Floats:
            squared = matrix.power(2)
            spread = squared @ scores**2
            if self.clusters is not None:
                spread = np.maximum(spread, (matrix @ by_unit).power(2).sum(axis=1))
            return spread + _UNSEEN_ROWS * outlier * (squared @ weights**-2) ** 2

        return read

    def at(self, points: Floats) -> tuple[Floats, Floats]:
        """Return the correction at some points, and the corrected curve's typical error."""
        weights, order = self.weighting.weights, self.weighting.order
        estimates = (self.weighting.y - self._left)[order]
        averaged = (estimates - estimates.mean())[:, np.newaxis] ** [1, 2]
        if self.unknown is not None and weights is not None:
            # Rows without overlap weigh next to nothing, so here all the neighbours count alike.
            parts = np.column_stack([self.unknown / weights, 1 / weights])[order]
            averaged = np.hstack([averaged, parts])
        own_variance = self._variance(self.weighting, self.residuals)

        def read(matrix: Any, numbers: Integers) -> Floats:
            return np.column_stack([own_variance(matrix, numbers), matrix @ averaged])

        variance, first, second_power, *unknown = self.weighting.read(read, points).T
        variance += self._second.read(self._variance(self._second, self._left), points)
        correction = self.correction.means(points)
        # The bias that is left is taken to be as large as that removed, here and on average.
        bias = (correction**2 + np.average(self._corrections**2, weights=weights)) / 2
        # Where the neighbours' own estimates differ widely, the trees have not resolved the curve.
        bias += _UNRESOLVED * (second_power - first**2).clip(0)
        if unknown:
            bias += np.divide(*unknown) ** 2
        return correction, np.sqrt(variance + bias + self._missed_trends + self._missed_levels)


@dataclass(frozen=True, eq=False)
class OutcomeLimits:
    """Limits for a new y: the forest's quantiles, at the level that covers the rows out of bag.

    Small leaves put weight on few rows, so even their range may cover too little. It is then
    widened by a margin.
    """

    weighting: Weighting
    x: Floats

    @cached_property
    def _depths(self) -> tuple[Floats, Floats]:
        """Return some rows' depths in their own distribution, in order, and the weight up to each.

        A depth is the smaller tail's weight, or outside the range, minus the distance from it.
        """
        weighting, rows = self.weighting, scattered_rows(self.x.shape[1], 4000)
        seen = np.bitwise_and.reduce(weighting.trees.for_rows(rows).bags)
        rows = rows[np.unpackbits(seen, count=len(rows)) == 0]

        def read(matrix: Any, points: Integers) -> Floats:
            y = weighting.y[rows[points], np.newaxis]
            low, high = np.hsplit(weighting.quantiles(matrix, np.array([0.0, 1.0])), 2)
            tail = np.minimum(weighting.cdf(matrix, y), 1 - weighting.cdf(matrix, y, "left"))
            return np.where((outside := np.minimum(y - low, high - y)) < 0, outside, tail)[:, 0]

        order = (depths := weighting.read(read, self.x[:, rows], rows)).argsort()
        weights = np.ones(len(rows)) if weighting.weights is None else weighting.weights[rows]
        return depths[order], weights[order].cumsum()

    def at(self, points: Floats, alpha: float) -> Floats:
        """Return the lower and upper limit at each point."""
        (depths, weight), weighting = self._depths, self.weighting
        allowed = alpha * weight[-1:].sum() * (1 + 1 / max(len(weight), 1))
        depth = depths[max(int((weight <= allowed * (1 + 1e-9)).sum()), 1) - 1]
        # Where y is mostly one value, deep levels cover too, but would hide all the other values.
        level, margin = np.clip(depth, 0, 2 * alpha), max(-depth, 0.0)
        levels = np.array([min(level, 0.5), max(1 - level + 1e-9, 0.5)])
        limits = weighting.read(lambda matrix, _: weighting.quantiles(matrix, levels), points)
        return np.clip(limits + [-margin, margin], *bounds_of(weighting.y))
