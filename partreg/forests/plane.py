"""The plane of least squares, which catches the trends that trees flatten or miss."""

import numpy as np

from partreg.core.support.arrays import Floats


def fit_plane(x: Floats, y: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """Return each row's fitted value and leverage. A missing x counts as the predictor's mean."""
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    columns = np.vstack([np.ones(len(y)), x])
    for column in columns[1:]:
        known = column[~np.isnan(column)]
        column[:] = np.nan_to_num(column - known.mean()) / (np.ptp(known) or np.inf)
    columns *= roots
    values, vectors = np.linalg.eigh(columns @ columns.T)
    fitted, leverage = np.zeros((2, len(y)))
    for value, vector in zip(values, vectors.T, strict=True):
        if value > 1e-10 * values[-1]:
            direction = vector @ columns / np.sqrt(value)
            fitted += direction * (direction @ (roots * y))
            leverage += direction**2
    return fitted / roots, leverage
