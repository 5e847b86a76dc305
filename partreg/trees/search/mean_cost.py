"""The cost of leaves that predict their mean."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.core.support.arrays import Floats, Integers
from partreg.core.support.parallel import borrowing, kernel
from partreg.trees.search.cost import TOLERANCE, Cost, scanning
from partreg.trees.search.prefetch import TILE, look_ahead

SQUARED = 0


@borrowing
def summarise(y: Floats, weights: Floats, rows: Integers) -> tuple[float, float, float]:
    """Return the risk, mean and total weight of some rows."""
    if len(rows) == 0:
        return 0.0, 0.0, 0.0
    # Sums are taken about the mean so far, so that a constant y has a risk of exactly 0.
    risk, mean, mass = 0.0, y[rows[0]], 0.0
    for start in range(0, len(rows), TILE):
        look_ahead(y, rows, start)
        tile, total = rows[start : start + TILE], 0.0
        for i in range(len(tile)):
            weight, residual = weights[tile[i]] if len(weights) else 1.0, y[tile[i]] - mean
            mass += weight
            total += weight * residual
            risk += weight * residual * residual
        mean += total / mass
        risk -= total * total / mass
    return max(risk, 0.0), mean, mass


@borrowing
def best_cut(
    y: Floats,
    weights: Floats,
    rows: Integers,
    values: Floats,
    tied: bool,
    summary: tuple[float, float, float],
    allowed: tuple[int, int],
    beat: float,
) -> tuple[float, int]:
    """Return the gain and position of the best cut of sorted rows, or -inf if none beats a gain."""
    risk, mean, mass = summary
    margin = TOLERANCE * risk
    gain, cut, bar = -np.inf, 0, (beat + margin) / mass
    left = total = 0.0
    first, last = allowed
    for start in range(0, last, TILE):
        tile = rows[start : min(start + TILE, last)]
        look_ahead(y, rows, start)
        # A pass with no branches bounds the gain within the tile, and rules most tiles out.
        left_after, total_after, peak = left, total, 0.0
        if len(weights):
            for i in range(len(tile)):
                left_after += weights[tile[i]]
                total_after += weights[tile[i]] * (y[tile[i]] - mean)
                peak = max(peak, total_after * total_after)
        else:
            left_after += len(tile)
            for i in range(len(tile)):
                total_after += y[tile[i]] - mean
                peak = max(peak, total_after * total_after)
        if not peak <= bar * min(left * (mass - left), left_after * (mass - left_after)):
            for i in range(len(tile)):
                weight = weights[tile[i]] if len(weights) else 1.0
                left += weight
                total += weight * (y[tile[i]] - mean)
                balance = left * max(mass - left, TOLERANCE * mass)
                if total * total > bar * balance and start + i + 1 >= first:
                    if tied and values[tile[i]] == values[rows[start + i + 1]]:
                        continue
                    gain, cut = total * total * mass / balance, start + i + 1
                    bar = (gain + margin) / mass
        left, total = left_after, total_after
    return gain, cut


@kernel
def _fit(y: Floats, weights: Floats, rows: Integers, starts: Integers, stops: Integers) -> Floats:
    fits = np.empty((len(starts), 3))
    for k in range(len(starts)):
        fits[k, 0], fits[k, 1], fits[k, 2] = summarise(y, weights, rows[starts[k] : stops[k]])
    return fits


_best_cuts = scanning(best_cut, -np.inf)


@dataclass(frozen=True, eq=False)
class MeanCost(Cost):
    """Squared error about the mean. A fit is a node's risk, mean and total weight.

    Attributes
    ----------
    family : int
        Which divergence from the mean is summed. A subclass may sum a deviance.
    center : float
        A value near the mean of all of y.
    """

    family: int = SQUARED
    center: float = 0.0

    @property
    def terms(self) -> int:
        """The number of coefficients in a leaf."""
        return 1

    @property
    def is_squared_mean(self) -> bool:
        """Whether this is squared error about the mean, which has searches of its own."""
        return self.family == SQUARED

    def fit(self, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return each node's risk, mean and total weight."""
        return _fit(self.y, self.weights, rows, starts, stops)

    def losses(self, fits: Floats, rows: Integers, starts: Integers, stops: Integers) -> Floats:
        """Return the weighted squared error of each fit on a segment of other rows."""
        risk, mean, mass = self.fit(rows, starts, stops).T
        return risk + mass * (mean - fits[:, 1]) ** 2

    def _scan(self, *arguments: Any) -> None:
        _best_cuts((self.y, self.weights), *arguments)
