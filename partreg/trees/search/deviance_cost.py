"""The cost of leaves that predict a probability or a rate: the family's deviance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import kernel, subroutine
from partreg.trees.search.cost import TOLERANCE, scanning
from partreg.trees.search.mean_cost import SQUARED, MeanCost
from partreg.trees.search.prefetch import TILE, look_ahead

POISSON, BINOMIAL = 1, 2
FAMILIES = {"Poisson": POISSON, "Binomial": BINOMIAL}
_LEFT, _TOTAL, _LEFT_AFTER, _LOW, _HIGH = range(5)
# The first pass lowers its best gain by this share of the risk, so that rounding cannot keep the
# second pass from finding that cut again.
_ALLOWANCE = 1e-6


@subroutine(inline="always")
def _poisson(y: float, mean: float) -> float:
    # log1p keeps the digits of a y near the mean, and rounds a y far below it to log 0.
    ratio = (y - mean) / mean
    return 2 * ((y * np.log1p(ratio) if ratio > -1 else 0.0) - (y - mean))


@subroutine
def divergence(family: int, y: float, mean: float) -> float:
    """Return the unit deviance of y from a mean that lies inside the family's range."""
    if family == SQUARED:
        return (y - mean) ** 2
    return _poisson(y, mean) + (_poisson(1 - y, 1 - mean) if family == BINOMIAL else 0.0)


@subroutine
def _deviance(family: int, y: Floats, weights: Floats, rows: Integers, mean: float) -> float:
    # Most responses are 0 or 1, and those share two logarithms.
    zeros = ones = others = 0.0
    for row in rows:
        weight = weights[row] if len(weights) else 1.0
        zeros += weight * (y[row] == 0)
        ones += weight * (y[row] == 1)
        if y[row] * (y[row] - 1) != 0:
            others += weight * divergence(family, y[row], mean)
    return others + zeros * divergence(family, 0.0, mean) + ones * divergence(family, 1.0, mean)


@subroutine
def summarise(
    family: int, y: Floats, weights: Floats, rows: Integers
) -> tuple[float, float, float]:
    """Return the deviance, mean and total weight of some rows."""
    mass, total, varies = 0.0, 0.0, False
    for row in rows:
        weight = weights[row] if len(weights) else 1.0
        mass += weight
        total += weight * y[row]
        varies |= y[row] != y[rows[0]]
    mean = total / mass if len(rows) else 0.0
    return max(_deviance(family, y, weights, rows, mean), 0.0) if varies else 0.0, mean, mass


@kernel
def _fit(
    family: int, y: Floats, weights: Floats, rows: Integers, starts: Integers, stops: Integers
) -> Floats:
    fits = np.empty((len(starts), 3))
    for k in range(len(starts)):
        node = rows[starts[k] : stops[k]]
        fits[k, 0], fits[k, 1], fits[k, 2] = summarise(family, y, weights, node)
    return fits


@kernel
def _divergences(family: int, y: Floats, means: Floats) -> Floats:
    found = np.empty(len(y))
    for i in range(len(y)):
        found[i] = divergence(family, y[i], means[i])
    return found


@subroutine
def _gain(family: int, mean: float, mass: float, left: float, total: float, bar: float) -> float:
    """Return a cut's fall in deviance, or -inf if that cannot exceed ``bar``.

    ``left`` is the weight on its left, and ``total`` the weighted sum there of y less the mean.
    """
    right = max(mass - left, TOLERANCE * mass)
    variance = mean * (1 - mean) if family == BINOMIAL else mean
    # The gain is at most twice Pearson's chi-square, which needs no logarithm.
    if 2 * total * total * mass <= bar * variance * left * right:
        return -np.inf
    gain = left * divergence(family, mean + total / left, mean)
    return gain + right * divergence(family, mean - total / right, mean)


@subroutine
def _may_beat(family: int, mean: float, mass: float, tile: Floats, bar: float) -> bool:
    """Tell whether a cut within a tile may gain more than ``bar``.

    The gain is convex, so it is greatest at a corner of the box of the tile's running sums.
    """
    top = 1.0 if family == BINOMIAL else np.inf
    for left in tile[_LEFT], tile[_LEFT_AFTER]:
        for total in tile[_LOW], tile[_HIGH]:
            inside = 0 < mean + total / left < top and 0 < mean - total / (mass - left) < top
            if not inside or _gain(family, mean, mass, left, total, bar) > bar:
                return True
    return False


@subroutine(_nrt=True)  # It allocates, even when called from a borrowing subroutine.
def best_cut(
    family: int,
    y: Floats,
    weights: Floats,
    rows: Integers,
    values: Floats,
    tied: bool,
    fit: tuple[float, float, float],
    allowed: tuple[int, int],
) -> tuple[float, int]:
    """Return the gain and position of the best cut of sorted rows, or -inf if there is none."""
    (risk, mean, mass), (first, last) = fit, allowed
    if risk <= 0 or last <= 0:
        return -np.inf, 0
    tiles, bar, left, total = np.empty((-(-last // TILE), 5)), -1.0, 0.0, 0.0
    # A first pass sums each tile, and tries the cuts between tiles to rule most of them out.
    for start in range(0, last, TILE):
        look_ahead(y, rows, start)
        stop, tile, low, high = min(start + TILE, last), tiles[start // TILE], np.inf, -np.inf
        tile[_LEFT], tile[_TOTAL] = left, total
        for row in rows[start:stop]:
            weight = weights[row] if len(weights) else 1.0
            left += weight
            total += weight * (y[row] - mean)
            low, high = min(low, total), max(high, total)
        tile[_LEFT_AFTER], tile[_LOW], tile[_HIGH] = left, low, high
        if stop >= first and not (tied and values[rows[stop - 1]] == values[rows[stop]]):
            bar = max(bar, _gain(family, mean, mass, left, total, bar) - _ALLOWANCE * risk)
    best, cut = -np.inf, 0
    for start in range(0, last, TILE):
        if not _may_beat(family, mean, mass, tiles[start // TILE], bar):
            continue
        left, total = tiles[start // TILE, _LEFT], tiles[start // TILE, _TOTAL]
        for i in range(start, min(start + TILE, last)):
            weight = weights[rows[i]] if len(weights) else 1.0
            left += weight
            total += weight * (y[rows[i]] - mean)
            if i + 1 >= first and not (tied and values[rows[i]] == values[rows[i + 1]]):
                gain = _gain(family, mean, mass, left, total, bar)
                if gain > bar:
                    best, cut, bar = gain, i + 1, gain + TOLERANCE * risk
    return best, cut


_best_cuts = scanning(best_cut)


@dataclass(frozen=True, eq=False)
class DevianceCost(MeanCost):
    """The binomial or Poisson deviance about the mean.

    ``y`` is a proportion or a rate that is not constant, and ``weights`` include any exposure.
    """

    def fit(self, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return each node's deviance, mean and total weight."""
        return _fit(self.family, self.y, self.weights, rows, starts, stops)

    def losses(self, fits: Floats, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return the deviance of each fit on a segment of other rows.

        A leaf without events would lose infinitely on one, so each mean is first shrunk towards
        the overall mean, by the weight that holds one event of the rarer kind.
        """
        prior = 1 / (min(self.center, 1 - self.center) if self.family == BINOMIAL else self.center)
        shrunk = (fits[:, 2] * fits[:, 1] + prior * self.center) / (fits[:, 2] + prior)
        risk, mean, mass = self.fit(rows, starts, stops).T
        return risk + mass * _divergences(self.family, mean.copy(), shrunk)

    def _scan(self, *arguments: Any) -> None:
        _best_cuts((self.family, self.y, self.weights), *arguments)
