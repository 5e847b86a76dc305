"""The lazy work of results: passes over the rows, each made when it is first needed."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from partreg.bands.complete_rows import fitted_to, on_complete_rows
from partreg.bands.correction import Correction
from partreg.bands.on_cells import corrective_basis
from partreg.bands.own_spline import fit_spline, spline_correction
from partreg.core.inference.estimate import Estimate, estimates, pointwise
from partreg.core.inference.freedom import control_freedom
from partreg.core.inference.one_term import columns_of
from partreg.core.inference.skewness import cell_skewness
from partreg.core.partitions.sorts import NO_CURVE
from partreg.core.solvers.aliases import find_aliases
from partreg.core.solvers.base import Fit
from partreg.core.support.arrays import Floats
from partreg.core.support.parallel import serial_blas
from partreg.effects.average import average_effect
from partreg.fitting.cell_tables import diagnose
from partreg.fitting.fitted import NO_ROWS, PENDING, Fitted, InputRows, Solved
from partreg.fitting.likelihood import measure_likelihood
from partreg.fitting.solving import solve_again
from partreg.maps.region import measure_footprint
from partreg.quantiles.distribution import Outcomes
from partreg.results.conditions import DELTA, inner_extent

_NO_SPLINE = (
    "the regression function has no valid intervals here: its predictors need more coefficients "
    "than the rows can estimate, and the bias within a cell is unknown. The intervals in cells "
    "hold. correction='cells' gives intervals that assume a polynomial in each cell"
)


def read_correction(fitted: Fitted, fit: Fit, solved: Solved, caveat: str = "") -> Correction:
    """Return the correction that a fit gives, when its rows and cells are those of ``solved``."""
    found = estimates(fit, fitted.at, fitted.errors, solved.clusters, fitted.term)
    return Correction(found[0], found[-1], caveat=caveat)


def _correction(fitted: Fitted, results: "Measuring") -> Correction | str:
    if fitted.schema.within is not None:
        return NO_CURVE
    sizes, errors = (fitted.settings.degree, fitted.settings.smoothness), fitted.errors
    try:
        fitted = fitted_to(fitted, solved := results.complete)
        if fitted.settings.correction == "cells" or errors.name == "none":
            basis = corrective_basis(
                solved.fit.design, fitted.partition, fitted.variables, sizes, errors
            )
            return read_correction(fitted, solved.refit(basis), solved)
        if correction := spline_correction(fitted, solved):
            return correction
    except ValueError as error:
        return str(error)
    # A cell that holds one value of x has no bias to correct.
    exact = (fitted.moments.low == fitted.moments.high)[:-1, fitted.occupied].all()
    return read_correction(fitted, solved.fit, solved, "" if exact else _NO_SPLINE)


def _estimate(fitted: Fitted, solved: Solved) -> Estimate:
    found = pointwise(solved.fit, fitted.at, fitted.errors, solved.clusters, fitted.term)
    skewness = cell_skewness(solved.fit, fitted.errors)
    return replace(found, uncertainty=replace(found.uncertainty, skewness=skewness))


def _aliases(fitted: Fitted, solved: Solved) -> Floats:
    design, found = solved.fit.design, find_aliases(solved.fit)
    return np.vstack([found[columns_of(design, fitted.term)], found[design.size :]])


def _average(fitted: Fitted, solved: Solved) -> tuple[float, float, float] | None:
    parts = solved.fit, fitted.estimate, fitted.errors, solved.clusters
    return average_effect(*parts) if fitted.term else None


def _has_independent_copies(fitted: Fitted, rows: InputRows) -> bool:
    is_independent = fitted.errors.name != "none" and not fitted.provenance.clusters
    return is_independent and rows.data.has_copies(fitted.variables)


# How each part of ``Fitted`` is measured, and the parts that this reads.
_PARTS: dict[str, tuple[Callable[[Fitted, Any], Any], tuple[str, ...]]] = {
    "estimate": (_estimate, ()),
    "control_freedom": (
        lambda f, s: control_freedom(s.fit, s.clusters, f.estimate.uncertainty.freedom),
        ("estimate",),
    ),
    "correction": (_correction, ()),
    "aliases": (_aliases, ()),
    "deviances": (lambda f, s: s.fit.deviances(), ()),
    "likelihood": (measure_likelihood, ("deviances",)),
    "diagnostics": (diagnose, ("estimate",)),
    "inner_extent": (lambda f, s: inner_extent(f, s, DELTA), ()),
    "average": (_average, ("estimate",)),
    "footprint": (lambda f, results: measure_footprint(f, results.input_rows), ()),
    "has_copies": (lambda f, results: _has_independent_copies(f, results.input_rows), ()),
}
# These parts read other rows than those of the solved fit, so they are given the results.
_OF_OTHER_ROWS = {"correction", "footprint", "has_copies"}


class Measuring:
    """A fitted value, with the rows that made it unless it came from a file without them."""

    def __init__(
        self, model: Any, fitted: Fitted, rows: InputRows | None, solved: Solved | None = None
    ) -> None:
        self.model, self._fitted, self._rows, self._solved = model, fitted, rows, solved

    def measured(self, *parts: str) -> Fitted:
        """Return the fitted value, measuring the named parts on the rows if need be."""
        for part in parts:
            if getattr(self._fitted, part) is PENDING:
                measure, needs = _PARTS[part]
                rows = self if part in _OF_OTHER_ROWS else self.solved
                found = serial_blas(measure)(self.measured(*needs), rows)
                self._fitted = self._fitted.having(**{part: found})
        return self._fitted

    @property
    def has_rows(self) -> bool:
        """Whether the rows are at hand, as they are unless this was loaded without them."""
        return self._rows is not None

    @property
    def input_rows(self) -> InputRows:
        """The rows that the model was given."""
        if self._rows is None:
            raise ValueError(NO_ROWS)
        return self._rows

    @property
    def solved(self) -> Solved:
        """The fit to the estimation rows. After loading, it is found again in the stored cells."""
        if self._solved is None:
            self._solved = solve_again(self._fitted, self.input_rows)
        return self._solved

    def correcting_fit(self) -> Fit:
        """Return the fit to the rows from which the correction was read."""
        fitted = self.measured("correction")
        spline, basis = fitted.corrected.spline, fitted.corrected.uniform.curve.basis
        if spline is None:
            return self.complete.refit(basis)
        degrees, seed = basis.exponents.max(axis=0).tolist(), fitted.settings.seed
        return fit_spline(self.complete.fit, spline.mesh, degrees, spline.step, seed)

    @cached_property
    def complete(self) -> Solved:
        """The fit to the estimation rows that have every predictor, for bands and tests."""
        return on_complete_rows(self._fitted, self.solved)

    @cached_property
    def outcomes(self) -> Outcomes:
        """The distribution of y about the fit."""
        return Outcomes(self._fitted, self.solved.fit)
