"""How much a forest relies on each predictor, and in what way."""

import numpy as np

from partreg.core.support.arrays import Floats, Integers, scattered_rows
from partreg.forests.growing import Response
from partreg.forests.treatment import sum_error
from partreg.forests.trees import Ensemble

_MOST_ROWS, _PARTIAL_ROWS, _PARTIAL_VALUES = 10_000, 500, 40
# The values that are shuffled in all, and the fewest and most for one predictor.
_ALL_SHUFFLED, _EACH_SHUFFLED = 600_000, (5000, 30_000)


def importances(
    trees: Ensemble, x: Floats, response: Response, clusters: Integers | None, seed: int
) -> tuple[Floats, Floats]:
    """Return each predictor's share of the rise in error when it is shuffled, and its error.

    Unlike the gains of its splits, this does not favour a predictor for having many values. A rise
    shrinks to 0 as it nears its standard error, so that chance takes little of the total.
    """
    shuffled = int(np.clip(_ALL_SHUFFLED // len(x), *_EACH_SHUFFLED))
    rows = scattered_rows(x.shape[1], min(shuffled, _MOST_ROWS))
    trees, x, random = trees.for_rows(rows), x.take(rows, axis=1), np.random.default_rng([seed, 8])
    weights = np.ones(len(rows)) if response.weights is None else response.weights[rows]
    unit = response.y.std() or 1.0

    def losses() -> Floats:
        errors = (response.y[rows] - trees.means(x, out_of_bag=True)) / unit
        return np.nan_to_num(weights * errors**2)

    # Rows are shuffled several times, so that the luck of one shuffle matters little.
    before, repeats = losses(), min(-(-shuffled // len(rows)), 5)
    rises, errors = np.zeros((2, len(x)))
    for axis, kept in enumerate(x.copy()):
        changes = np.zeros(len(rows))
        for _ in range(repeats):
            x[axis] = random.permutation(kept)
            changes += losses() - before
        x[axis], rises[axis] = kept, changes.sum()
        units = None if clusters is None else clusters[rows]
        errors[axis] = sum_error(changes - changes.mean(), units)[0]
    clear = rises > errors
    shrunk = np.where(clear, rises - errors**2 / np.where(clear, rises, 1.0), 0.0)
    total = shrunk.sum() or np.inf
    return shrunk / total, errors / total


def partial_means(
    trees: Ensemble, x: Floats, weights: Floats | None, axis: int, categorical: bool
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
