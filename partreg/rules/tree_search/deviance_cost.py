"""The cost of leaves that predict a probability or a rate: the family's deviance."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from partreg.rules.tree_search.cost import TOLERANCE
from partreg.rules.tree_search.mean_cost import SQUARED, MeanCost
from partreg.support.arrays import Flags, Floats, Integers
from partreg.support.parallel import kernel, subroutine

POISSON, BINOMIAL = 1, 2
FAMILIES = {"Poisson": POISSON, "Binomial": BINOMIAL}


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


@kernel
def _fit(
    family: int, y: Floats, weights: Floats, rows: Integers, starts: Integers, stops: Integers
) -> Floats:
    fits = np.zeros((len(starts), 3))
    for k in range(len(starts)):
        node, mass, total, varies = rows[starts[k] : stops[k]], 0.0, 0.0, False
        for row in node:
            weight = weights[row] if len(weights) else 1.0
            mass += weight
            total += weight * y[row]
            varies |= y[row] != y[node[0]]
        if len(node):
            fits[k, 1], fits[k, 2] = total / mass, mass
        if varies:
            fits[k, 0] = max(_deviance(family, y, weights, node, total / mass), 0.0)
    return fits


@kernel
def _divergences(family: int, y: Floats, means: Floats) -> Floats:
    found = np.empty(len(y))
    for i in range(len(y)):
        found[i] = divergence(family, y[i], means[i])
    return found


@kernel
def _best_cuts(
    family: int,
    y: Floats,
    weights: Floats,
    order: Integers,
    values: Floats,
    tied: Flags,
    starts: Integers,
    stops: Integers,
    fits: Floats,
    min_leaf: int,
    gains: Floats,
    cuts: Integers,
) -> None:
    for axis in range(len(order)):
        for k in range(len(starts)):
            rows, (risk, mean, mass) = order[axis][starts[k] : stops[k]], fits[k]
            variance = mean * (1 - mean) if family == BINOMIAL else mean
            gains[axis, k], cuts[axis, k], bar, left, total = -np.inf, 0, -1.0, 0.0, 0.0
            for i in range(len(rows) - min_leaf if risk > 0 else 0):
                weight = weights[rows[i]] if len(weights) else 1.0
                left += weight
                total += weight * (y[rows[i]] - mean)
                right = max(mass - left, TOLERANCE * mass)
                # The gain is at most twice Pearson's chi-square, which needs no logarithm.
                if 2 * total * total * mass <= bar * variance * left * right or i + 1 < min_leaf:
                    continue
                if tied[axis] and values[axis, rows[i]] == values[axis, rows[i + 1]]:
                    continue
                gain = left * divergence(family, mean + total / left, mean)
                gain += right * divergence(family, mean - total / right, mean)
                if gain > bar:
                    gains[axis, k], cuts[axis, k], bar = gain, i + 1, gain + TOLERANCE * risk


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
        _best_cuts(self.family, self.y, self.weights, *arguments)
