"""The points that a band covers by default: those that the data support."""

import numpy as np

from partreg.bands.knots import KnotAxis
from partreg.bands.sizing import Layout
from partreg.core.data.sample import Sample
from partreg.core.inference.estimate import Estimate
from partreg.core.partitions.product import ProductPartition
from partreg.core.solvers.base import Fit, Loss
from partreg.core.solvers.rows import Rows
from partreg.core.support.arrays import Floats

# By the number of numeric predictors.
_POINTS_AN_AXIS = {0: 1, 1: 250, 2: 40}
# On a surface, a band leaves out the points with more leverage than this share of the rows have.
_SUPPORTED_SHARE = 0.975
# A band runs past the central 95% of x while its error is at most the largest there, or this share
# of the curve's evident range.
_SHARE_OF_RANGE = 0.12
_FEW_VALUES = 5


def supported_points(
    layout: Layout, mesh: ProductPartition, fit: Fit, term: int, sample: Sample
) -> Floats:
    """Return a grid with shape (d, r), in order on a line. It is empty beyond two predictors."""
    if len(layout.axes) > 2:
        return np.empty((len(layout.axes), 0))
    basis, moments = fit.design.term_basis, fit.design.moments
    points = _POINTS_AN_AXIS[layout.dimension] // min(layout.levels, 5)
    lines = [
        np.arange(size, dtype=np.float64) if axis is None else axis.grid(max(points, 4 * size))
        for axis, size in zip(layout.axes, mesh.shape.tolist(), strict=True)
    ]
    x = np.array(np.meshgrid(*lines, indexing="ij")).reshape(len(lines), -1)
    cell = mesh.assign_finite(x)
    low, high = moments.low[:-1, cell], moments.high[:-1, cell]
    if len(layout.axes) == 1:
        # A spline carries over an edge between two rows, but not up to a break.
        breaks = np.pad(mesh.breaks, 1)
        x = np.clip(
            x, np.where(breaks[cell], low, -np.inf), np.where(breaks[cell + 1], high, np.inf)
        )
        return np.unique(x[:, moments.count[cell] > 0], axis=1)
    x = np.ascontiguousarray(x[:, ((x >= low) & (x <= high)).all(axis=0)])
    if layout.dimension < 2 or fit.loss.has_link:
        return x
    own = fit.design.coefficients_of(term)
    inverse = basis.blocks_of(fit.inverse.curve_only[np.ix_(own, own)])

    def leverage(x: Floats) -> Floats:
        cell = mesh.assign_finite(x)
        return Rows.without_controls(basis, cell, basis.values(x, cell), 0).within(inverse)

    return x[:, leverage(x) <= np.quantile(leverage(sample.x), _SUPPORTED_SHARE)]


def without_wide_ends(
    x: Floats, axis: KnotAxis, mesh: ProductPartition, estimate: Estimate, loss: Loss
) -> Floats:
    """Cut a line's grid short where, beyond the central 95% of x, the band would say little.

    A mass at an end keeps its point, and the sparse stretch beside it counts as a tail.
    """
    rows = estimate.curve.rows(x, mesh.assign_finite(x))
    linear = rows.times(estimate.curve.coefficients)
    se = estimate.at(rows)[0] * np.abs(loss.response(linear, 1))
    start = max(int(np.searchsorted(x[0], axis.core[0], "right")) - 1, 0)
    stop = int(np.searchsorted(x[0], axis.core[1])) + 1
    known = start + np.flatnonzero(np.isfinite(se[start:stop]))
    if not len(known) or len(se) <= _FEW_VALUES:
        return x
    curve = loss.response(linear)
    rise = np.nanmax(curve - 2 * se) - np.nanmin(curve + 2 * se)
    most = max(se[known].max(), _SHARE_OF_RANGE * rise)
    wide = np.flatnonzero(~(se <= most))
    kept = np.isin(x[0], axis.masses)
    kept[wide[wide < start].max(initial=-1) + 1 : wide[wide >= stop].min(initial=len(se))] = True
    return x[:, kept]
