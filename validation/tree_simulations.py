"""Simulations of trees: the cost of automatic sizes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

import partreg as pr

SIZES = (1, 2, 3, 4, 5, 6, 8, 11, 16, 24, 40, 64, 100)


@dataclass(frozen=True)
class Surface:
    """Uniform predictors and noise N(0, 1)."""

    n: int
    axes: int
    truth: Callable

    def draw(self, rng):
        x = rng.random((self.axes, self.n))
        columns = {f"x{axis}": values for axis, values in enumerate(x)}
        return pd.DataFrame({"y": self.truth(x) + rng.normal(size=self.n), **columns})


def _smooth(x):
    return np.sin(6 * x[0]) + x[1]


SURFACES = {
    "smooth surface": Surface(2000, 3, _smooth),
    "two steps": Surface(1000, 4, lambda x: 2.0 * (x[0] > 0.5) + (x[1] > 0.3)),
    "checkerboard": Surface(1000, 3, lambda x: 2.0 * ((x[0] > 0.5) ^ (x[1] > 0.5))),
}


def _fit(frame, rule):
    return pr.PartitionRegression(frame.y, frame.drop(columns="y"), partition=rule).fit()


def size_regret(rule, design, replications):
    """The mean ISE of the automatic size over that of the best fixed size, and that size.

    On several axes, greedy trees stand in for the optimal ones that are too large to prove.
    """
    rng, errors = np.random.default_rng(0), []
    several = isinstance(design, Surface)
    fixed = [pr.Tree(leaves=k) if several and k > 3 else rule(leaves=k) for k in SIZES]
    if several and rule is pr.OptimalTree:
        fixed[SIZES.index(4)] = rule(max_depth=2)
    for _ in range(replications):
        frame, new = design.draw(rng), design.draw(rng).drop(columns="y")
        truth = design.truth(new.to_numpy().T if several else new.x.to_numpy())
        fits = [_fit(frame, candidate) for candidate in (rule(), *fixed)]
        errors.append([np.mean((np.asarray(fit.predict(new)) - truth) ** 2) for fit in fits])
    automatic, *others = np.mean(errors, axis=0)
    return automatic / min(others), SIZES[np.argmin(others)]
