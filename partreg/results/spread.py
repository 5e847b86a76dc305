"""The last cell's estimate less the first's."""

import numpy as np

from partreg.estimation.fitted import Fitted
from partreg.partitions.product import ProductPartition
from partreg.results.cell_tables import cell_table
from partreg.support.arrays import Integers


def _outer_cells(fitted: Fitted) -> Integers:
    # The cell for a missing predictor has no place in the order.
    cells, variables = np.flatnonzero(fitted.located.count).astype(np.int32), fitted.variables
    if len(variables) > 1 and not isinstance(fitted.partition, ProductPartition):
        raise ValueError("spread needs cells in order: one predictor, or a grid on given Edges")
    if len(cells) < 2:
        raise ValueError("spread needs two cells with rows, and the fit has one")
    if len(variables) == 1 and fitted.schema.within is None:
        # Trees and clusters do not number their cells from left to right.
        low, high = fitted.moments.low[0], fitted.moments.high[0]
        cells = cells[np.argsort(low[cells])]
        if (high[cells[:-1]] > low[cells[1:]]).any():
            raise ValueError(f"spread needs cells in order, and these mix {variables[0].name}")
    return cells[[0, -1]]


def spread(fitted: Fitted) -> tuple[float, float, float]:
    """Return the difference on the scale of y, its standard error and its degrees of freedom."""
    cells, estimate = _outer_cells(fitted), fitted.estimate
    curve, uncertainty = estimate.curve, estimate.uncertainty
    rows = curve.rows(fitted.moments.mean[:-1, cells], cells)
    slopes = fitted.loss.response(rows.times(curve.coefficients), 1) * [-1, 1]
    contrast = rows.project(slopes)
    variance = contrast @ (uncertainty.covariance @ contrast)
    first, last = (row for _, row in cell_table(fitted, 0.05).loc[cells].iterrows())
    parts = np.array([first.se, last.se]) ** 2
    se = float(np.sqrt(variance)) if variance > 0 and np.isfinite(parts).all() else np.nan
    # Welch's degrees of freedom. They treat the terms as independent, as separate cells are.
    freedom = 1 / ((parts / parts.sum()) ** 2 / np.minimum(estimate.at(rows)[1], 1e15)).sum()
    return last.estimate - first.estimate, se, min(freedom, uncertainty.freedom.most)
