"""Finding a fit's correction, from which its bands, curve intervals and tests are read."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from partreg.bands.complete_rows import complete_fit, fitted_to
from partreg.bands.correction import Correction
from partreg.bands.on_cells import corrective_basis
from partreg.bands.own_spline import fit_spline, spline_correction
from partreg.core.inference.estimate import estimates
from partreg.core.partitions.sorts import NO_CURVE
from partreg.core.solvers.base import Fit
from partreg.fitting.estimation import Estimation, Part, or_reason
from partreg.fitting.fitted import Fitted, Unavailable

_NOT_IDENTIFIED = (
    "there is no band, interval or test of a curve that is not identified. summary() says what it "
    "is collinear with"
)
_NO_SPLINE = (
    "the regression function has no valid intervals here: its predictors need more coefficients "
    "than the rows can estimate, and the bias within a cell is unknown. The intervals in cells "
    "hold. correction='cells' gives intervals that assume a polynomial in each cell"
)


def is_identified(fitted: Fitted) -> bool:
    """Tell whether some cell is identified, and the controls keep none from being so.

    The band's own spline would otherwise settle by smoothness alone what the data leave open.
    """
    curve = fitted.curve
    if not curve.null.size:
        return True
    cells = np.flatnonzero(fitted.located.count).astype(np.int32)
    known = curve.identifies(curve.rows(fitted.moments.mean[:-1, cells], cells))
    return bool(known.all() or (known.any() and not curve.null[curve.basis.size :].any()))


def read_correction(fitted: Fitted, fit: Fit, caveat: str = "") -> Correction:
    """Return the correction that a fit gives, when its rows and cells are those of ``fit``."""
    found = estimates(fit, fitted.at, fitted.errors, fitted.term)
    return Correction(found[0], found[-1], caveat=caveat)


def _corrected(estimation: Estimation) -> Correction:
    fitted = fitted_to(estimation.fitted, fit := estimation.remembered(complete_fit))
    if fitted.settings.correction == "cells" or fitted.errors.name == "none":
        return read_correction(fitted, fit.refit(corrective_basis(fitted, fit.design)))
    if found := spline_correction(fitted, fit):
        return found
    # A cell that holds one value of x has no bias to correct.
    exact = (fitted.moments.low == fitted.moments.high)[:-1, fitted.occupied].all()
    return read_correction(fitted, fit, "" if exact else _NO_SPLINE)


@Part
def correction(estimation: Estimation) -> Correction | Unavailable:
    """Return the fit behind bands and tests."""
    if not is_identified(estimation.fitted):
        return Unavailable(_NOT_IDENTIFIED)
    if estimation.fitted.schema.within is not None:
        return Unavailable(NO_CURVE)
    return or_reason(_corrected, estimation)


def correcting_fit(estimation: Estimation) -> Fit:
    """Return the fit to the rows from which the correction was read."""
    found, complete = correction(estimation), estimation.remembered(complete_fit)
    spline, basis = found.spline, found.uniform.curve.basis
    if spline is None:
        return complete.refit(basis)
    degrees, seed = basis.exponents.max(axis=0).tolist(), estimation.fitted.settings.seed
    return fit_spline(complete, spline.mesh, degrees, spline.step, seed)


def without_smoothing(fitted: Fitted) -> Fitted:
    """Keep only the diagonal of a correction's smoothing, as the rest needs the rows."""
    found = fitted.parts["correction"]
    spline = found.spline if isinstance(found, Correction) else None
    if spline is None or spline.smoothing is None:
        return fitted
    spline = replace(spline, smoothing=sparse.diags_array(spline.smoothing.diagonal()).tocsr())
    return fitted.with_parts(correction=replace(found, spline=spline))
