"""How fast the integrated squared error falls, under each theorem and when a condition fails."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import partreg as pr

TOLERANCE = 0.1


@dataclass(frozen=True)
class Case:
    """A rule for each n, and the power of n that its error should follow."""

    rule: Callable
    power: float
    d: int = 1
    options: dict = field(default_factory=dict)
    estimate: Callable = lambda result, new: result.predict(new)


def _parts(n, power=1 / 3, factor=3):
    return round(factor * n**power)


def _median(result, new):
    return result.quantile(0.5, new).iloc[:, 0]


def _weight(y):
    return 1 + abs(y)


# With degree p, s = 2p + 2 and n^(d / (s + d)) cells, the error is of order n^(-s / (s + d)).
CASES = {
    "Theorem 1: equal counts": Case(lambda n: pr.EqualCount(_parts(n)), -2 / 3),
    "Theorem 2: clipped lines": Case(
        lambda n: pr.EqualCount(_parts(n, 1 / 5)), -4 / 5, options={"degree": 1, "truncate": "cell"}
    ),
    "Theorem 3: medians": Case(lambda n: pr.EqualCount(_parts(n)), -2 / 3, estimate=_median),
    "Theorem 4: optimal offsets": Case(
        lambda n: pr.Cubic(n**-0.25 / 2, "optimal", honest=False), -1 / 2, d=2
    ),
    "Theorem 5: k-thresholding": Case(lambda n: pr.KThreshold(n ** (2 / 3) / 2, _weight), -2 / 3),
    "Remark to Theorem 5: weighted boxes": Case(
        lambda n: pr.Gessaman(_parts(n, 1 / 4, 2), _weight), -1 / 2, d=2
    ),
    "Theorem 6: optimal centres": Case(lambda n: pr.Voronoi(_parts(n)), -2 / 3),
    "Theorem 7: optimal trees": Case(
        lambda n: pr.OptimalTree(_parts(n, factor=1), honest=False), -2 / 3
    ),
    "Breaks (a): four rows a cell": Case(lambda n: pr.KSpacing(4), 0),
    "Breaks (c): five cells": Case(lambda n: pr.EqualCount(5), 0),
    "Breaks (c): one axis never cut": Case(lambda n: pr.Gessaman((_parts(n), 1)), 0, d=2),
}


def _truth(x):
    return np.sin(6 * x).sum(axis=1)


def errors(case, sizes, repeats):
    """Return the mean error at each size, for uniform x and noise uniform on (-1, 1)."""
    rng = np.random.default_rng(0)
    new = rng.random((4000, case.d))

    def error(n):
        x = rng.random((n, case.d))
        y = _truth(x) + rng.uniform(-1, 1, n)
        result = pr.PartitionRegression(y, x, partition=case.rule(n), **case.options).fit()
        return np.mean((np.asarray(case.estimate(result, new)) - _truth(new)) ** 2)

    return np.array([np.mean([error(n) for _ in range(repeats)]) for n in sizes])


def fitted_power(sizes, errors):
    return np.polyfit(np.log(sizes), np.log(errors), 1)[0]
