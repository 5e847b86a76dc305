"""Prediction intervals: limits for a new y, from the quantiles of its cell."""

import numpy as np

from partreg.arrays import Floats, Integers
from partreg.fits.design import Chunk
from partreg.inference.estimate import t_quantile
from partreg.results.analysis import Analysis


def outcome_limits(analysis: Analysis, alpha: float, cell: Integers, predicted: Floats) -> Floats:
    """Return limits, with shape (m, 2), for a new y at points with these cells and predictions."""
    is_constant = analysis.main.curve.basis.terms == 1 and not analysis.is_adjusted
    if is_constant or analysis.loss.has_link:
        return _remembered(analysis, alpha)[cell].clip(*_bounds(analysis))
    # Each parameter shrinks the residuals, and adds as much to the error of a prediction.
    used = _share_used(analysis)
    limits = _remembered(analysis, alpha, used) * np.sqrt((1 + used) / (1 - used))[:, np.newaxis]
    return predicted[:, np.newaxis] + limits[cell]


def _remembered(analysis: Analysis, alpha: float, used: Floats | None = None) -> Floats:
    """Pass over the rows once for each level. Dask's workers, which ask again, cannot at all."""
    if alpha not in analysis.outcome_limits:
        analysis.outcome_limits[alpha] = _cell_limits(analysis, alpha, used)
    return analysis.outcome_limits[alpha]


def _bounds(analysis: Analysis) -> tuple[float, float]:
    """Return the ends of y's range that are bounds: a GLM's, or any that several cells reach."""
    moments, needed = analysis.fit.design.moments, 1 if analysis.loss.has_link else 2
    low, high = moments.low[-1, analysis.occupied], moments.high[-1, analysis.occupied]
    return (
        low.min() if (low == low.min()).sum() >= needed else -np.inf,
        high.max() if (high == high.max()).sum() >= needed else np.inf,
    )


def _share_used(analysis: Analysis) -> Floats:
    """Return each cell's parameters, beyond its level, per row. NaN if no residuals are left."""
    curve, count = analysis.main.curve, analysis.moments.count
    basis, fitted = curve.basis, curve.kept[: curve.basis.size].sum()
    own = fitted / len(analysis.occupied) if basis.is_spline else curve.kept[basis.columns].sum(1)
    used = np.maximum(own - 1, 0) / np.maximum(count, 1) + (analysis.rank - fitted) / count.sum()
    return np.where((used < 1) & (count > own), used, np.nan)


def _cell_limits(analysis: Analysis, alpha: float, used: Floats | None = None) -> Floats:
    """Return the limits that a new y falls between in each cell, or a residual given ``used``.

    A new value is below the r-th least of m with probability r / (m + 1). Where even the least
    and greatest are too close, the limits are at least those for a normal sample.
    """
    fit, moments, cells = analysis.fit, analysis.moments, len(analysis.moments.count)
    of_residuals = used is not None
    centre = np.zeros(cells) if of_residuals else moments.mean[-1]

    def sums(chunk: Chunk) -> tuple[Floats, ...]:
        cell, weights = chunk.rows.cell, chunk.weights
        values = chunk.y - (fit.fitted(chunk) if of_residuals else centre[cell])
        parts = weights**2, weights * values, weights * values**2
        return tuple(np.bincount(cell, part, cells) for part in parts)

    weight = np.where(moments.count > 0, moments.weight, 1.0)
    share, mean, square = (total / weight for total in fit.design.total(sums))
    rows = weight / np.where(share > 0, share, weight)  # Kish's effective number
    rank = np.floor((rows + 1) * alpha / 2 + 1e-9)
    tail = np.maximum(rank - 0.5, 0) / rows
    values = analysis.residual_distributions if of_residuals else analysis.distributions
    lower, upper = values.quantiles(np.column_stack([tail, 1 - tail])).T

    spare = np.where(rows > 1 + 1e-9, rows - 1, np.nan)
    margin = np.sqrt(np.maximum(square - mean**2, 0) * (rows + 1) / spare)
    free = rows if used is None else rows * (1 - used)
    margin *= t_quantile(np.fmax(free - 1, 1), 1 - alpha / 2)
    lower = np.where(rank > 0, lower, np.minimum(lower, centre + mean - margin))
    upper = np.where(rank > 0, upper, np.maximum(upper, centre + mean + margin))
    return np.column_stack([lower, upper])
