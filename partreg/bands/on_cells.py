"""The correction on the fit's own cells, as in Cattaneo, Crump, Farrell and Feng (2024)."""

from contextlib import suppress

import numpy as np

from partreg.core.partitions.tree import TreePartition
from partreg.core.solvers.basis import Basis, TooLargeError, cell_polynomials
from partreg.core.solvers.budget import has_room
from partreg.core.solvers.design import Design
from partreg.core.solvers.splines import corrective_splines, splines
from partreg.fitting.fitted import Fitted

_ROWS_A_TERM = 3


def corrective_basis(fitted: Fitted, design: Design) -> Basis:
    """Return functions of one degree more than a fit's degree and smoothness, on the same cells."""
    degree, smoothness = fitted.settings.degree, fitted.settings.smoothness
    moments, partition, variables = design.moments, fitted.partition, fitted.variables
    lattice = partition.lattice()
    if lattice is not None and smoothness:
        return splines(lattice, moments, degree + 1, smoothness + 1)
    if lattice is not None and partition.n_predictors <= 2:
        # With too many cells to join, separate polynomials correct the bias too, less tightly.
        with suppress(TooLargeError):
            basis = corrective_splines(lattice, moments, degree + 1)
            if has_room(design, basis, dependent=fitted.errors.dependent):
                return basis
    if isinstance(partition, TreePartition):
        # A tree leaves a cell wide just where the next degree adds little, as over a hump, so
        # the bias lies in the degree after it.
        with suppress(TooLargeError):
            basis = cell_polynomials(moments, variables, degree + 2)
            ample = np.median(moments.count[moments.count > 0]) >= _ROWS_A_TERM * basis.terms
            if ample and has_room(design, basis, dependent=fitted.errors.dependent):
                return basis
    return cell_polynomials(moments, variables, degree + 1)
