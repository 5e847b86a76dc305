"""The limits to which each cell's polynomial is clipped."""

import numpy as np

from partreg.core.solvers.base import Fit
from partreg.core.support.arrays import Floats

# The paper's b: how far beyond a cell's own values of y a polynomial may go.
CLIP_FACTOR = 2.0


def clip_limits(fit: Fit, at: Floats, truncate: str | float | None) -> Floats | None:
    """Return the least and greatest prediction in each cell, with shape (2, K), if any apply."""
    design, basis = fit.design, fit.design.basis
    if design.n_terms > 1:
        # The range of y does not bound an effect.
        return None
    if isinstance(truncate, float):
        return np.repeat([[-truncate], [truncate]], basis.cells, axis=1)
    if truncate is None or basis.terms == 1 or basis.is_spline or fit.loss.has_link:
        return None
    moments = design.moments
    if design.is_adjusted:
        held = design.controls.mixed(at) @ fit.coefficients[basis.size :]
        moments = design.cell_moments(lambda chunk: [chunk.y - fit.adjustment(chunk) + held])
    low, high = np.where(moments.count > 0, [moments.low[-1], moments.high[-1]], 0.0)
    if truncate == "cell":
        middle, reach = 0.0, np.maximum(np.abs(low), np.abs(high))
    else:
        middle, reach = low / 2 + high / 2, high / 2 - low / 2
    return np.array([middle - CLIP_FACTOR * reach, middle + CLIP_FACTOR * reach])
