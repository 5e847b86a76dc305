"""Confidence intervals for the quantiles of y in each cell."""

import numpy as np
import pandas as pd

from partreg.core.inference.error_types import ErrorType
from partreg.core.inference.estimate import pointwise, t_quantile
from partreg.core.moments.distributions import CellDistributions, within_ranks
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import Design
from partreg.core.solvers.least_squares import LeastSquares
from partreg.core.support.arrays import Floats, Integers
from partreg.fitting.fitted import Fitted


def binomial_limits(
    cells: CellDistributions, count: Integers, q: Floats, alpha: float
) -> tuple[Floats, Floats]:
    """Return the order statistics that bracket each quantile, for independent, equal rows."""
    from scipy.stats import binom

    counts, cell = np.unique(np.maximum(count, 1), return_inverse=True)
    tails = np.array([alpha / 2, 1 - alpha / 2])[:, np.newaxis, np.newaxis]
    low, high = binom.ppf(tails, counts[:, np.newaxis], q)[:, cell.ravel()]
    # Asking for both at once saves passes on Dask.
    rank, count = np.hstack([low, high + 1]), count[:, np.newaxis]
    found = cells.quantiles(np.clip((rank - 0.5) / np.maximum(count, 1), 0, 1))
    lower, upper = np.hsplit(within_ranks(found, rank, count), 2)
    return lower, upper


def _squared_shares(design: Design) -> Floats:
    """Return the sum of the rows' squared shares of each cell's weight."""
    typical = design.cell_moments(lambda chunk: [chunk.each(chunk.weights)]).mean[0]
    return typical / np.maximum(design.moments.weight, 1e-300)


def woodruff_limits(
    cells: CellDistributions, q: Floats, alpha: float, design: Design, errors: ErrorType
) -> tuple[Floats, Floats]:
    """Return the quantiles at the ends of a robust interval for the CDF."""
    if errors.name in ("density", "nonrobust"):
        errors = ErrorType("HC2", "HC2")
    margins, tops = [], design.moments.high[-1]
    count, squared = design.moments.count, None if errors.dependent else _squared_shares(design)
    for level, quantile in zip(q, cells.quantiles(q).T, strict=True):
        # At a cell's maximum every row is at or below the quantile, so count those below it.
        limit = np.where(quantile < tops, quantile, np.nextafter(quantile, -np.inf))
        indicator = design.with_response(lambda y, cell, limit=limit: 1.0 * (y <= limit[cell]))  # type: ignore[misc]
        share = pointwise(LeastSquares().fit(indicator), np.empty(0), errors)
        means = indicator.basis
        se, freedom = share.at(share.curve.rows(means.center, means.columns[:, 0]))
        if squared is not None:
            # The variance of a share is known if weights are unrelated to y. So it serves where a
            # few heavy rows leave the robust one too small, or with few degrees of freedom.
            se = np.maximum(se, np.sqrt(level * (1 - level) * squared))
            freedom = np.maximum(count - 1, 1)
        margins.append(se * t_quantile(freedom, 1 - alpha / 2))
    margin = np.transpose(margins)
    levels = np.hstack([q - margin, q + margin])
    found = cells.quantiles(np.clip(np.nan_to_num(levels), 0, 1))
    found = np.where(levels <= 0, -np.inf, np.where(levels >= 1, np.inf, found))
    lower, upper = np.hsplit(np.where(np.isnan(levels), np.nan, found), 2)
    return lower, upper


def quantile_table(fitted: Fitted, fit: Fit, q: Floats, alpha: float) -> pd.DataFrame:
    """Return quantiles of y in each cell, with their intervals."""
    design, errors = fit.design, fitted.errors
    cells = design.distributions()
    estimates = cells.quantiles(q)
    if errors.name == "none":
        lower = upper = np.full_like(estimates, np.nan)
    elif not (design.data.is_weighted or errors.dependent):
        lower, upper = binomial_limits(cells, design.moments.count, q, alpha)
    else:
        lower, upper = woodruff_limits(cells, q, alpha, design, errors)
    occupied = fitted.occupied.astype(np.int64)
    found = {"estimate": estimates, "ci_lower": lower, "ci_upper": upper}
    labels = {"cell": np.repeat(occupied, len(q)), "q": np.tile(q, len(occupied))}
    return pd.DataFrame(labels | {name: values[occupied].ravel() for name, values in found.items()})
