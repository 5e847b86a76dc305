"""The part of a fit that has its predictors, which bands and tests concern."""

from dataclasses import replace

import numpy as np

from partreg.core.backends.selection import Selection
from partreg.core.solvers.absorber import Absorber
from partreg.core.solvers.base import Fit
from partreg.core.solvers.design import build_design
from partreg.core.support.arrays import Flags
from partreg.core.support.parallel import serial_blas
from partreg.fitting.fitted import Fitted


def _averaged_like(absorber: Absorber, whole: Absorber, rows: Flags) -> Absorber:
    """Return the absorber of some rows, averaging its levels as that of all the rows does."""
    level = np.empty(len(absorber.effects), dtype=np.intp)
    level[absorber.levels] = whole.levels[:, rows]
    terms = np.split(whole.shares[level], absorber.effects.starts[1:-1])
    shares = np.concatenate([term / term.sum() for term in terms])
    return absorber.averaged_over(shares, None if whole.anchor is None else whole.anchor[level])


@serial_blas
def complete_fit(fitted: Fitted, fit: Fit) -> Fit:
    """Fit the same cells to the complete rows, holding controls and effects as before."""
    whole = fit.design
    if whole.missing is None:
        return fit
    if not (complete := ~whole.missing.rows).any():
        raise ValueError("bands and tests need rows that have every predictor, and there are none")
    sizes = fitted.settings.degree, fitted.settings.smoothness
    data = whole.data.where(Selection(complete))
    design = replace(
        build_design(fitted.schema, data, fitted.partition, *sizes), controls=whole.controls
    )
    absorber = design.absorber
    if absorber is not None and whole.absorber is not None:
        absorber = _averaged_like(absorber, whole.absorber, complete)
    return fitted.loss.fit(replace(design, absorber=absorber))


def fitted_to(fitted: Fitted, fit: Fit) -> Fitted:
    """Return the fitted value with the cells' moments and the effects of the complete rows."""
    design = fit.design
    effects = None if design.absorber is None else design.absorber.effects
    return replace(
        fitted, moments=design.moments, effects=effects, effect_values=fit.effects, lacking=None
    )
