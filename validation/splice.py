"""Theorem 2 of Morvai, Kulkarni and Nobel: a stable sequence on which an estimator never settles.

Blocks of uniform x are labelled by ever finer Rademacher functions, each until the estimator has
learnt it. Over any interval those functions average out, so the limiting regression is 1/2.
"""

from dataclasses import dataclass

import numpy as np

from validation.stable_sequences import GRID, radical_inverse


def rademacher(k, x):
    """1 on the odd cells of level k, and 0 on the even ones."""
    return np.ceil(x * 2.0**k) % 2


def distance_from_limit(x, y):
    """Return the largest gaps, over intervals, from uniform frequency and from regression 1/2."""
    order = np.argsort(x, kind="stable")
    gaps = []
    for values, density in ((np.ones(len(x)), 1.0), (y[order], 0.5)):
        after = np.cumsum(values) / len(x) - density * x[order]
        gaps.append(np.ptp([0, values.mean() - density, *after, *(after - values / len(x))]))
    return gaps


@dataclass(frozen=True)
class Splice:
    x: np.ndarray
    y: np.ndarray
    ends: list  # The length of the sequence at the end of each block.
    estimates: list  # The estimate on GRID at those times.


def splice(estimator, blocks, tolerance=1 / 40, longest=10**6):
    """Build the sequence against anything with ``update(x, y)`` and ``predict(x)``.

    Raises
    ------
    RuntimeError
        If the estimator does not learn a block, and so is inconsistent on a plainer sequence.
    """
    x, y, ends, estimates = np.empty(0), np.empty(0), [], []
    for k in range(1, blocks + 1):
        learnt = False
        while not learnt:
            if len(x) > longest:
                raise RuntimeError(f"the estimator did not learn Rademacher function {k}")
            more = radical_inverse(1 + np.arange(len(x), len(x) + max(len(x) // 4, 16)))
            estimator.update(more, rademacher(k, more))
            x, y = np.append(x, more), np.append(y, rademacher(k, more))
            estimate = estimator.predict(GRID)
            learnt = np.mean((estimate - rademacher(k, GRID)) ** 2) <= tolerance
        ends.append(len(x))
        estimates.append(estimate)
    return Splice(x, y, ends, estimates)
