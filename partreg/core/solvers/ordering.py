"""Finding the neighbouring intervals whose estimates are out of order."""

import numpy as np

from partreg.core.moments.isotonic import level_sets
from partreg.core.solvers.base import Fit
from partreg.core.support.arrays import Flags


def edges_in_order(fit: Fit, trend: int, intervals: int) -> Flags:
    """Flag the edges to keep, so that constants on the first cells rise (1) or fall (-1).

    One round is enough for plain means. With controls or a quantile, merged cells must be fitted
    and checked again. An empty cell joins a neighbour.
    """
    design, loss = fit.design, fit.loss
    occupied = np.flatnonzero(design.moments.count[:intervals])
    weights, values = design.moments.weight, loss.response(fit.coefficients)
    if design.data.has("exposure"):
        weights = weights * design.cell_moments(lambda chunk: [np.asarray(chunk.exposure)]).mean[0]
    elif design.is_cell_means and loss.is_mean:
        # An iterative fit leaves equal means unequal in their last digits.
        values = design.moments.mean[-1]
    kept = np.zeros(intervals - 1, dtype=bool)
    kept[occupied[level_sets(values[occupied], weights[occupied], trend)[1:-1]] - 1] = True
    return kept
