"""The parts that every fit has: its uncertainty, its aliases and its loss."""

from dataclasses import replace

import numpy as np

from partreg.core.inference import freedom
from partreg.core.inference.estimate import Estimate, pointwise
from partreg.core.inference.one_term import columns_of
from partreg.core.inference.skewness import cell_skewness
from partreg.core.solvers.aliases import find_aliases
from partreg.core.support.arrays import Floats
from partreg.fitting.estimation import Estimation, Part


@Part
def estimate(estimation: Estimation) -> Estimate:
    """Return the curve with its uncertainty."""
    fitted, fit = estimation.fitted, estimation.fit
    found = pointwise(fit, fitted.at, fitted.errors, fitted.term)
    skewness = cell_skewness(fit, fitted.errors)
    return replace(found, uncertainty=replace(found.uncertainty, skewness=skewness))


@Part
def control_freedom(estimation: Estimation) -> Floats:
    """Return the degrees of freedom of each control's coefficient."""
    fit, of_cells = estimation.fit, estimate(estimation).uncertainty.freedom
    return freedom.control_freedom(fit, of_cells)


@Part
def aliases(estimation: Estimation) -> Floats:
    """Return the changes in the coefficients and the fixed effects that move no fitted value."""
    design, found = estimation.fit.design, find_aliases(estimation.fit)
    return np.vstack([found[columns_of(design, estimation.fitted.term)], found[design.size :]])


@Part
def deviances(estimation: Estimation) -> tuple[float, float]:
    """Return the weighted loss of the fit, and of the model with one cell."""
    return estimation.fit.deviances()


@Part
def has_copies(estimation: Estimation) -> bool:
    """Tell whether rows look like copies of each other, though the errors take them as separate."""
    fitted = estimation.fitted
    is_independent = fitted.errors.name != "none" and not fitted.provenance.clusters
    return is_independent and estimation.rows.data.has_copies(fitted.variables)
