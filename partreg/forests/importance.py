"""How much a forest relies on each predictor, and in what way."""

import numpy as np

from partreg.forests.growing import Response
from partreg.forests.trees import Trees
from partreg.support.arrays import Floats, scattered_rows

_MOST_ROWS, _PARTIAL_ROWS, _PARTIAL_VALUES = 5000, 500, 40


def permutation_losses(trees: Trees, x: Floats, response: Response, seed: int) -> Floats:
    """Return the rise in squared error out of bag when each predictor is shuffled.

    Unlike the gains of its splits, this does not favour a predictor for having many values.
    """
    rows = scattered_rows(x.shape[1], _MOST_ROWS)
    trees, x, random = trees.for_rows(rows), x.take(rows, axis=1), np.random.default_rng([seed, 8])
    weights = np.ones(len(rows)) if response.weights is None else response.weights[rows]

    def loss() -> float:
        return np.nansum(weights * (response.y[rows] - trees.means(x, out_of_bag=True)) ** 2)

    # A small table is shuffled several times, so that the luck of one shuffle matters little.
    rises, before = np.zeros(len(x)), loss()
    for axis, kept in enumerate(x.copy()):
        for _ in range(repeats := min(-(-_MOST_ROWS // len(rows)), 5)):
            x[axis] = random.permutation(kept)
            rises[axis] += (loss() - before) / repeats
        x[axis] = kept
    return rises / weights.sum()


def partial_means(
    trees: Trees, x: Floats, weights: Floats | None, axis: int, categorical: bool
) -> tuple[Floats, Floats]:
    """Return some values of a predictor, and the mean prediction if every row had each of them."""
    known, rows = x[axis][~np.isnan(x[axis])], scattered_rows(x.shape[1], _PARTIAL_ROWS)
    values, counts = np.unique(known, return_counts=True)
    if categorical:
        values = np.sort(values[np.argsort(-counts, kind="stable")[:_PARTIAL_VALUES]])
    elif len(values) > _PARTIAL_VALUES:
        # Half are quantiles, and half are evenly spaced so that a long tail gets its share.
        quantiles = np.quantile(
            known, np.linspace(0.01, 0.99, _PARTIAL_VALUES // 2), method="lower"
        )
        even = np.linspace(quantiles[0], quantiles[-1], _PARTIAL_VALUES // 2, endpoint=False)
        values = np.union1d(quantiles, values[np.searchsorted(values, even)])
    means, x = np.empty(len(values)), x.take(rows, axis=1)
    for place, value in enumerate(values):
        x[axis] = value
        means[place] = np.average(
            trees.means(x), weights=None if weights is None else weights[rows]
        )
    return values, means
