"""Where a numeric predictor has enough data for a spline, and where its knots go."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from partreg.core.partitions.intervals import IntervalPartition
from partreg.core.support.arrays import Flags, Floats, Integers

# Both were tuned on the tuning designs of validation/calibration. The first is the most rows left
# out of a band at each end. The second mixes knots at quantiles with evenly spaced ones.
_OUTER_ROWS = 20
_AT_QUANTILES = 0.66
_OUTER_SHARE = 0.025
_MOST_DISCRETE_VALUES = 300
_RARE = 1 / 2000


@dataclass(frozen=True, eq=False)
class KnotAxis:
    """One predictor's distribution in a sample. Gap j lies just below ``values[j]``.

    Attributes
    ----------
    values : ndarray, shape (D,)
        The distinct values, increasing.
    position : ndarray, shape (D + 1,)
        Each gap's place from 0 to 1, on the scale on which knots are evenly spaced.
    information : ndarray, shape (D + 1, k)
        The rows below each gap, of each kind that a piece needs, such as events and non-events.
    support : tuple of float
        The range of x without its outermost rows.
    margins : tuple of float
        How far below and above it the outermost rows would lie, at most, if x had no long tail.
    core : tuple of float
        The range of a little more than the central 95% of the rows. Beside a mass, it leaves out
        as large a share of the other rows.
    masses : ndarray
        The least and the greatest value, if they hold a mass of rows.
    limits : tuple of float
        The range of x over all the rows, sampled or not.
    jumps : dict
        For each gap at which the curve may jump, its edge and whether ties there go right.
    common : ndarray, optional
        If x is discrete, its values without the very rare ones.
    """

    values: Floats
    position: Floats
    information: Floats
    support: tuple[float, float]
    margins: tuple[float, float]
    core: tuple[float, float]
    masses: Floats
    limits: tuple[float, float]
    jumps: dict[int, tuple[float, bool]]
    common: Floats | None

    @classmethod
    def of(
        cls, x: Floats, information: Floats, limits: Floats, declared: list[tuple[float, bool]]
    ) -> "KnotAxis":
        """Describe a sample of x, given what each row tells and the declared breaks."""
        values, inverse, counts = np.unique(x, return_inverse=True, return_counts=True)
        rows, below = len(x), np.cumsum(counts)
        outer = min(_OUTER_ROWS, int(_OUTER_SHARE * (rows - 1)))
        ranks = [outer, rows // 4, rows // 2, 3 * rows // 4, rows - 1 - outer]
        low, first, middle, third, high = values[np.searchsorted(below, ranks, side="right")]
        depth = min(3 * outer + 3, rows // 2)
        inner = values[np.searchsorted(below, [depth, rows - 1 - depth], side="right")]
        if low == high:
            low, high = values[[0, -1]]
        # This scale is linear over the bulk of the data, and logarithmic in a long tail.
        scale = (third - first) or (high - low) / 4 or 1.0
        cuts = values[:-1] / 2 + values[1:] / 2
        warped = np.arcsinh((np.append(cuts, [low, high]) - middle) / scale)
        even = np.interp(warped[:-2], warped[-2:], [0, 1])
        position = _AT_QUANTILES * below[:-1] / rows + (1 - _AT_QUANTILES) * even
        has_mass = _end_masses(counts)
        masses, beside = values[[0, -1]][has_mass], np.array([1, len(cuts)])[has_mass]
        jumps = {gap: (cuts[gap - 1], False) for gap in beside.tolist()}
        for edge, goes_right in declared:
            gap = int(np.searchsorted(values, edge, side="left" if goes_right else "right"))
            jumps[gap] = edge, goes_right
        is_discrete = len(values) <= min(_MOST_DISCRETE_VALUES, rows / 5)
        # A larger sample may be a draw from the rows, whose quantiles it gives only roughly.
        tail = _OUTER_SHARE * (0.8 if rows > 10_000 else 0.98)
        core = np.quantile(x, [tail, 1 - tail])
        if len(masses):
            core[has_mass] = np.quantile(x[~np.isin(x, masses)], [tail, 1 - tail])[has_mass]
        if is_discrete:
            core = values[
                [np.searchsorted(values, core[0], "right") - 1, np.searchsorted(values, core[1])]
            ]
        return cls(
            values,
            np.concatenate([[0], position, [1]]),
            np.transpose([np.bincount(inverse + 1, kind) for kind in information]).cumsum(axis=0),
            (low, high),
            (2 * max(inner[0] - low, 0.0), 2 * max(high - inner[1], 0.0)),
            tuple(np.clip(core, low, high)),
            masses,
            (limits[0], limits[1]),
            jumps,
            np.union1d(values[counts >= _RARE * rows], core) if is_discrete else None,
        )

    def intervals(self, pieces: int, least: float) -> IntervalPartition:
        """Return up to about so many pieces, each with at least ``least`` of the information.

        Rows far beyond the support are cut off by a break, so that they cannot bend the spline.
        """
        ends = sorted({0, *self.jumps, len(self.values)})
        gaps = [gap for span in pairwise(ends) for gap in self._knots(*span, pieces, least)]
        knots = {gap: self.values[gap - 1] / 2 + self.values[gap] / 2 for gap in gaps}
        jumps = {edge: (goes_right, True) for edge, goes_right in self.jumps.values()}
        low, high = self._fences([*knots.values(), *jumps])
        # The end pieces must keep their two values when rows are cut off.
        edges = {
            knot: (False, False)
            for gap, knot in knots.items()
            if low <= self.values[gap - 2] and self.values[gap + 1] <= high
        }
        edges |= {edge: kind for edge, kind in jumps.items() if low < edge < high}
        if high < self.limits[1]:
            edges[high] = False, True
        if low > self.limits[0]:
            edges[min(low, np.nextafter(high, -np.inf))] = True, True
        order = sorted(edges)
        return IntervalPartition(order, *([edges[edge][i] for edge in order] for i in (0, 1)))

    def _knots(self, start: int, stop: int, pieces: int, least: float) -> list[int]:
        """Return the gaps that get a knot, between two at which the curve may jump."""
        position, information = self.position, self.information
        pieces = max(round(pieces * (position[stop] - position[start])), 1)
        wanted = np.arange(start, stop)
        if stop - start > pieces + 2:
            targets = np.linspace(position[start], position[stop], pieces + 1)[1:-1]
            wanted = np.rint(np.interp(targets, position, np.arange(len(position)))).astype(int)
        gaps = [start]
        for gap in wanted.tolist():
            sides = information[gap] - information[gaps[-1]], information[stop] - information[gap]
            # Two values in each end piece leave no more coefficients than values.
            if start + 2 <= gap <= stop - 2 and np.min(sides) >= least:
                gaps.append(gap)
        return gaps[1:]

    def reach(self, intervals: IntervalPartition, overhang: float) -> tuple[float, float]:
        """Return the range of the spline: to where rows were cut off, or just past the data."""
        low, high = self._fences(intervals.edges.tolist())
        inner = [edge for edge in intervals.edges.tolist() if low < edge < high]
        first, last = self.limits
        below, above = min(inner, default=last) - first, last - max(inner, default=first)
        return (
            low if low > first else first - overhang * below,
            high if high < last else last + overhang * above,
        )

    def _fences(self, edges: list[float]) -> tuple[float, float]:
        """Return where rows are cut off: an end piece's width or a margin beyond the support."""
        low, high = self.support
        inside = self.values[(self.values > low) & (self.values < high)]
        inner = [edge for edge in edges if len(inside) and inside[0] < edge < inside[-1]]
        below, above = min(inner, default=high) - low, high - max(inner, default=low)
        return low - max(below, self.margins[0]), high + max(above, self.margins[1])

    def grid(self, points: int) -> Floats:
        """Return about so many points over the support, or its values if x is discrete."""
        low, high = self.support
        if self.common is not None:
            return self.common[(self.common >= low) & (self.common <= high)]
        middles = self.position[:-1] / 2 + self.position[1:] / 2
        found = np.interp(np.linspace(0, 1, points), middles, self.values)
        return np.unique(np.clip(np.append(found, [self.support, self.core]), low, high))


def _end_masses(counts: Integers) -> Flags:
    """Tell whether the least value, and the greatest, holds a mass of rows, as 0 often does.

    The curve may jump there: those who do not smoke at all need not lie on the smokers' curve.
    """
    if len(counts) <= 10:
        return np.zeros(2, dtype=bool)
    ends = counts, counts[::-1]
    return np.array([near[0] > max(counts.sum() / 20, 10 * near[1:4].max()) for near in ends])
