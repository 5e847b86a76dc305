"""The last cell's estimate less the first's."""

import numpy as np

from partreg.core.inference.skewness import sum_freedom
from partreg.core.partitions.product import ProductPartition
from partreg.core.support.arrays import Integers
from partreg.fitting.cell_tables import cell_table, eventless_errors
from partreg.fitting.fitted import Fitted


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
    table = cell_table(fitted, 0.05).loc[cells]
    stand_ins = eventless_errors(table)
    contrast = rows.project(slopes * stand_ins.isna().to_numpy())
    variance = contrast @ (uncertainty.covariance @ contrast) + (stand_ins**2).sum()
    errors = table.se.fillna(stand_ins).to_numpy() * [-1, 1]
    se = float(np.sqrt(variance)) if variance > 0 and np.isfinite(errors).all() else np.nan
    own = estimate.at(rows)[1], uncertainty.skewness_of(cells)
    freedom = float(sum_freedom(errors, *own, uncertainty.freedom.most))
    return table.estimate.iloc[1] - table.estimate.iloc[0], se, freedom
