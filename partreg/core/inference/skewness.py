"""How skewed each cell's estimate is, and the degrees of freedom that allow for it.

A sample that lacks the long tail's values has both a low mean and a low variance, so a t interval
misses too often. By Edgeworth's expansion, the t statistic of an estimate with skewness g has tails
as heavy, at 95%, as if 0.8 g ** 2 were added to one over its degrees of freedom. That same sample
hides its own skewness too, so the residuals' is pooled over all the cells.
"""

import numpy as np

from partreg.core.inference.error_types import ErrorType
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Chunk, Design
from partreg.core.support.arrays import Floats

_EDGEWORTH = 0.8
# By Cochran's rule, a mean with this squared skewness is nearly normal, and keeps its t interval.
NEARLY_NORMAL = 1 / 25
# The expansion overshoots for strong skewness. This is about what 5 exponential rows need.
_MOST_ADDED = 0.25


def skewed_freedom(freedom: Floats, skewness: Floats) -> Floats:
    """Return the degrees of freedom of estimates that have this skewness."""
    added = np.clip(_EDGEWORTH * (skewness**2 - NEARLY_NORMAL), 0, _MOST_ADDED)
    with np.errstate(divide="ignore"):
        return np.where(added > 0, np.maximum(1 / (1 / freedom + added), 1), freedom)


def sum_freedom(errors: Floats, freedom: Floats, skewness: Floats, most: float) -> Floats:
    """Return Welch's degrees of freedom for sums of terms, whose signed errors lie along rows.

    Terms are taken as independent, as separate cells are. Skewness cancels in a difference of two
    that are alike.
    """
    shares = errors / np.sqrt((errors**2).sum(axis=-1, keepdims=True))
    welch = 1 / (shares**4 / np.minimum(freedom, 1e15)).sum(axis=-1)
    return skewed_freedom(np.minimum(welch, most), (shares**3 * skewness).sum(axis=-1))


def cell_skewness(fit: Fit, errors: ErrorType) -> Floats | None:
    """Return the skewness of each cell's mean as if rows were independent, or None if it is slight.

    A link removes most skewness, and that of a quantile or an effect is not the residuals'.
    """
    design, moments = fit.design, fit.design.moments
    is_mean = fit.loss.is_quadratic and design.n_terms == 1
    if errors.name in ("none", "nonrobust") or not is_mean or _is_surely_slight(design):
        return None
    unit, cells = moments.high[-1].max() - moments.low[-1].min(), design.basis.cells

    def sums(chunk: Chunk) -> tuple[Floats, ...]:
        residual, weight = (chunk.y - fit.fitted(chunk)) / unit, chunk.each(chunk.weights)
        first = residual if chunk.counts is None else residual * chunk.counts
        second, squared = first * residual, chunk.weights * weight
        powers = first, second, second * residual, squared, squared * weight
        return tuple(np.bincount(chunk.rows.cell, power, cells) for power in powers)

    count = np.maximum(moments.count, 1)
    mean, second, third, squared, cubed = np.array(design.total(sums)) / count
    variance, third = np.maximum(second - mean**2, 0), third - 3 * mean * second + 2 * mean**3
    # Residuals that are only rounding have no shape.
    if not count @ variance > 1e-24 * count.sum():
        return None
    pooled = (count @ third) / (count @ variance**1.5)
    found = pooled * cubed / np.maximum(squared, 1e-100) ** 1.5 / np.sqrt(count)
    return found if (found[moments.count > 1] ** 2 > NEARLY_NORMAL).any() else None


def _is_surely_slight(design: Design) -> bool:
    """Spare a pass over the rows: skewness is at most the farthest y, in standard deviations."""
    moments, used = design.moments, design.moments.count > 1
    count, mean = moments.count[used], moments.mean[-1, used]
    deviation = np.sqrt(moments.squares[-1, used] / moments.weight[used])
    if not deviation.any():
        return True
    farthest = np.maximum(moments.high[-1, used] - mean, mean - moments.low[-1, used])
    shares = count * (deviation / deviation.max()) ** 2
    most = (shares @ farthest) / (shares @ deviation)
    return not design.data.is_weighted and bool(most**2 / count.min() <= NEARLY_NORMAL)
